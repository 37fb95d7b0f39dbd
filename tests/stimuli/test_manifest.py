import pytest

from lookalike.errors import InputError
from stimuli.images.lists import list_images
from stimuli.images.names import UnmatchedError
from stimuli.manifest import COLUMNS, read_manifest

HEADER = "image,category,object,view,role\n"


@pytest.fixture
def folder(make_images):
    return make_images("a.png", "sub/b.jpg", "m.png")


def rows(manifest):
    return manifest[list(COLUMNS)].to_numpy().tolist()


def test_a_manifest_as_a_spreadsheet_saves_it(folder):
    text = "Image;Category;Object;View;Role;Note\nA;Würfel;007;1;;x\nsub\\b.jpg;Würfel;7;1;;y\n"
    (folder / "manifest.csv").write_bytes(f"{text}m.png;Würfel;;;Mask;\n".encode("cp1252"))
    manifest = read_manifest(folder)
    assert rows(manifest) == [
        ["a.png", "Würfel", "007", "1", "object"],
        ["sub/b.jpg", "Würfel", "7", "1", "object"],
        ["m.png", "Würfel", "", "", "mask"],
    ]
    assert manifest["Note"].tolist() == ["x", "y", ""]
    assert manifest["path"].tolist() == [folder / name for name in manifest["image"]]
    assert list(list_images(folder)) == ["a.png", "sub/b.jpg"]


def test_only_image_and_object_are_needed(folder):
    (folder / "mine.csv").write_text("image,object\na.png,x\n")
    assert rows(read_manifest(folder / "mine.csv")) == [["a.png", "default", "x", "1", "object"]]


@pytest.mark.parametrize("order", [1, -1])
def test_categories_may_share_a_mask(folder, order):
    lines = ["a,c,1,1,\n", "b,d,1,1,\n", "m.png,c,,,mask\n", "m,d,,,mask\n"]
    (folder / "manifest.csv").write_text(HEADER + "".join(lines[::order]))
    assert read_manifest(folder)["image"].tolist().count("m.png") == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("absent.png,c,2,1,", "row 3: image 'absent.png' is not in"),
        ("a.png,c,2,1,", "row 3: image 'a.png' is listed twice"),
        ("a,c,2,1,", "row 3: image 'a.png' is listed twice"),
        ("a.png,c,,,mask", "row 3: image 'a.png' is listed twice"),
        ("b,c,1,1,", "row 3: 'a.png' and 'sub/b.jpg' are both view '1' of object '1'"),
        ("b,c,,,mask\nm,c,,,mask", "row 4: .* are both the mask in category 'c'"),
        ("b,c,,1,", "row 3: object is empty"),
        ("b,c,2,1,foil", "row 3: role is 'foil'"),
    ],
)
def test_a_wrong_row_is_named(folder, lines, message):
    (folder / "manifest.csv").write_text(f"{HEADER}a.png,c,1,1,object\n{lines}\n")
    with pytest.raises(InputError, match=message):
        read_manifest(folder)


def test_a_later_format_is_refused(folder):
    (folder / "manifest.csv").write_text("image,object,format_version\na.png,x,2\n")
    with pytest.raises(InputError, match="later version"):
        read_manifest(folder)


@pytest.mark.parametrize(
    ("pattern", "name", "mask"),
    [
        ("{category}_{object}_{view}", "cat_07_left.png", "cat_mask.png"),
        ("{category}/{object}-{view}.png", "cat/07-left.png", "cat/mask.png"),
        ("{category}/img{object}_{view}_*", "set/cat/IMG07_left_v2.tif", "masks/cat.png"),
    ],
)
def test_a_pattern_gives_the_labels(make_images, pattern, name, mask):
    manifest = read_manifest(make_images(name, mask), pattern=pattern)
    assert sorted(rows(manifest)) == sorted(
        [[name, "cat", "07", "left", "object"], [mask, "cat", "", "", "mask"]]
    )


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{object}_{view}", "'big_cat_1.png' does not fit"),
        ("{category}_{thing}", "must hold {object}"),
        ("{object}{view}", "needs a separator"),
        ("{object}_*", "are both view '1' of object 'big'"),
        (None, "has no manifest.csv.*pattern"),
    ],
)
def test_names_are_never_split_by_guesswork(make_images, pattern, message):
    with pytest.raises(InputError, match=message):
        read_manifest(make_images("big_cat_1.png", "big_cat_2.png"), pattern=pattern)


def test_the_pattern_reads_our_own_names_as_the_manifest_does(rendered):
    found = read_manifest(rendered["path"][0].parent, pattern="{category}_{object}_{view}")
    columns = ["image", "category", "view", "role"]
    assert sorted(found[columns].to_numpy().tolist()) == sorted(rendered[columns].values.tolist())


def test_only_the_wanted_images_are_listed(folder):
    assert list(list_images(folder, only=["m", "x/A.png", "m.png"])) == ["a.png", "m.png"]
    with pytest.raises(UnmatchedError, match="'z' is not in") as caught:
        list_images(folder, only=["m", "z"])
    assert caught.value.position == 1


def test_two_images_with_one_name(make_images):
    folder = make_images("a.png", "A.jpg", "cats/1.png", "dogs/1.png")
    with pytest.raises(InputError, match=r"A\.jpg and .*a\.png are two images with one name"):
        list_images(folder)
    assert list(list_images(folder, only=["a.png"])) == ["a.png"]
    assert sorted(list_images(folder.glob("*/1.png"))) == ["cats/1.png", "dogs/1.png"]
