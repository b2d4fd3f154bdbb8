"""What the processor that Numba compiles for offers: its vector width and its registers."""

import os
import platform

import numba
from llvmlite import binding

from ..errors import InputError


def _features() -> set[str]:
    """LLVM's names for the instruction sets in use, which `NUMBA_CPU_FEATURES` may limit."""
    config = vars(numba.config)
    listed = config.get("CPU_FEATURES")
    if listed is None:
        try:
            listed = binding.get_host_cpu_features().flatten()
        except RuntimeError:
            listed = ""
        if not config.get("ENABLE_AVX", True):
            listed = listed.replace("+avx", "-avx")
    found = {name[1:] for name in listed.split(",") if name.startswith("+")}
    if "avx2" in found:
        found.add("ssse3")
    if platform.machine().lower() in ("aarch64", "arm64"):
        found.add("neon")
    return found


def _vector_bytes() -> int:
    """The width of a register. Tests ask for the others, which LLVM can make on any processor."""
    native = 64 if "avx512bw" in FEATURES else 32 if "avx2" in FEATURES else 16
    asked = os.environ.get("VJDETECT_VECTOR_BYTES") or str(native)
    if asked not in ("16", "32", "64"):
        raise InputError(f"VJDETECT_VECTOR_BYTES must be 16, 32 or 64, not {asked!r}")
    return int(asked)


FEATURES = _features()
VECTOR_BYTES = _vector_bytes()
REGISTERS = 32 if VECTOR_BYTES == 64 or "neon" in FEATURES else 16
