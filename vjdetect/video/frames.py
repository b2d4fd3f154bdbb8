"""A decoded frame, and how its stored pixels are turned and stretched to be shown."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.filter import Graph
from numpy.typing import NDArray

_LUMA_FIRST = {"gray", "nv12", "nv21"} | {
    f"yuv{kind}{chroma}p" for kind in ("", "j") for chroma in (411, 420, 422, 440, 444)
}


@dataclass(frozen=True)
class Geometry:
    """Boxes refer to the picture as it is shown: upright, with square pixels.

    width, height: of the stored picture.
    aspect: a stored pixel's width over its height.
    matrix: FFmpeg's display matrix, if the file has one.
    """

    width: int
    height: int
    aspect: Fraction = Fraction(1)
    matrix: tuple[int, ...] | None = None

    @classmethod
    def of(cls, picture: av.VideoFrame, ratio: Any) -> "Geometry":
        """ratio: the shape that the file states for its pixels, if any."""
        side_data: Any = picture.side_data.get("DISPLAYMATRIX")
        matrix = side_data and tuple(np.frombuffer(side_data, np.int32).tolist())
        aspect = Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(1)
        aspect = aspect if Fraction(1, 4) <= aspect <= 4 else Fraction(1)
        return cls(picture.width, picture.height, aspect, matrix or None)

    @property
    def square_size(self) -> tuple[int, int]:
        """Width and height with square pixels, before turning."""
        return max(1, round(self.width * self.aspect)), self.height

    @property
    def shown_size(self) -> tuple[int, int]:
        width, height = self.square_size
        return (height, width) if self.turns[0] else (width, height)

    @property
    def turns(self) -> tuple[bool, bool, bool]:
        """Whether the stored picture is transposed, then mirrored, then turned upside down."""
        if self.matrix is None:
            return False, False, False
        a, b, _, c, d = self.matrix[:5]  # Stored (x, y) is shown at (ax + cy, bx + dy).
        return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)

    def upright(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """A view of stored pixels, turned by quarters and mirrored as the matrix says."""
        transposed, mirrored, flipped = self.turns
        pixels = pixels.swapaxes(0, 1) if transposed else pixels
        return pixels[:: -1 if flipped else 1, :: -1 if mirrored else 1]


class Frame(NamedTuple):
    """number and time count from the start of the video, whichever part of it is read."""

    number: int
    time: float
    picture: av.VideoFrame
    geometry: Geometry


class Converter:
    """Gives frames as they are shown, as "gray", "rgb24" or "bgr24" arrays.

    FFmpeg's filters turn a frame before they convert it, which is ten times as fast as turning
    its colour pixels in NumPy.
    """

    def __init__(self, layout: str) -> None:
        self._layout = layout
        self._input: object = None
        self._graph: Any = None

    def __call__(self, frame: Frame) -> NDArray[np.uint8]:
        """The array may be a view of the decoder's own frame, and must not be drawn on."""
        picture, geometry = frame.picture, frame.geometry
        if self._layout == "gray" and picture.format.name in _LUMA_FIRST and geometry.aspect == 1:
            # Limited range (16 to 235) can stay, since a cascade normalises each window's contrast.
            return geometry.upright(plane_pixels(picture, 0))
        key = geometry, picture.format.name, picture.colorspace, picture.color_range
        if key != self._input:
            self._input, self._graph = key, self._new_graph(picture, geometry)
        self._graph.push(picture)
        return self._graph.pull().to_ndarray()

    def _new_graph(self, picture: av.VideoFrame, geometry: Geometry) -> Any:
        source = (
            f"video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}:"
            f"time_base=1/1:colorspace={picture.colorspace}:range={picture.color_range}"
        )
        turns = zip(("transpose", "hflip", "vflip"), geometry.turns, strict=True)
        steps = [
            ("buffer", source),
            *((name, None) for name, needed in turns if needed),
            ("scale", "{}:{}:flags=bilinear".format(*geometry.shown_size)),
            ("format", self._layout),
            ("buffersink", None),
        ]
        graph = Graph()
        graph.threads = 1
        graph.link_nodes(*(graph.add(*step) for step in steps)).configure()
        return graph


def plane_pixels(picture: av.VideoFrame, index: int) -> NDArray[np.uint8]:
    """A view of one plane of an 8-bit planar frame."""
    plane: Any = picture.planes[index]
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[
        : plane.height, : plane.width
    ]
