"""NumPy, MATLAB and rsatoolbox files, the last against the real library."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from lookalike.errors import InputError
from stimuli.distance_files import read_distances
from stimuli.distance_writing import write_distances
from stimuli.geometry.distance_tables import DistanceMatrix

rsatoolbox = pytest.importorskip("rsatoolbox")

NAMES = ["d.png", "bb.png", "a.png", "c.png"]
CELLS = np.array(NAMES, dtype=object)
FEATURES = np.random.default_rng(0).normal(size=(4, 10))
SQUARE = squareform(pdist(FEATURES))


def assert_right(path, expected=SQUARE):
    found = read_distances(path).to_frame().loc[NAMES, NAMES]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "array", [FEATURES, FEATURES.T, FEATURES.reshape(4, 2, 5), SQUARE, pdist(FEATURES)]
)
def test_numpy_arrays(tmp_path, array):
    np.save(tmp_path / "mine.npy", array)
    (tmp_path / "file_names.txt").write_text("\r\n".join([*NAMES, ""]), encoding="utf-8-sig")
    assert_right(tmp_path / "mine.npy")


def test_as_many_features_as_images_are_not_taken_for_distances(tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    for name in ("mine.npy", "features.npy"):
        np.save(tmp_path / name, FEATURES[:, :4])
    assert_right(tmp_path / "features.npy", squareform(pdist(FEATURES[:, :4])))
    with pytest.raises(InputError, match="put 'features' in its name"):
        read_distances(tmp_path / "mine.npy")


@pytest.mark.parametrize(
    ("array", "names", "message"),
    [
        (FEATURES, None, "no list of image names"),
        (FEATURES, NAMES[:3], r"shape \(4, 10\), but there are 3 names"),
        (FEATURES, [*NAMES[:3], "a.png"], "two images have the name 'a.png'"),
        (np.array([{}] * 4), NAMES, "not a .npy array of numbers"),
    ],
)
def test_bad_numpy_files(tmp_path, array, names, message):
    np.save(tmp_path / "mine.npy", array)
    if names:
        (tmp_path / "mine.txt").write_text("\n".join(names))
    with pytest.raises(InputError, match=message):
        read_distances(tmp_path / "mine.npy")


@pytest.mark.parametrize(
    "variables",
    [
        {"files": CELLS, "X": FEATURES, "n": 4, "net": "alexnet", "labels": [1, 1, 2, 2]},
        {"files": np.array(NAMES), "D": SQUARE, "kinds": np.array(list("xxyy"), dtype=object)},
        {"study": {"files": CELLS[:, None], "d": pdist(FEATURES)}},
        {"names": CELLS, "codes": np.array(list("wxyz")), "RDM": SQUARE, "other": FEATURES * 2},
    ],
)
def test_matlab_files(tmp_path, variables):
    savemat(tmp_path / "d.mat", variables, do_compression=True)
    assert_right(tmp_path / "d.mat")


def test_bad_matlab_files(tmp_path):
    path = tmp_path / "d.mat"
    savemat(path, {"names": CELLS, "fc6": FEATURES, "fc7": FEATURES})
    whole = path.read_bytes()
    for content, message in [
        (whole, "could be 'fc6' or 'fc7'"),
        (whole[:-50], "not a readable MAT-file"),
        (b"text" * 100, "not a readable MAT-file"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM", "Save it again with -v7"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_distances(path)


def test_the_command_converts_features_with_another_metric(tmp_path, lookalike):
    np.save(tmp_path / "x.npy", FEATURES)
    (tmp_path / "list").write_text("\n".join(NAMES))
    options = ["--metric", "correlation", "--out"]
    names = ["--names", tmp_path / "list"]
    done = lookalike("distances", tmp_path / "x.npy", *names, *options, tmp_path / "d.csv")
    assert (done.status, done.errors) == (0, "")
    assert_right(tmp_path / "d.csv", squareform(pdist(FEATURES, "correlation")))
    lookalike("distances", tmp_path / "d.csv", *options, tmp_path / "e.csv").refused(
        "--metric cannot apply"
    )


def dataset():
    return rsatoolbox.data.Dataset(FEATURES, obs_descriptors={"conds": NAMES, "run": [1, 1, 2, 2]})


@pytest.mark.parametrize(
    "calculate",
    [
        lambda data: rsatoolbox.rdm.calc_rdm(data),
        lambda data: rsatoolbox.rdm.calc_rdm(data, descriptor="conds"),
        lambda data: rsatoolbox.rdm.calc_rdm(data, "mahalanobis", noise=np.eye(10)),
        lambda data: rsatoolbox.rdm.sqrt_transform(rsatoolbox.rdm.calc_rdm(data)),
    ],
)
def test_rsatoolboxs_squares_become_distances(tmp_path, calculate):
    calculate(dataset()).save(str(tmp_path / "d.h5"))
    assert_right(tmp_path / "d.h5", SQUARE / np.sqrt(10))


def test_squares_that_rsatoolbox_calls_euclidean_are_not_read_as_distances(tmp_path):
    points = np.random.default_rng(0).normal(size=(30, 10))
    data = rsatoolbox.data.Dataset(
        points, obs_descriptors={"conds": [f"{i}.png" for i in range(30)]}
    )
    rdms = rsatoolbox.rdm.calc_rdm_unbalanced(data, descriptor="conds")
    rdms.descriptors = {}
    rdms.save(str(tmp_path / "new.h5"))
    with pytest.raises(InputError, match="squared euclidean"):
        read_distances(tmp_path / "new.h5")
    # As releases before 1.0 saved it.
    rdms.descriptors = {"cv_descriptor": None}
    rdms.save(str(tmp_path / "old.h5"))
    found = read_distances(tmp_path / "old.h5").values
    np.testing.assert_allclose(found, squareform(pdist(points)) / np.sqrt(10), rtol=1e-6)


def test_rsatoolboxs_other_measures_stay_as_they_are(tmp_path):
    rsatoolbox.rdm.calc_rdm(dataset(), "correlation").save(str(tmp_path / "d.hdf5"))
    assert_right(tmp_path / "d.hdf5", squareform(pdist(FEATURES, "correlation")))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dissimilarities": np.ones((2, 6))}, "holds 2 RDMs"),
        ({"pattern_descriptors": {}}, "no descriptor names each of the images"),
        ({"pattern_descriptors": {"x": list("abcd"), "y": list("efgh")}}, "any of x, y could"),
        ({"dissimilarities": -np.ones((1, 6)), "dissimilarity_measure": "crossnobis"}, "negative"),
        ({"dissimilarity_measure": "euclidean", "rdm_descriptors": {"time": [0]}}, "rdm_movie"),
    ],
)
def test_ambiguous_rsatoolbox_files(tmp_path, change, message):
    plain = {"dissimilarities": np.ones((1, 6)), "pattern_descriptors": {"conds": NAMES}}
    rsatoolbox.rdm.RDMs(**plain | change).save(str(tmp_path / "d.h5"))
    with pytest.raises(InputError, match=message):
        read_distances(tmp_path / "d.h5")


def test_rsatoolbox_opens_and_saves_again_what_we_write(tmp_path):
    write_distances(DistanceMatrix(tuple(NAMES), SQUARE, "euclidean"), tmp_path / "d.h5")
    rdms = rsatoolbox.rdm.load_rdm(str(tmp_path / "d.h5"))
    assert np.array_equal(rdms.get_matrices()[0], SQUARE)
    assert (rdms.pattern_descriptors["image"], rdms.dissimilarity_measure) == (NAMES, "euclidean")
    rdms.sort_by(image="alpha")
    rdms.save(str(tmp_path / "again.h5"))
    assert_right(tmp_path / "again.h5")

    names = ["Würfel", "猫", "a", "b"]
    write_distances(DistanceMatrix(tuple(names), SQUARE), tmp_path / "u.h5")
    assert rsatoolbox.rdm.load_rdm(str(tmp_path / "u.h5")).pattern_descriptors["image"] == names


@pytest.fixture
def thingsvision(tmp_path):
    """Features in each of the forms that thingsvision saves, all in one folder."""
    (tmp_path / "file_names.txt").write_text("\n".join(NAMES))
    np.save(tmp_path / "features.npy", FEATURES)
    np.savetxt(tmp_path / "features.txt", FEATURES)
    by_image = {name.removesuffix(".png"): row for name, row in zip(NAMES, FEATURES, strict=True)}
    savemat(tmp_path / "features.mat", dict(sorted(by_image.items())))
    with h5py.File(tmp_path / "features.hdf5", "w") as file:
        file["features"] = FEATURES
    return tmp_path


@pytest.mark.parametrize("suffix", ["npy", "txt", "mat", "hdf5"])
def test_thingsvisions_formats(thingsvision, lookalike, suffix):
    path, out = thingsvision / f"features.{suffix}", thingsvision / "d.csv"
    assert_right(path)
    assert lookalike("distances", path, "--metric", "cosine", "--out", out).status == 0
    assert_right(out, squareform(pdist(FEATURES, "cosine")))


def test_an_hdf5_file_may_hold_its_own_names(tmp_path):
    with h5py.File(tmp_path / "net.h5", "w") as file:
        file["names"], file["layers/fc7"] = NAMES, FEATURES
    assert_right(tmp_path / "net.h5")


def test_a_text_table_with_names_is_no_array(tmp_path):
    (tmp_path / "features.txt").write_text("\t1\t2\n1\t0\t5\n2\t5\t0\n")
    assert read_distances(tmp_path / "features.txt").between(["1"], ["2"]) == 5


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("features.txt", "1 2 3\n4 5\n", "not rows of numbers"),
        ("features.txt", "1 2 3\n4 5 6\n", "but there are 4 names"),
        ("features.pt", "", "Save the features as .npy"),
    ],
)
def test_unusable_features_name_their_cause(thingsvision, name, content, message):
    (thingsvision / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_distances(thingsvision / name)
