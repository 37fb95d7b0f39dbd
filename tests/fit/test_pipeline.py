import inspect

import pandas as pd
import pytest

from fit import compare_models, fit_model, read_fit, write_fit
from fit.design.options import FitOptions
from lookalike.errors import InputError
from simulate import run_recovery, simulate_observers
from tests.study import QUICK_PRIORS, small_study


@pytest.mark.parametrize("function", [compare_models, fit_model, run_recovery])
def test_every_option_of_a_fit_is_named_with_its_real_default(function):
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    # `priors` sets the first of these, and only the sensitivity check sets the second.
    assert set(FitOptions.model_fields) - set(defaults) == {"paper_priors", "prior_shift"}
    assert FitOptions.among(defaults).model_dump() == FitOptions().model_dump()


def test_one_fit_is_the_comparisons_own_and_both_show_in_a_notebook(tmp_path):
    trials, tables = small_study(participants=8, categories=("<b>cups", "mugs"))
    with pytest.raises(InputError, match="Choose among: <b>cups, mugs"):
        fit_model(trials)
    options = {"seed": 3, "priors": QUICK_PRIORS}
    fit = fit_model(trials, "true", tables, category="<b>cups", **options)
    comparison = compare_models(
        trials, tables, models="true", categories="<b>cups", workers=1, **options
    )
    write_fit(fit, tmp_path / "one.nc")
    saved, (same,) = read_fit(tmp_path / "one.nc"), comparison.fits_of("true")
    pd.testing.assert_frame_equal(saved.parameters(), same.parameters())
    assert saved.evidence == same.evidence
    assert "&lt;b&gt;cups" in fit._repr_html_()
    assert "mu_c" in fit._repr_html_()
    assert "log10 BF" in comparison._repr_html_()
    for result in (fit, comparison, simulate_observers(2)):
        assert len(repr(result)) < 1000
