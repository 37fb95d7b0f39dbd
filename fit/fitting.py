"""From a problem to a fit: sample, estimate the evidence, summarise."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fit.compiled import cache_folder
from fit.drift_models import FAMILIES, FREE
from fit.evidence import estimate_evidence
from fit.likelihood import pack
from fit.options import FitOptions
from fit.paper_sampler import sample_as_published
from fit.posterior import Posterior
from fit.problem import CategoryData, Problem
from fit.results import Fit, statistics
from fit.sampler import sample
from lookalike.progress import terminal
from lookalike.provenance import value_hash, versions

# Above this, chains disagree about one participant's modes. Convergence allows a few such people,
# but the evidence depends on the modes' shares, by more than its error may show.
TORN_RHAT, MAX_RERUNS = 1.1, 2


def random_stream(seed: int, *key: object) -> np.random.Generator:
    """A task's own stream, which does not depend on what else is run, or where."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[int(value_hash(key), 16)]))


@contextmanager
def _thread_pool(threads: int) -> Iterator[Executor]:
    # A threaded BLAS is slower on such small matrices, and rounds by how many threads it has.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        yield pool


def _posteriors(problem: Problem, pool: Executor) -> Iterator[Posterior]:
    options, target = problem.options, problem.target()
    rng = random_stream(options.seed, "chains", problem.model, problem.category)
    if options.sampler == "paper":
        return iter([replace(sample_as_published(target, rng=rng), min_ess=options.min_ess)])
    return sample(
        target, max_sweeps=options.max_sweeps, min_ess=options.min_ess, threads=pool, rng=rng
    )


def sample_problem(problem: Problem, threads: int = 1) -> Posterior:
    with _thread_pool(threads) as pool:
        return next(_posteriors(problem, pool))


def fit_problem(problem: Problem, threads: int = 1) -> Fit:
    wanted = problem.options.target_error
    rng = random_stream(problem.options.seed, "evidence", problem.model, problem.category)
    with _thread_pool(threads) as pool:
        # Where the chains themselves limit the evidence's error, they run again for longer.
        for reruns, posterior in enumerate(_posteriors(problem, pool)):
            evidence = estimate_evidence(
                problem.target(), posterior, target_error=wanted, threads=pool, rng=rng
            )
            torn = reruns < MAX_RERUNS and posterior.participant_diagnostics[0].max() > TORN_RHAT
            if not posterior.converged or (evidence.error <= wanted and not torn):
                break
    return Fit(
        problem,
        posterior.groups,
        posterior.thetas,
        statistics(posterior.groups, posterior.group_diagnostics),
        statistics(posterior.thetas, posterior.participant_diagnostics),
        evidence,
        posterior.converged,
        posterior.sweeps,
        {"versions": versions("numpy", "numba", "pandas")},
    )


def compile_once(*, announce: bool) -> None:
    """Fill the cache of machine code before workers start, or each would compile it again."""
    # Numba keeps the code of each install, and of each version of itself, apart.
    done = cache_folder(__name__) / value_hash([__file__, versions("numba")])[:16]
    if done.exists():
        return
    if announce:
        terminal(stderr=True).print("Compiling. This happens once, and takes under a minute.")
    names = dict.fromkeys(["participant", "category", "study_image", "test_image"], "x")
    trials = pd.DataFrame(names | {"same_identity": [1], "response": "same", "rt": 0.5})
    options = FitOptions(max_sweeps=1100, target_error=10)
    fit_problem(Problem.build(FREE, CategoryData.prepare(trials, options), {}, options))
    for family in FAMILIES.values():
        pack(np.array([1]), np.zeros((3, 1)), family.function, ())
    try:
        done.parent.mkdir(parents=True, exist_ok=True)
        done.touch()
    except OSError:
        pass  # Numba has then found another folder, and the only cost is this small fit.
