import pytest
from pydantic import Field, ValidationError

from lookalike.errors import InputError
from lookalike.settings import Settings


class Timing(Settings):
    deadline: float = Field(3.0, gt=0)


class Study(Settings):
    name: str = "x"
    timing: Timing = Timing()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_any_editor_overrides_the_defaults(tmp_path, encoding):
    (tmp_path / "s.toml").write_bytes('name = "Größe"\r\n'.encode(encoding))
    study = Study.read(tmp_path / "s.toml")
    assert (study.name, study.timing.deadline) == ("Größe", 3)
    with pytest.raises(ValidationError, match="frozen"):
        study.name = "y"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[timing]\ndeadlin = 2", "there is no setting 'timing.deadlin'"),
        ("name = 1\ntiming.deadline = 0", "name: .*string; timing.deadline: .*greater than 0"),
        ("timing.deadline = inf", "finite"),
        ("\ntiming.deadline = 2,5", "not valid TOML: .*line 2"),
    ],
)
def test_faults_name_the_file_and_the_key(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=f"s.toml.*{message}"):
        Study.read(tmp_path / "s.toml")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        Study.read(tmp_path / "s.toml")
