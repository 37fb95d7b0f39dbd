"""Inputs of any size for station, run, roster, bids, convert and behaviour."""

import csv
import shlex

import numpy as np
import pandas as pd
from PIL import Image

from experiment.session import run_participant
from experiment.study import Study
from lookalike.records import write_json

# How to convert what `make_exports` writes, from Python and from the command line.
RECIPE = {
    "columns": {"study_image": "first", "test_image": "second", "correct_key": "correct_response"},
    "keys": {"same": "f", "different": "j"},
    "from_name": "{participant}",
}
RECIPE_OPTIONS = shlex.split(
    "--column study_image=first --column test_image=second --column correct_key=correct_response "
    "--keys same=f,different=j --from-name {participant}"
)


def make_images(folder, objects, *, pixels=256):
    """Two views of so many objects in each of two categories, with masks and a manifest."""
    rng = np.random.default_rng(0)
    rows = [
        (f"{category}_{number}_{view}.jpg", category, number, view, "object")
        for category in ("cups", "hats")
        for number in range(objects)
        for view in "ab"
    ]
    rows += [(f"{category}_mask.jpg", category, "", "", "mask") for category in ("cups", "hats")]
    folder.mkdir(parents=True)
    for name, *_ in rows:
        blobs = Image.fromarray(rng.integers(256, size=(12, 12, 3), dtype=np.uint8))
        blobs.resize((pixels, pixels)).save(folder / name)
    manifest = pd.DataFrame(rows, columns=["image", "category", "object", "view", "role"])
    manifest.to_csv(folder / "manifest.csv", index=False)
    return folder


def make_data_folder(folder, participants, *, trials_per_category=100):
    """The lab task's files. One run is made, and its copies get answers of their own."""
    rng, study = np.random.default_rng(0), Study(trials_per_category=trials_per_category)
    images = make_images(folder / "images", 10, pixels=32)
    run = run_participant("0", images, folder, study=study, run_mode="simulated")
    same = run.trials["same_identity"] == "1"
    for name in map(str, range(1, participants)):
        right = rng.random(len(same)) < rng.uniform(0.65, 0.95)
        run.trials.assign(
            participant=name,
            response=np.where(same == right, "same", "different"),
            correct=right.astype(int),
            rt=rng.lognormal(rng.normal(-0.4, 0.1), 0.3, len(same)).round(6),
        ).to_csv(folder / f"sub-{name}.csv", index=False)
        write_json(folder / f"sub-{name}.json", run.sidecar | {"participant": name})
    return folder


def make_exports(folder, participants, *, trials=200):
    """A jsPsych file for each participant, with a fixation row before each trial."""
    rng = np.random.default_rng(0)
    header = "trial_type,trial_index,time_elapsed,rt,response,first,second,correct_response"
    folder.mkdir(parents=True)
    for participant in range(participants):
        rows = [header.split(",")]
        for number in range(trials):
            first, same = rng.integers(40), number % 2
            images = [f"img/{first}_a.jpg", f"img/{first + 1 - same}_b.jpg"]
            answer = [round(rng.lognormal(6.5, 0.3)), "jf"[same ^ (rng.random() < 0.2)]]
            rows.append(["html-keyboard-response", len(rows), 0, "null", "null", "", "", ""])
            rows.append(["image-keyboard-response", len(rows), 0, *answer, *images, "jf"[same]])
        with (folder / f"p{participant}.csv").open("w", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return folder
