"""The names that users' scripts import."""

import importlib

import pytest

import experiment


@pytest.mark.parametrize(
    ("path", "export"),
    [
        ("bids.export_bids", "export_bids"),
        ("convert_exports.convert_exports", "read_exports"),
        ("design.make_design", "make_design"),
        ("quality.summarise", "summarise"),
        ("roster.make_roster", "make_roster"),
        ("session.check_station", "check_station"),
        ("session.run_participant", "run_participant"),
        ("study.Study", "Study"),
        ("trials.read_trials", "read_trials"),
    ],
)
def test_a_published_module_path_leads_to_its_export(path, export):
    module, name = f"experiment.{path}".rsplit(".", 1)
    assert getattr(importlib.import_module(module), name) is getattr(experiment, export)
