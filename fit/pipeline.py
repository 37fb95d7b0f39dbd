"""Compare models: the function behind `python -m fit.compare`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.quality import suspect_participants
from experiment.trials import TrialSource, read_trials
from fit.design.inputs import (
    DistanceSource,
    checked_distances,
    choose_categories,
    choose_models,
    describe_inputs,
    name_list,
    named_distances,
)
from fit.design.objects import stated_objects
from fit.design.options import FitOptions
from fit.design.prepared import Prepared
from fit.design.problem import Problem
from fit.design.screening import check_described, mend_blocks
from fit.numerics.compiled import Floats
from fit.outputs import RECORD, SENSITIVITY, TABLES, write_tables
from fit.parallel.executor import Workers
from fit.report_page import REPORT_FILES, write_report
from fit.results.comparison import Comparison, sensitivity_table
from fit.results.fit import Fit
from fit.results.loo import loo_table, pointwise_loo
from fit.running.batches import run_batch
from fit.running.fitting import fit_problem
from fit.running.resuming import make_room
from fit.running.store import FitStore
from lookalike.folders import claimed, set_aside
from lookalike.progress import terminal
from stimuli.front_ends import PAPER_FRONT_ENDS
from stimuli.images.backgrounds import Background, background_colour
from stimuli.images.lists import Images

OUTPUTS = (*TABLES, RECORD, *REPORT_FILES, *SENSITIVITY.values())


def compare_models(
    trials: TrialSource | Iterable[TrialSource],
    distances: Mapping[str, DistanceSource] | None = None,
    *,
    models: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    images: Images | None = None,
    background: Background = None,
    manifest: str | Path | pd.DataFrame | None = None,
    out: str | Path | None = None,
    replace_old: bool = False,
    sensitivity: bool = False,
    loo: bool = False,
    mix_run_modes: bool = False,
    swap_keys: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    untrimmed: bool = False,
    workers: Workers | int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Fit each model to each category, and compare them by Bayes factors against `free`.

    `trials` are files, folders or DataFrames, and `distances` gives each front end's file or
    table by name. A model's front end that has no table is run on `images`. A `manifest` says
    which images show one object, which the trials otherwise have to. With `out`, all
    results and the report are written there, and finished fits found there are reused. If those
    came from other inputs, the folder is refused, unless `replace_old` moves them to a subfolder.
    `swap_keys` and `exclude` name participants, as `ID` or `ID:CATEGORY`, and `untrimmed` vouches
    that no trial was removed from data that look as if some were.
    `workers` is a number of cores, or a cluster. `settings` are the fields of `FitOptions`.
    Check the result's `converged`.
    """
    options, workers = FitOptions.checked(settings, "Options"), Workers.given(workers)
    sources = named_distances(distances)
    models = choose_models(
        name_list(models), sources or (() if images is None else PAPER_FRONT_ENDS)
    )
    table = read_trials(trials, mix_run_modes=mix_run_modes)
    table, mended = mend_blocks(
        table, swap_keys=name_list(swap_keys) or (), exclude=name_list(exclude) or ()
    )
    study = Prepared.of(table, choose_categories(table, name_list(categories)), options)
    check_described(map(study.categories.__getitem__, study.chosen), untrimmed=untrimmed)
    chosen = table[table["category"].isin(study.chosen)]
    tables = checked_distances(
        models, sources, chosen, images=images, background=background, progress=progress
    )
    objects = stated_objects(chosen, manifest, images)
    inputs = describe_inputs(table, sources, tables)
    inputs["images"] = str(Path(images).absolute()) if isinstance(images, str | Path) else None
    inputs["background"] = background_colour(background)

    # The main fits, and those of the sensitivity check, each with its folder.
    batches = {"": study.problems(models, tables, options)}
    for width, name in SENSITIVITY.items() if sensitivity else ():
        wider = options.model_copy(update={"prior_width": width * options.prior_width})
        batches[name] = study.problems(models, tables, wider)
    folder = None if out is None else Path(out)
    with claimed(folder, "compare", OUTPUTS) if folder else nullcontext():
        stores = {name: FitStore(folder / name) for name in batches} if folder else {}
        reusable, notes = _take_stock(stores, batches, study, replace_old)
        fits = _fit_all(batches, stores, reusable, inputs, workers, progress)
        comparison = Comparison(
            fits[""],
            study.exclusions(),
            suspect_participants(chosen),
            table.attrs["notes"] + mended + study.notes() + notes,
            inputs,
            objects=objects,
        )
        if sensitivity:
            by_width = {width: fits[name] for width, name in (SENSITIVITY | {1.0: ""}).items()}
            comparison = replace(comparison, sensitivity=sensitivity_table(by_width, objects))
        if loo:
            comparison = replace(comparison, loo=_loo(comparison, workers, progress))
        if folder:
            write_tables(comparison, folder)
            write_report(comparison, folder, images=images)
    return comparison


def _take_stock(
    stores: Mapping[str, FitStore],
    batches: Mapping[str, list[Problem]],
    study: Prepared,
    replace_old: bool,
) -> tuple[dict[tuple[str, str, str], Fit], list[str]]:
    """Move aside what cannot stay. Returns the fits to reuse, by batch and problem, and notes."""
    hashes = {name: data.fingerprint for name, data in study.categories.items()}
    surveys = {name: store.survey(batches[name], hashes) for name, store in stores.items()}
    conflict = next((survey.conflict for survey in surveys.values() if survey.conflict), "")
    outdated = any(survey.outdated for survey in surveys.values())
    if conflict or outdated:
        folder = stores[""].folder
        results = [*stores[""].files(), *(folder / name for name in OUTPUTS)]
        aside = make_room(folder, results, conflict, replace_old=replace_old or outdated)
        whose = ", which another release of lookalike made," if outdated else ""
        return {}, [f"The earlier results{whose} were moved to {aside}."]
    notes = [
        f"{path} was damaged, so it was moved to {set_aside(path.parent, [path])} and not reused."
        for survey in surveys.values()
        for path in survey.damaged
    ]
    return {
        (name, *key): fit for name, s in surveys.items() for key, fit in s.reusable.items()
    }, notes


def _fit_all(
    batches: Mapping[str, list[Problem]],
    stores: Mapping[str, FitStore],
    reusable: Mapping[tuple[str, str, str], Fit],
    inputs: Mapping[str, Any],
    workers: Workers,
    progress: bool,
) -> dict[str, list[Fit]]:
    tasks = [(name, problem) for name, problems in batches.items() for problem in problems]
    found = [reusable.get((name, problem.model, problem.category)) for name, problem in tasks]
    done = {position: fit for position, fit in enumerate(found) if fit}
    # The largest first, so that no worker ends alone on a long one.
    waiting = sorted(set(range(len(tasks))) - set(done), key=lambda i: -tasks[i][1].columns.size)
    if progress and done:
        terminal(stderr=True).print(f"Reusing {len(done)} finished fits of {len(tasks)}.")

    def keep(turn: int, fit: Fit) -> None:
        fit = done[waiting[turn]] = replace(fit, provenance=fit.provenance | {"inputs": inputs})
        if stores:
            stores[tasks[waiting[turn]][0]].save(fit)

    problems = [tasks[position][1] for position in waiting]
    run_batch(
        fit_problem,
        problems,
        keep,
        workers=workers,
        label="Fitting",
        done_before=len(done),
        progress=progress,
    )
    return {name: [done[i] for i, task in enumerate(tasks) if task[0] == name] for name in batches}


def _loo(comparison: Comparison, workers: Workers, progress: bool) -> pd.DataFrame:
    pointwise: dict[int, Floats] = {}
    fits, keep = comparison.fits, pointwise.__setitem__
    run_batch(pointwise_loo, fits, keep, workers=workers, label="PSIS-LOO", progress=progress)
    return loo_table(fits, [pointwise[i] for i in range(len(fits))], comparison.verdict)
