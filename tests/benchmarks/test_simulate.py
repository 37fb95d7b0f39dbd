"""Simulated observers and recovery studies. The last test is too long for the suite."""

import timeit

import numpy as np

from fit.design.problem import Problem
from simulate.studies import run_recovery
from simulate.synthetic import simulate_observers


def test_simulated_trials_a_second(record, command, tmp_path):
    def measure():
        seconds = min(timeit.repeat(lambda: simulate_observers(5000), number=1, repeat=3))
        whole = command("simulate.observers", "--participants", 215, "--out", tmp_path)
        return {
            "million trials a second": 4.5 / seconds,
            "215 people to files, wall": whole["wall"],
        }

    record(measure)


def test_recoveries_on_one_and_two_workers(record, command, tmp_path):
    def run(replicates, workers):
        arguments = ["--participants", 40, "--replicates", replicates, "--workers", workers]
        out = tmp_path / f"{replicates}-{workers}"
        return command("simulate.recovery", "parameters", *arguments, "--out", out)

    def measure():
        one, two, few = run(100, 1), run(100, 2), run(10, 2)
        memory = {"MB for 100": two["MB"], "MB for 10": few["MB"]}
        return {"100 on two, wall": two["wall"], "speed-up": one["wall"] / two["wall"]} | memory

    record(measure)


def test_calibration_fails_for_a_likelihood_that_forgets_the_window(record, monkeypatch):
    right, from_zero = Problem.likelihood, np.array([0, 3, 0.02])
    monkeypatch.setattr(
        Problem, "likelihood", lambda self: right(self)._replace(constants=from_zero)
    )

    def measure():
        table = run_recovery("calibration", 10, 200, trials=90, min_rt=0.4, workers=1).table
        return {"failed": int((~table["passed"]).sum()), "-log10 p": -np.log10(table["p"].min())}

    assert record(measure)["failed"]
