"""The releases that pip may choose on computers that the tests never run on."""

from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize(
    ("machine", "name", "version", "allowed"),
    [
        ("x86_64", "numba", "0.62.1", True),
        ("x86_64", "numba", "0.63.0", False),
        ("arm64", "numba", "0.63.0", True),
        ("x86_64", "cryptography", "48.0.1", True),
        ("x86_64", "cryptography", "49.0.0", False),
        ("arm64", "torch", "2.5.1", False),
        ("arm64", "torch", "2.6.0", True),
    ],
)
def test_a_mac_gets_releases_that_work_on_it(machine, name, version, allowed):
    setup = ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    lists = [setup["options"]["install_requires"], *setup["options.extras_require"].values()]
    lines = filter(None, "".join(lists).splitlines())
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    bounds = [
        found.specifier
        for found in map(Requirement, lines)
        if found.name == name and (found.marker is None or found.marker.evaluate(mac))
    ]
    assert all(version in bound for bound in bounds) == allowed
