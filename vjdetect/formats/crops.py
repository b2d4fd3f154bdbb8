"""Detected objects cut out of their picture."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError, OptionError, require_number
from .drawing import corners
from .images import ImageLike, has_transparency, is_array, read_image
from .results import Detection, largest_only, list_detections

# A face's box ends at the forehead and at the chin's top. This much more holds the whole head.
DEFAULT_MARGIN = 0.4
MAX_MARGIN = 5
MAX_SIDE = 10_000
NO_LANDMARKS = "needs a model that gives landmarks, such as default"


@dataclass(frozen=True)
class Framing:
    """How a crop lies around its box. The fields are the arguments of `crop`."""

    margin: float = DEFAULT_MARGIN
    size: tuple[int, int] | None = None
    align: bool = False

    def __post_init__(self) -> None:
        require_number("the crop margin", self.margin, 0, MAX_MARGIN)
        if self.size is not None:
            if not isinstance(self.size, tuple | list) or len(self.size) != 2:
                raise OptionError(f"the crop size must be (width, height), not {self.size!r}")
            for side in self.size:
                require_number("a side of the crop size", side, 1, MAX_SIDE, whole=True)


def crop(
    image: ImageLike,
    detections: Any,
    *,
    margin: float = DEFAULT_MARGIN,
    size: tuple[int, int] | None = None,
    align: bool = False,
    largest: bool = False,
    bgr: bool = False,
) -> list[Image.Image]:
    """Cut each detected object out of a picture, upright, as `vjdetect detect --crop` does.

    Args:
        image: The picture that was searched, in any form that `Detector.detect` takes.
        detections: What `Detector.detect` or `Tracker.update` returned for it.
        margin: The room added on every side, as a share of the box's width and height.
            The default holds a whole head, and 0 gives the box alone.
        size: The (width, height) of every crop. The region is widened to that shape and
            scaled, so nothing is squashed. By default a crop keeps the picture's own scale.
        align: Turn each face so that its eyes are level. The model must give landmarks.
        largest: Cut out only the object with the largest box.
        bgr: Whether an array's channels are in OpenCV's order. The crops are always RGB.

    Returns:
        A Pillow image for each detection, in their order, with the picture's transparency
        and colour profile.
    """
    framing = Framing(margin, size, align)
    if not hasattr(detections, "boxes"):
        raise InputError(f"crop takes Detections or Tracks, not {type(detections).__name__}")
    listed = list_detections(detections)
    if align and not detections.landmarks.shape[1]:
        raise OptionError(f"align {NO_LANDMARKS}")
    decoded = read_image(image, alpha=True)
    pixels, reverse = decoded.pixels, bgr and is_array(image)
    if listed and not pixels.size:
        raise InputError("the picture to crop is empty")
    if pixels.shape[2:] in ((2,), (4,)) and not has_transparency(pixels):
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    if reverse and pixels.shape[2:] in ((3,), (4,)):
        pixels = pixels[..., ::-1] if pixels.shape[2] == 3 else pixels[..., [2, 1, 0, 3]]
    chosen = largest_only(listed) if largest else listed
    return [with_profile(cut_out(pixels, each, framing), decoded.profile) for each in chosen]


def cut_out(pixels: np.ndarray, detection: Detection, framing: Framing) -> Image.Image:
    """One crop from uint8 pixels."""
    box = np.array([detection.width, detection.height]).clip(1)
    centre = box / 2 + (detection.x, detection.y)
    extent = box * (1 + 2 * framing.margin)
    if framing.size:
        extent = np.multiply(framing.size, (extent / framing.size).max())
    aligns = framing.align and detection.landmarks
    if aligns or detection.angle:
        # Turning costs the most, so a region that will end up small is first reduced.
        step = max(1, int(extent[0] / framing.size[0] / 1.5)) if framing.size else 1
        angle = _eye_angle(detection) if aligns else detection.angle
        cut = _turned(pixels, centre, extent, angle, step)
    else:
        whole = np.array(pixels.shape[1::-1])
        if framing.size:  # The shape is fixed, so the region shrinks and moves to stay inside.
            extent *= max(min(1, *whole / extent), *box / extent)
            room = (whole - extent) / 2
            centre = whole / 2 + (centre - whole / 2).clip(-room.clip(0), room.clip(0))
        start = np.rint(centre - extent / 2).astype(int)
        end = start + np.rint(extent).astype(int).clip(1)
        if not framing.size:
            start = start.clip(0, whole - 1)
            end = end.clip(start + 1, whole)
        cut = _region(pixels, start, end)
    if framing.size is None:
        return cut
    return cut.resize(framing.size, Image.Resampling.LANCZOS, reducing_gap=3)


def with_profile(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """Attach a colour profile, unless it describes other channels, as a CMYK original's does."""
    if profile and profile[16:20] == (b"RGB " if picture.mode.startswith("RGB") else b"GRAY"):
        picture.info["icc_profile"] = profile
    return picture


def _eye_angle(detection: Detection) -> float:
    """The slope of the eyes in degrees, taken the way round that is nearer the box's angle."""
    (left_x, left_y), (right_x, right_y) = detection.landmarks[:2]
    slope = math.degrees(math.atan2(left_y - right_y, right_x - left_x))
    return detection.angle + (slope - detection.angle + 90) % 180 - 90


def _turned(
    pixels: np.ndarray, centre: np.ndarray, extent: np.ndarray, angle: float, step: int
) -> Image.Image:
    (x, y), (width, height) = centre - extent / 2, extent
    quad = corners(Detection(x, y, width, height, 0, angle))[[0, 3, 2, 1]]
    start, end = np.floor(quad.min(0)).astype(int), np.ceil(quad.max(0)).astype(int)
    start, end = start - 2 * step, end + 2 * step
    region = _region(pixels, start, end).reduce(step)
    return region.transform(
        (round(width / step), round(height / step)),
        Image.Transform.QUAD,
        ((quad - start) / step).ravel().tolist(),
        Image.Resampling.BICUBIC,
    )


def _region(pixels: np.ndarray, start: np.ndarray, end: np.ndarray) -> Image.Image:
    """From one x and y up to another, repeating the outermost pixels past the picture's edge."""
    whole = np.array(pixels.shape[1::-1])
    first = start.clip(0, whole - 1)
    stop = end.clip(first + 1, whole)
    missing = (end - start) - (stop - first)
    before = (first - start).clip(0, missing)
    padding = np.zeros((pixels.ndim, 2), int)
    padding[:2] = np.column_stack([before, missing - before])[::-1]
    return Image.fromarray(np.pad(pixels[first[1] : stop[1], first[0] : stop[0]], padding, "edge"))
