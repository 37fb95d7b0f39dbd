import pytest

from stimuli.images.names import UnmatchedError, match_names

KNOWN = ["cats/1.png", "dogs/1.png", "Würfel.JPG", "a.b.tif", "twin.png", "twin.jpg"]


@pytest.mark.parametrize(
    ("name", "position"),
    [
        ("dogs/1.png", 1),
        ("dogs/1", 1),
        ("C:\\study\\Cats\\1.PNG", 0),
        ("./stimuli/wu\N{COMBINING DIAERESIS}rfel", 2),
        ("a.b", 3),
        ("old/twin.jpg", 5),
    ],
)
def test_a_name_matches_with_or_without_folder_and_extension(name, position):
    assert match_names([name, "a.b.tif", name], KNOWN, "here").tolist() == [position, 3, position]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("1.png", "could be 'cats/1.png' or 'dogs/1.png' in here"),
        ("twin", "could be 'twin.png' or 'twin.jpg'"),
        ("birds/1.png", "'birds/1.png' is not in here"),
        ("a", "is not in"),
    ],
)
def test_a_name_without_one_match_is_refused_with_its_position(name, message):
    with pytest.raises(UnmatchedError, match=message) as caught:
        match_names(["a.b", "a.b", name], KNOWN, "here")
    assert caught.value.position == 2


def test_images_of_two_folders_never_become_one():
    with pytest.raises(UnmatchedError, match="both match"):
        match_names(["cats/1.png", "dogs/1.png"], ["1.png"], "here")
