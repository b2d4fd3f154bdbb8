"""Running whole commands for the benchmarks."""

import subprocess
import sys
from pathlib import Path

DETECT = [sys.executable, "-m", "vjdetect", "detect"]
# A child's peak starts at its parent's, so a small process stands between it and the benchmark.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*words: str | Path) -> bytes:
    """Run a command and return its output."""
    return subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout


def peak_megabytes(*words: str | Path) -> float:
    """The most memory that a command held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return int(run(sys.executable, "-c", _MEASURE, *words)) * unit / 1e6
