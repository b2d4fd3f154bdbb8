"""A camera's frames. OpenCV does the capturing."""

import time
from collections.abc import Generator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from .frames import Frame


def import_opencv() -> Any:
    """Whichever OpenCV is installed. No extra brings one, since its wheels overwrite each other."""
    try:
        import cv2
    except ModuleNotFoundError as error:
        raise InputError("the webcam needs OpenCV: pip install opencv-python") from error
    except ImportError as error:
        raise InputError(
            f"OpenCV does not load ({error}): install that library, or "
            "use opencv-python-headless with --no-show"
        ) from error
    return cv2


class Camera:
    """source: a camera's number or device, or a video file, which is played at its own pace.

    name: what messages call it.
    """

    def __init__(self, source: str, name: str) -> None:
        cv2 = import_opencv()
        # Up to OpenCV 4.12, the function is in the main module.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)
        self._name = name
        self._is_file = not source.isdecimal() and Path(source).is_file()
        if not source.isdecimal() and not Path(source).exists():
            raise InputError(f"{source}: neither a camera's number nor a file")
        self._capture = cv2.VideoCapture(int(source) if source.isdecimal() else source)
        if not self._capture.isOpened():
            advice = "connect a camera, allow access to it, or try another number (--webcam 1)"
            raise InputError(f"{self._name}: " + ("not a video" if self._is_file else advice))
        self._interval = 1 / max(self._capture.get(cv2.CAP_PROP_FPS), 1) if self._is_file else 0

    def frames(self) -> "Generator[Frame, None, None]":
        """Each frame as it comes, timed from the first."""
        import av  # A `Window` must open before this import.

        from .frames import Frame, Geometry

        first = 0.0
        try:
            for number in count():
                read, pixels = self._capture.read()
                if not read:
                    break
                first = first or time.monotonic()
                time.sleep(max(0, first + number * self._interval - time.monotonic()))
                picture = av.VideoFrame.from_ndarray(
                    pixels, "bgr24" if pixels.ndim == 3 else "gray"
                )
                geometry = Geometry(picture.width, picture.height)
                yield Frame(number, time.monotonic() - first, picture, geometry)
        finally:
            self._capture.release()
        if not self._is_file:
            raise InputError(f"{self._name}: gives no frames; is it unplugged, or in use?")
