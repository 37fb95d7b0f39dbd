"""The frozen study: settings, trial list and image hashes, kept in `study/` beside the data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from experiment.design.trial_list import make_trial_list, read_trial_list
from experiment.hardware.screen import Trial
from experiment.study import Study
from lookalike.errors import InputError
from lookalike.provenance import file_hash, value_hash
from lookalike.records import read_json, write_json
from lookalike.tables import read_table, write_table
from stimuli.images.backgrounds import refuse_vanishing
from stimuli.images.files import load_image
from stimuli.manifest import read_manifest

# Of study.json.
FORMAT_VERSION = 1
SETTINGS_FILE, LIST_FILE = Path("study", "study.json"), Path("study", "trial_list.csv")
IMAGE_COLUMNS = ["study_image", "test_image", "mask_image"]
NEW_FOLDER = "A changed study needs a new --out folder."

# A folder, a manifest's file, or a table from `read_manifest`.
Stimuli: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Plan:
    """All that every participant of a study is shown.

    Attributes:
        study: The settings.
        trials: The trial list as text, practice first.
        images: Each image's file, by its name in the list.
        record: The content of study.json.
    """

    study: Study
    trials: pd.DataFrame
    images: Mapping[str, Path]
    record: Mapping[str, Any]

    def trials_of(self, participant: str) -> list[Trial]:
        """The trials in one participant's order. Hashes shuffle alike in every NumPy version."""

        def rank(*what: str) -> str:
            return value_hash([self.record["seed"], participant, *what])

        rows = self.trials.assign(list_trial=self.trials["trial"]).to_dict("records")
        blocks: dict[str, list[Trial]] = {}
        main = [row for row in rows if row["practice"] == "0"]
        if self.study.shuffle_blocks or self.study.shuffle_trials:
            for row in main:
                blocks.setdefault(row["block"], []).append(row)
            names = sorted(blocks, key=rank) if self.study.shuffle_blocks else list(blocks)
            if self.study.shuffle_trials:
                for block in blocks.values():
                    block.sort(key=lambda row: rank("trial", row["trial"]))
            main = [row for name in names for row in blocks[name]]
        practice = [row for row in rows if row["practice"] == "1"]
        return practice + [{**row, "trial": str(n)} for n, row in enumerate(main, start=1)]

    def freeze(self, out: Path) -> None:
        """Write the study into the data folder `out`, unless it has one already."""
        if not (out / SETTINGS_FILE).exists():
            write_table(self.trials, out / LIST_FILE)
            write_json(out / SETTINGS_FILE, self.record)


def make_plan(stimuli: Stimuli, out: Path, study: Study | None, seed: int | None) -> Plan:
    """The study that a data folder has frozen, if all that is given agrees, or else a new one.

    Args:
        stimuli: The images, which must match a frozen study's hashes.
        out: The data folder. Nothing is written to it.
        study: The settings. None accepts the frozen ones, or the defaults in a new folder.
        seed: Draws the trial list. None accepts the frozen one, or 0 in a new folder.
    """
    if not (out / SETTINGS_FILE).exists():
        return _new_plan(stimuli, study or Study(), seed or 0)
    record = read_json(out / SETTINGS_FILE, FORMAT_VERSION)
    table = read_table(out / LIST_FILE, expect=IMAGE_COLUMNS)
    trials = pd.DataFrame({name: table.text(name) for name in table.cells})
    if record.get("hash") != _hash(record, trials):
        raise InputError(f"The files in {out / 'study'} were edited. Restore them. {NEW_FOLDER}")
    frozen = Study.checked(record["settings"], out / SETTINGS_FILE)
    manifest = study_manifest(stimuli, frozen)

    changes = []
    if seed not in (None, record["seed"]):
        changes.append(f"the seed was {record['seed']}, not {seed}")
    if study is not None:
        changes += _changes(_settings(frozen), _settings(study))
        if not changes and _own_list_hash(study, manifest) != record["own_list_hash"]:
            changes.append(f"{study.trial_list} has changed")
    if changes:
        raise InputError(f"The study in {out} is frozen: {'; '.join(changes)}. {NEW_FOLDER}")

    paths = dict(zip(manifest["image"], manifest["path"], strict=True))
    for name, expected in record["images"].items():
        if name not in paths or file_hash(paths[name]) != expected:
            raise InputError(
                f"The image {name!r} {'has changed' if name in paths else 'is gone'} "
                f"since the study was frozen. Restore the original. {NEW_FOLDER}"
            )
    return Plan(frozen, trials, paths, record)


def _new_plan(stimuli: Stimuli, study: Study, seed: int) -> Plan:
    manifest = study_manifest(stimuli, study)
    trials = make_trial_list(manifest, study, rng=np.random.default_rng(seed))
    paths = dict(zip(manifest["image"], manifest["path"], strict=True))
    used = sorted(set(trials[IMAGE_COLUMNS].to_numpy().ravel()) - {""})
    # Opened once here. From then on, their hashes vouch for them.
    for name in used:
        load_image(paths[name], enough=1)
    try:
        refuse_vanishing((paths[name] for name in used), study.images.background)
    except InputError as error:
        remedy = "For the lab task, that is the background under [images] in the study file."
        raise InputError(f"{error} {remedy}") from error
    record = {
        "format_version": FORMAT_VERSION,
        "seed": seed,
        "settings": _settings(study),
        "own_list_hash": _own_list_hash(study, manifest),
        "list_hash": _list_hash(trials),
        "images": {name: file_hash(paths[name]) for name in used},
    }
    return Plan(study, trials, paths, {"hash": _hash(record, trials), **record})


def study_manifest(stimuli: Stimuli, study: Study) -> pd.DataFrame:
    """The manifest itself, or that of a folder, read with the study's pattern."""
    if isinstance(stimuli, pd.DataFrame):
        return stimuli
    try:
        return read_manifest(stimuli, pattern=study.images.pattern)
    except InputError as error:
        raise InputError(
            f"{error} Check that --stimuli is the study's folder of images, and that it is whole. "
            "A pattern goes under [images] in the study file."
        ) from error


def _settings(study: Study) -> dict[str, Any]:
    """The settings in full, the same wherever the study file lies."""
    settings = study.model_dump(mode="json")
    settings["text"]["instructions"] = list(study.instructions)
    return settings | {"trial_list": study.trial_list and study.trial_list.name}


def _own_list_hash(study: Study, manifest: pd.DataFrame) -> str | None:
    if study.trial_list is None:
        return None
    return _list_hash(read_trial_list(study.trial_list, manifest, study).astype(str))


def _list_hash(trials: pd.DataFrame) -> str:
    """Of the cells and not the bytes, so that a change of line endings is no change."""
    return value_hash(trials.to_dict("list"))


def _hash(record: Mapping[str, Any], trials: pd.DataFrame) -> str:
    return value_hash({**record, "hash": None, "list_hash": _list_hash(trials)})


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in old.items():
        if isinstance(value, dict):
            yield from _changes(value, new[key], f"{key}.")
        elif value != new[key]:
            detail = "has changed" if prefix == "text." else f"was {value!r}, not {new[key]!r}"
            yield f"{prefix}{key} {detail}"
