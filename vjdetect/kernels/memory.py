"""Buffers that begin on a cache line, so that no whole vector in them straddles two."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64

Shape = int | tuple[int, ...]


def aligned_zeros(shape: Shape, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Like `np.zeros`."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: Shape, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Like `np.empty`."""
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[..., NDArray[Any]], shape: Shape, dtype: DTypeLike) -> NDArray[Any]:
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    size = count * np.dtype(dtype).itemsize
    room = allocate(size + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)
