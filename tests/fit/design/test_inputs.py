import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from experiment.trials import read_trials
from fit.design.inputs import ModelSet
from fit.design.options import FitOptions
from fit.design.prepared import Prepared
from fit.design.rt_window import choose_window, window_ends
from fit.pipeline import compare_models
from lookalike.errors import InputError
from stimuli.distance_files import read_distances
from tests.study import small_study, write_study


def problem(model, trials, tables, **settings):
    options = FitOptions.checked(settings)
    study = Prepared.of(read_trials(trials), ["cups"], options)
    distances = {name: read_distances(table) for name, table in tables.items()}
    return study.problems(ModelSet([model]), distances, options)[0]


def distances_of(trials, table):
    pairs = zip(trials["study_image"], trials["test_image"], strict=True)
    return np.array([table.loc[pair] for pair in pairs])


def test_distances_are_joined_by_name_and_scaled_before_exclusions():
    trials, tables = small_study()
    trials.loc[trials["same_identity"] == 0, "rt"] *= np.resize(
        [1, 0.01], (trials["same_identity"] == 0).sum()
    )
    raw = distances_of(trials, tables["true"])
    shuffled = {"true": tables["true"].iloc[::-1].sample(frac=1, axis=1, random_state=0)}
    built = problem("true", trials, shuffled)
    assert len(built.trials) == trials["rt"].between(0.2, 3).sum() < len(trials)
    assert built.distance_scale == pytest.approx(raw[raw > 0].mean())
    expected = distances_of(built.trials, tables["true"])
    assert built.columns[0] == pytest.approx(expected / built.distance_scale)
    assert problem("true", trials, tables, raw_distances=True).columns[0] == pytest.approx(expected)


def test_neither_row_order_nor_distance_units_change_a_problem():
    trials, tables = small_study()
    first = problem("true", trials, tables)
    second = problem("true", trials.sample(frac=1, random_state=0), {"true": 64 * tables["true"]})
    assert first.trials_hash == second.trials_hash
    assert np.array_equal(first.columns, second.columns)
    # A stored fit records the scale, so it is not reused for other units.
    assert first.distances_hash != second.distances_hash


def test_free_has_a_drift_for_each_cell_that_the_data_contain():
    trials, tables = small_study()
    three = trials[(trials["same_identity"] == 1) | (trials["viewpoint"] == "same")]
    cells = ("v_different_same", "v_same_different", "v_same_same")
    assert problem("free", three, tables).parameters[5:] == cells
    no_views = problem("free", trials.drop(columns="viewpoint"), tables)
    assert no_views.parameters[5:] == ("v_different", "v_same")


def test_the_slope_within_cells_is_on_centred_distances():
    trials, tables = small_study()
    built = problem("true+free", trials, tables)
    distance = pd.Series(distances_of(built.trials, tables["true"])) / built.distance_scale
    centred = distance - distance.groupby(built.trials["cell"], observed=True).transform("mean")
    assert len(built.trials) == len(trials)
    assert built.columns[-1] == pytest.approx(-centred.to_numpy(), abs=1e-6)


def test_weights_find_the_dimensions_of_a_square_table():
    trials, tables = small_study()
    names = tables["true"].index
    points = np.linalg.svd((p := np.random.default_rng(0).normal(size=(16, 3))) - p.mean(0))[0]
    points = pd.DataFrame(points[:, :3] * [3, 2, 1], names)
    table = pd.DataFrame(cdist(points, points), names, names)
    built = problem("x+weights", trials, {"x": table}, raw_distances=True)
    study, test = (points.loc[built.trials[c]].to_numpy() for c in ("study_image", "test_image"))
    assert built.parameters[7:] == ("w_1", "w_2", "w_3")
    assert built.columns == pytest.approx((study - test).T ** 2, abs=1e-5)


def test_too_many_dimensions_are_refused():
    trials, _ = small_study()
    pairs = trials[["study_image", "test_image"]].drop_duplicates()
    apart = (pairs["study_image"] != pairs["test_image"]).astype(float)
    pairs = pairs.assign(**{f"squared_{k}": apart for k in range(1, 65)})
    with pytest.raises(InputError, match="the limit is 32"):
        problem("x+weights", trials, {"x": pairs})


def test_priors_come_from_a_file_by_name_or_by_kind(tmp_path):
    trials, tables = small_study()
    path = tmp_path / "priors.toml"
    path.write_text(
        'base = "paper"\nmu_v = { mean = 0.5, sd = 0.2 }\n[mu_v_same_same]\nmean = 0.8\nsd = 0.1\n'
    )
    normals = problem("free", trials, tables, priors=path, prior_width=2).prior.normals
    assert normals[0, 5:].tolist() == [[0.5, 0.4]] * 3 + [[0.8, 0.2]]
    assert normals[1, :, 0].tolist() == [1, 0.4, 0.3, 1, 1, 3, 3, 3, 3]


def window(rts, time_outs=0, options=None, **columns):
    trials = pd.DataFrame({"category": "x", "rt": np.r_[rts, [np.nan] * time_outs], **columns})
    return choose_window(trials, options or FitOptions())


RTS = 0.2 + np.random.default_rng(0).lognormal(-0.8, 0.65, 3000)


def test_the_window_suits_the_data_and_says_so():
    assert window(RTS[RTS < 3], time_outs=30) == (0.2, 3.0, "")
    assert window(RTS[:16], time_outs=1) == (0.2, 3.0, "")
    assert window(RTS, deadline=5.0)[1] == 5
    deadlines = np.resize([2.0, 4.0], 3000)
    assert window(RTS, deadline=deadlines)[1] == 4
    assert np.array_equal(window_ends(pd.DataFrame({"deadline": deadlines}), 4), deadlines)
    _, upper, note = window(RTS[RTS < 1.2], time_outs=(RTS >= 1.2).sum())
    assert 1.19 < upper <= 1.2
    assert "timed out" in note
    for trimmed in (RTS[RTS < 1.2], np.r_[RTS[RTS < 1.2], 1.5, 2.8, 40]):
        assert 1.19 < window(trimmed)[1] <= 1.2
    assert window(RTS.round(1))[1] == window(RTS[:200])[1] == 3
    _, upper, note = window(4 * RTS)
    assert 0.99 <= np.mean(upper >= 4 * RTS) < 0.999
    assert "take over 3 s" in note
    assert window(RTS, options=FitOptions(min_rt=0.1, max_rt=2))[:2] == (0.1, 2)
    with pytest.raises(InputError, match="deadline of 2 s"):
        window(RTS, options=FitOptions(max_rt=3), deadline=2.0)


def edit(path, change):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(table).to_csv(path, index=False)


def put(row, column, value):
    def change(table):
        table.loc[row, column] = value
        return table

    return change


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("trials.csv", put(5, "test_image", "ghost"), r"trials.csv, row 7: .*'ghost'.*true.csv"),
        ("trials.csv", put(0, "response", "maybe"), "trials.csv, row 2: response is 'maybe'"),
        ("trials.csv", lambda t: t.drop(columns="rt"), "trials.csv.*no column 'rt'"),
        ("trials.csv", lambda t: t.assign(rt="0.01"), "trials.csv: no trial has a response"),
        ("trials.csv", lambda t: t.assign(category="all"), "Rename this category"),
        ("trials.csv", lambda t: t.assign(test_image=t["study_image"]), "true.csv.*all zero"),
        ("true.csv", put(2, "o0a", "-1"), "true.csv, row 4: .*negative"),
        ("true.csv", put(2, "o0a", ""), "true.csv, row 4: .*missing"),
        ("true.csv", put(slice(None), slice("o0a", None), "0"), "true.csv: .*all zero"),
    ],
)
def test_bad_files_exit_with_one_message(tmp_path, lookalike, file, change, message):
    arguments = write_study(tmp_path)
    edit(tmp_path / file, change)
    lookalike("compare", *arguments, "--out", tmp_path / "out").refused(message)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--models", "ghost"], "no distances called 'ghost'"),
        (["--models", "true+magic"], "no model 'true\\+magic'"),
        (["--category", "mugs"], "no category 'mugs'. There are: cups"),
        (["--distances", "free=x.csv"], "cannot be called 'free'"),
        (["--lapse", "2"], "lapse"),
        (["--min-rt", "1", "--max-rt", "0.5"], "max_rt must be above min_rt"),
        (["--workers", "0"], "--workers"),
        (["--demo"], "either trial tables or --demo"),
    ],
)
def test_bad_options_exit_with_one_message(tmp_path, lookalike, extra, message):
    lookalike("compare", *write_study(tmp_path), *extra, "--out", tmp_path / "o").refused(message)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"mu_a": {"mean": 1, "sd": 1}}, "no parameter 'mu_a'"),
        ({"mu_v_same": {"mean": 1, "sd": 1}}, "no parameter 'mu_v_same'"),
        ({"mu_A": {"mean": 1, "sd": 0}}, "mu_A.sd"),
        ({"mu_A": {"mean": 1, "variance": 1}}, "no setting 'priors.mu_A.variance'"),
    ],
)
def test_bad_priors_are_refused(priors, message):
    with pytest.raises(InputError, match=message):
        compare_models(*small_study(), priors=priors)
