"""The user's own pictures, such as a CT image."""

import io

import numpy as np
from PIL import Image, ImageOps

from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.data.errors import InputError

MAX_BYTES = 30 * 2**20
MAX_PIXELS = 60_000_000
_LONGEST_SIDE = 2000
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


def exhibit(content: bytes) -> Exhibit:
    """Only the pixels are kept, as a file's name and metadata can name the patient."""
    too_large = InputError(
        f"A picture can have {MAX_BYTES // 2**20} MB and {MAX_PIXELS // 10**6} million pixels at most."
    )
    try:
        opened = Image.open(io.BytesIO(content), formats=_FORMATS)
        if len(content) > MAX_BYTES or opened.width * opened.height > MAX_PIXELS:
            raise too_large
        image = _in_eight_bits(ImageOps.exif_transpose(opened))
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError, SyntaxError:
        raise InputError(
            "That file is not a PNG, JPEG, TIFF, BMP, GIF or WebP picture, or it is damaged. "
            "Save a DICOM image as PNG from its viewer first."
        ) from None
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    pixels = Image.new("RGB", image.size, "white")
    pixels.paste(image, mask=image.getchannel("A"))
    pixels.save(file := io.BytesIO(), "PNG")
    return Exhibit(kind="picture", name="Picture", png=file.getvalue())


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Scanners write 12 or 16 bits, which a plain conversion would turn white."""
    if image.mode.startswith(("I", "F")):
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
        image = Image.fromarray((255 * (levels - levels.min()) / (np.ptp(levels) or 1)).astype(np.uint8))
    return image.convert("RGBA")
