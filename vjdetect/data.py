"""Where OpenCV's stock cascades are. As with `cv2.data`, write `haarcascades + "name.xml"`.

Each of those files has its own licence, so none comes with this package.
`vjdetect cascades` gets the Haar cascades.
"""

import os
import sys
from pathlib import Path

from platformdirs import user_data_path

__all__ = ["haarcascades", "lbpcascades"]

_SYSTEM = (
    f"{sys.prefix}/share/opencv4",
    f"{sys.prefix}/Library/etc",
    "/usr/share/opencv4",
    "/usr/local/share/opencv4",
    "/opt/homebrew/share/opencv4",
    "/usr/share/opencv",
)


def user_folder(family: str) -> Path:
    """Where the user's own copies of a family, "haarcascade" or "lbpcascade", belong."""
    return user_data_path("vjdetect", False) / f"{family}s"


def holds_cascades(folder: Path, family: str) -> bool:
    return os.path.isdir(folder) and any(folder.glob(f"{family}_*.xml"))


def stock_folder(family: str) -> str:
    """The first folder that holds such files, or else the user's. It ends in a separator."""
    wheels = [Path(entry, "cv2", "data") for entry in sys.path]
    folders = [*wheels, user_folder(family), *(Path(root, f"{family}s") for root in _SYSTEM)]
    found = (folder for folder in folders if holds_cascades(folder, family))
    return f"{next(found, user_folder(family)).absolute()}{os.sep}"


haarcascades = stock_folder("haarcascade")
"""The folder of the Haar cascades: in a `cv2` package, the user's data folder, or the system's."""
lbpcascades = stock_folder("lbpcascade")
"""The folder of the LBP cascades, which Debian's `opencv-data` and conda's OpenCV have."""


def stock_advice(name: str) -> str | None:
    """How to get the file called `name`, if it is named like one of OpenCV's own."""
    family = name.partition("_")[0]
    if family not in ("haarcascade", "lbpcascade") or not name.endswith(".xml"):
        return None
    folder = stock_folder(family)
    if os.path.isfile(folder + name):
        return f"there is a copy in {folder}, which is vjdetect.data.{family}s"
    command = "vjdetect cascades" if family == "haarcascade" else "sudo apt install opencv-data"
    return f"get OpenCV's stock files with `{command}`"
