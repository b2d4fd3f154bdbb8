"""`vjdetect run`."""

import os
import shutil
import subprocess
import sys
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError
from ..patching import STARTUP_FOLDER

# Everything after the program's name is the program's.
CONTEXT = {"allow_interspersed_args": False}


def command(
    program: Annotated[
        str, Argument(metavar="SCRIPT", help="A Python script, or an installed command.")
    ],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGS]...", hidden=True)] = None,
    module: Annotated[bool, Option("-m", help="SCRIPT is a module, as in python -m.")] = False,
) -> None:
    """Run a Python program, unchanged, with our CascadeClassifier in its cv2.

    The patch is applied when the program imports cv2, and also in the Python processes that it
    starts. The exit code is the program's.
    """
    if module:
        start = [sys.executable, "-m", program]
    elif os.path.exists(program):
        start = [sys.executable, "--", program]
    elif installed := shutil.which(program, path=os.pathsep.join(_command_folders())):
        start = [installed]
    else:
        raise InputError(f"{program}: there is no such script or command; for a module, add -m")
    path = os.pathsep.join(filter(None, [STARTUP_FOLDER, os.environ.get("PYTHONPATH")]))
    words, environment = [*start, *(arguments or [])], os.environ | {"PYTHONPATH": path}
    if os.name == "nt":  # There, exec would hand the console back at once.
        sys.exit(subprocess.call(words, env=environment))
    os.execve(words[0], words, environment)


def _command_folders() -> list[str]:
    """This Python's own commands come first, even if its environment is not activated."""
    return [os.path.dirname(sys.executable), *os.get_exec_path()]
