"""Stand-ins for `cv2.CascadeClassifier` and `cv2.groupRectangles`, under OpenCV's own names."""

import hashlib
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..cascade import scale_odds
from ..errors import InputError
from ..features import frozen_table
from ..formats.models import MAX_MODEL_BYTES, ModelSource, load_model, shipped_models
from ..formats.opencv_storage import from_file_node
from ..formats.opencv_xml import export_obstacle, read_element
from ..kernels.colour import opencv_grey
from ..threads import thread_count
from .detector import Detector
from .grouping import group_rectangles
from .opencv_scan import NOTHING, Found, OpenCVScan, Size

CASCADE_DO_CANNY_PRUNING = 1
"""A value for `flags`. It is ignored, as in OpenCV since 3.0."""
CASCADE_SCALE_IMAGE = 2
"""A value for `flags`. It is ignored: the image is always what is scaled."""
CASCADE_FIND_BIGGEST_OBJECT = 4
"""A value for `flags`. It is ignored, as in OpenCV since 3.0."""
CASCADE_DO_ROUGH_SEARCH = 8
"""A value for `flags`. It is ignored, as in OpenCV since 3.0."""

# OpenCV returns an empty tuple in place of an empty array.
Result = NDArray[Any] | tuple[()]


class _OwnScan:
    """`Detector` behind OpenCV's arguments."""

    def __init__(self, detector: Detector) -> None:
        self.cascade, self._detector = detector.cascade, detector
        self.reads_colour = detector.reads_colour

    def find(
        self,
        pixels: NDArray[np.uint8],
        scale_factor: float,
        min_neighbours: int,
        min_size: Size,
        max_size: Size,
    ) -> Found:
        """`scale_factor` is not used: the threshold was calibrated with the model's own."""
        (width, height), side = self.cascade.box, min(self.cascade.box)
        finest = min(side, self._detector.default_min_size)
        smallest = largest = None
        if max(min_size) > 0:  # As in OpenCV, a small minimum does not enlarge the picture.
            smallest = max(finest, min_size[0] * side / width, min_size[1] * side / height)
        if all(max_size):
            largest = min(max_size[0] * side / width, max_size[1] * side / height)
            if largest < (smallest or finest):
                return NOTHING
        # The evidence asked for, which is the score's odds, is in proportion to the neighbours.
        threshold = scale_odds(self.cascade.scan.threshold, min_neighbours / 3)
        found = self._detector.detect(pixels, smallest, threshold, max_size=largest, bgr=True)
        boxes = np.rint(found.boxes).astype(np.int32)
        return Found(boxes, found.neighbours.astype(np.int32), found.scores)


Scan = OpenCVScan | _OwnScan


def open_scan(source: ModelSource, threads: int) -> Scan:
    """OpenCV's search for a cascade that OpenCV could run, and `Detector`'s for any other.

    Many programs make a classifier for every picture, so a file is parsed once until it changes.
    """
    if isinstance(source, str) and source in shipped_models():
        return _remembered_scan(source, threads, b"")
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        with suppress(OSError), open(source, "rb") as file:  # `load_model` words the error.
            digest = hashlib.sha256(file.read(MAX_MODEL_BYTES + 1)).digest()
            return _remembered_scan(Path(source), threads, digest)
    return _new_scan(source, threads)


@lru_cache(maxsize=16)
def _remembered_scan(source: ModelSource, threads: int, digest: bytes) -> Scan:
    return _new_scan(source, threads)


def _new_scan(source: ModelSource, threads: int) -> Scan:
    model = load_model(source)
    if (isinstance(source, str) and source in shipped_models()) or export_obstacle(model):
        return _OwnScan(Detector(model, threads))
    return OpenCVScan(model, threads)


class CascadeClassifier:
    """OpenCV's class, without OpenCV. Threads may share one, and it can be pickled.

    A cascade that OpenCV's XML can express gives exactly OpenCV's boxes. Any other model, and a
    shipped model's name, runs as in `Detector`, with `minNeighbors=3` standing for its own
    threshold.

    Args:
        filename: A path, bytes, an open file or a shipped model's name.
        threads: For each call; None uses every core. They change no result.

    Raises:
        InputError: The file cannot be loaded. The message says why.
    """

    def __init__(self, filename: ModelSource | None = None, *, threads: int | None = None) -> None:
        self._threads = thread_count(threads)
        self._scan = None if filename is None else open_scan(filename, self._threads)

    def load(self, filename: ModelSource) -> bool:
        """Replace the cascade. A file that cannot be loaded leaves none, and gives False."""
        try:
            self._scan = open_scan(filename, self._threads)
        except (InputError, OSError):
            self._scan = None
        return not self.empty()

    def read(self, node: Any) -> bool:
        """Like `load`, from the `cv2.FileNode` that holds a cascade."""
        if not hasattr(node, "isMap"):
            raise InputError(f"node must be a cv2.FileNode, not {type(node).__name__}")
        try:
            self._scan = open_scan(read_element(from_file_node(node)), self._threads)
        except InputError:
            self._scan = None
        return not self.empty()

    def empty(self) -> bool:
        """Whether no cascade is loaded."""
        return self._scan is None

    def getOriginalWindowSize(self) -> Size:
        """Width and height of the box that the cascade was trained on."""
        return self._loaded().cascade.box

    def getFeatureType(self) -> int:
        """0 for Haar features, 1 for LBP."""
        return int(self._loaded().cascade.traits.categorical)

    def isOldFormatCascade(self) -> bool:
        """False: like OpenCV, this converts an old file as it loads."""
        return False

    def detectMultiScale(
        self,
        image: ArrayLike | None,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Sequence[int] | None = None,
        maxSize: Sequence[int] | None = None,
    ) -> Result:
        """Find the objects in a picture.

        Args:
            image: 8-bit grey, BGR or BGRA pixels, as an array or a `cv2.UMat`.
            scaleFactor: The ratio between the sizes searched.
            minNeighbors: A box needs more windows than this. With 0, the windows are not merged.
            flags: Ignored, as in OpenCV.
            minSize: The width and height of the smallest box.
            maxSize: The width and height of the largest box.

        Returns:
            (N, 4) int32 x, y, width and height, or `()` if nothing is found.
        """
        return _result(self._find(image, scaleFactor, minNeighbors, flags, minSize, maxSize).boxes)

    def detectMultiScale2(
        self,
        image: ArrayLike | None,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Sequence[int] | None = None,
        maxSize: Sequence[int] | None = None,
    ) -> tuple[Result, Result]:
        """The boxes, and the number of windows merged into each."""
        found = self._find(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        return _result(found.boxes), _result(found.neighbours)

    def detectMultiScale3(
        self,
        image: ArrayLike | None,
        scaleFactor: float | None = 1.1,
        minNeighbors: int | None = 3,
        flags: int | None = 0,
        minSize: Sequence[int] | None = None,
        maxSize: Sequence[int] | None = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """The boxes, the stages that each passed (always all), and a weight for each.

        The weight is the last stage's best sum, or `Detector`'s score where that runs the model.
        All three come back without `outputRejectLevels` too, where OpenCV fails an assertion.
        """
        found = self._find(image, scaleFactor, minNeighbors, flags, minSize, maxSize)
        levels = np.full(len(found.boxes), len(self._loaded().cascade.stage_sizes), np.int32)
        return _result(found.boxes), _result(levels), _result(found.weights)

    def _loaded(self) -> Scan:
        if self._scan is None:
            raise InputError("no cascade is loaded; CascadeClassifier(filename) says why not")
        return self._scan

    def _find(
        self,
        image: ArrayLike | None,
        scale_factor: float | None,
        min_neighbours: int | None,
        flags: int | None,
        min_size: Sequence[int] | None,
        max_size: Sequence[int] | None,
    ) -> Found:
        scan = self._loaded()
        scale_factor = 1.1 if scale_factor is None else _number("scaleFactor", scale_factor)
        neighbours = 3 if min_neighbours is None else _number("minNeighbors", min_neighbours)
        if not scale_factor > 1:
            raise InputError(f"scaleFactor must be above 1, not {scale_factor}")
        if not isinstance(flags, Integral | None):
            raise InputError(
                f"flags, the fourth argument, must be a whole number, not {flags!r}; give a size"
                " as minSize=(width, height)"
            )
        sizes = _size("minSize", min_size), _size("maxSize", max_size)
        if not (pixels := _pixels(image)).size:
            return NOTHING
        if pixels.ndim == 3:
            in_colour = isinstance(scan, _OwnScan) and scan.reads_colour
            pixels = pixels[..., :3] if in_colour else opencv_grey(pixels)
        found = scan.find(pixels, scale_factor, math.floor(neighbours), *sizes)
        if len(found.boxes):  # A box starts inside the picture, but rounding can take it past.
            room = pixels.shape[1::-1] - found.boxes[:, :2]
            found.boxes[:, 2:] = np.minimum(found.boxes[:, 2:], room)
        return found


def groupRectangles(
    rectList: ArrayLike, groupThreshold: int, eps: float = 0.2
) -> tuple[Result, Result]:
    """Merge similar x, y, width, height boxes.

    Returns the mean of each group of more than `groupThreshold`, and the number in each.
    """
    boxes = frozen_table("rectList", rectList, np.int32)
    if boxes.size and boxes.shape[1:] != (4,):
        raise InputError(f"rectList must have shape (N, 4), not {boxes.shape}")
    least, eps = math.floor(_number("groupThreshold", groupThreshold)), _number("eps", eps)
    merged, counts, _ = group_rectangles(boxes.reshape(-1, 4).copy(), least, eps)
    return _result(merged), _result(counts)


def _result(values: NDArray[Any]) -> Result:
    return values if len(values) else ()


def _number(name: str, value: Any) -> float:
    is_number = isinstance(value, Real)
    if not (is_number and abs(value) < 2**31):
        raise InputError(f"{name} must be a number that fits 32 bits, not {value!r}")
    return float(value)


def _size(name: str, size: Sequence[int] | None) -> Size:
    try:
        width, height = (0, 0) if size is None else size
        return math.floor(width), math.floor(height)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a width and a height, not {size!r}") from None


def _pixels(image: Any) -> NDArray[np.uint8]:
    """Grey pixels in two dimensions, or colour in three. Like OpenCV, this takes None as empty."""
    image = image.get() if type(image).__name__ == "UMat" else image
    try:
        pixels = np.asarray([] if image is None else image)
    except ValueError:
        raise InputError("the image's rows must all have one length") from None
    fits = pixels.dtype == np.uint8 and (pixels.ndim == 2 or pixels.shape[2:] in ((1,), (3,), (4,)))
    if pixels.size and not fits:
        raise InputError(
            f"the image must be an array of uint8 grey, BGR or BGRA pixels, not of {pixels.dtype} "
            f"with shape {pixels.shape}"
        )
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
