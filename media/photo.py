"""Reads a photo as a `Frame`."""

import warnings
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from hemiflow.engine.errors import InputError
from hemiflow.media.decoder import is_flip_required
from hemiflow.media.frame import Frame, FrameGeometry, make_scaling_matrix

MAX_PIXELS = 210_000_000
MIN_DOWNSCALED_SIDE_PX = 2048
"""Large photos are downscaled, but their shorter side stays at least this long, to preserve facial detail."""

_FLIPPED_EXIF_ORIENTATIONS = (2, 4, 5, 7)
_BACKGROUND_RGB = (128, 128, 128)

register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def read_photo(path: Path, time: float = 0.0, is_mirrored: bool | None = None) -> Frame:
    """Return the photo at `path` as a frame at `time` seconds, with its EXIF orientation applied.

    Coordinates keep the original resolution even if the buffer is downscaled. `is_mirrored` specifies whether an
    image viewer displays the photo as a mirror image.

    Raises:
        InputError: The file is unreadable, is an animation, exceeds `MAX_PIXELS`, or has an EXIF flip while
            `is_mirrored` is None.
    """
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            if image.format in ("PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False):
                raise InputError(f"{path} is an animation, not a photo. Convert it to MP4.")
            original_size = image.size
            # Called only to validate: `is_mirrored` refers to the displayed image, which `exif_transpose` produces.
            is_flip_required(
                str(path),
                image.getexif().get(ExifTags.Base.Orientation) in _FLIPPED_EXIF_ORIENTATIONS,
                is_mirrored,
            )
            image.draft("RGB", (MIN_DOWNSCALED_SIDE_PX, MIN_DOWNSCALED_SIDE_PX))
            ImageOps.exif_transpose(image, in_place=True)
            rgb = np.asarray(_to_downscaled_rgb(image))
    except UnidentifiedImageError:
        raise InputError(f"{path} is {'not an image' if path.stat().st_size else 'empty'}.") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{path} exceeds the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    width, height = sorted(original_size, reverse=rgb.shape[1] > rgb.shape[0])
    full_geometry = FrameGeometry.from_buffer_size(width, height, is_flipped=bool(is_mirrored))
    image_to_buffer = (
        make_scaling_matrix(rgb.shape[1] / width, rgb.shape[0] / height) @ full_geometry.image_to_buffer
    )
    return Frame(time, FrameGeometry(full_geometry.width, full_geometry.height, image_to_buffer), (rgb,))


def _to_downscaled_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        image = Image.new("RGB", image.size, _BACKGROUND_RGB)
        image.paste(rgba, mask=rgba)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    downscale_factor = min(image.size) // MIN_DOWNSCALED_SIDE_PX
    return image.reduce(downscale_factor) if downscale_factor > 1 else image
