"""A table meets its trials and its images."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import pdist, squareform

from experiment.trials import read_trials
from fit.design.distance_direction import reversal
from fit.design.inputs import ModelSet, checked_distances
from fit.example_study import EXAMPLE_TRIALS
from lookalike.errors import InputError
from stimuli.distance_files import read_distances
from stimuli.distance_writing import write_distances
from stimuli.example_study import example_distance_files
from stimuli.extraction import image_distances
from stimuli.geometry.distance_tables import DistanceMatrix
from tests.study import small_study

PAIR = ["study_image", "test_image"]


@pytest.fixture(scope="module")
def study():
    trials, tables = small_study(participants=8, trials=100)
    return read_trials(trials), tables["true"]


def values_for(trials, table):
    rows, columns = (table.index.get_indexer(trials[name]) for name in PAIR)
    return table.to_numpy()[rows, columns]


def as_pairs(trials, table, column="distance"):
    return trials[PAIR].assign(**{column: values_for(trials, table)}).drop_duplicates()


def ratings(table):
    """From 1 to 7, with the diagonal set to zero."""
    return (7 - 6 * table / table.max(axis=None)).where(table > 0, 0)


def check(trials, source, **options):
    return checked_distances(ModelSet(["free", "x"]), {"x": source}, trials, **options)["x"]


def test_similarities_are_refused_however_they_are_labelled(study):
    trials, table = study
    for source in (as_pairs(trials, ratings(table)), ratings(table).rename_axis("distance")):
        with pytest.raises(InputError, match=r"like similarities.*people found more alike"):
            check(trials, source)
    assert check(trials, table).values == pytest.approx(table.to_numpy())


def test_a_design_without_responses_shows_it_too():
    trials = read_trials(EXAMPLE_TRIALS)
    design = trials.drop(columns=["participant", "response", "rt"])
    table = read_distances(example_distance_files()["resnet50"]).to_frame()
    with pytest.raises(InputError, match=r"like similarities.*show one object"):
        check(design, as_pairs(trials, ratings(table)))
    assert reversal(design, values_for(trials, table)) is None


def test_speed_alone_shows_it_where_nobody_errs(study):
    trials, table = study
    trials = trials[trials["same_identity"] == 0].assign(response="different")
    trials["rt"] = 0.4 + 1 / values_for(trials, table)
    assert reversal(trials, values_for(trials, ratings(table))).r > 0.9


def test_meaningless_tables_pass(study):
    trials, table = study
    rng = np.random.default_rng(0)
    for _ in range(15):
        order = rng.permutation(16)
        shuffled = table.to_numpy()[np.ix_(order, order)]
        for values in (shuffled, rng.random(120), pdist(rng.normal(size=(16, 2)))):
            square = pd.DataFrame(squareform(values) if values.ndim == 1 else values, table.index)
            assert reversal(trials, values_for(trials, square)) is None
    assert reversal(trials, np.ones(len(trials))) is None
    assert reversal(trials[:2], values_for(trials[:2], ratings(table))) is None


def test_a_front_end_that_a_turn_misleads_is_merely_poor(study):
    trials, table = study
    same_object = table.index.str[:2].to_numpy()[:, None] == table.index.str[:2].to_numpy()
    poor = table.mask(same_object & (table > 0), 30.0)
    values, apart = values_for(trials, poor), trials["study_image"] != trials["test_image"]
    assert np.corrcoef(values[apart], trials["response"][apart] == "same")[0, 1] > 0.2
    assert reversal(trials, values) is None


def test_distances_from_features_are_never_called_similarities(study):
    trials, table = study
    values = ratings(table)
    computed = DistanceMatrix(tuple(table.index), values.to_numpy(), "euclidean")
    assert check(trials, computed) is computed
    assert check(trials, as_pairs(trials, values, "squared_1")).measure == "euclidean"


def test_real_distances_pass_and_their_similarities_do_not(shared_data):
    trials = read_trials(shared_data / "novel_objects" / "trials.csv.gz")
    table = read_distances(shared_data / "novel_objects" / "pairs_inception.csv")
    values = table.between(trials["study_image"], trials["test_image"])
    assert reversal(trials, values) is None
    assert reversal(trials, np.exp(-values / values.mean())).r > 0.2


def draw(folder, name, colour, rows):
    image = Image.new("RGBA", (128, 128))
    image.paste(colour, (0, 0, 128, rows))
    image.save(folder / f"{name}.png")


@pytest.fixture
def shown(tmp_path):
    """Two trials, which show three of four images."""
    for rows, name in enumerate("abcd", 1):
        draw(tmp_path, name, "green", rows)
    trials = {"study_image": "a", "test_image": ["b", "c"], "response": "same", "rt": [0.5, 0.6]}
    return read_trials(pd.DataFrame(trials | {"participant": "1", "same_identity": 0}))


def edit_record(path, change):
    record = json.loads(path.with_suffix(".csv.json").read_text())
    change(record)
    path.with_suffix(".csv.json").write_text(json.dumps(record))


def test_a_table_is_refused_once_an_image_that_is_shown_has_changed(tmp_path, shown):
    write_distances(image_distances(tmp_path, "pixels"), path := tmp_path / "x.csv")
    write_distances(read_distances(path), converted := tmp_path / "x.h5")
    (tmp_path / "d.png").unlink()
    draw(tmp_path, "new", "red", 9)
    assert len(check(shown, path, images=tmp_path.glob("*.png")).images) == 4
    draw(tmp_path, "b", "red", 2)
    for source in (path, converted):
        with pytest.raises(InputError, match=r"x\..* another version of .*b.png\. Compute it"):
            check(shown, source, images=tmp_path)


def test_a_record_with_one_hash_for_all_images_serves_too(tmp_path, shown):
    write_distances(image_distances(tmp_path, "pixels"), path := tmp_path / "x.csv")
    edit_record(path, lambda record: record.pop("image_hashes"))
    assert len(check(shown, path, images=tmp_path).images) == 4
    draw(tmp_path, "b", "red", 2)
    with pytest.raises(InputError, match="another version of its images"):
        check(shown, path, images=tmp_path)


def test_the_background_reaches_the_front_ends_and_the_check_of_a_table(tmp_path, shown):
    draw(tmp_path, "a", "white", 1)
    draw(tmp_path, "b", "white", 2)
    models = ModelSet(["pixels"])
    with pytest.raises(InputError, match=r"a.png, b.png cannot be seen.*--background black"):
        checked_distances(models, {}, shown, images=tmp_path)
    table = checked_distances(models, {}, shown, images=tmp_path, background="black")["pixels"]
    assert table.between(["a"], ["b"]) == pytest.approx(255 * np.sqrt(128 * 3))

    write_distances(table, path := tmp_path / "x.csv")
    assert check(shown, path, images=tmp_path).images == table.images
    edit_record(path, lambda record: record.pop("image_hashes"))
    edit_record(path, lambda record: record["made_with"].update(background=[255] * 3))
    with pytest.raises(InputError, match=r"x.csv must be computed again.*cannot be seen"):
        check(shown, path, images=tmp_path)
