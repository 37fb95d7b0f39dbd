"""Random numbers that depend on the seed and the task alone."""

import numpy as np

from lookalike.provenance import value_hash


def random_stream(seed: int, *key: object) -> np.random.Generator:
    """A task's own stream, which does not depend on what else is run, or where."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[int(value_hash(key), 16)]))
