"""The morph space against the paper's description, and its pictures against the task's needs."""

import numpy as np
import pytest
from PIL import Image

from experiment.design import make_design
from experiment.study import Study
from lookalike.errors import InputError
from stimuli.animals import PROTOTYPES, animal
from stimuli.camera import BRIGHTNESS
from stimuli.manifest import read_manifest
from stimuli.morph_sets import MorphSet, morph_pictures
from stimuli.morph_sets.morph_space import SCHEMES, line_morphs, random_morphs


def test_the_test_stimuli_are_the_papers():
    lines = line_morphs().set_index("object")
    weights = lines[list(PROTOTYPES)]
    assert len(weights.drop_duplicates()) == 126
    assert (weights > 0).sum(axis=1).value_counts().to_dict() == {2: 120, 1: 6}
    assert not (weights == 0.5).any(axis=None)
    assert lines["cat_dog"].value_counts().tolist() == [63] * 2
    assert lines["three_class"].value_counts().tolist() == [42] * 3
    assert lines.loc["cat1_dog2_60"].tolist() == ["dog", "b", "dog2", 0.4, 0, 0, 0, 0.6, 0]


@pytest.mark.parametrize(("scheme", "count"), [("cat_dog", 144), ("three_class", 180)])
def test_training_stimuli_are_balanced_and_keep_off_the_boundary(scheme, count):
    drawn = random_morphs(count, scheme, rng=np.random.default_rng(0))
    weights = drawn[list(PROTOTYPES)].to_numpy()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    own = (weights * (drawn[[scheme]].to_numpy() == np.array(SCHEMES[scheme]))).sum(axis=1)
    assert 0.6 <= own.min() < 0.62
    assert set(drawn[scheme].value_counts()) == {count // len(set(SCHEMES[scheme]))}
    assert (drawn["breed"].str[:3] == drawn["cat_dog"]).all()


def test_a_morph_lies_between_its_prototypes():
    cat, dog, mixed = (
        animal(w)[0] for w in ([1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0], [3, 0, 0, 0, 1, 0])
    )
    np.testing.assert_allclose(mixed.centre, 0.75 * cat.centre + 0.25 * dog.centre)
    assert cat.size[1] < mixed.size[1] < dog.size[1]


@pytest.mark.parametrize("weights", [[1, 0], [0] * 6, [2, -1, 0, 0, 0, 0], [np.nan] * 6])
def test_other_weights_are_refused(weights):
    with pytest.raises(InputError, match="six weights"):
        animal(weights)


@pytest.mark.parametrize("angle", [-10, 70])
def test_morphs_are_equal_in_size_and_colour(angle):
    chosen = line_morphs().query("object in @PROTOTYPES or object.str.match('cat2.*[46]0')")
    pictures = morph_pictures(chosen, MorphSet(angles=[angle], pixels=128))
    images = np.array([picture.draw() for picture in pictures], dtype=float)
    areas = images[..., 3].mean(axis=(1, 2))
    np.testing.assert_allclose(areas, areas.mean(), rtol=0.015)
    greys = np.average(images[..., 0], axis=(1, 2), weights=images[..., 3])
    np.testing.assert_allclose(greys, BRIGHTNESS, atol=0.5)
    assert images[:, [0, -1], :, 3].max() == images[:, :, [0, -1], 3].max() == 0


def test_the_command_writes_a_set_for_matching_by_kind(tmp_path, lookalike):
    options = ["--out", tmp_path, "--random", 6, "--angles", "-30,0", "--pixels", 48]
    done = lookalike("morphs", *options, "--scheme", "three_class")
    assert (done.status, done.errors) == (0, "")
    manifest = read_manifest(tmp_path)
    assert manifest["kind"].value_counts().to_dict() == {"a": 4, "b": 4, "c": 4, "": 1}
    assert np.asarray(Image.open(manifest["path"].iloc[-1]))[..., 3].mean() > 0.7 * 255
    design = make_design(manifest, Study(match="category"), rng=np.random.default_rng(0))
    kind = manifest.set_index("image")["kind"]
    same = design["study_image"].map(kind) == design["test_image"].map(kind)
    assert (same == design["same_identity"]).all()
    assert lookalike("morphs", *options).status == 2
    lookalike("morphs", "--out", tmp_path / "new", "--scheme", "pets").refused(
        "'cat_dog', 'three_class' or 'breed'"
    )
