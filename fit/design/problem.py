"""One model and one category's trials, ready to fit."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fit.accumulators.lba_kernel import log_likelihood
from fit.accumulators.lba_tail_mode import may_have_tail_mode, scouts_for
from fit.design.options import FitOptions
from fit.design.priors import RACE_PRIORS, group_names, group_prior
from fit.design.rt_window import choose_window
from fit.drift_models import parse_model
from fit.drift_models.scaled_distances import ScaledDistances
from fit.hierarchy.truncated_normal import GroupPrior
from fit.likelihood import (
    MAX_PARAMETERS,
    DriftFunction,
    Likelihood,
    new_scratch,
    pack,
    trial_drifts,
)
from fit.numerics.compiled import Floats, Integers, Singles
from fit.sampling.posterior import Target
from lookalike.errors import InputError
from lookalike.provenance import value_hash
from stimuli.geometry.distance_tables import Distances

LABELS = ["participant", "cell", "study_image", "test_image"]
SIGNATURE_POINTS = 16
# The name under which results give the sum over categories.
TOTAL = "all"


@dataclass(frozen=True)
class CategoryData:
    """All of a category's trials, with the columns `cell` and `fitted`. Every model shares it."""

    name: str
    trials: pd.DataFrame
    window: tuple[float, float]
    note: str

    @classmethod
    def prepare(cls, trials: pd.DataFrame, options: FitOptions) -> "CategoryData":
        lower, upper, note = choose_window(trials, options)
        trials = trials.assign(cell=cells(trials), fitted=trials["rt"].between(lower, upper))
        # One order, whatever the files', gives one result.
        trials = trials.sort_values(["participant", "cell", "rt", "response", *LABELS[2:]])
        return cls(trials["category"].iloc[0], trials.reset_index(drop=True), (lower, upper), note)

    @cached_property
    def fitted(self) -> pd.DataFrame:
        kept = self.trials[self.trials["fitted"]].reset_index(drop=True)
        labels = {name: pd.Categorical(kept[name]) for name in LABELS}
        return pd.DataFrame(labels | {"same": kept["response"] == "same", "rt": kept["rt"]})

    @cached_property
    def fingerprint(self) -> str:
        labels = [self.fitted[name].cat for name in LABELS]
        arrays = [label.codes for label in labels] + [self.fitted["same"], self.fitted["rt"]]
        return value_hash([self.window, [list(c.categories) for c in labels], _hash(*arrays)])

    def exclusions(self) -> pd.DataFrame:
        """For each participant, how many trials were fitted, and why the others were not."""
        rt, (lower, upper) = self.trials["rt"], self.window
        fates = {"fitted": self.trials["fitted"], "too_fast": rt < lower, "too_slow": rt > upper}
        counts = pd.DataFrame(fates | {"no_response": rt.isna()})
        return counts.groupby([self.trials["category"], self.trials["participant"]]).sum()


def cells(trials: pd.DataFrame) -> pd.Series:
    """Identity and then viewpoint, as in `same_different`. Without viewpoints, identity alone."""
    identity = trials["same_identity"].map({1: "same", 0: "different"})
    if "viewpoint" not in trials or not trials["viewpoint"].iloc[0]:
        return identity
    return identity + "_" + trials["viewpoint"]


@dataclass(frozen=True)
class Problem:
    model: str
    category: str
    trials: pd.DataFrame  # `CategoryData.fitted`
    window: tuple[float, float]
    parameters: tuple[str, ...]
    columns: Floats  # column x trial
    drift: DriftFunction | None  # None in a stored fit of a model that is not registered
    drift_start: Floats
    prior: GroupPrior
    distance_scale: float
    distances: Singles | None  # each trial's, for figures
    options: FitOptions
    trials_hash: str

    @classmethod
    def build(
        cls, model: str, data: CategoryData, distances: Mapping[str, Distances], options: FitOptions
    ) -> "Problem":
        name, declaration = parse_model(model)
        table = distances[name] if name else None
        scaled = ScaledDistances(data.trials, table, raw=options.raw_distances)
        parameters, columns = declaration.design(data.trials, scaled)
        names = [parameter.name for parameter in [*RACE_PRIORS, *parameters]]
        taken = [*names, *group_names(names), "chain", "draw", "participant"]
        if repeated := [name for name in names if taken.count(name) > 1]:
            raise InputError(
                f"{model} has a drift parameter called {repeated[0]!r}, a name that is already in "
                "use. Give it another."
            )
        if len(names) > MAX_PARAMETERS:
            raise InputError(
                f"{model} would have {len(names)} parameters a participant, "
                f"and the limit is {MAX_PARAMETERS}. Use fewer dimensions."
            )
        fitted = data.trials["fitted"].to_numpy()
        return cls(
            model=model,
            category=data.name,
            trials=data.fitted,
            window=data.window,
            parameters=tuple(names),
            columns=columns[:, fitted].astype(np.float32),
            drift=declaration.function,
            drift_start=np.array([parameter.start for parameter in parameters]),
            prior=group_prior([*RACE_PRIORS, *parameters], options),
            distance_scale=scaled.scale,
            distances=scaled.values[fitted].astype(np.float32) if name else None,
            options=options,
            trials_hash=data.fingerprint,
        )

    @property
    def participants(self) -> list[str]:
        return list(self.trials["participant"].cat.categories)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.trials["participant"].cat.codes)

    @property
    def distances_hash(self) -> str:
        return _hash(self.columns, np.float32(self.distance_scale))

    def likelihood(self) -> Likelihood:
        if self.drift is None:
            raise InputError(
                f"This needs the drift function of {self.model}, which its file does not hold. "
                "Add the model to DRIFT_MODELS, as when it was fitted, and use Python."
            )
        rows = np.vstack([self.trials["rt"], self.trials["same"], self.columns])
        constants = (*self.window, self.options.lapse)
        return pack(self.counts, rows, self.drift, constants, log_likelihood)

    def drift_signature(self) -> Floats:
        """Summaries of the drifts at fixed, widely scattered parameters.

        They change with any edit of the drift function, or of what it calls, that matters.
        """
        likelihood, rng = self.likelihood(), np.random.default_rng(0)
        shape = (SIGNATURE_POINTS, len(likelihood.counts), len(self.drift_start))
        points = (self.drift_start * np.exp(rng.standard_normal(shape))).astype(np.float32)
        weights, scratch = rng.random(len(self.trials)), new_scratch(likelihood)
        drifts = (trial_drifts(likelihood, point, scratch) for point in points)
        return np.array([[np.abs(v).mean(), np.average(v**2, weights=weights)] for v in drifts])

    def target(self) -> Target:
        """What the sampler needs. The starting values are rough, and change no posterior."""
        rt = self.trials.groupby("participant", observed=True)["rt"]
        t0 = 0.4 * np.maximum(rt.quantile(0.02).to_numpy(), 0.01)
        if not self.options.lapse:
            # Without lapses, one response before t0 makes a start impossible.
            t0 = 0.2 * np.maximum(rt.min().to_numpy(), 1e-4)
        # At a typical drift of 0.55, this crosses the threshold at the median RT.
        B = 0.45 * np.maximum(rt.median().to_numpy() - t0, 0.01)
        start = np.vstack(np.broadcast_arrays(B / 2, B, t0, 0.3, 0.3, *self.drift_start))
        guessers = may_have_tail_mode(self.trials["rt"].to_numpy(), self.counts, self.window)
        likelihood = self.likelihood()
        scouts = scouts_for(guessers, likelihood, start) if len(guessers) else ()
        return Target(likelihood, self.prior, start, guessers, scouts, self.parameters.index("B"))


def _hash(*arrays: object) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, dtype="<f8").tobytes())
    return digest.hexdigest()
