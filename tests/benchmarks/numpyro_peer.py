"""The default similarity model in NumPyro. Usage: DATA.npz OUT.npz FORM WARM_UP DRAWS.

A FORM that ends in "helped" is given, free of charge, a mass matrix from lookalike's draws, which
shows what tuning could gain. Every form starts inside the posterior.
"""

import sys
import time

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import random
from jax.scipy.special import erfc, ndtr, ndtri
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_value

from tests.reference import textbook_densities

M = np.array([1, 0.4, 0.3, 1, 1, 1, 1])
# Which of A, B, t0, s_same, s_diff, c and beta are sampled as standard normal scores.
NON_CENTRED = {"centred": [], "mixed": [2, 3, 4, 5], "non-centred": list(range(7))}


def normal_cdf(z):
    """Quicker than JAX's ndtr, which computes both erf and erfc."""
    return erfc(-z / np.sqrt(2)) / 2


def model(data, scored):
    mu, sigma = (numpyro.sample(n, dist.TruncatedNormal(M, M, low=0)) for n in ("mu", "sigma"))
    people, theta = (len(data["rt"]),), []
    for j in range(len(M)):
        if j in scored:
            z = numpyro.sample(f"x{j}", dist.Normal().expand(people))
            theta.append(mu[j] - sigma[j] * ndtri(ndtr(-z) * ndtr(mu[j] / sigma[j])))
        else:
            population = dist.TruncatedNormal(mu[j], sigma[j], low=0).expand(people)
            theta.append(numpyro.sample(f"x{j}", population))
    *race, c, beta = (values[:, None] for values in theta)
    v = 1 / (1 + beta * jnp.exp(c * data["distance"]))
    densities = textbook_densities(data["same"], data["rt"], v, race, jnp, normal_cdf)
    numpyro.factor("trials", jnp.where(data["real"], jnp.log(densities), 0).sum())


def help_from(groups, thetas, scored):
    """A start, and the covariance within the group and within each participant."""
    mu, sigma = groups[:, 0, :, None], groups[:, 1, :, None]
    scores = -ndtri(ndtr((mu - thetas) / sigma) / ndtr(mu / sigma))
    is_scored = np.isin(range(len(M)), scored)[:, None]
    start = {"mu": groups[0, 0], "sigma": groups[0, 1]}
    start |= {f"x{j}": row for j, row in enumerate(np.where(is_scored, scores, thetas)[0])}
    free = [np.log(groups), np.where(is_scored, scores, np.log(thetas))]
    covariance = np.cov(np.hstack([part.reshape(len(groups), -1) for part in free]).T)
    owner = np.r_[np.full(groups[0].size, -1), np.tile(range(thetas.shape[2]), len(M))]
    mass = {tuple(start): covariance * (owner[:, None] == owner)}
    return start, {
        "dense_mass": list(mass),
        "inverse_mass_matrix": mass,
        "adapt_mass_matrix": False,
        "step_size": 0.1,
    }


def main(source, out, form, warm_up, draws):
    # In single precision the textbook formula cancels for small A.
    numpyro.enable_x64()
    data, scored = dict(np.load(source)), NON_CENTRED[form.split()[0]]
    start, tuning = help_from(data.pop("groups"), data.pop("thetas"), scored)
    kernel = NUTS(
        lambda: model(data, scored),
        init_strategy=init_to_value(values=start),
        max_tree_depth=8,
        **(tuning if form.endswith("helped") else {}),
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
