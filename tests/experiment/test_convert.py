import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiment import read_exports
from experiment.convert import command
from experiment.convert_exports import is_converted
from experiment.convert_exports.cells import parse_keys
from experiment.trials import read_trials
from lookalike.errors import InputError

KEYS = {"same": "j", "different": "k"}
CORE = ["participant", "study_image", "test_image", "same_identity", "response", "rt"]
EXPECTED = [
    ["007", "a.png", "b.png", 1, "same", 0.612],
    ["007", "a.png", "c.png", 0, "different", 1.204],
    ["007", "c.png", "d.png", 1, "", -1],
]
BUILDER = """\ufeff\
one,two,corrAns,practice.thisN,demo.thisN,trials.thisN,key.keys,key.rt,participant,
,,,,,,,,007,
x.png,y.png,j,0,,,['j'],[0.9],007,
x.png,z.png,k,,0,,,,007,
a.png,b.png,j,,,0,"['space', 'j', 'k']","[0.1, np.float64(0.612), 2]",007,
a.png,c.png,k,,,1,k,1.204,007,
c.png,d.png,j,,,2,None,,007,
"""
PAVLOVIA = """\ufeffparticipant,hello.keys,key.keys,key.rt,one,two,corrAns
007,space,,,,,
007,,"[""j"",""j""]","[0.612,0.9]",a.png,b.png,j
007,,"[""k""]",[1.204],a.png,c.png,k
007,,[],[],c.png,d.png,j
"""
JSPSYCH = """"rt","stimulus","response","trial_type","answer"\r
"2301.5","<p>Press J, or K,\nto ""start"".</p>","j","html-keyboard-response",""\r
"612","[""a.png"",""b.png""]","j","same-different-image","same"\r
"1204","[""a.png"",""c.png""]","k","same-different-image","different"\r
"null","[""c.png"",""d.png""]","null","same-different-image","same"\r
"""
OPENSESAME = """\
"correct_response","one","practice","response","Response","response_time","subject_nr","two"
"j","x.png","yes","j","NA","900.0","007","y.png"
"j","a.png","no","j","NA","612.0","007","b.png"
"k","a.png","no","k","NA","1204.0","007","c.png"
"j","c.png","no","None","NA","3000.4","007","d.png"
"""
EPRIME = """\\\\lab\\match-007-1.edat3
Subject,Procedure[Trial],Sample[Trial],Probe[Trial],Match,Test.RESP,Test.RT
007,PracProc,x.png,y.png,1,{SPACE},900
007,TrialProc,a.png,b.png,1,{SPACE},612
007,RestProc,NULL,NULL,NULL,NULL,NULL
007,TrialProc,a.png,c.png,2,K,1204
007,TrialProc,c.png,d.png,1,,0
""".replace(",", "\t").replace("\n", "\r")
IMAGES = {"study_image": "one", "test_image": "two"}
PSYCHOPY = IMAGES | {"same_identity": "corrAns", "response": "key.keys", "rt": "key.rt"}
PLUGIN = {"study_image": "stimulus[0]", "test_image": "stimulus[1]", "same_identity": "answer"}
EXPORTS = {
    "builder": (BUILDER, {"columns": PSYCHOPY}),
    "pavlovia": (PAVLOVIA, {"columns": PSYCHOPY}),
    "jspsych": (JSPSYCH, {"columns": PLUGIN, "from_name": "{participant}_*"}),
    "opensesame": (
        OPENSESAME,
        {
            "columns": IMAGES
            | {
                "participant": "subject_nr",
                "correct_key": "correct_response",
                "rt": "response_time",
            }
        },
    ),
    "eprime": (
        EPRIME,
        {
            "columns": {
                "participant": "subject",
                "study_image": "Sample[Trial]",
                "test_image": "Probe[Trial]",
                "same_identity": "Match",
                "response": "Test.RESP",
                "rt": "Test.RT",
            },
            "keys": {"same": "{SPACE}", "different": "k"},
            "recode": {"same_identity": {"2": "0"}},
        },
    ),
}
MESSY = {
    "builder.csv": "participant img1 img2 isSame key_resp.keys key_resp.rt view",
    "jspsych.csv": "subject first second match response rt view",
    "eprime.txt": "Subject Sample[Trial] Probe[Trial] Match Test.RESP Test.RT View",
}


@pytest.fixture
def save(tmp_path):
    def save(text, name="007_match_2.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def rows(trials):
    return trials[CORE].fillna(-1).to_numpy().tolist()


def account(trials):
    return {fate: (count.rows, count.answers) for fate, count in trials.attrs["account"].items()}


def options(columns):
    return [f"{ours}={theirs}" for ours, theirs in columns.items()]


@pytest.mark.parametrize("program", EXPORTS)
def test_each_program(save, program):
    text, settings = EXPORTS[program]
    trials = read_exports(save(text), **{"keys": KEYS} | settings, constants={"category": "c"})
    assert rows(trials) == EXPECTED
    assert set(trials["category"]) == {"c"}


@pytest.mark.parametrize("name", MESSY)
def test_the_messy_exports_give_the_clean_trials(shared_data, tmp_path, name):
    names = [*CORE, "viewpoint"]
    columns = options(dict(zip(names, MESSY[name].split(), strict=True)))
    command([shared_data / "messy" / name], tmp_path / "t.csv", columns, "same=J,different=K")
    trials = read_trials(tmp_path / "t.csv")
    clean = pd.read_csv(shared_data / "tiny" / "trials.csv")
    assert trials[names][:16].to_numpy().tolist() == clean[names].to_numpy().tolist()
    assert trials["response"][16:].tolist() == [""]


def test_every_row_is_accounted_for(save, lookalike, tmp_path):
    trials = read_exports(save(BUILDER), columns=PSYCHOPY, keys=KEYS)
    assert account(trials) == {
        "trials": (3, 2),
        "without both images": (1, 0),
        "in practice, by 'practice.thisN'": (1, 1),
        "on a kind of screen that is never answered, by 'demo.thisN'": (1, 0),
    }
    assert (
        "Answers that were left out: 1 in practice, by 'practice.thisN'." in trials.attrs["notes"]
    )
    arguments = [f"--column={pair}" for pair in options(PSYCHOPY)] + ["--keys=same=j,different=k"]
    done = lookalike("convert", save(BUILDER), "--out", tmp_path / "t.csv", *arguments)
    assert re.search(r" 1 +1 +left out: in practice, .*_2\.csv, row 3\)", done.output)
    assert re.search(r" 6 +3 +in the exports", done.output)


def test_a_loop_that_may_be_practice_is_pointed_out(save):
    file = save(BUILDER.replace("practice.", "warmup."))
    trials = read_exports(file, columns=PSYCHOPY, keys=KEYS)
    assert any('--where "trials.thisN=*"' in note for note in trials.attrs["notes"])
    kept = read_exports(file, columns=PSYCHOPY, keys=KEYS, where={"trials.thisN": "*"})
    assert (len(trials), rows(kept)) == (4, EXPECTED)


def test_a_trials_other_screens_are_not_time_outs(save):
    lines = [
        f"p,{screen},s{n},t{n},1," + ("j,600" if screen == "test" else "null,null")
        for n in range(4)
        for screen in ("study", "test")
    ]
    file = save("\n".join(["participant,screen,one,two,same_identity,response,rt", *lines]))
    with pytest.raises(InputError, match=r"row 2: .*--where"):
        read_exports(file, columns=IMAGES, keys=KEYS)
    trials = read_exports(file, columns=IMAGES, keys=KEYS, where={"screen": "Test"})
    assert trials["rt"].tolist() == [0.6] * 4


def screens(n=12):
    """jsPsych as it is mostly written: a row for each screen, with its image as `stimulus`."""
    lines = ["participant,trial_type,task,stimulus,same_identity,response,rt"]
    for number in range(n):
        answer = "null,null" if number == 3 else f"j,{600 + number}"
        lines += [
            f"7,image-keyboard-response,study,s{number}.png,,null,null",
            "7,image-keyboard-response,mask,mask.png,,null,null",
            f"7,image-keyboard-response,test,t{number}.png,1,{answer}",
        ]
    return lines


SCREENS = {
    "columns": {"study_image": "stimulus", "test_image": "stimulus"},
    "keys": KEYS,
    "where": {"task": "test"},
}


@pytest.mark.parametrize("study_row", ["task=study", "2"])
def test_the_study_image_may_have_a_row_of_its_own(save, lookalike, tmp_path, study_row):
    arguments = [f"--column={pair}" for pair in options(SCREENS["columns"])]
    arguments += ["--keys=same=j,different=k", "--where=task=test", f"--study-row={study_row}"]
    lookalike("convert", save("\n".join(screens())), "--out", tmp_path / "t.csv", *arguments)
    assert rows(read_trials(tmp_path / "t.csv")) == [
        ["7", f"s{n}.png", f"t{n}.png", 1, *(["", -1] if n == 3 else ["same", (600 + n) / 1000])]
        for n in range(12)
    ]


@pytest.mark.parametrize(
    ("dropped", "study_row", "message"),
    [
        (None, None, "--study-row task=study"),
        (None, 1, "every study image would be 'mask.png'"),
        (None, 5, "row 4: this trial has no study row"),
        (None, {"task": "test"}, "row 4: this trial has no study row"),
        (None, {"task": "sample"}, "row 4: this trial has no study row"),
        (4, {"task": "study"}, "row 6: this trial has no study row"),
        (4, 2, "row 6: this trial has no study row"),
    ],
)
def test_no_trial_gets_another_screens_image(save, dropped, study_row, message):
    lines = [line for position, line in enumerate(screens()) if position != dropped]
    with pytest.raises(InputError, match=message):
        read_exports(save("\n".join(lines)), **SCREENS, study_row=study_row)


def test_only_a_file_without_test_rows_may_lack_the_right_answer(save, tmp_path):
    save("\n".join(screens()), "a.csv")
    save("participant,stimulus,response,rt\n8,<p>Welcome</p>,j,900\n", "b.csv")
    trials = read_exports(tmp_path, **SCREENS, study_row=2)
    assert len(trials) == 12
    assert (
        f"Exports skipped, as they hold no trials: {tmp_path / 'b.csv'}." in trials.attrs["notes"]
    )
    save("\n".join(screens()).replace("same_identity", "match"), "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: there is no column 'same_identity'"):
        read_exports(tmp_path, **SCREENS, study_row=2)


def test_a_dataframe_with_numbers_for_settings(save):
    text = "id,screen,one,two,match,response,rt\n,,,,,,\n7,4,a,b,1,0,612\n7,4,a,c,2,1,1204\n"
    trials = read_exports(
        pd.read_csv(save(text)),
        columns=IMAGES | {"participant": "id", "same_identity": "match"},
        keys={"same": 0, "different": 1},
        where={"screen": 4},
        recode={"same_identity": {2: 0}},
        constants={"deadline": 2.5},
    )
    assert rows(trials) == [
        ["7", "a", "b", 1, "same", 0.612],
        ["7", "a", "c", 0, "different", 1.204],
    ]
    assert (trials["deadline"].tolist(), trials.attrs["files"]) == ([2.5, 2.5], [])


@pytest.mark.parametrize(("column", "kept"), [("display", 1), ("BlockType", 1), ("condition", 2)])
def test_practice_is_left_out_or_pointed_out(save, column, kept):
    text = f"{','.join(CORE)},{column}\np,a,b,1,j,500,practice\np,a,c,0,k,600,main\n"
    trials = read_exports(save(text), keys=KEYS)
    assert len(trials) == kept
    assert any(column in note and "practice" in note for note in trials.attrs["notes"])


def test_the_right_key_f_is_not_taken_for_false(save):
    file = save("participant,one,two,answer,response,rt\np,a,b,f,f,500\n")
    keys = {"same": "f", "different": "j"}
    with pytest.raises(InputError, match="the right key or a truth value"):
        read_exports(file, columns=IMAGES | {"same_identity": "answer"}, keys=keys)
    trials = read_exports(file, columns=IMAGES | {"correct_key": "answer"}, keys=keys)
    assert trials["same_identity"].tolist() == [1]


def test_a_pavlovia_folder_with_people_who_quit_piloted_or_never_answered(save, tmp_path):
    save(PAVLOVIA, "a.csv")
    save("\ufeff", "b.csv")
    save("participant,hello.keys\n8,space\n", "c.csv")
    save("participant,key.keys,one,two,corrAns\n9,,a,b,j\n", "d.csv")
    save("participant,piloting,key.keys,key.rt,one,two,corrAns\nme,True,,,,,\nme,,j,0.5,a,b,j\n")
    trials = read_exports(tmp_path, columns=PSYCHOPY, keys=KEYS)
    assert trials["participant"].tolist() == ["me", "007", "007", "007", "9"]
    assert any(re.search(r"skipped.*b\.csv, .*c\.csv\.$", note) for note in trials.attrs["notes"])
    assert set(read_trials(trials)["participant"]) == {"007", "9"}


@pytest.mark.parametrize(
    ("same", "different", "keys"),
    [(" ", ".", "same=space,different=."), (",", "74", "same=,,different=74,different=x")],
)
def test_awkward_keys(save, same, different, keys):
    text = f'{",".join(CORE)}\np,a,b,1,"{same}",500\np,a,c,1,"{different}",600\np,a,d,1,-1,-1\n'
    trials = read_exports(save(text), columns={}, keys=parse_keys(f"{keys},none=-1"))
    assert trials["response"].tolist() == ["same", "different", ""]


def test_counterbalanced_keys_are_pointed_out(save):
    lines = [
        f"{p},s{n},t{n},{n % 2},{keys[n % 2]},0.{500 + n}"
        for p, keys in {"a": "kj", "b": "jk"}.items()
        for n in range(24)
    ]
    trials = read_exports(save("\n".join([",".join(CORE), *lines])), columns={}, keys=KEYS)
    assert trials.attrs["notes"][0].startswith("CHECK: 'b' did worse than chance")


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (
            PAVLOVIA,
            {"columns": PSYCHOPY | {"rt": "RT"}},
            r"'RT' \(for rt\).*are: participant, hello",
        ),
        (PAVLOVIA, {"columns": {}}, "no column 'study_image'.*Its columns are"),
        (PAVLOVIA, {"keys": {"same": "j", "different": "f"}}, "row 4: the response is 'k'"),
        (PAVLOVIA, {"keys": {"same": "j", "different": "J"}}, "one key two meanings"),
        (PAVLOVIA, {"keys": {"same": "j"}}, "--keys takes"),
        (
            PAVLOVIA,
            {"where": {"participant": "8"}},
            r"no trials(?s:.*) 4 +2 +left out: not selected",
        ),
        (PAVLOVIA, {"from_name": "sub-{participant}"}, "does not fit the pattern"),
        (PAVLOVIA, {"constants": {"rt": "1"}}, "both as a column and as a fixed value"),
        (PAVLOVIA.replace("c.png,k", ",k"), {}, "row 4: there is an answer, but only one image"),
        (PAVLOVIA.replace(",0.9]", "]"), {}, "row 3: there are 2 keys, but 1 times"),
        (JSPSYCH, {"columns": PLUGIN}, "--from-name"),
        ("*** Header Start ***\nLevelName: Session\n", {}, "E-DataAid"),
    ],
    ids=range(12),
)
def test_wrong_mappings_are_explained(save, text, changes, message):
    with pytest.raises(InputError, match=message):
        read_exports(save(text, "a.txt"), **{"columns": PSYCHOPY, "keys": KEYS} | changes)


def test_an_export_given_twice_is_refused(save):
    with pytest.raises(InputError, match="given twice"):
        read_exports([save(PAVLOVIA), save(PAVLOVIA, "copy.csv")], columns=PSYCHOPY, keys=KEYS)


def test_the_command_replaces_only_its_own_output(save, tmp_path):
    export = save(PAVLOVIA, "007_match.csv")
    arguments = [sys.executable, "-m", "experiment.convert", tmp_path, "--set", "category=cups"]
    arguments += ["--keys=same=j,different=k", *(f"--column={c}" for c in options(PSYCHOPY))]
    done = subprocess.run([*arguments, "--out", tmp_path / "t.csv"], capture_output=True, text=True)
    assert "Trials: 3. Participants: 1." in done.stdout
    stored = Path(__file__).with_name("converted_1.csv")
    assert (tmp_path / "t.csv").read_text() == stored.read_text()
    assert rows(read_trials(stored)) == EXPECTED
    assert is_converted(stored)

    command([tmp_path], tmp_path / "t.csv", options(PSYCHOPY), "same=k,different=j")
    assert read_trials(tmp_path / "t.csv")["response"].tolist() == ["different", "same", ""]
    with pytest.raises(InputError, match="exists"):
        command([stored], export, options(PSYCHOPY), "same=j,different=k")
    with pytest.raises(InputError, match="is an input"):
        command([tmp_path / "t.csv"], tmp_path / ".." / tmp_path.name / "t.csv")
    assert export.read_bytes() == PAVLOVIA.encode()


BLOCKS = """\
participant,one,two,corrAns,a.thisN,k1.keys,k1.rt,b.thisN,k2.keys,k2.rt
007,a.png,b.png,j,0,j,0.612,,,
007,a.png,c.png,k,,,,0,k,1.204
007,c.png,d.png,j,,,,1,None,
"""
FIRST_BLOCK = IMAGES | {"correct_key": "corrAns", "response": "k1.keys", "rt": "k1.rt"}
ALL_BLOCKS = FIRST_BLOCK | {"response": "k*.keys", "rt": "k*.rt"}


@pytest.mark.parametrize(
    "text", [BLOCKS, BLOCKS.replace(".thisN", "_count")], ids=["loops", "none"]
)
def test_a_keyboard_for_each_block(save, text):
    with pytest.raises(InputError, match=r"row 3: .* another column: k2\.keys\."):
        read_exports(save(text), columns=FIRST_BLOCK, keys=KEYS)
    assert rows(read_exports(save(text), columns=ALL_BLOCKS, keys=KEYS)) == EXPECTED
    with pytest.raises(InputError, match="row 3: there is a response, but rt is missing"):
        read_exports(save(text), columns=ALL_BLOCKS | {"rt": "k1.rt"}, keys=KEYS)


def test_answers_in_another_column_are_counted_when_their_rows_are_left_out(save):
    settings = {"columns": FIRST_BLOCK, "keys": KEYS}
    trials = read_exports(save(BLOCKS), **settings, where={"a.thisN": "*"})
    assert account(trials) == {"trials": (1, 1), "not selected by --where": (2, 1)}
    trials = read_exports(save(BLOCKS.replace("a.png,c.png", ",")), **settings)
    assert account(trials)["without both images, and answered in 'k2.keys'"] == (1, 1)
    assert len(read_exports(save(BLOCKS), **settings, ignore="k2.*")) == 1


def test_answers_under_a_name_of_another_kind_are_found_and_flags_are_not(save):
    text = "participant,one,two,same_identity,response,rt,late,second\np,a,b,1,1,500,,\n"
    settings = {"columns": IMAGES, "keys": {"same": 1, "different": 2}}
    assert account(read_exports(save(text + "p,a,c,0,,,1,\n"), **settings)) == {"trials": (2, 1)}
    with pytest.raises(InputError, match=r"another column: second\."):
        read_exports(save(text + "p,a,c,0,,,,2\np,c,c,1,,,,1\n"), **settings)


def test_an_answer_that_is_copied_to_every_row_is_no_trials(save):
    text = "participant,one,two,same_identity,Hi.RESP,Test.RESP,rt\np,a,b,1,j,,0\np,a,c,0,j,,0\n"
    trials = read_exports(save(text), columns=IMAGES | {"response": "Test.RESP"}, keys=KEYS)
    assert account(trials) == {"trials": (2, 0)}


def test_columns_that_fit_one_name_must_agree_on_trials(save):
    instructions = "007,,,,,space,3.1,,y,2.2\n"
    assert (
        rows(read_exports(save(BLOCKS + instructions), columns=ALL_BLOCKS, keys=KEYS)) == EXPECTED
    )
    with pytest.raises(InputError, match=r"row 2: the columns that fit 'k\*.keys' disagree"):
        read_exports(save(BLOCKS.replace("612,,,", "612,,k,")), columns=ALL_BLOCKS, keys=KEYS)


def test_the_note_on_loops_comes_once(save, tmp_path):
    for n in range(6):
        save(BLOCKS.replace("007", f"p{n}").replace("b.thisN", f"b{n % 2}.thisN"), f"{n}.csv")
    (note,) = read_exports(tmp_path, columns=ALL_BLOCKS, keys=KEYS).attrs["notes"]
    assert "several loops: a.thisN, b0.thisN, b1.thisN." in note


def test_someone_who_quit_during_a_demonstration_has_no_time_outs(save, tmp_path):
    save(BUILDER, "a.csv")
    save("participant,one,two,corrAns,demo.thisN,key.keys\n8,x.png,z.png,k,0,\n", "b.csv")
    assert rows(read_exports(tmp_path, columns=PSYCHOPY, keys=KEYS)) == EXPECTED
    with pytest.raises(InputError, match="the response is 'space', but the keys are 'q', 'p'"):
        read_exports(save(BUILDER), columns=PSYCHOPY, keys={"same": "q", "different": "p"})


def test_an_export_with_other_names_for_its_images_is_not_skipped(save, tmp_path):
    save(PAVLOVIA, "a.csv")
    save("participant,left,right,key.keys,key.rt\n" + "8,a,b,j,0.5\n" * 11, "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: there is no column 'one'"):
        read_exports(tmp_path, columns=PSYCHOPY, keys=KEYS)


def test_a_rare_answer_without_a_time_is_left_out(save):
    lines = [f"p,s{n},t{n},1,j,{'None' if n == 2 else 0.5 + n % 3 / 10}" for n in range(8)]
    trials = read_exports(save("\n".join([",".join(CORE), *lines])), keys=KEYS)
    assert account(trials) == {"trials": (7, 7), "answered without a time": (1, 1)}


EVENTS = """\
participant,Trial Number,one,two,same_identity,Response,rt
007,1,a.png,b.png,same,SOUND STARTED,12
007,1,a.png,b.png,same,j,612
007,2,a.png,c.png,different,k,1204
007,2,a.png,c.png,different,SOUND ENDED,1300
007,3,c.png,d.png,same,,20
007,3,c.png,d.png,same,,3000
"""


@pytest.mark.parametrize("number", ["Trial Number", "trial"])
@pytest.mark.parametrize("none", [[], ["sound started", "sound ended"]])
def test_the_events_of_a_numbered_trial_are_one_trial(save, number, none):
    file = save(EVENTS.replace("Trial Number", number))
    trials = read_exports(file, columns=IMAGES, keys=KEYS | {"none": none})
    assert rows(trials) == EXPECTED
    assert account(trials) == {"trials": (3, 2), "for other events of a numbered trial": (3, 0)}


def test_a_trial_that_is_answered_twice_is_refused(save):
    with pytest.raises(InputError, match="row 5: trial 2 is answered a second time"):
        read_exports(save(EVENTS.replace("SOUND ENDED", "j")), columns=IMAGES, keys=KEYS)


def test_an_items_number_does_not_merge_its_showings(save):
    lines = [f"p,s{item},t{item},1,j,{500 + 37 * n},{item}" for n, item in enumerate([1, 2, 2, 1])]
    assert len(read_exports(save("\n".join([",".join(CORE) + ",trial", *lines])), keys=KEYS)) == 4


def events_without_numbers(pairs, *, extra):
    """Every fifth row has no answer. It is a trial of its own, or an extra row of the next."""
    rng = np.random.default_rng(0)
    shown = rng.integers(pairs, size=200).astype(str)
    if extra:
        shown[::5] = shown[1::5]
    response = np.where(np.arange(200) % 5, "same", "")
    columns = ["p", shown, shown, 1, response, rng.uniform(0.4, 1, 200)]
    return pd.DataFrame(dict(zip(CORE, columns, strict=True)))


def test_extra_rows_on_some_trials_are_not_time_outs():
    with pytest.raises(InputError, match="looks like another screen"):
        read_exports(events_without_numbers(40, extra=True))


@pytest.mark.parametrize("pairs", [1, 2, 4, 40])
def test_true_time_outs_are_kept_however_few_the_pairs(pairs):
    trials = read_exports(events_without_numbers(pairs, extra=False))
    assert account(trials) == {"trials": (200, 160)}


def test_codes_and_ids_lose_their_point_zero(save):
    text = "id,phase,one,two,key,response,rt,view\n7.0,2.0,1.0,0.5,1.0,-1.0,612,0.0\n"
    trials = read_exports(
        save(text + "7,2,2.0,1.0,-1.0,,,0\n"),
        columns=IMAGES | {"participant": "id", "correct_key": "key", "viewpoint": "view"},
        keys={"same": 1, "different": -1},
        where={"phase": 2},
        recode={"viewpoint": {0: "same"}},
    )
    assert rows(trials) == [["7", "1", "0.5", 1, "different", 0.612], ["7", "2", "1.0", 0, "", -1]]


def test_the_identity_follows_from_correctness_or_from_the_names(save):
    lines = ["a,a,j,right", "a,b,j,wrong", "a,c,k,TRUE", "b,b,k,0", "c,c,,0"]
    text = "one,two,response,outcome,participant,rt\n" + "".join(f"{n},p,0.5\n" for n in lines)
    trials = read_exports(save(text), columns=IMAGES | {"correct": "outcome"}, keys=KEYS)
    assert trials["same_identity"].tolist() == [1, 0, 0, 1]
    assert account(trials)["unanswered, so that their correctness tells no identity"] == (1, 0)
    named = {"same_identity": "equal_names"}
    trials = read_exports(save(text), columns=IMAGES, keys=KEYS, constants=named)
    assert trials["same_identity"].tolist() == [1, 0, 0, 1, 1]


TAGS = ['<img width=9 src="img/a&amp;b.png">', "<p><IMG SRC='img/c d.png'/></p>"]


@pytest.mark.parametrize(
    ("theirs", "settings"),
    [
        ({"one": TAGS[0], "two": TAGS[1]}, {"columns": IMAGES}),
        ({"stimulus": json.dumps(TAGS)}, {"columns": PLUGIN}),
        ({"stimulus": "".join(TAGS)}, {"columns": PLUGIN}),
        ({"x": "img/a&b.png", "y": "img/c d.png", "one": "x", "two": "y"}, {"columns": IMAGES}),
        (
            {"x": "a", "Sheet: y": "b", "z": "c d"},
            {"constants": {"study_image": "img/{x}&{sheet: y}.png", "test_image": "img/{z}.png"}},
        ),
    ],
    ids=["tags", "list of tags", "page", "cells name columns", "template"],
)
def test_the_forms_of_an_images_name(theirs, settings):
    answer = {"participant": "p", "same_identity": 1, "answer": 1, "response": "same", "rt": 0.5}
    trials = read_exports(pd.DataFrame([theirs | answer]), **settings)
    assert rows(trials) == [["p", "img/a&b.png", "img/c d.png", 1, "same", 0.5]]


def test_a_cell_with_several_images_is_refused():
    export = pd.DataFrame([["p", "".join(TAGS), "b", 1, "same", 0.5]], columns=CORE)
    with pytest.raises(InputError, match="study_image has several images"):
        read_exports(export)


def test_a_template_takes_whole_numbers_and_the_files_name(save):
    file = save("target,two,same_identity,response,rt\n,,,,\n,x,,,\n2.0,b,1,j,0.5\n")
    settings = {"columns": {"test_image": "two"}, "keys": KEYS, "from_name": "{participant}_*"}
    templates = {"study_image": "{target}_green.png", "participant": "lab{participant}"}
    trials = read_exports(file, **settings, constants=templates)
    assert rows(trials) == [["lab007", "2_green.png", "b", 1, "same", 0.5]]
    with pytest.raises(InputError, match=r"no column 'targt' \(for study_image\)"):
        read_exports(file, **settings, constants={"study_image": "{targt}.png"})


def test_an_exports_optional_columns_are_found_under_other_spellings(save):
    text = f"{','.join(CORE)},isPractice,catagory\np,a,b,1,j,500,true,c\np,a,c,0,k,600,false,c\n"
    with pytest.raises(InputError, match='add --column "category=catagory"'):
        read_exports(save(text), keys=KEYS)
    trials = read_exports(save(text), keys=KEYS, ignore=["catagory"])
    assert account(trials) == {"trials": (1, 1), "in practice": (1, 1)}
