"""Our likelihood in HSSM, which needs Python 3.12. Usage: DATA.npz OUT.npz FORM WARM_UP DRAWS.

HSSM has no truncated normal hierarchy, so here each parameter's log is normal over participants.
FORM is "centred" or "non-centred". The priors, and so the starts, are centred on our means.
"""

import sys

import hssm
import numpy as np
import pandas as pd
import pytensor.tensor as pt

from tests.reference import textbook_densities

PARAMETERS = ["A", "B", "t0", "s_same", "s_diff", "c", "beta"]


def log_likelihood(data, A, B, t0, s_same, s_diff, c, beta, distance):
    rt, response = data[:, 0], data[:, 1]
    v, race = 1 / (1 + beta * pt.exp(c * distance)), (A, B, t0, s_same, s_diff)
    densities = textbook_densities(
        response > 0, rt, v, race, pt, lambda z: pt.erfc(-z / np.sqrt(2)) / 2
    )
    return pt.log(densities)


def regression(name, typical):
    sd = {"name": "HalfNormal", "sigma": 0.5}
    return {
        "name": name,
        "formula": f"{name} ~ 1 + (1|participant)",
        "link": "log",
        "prior": {
            "Intercept": {"name": "Normal", "mu": np.log(typical), "sigma": 1.0},
            "1|participant": {"name": "Normal", "mu": 0.0, "sigma": sd},
        },
    }


def main(source, out, form, warm_up, draws):
    data = np.load(source)
    real, typical = data["real"], data["thetas"].mean(axis=(0, 2))
    trials = pd.DataFrame({name: data[name][real] for name in ("rt", "distance")}).assign(
        response=2 * data["same"][real] - 1, participant=np.nonzero(real)[0].astype(str)
    )
    model = hssm.HSSM(
        trials,
        model="windowed_lba",
        model_config={
            "response": ["rt", "response"],
            "list_params": PARAMETERS,
            "choices": [-1, 1],
            "bounds": dict.fromkeys(PARAMETERS, (0, np.inf)),
            "extra_fields": ["distance"],
        },
        loglik=log_likelihood,
        loglik_kind="analytical",
        include=list(map(regression, PARAMETERS, typical)),
        p_outlier=None,  # Our likelihood has its own lapses.
        prior_settings=None,
        process_initvals=False,
        noncentered=form == "non-centred",
    )
    posterior = model.sample(
        sampler="numpyro",
        chains=1,
        tune=int(warm_up),
        draws=int(draws),
        random_seed=0,
        progressbar=False,
        idata_kwargs={"log_likelihood": False},
    ).posterior
    names = [f"{p}_{term}" for term in ("Intercept", "1|participant_sigma") for p in PARAMETERS]
    np.savez(out, groups=np.stack([posterior[name][0] for name in names], axis=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
