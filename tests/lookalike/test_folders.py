import pytest

from lookalike.errors import InputError
from lookalike.folders import check_claim, claimed

OUTPUTS = ["report.html"]


def test_a_command_that_wrote_nothing_gives_the_folder_up(tmp_path):
    with claimed(tmp_path, "first", OUTPUTS):
        pass
    for _ in range(2):
        with claimed(tmp_path, "second", OUTPUTS):
            (tmp_path / "report.html").write_text("second's")
    with pytest.raises(InputError, match=r"report\.html would be overwritten"):
        check_claim(tmp_path, "first", OUTPUTS)


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="is a file"):
        check_claim(tmp_path / "out", "first", OUTPUTS)
