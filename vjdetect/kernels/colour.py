"""Colour to grey."""

import numpy as np

from ..threads import WORTH_A_THREAD, run_tasks
from .emitter import as_written
from .jit import kernel
from .pointers import in_pieces
from .processor import VECTOR_BYTES
from .shuffles import NO_BYTE, PIECE, pick_bytes
from .vectors import at, lanes, load, multiply_pairs, reinterpret, splat_word, store

# Red, green and blue weights, in 65536ths.
PILLOW_WEIGHTS = (19595, 38470, 7471)
OPENCV_WEIGHTS = (2 * 9798, 2 * 19235, 2 * 3735)


def _layout(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """For pixels of `depth` bytes: where each PIECE of four begins, and the picks that turn them
    into 16-bit pairs of the first and the middle channel, and of the last and the middle one."""
    pixels = depth * (np.arange(VECTOR_BYTES // 4) % 4)
    picks = [[(at + side, NO_BYTE, at + 1, NO_BYTE) for at in pixels] for side in (0, 2)]
    return 4 * depth * np.arange(VECTOR_BYTES // PIECE), np.array(picks, np.uint8)


_LAYOUTS = {depth: _layout(depth) for depth in (3, 4)}


@kernel
def _weigh(
    source: np.ndarray,
    starts: np.ndarray,
    picks: np.ndarray,
    weights: tuple[int, int, int],
    grey: np.ndarray,
) -> None:
    """The middle weight is even. It is too large for 16 bits, so each pair takes half of it."""
    as_written()
    (first, middle, last), depth = weights, source.shape[2]
    pieces, step = in_pieces(source, starts, picks), lanes(picks) // 4
    left, right = load(picks, 0), load(picks, lanes(picks))
    # A PIECE reaches up to two pixels past its own, so the last few are taken one by one.
    whole = max(grey.size - 2, 0) & -step
    for index in range(0, whole, step):
        pixels = load(pieces, index * depth)
        pairs = reinterpret(pick_bytes(pixels, left), np.int16)
        total = multiply_pairs(pairs, splat_word(first + (middle << 15), pairs))
        pairs = reinterpret(pick_bytes(pixels, right), np.int16)
        total += multiply_pairs(pairs, splat_word(last + (middle << 15), pairs))
        store(grey, index, (total + 32768) >> 16)
    for index in range(whole, grey.size):
        pixel = at(source, index * depth)
        at(grey, index)[0] = (pixel[0] * first + pixel[1] * middle + pixel[2] * last + 32768) >> 16


def weigh_channels(
    pixels: np.ndarray, weights: tuple[int, int, int], threads: int = 1
) -> np.ndarray:
    """The rounded, weighted sum of the first three channels of (h, w, 3 or 4) uint8 pixels."""
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)):
        raise ValueError(f"expected 3 or 4 channels of uint8, not {pixels.shape} {pixels.dtype}")
    if pixels.shape[2] == 3 and pixels.strides[2] < 0:  # `bgr[..., ::-1]` needs no copy.
        pixels, weights = pixels[..., ::-1], weights[::-1]
    if pixels.strides == (4 * pixels.shape[1], 4, 1):  # Nor does `rgba[..., :3]`.
        pixels = np.lib.stride_tricks.as_strided(pixels, (*pixels.shape[:2], 4))
    source = np.ascontiguousarray(pixels).view()
    source.flags.writeable = False  # One compiled version serves writable input too.
    grey = np.empty(pixels.shape[:2], np.uint8)
    layout, parts = _LAYOUTS[pixels.shape[2]], min(threads, grey.size // WORTH_A_THREAD)
    if parts < 2:
        _weigh(source, *layout, weights, grey)
        return grey

    def weigh_part(part: int) -> None:
        rows = slice(part * len(grey) // parts, (part + 1) * len(grey) // parts)
        _weigh(source[rows], *layout, weights, grey[rows])

    run_tasks(weigh_part, parts, threads)
    return grey


def opencv_grey(bgr_pixels: np.ndarray) -> np.ndarray:
    """What `cv2.cvtColor` makes of BGR or BGRA pixels."""
    return weigh_channels(bgr_pixels, OPENCV_WEIGHTS[::-1])
