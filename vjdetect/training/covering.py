"""Data augmentation that hides part of an object: the picture's edge, or a face mask.

Windows are (n, height, width), with or without a last axis of channels, and are altered in place.
`context` is how many times the object's box they show.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The least and the most of the box that lies beyond the picture's edge.
CUT_OFF = 0.08, 0.38


def cut_off(
    windows: NDArray[Any], share: float, rng: np.random.Generator, context: float = 1
) -> None:
    """End the picture inside the box of some windows, and repeat its edge as the scanner does."""
    for index in np.flatnonzero(rng.random(len(windows)) < share) if share else ():
        window = np.rot90(windows[index], int(rng.integers(4)))
        edge = round(len(window) * (0.5 - (0.5 - rng.uniform(*CUT_OFF)) / context))
        window[:edge] = window[edge]


def draw_masks(
    windows: NDArray[np.float32], share: float, rng: np.random.Generator, context: float = 1
) -> None:
    """Cover some faces from the nose down with plain, shaded and folded cloth."""
    if not share:
        return
    chosen = np.flatnonzero(rng.random(len(windows)) < share)
    height, width = windows.shape[1:3]
    x = ((np.arange(width, dtype=np.float32) + 0.5) / width - 0.5) * context
    y = ((np.arange(height, dtype=np.float32)[:, None] + 0.5) / height - 0.5) * context

    def uniform(low: float, high: float) -> NDArray[np.float32]:
        return rng.uniform(low, high, (len(chosen), 1, 1)).astype(np.float32)

    across = x - uniform(-0.06, 0.06)
    down = y + across * uniform(-0.15, 0.15)
    below_nose = down - uniform(-0.06, 0.06) - np.abs(across) * uniform(0.05, 0.35)
    within_jaw = 1 - (across / uniform(0.38, 0.5)) ** 2 - (down / uniform(0.5, 0.64)) ** 2
    cover = (np.minimum(25 * below_nose, 7 * within_jaw) + 0.5).clip(0, 1)
    folds = uniform(0, 0.07) * np.sin((down - across**2) * uniform(15, 45) + uniform(0, 6))
    shade = 1 + folds + across * uniform(-0.4, 0.4) - down * uniform(0, 0.5)
    # Most masks are pale, and many are black.
    cloth = shade * np.where(uniform(0, 1) < 0.25, uniform(10, 60), uniform(110, 255))
    if windows.ndim == 4:
        tint = 1 + uniform(0, 1)[..., None] ** 2 * rng.uniform(-0.5, 0.3, (len(chosen), 1, 1, 3))
        cover, cloth = cover[..., None], cloth[..., None] * tint.astype(np.float32)
    windows[chosen] += cover * (cloth.clip(0, 255) - windows[chosen])
