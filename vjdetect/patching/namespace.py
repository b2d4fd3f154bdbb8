"""What the patch puts into `cv2`, and how it makes the stock cascades appear there."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import cv2
from platformdirs import user_cache_path

from ..data import holds_cascades, stock_folder
from ..detection import classifier as plain
from .classifier import PACKAGE, CascadeClassifier, groupRectangles


def install() -> None:
    names = {name: value for name, value in vars(plain).items() if name.startswith("CASCADE_")}
    names["CascadeClassifier"], names["groupRectangles"] = CascadeClassifier, groupRectangles
    names["CascadeClassifier_convert"] = CascadeClassifier.convert
    names["data"] = data = sys.modules.setdefault("cv2.data", ModuleType("cv2.data"))
    vars(cv2).update(names)
    if not holds_cascades(PACKAGE / "data", "haarcascade"):
        stock = stock_folder("haarcascade")
        vars(data)["haarcascades"] = stock
        if os.path.isdir(stock) and Path(cv2.__file__).name == "__init__.py":
            with suppress(OSError):  # The cache may be read-only, and Windows may forbid links.
                cv2.__file__ = str(_mirror(Path(stock)) / "__init__.py")


def _mirror(stock: Path) -> Path:
    """A folder of links that looks like the `cv2` package, with the stock cascades as its data.

    Libraries such as deepface look for the files beside `cv2.__file__` before they load one.
    """
    targets = {entry.name: entry for entry in PACKAGE.iterdir()} | {"data": stock}
    key = hashlib.sha256(os.fsencode(f"{PACKAGE}\0{stock}")).hexdigest()[:16]
    mirror = user_cache_path("vjdetect", False) / "opencv" / key / "cv2"
    mirror.mkdir(parents=True, exist_ok=True)
    for name, target in targets.items():
        with suppress(FileExistsError):
            (mirror / name).symlink_to(target, target.is_dir())
    return mirror
