"""The study file: everything about the task that is the same at every station.

The defaults are the matching task of Annis and Palmeri.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from lookalike.settings import Settings

# These limits catch slips of the pen. 5 ms is one frame at 200 Hz.
MAX_TRIALS = 100_000
MIN_STUDY_MS, MAX_MS = 5, 60_000
CONTINUE_KEY, ESCAPE_KEY, CONFIRM_KEY = "space", "escape", "return"

# Whole numbers, so that 0.15, meant as seconds, is refused.
Milliseconds = Annotated[int, Field(ge=0, le=MAX_MS)]
KeyName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Channel = Annotated[int, Field(ge=0, le=255)]
# Settings as a dictionary, or as a TOML file's path.
Given = Mapping[str, Any] | str | Path


class SettingsWithPaths(Settings):
    """Settings that a user keeps in a TOML file, and that may name other files."""

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file.

        Args:
            path: The file. Any paths in it are relative to its folder.

        Returns:
            The checked settings.

        Example:
            >>> from pathlib import Path
            >>> from experiment import Study
            >>> _ = Path("study.toml").write_text("break_every = 60")
            >>> Study.read("study.toml")
            Study(break_every=60)
        """
        settings, folder = super().read(path), Path(path).parent
        paths = {name: folder / value for name, value in settings if isinstance(value, Path)}
        return settings.model_copy(update=paths)

    @classmethod
    def given(cls, settings: Self | Given) -> Self:
        """Take settings in any form that a function's argument may have.

        Args:
            settings: The settings themselves, a dictionary, or a TOML file.

        Returns:
            The checked settings.

        Example:
            >>> from experiment import Profile
            >>> Profile.given({"screen": 1})
            Profile(screen=1)
        """
        if isinstance(settings, str | Path):
            return cls.read(settings)
        return cls.checked(settings) if isinstance(settings, Mapping) else settings

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        # The defaults, with all their pages of text, would bury what the user chose.
        return self.model_dump(exclude_defaults=True).items()


class Timing(Settings):
    """How long each phase of a trial lasts. `deadline_ms` is the longest time to answer."""

    blank_ms: Milliseconds = 500
    fixation_ms: Milliseconds = 500
    study_ms: int = Field(default=150, ge=MIN_STUDY_MS, le=MAX_MS)
    mask_ms: Milliseconds = 500
    deadline_ms: int = Field(default=3000, ge=100, le=MAX_MS)
    feedback_ms: Milliseconds = 500


class ImageSettings(Settings):
    """How the images are shown. Sizes are those of an image's longer side."""

    unit: Literal["px", "deg"] = "px"
    size: float = Field(default=125, gt=0)
    different_size: float = Field(default=95, gt=0)
    background: tuple[Channel, Channel, Channel] = (255, 255, 255)
    # Without a mask, the screen is blank for `mask_ms`.
    mask: bool = True
    # For a folder without a manifest, such as "{category}_{object}_{view}".
    pattern: str | None = None

    @model_validator(mode="after")
    def _sizes_suit_the_unit(self) -> Self:
        smaller, larger = sorted([self.size, self.different_size])
        if self.unit == "deg" and larger > 60:
            raise ValueError("give both size and different_size in degrees, at most 60")
        if self.unit == "px" and smaller < 16:
            raise ValueError('sizes are at least 16 px. For degrees, set unit = "deg"')
        return self


class Keys(Settings):
    """The two response keys, by their labels."""

    same: KeyName = "j"
    different: KeyName = "k"

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        if len({self.same, self.different, ESCAPE_KEY, CONFIRM_KEY}) < 4:
            raise ValueError(f"choose two keys, other than {ESCAPE_KEY} and {CONFIRM_KEY}")
        return self


class Text(Settings):
    """What participants read. {same} and {different} stand for keys, {done} and {total} count."""

    # One screen each. The default depends on `Study.match`.
    instructions: str | tuple[str, ...] | None = None
    check_same: str = "Press the key for SAME: {same}"
    check_different: str = "Press the key for DIFFERENT: {different}"
    practice: str = "First, a few practice trials.\n\nPress the space bar to begin."
    start: str = (
        "The task starts now.\n\n{same} = same        {different} = different\n\n"
        "Press the space bar to begin."
    )
    rest: str = (
        "Take a short break. You have done {done} of {total} trials.\n\n"
        "{same} = same        {different} = different\n\nPress the space bar to go on."
    )
    closing: str = "That was the last trial. Thank you!\n\nPress the space bar to finish."
    wrong_key: str = (
        "The computer read that key as {pressed}.\nIf you pressed the right one, "
        "please call the experimenter."
    )
    confirm_stop: str = "Stop the experiment?\n\nEnter stops it. The space bar goes on."
    paused: str = (
        "The task is paused.\n\nClick on this screen, and then press the space bar.\n"
        "If nothing happens, please call the experimenter."
    )
    correct: str = "Correct"
    wrong: str = "Wrong"
    too_slow: str = "Too slow"


QUESTIONS = {
    "identity": "Are they the same object?",
    "category": "Are they of the same kind?",
}
INSTRUCTIONS = (
    "You will see one object briefly, and then a second one.\n\n"
    "{question} Ignore any change in viewpoint or size.\n\n"
    "Press {same} for SAME and {different} for DIFFERENT.\n"
    "Be as quick and as accurate as you can.\n\nPress the space bar to go on."
)


class Study(SettingsWithPaths):
    """The task's settings, as in a study file. The defaults are the task of Annis and Palmeri.

    A study displays only the settings that differ from the defaults. `model_dump()` gives all.

    Attributes:
        match: "identity" if "same" means one object, or "category" if it means two objects that
            share the manifest's `kind`.
        categories: One block each, in this order. By default, all that the manifest has.
        trials_per_category: The length of each block.
        vary: What may change from the study image to the test image.
        practice_trials: How many come first, from the first category.
        trial_list: A table of your own trials, in place of the balanced design.
        shuffle_trials: Give each participant their own order within blocks.
        shuffle_blocks: Give each participant their own order of blocks.
        break_every: The trials between breaks. With 0, breaks come only between blocks.
        feedback: When participants are told whether they were right.
        timing: The duration of each phase, in milliseconds.
        images: Their sizes, background and mask, and any pattern in their file names.
        keys: The keys for `same` and `different`.
        text: All that participants read.

    Example:
        >>> from experiment import Study
        >>> study = Study(trials_per_category=40, timing={"study_ms": 100})
        >>> study
        Study(trials_per_category=40, timing={'study_ms': 100})
        >>> study.timing.mask_ms
        500
    """

    match: Literal["identity", "category"] = "identity"
    categories: tuple[str, ...] | None = Field(default=None, min_length=1)
    trials_per_category: int = Field(default=180, ge=1, le=MAX_TRIALS)
    vary: tuple[Literal["viewpoint", "size"], ...] = ("viewpoint", "size")
    practice_trials: int = Field(default=6, ge=0, le=1000)
    trial_list: Path | None = None

    shuffle_trials: bool = False
    shuffle_blocks: bool = False
    break_every: int = Field(default=90, ge=0)
    feedback: Literal["never", "practice", "always"] = "never"

    timing: Timing = Timing()
    images: ImageSettings = ImageSettings()
    keys: Keys = Keys()
    text: Text = Text()

    @property
    def instructions(self) -> tuple[str, ...]:
        """The text of each screen of instructions: the user's, or the default for `match`."""
        pages = self.text.instructions
        if pages is None:
            pages = INSTRUCTIONS.replace("{question}", QUESTIONS[self.match])
        return tuple(page for page in ([pages] if isinstance(pages, str) else pages) if page)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.categories and len(set(self.categories)) < len(self.categories):
            raise ValueError("categories names one category twice")
        if self.trial_list is not None:
            for name in ("categories", "trials_per_category", "vary", "practice_trials"):
                if getattr(self, name) != Study.model_fields[name].default:
                    raise ValueError(f"{name} has no effect beside a trial_list. Remove one")
        elif "size" in self.vary and self.images.size == self.images.different_size:
            raise ValueError(
                'the two image sizes are equal. For one size, set vary = ["viewpoint"]'
            )
        return self
