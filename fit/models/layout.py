"""A coded model on particular trials: their design matrices, and each trial's parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fit.accumulators.kernel import DRIFT_COPY, drifts_by_run
from fit.likelihood import DRIFT_ARGUMENTS, MAX_PARAMETERS, DriftFunction
from fit.models.coding import ACCUMULATOR, MATCH, MATCH_LEVELS, Coding, Predictor
from fit.numerics.compiled import Floats, Integers, Singles, callback, entry


@dataclass(frozen=True)
class Layout:
    """Responses are given by their positions in `coding.responses`."""

    coding: Coding
    people: Integers  # each trial's participant, in ascending order
    variables: pd.DataFrame  # each trial's value of every variable that a formula names
    correct: Integers | None  # each trial's correct response
    drift_columns: Singles  # column x trial
    drift: DriftFunction | None
    start: float  # of the window
    ends: Floats  # of each trial's window
    lapse: float

    @cached_property
    def upper(self) -> Integers:
        """The response at the diffusion model's upper bound, on each trial."""
        if self.coding.upper is None and self.correct is not None:
            return self.correct
        return np.full(len(self.people), self.coding.responses.index(str(self.coding.upper)))

    @property
    def accumulators(self) -> int:
        return len(self.coding.responses) if self.coding.decision_model.is_race else 1

    @cached_property
    def matrices(self) -> list[Singles]:
        """Each predictor's: accumulator x trial x coefficient, where an axis may be 1 for all."""
        return [self._matrix(predictor) for predictor in self.coding.predictors]

    def _matrix(self, predictor: Predictor) -> Singles:
        given = {
            name: self.variables[name] for name in predictor.variables if name in self.variables
        }
        is_race, matrices = self.coding.decision_model.is_race, []
        differs = is_race and {ACCUMULATOR, MATCH} & set(predictor.variables)
        for k, response in enumerate(self.coding.responses if differs else [""]):
            given[ACCUMULATOR] = np.full(len(self.people), response, dtype=object)
            if MATCH in predictor.variables and is_race:
                given[MATCH] = np.array(MATCH_LEVELS, dtype=object)[1 * (self.correct == k)]
            elif MATCH in predictor.variables:
                given[MATCH] = np.where(self.correct == self.upper, 1.0, -1.0)
            matrices.append(predictor.matrix(given))
        return np.array(matrices, dtype=np.float32)

    def values(
        self, theta: Floats | Singles, drifts: Floats | Singles | None = None
    ) -> dict[str, Floats]:
        """Each of the accumulator's parameters, shaped accumulator x trial.

        Args:
            theta: The coefficients, parameter x participant.
            drifts: Under a drift model, each trial's "same" drift, if not that of `same_drifts`.
        """
        count = len(self.coding.predictors) - self.coding.drift_size
        values = {self.coding.predictors[k].parameter: self._value(k, theta) for k in range(count)}
        if self.coding.drift_model:
            same = self.same_drifts(theta) if drifts is None else drifts.astype(np.float64)
            values["v"] = np.array([same, 1 - same])
        shape = (self.accumulators, len(self.people))
        return {name: np.broadcast_to(value, shape) for name, value in values.items()}

    def same_drifts(self, theta: Floats | Singles) -> Floats:
        """What the drift model gives each trial."""
        count = len(self.coding.predictors)
        rows = [self._value(k, theta)[0] for k in range(count - self.coding.drift_size, count)]
        parameters = np.array([np.broadcast_to(row, len(self.people)) for row in rows])
        width = max(len(self.people), MAX_PARAMETERS)
        scratch = np.empty((DRIFT_COPY + len(self.drift_columns), width), dtype=np.float32)
        address = callback(self.drift, *DRIFT_ARGUMENTS).address
        return _drifts(address, parameters, np.ascontiguousarray(self.drift_columns), scratch)

    @cached_property
    def _spans(self) -> list[tuple[Predictor, slice]]:
        return self.coding.spans()

    def _value(self, k: int, theta: Floats | Singles) -> Floats:
        (predictor, span), matrix = self._spans[k], self.matrices[k]
        own = theta[span].astype(np.float64)
        if not len(own):
            return predictor.natural(np.zeros((1, 1)))
        if matrix.shape[1] == 1:
            return predictor.natural(matrix[:, 0] @ own)[:, self.people]
        return predictor.natural(np.einsum("ktj,jt->kt", matrix, own[:, self.people]))


@entry
def _drifts(address: int, parameters: Floats, columns: Singles, scratch: Singles) -> Floats:
    drifts = np.empty(parameters.shape[1])
    drifts_by_run(address, parameters, columns, drifts, scratch)
    return drifts
