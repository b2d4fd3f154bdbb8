import os
import subprocess
import sys
from pathlib import Path

import pytest

import vjdetect

PROGRAM = """#!{python}
import multiprocessing, os, sys

def owner():
    import cv2
    return cv2.CascadeClassifier.__module__.split(".")[0]

if __name__ == "__main__":
    print("cv2" in sys.modules, os.environ.get("OPENBLAS_NUM_THREADS"), sys.site)
    print(sys.argv[1:], input())
    if "--child" in sys.argv:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(owner(), pool.apply(owner))
    sys.exit(7)
"""


def run(folder, *words):
    (program := folder / "bin" / "tool").parent.mkdir()
    for path in folder / "program.py", program:
        path.write_text(PROGRAM.format(python=sys.executable))
    program.chmod(0o755)
    (folder / "bin" / "sitecustomize.py").write_text("import sys; sys.site = 'ran'")
    environment = {name: value for name, value in os.environ.items() if "BLAS" not in name}
    environment["PATH"] += f"{os.pathsep}{program.parent}"
    environment["PYTHONPATH"] = f"{program.parent}{os.pathsep}{Path(vjdetect.__file__).parents[1]}"
    command = [sys.executable, "-m", "vjdetect", "run", *words]
    return subprocess.run(
        command, cwd=folder, env=environment, input="typed", capture_output=True, text=True
    )


@pytest.mark.parametrize("start", [["program.py"], ["-m", "program"], ["tool"]], ids=" ".join)
def test_the_program_has_its_own_arguments_input_environment_and_exit_code(start, tmp_path):
    words = ["--help", "-m", "-v", "-v", "--", "x y"]
    result = run(tmp_path, *start, *words)
    assert result.stdout.splitlines() == ["False None ran", f"{words} typed"]
    assert (result.returncode, result.stderr) == (7, "")


def test_cv2_is_patched_in_the_program_and_in_its_children(tmp_path):
    assert run(tmp_path, "program.py", "--child").stdout.endswith("vjdetect vjdetect\n")


def test_a_missing_script_gets_one_line(tmp_path):
    result = run(tmp_path, "absent.py")
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "absent.py" in result.stderr
