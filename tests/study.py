"""A small study, made without the code under test."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

# Around the race of `small_study`. Its few trials converge much sooner under these.
QUICK_PRIORS = {
    f"{level}_{name}": {"mean": share * mean, "sd": share * mean / 3}
    for name, mean in {"A": 0.15, "B": 0.3, "t0": 0.15, "s_same": 0.25, "s_diff": 0.25}.items()
    for level, share in (("mu", 1), ("sigma", 0.3))
}


def small_study(participants=4, trials=40, categories=("cups",), seed=0):
    """A trial table, and square tables of the distances that drove it and of unrelated ones."""
    rng = np.random.default_rng(seed)
    names = np.array([f"o{number}{view}" for number in range(8) for view in "ab"])
    tables = {}
    for name in ("true", "other"):
        points = rng.normal(size=(8, 3)).repeat(2, axis=0) + 0.3 * rng.normal(size=(16, 3))
        tables[name] = pd.DataFrame(cdist(points, points), names, names)
    count = participants * trials * len(categories)
    study, same_identity = rng.integers(16, size=count), rng.integers(2, size=count)
    new_view = rng.integers(2, size=count)
    test = ((study + 2 * rng.integers(1, 8, count) * (1 - same_identity)) % 16) ^ new_view
    people = np.array([0.15, 0.3, 0.15, 0.25, 0.9, 0.3]) * rng.lognormal(0, 0.3, (participants, 6))
    A, B, t0, s, c, beta = people.repeat(count // participants, axis=0).T
    psi = np.exp(-c * tables["true"].to_numpy()[study, test])
    v = psi / (psi + beta)
    speeds = rng.normal([v, 1 - v], s) / (B + A * rng.random((2, count)))
    rt = t0 + 1 / speeds.max(axis=0).clip(1e-9)
    table = {
        "participant": np.repeat([f"{n:03}" for n in range(participants)], count // participants),
        "category": np.resize(categories, count),
        "study_image": names[study],
        "test_image": names[test],
        "same_identity": same_identity,
        "viewpoint": np.where(new_view, "different", "same"),
        "response": np.where(rt > 3, "", np.where(speeds[0] > speeds[1], "same", "different")),
        "rt": np.where(rt > 3, np.nan, rt.round(4)),
    }
    return pd.DataFrame(table), tables


def write_study(folder, **options):
    """Write `small_study`, and return the arguments of `compare` that name it."""
    trials, tables = small_study(**options)
    trials.to_csv(folder / "trials.csv", index=False)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv")
    return [str(folder / "trials.csv"), "--distances", f"true={folder / 'true.csv'}"]
