import pytest

from experiment.trials import read_trials
from fit.design.inputs import ModelSet, checked_distances
from fit.design.options import FitOptions
from fit.design.prepared import Prepared
from fit.design.variables import with_images


@pytest.fixture(scope="session")
def problem_of():
    """Build a declared model, or one of the paper's by name, without fitting it."""

    def build(trials, model, distances=None, image_table=None, **settings):
        table = with_images(read_trials(trials, any_task=True), image_table)
        choice = model if isinstance(model, str) else {"mine": model}
        models, options = ModelSet.choose(choice, with_baseline=False), FitOptions(**settings)
        study = Prepared.of(table, [table["category"].iloc[0]], options)
        return study.problems(models, checked_distances(models, distances or {}, table), options)[0]

    return build
