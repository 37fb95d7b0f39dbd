"""Studies of new objects whose pairs have difficulties of their own, to check leads' intervals.

The observers are made without the code under test.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from experiment.trials import read_trials
from fit.design.inputs import ModelSet
from fit.design.objects import objects_shown
from fit.design.options import FitOptions
from fit.design.prepared import Prepared
from fit.results.leads import measure_leads
from fit.results.trial_scores import held_out_densities
from fit.running.fitting import sample_problem
from stimuli.distance_files import read_distances

DESIGNS = {
    "one list": {"objects": 40, "own_lists": False},
    "a list each": {"objects": 40, "own_lists": True},
    "ten objects": {"objects": 10, "own_lists": False},
}


def fresh_study(rng, *, objects, own_lists, people=20, trials=120, pair_sd=0.07):
    """Trials, and the distances of a network that sees the objects roughly as the observers do."""
    names = np.array([f"o{number}{view}" for number in range(objects) for view in "ab"])
    points = rng.normal(size=(objects, 6)).repeat(2, axis=0) + rng.normal(0, 0.5, (len(names), 6))
    seen = points + rng.normal(0, 0.4, points.shape)
    shape = (people if own_lists else 1, trials)
    study, cell = (
        rng.integers(len(names), size=shape),
        np.broadcast_to(np.arange(trials) % 4, shape),
    )
    same, new_view = cell // 2, cell % 2
    test = ((study + 2 * rng.integers(1, objects, shape) * (1 - same)) % len(names)) ^ new_view
    study, test, same, new_view = (
        np.broadcast_to(column, (people, trials)).ravel()
        for column in (study, test, same, new_view)
    )
    # Half of a pair's variance is its own, and half its objects'.
    own, of_object = rng.normal(size=(len(names), len(names))), rng.normal(size=(2, objects))
    shared = (of_object[same, study // 2] + of_object[same, test // 2]) / np.where(same, 2, 2**0.5)
    offsets = pair_sd * (own[np.minimum(study, test), np.maximum(study, test)] + shared) / 2**0.5
    values = np.array([0.15, 0.28, 0.15, 0.25, 0.45, 0.3]) * rng.lognormal(0, 0.25, (people, 6))
    A, B, t0, s, c, beta = values.repeat(trials, axis=0).T
    v = 1 / (1 + beta * np.exp(c * cdist(points, points)[study, test])) + offsets
    speeds = rng.normal([v, 1 - v], s) / (B + A * rng.random((2, len(v))))
    rt = t0 + 1 / speeds.max(axis=0).clip(1e-9)
    table = {
        "participant": np.arange(people).repeat(trials),
        "study_image": names[study],
        "test_image": names[test],
        "same_identity": same,
        "viewpoint": np.where(new_view, "different", "same"),
        "response": np.where(rt > 3, "", np.where(speeds[0] > speeds[1], "same", "different")),
        "rt": np.where(rt > 3, np.nan, rt.round(4)),
        "deadline": 3,
    }
    return pd.DataFrame(table), pd.DataFrame(cdist(seen, seen), names, names)


def fresh_leads(seed, models, **design):
    """One study's `Leads`. Chains that have only warmed up are good enough for these."""
    trials, distances = fresh_study(np.random.default_rng(seed), **design)
    options = FitOptions(seed=seed, max_sweeps=1410, priors="paper")
    study = Prepared.of(read_trials(trials), ["default"], options)
    problems = study.problems(ModelSet(models), {"net": read_distances(distances)}, options)
    scores = [held_out_densities(problem, sample_problem(problem).thetas) for problem in problems]
    fitted = problems[0].trials.assign(category="default")
    return measure_leads(np.column_stack(scores), fitted, objects_shown(fitted, {}))


def coverage(studies, width=lambda leads: leads.margin):
    """For each two models, how often a study's interval holds the other studies' mean lead."""
    leads, widths = np.array([[each.lead, width(each)] for each in studies]).swapaxes(0, 1)
    others = (leads.sum(axis=0) - leads) / (len(leads) - 1)
    return (np.abs(leads - others) <= widths).mean(axis=0)[np.triu_indices(leads.shape[1], 1)]
