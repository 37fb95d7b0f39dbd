import numpy as np
import pandas as pd

from stimuli.manifest import read_manifest


def test_a_data_folder_goes_through_compare_as_it_is(
    run_lab, stops_at, stimuli, tmp_path, lookalike, monkeypatch
):
    settings = {"categories": ["cups"], "trials_per_category": 60, "practice_trials": 6}
    run_lab("007", **settings)
    run_lab("008", screen=stops_at(20), **settings)
    run_lab("008", resume=True, **settings)
    run_lab("009", screen=stops_at(41), **settings)
    run_lab("pilot", run_mode="pilot", **settings)
    with (tmp_path / "data" / "sub-009.csv").open("a") as file:
        file.write("009,real,0,41,1,cups,cups/")

    images = read_manifest(stimuli).query("role == 'object'")["image"].tolist()
    position = np.arange(len(images))
    distances = pd.DataFrame(abs(position - position[:, None]), images, images)
    distances.to_csv(tmp_path / "distances.csv")
    options = ["data", "--distances", "toy=distances.csv", "--models", "free", "--workers", "1"]
    monkeypatch.chdir(tmp_path)
    done = lookalike("compare", *options, "--out", "fit")
    assert done.status == 0, done.errors
    counts = pd.read_csv(tmp_path / "fit" / "exclusions.csv", dtype={"participant": str})
    assert counts.set_index("participant")["fitted"].to_dict() == {"007": 60, "008": 60, "009": 40}
