import numpy as np
import pandas as pd
import pytest

from stimuli import CBF, Categorisation, Features, TunedUnits, read_distances

NAMES = tuple(f"<b>{number:03}" for number in range(200))
FEATURES = Features(NAMES, np.arange(200.0)[:, None] * [3, 4], source="<b>mine")


def pairs():
    table = {"study_image": NAMES[:-1], "test_image": NAMES[1:], "squared_1": 9, "squared_2": 16}
    return read_distances(pd.DataFrame(table))


def categorisation():
    cbf = CBF(TunedUnits.cover(FEATURES)).fit(FEATURES, ["<b>low"] * 100 + ["high"] * 100)
    return Categorisation(cbf.distances(FEATURES), cbf.respond(FEATURES), 0.975, cbf)


@pytest.mark.parametrize(
    ("make", "summary", "cell"),
    [
        (lambda: FEATURES, "Features: shape (200, 2)", "<td>12</td>"),
        (FEATURES.distances, "DistanceMatrix: 200 images, euclidean", "<td>25</td>"),
        (pairs, "PairDistances: 199 pairs of 200 images", "<td>5</td>"),
        (categorisation, "200 images, 2 classes, 97.5% right", "<th>&lt;b&gt;low</th>"),
    ],
)
def test_a_result_shows_a_summary_and_its_first_rows_with_names_escaped(make, summary, cell):
    result = make()
    html = result._repr_html_()
    assert summary in repr(result)
    assert len(repr(result)) < 100
    assert all(part in html for part in (summary, cell, "&lt;b&gt;005"))
    assert "<b>" not in html
    assert "&gt;100" not in html


def test_units_say_what_they_are_without_their_arrays():
    units = TunedUnits.cover(FEATURES, afferents=1, sigma=50)
    assert repr(units) == "<TunedUnits: 200 with 1 afferents, sigma 50>"
    assert repr(CBF(units)) == "<CBF: not trained>"
    assert repr(CBF(units).fit(FEATURES, "a" * 100 + "b" * 100)) == "<CBF: 2 classes>"
