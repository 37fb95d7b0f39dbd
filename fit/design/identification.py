"""Refuse a model in which different coefficients would give the same predictions."""

import itertools
import math

import numpy as np
import pandas as pd

from fit.design.coded_model import CodedModel
from fit.models.coding import Predictor
from fit.models.layout import Layout
from fit.numerics.compiled import Floats
from lookalike.errors import InputError

# Designs are held in single precision, so a smaller share of a singular value is rounding.
TOLERANCE = 3e-5


def check_identified(coded: CodedModel, layout: Layout) -> None:
    """Raise an `InputError`, with the remedy, unless the trials could tell all coefficients apart.

    Args:
        coded: The model.
        layout: The same, on its trials.
    """
    for predictor, matrix in zip(coded.coding.predictors, layout.matrices, strict=True):
        design = matrix.reshape(math.prod(matrix.shape[:2]), -1).astype(np.float64)
        if predictor.terms and _basis(design).shape[1] < design.shape[1]:
            raise InputError(_why_deficient(predictor, coded.variables))
    if _scale_is_free(coded, layout):
        raise InputError(
            "nothing fixes the scale of evidence in every condition, so drifts, thresholds and SDs "
            "could all double with no change in behaviour. Fix one of them, as with s = 1. If s "
            "has a formula, add intercepts = { s = 1 }, and leave its terms out of A or B."
        )


def _scale_is_free(coded: CodedModel, layout: Layout) -> bool:
    """Whether some pattern of scales over trials and accumulators is in all formulas' reach."""
    shape, linear, logs = (layout.accumulators, len(layout.people)), [], []
    for predictor, quantity, matrix in zip(
        coded.coding.predictors, coded.quantities, layout.matrices, strict=True
    ):
        if not quantity.is_evidence or not (predictor.terms or predictor.offset):
            continue
        if not predictor.terms:
            return False
        design = np.broadcast_to(matrix, (*shape, matrix.shape[2])).reshape(math.prod(shape), -1)
        if predictor.link == "log":
            logs.append(_basis(design.astype(np.float64)))
        else:
            values = design @ np.random.default_rng(0).normal(size=design.shape[1])
            linear.append((_basis(design.astype(np.float64)), values + predictor.offset))
    if not logs and not linear:
        return False
    # A scale adds to a log, and multiplies a linear parameter's values. What no formula can follow
    # is left over, and a pattern is free if it leaves nothing.
    patterns = logs[0] if logs else _basis(np.ones((math.prod(shape), 1)))
    changes = [(basis, patterns) for basis in logs]
    changes += [(basis, patterns * (v / np.abs(v).max())[:, None]) for basis, v in linear]
    left_over = np.vstack([change - basis @ (basis.T @ change) for basis, change in changes])
    return bool(np.linalg.svd(left_over, compute_uv=False)[-1] < TOLERANCE)


def _basis(design: Floats) -> Floats:
    """Orthonormal columns that span the design's."""
    scaled = design / np.maximum(np.linalg.norm(design, axis=0), 1e-300)
    vectors, values, _ = np.linalg.svd(scaled, full_matrices=False)
    return vectors[:, values > TOLERANCE]


def _why_deficient(predictor: Predictor, variables: pd.DataFrame) -> str:
    stated = f"in {predictor.parameter} = {predictor.formula!r},"
    for term in predictor.terms:
        factors = [factor for factor in term.factors if factor.name in variables]
        names = [factor.name for factor in factors]
        present = set(variables[names].drop_duplicates().itertuples(index=False, name=None))
        for cell in itertools.product(*(factor.levels for factor in factors)) if factors else ():
            if cell not in present:
                where = " and ".join(
                    f"{n} is {level!r}" for n, level in zip(names, cell, strict=True)
                )
                return (
                    f"{stated} there are no trials on which {where}. Leave out the interaction, or "
                    "put the combinations that do occur in one column."
                )
    return f"{stated} one term follows from the others on these trials. Leave one of them out."
