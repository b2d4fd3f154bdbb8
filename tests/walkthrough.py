"""Running the commands on a page of the manual, and comparing what they print with the page.

In a `console` block, a line that starts with "$ " is a command, and the lines below it are what it
prints to standard output. There "..." stands for any text, also over several lines.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    """The text of each block of that language in a file such as "docs/opencv.md"."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def replay(block, folder):
    """Run the commands of a `console` block in a folder, with this Python first on the path."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
    assert steps
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    options = {"env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
    for command, wanted in steps:
        result = subprocess.run(command, shell=True, cwd=folder, **options)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        same = doctest.OutputChecker().check_output(wanted, result.stdout, flags)
        assert same, f"{command} printed\n{result.stdout}but the page says\n{wanted}"
