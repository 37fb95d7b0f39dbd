"""Compare models: the function behind `python -m fit.compare`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.quality import suspect_participants
from experiment.trials import TrialSource, read_trials
from fit.comparison import Comparison, bayes_factors
from fit.example_study import PAPER_FRONT_ENDS
from fit.executor import Workers
from fit.fitting import compile_once, fit_problem
from fit.inputs import (
    DistanceSource,
    Prepared,
    choose_categories,
    choose_models,
    describe_inputs,
    distances_from_images,
    front_ends_of,
    load_distances,
)
from fit.loo import loo_table, pointwise_loo
from fit.options import FitOptions
from fit.outputs import RECORD, TABLES, write_tables
from fit.problem import Problem
from fit.report_page import REPORT_FILES, write_report
from fit.results import Fit
from fit.store import FitStore
from lookalike.errors import InputError
from lookalike.folders import claimed, set_aside
from lookalike.progress import progress_bars, terminal

# The subfolder for each multiple of the priors' width that a sensitivity check fits.
SENSITIVITY = {0.5: "priors-half", 2.0: "priors-double"}
OUTPUTS = (*TABLES, RECORD, *REPORT_FILES, *SENSITIVITY.values())


def compare_models(
    trials: TrialSource | Iterable[TrialSource],
    distances: Mapping[str, DistanceSource] | None = None,
    *,
    models: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
    images: str | Path | None = None,
    out: str | Path | None = None,
    replace_old: bool = False,
    sensitivity: bool = False,
    loo: bool = False,
    mix_run_modes: bool = False,
    workers: Workers | None = None,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Fit each model to each category, and compare them by Bayes factors against `free`.

    `trials` are files, folders or DataFrames, and `distances` gives each front end's file or
    table by name. A model's front end that has no table is run on `images`. With `out`, all
    results and the report are written there, and finished fits found there are reused. If those
    came from other inputs, the folder is refused, unless `replace_old` moves them to a subfolder.
    `settings` are the fields of `FitOptions`. Check the result's `converged`.
    """
    options, workers = FitOptions.checked(settings, "Options"), workers or Workers()
    sources = dict(distances or {})
    models = choose_models(models, sources or (PAPER_FRONT_ENDS if images else ()))
    table = read_trials(trials, mix_run_modes=mix_run_modes)
    study = Prepared.of(table, choose_categories(table, categories), options)
    chosen = table[table["category"].isin(study.chosen)]
    if images:
        missing = [name for name in front_ends_of(models) if name not in sources]
        sources |= distances_from_images(images, missing, chosen, progress=progress)
    tables = load_distances(models, sources)
    inputs = describe_inputs(table, sources, tables)
    inputs["images"] = str(Path(images).absolute()) if images else None

    # The main fits, and those of the sensitivity check, each with its folder.
    batches = {"": study.problems(models, tables, options)}
    for width, name in SENSITIVITY.items() if sensitivity else ():
        wider = options.model_copy(update={"prior_width": width * options.prior_width})
        batches[name] = study.problems(models, tables, wider)
    folder = None if out is None else Path(out)
    with claimed(folder, "compare", OUTPUTS) if folder else nullcontext():
        stores = {name: FitStore(folder / name) for name in batches} if folder else {}
        notes = _clear_conflicts(stores, batches, study, replace_old)
        fits = _fit_all(batches, stores, inputs, workers, progress)
        comparison = Comparison(
            fits[""],
            study.exclusions(),
            suspect_participants(chosen),
            table.attrs["notes"] + study.notes() + notes,
            inputs,
        )
        if sensitivity:
            comparison = replace(comparison, sensitivity=_sensitivity_table(fits))
        if loo:
            with progress_bars(show=progress) as bars:
                results = workers.run(pointwise_loo, fits[""])
                done = dict(bars.track(results, len(fits[""]), description="PSIS-LOO"))
            comparison = replace(
                comparison, loo=loo_table(fits[""], [done[i] for i in sorted(done)])
            )
        if folder:
            write_tables(comparison, folder)
            write_report(comparison, folder)
    return comparison


def _clear_conflicts(
    stores: Mapping[str, FitStore],
    batches: Mapping[str, list[Problem]],
    study: Prepared,
    replace_old: bool,
) -> list[str]:
    hashes = {name: data.fingerprint for name, data in study.categories.items()}
    for name, store in stores.items():
        if conflict := store.conflict(batches[name], hashes, batches[name][0].options):
            if not replace_old:
                raise InputError(
                    f"{conflict}. Choose another --out folder, "
                    "or add --replace to move the old results into a subfolder."
                )
            folder = stores[""].folder
            aside = set_aside(folder, [*stores[""].files(), *(folder / name for name in OUTPUTS)])
            return [f"The earlier results were moved to {aside}."]
    return []


def _fit_all(
    batches: Mapping[str, list[Problem]],
    stores: Mapping[str, FitStore],
    inputs: Mapping[str, Any],
    workers: Workers,
    progress: bool,
) -> dict[str, list[Fit]]:
    tasks = [(name, problem) for name, problems in batches.items() for problem in problems]
    found = [stores[name].reusable(problem) if stores else None for name, problem in tasks]
    done = {position: fit for position, fit in enumerate(found) if fit}
    # The largest first, so that no worker ends alone on a long one.
    waiting = sorted(set(range(len(tasks))) - set(done), key=lambda i: -tasks[i][1].columns.size)
    if progress and done:
        terminal(stderr=True).print(f"Reusing {len(done)} finished fits of {len(tasks)}.")
    if waiting:
        compile_once(announce=progress)
    results = workers.run(fit_problem, [tasks[i][1] for i in waiting])
    with progress_bars(show=progress) as bars, closing(results):
        bar = bars.add_task("Fitting", total=len(tasks), completed=len(done))
        for turn, fit in results:
            fit = done[waiting[turn]] = replace(fit, provenance=fit.provenance | {"inputs": inputs})
            if stores:
                stores[tasks[waiting[turn]][0]].save(fit)
            bars.advance(bar)
    return {name: [done[i] for i, task in enumerate(tasks) if task[0] == name] for name in batches}


def _sensitivity_table(fits: Mapping[str, list[Fit]]) -> pd.DataFrame:
    widths = dict(sorted((SENSITIVITY | {1.0: ""}).items()))
    tables = {width: bayes_factors(fits[name]) for width, name in widths.items()}
    return pd.concat(tables, names=["prior_width"]).reset_index(level=0).reset_index(drop=True)
