"""The live window. OpenCV does the showing."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formats.drawing import GREEN, draw_detections
from ..formats.results import Detection
from .camera import import_opencv

TITLE = "vjdetect"
_QUIT_KEYS = {ord("q"), ord("Q"), 27}
_PROBE = "import cv2, contextlib\nwith contextlib.suppress(cv2.error): cv2.namedWindow('probe')"


class Window:
    """Shows frames with their detections and the frame rate.

    It must be opened before PyAV is imported. On Linux the wheels of both bring the X11 libraries,
    and with PyAV's copies OpenCV never returns from opening a window.
    """

    def __init__(self) -> None:
        self._cv2 = cv2 = import_opencv()
        # Qt ends the process when it cannot reach a display, so another process tries first.
        if sys.platform == "linux":
            probe = subprocess.run([sys.executable, "-P", "-c", _PROBE], capture_output=True)
            if probe.returncode:
                display = os.environ.get("DISPLAY") or "DISPLAY is not set"
                raise InputError(f"no display ({display}): run on a desktop, or add --no-show")
        try:
            cv2.namedWindow(TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        except cv2.error as error:
            raise InputError(
                "this OpenCV is headless and has no windows: add --no-show, or uninstall "
                "opencv-python-headless and pip install --force-reinstall opencv-python"
            ) from error
        self._times: deque[float] = deque(maxlen=30)
        self._signs_of_life: set[int] = set()

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *_: object) -> None:
        self._cv2.destroyAllWindows()

    def show(self, bgr: NDArray[np.uint8], detections: Sequence[Detection]) -> bool:
        """Show a frame with its detections. False once the viewer has asked to stop."""
        cv2 = self._cv2
        pixels = bgr.copy()
        draw_detections(pixels, detections)
        self._times.append(time.perf_counter())
        if len(self._times) > 1:
            rate = (len(self._times) - 1) / (self._times[-1] - self._times[0])
            pixels[:28, :200] //= 4
            text = f"{rate:.0f} fps   q quits"
            cv2.putText(pixels, text, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, GREEN, 1, cv2.LINE_AA)
        cv2.imshow(TITLE, pixels)
        return cv2.waitKey(1) & 0xFF not in _QUIT_KEYS and not self._is_closed()

    def _is_closed(self) -> bool:
        """Whether a property that the open window had is gone.

        Each toolkit lacks some: on macOS an open window answers -1 for `WND_PROP_AUTOSIZE`.
        """
        cv2, signs = self._cv2, set()
        for name, least in (cv2.WND_PROP_AUTOSIZE, 0), (cv2.WND_PROP_VISIBLE, 1):
            with suppress(cv2.error):  # Some toolkits raise for a closed window.
                if cv2.getWindowProperty(TITLE, name) >= least:
                    signs.add(name)
        self._signs_of_life |= signs
        # A window that is only minimised may be invisible, and still has its other property.
        return bool(self._signs_of_life) and not signs
