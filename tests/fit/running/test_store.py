import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from fit.drift_models import DRIFT_MODELS, DriftModel, Parameter
from fit.netcdf import DamagedFitError, read_fit, write_fit
from fit.outputs import read_comparison
from fit.pipeline import compare_models
from lookalike.errors import InputError
from tests.study import QUICK_PRIORS, small_study

FIRST_FORMAT = Path(__file__).parents[1] / "fixtures" / "comparison-1"


def own_model(power=1.0, m=1.0, name="slope"):
    def design(trials, distances):
        return [Parameter("top"), Parameter(name, m, start=0.3)], distances.values[None]

    def drift(parameters, columns, v):
        for i in range(len(v)):
            v[i] = parameters[0] - parameters[1] * columns[0, i] ** power
        return 0.0

    return DriftModel(design, drift)


def compare(out, model):
    trials, tables = small_study(participants=5, trials=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(DRIFT_MODELS, "+own", model)
        return compare_models(
            trials, tables, models="true+own", priors=QUICK_PRIORS, out=out, workers=1
        )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("own")
    return out, compare(out, own_model())


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "out")


def test_an_edited_model_is_never_reused_and_an_unedited_one_is(out):
    with pytest.raises(InputError, match="with another drift function"):
        compare(out, own_model(power=1.01))
    with pytest.raises(InputError, match="with other priors"):
        compare(out, own_model(m=2))
    before = (out / "true+own.cups.nc").stat().st_mtime_ns
    compare(out, own_model())
    assert (out / "true+own.cups.nc").stat().st_mtime_ns == before


def test_the_report_of_a_users_own_model_is_rebuilt_without_its_code(finished, out, lookalike):
    (out / "report.html").unlink()
    assert lookalike("report", out).status == 0
    assert (out / "report.html").read_bytes() == (finished[0] / "report.html").read_bytes()


@pytest.mark.parametrize("name", ["B", "top", "mu_A", "chain"])
def test_a_drift_parameter_cannot_take_a_name_that_is_in_use(name):
    with pytest.raises(InputError, match=f"called '{name}'"):
        compare(None, own_model(name=name))


@pytest.mark.parametrize("zeros", [(0.5, 1), (0.3, 0.32), (0.7, 0.75), (0, 0.1)])
def test_a_file_with_a_stretch_of_zeros_is_named(out, zeros):
    content = bytearray((path := out / "free.cups.nc").read_bytes())
    start, end = (int(share * len(content)) for share in zeros)
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    with pytest.raises(DamagedFitError, match=r"free\.cups\.nc is damaged"):
        read_comparison(out)


def test_a_damaged_fit_is_kept_aside_and_made_again(finished, out):
    (out / "free.cups.nc").write_text("cut short")
    again = compare(out, own_model())
    assert "free.cups.nc was damaged" in again.notes[-1]
    assert (out / "replaced-1" / "free.cups.nc").read_text() == "cut short"
    pd.testing.assert_frame_equal(again.table, finished[1].table)


def test_a_full_disk_is_an_ordinary_error_that_leaves_the_old_file(out):
    resource = pytest.importorskip("resource")
    fit, limits = read_fit(path := out / "free.cups.nc"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_fit(fit, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_fit(path).evidence == fit.evidence


def test_results_of_the_first_format_open_and_give_a_report(tmp_path, lookalike):
    comparison = read_comparison(FIRST_FORMAT)
    stored = pd.read_csv(FIRST_FORMAT / "comparison.csv")
    pd.testing.assert_frame_equal(comparison.table, stored, check_dtype=False)
    assert comparison.fits[0].problem.participants == ["000"]
    done = lookalike("report", shutil.copytree(FIRST_FORMAT, tmp_path / "old"))
    assert "Only free was fitted" in done.output
    assert pd.read_csv(tmp_path / "old" / "ceiling.csv")["model"].eq("free").all()


def test_a_first_format_record_gains_the_new_errors_and_wins(finished, out):
    for name in ("priors-half", "priors-double"):
        shutil.copytree(finished[0], out / name)
    record = json.loads((out / "comparison.json").read_text()) | {"format_version": 1}
    del record["objects"]
    loo = {"model": ["free", "true+own"], "category": ["all"] * 2, "elpd_diff_se": [0, 1]}
    record["tables"] |= {"loo": loo, "sensitivity": {"prior_width": [0.5, 1, 2]}}
    (out / "comparison.json").write_text(json.dumps(record))
    old = read_comparison(out)
    assert old.loo["elpd_diff_se"].tolist() == [0, finished[1].verdict["lead_se"].iloc[0]]
    assert old.sensitivity["wins"].sum() == 6 * (finished[1].winner is not None)


def test_fits_of_an_earlier_method_are_moved_aside_whole(tmp_path):
    out = shutil.copytree(FIRST_FORMAT, tmp_path / "old")
    (out / ".lookalike-compare").touch()
    comparison = compare_models(small_study()[0], out=out, workers=1)
    assert "another release" in comparison.notes[-1]
    assert read_comparison(out / "replaced-1").table.equals(read_comparison(FIRST_FORMAT).table)
