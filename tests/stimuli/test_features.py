import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from lookalike.errors import InputError
from stimuli.features import METRICS, Features
from stimuli.geometry.squared_distances import BLOCK


def features(values):
    return Features(tuple(map(str, range(len(values)))), np.asarray(values))


@examples(max_examples=30)
@given(st.sampled_from(METRICS), st.integers(2, 9), st.integers(3, 1100), st.sampled_from([0, 1e3]))
def test_distances_equal_scipys(metric, count, width, offset):
    values = (offset + np.random.default_rng(width).normal(size=(count, width))).astype(np.float32)
    found = features(values).distances(metric)
    assert found.measure == metric
    expected = pdist(values.astype(float), metric)
    np.testing.assert_allclose(squareform(found.values), expected, rtol=1e-9, atol=1e-13)


def test_more_images_than_a_block_and_whole_numbers():
    values = np.random.default_rng(0).integers(0, 256, (BLOCK + 9, 20), dtype=np.uint8)
    np.testing.assert_allclose(squareform(features(values).distances().values), pdist(values))


@pytest.mark.parametrize("metric", METRICS)
def test_pixels_at_the_ends_of_their_range_lose_nothing(metric):
    levels = np.array([0, 0, 0, 1, 255], dtype=np.uint8)
    values = np.random.default_rng(0).choice(levels, (5, 20 * BLOCK))
    found = squareform(features(values).distances(metric).values)
    np.testing.assert_allclose(found, pdist(values.astype(float), metric), rtol=1e-12)


def test_equal_and_nearly_equal_features_keep_their_digits():
    values = np.random.default_rng(0).normal(size=(4, 700)) * 1e3
    values[1:3] = values[0]
    values[2, 0] += 1e-6
    found = features(values).distances().values
    assert found[0, 1] == 0
    assert found[0, 2] == pytest.approx(1e-6, rel=1e-5)


@pytest.mark.parametrize(
    ("values", "metric", "message"),
    [
        ([[1, 2], [1, np.nan]], "euclidean", "'1' has missing or infinite"),
        ([[1, 2], [0, 0]], "cosine", "every feature of '1' is 0"),
        ([[3, 3], [1, 2]], "correlation", "every feature of '0' is 3"),
        ([[1, 2], [1, 2]], "euclidean", "every image has the same features"),
        ([[1, 2]], "euclidean", "from 2 to 10000 images, not 1"),
        ([[1, 2], [3, 4]], "manhattan", "no metric 'manhattan'"),
    ],
)
def test_features_without_distances_are_refused(values, metric, message):
    with pytest.raises(InputError, match=message):
        features(values).distances(metric)
