"""The one place that finds and opens images, so that people and networks see the same picture."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lookalike.errors import InputError
from lookalike.tables import clean_text
from stimuli.names import EXTENSION

Colour = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
MAX_PIXELS = 80_000_000
PHOTOMETRIC_TAG, WHITE_IS_ZERO = 262, 0


def find_images(folder: Path) -> dict[str, Path]:
    """The images in a folder and its subfolders, by relative name. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder.")
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        relative = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in relative.parts)
        if EXTENSION.search(path.name) and not hidden and not path.is_dir():
            name = clean_text(relative.as_posix())
            if found.setdefault(name, path) != path:
                raise InputError(f"{path} and {found[name]} have one name. Rename one of them.")
    if not found:
        raise InputError(f"{folder}: the folder has no PNG, JPEG or TIFF images.")
    return found


def load_image(
    path: str | Path, background: Colour = WHITE, *, enough: int | None = None
) -> Image.Image:
    """An upright 8-bit RGB image, with any transparent areas laid on `background`.

    A JPEG may come smaller, which is much quicker, if its longer side keeps `enough` pixels.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such image.")
    try:
        # Given a name and not a stream, Pillow scrambles an uncompressed TIFF that is on its side.
        with Path(path).open("rb") as stream, Image.open(stream, formats=FORMATS) as file:
            _refuse_unusable(file, path)
            if enough:
                _decode_smaller(file, enough)
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith(("I", "F")):
                inverted = getattr(file, "tag_v2", {}).get(PHOTOMETRIC_TAG) == WHITE_IS_ZERO
                image = _to_eight_bits(image, path, inverted=inverted and image.mode != "F")
            return laid_on(image, background)
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            f"{path} is not a readable image ({cause}). Save it again as PNG, or remove it."
        ) from error


def laid_on(image: Image.Image, background: Colour) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    canvas = Image.new("RGBA", image.size, background)
    return Image.alpha_composite(canvas, image.convert("RGBA")).convert("RGB")


def fitted(
    image: Image.Image, size: tuple[int, int], interpolation: str, background: Colour
) -> Image.Image:
    """The whole image at this size, padded where it would otherwise be cropped or stretched."""
    return ImageOps.pad(image, size, Image.Resampling[interpolation.upper()], background)


def _refuse_unusable(file: Image.Image, path: str | Path) -> None:
    if file.width * file.height > MAX_PIXELS:
        raise InputError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels. Shrink it.")
    # A phone's JPEG may carry a depth map, and a TIFF a thumbnail. Neither is a second picture.
    if file.format != "MPO" and getattr(file, "is_animated", False):
        size = file.size
        file.seek(1)
        if file.size == size:
            raise InputError(f"{path} holds several pictures. Save each as a file of its own.")
        file.seek(0)


def _decode_smaller(file: Image.Image, enough: int) -> None:
    """Only by a factor that divides both sides, since any other would stretch the picture."""
    factor = math.gcd(*file.size, 8)
    while factor > 1 and max(file.size) < enough * factor:
        factor //= 2
    file.draft(None, (file.width // factor, file.height // factor))


def _to_eight_bits(image: Image.Image, path: str | Path, *, inverted: bool) -> Image.Image:
    """Rescale deep grey levels, which Pillow's own conversion would clip to white."""
    levels, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not (levels.min() >= 0 and levels.max() <= white):
        raise InputError(
            f"{path}: its grey levels run from {levels.min():g} to {levels.max():g}, "
            f"outside 0 to {white}. Save it as an 8-bit or 16-bit PNG."
        )
    scaled = np.rint(levels * (255 / white)).astype(np.uint8)
    grey = Image.fromarray(255 - scaled if inverted else scaled)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]).convert("L"))
    return grey
