import numpy as np
import pytest
from matplotlib.offsetbox import AnnotationBbox
from scipy.spatial.distance import pdist, squareform

from stimuli import draw_distances
from stimuli.extraction import image_distances
from stimuli.geometry.scaling import scaling_map
from stimuli.images.files import load_image


@pytest.mark.parametrize("shape", [(30, 2), (5, 1), (2, 4)])
def test_the_map_recovers_points_in_a_plane(shape):
    distances = pdist(np.random.default_rng(0).normal(size=shape))
    points, stress = scaling_map(squareform(distances))
    np.testing.assert_allclose(pdist(points), distances, atol=1e-6)
    assert stress < 1e-6


def test_a_tetrahedron_has_the_stress_of_the_best_square():
    distances = squareform([1.01, 1, 1, 1, 1, 1.01])
    assert scaling_map(distances)[1] == pytest.approx((0.5 - 2**0.5 / 3) ** 0.5, abs=0.01)


def test_pictures_and_categories_are_joined_by_name(rendered):
    objects = rendered[rendered["role"] == "object"].sample(frac=1, random_state=0)
    distances = image_distances(objects, "pixels")
    matrix, scaling = draw_distances(distances, rendered).axes[:2]
    labels = [label.get_text() for label in matrix.get_yticklabels()]
    order = [i for c in labels for i, name in enumerate(distances.images) if name.startswith(c)]
    assert np.array_equal(matrix.images[0].get_array(), distances.values[np.ix_(order, order)])

    points = scaling.collections[0].get_offsets()
    pictures = np.array([load_image(path).resize((96, 96)) for path in objects["path"]], float)
    markers = scaling.findobj(AnnotationBbox)
    assert len(markers) >= 5
    for marker in markers:
        likest = np.abs(pictures - marker.offsetbox.get_data()).sum(axis=(1, 2, 3)).argmin()
        assert np.array_equal(marker.xy, points[order.index(likest)])
