"""From a problem to a fit: sample, estimate the evidence, summarise."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from fit.evidence import estimate_evidence
from fit.paper_sampler import sample_as_published
from fit.posterior import Posterior, Target
from fit.problem import Problem
from fit.results import Fit, statistics
from fit.sampler import sample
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


def _posteriors(problem: Problem, target: Target, pool: Executor) -> Iterator[Posterior]:
    options = problem.options
    rng = random_stream(options.seed, "chains", problem.model, problem.category)
    if options.sampler == "paper":
        return iter([replace(sample_as_published(target, rng=rng), min_ess=options.min_ess)])
    return sample(
        target, max_sweeps=options.max_sweeps, min_ess=options.min_ess, threads=pool, rng=rng
    )


def sample_problem(problem: Problem, threads: int = 1) -> Posterior:
    with _thread_pool(threads) as pool:
        return next(_posteriors(problem, problem.target(), pool))


def fit_problem(problem: Problem, threads: int = 1) -> Fit:
    target, wanted = problem.target(), problem.options.target_error
    rng = random_stream(problem.options.seed, "evidence", problem.model, problem.category)
    with _thread_pool(threads) as pool:
        # Where the chains themselves limit the evidence's error, they run again for longer.
        for reruns, posterior in enumerate(_posteriors(problem, target, pool)):
            evidence = estimate_evidence(
                target, posterior, target_error=wanted, threads=pool, rng=rng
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
