import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike import files
from lookalike.errors import InputError
from lookalike.files import atomic_path, read_text, safe_name, write_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    ["Würfel", "é\n", 'name = "µ°±§"\n', "a;b\r\nÄÖÜß;1\r\n", "# coding: cp1252 é", "“x”", "a"],
)
def test_short_files_are_decoded_rightly(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_any_utf8_is_read_as_utf8(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == text


def test_one_accent_late_in_a_long_file(tmp_path):
    text = "x,1\n" * 50_000 + "é,1\n"
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.gz", gzip.compress(b"a,b\n" * 9)[:-6], "not a whole gzip file"),
        ("a.gz", b"a,b\n", "not a whole gzip file"),
        ("a.csv", b"\x81\x8d\x8f", "not text in a known encoding"),
        ("a.csv", b"x" * 101, "larger than the limit"),
        ("a.gz", gzip.compress(b"x" * 101), "larger than the limit"),
    ],
    ids=["cut gzip", "no gzip", "binary", "large", "large when unpacked"],
)
def test_unreadable_files_are_refused(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with atomic_path(path) as partial:
            partial.write_text("new")
            raise KeyboardInterrupt

    write_text(path := tmp_path / "new" / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_safe_names_stay_apart_and_inside_their_folder():
    texts = ["a", "A", "a/b", "a_b", "a b", "../a", "", "a" * 300, "a" * 301, "con", "語" * 90]
    names = [safe_name(text) for text in texts]
    assert len({name.casefold() for name in names}) == len(texts)
    assert not set("".join(names)) & set('/\\:. *?"<>|')
    assert max(len(name.encode()) for name in names) < 140
    assert "con" not in names
    assert safe_name("greeble1") == "greeble1"
