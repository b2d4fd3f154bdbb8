"""Running a page of the manual as its reader would, to check or to refresh what it shows.

    python tests/walkthroughs.py docs/faces.md

The page runs in an empty folder that has the repository's `datasets`, `examples` and `models`.

- In a `console` block, a line that starts with `$ ` is run by the shell, and what it prints
  follows it.
- A `python` block is run as a script. What it prints is the `text` block straight after it.
- A picture whose title is a path, as in `![A face](images/face.jpg "crops/a.jpg")`, is a copy of
  the file that the page has made there.
- Other blocks, such as `sh`, are not run.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(
    r"^```console\n(?P<session>.*?)^```$"
    r"|^```python\n(?P<script>.*?)^```$(?:\n\n```text\n.*?^```$)?",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)
_PICTURE = re.compile(r'!\[[^]]*\]\((\S+) "([^"]+)"\)')
_NUMBER = re.compile(r"(\d+\.\d+|\d+)")
_FIRST_RUN = re.compile(r"^vjdetect: compiling .*\n", re.MULTILINE)


def run_page(page, folder):
    """The page with what it really prints, and the pairs of a shown picture and a made one."""
    for name in ("datasets", "examples", "models"):
        (folder / name).symlink_to(ROOT / name)
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)])

    def run(*words):
        result = subprocess.run(
            words,
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, f"{words[-1]}\n{result.stdout}"
        return _FIRST_RUN.sub("", result.stdout)

    def run_block(block):
        if block["script"]:
            printed = run(sys.executable, "-c", block["script"])
            return f"```python\n{block['script']}```" + f"\n\n```text\n{printed}```" * bool(printed)
        commands = _COMMAND.findall(block["session"])
        lines = (f"$ {command}\n{run('sh', '-c', command)}" for command in commands)
        return f"```console\n{''.join(lines)}```"

    text = _BLOCK.sub(run_block, page.read_text())
    return text, [(page.parent / shown, folder / made) for shown, made in _PICTURE.findall(text)]


def check_page(page, folder, varying=r"(?!)"):
    """Assert that a page shows what happens. Text that matches `varying`, such as a time, may not.

    Processors round differently, so a number's last digit may be off.
    """
    text, pictures = run_page(page, folder)
    shown, printed = (re.sub(varying, "", each) for each in (page.read_text(), text))
    advice = f"to refresh it: python tests/walkthroughs.py {page.relative_to(ROOT)}"
    assert _NUMBER.sub("0", shown).split() == _NUMBER.sub("0", printed).split(), advice
    for was, now in zip(_NUMBER.findall(shown), _NUMBER.findall(printed), strict=True):
        slack = max(0.002, 1.5 * 10 ** -len(was.partition(".")[2])) if "." in was else 0
        assert float(now) == pytest.approx(float(was), abs=slack, rel=0.01), advice
    for shown_picture, made in pictures:
        was, now = (Image.open(each).convert("RGB") for each in (shown_picture, made))
        assert was.size == pytest.approx(now.size, abs=1), advice
        assert np.abs(np.asarray(was, int) - now.resize(was.size)).mean() < 4, advice


def refresh_page(page):
    with tempfile.TemporaryDirectory() as folder:
        text, pictures = run_page(page, Path(folder))
        page.write_text(text)
        for shown, made in pictures:
            shutil.copyfile(made, shown)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh_page(Path(name))
