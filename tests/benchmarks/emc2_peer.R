# EMC2's fits and likelihoods, timed on one core. The last line printed is JSON.
#
# Usage: Rscript emc2_peer.R lba|ddm DATA.csv.gz [ITERATIONS]
#        Rscript emc2_peer.R kernels
#
# DATA has the columns of forstmann_60hz.csv.gz. ITERATIONS cuts every stage short, to check that
# the script runs. Needs the packages EMC2, posterior and jsonlite; fddm is timed if it is there.

suppressPackageStartupMessages(library(EMC2))

SIDES <- c("left", "right") # The second is the diffusion model's upper bound.

cpu_seconds <- function() sum(proc.time()[-3], na.rm = TRUE) # All but wall time; has children's.

design_of <- function(trials, model, formulas, ...) {
  design(formulas, data = trials, model = model, report_p_vector = FALSE, ...)
}

race <- function(...) design_of(..., matchfun = function(d) d$S == d$lR)

# The drift is v_Stoward when the upper bound is correct, and minus that otherwise.
diffusion <- function(trials, formulas) {
  signs <- list(S = cbind(toward = c(-1, 1)))
  design_of(trials, DDM, c(v ~ S, formulas), contrasts = signs, constants = c(v = 0))
}

# EMC2 floors RTs to 1/60 s by default. That would take a whole frame from an RT already written
# as 0.3333333, as a third of these are. Equal trials are still merged.
samplers <- function(trials, design, ...) make_emc(trials, design, rt_resolution = 1e-9, ...)

time_fit <- function(accumulator, path, iterations = NULL) {
  trials <- with(read.csv(path), data.frame(
    subjects = factor(participant), E = factor(emphasis),
    S = factor(correct_response, SIDES), R = factor(response, SIDES), rt = rt
  ))
  # Parameters without a formula keep EMC2's defaults: SDs of 1, and no other variability.
  model <- switch(accumulator,
    lba = race(trials, LBA, c(v ~ 0 + lM, B ~ 0 + E, A ~ 1, t0 ~ 1)),
    ddm = diffusion(trials, c(a ~ 0 + E, Z ~ 1, t0 ~ 1))
  )
  # The default priors: normal(0, 1) means, and Huang and Wand's with nu = 2 and scale 0.3.
  emc <- samplers(trials, model)
  if (is.null(iterations)) {
    emc <- fit(emc, cores_for_chains = 1)
  } else {
    n <- as.integer(iterations)
    short <- list(iter = n)
    stops <- list(preburn = short, burn = short, adapt = c(short, min_unique = 1), sample = short)
    emc <- fit(emc, cores_for_chains = 1, stop_criteria = stops, step_size = n, max_tries = 1)
  }
  cpu <- cpu_seconds() # Before our own summaries, which are not EMC2's cost.

  draws <- function(selection) posterior::as_draws_array(get_pars(emc, selection)[[1]])
  mu <- draws("mu")
  variance <- draws("sigma2")
  each <- function(x, statistic) apply(x, 3, statistic)
  both <- function(statistic) c(each(mu, statistic), each(variance, statistic))
  names <- sub("_(lM|E)(.+)", "[\\2]", sub("_Stoward", "", posterior::variables(mu)))
  names <- sub("TRUE", "match", sub("FALSE", "mismatch", names))
  by_name <- function(statistic) setNames(as.list(each(mu, statistic)), names)
  list(
    cpu = cpu, ess = min(both(posterior::ess_bulk)), rhat = max(both(posterior::rhat)),
    draws = posterior::ndraws(mu), mean = by_name(mean), sd = by_name(sd)
  )
}

# The least of five timings, since load on the machine only ever adds time.
nanoseconds <- function(call, evaluations) {
  once <- function() {
    began <- cpu_seconds()
    calls <- 0
    while (cpu_seconds() - began < 0.3) {
      call()
      calls <- calls + 1
    }
    (cpu_seconds() - began) / calls
  }
  1e9 * min(replicate(5, once())) / evaluations
}

time_kernels <- function(n = 2000) {
  # Distinct RTs, with a median of 0.45 s, and 80% of responses correct.
  rt <- sample(0.25 + qlnorm(ppoints(n), log(0.2), 0.5))
  side <- rep(1:2, length.out = n)
  response <- ifelse(seq_len(n) %% 5 == 0, 3 - side, side)
  trials <- data.frame(
    subjects = factor(1), S = factor(SIDES[side]), R = factor(SIDES[response]), rt = rt
  )

  # The call that EMC2's sampler makes: one person's log likelihood at many particles.
  kernel <- function(design, centre, particles = 200) {
    sampler <- samplers(trials, design, type = "single")[[1]]
    data <- sampler$data[[1]]
    stopifnot(length(unique(data$rt)) == n, setequal(names(centre), sampler$par_names))
    proposals <- t(replicate(particles, centre[sampler$par_names] + rnorm(centre, sd = 0.02)))
    call <- function() EMC2:::calc_ll_manager(proposals, data, sampler$model)
    stopifnot(call() / n > -2) # A particle outside EMC2's bounds would skip the work.
    nanoseconds(call, n * particles)
  }
  t0 <- log(c(t0 = 0.18))
  rdm <- c(log(c(v_lMFALSE = 1.5, v_lMTRUE = 3, B = 1)), t0)
  ddm <- c(v_Stoward = 1.5, a = log(1.2), Z = 0, t0)
  ns <- list(
    lba = kernel(
      race(trials, LBA, c(v ~ 0 + lM, B ~ 1, A ~ 1, t0 ~ 1)),
      c(v_lMFALSE = 1.4, v_lMTRUE = 3, log(c(B = 0.6, A = 0.7)), t0)
    ),
    rdm = kernel(race(trials, RDM, c(v ~ 0 + lM, B ~ 1, t0 ~ 1)), rdm),
    rdm_A = kernel(race(trials, RDM, c(v ~ 0 + lM, B ~ 1, A ~ 1, t0 ~ 1)), c(rdm, A = log(0.3))),
    lnr = kernel(
      race(trials, LNR, c(m ~ 0 + lM, s ~ 1, t0 ~ 1)),
      c(m_lMFALSE = -0.6, m_lMTRUE = -1.2, s = log(0.5), t0)
    ),
    ddm = kernel(diffusion(trials, c(a ~ 1, Z ~ 1, t0 ~ 1)), ddm),
    ddm_sv = kernel(diffusion(trials, c(a ~ 1, Z ~ 1, t0 ~ 1, sv ~ 1)), c(ddm, sv = log(1))),
    ddm_full = kernel(
      diffusion(trials, c(a ~ 1, Z ~ 1, t0 ~ 1, sv ~ 1, SZ ~ 1, st0 ~ 1)),
      c(ddm, sv = log(1), SZ = qnorm(0.2), st0 = log(0.1)),
      particles = 20
    )
  )
  if (!requireNamespace("fddm", quietly = TRUE)) {
    return(list(ns = ns))
  }

  # fddm takes no particles, so the trials are repeated to make the call as long.
  long <- lapply(list(rt = rt, response = as.integer(response), v = c(-1.5, 1.5)[side]), rep, 50)
  density <- function(sv) {
    call <- function() fddm::dfddm(long$rt, long$response, long$v, 1.2, 0.18, sv = sv, log = TRUE)
    nanoseconds(call, length(long$rt))
  }
  ns <- c(ns, fddm = density(0), fddm_sv = density(1))
  list(fddm_version = format(packageVersion("fddm")), ns = ns)
}

main <- function(mode = "", ...) {
  # Looked for first, so that a missing package does not cost a whole fit.
  find.package("posterior")
  find.package("jsonlite")
  set.seed(0)
  result <- switch(mode,
    lba = ,
    ddm = time_fit(mode, ...),
    kernels = time_kernels(),
    stop("the first argument must be lba, ddm or kernels")
  )
  result <- c(version = format(packageVersion("EMC2")), result)
  cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = 6, na = "null"), "\n", sep = "")
}

do.call(main, as.list(commandArgs(trailingOnly = TRUE)))
