"""The command that checks a station, with no participant."""

from experiment.run import DataFolder, StationFile, Stimuli, StudyFile
from lookalike.command import run


def command(
    stimuli: Stimuli, out: DataFolder, study: StudyFile = None, station: StationFile = None
) -> None:
    """Check the screen, keyboard, images and data folder, as each run does before it starts."""
    from experiment.session import check_station

    found = check_station(stimuli, out, study=study, profile=station)
    frames = ", ".join(f"{phase} {count}" for phase, count in found["frames"].items())
    print("Screen: {} x {} px at {:.2f} Hz".format(*found["size_px"], found["measured_hz"]))
    print(f"Frames: {frames}")
    print("Images: {same} px, and {different} px at the different size".format(**found["image_px"]))
    print(f"Keyboard backend: {found['keyboard_backend']}")
    print("This station is ready.")


if __name__ == "__main__":
    run(command)
