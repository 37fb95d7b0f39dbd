"""The example study: simulated participants, whose drifts came from ResNet50's distances."""

from pathlib import Path

from stimuli.example_study import example_distance_files

EXAMPLE_TRIALS = Path(__file__).parent / "example" / "simulated_trials.csv.gz"
PAPER_FRONT_ENDS = ("vgg16", "resnet50", "inception_v3", "pixels")


def demo_distance_files(*, all_front_ends: bool = False) -> dict[str, Path]:
    files = example_distance_files()
    return files if all_front_ends else {name: files[name] for name in PAPER_FRONT_ENDS}
