"""The one place that finds and opens images, so that people and networks see the same picture."""

import math
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from lookalike.errors import InputError
from lookalike.tables import clean_text
from stimuli.images.names import EXTENSION
from stimuli.images.tiff import grey_scale, refuse_misread

Colour = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
# Below the 89 megapixels at which Pillow warns of a decompression bomb.
MAX_PIXELS = 80_000_000
# What makes a picture upright, for each EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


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

    Args:
        path: The image's file.
        background: The red, green and blue levels behind it.
        enough: A JPEG may come smaller, which is much quicker, if its longer side keeps this
            many pixels.

    Returns:
        The picture as it is shown.
    """
    return laid_on(open_image(path, enough=enough), background)


def open_image(path: str | Path, *, enough: int | None = None) -> Image.Image:
    """An upright 8-bit image that keeps its transparency.

    Args:
        path: The image's file.
        enough: As in `load_image`.

    Returns:
        An RGBA image if the file has transparency, or else an RGB one.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such image.")
    try:
        # Given a name and not a stream, Pillow scrambles an uncompressed TIFF that is on its side.
        with Path(path).open("rb") as stream, Image.open(stream, formats=FORMATS) as file:
            _refuse_unusable(file, path)
            if enough:
                _decode_smaller(file, enough)
            image = _upright(file)
            if image.mode.startswith(("I", "F")):
                image = _to_eight_bits(image, path, *grey_scale(file))
            return image.convert("RGBA" if image.has_transparency_data else "RGB")
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(
            f"{path} is not a readable image ({cause}). Save it again as PNG, or remove it."
        ) from error


def laid_on(image: Image.Image, background: Colour) -> Image.Image:
    """An RGB image, in which `background` shows through any transparent areas."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    canvas = Image.new("RGBA", image.size, background)
    return Image.alpha_composite(canvas, image.convert("RGBA")).convert("RGB")


def fitted(
    image: Image.Image, size: tuple[int, int], interpolation: str, background: Colour
) -> Image.Image:
    """The whole image at this size, padded where it would otherwise be cropped or stretched.

    `size` and `interpolation` are as in `contained`, and `background` is the padding's colour.
    """
    return ImageOps.pad(contained(image, size, interpolation), size, color=background)


def contained(image: Image.Image, size: tuple[int, int], interpolation: str) -> Image.Image:
    """The image as large as fits. Unlike in Pillow's `contain`, a thin one keeps a pixel.

    Args:
        image: The image to resize.
        size: The greatest width and height.
        interpolation: The name of one of Pillow's filters, such as "bicubic".

    Returns:
        An image of the same proportions.
    """
    width = min(size[0], max(1, round(image.width / image.height * size[1])))
    height = min(size[1], max(1, round(image.height / image.width * size[0])))
    return image.resize((width, height), Image.Resampling[interpolation.upper()])


def _upright(file: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails if any of them is odd."""
    # Loading turns a TIFF, and removes its orientation.
    file.load()
    turn = TURNS.get(file.getexif().get(ExifTags.Base.Orientation, 1))
    return file if turn is None else file.transpose(turn)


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
    refuse_misread(file, path)


def _decode_smaller(file: Image.Image, enough: int) -> None:
    """Only by a factor that divides both sides, since any other would stretch the picture."""
    factor = math.gcd(*file.size, 8)
    while factor > 1 and max(file.size) < enough * factor:
        factor //= 2
    file.draft(None, (file.width // factor, file.height // factor))


def _to_eight_bits(image: Image.Image, path: str | Path, white: int, inverted: bool) -> Image.Image:
    """Rescale deep grey levels, which Pillow's own conversion would clip to white."""
    levels = np.asarray(image)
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
