"""Giving `cv2` our cascade detector, for programs that cannot be edited."""

import os

# On PYTHONPATH, this folder makes every Python process patch `cv2` when it imports it.
STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")


def patch_cv2() -> None:
    """Give `cv2` our `CascadeClassifier`, `groupRectangles`, the `CASCADE_` flags and `cv2.data`.

    Call it before the code that uses them is imported. It works with any OpenCV, and calling it
    again does no harm. The patched class behaves as OpenCV's does: a missing file gives an empty
    classifier, and errors are `cv2.error`. `vjdetect run` does the same for a whole program.

    Raises:
        ModuleNotFoundError: OpenCV is not installed.
    """
    from .namespace import install

    install()
