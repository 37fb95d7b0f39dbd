import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from experiment.convert import command
from experiment.convert_cells import parse_keys
from experiment.convert_exports import convert_exports
from experiment.converted_file import is_converted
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


def options(columns):
    return [f"{ours}={theirs}" for ours, theirs in columns.items()]


@pytest.mark.parametrize("program", EXPORTS)
def test_each_program(save, program):
    text, settings = EXPORTS[program]
    trials = convert_exports(save(text), **{"keys": KEYS} | settings, constants={"category": "c"})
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


def test_what_is_left_out_is_reported(save):
    notes = convert_exports(save(BUILDER), columns=PSYCHOPY, keys=KEYS).attrs["notes"]
    assert [note.split(": ")[-1] for note in notes] == [
        "left out 1 trials that 'practice.thisN' marks as practice.",
        "left out 1 rows of loops or screens on which nothing was ever answered.",
        "took the first of several presses in 1 trials.",
    ]


def test_a_loop_that_may_be_practice_is_pointed_out(save):
    file = save(BUILDER.replace("practice.", "warmup."))
    trials = convert_exports(file, columns=PSYCHOPY, keys=KEYS)
    assert any('--where "trials.thisN=*"' in note for note in trials.attrs["notes"])
    kept = convert_exports(file, columns=PSYCHOPY, keys=KEYS, where={"trials.thisN": "*"})
    assert (len(trials), rows(kept)) == (4, EXPECTED)


def test_a_trials_other_screens_are_not_time_outs(save):
    lines = [
        f"p,{screen},s{n},t{n},1," + ("j,600" if screen == "test" else "null,null")
        for n in range(4)
        for screen in ("study", "test")
    ]
    file = save("\n".join(["participant,screen,one,two,same_identity,response,rt", *lines]))
    with pytest.raises(InputError, match=r"row 2: .*--where"):
        convert_exports(file, columns=IMAGES, keys=KEYS)
    trials = convert_exports(file, columns=IMAGES, keys=KEYS, where={"screen": "Test"})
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
        convert_exports(save("\n".join(lines)), **SCREENS, study_row=study_row)


def test_only_a_file_without_test_rows_may_lack_the_right_answer(save, tmp_path):
    save("\n".join(screens()), "a.csv")
    save("participant,stimulus,response,rt\n8,<p>Welcome</p>,j,900\n", "b.csv")
    trials = convert_exports(tmp_path, **SCREENS, study_row=2)
    assert len(trials) == 12
    assert any("b.csv: skipped" in note for note in trials.attrs["notes"])
    save("\n".join(screens()).replace("same_identity", "match"), "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: there is no column 'same_identity'"):
        convert_exports(tmp_path, **SCREENS, study_row=2)


def test_a_dataframe_with_numbers_for_settings(save):
    text = "id,screen,one,two,match,response,rt\n,,,,,,\n7,4,a,b,1,0,612\n7,4,a,c,2,1,1204\n"
    trials = convert_exports(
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
    trials = convert_exports(save(text), keys=KEYS)
    assert len(trials) == kept
    assert any(column in note and "practice" in note for note in trials.attrs["notes"])


def test_the_right_key_f_is_not_taken_for_false(save):
    file = save("participant,one,two,answer,response,rt\np,a,b,f,f,500\n")
    keys = {"same": "f", "different": "j"}
    with pytest.raises(InputError, match="the right key or a truth value"):
        convert_exports(file, columns=IMAGES | {"same_identity": "answer"}, keys=keys)
    trials = convert_exports(file, columns=IMAGES | {"correct_key": "answer"}, keys=keys)
    assert trials["same_identity"].tolist() == [1]


def test_a_pavlovia_folder_with_people_who_quit_piloted_or_never_answered(save, tmp_path):
    save(PAVLOVIA, "a.csv")
    save("\ufeff", "b.csv")
    save("participant,hello.keys\n8,space\n", "c.csv")
    save("participant,key.keys,one,two,corrAns\n9,,a,b,j\n", "d.csv")
    save("participant,piloting,key.keys,key.rt,one,two,corrAns\nme,True,,,,,\nme,,j,0.5,a,b,j\n")
    trials = convert_exports(tmp_path, columns=PSYCHOPY, keys=KEYS)
    assert trials["participant"].tolist() == ["me", "007", "007", "007", "9"]
    assert sum("skipped" in note for note in trials.attrs["notes"]) == 2
    assert set(read_trials(trials)["participant"]) == {"007", "9"}


@pytest.mark.parametrize(
    ("same", "different", "keys"),
    [(" ", ".", "same=space,different=."), (",", "74", "same=,,different=74,different=x")],
)
def test_awkward_keys(save, same, different, keys):
    text = f'{",".join(CORE)}\np,a,b,1,"{same}",500\np,a,c,1,"{different}",600\np,a,d,1,-1,-1\n'
    trials = convert_exports(save(text), columns={}, keys=parse_keys(f"{keys},none=-1"))
    assert trials["response"].tolist() == ["same", "different", ""]


def test_counterbalanced_keys_are_pointed_out(save):
    lines = [
        f"{p},s{n},t{n},{n % 2},{keys[n % 2]},0.{500 + n}"
        for p, keys in {"a": "kj", "b": "jk"}.items()
        for n in range(24)
    ]
    trials = convert_exports(save("\n".join([",".join(CORE), *lines])), columns={}, keys=KEYS)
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
        (PAVLOVIA, {"where": {"participant": "8"}}, "no row has both images"),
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
        convert_exports(save(text, "a.txt"), **{"columns": PSYCHOPY, "keys": KEYS} | changes)


def test_an_export_given_twice_is_refused(save):
    with pytest.raises(InputError, match="given twice"):
        convert_exports([save(PAVLOVIA), save(PAVLOVIA, "copy.csv")], columns=PSYCHOPY, keys=KEYS)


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
        command([export], export, options(PSYCHOPY), "same=j,different=k")
    assert export.read_bytes() == PAVLOVIA.encode()
