"""Effective draws per CPU second of the worst group parameter, against NumPyro and HSSM.

HSSM runs if HSSM_PYTHON names a Python that has it, and mpmath.
"""

import os
import sys

import numpy as np
import pytest

from fit.netcdf import read_fit
from fit.sampling.diagnostics import pooled, rhat_and_ess

ONE_THREAD = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false", "JAX_PLATFORMS": "cpu"}
# By participants: each peer's forms, with the warm-up iterations and draws that bound their time.
PEERS = {
    20: {
        ("numpyro", "centred"): (300, 700),
        ("numpyro", "centred helped"): (40, 1500),
        ("numpyro", "mixed helped"): (40, 400),
        ("numpyro", "non-centred helped"): (40, 400),
        ("hssm", "centred"): (300, 1500),
        ("hssm", "non-centred"): (300, 700),
    },
    215: {("numpyro", "centred helped"): (60, 200)},
}
PYTHONS = {"numpyro": sys.executable, "hssm": os.environ.get("HSSM_PYTHON")}
SEEDS = range(5)


def save_for_peers(fit, path):
    likelihood = fit.problem.likelihood()
    rows = likelihood.blocks[:, :, : likelihood.counts.max()].swapaxes(0, 1)
    rt, same, distance = rows.astype(float)
    real = np.arange(rt.shape[1]) < likelihood.counts[:, None]
    groups, thetas = pooled(fit.groups), pooled(fit.thetas).astype(float)
    draws = {"groups": groups.reshape(len(groups), 2, -1), "thetas": thetas}
    np.savez(path, rt=rt, same=same > 0, distance=distance, real=real, **draws)


@pytest.mark.parametrize("people", PEERS)
def test_against_peers(record, command, real, tmp_path, people):
    def ours(*options):
        """The whole command: imports, the free model's fit too, both evidences and the report."""
        out = tmp_path / "".join(map(str, options))
        arguments = [*real("ziggerin1", people), *options, "--workers", 1, "--out", out]
        cpu = command("fit.compare", *arguments, cores=1)["cpu"]
        fit = read_fit(out / "cnn.ziggerin1.nc")
        return fit.parameters()["ess_bulk"].min() / cpu, fit

    def measure():
        rates = [ours("--seed", seed)[0] for seed in SEEDS]
        figures = {"ours, median": np.median(rates), "least": min(rates), "most": max(rates)}
        figures["ours, --min-ess 2000"], fit = ours("--min-ess", 2000)
        save_for_peers(fit, data := tmp_path / "data.npz")
        for (peer, form), lengths in PEERS[people].items():
            if not PYTHONS[peer]:
                continue
            arguments = [f"tests.benchmarks.{peer}_peer", data, tmp_path / "peer.npz", form]
            cpu = command(*arguments, *lengths, cores=1, env=ONE_THREAD, python=PYTHONS[peer])[
                "cpu"
            ]
            result, name = np.load(tmp_path / "peer.npz"), f"{peer} {form}"
            draws = result["groups"]
            assert len(np.unique(draws[:, 0])) > len(draws) / 2, "the peer's chain is stuck"
            ess = rhat_and_ess(draws[None])[1]
            figures |= {name: ess.min() / cpu, f"{name}, CPU s": cpu}
            if peer == "numpyro":
                figures[f"{name}, after warm-up"] = ess.min() / result["sampling_seconds"]
                summary = fit.parameters()
                error = summary["sd"] * np.sqrt(1 / ess + 1 / summary["ess_bulk"])
                figures[f"{name}, largest z"] = (abs(draws.mean(0) - summary["mean"]) / error).max()
        return figures

    figures = record(measure)
    best = max(
        (f"{peer} {form}" for peer, form in PEERS[people] if peer == "numpyro"), key=figures.get
    )
    assert figures[f"{best}, largest z"] < 4
