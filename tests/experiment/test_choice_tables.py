import numpy as np
import pandas as pd
import pytest

from experiment.trials import column_values, is_matching, read_trials
from lookalike.errors import InputError


def choices(n=60, seed=0, **columns):
    """One person's left/right choices, on a 60 Hz clock."""
    rng = np.random.default_rng(seed)
    rt = np.floor(rng.lognormal(-0.9, 0.15, n) * 60) / 60
    table = {"participant": "1", "response": rng.choice(["left", "right"], n), "rt": rt}
    return pd.DataFrame(table).assign(**columns)


def matching(**columns):
    return choices(4, same_identity=[1, 0, 1, 0], response="same", **columns)


def read(sources):
    return read_trials(sources, any_task=True)


def test_a_choice_table_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Participant;Image;Size;View;Correct Response;Response;RT;Deadline\n"
        "007; a.png ;12;same;-1;-1,0;612;1500\n"
        "007;b.png;24;diff;0;0;1204;1500\n"
        "007;b.png;24;diff;1.0;NA;;1500\n"
    )
    trials = read(tmp_path / "t.csv")
    assert not is_matching(trials)
    assert trials.drop(columns=["rt", "source_file"]).to_dict("list") == {
        "participant": ["007"] * 3,
        "category": ["default"] * 3,
        "image": ["a.png", "b.png", "b.png"],
        "response": ["-1", "0", ""],
        "correct_response": ["-1", "0", "1"],
        "deadline": [1.5] * 3,
        "run_mode": ["real"] * 3,
        "size": ["12", "24", "24"],
        "view": ["same", "diff", "diff"],
        "source_row": [2, 3, 4],
    }
    np.testing.assert_array_equal(trials["rt"], [0.612, 1.204, np.nan])
    pd.testing.assert_frame_equal(read(trials), trials)
    for source in (tmp_path, tmp_path / "t.csv"):
        with pytest.raises(InputError, match="fitted with --model-file"):
            read_trials(source)


def test_a_matching_table_gains_its_correct_response():
    table = matching(study_image=list("abcd"), test_image="t", correct_response=list("fjfj"))
    trials, before = read(table), read_trials(table)
    assert trials.pop("correct_response").tolist() == ["same", "different"] * 2
    assert before.pop("correct_response").tolist() == list("fjfj")
    pd.testing.assert_frame_equal(trials, before)
    assert is_matching(read(matching()))
    assert "study_image" not in read(matching())


@pytest.mark.parametrize(
    ("word", "rt", "expected"),
    [
        ("none", 0.5, "none"),
        ("na", 0.5, "na"),
        (".", 0.5, "."),
        ("None", None, ""),
        ("none", 0, ""),
        ("none", 2.0, ""),
        ("NA", 0.5, ""),
        ("timeout", 0.5, ""),
    ],
)
def test_a_word_for_nothing_is_an_answer_if_it_came_in_time(word, rt, expected):
    trials = read(choices(3, response=["a", "b", word], rt=[0.4, 0.9, rt]))
    assert trials["response"].tolist() == ["a", "b", expected]
    assert bool(trials.attrs["notes"]) == bool(expected)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (choices(3, response=["a", "A", "a"]), "row 2: response 'A' differs from 'a' only in"),
        (choices(2, response="nonword", correct_response="non word"), "'non word' differs"),
        (choices(9, response=range(9)), "9 different responses, and the limit is 8"),
        (choices(3, correct_response=["left", "", "left"]), "row 2: correct_response is empty"),
        (choices(2, correct_response=["left", "none"]), "row 2: correct_response is empty"),
        (choices(2, correct_response=[1, 0]), "holds '1', '0', but the responses are"),
        (choices().drop(columns="rt"), "no column 'rt'"),
        (matching(study_image="a"), "no column 'test_image'"),
        ([choices(), matching()], "there is no same_identity, but"),
        ([choices(3)] * 2, "given twice"),
        (pd.concat([choices(800), choices(800)[300:330]]), "row 801: .* row 301. The same"),
        (choices(trial=range(60)).iloc[[*range(60), 7]], "row 61: .* row 8. The same"),
    ],
)
def test_faults_are_named(sources, message):
    with pytest.raises(InputError, match=message):
        read(sources)


def test_a_stray_key_is_pointed_out():
    table = choices(400)
    table.loc[9, "response"] = "space"
    (note,) = read(table).attrs["notes"]
    assert "row 10: the response 'space' is on only 1 of 400 trials" in note


def test_an_empty_correct_response_column_is_none():
    assert "correct_response" not in read(choices(correct_response="NA"))


@pytest.mark.parametrize("seed", range(5))
def test_a_coarse_clock_is_no_copy_in_any_order(seed):
    table = choices(3000, seed, cue=np.arange(3000) % 3, image=np.arange(3000) % 2)
    for order in (table, read(table)):
        for by in (["rt"], ["cue", "response", "rt"], ["cue"]):
            assert len(read(order.sort_values(by))) == 3000
        assert not read(order.sample(frac=1, random_state=seed)).attrs["notes"]


def test_a_copy_that_is_numbered_as_another_block_is_kept_with_a_warning():
    trials = read(pd.concat([choices(block=1), choices(block=2)]))
    assert len(trials) == 120
    assert trials.attrs["notes"][0].startswith("CHECK: The DataFrame, row 61: this trial")


def test_in_a_folder_matching_tables_win(tmp_path):
    choices().to_csv(tmp_path / "a.csv")
    choices(participant="2").to_csv(tmp_path / "c.csv")
    (tmp_path / "survey.csv").write_text("participant,response\n1,fine\n")
    assert len(read(tmp_path)) == 120
    matching().to_csv(tmp_path / "b.csv")
    trials = read(tmp_path)
    assert len(trials) == 4
    assert sum("another task's" in note for note in trials.attrs["notes"]) == 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,5", " 2 ", "NA", "\N{MINUS SIGN}1"], [0.5, 2.0, np.nan, -1.0]),
        ([" cue", "none", "NA", ""], ["cue", "none", np.nan, np.nan]),
        ([True, False, True, None], ["True", "False", "True", np.nan]),
        (["1_2", "12", "2_1", "21"], ["1_2", "12", "2_1", "21"]),
        (["1", "2", "catch", "catch"], ["1", "2", "catch", "catch"]),
    ],
)
def test_a_column_is_numbers_or_text(cells, expected):
    values = column_values(read(choices(4, my_column=cells))[::-1], "My Column")
    assert values.sort_index().tolist() == pytest.approx(expected, nan_ok=True)


def test_a_stray_word_or_an_unknown_column_is_refused():
    trials = read(choices(contrast=[*range(40), "4O", *range(19)]))
    with pytest.raises(InputError, match="The DataFrame, row 41: contrast is '4O'"):
        column_values(trials[10:], "contrast")
    with pytest.raises(InputError, match=r"row 2: eeg is '\(0.2\)'"):
        column_values(read(choices(2, eeg=["0.1", "(0.2)"])), "eeg")
    with pytest.raises(InputError, match=r"no column 'contrst'.*contrast"):
        column_values(trials, "contrst")


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"choices/{n}"
            for n in ("forstmann", "forstmann_60hz", "lexical", "brightness", "theta")
        ),
        "cells/training",
    ],
)
def test_real_tables_are_read_whole_and_once(shared_data, name):
    path = shared_data / f"{name}.csv.gz"
    raw, trials = pd.read_csv(path), read(path)
    assert trials["response"].tolist() == raw["response"].fillna("").tolist()
    np.testing.assert_allclose(trials["rt"], raw["rt"].where(raw["response"].notna()))
    with pytest.raises(InputError, match="given twice"):
        read([path, path])
