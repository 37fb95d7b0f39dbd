"""PSIS-LOO through ArviZ: how well each model predicts a left-out trial of a known participant."""

import numpy as np
import pandas as pd

from fit.design.category import TOTAL
from fit.likelihood import new_scratch, trial_densities
from fit.numerics.compiled import Floats
from fit.results.fit import Fit
from fit.results.trial_scores import SMALLEST_DENSITY
from fit.sampling.diagnostics import pooled, spaced

MAX_DRAWS = 1000
BAD_PARETO_K = 0.7


def pointwise_loo(fit: Fit, threads: int = 1) -> Floats:
    """Each trial's elpd and Pareto k. One participant at a time keeps the memory small."""
    from arviz_stats.base import array_stats

    likelihood = fit.problem.likelihood(by_trial=True)
    scratch = new_scratch(likelihood)
    thetas = spaced(pooled(fit.thetas), MAX_DRAWS)
    results = []
    for participant in range(thetas.shape[2]):
        draws = thetas[:, :, participant].astype(np.float64)
        log_density = np.log(
            np.maximum(
                trial_densities(likelihood, participant, draws, scratch).T, SMALLEST_DENSITY
            ),
            dtype=float,
        )
        # The lapses put a floor under a density, and so a cap on its weights. Where many draws
        # sit on that floor there is no tail to smooth, and plain importance sampling is safe.
        capped = (log_density < log_density.min(axis=1, keepdims=True) + 1e-5).mean(axis=1) > 0.02
        plain = np.log(len(draws)) - np.logaddexp.reduce(-log_density, axis=1)
        result = np.array([plain, np.zeros(len(plain))])
        if not capped.all():
            result[:, ~capped] = array_stats.loo(log_density[~capped, None])[:2]
        results.append(result)
    return np.concatenate(results, axis=1)


def loo_table(
    fits: list[Fit], pointwise: list[Floats], verdict: pd.DataFrame, baseline: str
) -> pd.DataFrame:
    """By model and category, and in total. The difference is from the baseline, trial by trial."""
    by_fit = {
        (f.problem.model, f.problem.category): p for f, p in zip(fits, pointwise, strict=True)
    }
    converged = {(fit.problem.model, fit.problem.category): fit.converged for fit in fits}
    models, categories = (list(dict.fromkeys(names)) for names in zip(*by_fit, strict=True))
    rows = []
    for label, chosen in [(TOTAL, categories), *((name, [name]) for name in categories)]:
        base = np.concatenate([by_fit[baseline, category][0] for category in chosen])
        for model in models:
            elpd, k = np.concatenate([by_fit[model, category] for category in chosen], axis=1)
            rows.append(
                {
                    "model": model,
                    "category": label,
                    "elpd_loo": elpd.sum(),
                    "elpd_diff": (elpd - base).sum(),
                    "elpd_diff_se": np.nan,
                    "high_pareto_k": int((k > BAD_PARETO_K).sum()),
                    "converged": all(converged[m, c] for m in (model, baseline) for c in chosen),
                }
            )
    return with_errors(pd.DataFrame(rows), verdict, baseline)


def with_errors(loo: pd.DataFrame, verdict: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Give each difference from the baseline the error of that lead, across people and objects."""
    errors = verdict[verdict["rival"] == baseline].set_index(["model", "category"])["lead_se"]
    errors = errors.reindex(pd.MultiIndex.from_frame(loo[["model", "category"]]))
    return loo.assign(elpd_diff_se=np.where(loo["model"] == baseline, 0.0, errors))
