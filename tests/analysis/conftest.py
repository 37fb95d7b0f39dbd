import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr


def simulate_study(seed, people=12, repeats=6, viewpoint_cost=0.0, category="cups"):
    """Signal-detection observers who differ in everything, the effect of viewpoint included.

    Each factor's mean effect is zero, except that of viewpoint on log RT.
    """
    rng = np.random.default_rng(seed)
    person, same, turned, resized, _ = np.indices((people, 2, 2, 2, repeats)).reshape(5, -1)

    def trait(mean, sd):
        return rng.normal(mean, sd, people)[person]

    d_prime = trait(1.5, 0.5) + trait(0, 0.8) * (turned - 0.5)
    said_same = rng.random(len(person)) < ndtr(d_prime * (same - 0.5) - trait(0, 0.3))
    log_rt = trait(-0.3, 0.15) + trait(viewpoint_cost, 0.15) * (turned - 0.5)
    return pd.DataFrame(
        {
            "participant": [f"{i:03}" for i in person],
            "category": category,
            "study_image": [f"s{i}" for i in range(len(person))],
            "test_image": "t",
            "same_identity": same,
            "viewpoint": np.where(turned, "different", "same"),
            "size": np.where(resized, "different", "same"),
            "response": np.where(said_same, "same", "different"),
            "rt": np.exp(log_rt + rng.normal(0, 0.2, len(person))),
        }
    )


@pytest.fixture(scope="session")
def study():
    return simulate_study
