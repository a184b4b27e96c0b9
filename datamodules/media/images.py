"""Still images, whatever their mode and orientation on disk."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from components.errors import InputError
from datamodules.limits import MAX_IMAGE_PIXELS
from datamodules.reading import reading

# Pillow also claims MPEG files, which it cannot decode, and EPS files, for which it starts another program.
FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"is {width}x{height}; the limit is {MAX_IMAGE_PIXELS:,} pixels")


def read_image(path: Path) -> Image.Image:
    """The upright image as sRGB with alpha. Its colour is composited on white, so nothing under alpha 0 survives."""
    with _opened(path) as image:
        if image is None:
            raise InputError(f"is not an image in one of the formats {', '.join(FORMATS)}")
        return on_white(_in_srgb(ImageOps.exif_transpose(image)))


def read_labels(path: Path) -> np.ndarray:
    """A mask image as uint8 [h, w, 3], black wherever it is transparent. Small 16-bit labels stay above zero."""
    with _opened(path) as image:
        if image is None:
            raise InputError("is not an image")
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):
            image = Image.fromarray(np.asarray(image).clip(0, 255).astype(np.uint8))
        pixels = np.asarray(image.convert("RGBA"))
        return pixels[..., :3] * (pixels[..., 3:] > 127)


def is_still(path: Path) -> bool:
    """Whether the file is one image. Phones put previews and depth maps in a JPEG, which make it no animation."""
    with _opened(path) as image:
        return image is not None and not (image.format in ANIMATED and getattr(image, "is_animated", False))


def on_white(rgba: Image.Image) -> Image.Image:
    flat = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba)
    flat.putalpha(rgba.getchannel("A"))
    return flat


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image | None]:
    failures = (ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)
    with reading(path, "an image", *failures), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower
        Image.init()
        try:
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
        except UnidentifiedImageError:
            yield None
        else:
            check_pixels(*image.size)
            yield image


def _in_srgb(image: Image.Image) -> Image.Image:
    """A profile that is damaged, or is for other channels, is passed over, as browsers do."""
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            own_channels = image.mode in ("CMYK", "L") and not image.has_transparency_data
            source, mode = (image, "RGB") if own_channels else (_rgba(image), "RGBA")
            target = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(source, io.BytesIO(profile), target, outputMode=mode) or image
    return _rgba(image)


def _rgba(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit and floating-point grey, where it should scale them."""
    if not image.mode.startswith(("I", "F")):
        return image.convert("RGBA")
    values = np.nan_to_num(np.asarray(image))
    white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
    grey = (values * (255 / white)).round().clip(0, 255)
    alpha = np.where(values == image.info.get("transparency"), 0, 255)
    return Image.fromarray(np.stack([grey, grey, grey, alpha], axis=-1).astype(np.uint8))
