import numpy as np
import pandas as pd

from analysis.quality import suspect_participants
from experiment.trials import read_trials


def test_each_kind_of_suspect_is_named_and_nobody_else():
    number = np.arange(100)
    truth = number % 2 == 1
    good = truth ^ (number % 5 == 0)

    def person(name, said_same=good, rt=0.6, answered=True, category="cups"):
        response = np.where(answered, np.where(said_same, "same", "different"), "")
        columns = {"same_identity": truth, "response": response, "rt": rt, "category": category}
        return pd.DataFrame(columns).assign(participant=name, study_image=number, test_image="t")

    people = [
        person("good"),
        person("too few to judge", ~good)[:10],
        person("guesses", number % 4 < 2),
        person("swapped"),
        person("swapped", ~good, category="hats"),
        person("one key", np.ones(100)),
        person("fast", rt=np.where(number < 30, 0.05, 0.6)),
        person("silent", answered=np.zeros(100)),
    ]
    assert suspect_participants(read_trials(people)).to_numpy().tolist() == [
        ["guesses", "cups", "The answers may be guesses: accuracy was 50%."],
        ["swapped", "hats", "The keys may have been swapped: accuracy was 20%."],
        ["one key", "cups", "One key gave 100% of answers."],
        ["fast", "cups", "30% of trials were fast guesses."],
        ["silent", "cups", "100% of trials were time-outs."],
    ]
    nobody = suspect_participants(read_trials(people[0]))
    assert (len(nobody), list(nobody)) == (0, ["participant", "category", "reason"])


def reasons(**people):
    """Each person is their responses and the correct ones, as strings of letters."""
    tables = [
        pd.DataFrame({"response": list(said), "correct_response": list(correct) or ""}).assign(
            participant=name, rt=0.6
        )
        for name, (said, correct) in people.items()
    ]
    suspects = suspect_participants(read_trials(tables, any_task=True))
    return dict(suspects[["participant", "reason"]].to_numpy())


def test_chance_follows_the_number_of_responses():
    truth = "abcd" * 24
    assert reasons(half_right=("abdc" * 24, truth), guesses=("aaaabbbbccccdddd" * 6, truth)) == {
        "guesses": "The answers may be guesses: accuracy was 25%."
    }


def test_where_one_response_is_always_right_giving_it_is_not_suspect():
    found = reasons(perfect=("a" * 40, "a" * 40), guesses=("ab" * 20, "a" * 40))
    assert found == {"guesses": "The answers may be guesses: accuracy was 50%."}


def test_without_a_correct_response_only_one_key_is_suspect():
    found = reasons(varied=("ab" * 20, ""), stuck=("a" * 40, ""))
    assert found == {"stuck": "One key gave 100% of answers."}
    assert not reasons(simple_detection=("a" * 40, ""))
