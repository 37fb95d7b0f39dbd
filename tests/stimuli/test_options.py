import inspect

import pytest

from stimuli import (
    TunedUnits,
    categorise_images,
    image_distances,
    image_features,
    render_morphs,
    render_objects,
)
from stimuli.front_ends import Extraction
from stimuli.morph_sets import MorphSet
from stimuli.objects import ObjectSet
from stimuli.tuned_units import Covering


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (render_objects, ObjectSet),
        (render_morphs, MorphSet),
        (image_features, Extraction),
        (image_distances, Extraction),
        (categorise_images, Extraction),
        (categorise_images, Covering),
        (TunedUnits.cover, Covering),
    ],
)
def test_a_signature_names_every_setting_with_its_default(function, settings):
    parameters, defaults = inspect.signature(function).parameters, settings().model_dump()
    assert {name: parameters[name].default for name in defaults} == defaults
