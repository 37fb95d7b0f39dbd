"""Effective draws per CPU second of the worst group parameter, against NumPyro's NUTS."""

import numpy as np
import pytest

from fit.diagnostics import pooled, rhat_and_ess
from fit.netcdf import read_fit

FORMS = ["centred", "mixed", "non-centred"]
ONE_THREAD = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "JAX_PLATFORMS": "cpu"}


def worst_ess(groups):
    return rhat_and_ess(groups)[1].min()


@pytest.mark.parametrize(
    ("people", "forms"),
    [
        (20, {"centred": (200, 300), **{f"{form} helped": (40, 300) for form in FORMS}}),
        (215, {"centred helped": (60, 100)}),
    ],
    ids=["20", "215"],
)
def test_against_numpyro(record, command, real, tmp_path, people, forms):
    """Each form has its counts of warm-up iterations and of draws, which bound its run time."""

    def measure():
        figures = {}
        for ess in (400, 2000):
            out = tmp_path / str(ess)
            arguments = [*real("ziggerin1", people), "--min-ess", ess, "--workers", 1, "--out", out]
            # The whole command: imports, the free model's fit too, both evidences and the report.
            cpu = command("fit.compare", *arguments, cores=1)["cpu"]
            fit = read_fit(out / "cnn.ziggerin1.nc")
            figures[f"ours, --min-ess {ess}"] = worst_ess(fit.groups) / cpu

        likelihood, ours = fit.problem.likelihood(), fit.parameters()
        rt, same, distance = (
            likelihood.blocks[:, :, : likelihood.counts.max()].swapaxes(0, 1).astype(float)
        )
        real_trials = np.arange(rt.shape[1]) < likelihood.counts[:, None]
        data = {"rt": rt, "same": same > 0, "distance": distance, "real": real_trials}
        np.savez(
            tmp_path / "data.npz",
            **data,
            groups=pooled(fit.groups),
            thetas=pooled(fit.thetas).astype(float),
        )
        for form, (warm_up, draws) in forms.items():
            arguments = [tmp_path / "data.npz", tmp_path / "peer.npz", form, warm_up, draws]
            cpu = command("tests.benchmarks.numpyro_peer", *arguments, cores=1, env=ONE_THREAD)[
                "cpu"
            ]
            peer = np.load(tmp_path / "peer.npz")
            assert len(np.unique(peer["groups"][:, 0])) > draws / 2, "the peer's chain is stuck"
            ess = rhat_and_ess(peer["groups"][None])[1]
            figures[form] = ess.min() / cpu
            figures[f"{form}, after warm-up"] = ess.min() / peer["sampling_seconds"]
            error = ours["sd"] * np.sqrt(1 / ess + 1 / ours["ess_bulk"])
            figures[f"{form}, largest z"] = (
                abs(peer["groups"].mean(0) - ours["mean"]) / error
            ).max()
            figures[f"{form}, CPU s"] = cpu
        return figures

    figures = record(measure)
    assert figures[f"{max(forms, key=figures.get)}, largest z"] < 4
