"""Converts a decoder's YUV values to the SDR RGB on which the face models were trained."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# Color spaces and transfer functions are identified by their ITU-T H.273 code points, as in FFmpeg.
_RED_BLUE_WEIGHTS_BY_COLOR_SPACE = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601_RED_BLUE_WEIGHTS = (0.299, 0.114)
_TRANSFER_PQ = 16
_TRANSFER_HLG = 18
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@dataclass(frozen=True)
class ColorFormat:
    """The color space, value range and transfer function of a YUV stream."""

    color_space: int = 0
    is_full_range: bool = False
    transfer_function: int = 0

    def to_rgb(self, yuv: Pixels) -> Pixels:
        """Convert `yuv`, shape (height, width, 3), to RGB. HDR (PQ or HLG) is clipped to SDR BT.709."""
        rgb = cv2.transform(yuv, _build_yuv_to_rgb_matrix(self.color_space, self.is_full_range))
        if self.transfer_function in (_TRANSFER_PQ, _TRANSFER_HLG):
            linear_rgb = cv2.transform(
                cv2.LUT(rgb, _build_eotf_table(self.transfer_function)), _BT2020_TO_BT709
            )
            rgb = cv2.convertScaleAbs(cv2.pow(np.clip(linear_rgb, 0, 1), 1 / 2.4), alpha=255)
        return np.asarray(rgb, np.uint8)


@cache
def _build_yuv_to_rgb_matrix(color_space: int, is_full_range: bool) -> NDArray[np.float32]:
    """Return the 3 x 4 affine transform from 8-bit YUV to RGB."""
    red_weight, blue_weight = _RED_BLUE_WEIGHTS_BY_COLOR_SPACE.get(color_space, _BT601_RED_BLUE_WEIGHTS)
    green_weight = 1 - red_weight - blue_weight
    u_scale, v_scale = 2 * (1 - blue_weight), 2 * (1 - red_weight)
    matrix = np.array(
        [
            [1, 0, v_scale],
            [1, -u_scale * blue_weight / green_weight, -v_scale * red_weight / green_weight],
            [1, u_scale, 0],
        ]
    )
    if not is_full_range:
        matrix *= [255 / 219, 255 / 224, 255 / 224]
    black_level = np.array([0 if is_full_range else 16, 128, 128])
    return np.column_stack([matrix, -matrix @ black_level]).astype(np.float32)


@cache
def _build_eotf_table(transfer_function: int) -> NDArray[np.float32]:
    """Return the linear luminance of each 8-bit code, where 1 is reference white, 203 nits (BT.2100, BT.2408)."""
    signal = np.linspace(0, 1, 256)
    if transfer_function == _TRANSFER_PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.1593017578
        )
    else:
        log_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, log_segment) ** 1.2
    return np.asarray(nits / 203, np.float32)
