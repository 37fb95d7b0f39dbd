"""The colour behind transparent images, and the images that it would hide."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageColor

from lookalike.errors import InputError
from stimuli.images.files import BLACK, WHITE, Colour, fitted, laid_on, load_image, open_image

# A colour's name, "#808080", or its red, green and blue levels. None leaves the choice to us.
Background: TypeAlias = str | Sequence[int] | None

# A colour within this many levels of the background, out of 255, is the background's.
INVISIBLE_LEVELS = 8
MAX_NAMED = 10


def background_colour(background: Background) -> Colour | None:
    """Check a background as a user gives it.

    Args:
        background: A colour's name, "#808080", three levels from 0 to 255, or None.

    Returns:
        Its red, green and blue levels, or None for None.
    """
    if background is None:
        return None
    try:
        named = isinstance(background, str)
        levels = np.array(ImageColor.getcolor(str(background), "RGB") if named else background)
        red, green, blue = (range(256).index(level) for level in levels)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The background {background!r} is no colour. Give a name such as black, or #808080."
        ) from error
    return red, green, blue


def is_blank(image: Image.Image) -> bool:
    """A quick test that every image passes which has vanished into its background.

    Args:
        image: A result of `load_image`.

    Returns:
        Whether it is of one colour, or nearly.
    """
    return bool(np.ptp(np.array(image.getextrema()), axis=1).max() <= 2 * INVISIBLE_LEVELS)


def vanishes(image: Image.Image, background: Colour) -> bool:
    """Whether an image shows something, but only in the background's colour.

    Args:
        image: A result of `open_image`.
        background: The colour behind it.

    Returns:
        False for an opaque or an empty image, which are the same on any background.
    """
    if image.mode != "RGBA":
        return False
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() == 255 or alpha.max() == 0:
        return False
    # At its own greatest opacity, since a faint stimulus may be made by turning that down.
    weights = (alpha / alpha.max()).astype(np.float32)
    return all(
        (weights * np.abs(np.asarray(channel, np.int16) - level)).max() <= INVISIBLE_LEVELS
        for channel, level in zip(image.split(), background, strict=False)
    )


def refuse_vanishing(paths: Iterable[Path], background: Colour) -> None:
    """Refuse images that cannot be seen on a background, and name them.

    Args:
        paths: The images' files.
        background: The colour behind them.
    """
    if lost := [path for path in paths if vanishes(open_image(path, enough=1), background)]:
        raise _hidden(lost, "cannot be seen", background)


def refuse_merged(paths: Sequence[Path], background: Colour) -> None:
    """Refuse images that differ, but only in parts that have the background's colour.

    Args:
        paths: The files of images that are one picture on this background.
        background: The colour behind them.
    """
    if len({load_image(path, _opposite(background)).tobytes() for path in paths}) == 1:
        return
    if len({load_image(path, background).tobytes() for path in paths}) == 1:
        raise _hidden(paths, "differ, but are one picture", background)


def picture(
    path: str | Path, background: Background = None, *, side: int | None = None
) -> Image.Image:
    """An image for a figure.

    Args:
        path: The image's file.
        background: The colour behind it. By default it is white, or black if white would hide it.
        side: If given, the picture is padded to a square of this many pixels.

    Returns:
        An RGB image.
    """
    image = open_image(path, enough=side and 2 * side)
    ground = background_colour(background) or (BLACK if vanishes(image, WHITE) else WHITE)
    shown = laid_on(image, ground)
    return fitted(shown, (side, side), "lanczos", ground) if side else shown


def _opposite(background: Colour) -> Colour:
    return BLACK if sum(background) > 3 * 127 else WHITE


def _hidden(paths: Sequence[Path], fault: str, background: Colour) -> InputError:
    names = ", ".join(path.name for path in paths[:MAX_NAMED])
    more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
    return InputError(
        f"{paths[0].parent}: {names}{more} {fault} on the background {_name(background)}. Give "
        f"the colour that participants saw, as in --background {_name(_opposite(background))}."
    )


def _name(colour: Colour) -> str:
    return {WHITE: "white", BLACK: "black"}.get(colour, f"#{bytes(colour).hex()}")
