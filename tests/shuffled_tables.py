"""Meaningless distance tables for real trials, and a quick stand-in for fitting `NAME+free`."""

import numpy as np
import pandas as pd

from fit.design.objects import objects_shown
from fit.results.leads import measure_leads, stacked_trials
from fit.results.trial_scores import image_pairs
from tests.reference import textbook_densities

IMAGES = ["study_image", "test_image"]


def shuffled_table(trials, distances, rng):
    """A pair table that gives each pair the distance of another pair of its category and cell."""
    pairs = trials.assign(pair=image_pairs(trials)).drop_duplicates("pair")
    real = pd.Series(distances.between(pairs["study_image"], pairs["test_image"]), pairs.index)
    cells = [pairs[name] for name in ("category", "same_identity", "viewpoint")]
    return pairs[IMAGES].assign(
        distance=real.groupby([*cells, real > 0]).transform(rng.permutation)
    )


class QuickLeads:
    """The lead of `NAME+free` over `free`, to second order in one `g` that everyone shares."""

    def __init__(self, free_fits, step=0.01):
        self.trials = stacked_trials(free_fits)
        self.objects, self.pairs = objects_shown(self.trials, {}), image_pairs(self.trials)
        self.examples = self.trials[IMAGES].groupby(self.pairs).first()
        logs = []
        for fit in free_fits:
            trials = fit.problem.trials
            theta = fit.participant_statistics[0][:, trials["participant"].cat.codes]
            v = (theta[5:] * fit.problem.columns).sum(axis=0) + step * np.array([[-1], [0], [1]])
            data = (trials["response"] == "same").to_numpy(), trials["rt"].to_numpy()
            logs.append(np.log(textbook_densities(*data, v, theta[:5])))
        below, at, above = np.hstack(logs)
        self.score = (above - below) / (2 * step)
        self.information = (2 * at - above - below) / step**2

    def of(self, table):
        """By category and in total: the lead and the half-width of its interval."""
        trials, categories = self.trials, self.trials["category"]
        distances = pd.Series(table.between(*self.examples.to_numpy().T)[self.pairs])
        x = distances.groupby([categories, trials["cell"]]).transform("mean") - distances
        score, information = x * self.score, x**2 * self.information
        total = information.groupby(categories).transform("sum")
        g = (score.groupby(categories).transform("sum") / total).clip(lower=0)
        # A pair that is left out no longer pulls g its own way.
        own_pull = score.groupby(self.pairs).transform("sum") / total * (g > 0)
        scores = np.column_stack([(g - own_pull) * score - g**2 * information / 2, 0 * x])
        results = {}
        for name in ["all", *categories.unique()]:
            here = ((categories == name) | (name == "all")).to_numpy()
            leads = measure_leads(scores[here], trials[here], self.objects[here])
            results[name] = leads.lead[0, 1], leads.margin[0, 1]
        return pd.DataFrame(results, index=["lead", "margin"]).T
