"""Renders an expression and a head pose as an image."""

from math import ceil, cos, radians, sin

import cv2
import numpy as np

from hemiflow.face.simulation import anatomy
from hemiflow.face.simulation.appearance import Appearance
from hemiflow.face.simulation.canvas import Canvas, FloatField, to_color_planes
from hemiflow.face.simulation.depth_map import DepthMap
from hemiflow.face.simulation.expression import FRONTAL_POSE, RESTING_EXPRESSION, Expression, Half, Pose
from hemiflow.face.simulation.eyes import EyeLayer
from hemiflow.face.simulation.mouth import MouthLayer
from hemiflow.face.simulation.static_layer import draw_static_layer
from hemiflow.media.color import Pixels

MIN_VIEW_WIDTH_MM = 230.0
MIN_VIEW_HEIGHT_MM = 340.0
VIEW_CENTER_Y_MM = -30.0
ROLL_AXIS_Y_MM = -150.0
OVERSAMPLING_FACTOR = 1.25
"""The frontal image has a higher resolution than the output, because the warp blurs it."""
WARP_GRID_SPACING_MM = 5.5
"""The inverse warp is solved on a grid with this spacing, and interpolated between its points."""
FACE_BOUNDS_MM = (-66, 66, -102, 58)
"""The box (x0, x1, y0, y1) that is redrawn for each expression."""


class Renderer:
    """Draws the frontal image once, redraws the face when the expression changes, and warps it for each output.

    It caches the last expression, so it is not thread-safe.

    Args:
        seed: Selects the appearance.
        size: The width and height of the output, in pixels.

    Raises:
        ValueError: If a dimension of `size` is below 64.
    """

    def __init__(self, seed: int = 0, size: tuple[int, int] = (640, 480)) -> None:
        if min(size) < 64:
            raise ValueError(f"size must be at least 64 pixels in both dimensions, not {size[0]} x {size[1]}")
        self.size = size
        self.appearance = appearance = Appearance.from_seed(seed)
        self.pixels_per_mm = min(size[0] / MIN_VIEW_WIDTH_MM, size[1] / MIN_VIEW_HEIGHT_MM)
        rng = np.random.default_rng(seed)
        self._canvas = canvas = draw_static_layer(
            appearance, 1 / max(OVERSAMPLING_FACTOR * self.pixels_per_mm, 1), rng
        )
        self._frontal_image = _apply_lighting(canvas, appearance)
        self._face = canvas.get_roi_view(*FACE_BOUNDS_MM)
        self._static_face = self._face.rgb.copy()
        self._eyes = {sign: EyeLayer(self._face.get_side_view(sign), appearance, rng) for sign in (1, -1)}
        self._mouth = MouthLayer(self._face, appearance, rng)
        self._depth_map = DepthMap(appearance)
        self._drawn_expression: Expression | None = None
        self._grid_step_px = step_px = max(2, round(WARP_GRID_SPACING_MM * self.pixels_per_mm))
        # One extra cell on each side keeps the interpolation linear up to the image's border.
        columns, rows = ((np.arange(-1, ceil(length / step_px) + 1) + 0.5) * step_px - 0.5 for length in size)
        self._grid = np.dstack(np.meshgrid(columns, rows)).astype(np.float32)

    def picture(self, expression: Expression = RESTING_EXPRESSION, pose: Pose = FRONTAL_POSE) -> Pixels:
        """Return `expression` at `pose` as an unmirrored, noise-free RGB image of shape (height, width, 3)."""
        self._draw_expression(expression)
        image_to_mm = cv2.invertAffineTransform(self._compute_image_transform(pose))
        warped_points = np.asarray(cv2.transform(self._grid, image_to_mm), np.float32)
        points = self._depth_map.unwarp_points(
            warped_points, self._depth_map.compute_displacement_field(expression, pose)
        )
        step_px, (width, height) = self._grid_step_px, self.size
        source_coordinates = cv2.resize(
            self._canvas.to_pixels(points).astype(np.float32), None, fx=step_px, fy=step_px
        )
        source_coordinates = source_coordinates[step_px : step_px + height, step_px : step_px + width]
        warped = cv2.remap(
            self._frontal_image, source_coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return np.asarray(warped, np.uint8)

    def truth(
        self, expression: Expression = RESTING_EXPRESSION, pose: Pose = FRONTAL_POSE
    ) -> dict[str, float]:
        """Return the ground-truth measures of `expression` and `pose` by channel name, in mm and degrees."""
        angles = {"head_yaw_deg": pose.yaw, "head_pitch_deg": pose.pitch, "head_roll_deg": pose.roll}
        return anatomy.compute_measures(self.appearance, expression) | angles

    def landmarks(self, expression: Expression = RESTING_EXPRESSION, pose: Pose = FRONTAL_POSE) -> FloatField:
        """Return the ground-truth landmarks of `expression` at `pose`, with shape (68, 2), in pixels."""
        points = anatomy.compute_landmarks(self.appearance, expression).astype(np.float32)[None]
        warped_points = self._depth_map.warp_points(
            points, self._depth_map.compute_displacement_field(expression, pose)
        )
        return np.asarray(cv2.transform(warped_points, self._compute_image_transform(pose))[0], np.float64)

    def lids_apart(self, gap_mm: float) -> Half:
        """Return a resting side with an eye gap of `gap_mm`. Raises ValueError outside 0 to the resting gap."""
        if not 0 <= gap_mm <= self.appearance.eye_gap:
            raise ValueError(f"gap_mm must be from 0 to {self.appearance.eye_gap:.1f} mm, not {gap_mm} mm")
        return Half(eye_closure=1 - gap_mm / self.appearance.eye_gap)

    def _draw_expression(self, expression: Expression) -> None:
        if expression == self._drawn_expression:
            return
        self._face.rgb[...] = self._static_face
        self._mouth.draw_expression(expression)
        for sign, eye in self._eyes.items():
            eye.draw_expression(expression.get_half(sign))
        self._frontal_image[self._canvas.get_roi_slices(*FACE_BOUNDS_MM)] = _apply_lighting(
            self._face, self.appearance
        )
        self._drawn_expression = expression

    def _compute_image_transform(self, pose: Pose) -> FloatField:
        """Return the (2, 3) affine transform from mm to pixels, for an orthographic camera."""
        roll, scale = radians(pose.roll), self.pixels_per_mm / pose.distance
        rotation = np.array([[cos(roll), sin(roll)], [-sin(roll), cos(roll)]])
        translation = rotation @ (0, -ROLL_AXIS_Y_MM) + (pose.x, pose.y + ROLL_AXIS_Y_MM - VIEW_CENTER_Y_MM)
        matrix: FloatField = np.column_stack([rotation, translation]) * [[scale], [-scale]]
        matrix[:, 2] += (np.array(self.size) - 1) / 2
        return matrix


def _apply_lighting(canvas: Canvas, appearance: Appearance) -> Pixels:
    """Return `canvas` under the lighting of `appearance`, as 8-bit RGB."""
    light_color = appearance.brightness * to_color_planes((1 + appearance.warmth, 1, 1 - appearance.warmth))
    illuminated = canvas.rgb * (light_color * (1 + appearance.light_gradient * np.tanh(canvas.x / 90)))
    return np.asarray(cv2.merge([cv2.convertScaleAbs(plane) for plane in illuminated]), np.uint8)
