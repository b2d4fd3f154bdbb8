"""Compile flags and the on-disk cache, decided once for every kernel.

Numba has no public way to mend a damaged cache or to load one quickly. All that is private to it
is in `_private_flags` and `_cache_class`, and kernels run without either if Numba changes.
"""

import hashlib
import logging
import pickle
import pkgutil
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import overload

from .processor import VECTOR_BYTES


def _private_flags(**flags: bool) -> dict[str, bool]:
    """Those of these undocumented options that Numba knows. They only save time."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in flags.items() if hasattr(CPUTargetOptions, name)}


_KERNEL: Any = {"nogil": True, "error_model": "numpy", **_private_flags(no_cfunc_wrapper=True)}
_HELPER: Any = {**_KERNEL, **_private_flags(_nrt=False, no_cpython_wrapper=True)}
_ROUTINE: Any = {**_HELPER, "forceinline": False}
_INLINE: Any = {**_HELPER, "forceinline": True}


@cache
def _digest(module: str) -> str:
    """A digest of a module's source and of every module of ours that it imports.

    A frozen program has no sources. There Numba watches the executable instead.
    """
    package, _, name = module.rpartition(".")
    source = b""
    with suppress(OSError, ValueError):
        source = pkgutil.get_data(package, f"{name}.py") or b""
    imported = [
        _digest(f"{module.rsplit('.', len(dots))[0]}.{name.decode()}")
        for dots, name in re.findall(rb"^from (\.+)(\w+) import", source, re.MULTILINE)
    ]
    return hashlib.sha256(source + "".join(imported).encode()).hexdigest()[:12]


@cache
def _announce() -> None:
    logging.getLogger("vjdetect").info(
        "vjdetect: compiling for this processor; later runs skip this"
    )


@cache
def _cache_class() -> Any:
    from numba.core import serialize
    from numba.core.caching import CompileResultCacheImpl, FunctionCache
    from numba.core.runtime import rtsys

    class Checked(CompileResultCacheImpl):
        """Compiled code with a checksum, since damaged code would crash the process."""

        def reduce(self, compiled: Any) -> tuple[int, bytes]:
            data = serialize.dumps(super().reduce(compiled))
            return zlib.crc32(data), data

        def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
            checksum, data = stored
            intact = zlib.crc32(data) == checksum
            return super().rebuild(context, pickle.loads(data)) if intact else None

    class Cache(FunctionCache):
        """Numba's cache, where any failure costs a compilation and nothing else."""

        _impl_class = Checked

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                # Numba would first import its whole compiler, which takes longer than the rest.
                rtsys.initialize(context)
                compiled = self._load_overload(signature, context)
                # Two processes that compile for different types may have written to one file.
                if compiled and compiled.signature.args == signature:
                    return compiled
            except Exception:  # An empty or cut-off file can raise nearly anything.
                with suppress(Exception):
                    self.flush()
            _announce()
            return None

        def save_overload(self, *arguments: Any) -> None:
            with suppress(Exception):
                super().save_overload(*arguments)

    return Cache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point on first call. It releases the GIL and checks no bounds.

    The cache lies beside the sources, or else in the user's cache folder. If neither can be
    written, every process compiles.
    """
    # Numba names cache files after the function, and by itself misses a change in another file.
    function.__qualname__ += f"_{VECTOR_BYTES}_{_digest(function.__module__)}"
    if getattr(sys, "frozen", False):
        # The file's name picks the cache folder, and here it varies with the working directory.
        place = Path(sys.executable, *function.__module__.split(".")).with_suffix(".py")
        function.__code__ = function.__code__.replace(co_filename=str(place))
    dispatcher: Any = numba.njit(**_KERNEL)(function)
    with suppress(Exception):
        dispatcher._cache = _cache_class()(function)
    return dispatcher


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers. It cannot allocate, and so counts no references."""
    return numba.njit(**_INLINE)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a helper that is large enough to stay a function of its own."""
    return numba.njit(**_ROUTINE)(function)


def by_width(narrow: Callable[..., Any], wide: Callable[..., Any]) -> Any:
    """One inlined helper from two: `narrow` where the first argument holds int16, else `wide`."""

    def helper(*arguments: Any) -> Any:
        raise NotImplementedError("this helper exists only inside kernels")

    @overload(helper, jit_options=_INLINE, strict=False)
    def choose(*arguments: Any) -> Callable[..., Any]:
        return narrow if arguments[0].dtype == numba.int16 else wide

    return helper
