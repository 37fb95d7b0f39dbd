import hashlib

import numpy as np

from lookalike import __version__
from lookalike.provenance import file_hash, value_hash, versions


def test_a_file_hash_is_sha256(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert file_hash(tmp_path / "a") == hashlib.sha256(b"abc").hexdigest()


def test_a_value_hash_ignores_only_the_order_of_keys():
    assert value_hash({"a": 1, "b": [1, 2]}) == value_hash({"b": [1, 2], "a": 1})
    assert len({value_hash(value) for value in ([1, 2], [2, 1], ["1", 2], {"1": 2})}) == 4


def test_versions():
    found = versions("numpy")
    assert list(found) == ["lookalike", "python", "numpy"]
    assert (found["lookalike"], found["numpy"]) == (__version__, np.__version__)
