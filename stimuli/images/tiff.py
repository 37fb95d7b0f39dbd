"""What a TIFF's tags say about its levels, where Pillow does not heed them."""

from pathlib import Path

from PIL import Image
from PIL import TiffImagePlugin as tiff

from lookalike.errors import InputError

# Values of the tags for the photometric interpretation, planar configuration and sample format.
WHITE_IS_ZERO, YCBCR = 0, 6
IN_PLANES = 2
SIGNED = 2


def refuse_misread(file: Image.Image, path: str | Path) -> None:
    """Refuse the layouts that Pillow decodes to a wrong picture, with no error.

    Args:
        file: An image as Pillow has opened it. Any but a TIFF passes.
        path: Its file, for the message.
    """
    if not isinstance(file, tiff.TiffImageFile):
        return
    tags, raw = file.tag_v2, file.info["compression"] == "raw"
    bits = max(tags.get(tiff.BITSPERSAMPLE, (1,)))
    colours = tags.get(tiff.PHOTOMETRIC_INTERPRETATION)
    # Uncompressed planes are all taken for plain bytes, and a plane of alpha beside grey is lost.
    planes_fail = file.mode in ("LA", "PA") or (raw and (bits != 8 or colours == WHITE_IS_ZERO))
    faults = {
        "its channels in separate planes": tags.get(tiff.PLANAR_CONFIGURATION) == IN_PLANES
        and planes_fail,
        "signed 8-bit levels": bits == 8 and SIGNED in tags.get(tiff.SAMPLEFORMAT, ()),
        "uncompressed YCbCr colours": raw and colours == YCBCR and file.mode == "RGB",
        "compressed big-endian levels": not raw
        and tags.prefix == tiff.MM
        and file.mode in ("I", "F"),
    }
    for layout, found in faults.items():
        if found:
            raise InputError(f"{path} is a TIFF with {layout}, which is not read. Save it as PNG.")


def grey_scale(file: Image.Image) -> tuple[int, bool]:
    """The scale of a grey image of more than 8 bits.

    Args:
        file: An image of any format, as Pillow has opened it.

    Returns:
        The top of its range of levels, and whether that is black.
    """
    tags = getattr(file, "tag_v2", {})
    bits = min(*tags.get(tiff.BITSPERSAMPLE, (16,)), 16)
    inverted = tags.get(tiff.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO
    return 1 if file.mode == "F" else 2**bits - 1, inverted
