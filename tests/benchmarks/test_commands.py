"""Every command and its Python function: cold and warm, on a small and on a large input.

Cold means with empty caches of machine code and of features. A function's cold time includes
Python's start and the imports, and its warm time is that of a second call, as in a notebook.
"""

import functools
import shlex
import subprocess
import sys
import time

import pytest

from fit.pipeline import compare_models
from lookalike.cli import COMMANDS
from tests.benchmarks import image_inputs, lab_inputs
from tests.study import write_study

IMPORTS = {
    "check_station": "experiment.session",
    "run_participant": "experiment.session",
    "make_roster": "experiment.roster",
    "export_bids": "experiment.bids",
    "convert_exports": "experiment.convert_exports",
    "describe_behaviour": "analysis.describe",
    "render_objects": "stimuli.objects",
    "render_morphs": "stimuli.morph_sets",
    "read_manifest": "stimuli.manifest",
    "image_distances": "stimuli.extraction",
    "categorise_images": "stimuli.categorisation",
    "compare_models": "fit.pipeline",
    "read_comparison": "fit.outputs",
    "write_report": "fit.report_page",
    "simulate_observers": "simulate.synthetic",
    "run_recovery": "simulate.studies",
    "simulate_cbf": "simulate.cbf_tasks",
}
# Each case's options, its Python call, and its small and large N. DATA is the input of that size.
CASES = {
    "render": (
        "--families korb2 --exemplars {N} --pixels 384 --out {OUT}",
        "render_objects(OUT, families=['korb2'], exemplars=N, pixels=384)",
        (2, 100),
    ),
    "morphs": ("--random {N} --out {OUT}", "render_morphs(OUT, random=N)", (6, 500)),
    "distances pixels": (
        "{DATA} --front-end pixels --out {OUT}.csv",
        "image_distances(DATA, 'pixels')",
        (4, 1000),
    ),
    "distances resnet50": (
        "{DATA} --front-end resnet50 --out {OUT}.csv",
        "image_distances(DATA, 'resnet50')",
        (4, 1000),
    ),
    "categorise": (
        "{DATA} --front-end hmax --out {OUT}.csv --pattern {PATTERN}",
        "categorise_images(read_manifest(DATA, pattern=PATTERN), 'hmax')",
        (4, 1000),
    ),
    "station": ("--stimuli {DATA} --out {OUT}", "check_station(DATA, OUT)", (5, 250)),
    "run": (
        "--stimuli {DATA} --participant 1 --simulate --out {OUT}",
        "run_participant('1', DATA, OUT, run_mode='simulated')",
        (5, 250),
    ),
    "roster": ("{DATA}", "make_roster(DATA)", (1, 1000)),
    "bids": ("{DATA} --out {OUT}", "export_bids(DATA, OUT)", (1, 1000)),
    "convert": (
        "{DATA} --out {OUT}.csv {RECIPE}",
        f"convert_exports(DATA, **{lab_inputs.RECIPE})",
        (1, 1000),
    ),
    "behaviour": ("{DATA} --out {OUT}", "describe_behaviour(DATA)", (1, 1000)),
    "compare": (
        "{DATA}/trials.csv --distances true={DATA}/true.csv --out {OUT}",
        "compare_models(f'{DATA}/trials.csv', {'true': f'{DATA}/true.csv'}, out=OUT)",
        (5, 500),
    ),
    "report": ("{DATA}", "write_report(read_comparison(DATA), OUT)", (5, 500)),
    "observers": ("--participants {N} --out {OUT}", "simulate_observers(N).write(OUT)", (2, 2000)),
    "recovery": (
        "parameters --participants {N} --replicates 8 --out {OUT}",
        "run_recovery('parameters', N, 8, out=OUT)",
        (5, 100),
    ),
    "cbf": ("--repeats {N} --out {OUT}", "simulate_cbf(repeats=N)", (1, 5)),
}
# A virtual screen has no vertical sync, so the station makes every check and then fails.
TWICE = """
import contextlib, time
from lookalike.errors import InputError
{imports}
DATA, N, PATTERN = {DATA!r}, {N}, {PATTERN!r}
for OUT in ({OUT!r} + "1", {OUT!r} + "2"):
    with contextlib.suppress(InputError if {station} else ()):
        {call}
    print(time.time())
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    @functools.cache
    def build(make, size):
        return make(tmp_path_factory.mktemp("input") / "data", size)

    def study(folder, participants):
        folder.mkdir()
        write_study(folder, participants=participants, trials=200)
        return folder

    def results(folder, participants):
        data = build(study, participants)
        compare_models(data / "trials.csv", {"true": data / "true.csv"}, out=folder)
        return folder

    makers = {
        image_inputs.photos: ("distances", "categorise"),
        functools.partial(lab_inputs.make_images, pixels=1024): ("station", "run"),
        lab_inputs.make_data_folder: ("roster", "bids", "behaviour"),
        lab_inputs.make_exports: ("convert",),
        study: ("compare",),
        results: ("report",),
    }
    by_command = {name: make for make, names in makers.items() for name in names}
    return lambda name, size: str(build(by_command[name], size)) if name in by_command else ""


def test_every_command_has_a_case():
    assert {case.split()[0] for case in CASES} == set(COMMANDS)


@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("case", CASES)
def test_command_and_function(record, inputs, tmp_path, monkeypatch, case, large):
    (options, call, sizes), name = CASES[case], case.split()[0]
    values = {"N": sizes[large], "DATA": inputs(name, sizes[large])}
    values |= {"PATTERN": image_inputs.PATTERN, "RECIPE": shlex.join(lab_inputs.RECIPE_OPTIONS)}
    station = name == "station"
    python = ["xvfb-run", "-a"] * station + [sys.executable]

    def empty_the_caches(interface):
        for variable in ("NUMBA_CACHE_DIR", "LOOKALIKE_CACHE"):
            monkeypatch.setenv(variable, str(tmp_path / interface / variable))

    def measure():
        figures = {}
        empty_the_caches("command")
        for state in ("cold", "warm"):
            line = shlex.split(options.format(OUT=tmp_path / state, **values))
            began = time.time()
            done = subprocess.run([*python, "-m", COMMANDS[name][0], *line], capture_output=True)
            figures[f"command, {state}"] = time.time() - began
            assert done.returncode == 2 * station, done.stderr

        empty_the_caches("function")
        imports = "\n".join(f"from {m} import {f}" for f, m in IMPORTS.items() if f in call)
        out = str(tmp_path / "out")
        script = TWICE.format(imports=imports, call=call, station=station, OUT=out, **values)
        began = time.time()
        printed = subprocess.check_output([*python, "-c", script], text=True).splitlines()
        first, second = (float(line) for line in printed if line.replace(".", "", 1).isdigit())
        return figures | {"function, cold": first - began, "function, warm": second - first}

    record(measure)
