"""Data augmentation: many windows from one object, moved, turned, blurred, relit and covered."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..kernels.warp import TAPS, warp_windows
from .covering import cut_off, draw_masks
from .recipes import Jitter

# The blur, in pixels of the window, that the scanner's own pyramid adds; and the most added here.
SHARP, BLURRED = (0.2, 0.42), (0.42, 1.0)


def homographies(
    window: tuple[int, int], roll: NDArray[Any], pitch: NDArray[Any], yaw: NDArray[Any]
) -> NDArray[np.float64]:
    """(n, 3, 3) from a centred window to a flat object that is turned by these radians."""
    turns = np.tile(np.eye(3), (3, len(roll), 1, 1))
    for turn, angle, (a, b) in zip(
        turns, (roll, pitch, yaw), ((0, 1), (1, 2), (2, 0)), strict=True
    ):
        turn[:, a, a] = turn[:, b, b] = np.cos(angle)
        turn[:, a, b], turn[:, b, a] = -np.sin(angle), np.sin(angle)
    seen = turns[0] @ turns[1] @ turns[2]
    seen[:, 2] /= 4 * max(window)  # The camera stands four windows away.
    seen[:, :, 2] = 0, 0, 1
    return np.asarray(np.linalg.inv(seen), np.float64)


def draw_warps(
    count: int, window: tuple[int, int], jitter: Jitter, rng: np.random.Generator
) -> NDArray[np.float64]:
    """(count, 3, 3) from the window to the object, which is centred on 0 at the window's scale."""
    angles = rng.normal(size=(3, count)).clip(-2.5, 2.5)
    angles *= np.radians([[jitter.roll], [jitter.tilt], [jitter.tilt]])
    zoom = (1 + jitter.scale) ** rng.uniform(-1, 1, (count, 1))
    zoom = zoom * np.exp(rng.normal(0, jitter.stretch / 2, (count, 1)) * (1, -1))
    zoom[:, 0] *= rng.choice((1, -1), count) if jitter.mirror else 1
    centre = np.divide(window, 2) + rng.uniform(-jitter.shift, jitter.shift, (count, 2))
    moves = np.tile(np.eye(3), (count, 1, 1))
    moves[:, (0, 1), (0, 1)], moves[:, :2, 2] = zoom, -zoom * centre
    return homographies(window, *angles) @ moves


def draw_filters(count: int, jitter: Jitter, rng: np.random.Generator) -> NDArray[np.float32]:
    """(count, TAPS) Gaussians."""
    blurred = rng.random((count, 1)) < jitter.blur
    sigma = np.where(blurred, rng.uniform(*BLURRED, (count, 1)), rng.uniform(*SHARP, (count, 1)))
    taps = np.exp(-0.5 * ((np.arange(TAPS) - (TAPS - 1) / 2) / 2 / sigma) ** 2)
    return (taps / taps.sum(1, keepdims=True)).astype(np.float32)


def cut_windows(
    grey: NDArray[np.uint8],
    centre: NDArray[np.float64],
    scale: float,
    warps: NDArray[np.float64],
    filters: NDArray[np.float32],
    reflect: NDArray[np.bool_],
    windows: NDArray[np.float32],
) -> None:
    """Fill `windows` with the object at `centre`, of which `scale` pixels make one of theirs."""
    factor = max(1, math.ceil(scale / 2.5))
    if factor > 1:  # Finer detail than the kernel samples would alias.
        reach = scale * (max(windows.shape[1:]) + TAPS)
        low = np.maximum(centre - reach, 0).astype(int)
        high = np.maximum(centre + reach, low + 1).astype(int)
        near = Image.fromarray(grey[low[1] : high[1], low[0] : high[0]])
        grey, centre, scale = np.array(near.reduce(factor)), (centre - low) / factor, scale / factor
    if min(grey.shape) < 2:
        grey = np.pad(grey, ((0, 1), (0, 1)), "edge")
    placing = np.array([[scale, 0, centre[0]], [0, scale, centre[1]], [0, 0, 1]])
    warp_windows(np.require(grey, None, ["C", "W"]), placing @ warps, filters, reflect, windows)


def _smoother(size: int) -> NDArray[np.float32]:
    """The matrix of a moving mean over a fifth of `size` samples."""
    near = np.abs(np.arange(size) - np.arange(size)[:, None]) <= size // 10
    return (near / near.sum(1, keepdims=True)).astype(np.float32)


def distort_tones(
    windows: NDArray[np.float32], jitter: Jitter, rng: np.random.Generator
) -> NDArray[Any]:
    """The windows as uint8, some of them harsh, covered, relit or dimmed. It alters `windows`."""
    count, height, width = windows.shape
    x = np.linspace(-1, 1, width, dtype=np.float32)
    y = np.linspace(-1, 1, height, dtype=np.float32)[:, None]

    def some(share: float) -> NDArray[np.intp]:
        return np.flatnonzero(rng.random(count) < share)

    def uniform(low: float, high: float) -> NDArray[np.float32]:
        return rng.uniform(low, high, (len(chosen), 1, 1)).astype(np.float32)

    if jitter.masks:
        draw_masks(windows, jitter.masks, rng)

    if jitter.harsh:
        # A print or a drawing keeps the lines of a face, and loses its shading.
        chosen = printed = some(jitter.harsh / 2)
        level = windows[chosen] - windows[chosen].mean((1, 2), keepdims=True)
        windows[chosen] -= uniform(0.5, 1) * (_smoother(height) @ level @ _smoother(width).T)
        chosen = np.union1d(some(0.75 * jitter.harsh), printed[::2])
        level = windows[chosen] - windows[chosen].mean((1, 2), keepdims=True)
        level /= level.std((1, 2), keepdims=True) + 1
        windows[chosen] = (128 + uniform(70, 220) * (level + uniform(-0.7, 1.1))).clip(0, 255)

    # An ellipse near the edge shows part of another window, upside down: cloth, hair or skin.
    chosen = some(jitter.occlusion)
    bearing, distance = uniform(0, 2 * np.pi), uniform(0.6, 1.3)
    along = (x * np.cos(bearing) + y * np.sin(bearing) - distance) / uniform(0.4, 0.9)
    across = (y * np.cos(bearing) - x * np.sin(bearing)) / uniform(0.3, 1.6)
    cover = (4 * (1.1 - along * along - across * across)).clip(0, 1)
    others = np.roll(windows[rng.integers(count, size=len(chosen)), ::-1], width // 2, 2)
    windows[chosen] += cover * (others - windows[chosen])

    chosen = some(jitter.light)
    lit = windows[chosen] * (1 + x * uniform(-0.25, 0.25) + y * uniform(-0.15, 0.15))
    lit = lit.clip(0, 255)
    windows[chosen] = 255 * lit / (lit + np.exp(uniform(-0.9, 0.9)) * (255 - lit))

    chosen = some(jitter.noise)
    dim = windows[chosen] * uniform(0.2, 1)
    grain = rng.standard_normal(dim.shape, np.float32)
    windows[chosen] = dim + grain * dim.std((1, 2), keepdims=True) * uniform(0, 0.25)

    if jitter.cut_off:
        cut_off(windows, jitter.cut_off, rng)
    return np.rint(windows).clip(0, 255).astype(np.uint8)
