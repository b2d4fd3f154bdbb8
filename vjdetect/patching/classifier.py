"""Our classifier with OpenCV's manners: its errors, its empty classifier and its thread count."""

import logging
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import cv2

from ..data import stock_advice, stock_folder
from ..detection import classifier as plain
from ..errors import InputError, describe_error
from ..formats.models import load_model, save_model, shipped_models

PACKAGE = Path(cv2.__file__).resolve().parent


class error(cv2.error, TypeError):
    """OpenCV raises `cv2.error` for most bad arguments, and `TypeError` for a few."""

    code, file, line = cv2.Error.StsBadArg, __file__, -1

    def __init__(self, message: str, function: str = "") -> None:
        super().__init__(message)
        self.msg = self.err = message
        self.func = function


def _raising_cv2_errors(function: Callable[..., Any]) -> Any:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except (InputError, OSError, TypeError) as cause:
            raise error(describe_error(cause), function.__name__) from None

    return call


def _locate(filename: Any) -> str:
    """A file that is missing from `cv2`'s own data folder is looked for among the stock files."""
    path = Path(name := os.fsdecode(filename))
    if not os.path.exists(path) and path.parent.resolve() == PACKAGE / "data":
        return stock_folder("haarcascade") + path.name
    return name


class CascadeClassifier(plain.CascadeClassifier):
    """`cv2.CascadeClassifier` under the patch."""

    @_raising_cv2_errors
    def __init__(self, filename: Any = None) -> None:
        super().__init__(threads=max(cv2.getNumThreads(), 1))
        if filename is not None:
            self.load(filename)

    @_raising_cv2_errors
    def load(self, filename: Any) -> bool:
        """A file that cannot be opened gives False and a line, and a damaged one raises."""
        self._scan, name = None, _locate(filename)
        if name in shipped_models() or os.access(name, os.R_OK):
            self._scan = plain.open_scan(name, self._threads)
        else:
            advice = stock_advice(os.path.basename(name))
            logging.getLogger("vjdetect").error(
                "vjdetect: cannot open %r%s", name, f"; {advice}" if advice else ""
            )
        return not self.empty()

    @staticmethod
    def convert(oldcascade: Any, newcascade: Any) -> bool:
        """Write a cascade in the new XML format, and say whether that worked."""
        try:
            save_model(load_model(_locate(oldcascade)), os.fsdecode(newcascade))
        except (InputError, OSError):
            return False
        return True

    read = _raising_cv2_errors(plain.CascadeClassifier.read)
    getFeatureType = _raising_cv2_errors(plain.CascadeClassifier.getFeatureType)
    getOriginalWindowSize = _raising_cv2_errors(plain.CascadeClassifier.getOriginalWindowSize)
    detectMultiScale = _raising_cv2_errors(plain.CascadeClassifier.detectMultiScale)
    detectMultiScale2 = _raising_cv2_errors(plain.CascadeClassifier.detectMultiScale2)
    detectMultiScale3 = _raising_cv2_errors(plain.CascadeClassifier.detectMultiScale3)


groupRectangles = _raising_cv2_errors(plain.groupRectangles)
