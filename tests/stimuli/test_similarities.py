"""Similarities must not pass for distances, and distances must pass without ceremony."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from lookalike.errors import InputError
from stimuli.distance_files import read_distances
from stimuli.distance_writing import write_distances
from stimuli.example_study import example_distance_files
from stimuli.geometry.distance_tables import DistanceMatrix
from stimuli.similarities import CLEAR_TRANSITIVITY, names_distances, transitivity

DISTANCES = squareform(pdist(np.random.default_rng(0).normal(size=(24, 4))))
SIMILARITIES = {
    "exponential": np.exp(-DISTANCES),
    "ratings": np.rint(7 - 6 * DISTANCES / DISTANCES.max()),
    # These obey the triangle inequality, which therefore tells nothing.
    "near 1": 1 - 0.1 * (DISTANCES / DISTANCES.max()) ** 2,
}
ROW, COLUMN = np.indices(DISTANCES.shape)
BLANKS = {"diagonal": ROW == COLUMN, "upper": ROW <= COLUMN, "lower": ROW >= COLUMN}
SMALL = "a,b,c\na,,,\nb,1.5,,\nc,2,3,\n"


def frame(values):
    names = [f"i{i}" for i in range(len(values))]
    return pd.DataFrame(values, names, names)


@pytest.mark.parametrize("filler", [np.nan, 0])
@pytest.mark.parametrize("blank", BLANKS)
def test_the_values_tell_the_two_apart(tmp_path, blank, filler):
    path = tmp_path / "table.csv"
    frame(np.where(BLANKS[blank], filler, DISTANCES)).to_csv(path)
    np.testing.assert_allclose(read_distances(path).values, DISTANCES)
    # A file's name is no match for its content.
    path = tmp_path / "distances.csv"
    for values in SIMILARITIES.values():
        frame(np.where(BLANKS[blank], filler, values)).to_csv(path)
        with pytest.raises(InputError, match=r'look like similarities.*write "distance"'):
            read_distances(path)


@pytest.mark.parametrize(
    ("name", "corner", "message"),
    [
        ("ratings.csv", "Distance", None),
        ("my_RDM.csv", "", None),
        ("dissimilarities.csv", "image", None),
        ("ratings.csv", "image", 'could be distances or similarities.*write "distance"'),
        ("similarity_not_distance.csv", "", "could be distances or similarities"),
        ("distances.csv", "Similarity", "the header says 'Similarity'. Convert"),
    ],
)
def test_a_small_table_without_a_diagonal_needs_a_word(tmp_path, name, corner, message):
    (tmp_path / name).write_text(f"{corner},{SMALL}")
    if message is None:
        assert read_distances(tmp_path / name).values[2].tolist() == [2, 3, 0]
    else:
        with pytest.raises(InputError, match=message):
            read_distances(tmp_path / name)


def test_each_remedy_works(tmp_path):
    odd = np.where(BLANKS["diagonal"], 0, SIMILARITIES["ratings"])
    with pytest.raises(InputError, match=r'name the index.*"distance"'):
        read_distances(frame(odd))
    stated = read_distances(frame(odd).rename_axis("distance"))
    write_distances(stated, tmp_path / "ours.csv")
    assert (read_distances(tmp_path / "ours.csv").values == odd).all()

    (tmp_path / "names.txt").write_text("\n".join(stated.images))
    for array in (odd, squareform(odd)):
        np.save(tmp_path / "ratings.npy", array)
        with pytest.raises(InputError, match="rename 'ratings' to 'distances'"):
            read_distances(tmp_path / "ratings.npy")
        np.save(tmp_path / "distances.npy", array)
        assert (read_distances(tmp_path / "distances.npy").values == odd).all()


def test_a_short_vector_named_as_similarities_is_refused(tmp_path):
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    for name in ("sim", "d"):
        np.save(tmp_path / name, [1.5, 2, 3])
    assert isinstance(read_distances(tmp_path / "d.npy"), DistanceMatrix)
    with pytest.raises(InputError, match="could be distances or similarities"):
        read_distances(tmp_path / "sim.npy")


def test_words_count_only_whole():
    assert not any(map(names_distances, ["distractors", "birdman", "redistributed"]))


def test_noise_scores_about_a_standard_normal_and_equal_values_nothing():
    rng = np.random.default_rng(0)
    scores = [transitivity(squareform(rng.random(40 * 39 // 2))) for _ in range(400)]
    assert abs(np.mean(scores)) < 0.5
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert transitivity(np.full((30, 30), 0.1)) == 0


@pytest.mark.parametrize("front_end", example_distance_files())
def test_twenty_of_the_examples_images_are_enough(front_end):
    values, rng = (
        read_distances(example_distance_files()[front_end]).values,
        np.random.default_rng(0),
    )
    # The first hundred are one family, which is the harder case.
    for among in [100, 500] * 20:
        chosen = rng.choice(among, 20, replace=False)
        some = values[np.ix_(chosen, chosen)]
        assert transitivity(some) > CLEAR_TRANSITIVITY
        assert transitivity(np.exp(-some / some.mean())) < -CLEAR_TRANSITIVITY
