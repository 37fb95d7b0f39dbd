"""The default similarity model in NumPyro. Usage: DATA.npz OUT.npz FORM WARM_UP DRAWS."""

import sys
import time

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import random
from jax.scipy.special import ndtr, ndtri
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_value

from tests.reference import textbook_densities

M = np.array([1, 0.4, 0.3, 1, 1, 1, 1])
# Which of A, B, t0, s_same, s_diff, c and beta are sampled as standard normal scores.
NON_CENTRED = {"centred": [], "mixed": [2, 3, 4, 5], "non-centred": list(range(7))}


def model(data, scored):
    mu, sigma = (numpyro.sample(n, dist.TruncatedNormal(M, M, low=0)) for n in ("mu", "sigma"))
    people, theta = (len(data["rt"]),), []
    for j in range(len(M)):
        if j in scored:
            z = numpyro.sample(f"z{j}", dist.Normal().expand(people))
            theta.append(mu[j] - sigma[j] * ndtri(ndtr(-z) * ndtr(mu[j] / sigma[j])))
        else:
            population = dist.TruncatedNormal(mu[j], sigma[j], low=0).expand(people)
            theta.append(numpyro.sample(f"theta{j}", population))
    *race, c, beta = (values[:, None] for values in theta)
    v = 1 / (1 + beta * jnp.exp(c * data["distance"]))
    densities = textbook_densities(data["same"], data["rt"], v, race, jnp, ndtr)
    numpyro.factor("trials", jnp.where(data["real"], jnp.log(densities), 0).sum())


def main(source, out, form, warm_up, draws):
    # In single precision the textbook formula cancels for small A, and the chain diverges.
    numpyro.enable_x64()
    data = dict(np.load(source))
    start = data.pop("start")
    values = {"mu": start.mean(axis=1), "sigma": start.mean(axis=1) / 3}
    values |= {f"theta{j}": row for j, row in enumerate(start)}
    values |= {f"z{j}": 0 * row for j, row in enumerate(start)}
    kernel = NUTS(
        lambda: model(data, NON_CENTRED[form]), init_strategy=init_to_value(values=values)
    )
    chain = MCMC(kernel, num_warmup=int(warm_up), num_samples=int(draws), progress_bar=False)
    chain.warmup(random.PRNGKey(0))
    chain.post_warmup_state.z["mu"].block_until_ready()
    began = time.process_time()
    chain.run(random.PRNGKey(1))
    groups = np.hstack([chain.get_samples()[name] for name in ("mu", "sigma")])
    np.savez(out, groups=groups, sampling_seconds=time.process_time() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
