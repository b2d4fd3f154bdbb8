"""What is settled once for a process: the vector width, the processor and the compile cache."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vjdetect
from vjdetect.kernels.processor import VECTOR_BYTES

# This runs the kernel that is quickest to compile.
PROGRAM = """
import logging, numpy
logging.basicConfig(level="INFO")
from vjdetect.kernels.colour import opencv_grey
print(opencv_grey(numpy.full((9, 9, 3), 7, numpy.uint8)).sum())
"""


def start(program=PROGRAM, folder=None, **variables):
    variables = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", program]
    return subprocess.Popen(command, cwd=folder, env=variables, stdout=-1, stderr=-1, text=True)


def compiles(run):
    """Whether the run had to compile. Either way it must give the right answer."""
    output, errors = run.communicate()
    assert output == "567\n", errors
    return "compiling" in errors


@pytest.mark.parametrize("width", sorted({16, 32, 64} - {VECTOR_BYTES}))
def test_every_vector_width_equals_the_plain_code(width, tmp_path):
    """The narrowest is made for a generic processor, without any instruction that we ask for."""
    here = Path(__file__).parent
    tests = [here / f"test_{name}.py" for name in ("scan", "screen", "colour", "network")]
    tests.append(here.parent / "detection" / "test_grouping.py")
    chosen = "equal or seams or threshold or merg"
    variables = {"VJDETECT_VECTOR_BYTES": str(width), "NUMBA_CACHE_DIR": str(tmp_path)}
    if width == 16:
        variables["NUMBA_CPU_NAME"] = "generic"
    command = [sys.executable, "-m", "pytest", "-qx", "-k", chosen, *tests]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


WIDE_PROGRAM = """
import numba
from vjdetect.kernels.shuffles import pick_bytes
from vjdetect.kernels.vectors import *

@numba.njit("void(int16[::1], uint16[::1], uint8[::1])")
def use_each(signed, unsigned, picks):
    first, second = load(signed, 0), load(signed, 32)
    store(signed, 0, multiply_high(first, second) + multiply_rounding(first, second))
    store(signed, 32, multiply_pairs(first, second))
    store(unsigned, 0, multiply_high(load(unsigned, 0), load(unsigned, 32)))
    store(picks, 0, pick_bytes(load(picks, 0), load(picks, 64)))

print(*use_each.inspect_asm().values())
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM for x86")
def test_each_named_instruction_compiles_for_avx512():
    """The code is only read, so this needs no such processor."""
    target = {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx2,+avx512bw"}
    code, errors = start(WIDE_PROGRAM, VJDETECT_VECTOR_BYTES=64, **target).communicate()
    for name in ("vpmulhw", "vpmulhuw", "vpmulhrsw", "vpmaddwd", "vpshufb"):
        assert re.search(rf"{name}\s.*zmm", code), errors


def test_another_width_is_refused():
    assert "must be 16, 32 or 64" in start(VJDETECT_VECTOR_BYTES=8).communicate()[1]


def with_a_hole(data):
    middle = data.find(b"\x7fELF") + 1 or len(data) // 2
    return data[:middle] + bytes(500) + data[middle + 500 :]


def test_a_cache_that_two_runs_fill_at_once_is_used_and_is_rebuilt_after_damage(tmp_path):
    assert any([compiles(run) for run in [start(NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]])
    assert not compiles(start(NUMBA_CACHE_DIR=tmp_path))
    for pattern, damage in [
        ("*.nbi", lambda data: b""),
        ("*.nbc", lambda data: data[:100]),
        ("*.nbc", with_a_hole),
    ]:
        for path in tmp_path.rglob(pattern):
            path.write_bytes(damage(path.read_bytes()))
        assert compiles(start(NUMBA_CACHE_DIR=tmp_path))
    assert not compiles(start(NUMBA_CACHE_DIR=tmp_path))


def test_a_read_only_install_caches_in_the_users_folder_or_nowhere(tmp_path):
    package = tmp_path / "vjdetect"
    shutil.copytree(Path(vjdetect.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file where a cache folder would be stops even root from writing there.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    program = f"import sys; sys.path.insert(0, {str(tmp_path)!r})" + PROGRAM

    def run(home):
        return compiles(start(program, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR=blocked))

    run(blocked)
    assert [run(tmp_path / "home") for _ in range(2)] == [True, False]


def test_kernels_run_without_numbas_private_cache_class(tmp_path):
    program = "import numba.core.caching as caching; del caching.CompileResultCacheImpl" + PROGRAM
    compiles(start(program, NUMBA_CACHE_DIR=tmp_path))
    assert not list(tmp_path.rglob("*.nbi"))
