"""A small choice task, made without the code under test."""

import numpy as np
import pandas as pd

# The threshold's log under each emphasis, and what a unit of contrast adds to the matching drift.
LOG_B = {"accuracy": 0.3, "neutral": 0.1, "speed": -0.3}
SLOPE = 0.02


def choice_study(participants=8, trials=150, responses=("left", "right"), seed=0):
    """LBA observers with positive drifts, whose threshold follows the emphasis."""
    rng, count = np.random.default_rng(seed), participants * trials
    person = np.arange(participants).repeat(trials)
    emphasis, contrast = rng.choice(list(LOG_B), count), rng.uniform(20, 80, count).round()
    correct = rng.integers(len(responses), size=count)
    own = rng.normal(0, [[0.2], [0.12], [0.1]], (3, participants))[:, person]
    matches = correct == np.arange(len(responses))[:, None]
    drifts = np.abs(rng.normal(np.where(matches, 2.2 + own[0] + SLOPE * contrast, 1.5), 1))
    B = np.exp(pd.Series(emphasis).map(LOG_B).to_numpy() + own[1])
    times = (B + 0.6 * rng.random(drifts.shape)) / drifts + 0.25 * np.exp(own[2])
    words = np.array(responses)
    return pd.DataFrame(
        {
            "participant": [f"p{number}" for number in person],
            "emphasis": emphasis,
            "contrast": contrast,
            "correct_response": words[correct],
            "response": words[times.argmin(axis=0)],
            "rt": times.min(axis=0).round(3),
        }
    )
