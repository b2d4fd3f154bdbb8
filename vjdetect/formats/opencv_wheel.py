"""Getting OpenCV's stock cascades out of its own wheel, which is never installed."""

import shutil
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from ..errors import InputError
from .files import whole_file

# The smallest wheel that has the cascades. From version 5 on, only the contrib wheels do.
REQUIREMENT = "opencv-python-headless>=4.10,<5"
_CASCADES, _LICENCES = "cv2/data/haarcascade_*.xml", "cv2/LICENSE*"


def download_wheel(folder: Path) -> Path:
    """Have pip, with the user's own index and proxy, put the wheel into an empty folder."""
    if find_spec("pip") and not getattr(sys, "frozen", False):
        pip = [sys.executable, "-m", "pip"]
    elif program := shutil.which("pip3") or shutil.which("pip"):
        pip = [program]
    else:
        raise InputError(f"pip is not installed; install it, or give --wheel one of {REQUIREMENT}")
    options = ["--no-deps", "--only-binary", ":all:", "--quiet", "--disable-pip-version-check"]
    command = [*pip, "download", *options, "--dest", str(folder), REQUIREMENT]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode or not (wheel := next(folder.glob("*.whl"), None)):
        cause = result.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ")
        raise InputError(f"pip could not download {REQUIREMENT}: {cause}")
    return wheel


def unpack_cascades(wheel: Path, folder: Path) -> list[Path]:
    """Write the wheel's cascades and licences into `folder`, and return the cascades."""
    try:
        with ZipFile(wheel) as archive:
            members = [PurePosixPath(name) for name in archive.namelist()]
            cascades = [member for member in members if member.match(_CASCADES)]
            licences = [member for member in members if member.match(_LICENCES)]
            contents = {member.name: archive.read(str(member)) for member in licences + cascades}
    except (BadZipFile, zlib.error) as error:
        raise InputError(f"{wheel}: not a whole wheel ({error})") from None
    if not cascades:
        raise InputError(f"{wheel}: holds no cascades; the wheels of {REQUIREMENT} do")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        with whole_file(folder / name) as partial:
            partial.write_bytes(content)
    return [folder / member.name for member in cascades]
