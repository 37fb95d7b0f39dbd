"""The paper's prediction, by recording from the model's units as one would from neurons."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

# The SD of a trial's noise, for units whose preferred stimulus gives 1.
NOISE = 0.05
TRIALS = 10
ALPHA = 0.01
# The monkey's accuracy in the paper.
CRITERION = 0.9


def unit_selectivity(
    activity: ArrayLike, is_cat: ArrayLike, *, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each unit, given its activity as stimulus x unit.

    A unit is `stimulus_selective` by a one-way ANOVA over noisy trials. Such a unit is also
    `category_selective` if cats' and dogs' mean responses differ by Welch's t-test, and it
    `respects_boundary` if, further, one threshold on them sorts 90% of the stimuli.
    """
    activity, cat = np.asarray(activity), np.asarray(is_cat, dtype=bool)
    trials = activity[:, None] + NOISE * rng.standard_normal((len(cat), TRIALS, len(activity[0])))
    means = trials.mean(axis=1)
    stimulus = stats.f_oneway(*trials).pvalue < ALPHA
    category = stimulus & (stats.ttest_ind(means[cat], means[~cat], equal_var=False).pvalue < ALPHA)
    ranked = cat[means.argsort(axis=0)]
    # With the threshold just above each rank: the dogs up to it, and the cats beyond it.
    right = ((~ranked).cumsum(axis=0) + cat.sum() - ranked.cumsum(axis=0)) / len(cat)
    sorted_rightly = np.maximum(right, 1 - right).max(axis=0)
    return pd.DataFrame(
        {
            "stimulus_selective": stimulus,
            "category_selective": category,
            "respects_boundary": category & (sorted_rightly >= CRITERION),
            "sorted_rightly": sorted_rightly,
        }
    )
