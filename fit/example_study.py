"""The example study: simulated participants, whose drifts came from ResNet50's distances."""

from pathlib import Path

from stimuli.example_study import example_distance_files
from stimuli.front_ends import PAPER_FRONT_ENDS

EXAMPLE_TRIALS = Path(__file__).parent / "example" / "simulated_trials.csv.gz"


def demo_distance_files(*, all_front_ends: bool = False) -> dict[str, Path]:
    """The example's tables of the paper's front ends or, with `all_front_ends`, HMAX's too."""
    files = example_distance_files()
    return files if all_front_ends else {name: files[name] for name in PAPER_FRONT_ENDS}
