"""Data augmentation of (n, size, size, 3) colour patches, which are altered in place."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...detection.network import patch_grid
from ..covering import cut_off, draw_masks
from ..jitter import distort_tones
from .recipes import Augmentation

Patches = NDArray[np.float32]
# The least and the most blur, as shares of the box's side.
BLUR = 0.02, 0.065
# The width of the seam around a crop, as a share of the box's side.
SEAM = 0.09
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def augment(
    patches: Patches,
    grey: NDArray[np.bool_],
    options: Augmentation,
    context: float,
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    """The patches, recoloured, covered, blurred and relit. Those marked `grey` lose colour."""
    jitter, (count, size) = options.jitter, patches.shape[:2]
    draw_masks(patches, jitter.masks, rng, context)
    saturation = np.where(grey, 0, np.exp(rng.normal(0, 3 * options.colour, count)))[:, None, None]
    gains = np.exp(rng.normal(0, options.colour, (count, 3, 1)) * (rng.random((count, 1, 1)) < 0.5))
    mixing = gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA.T)
    swapped = rng.random(count) < options.swapped
    mixing[swapped] = mixing[swapped, ::-1]
    planes = mixing.astype(np.float32) @ patches.reshape(count, -1, 3).transpose(0, 2, 1)
    planes = planes.reshape(count, 3, size, size)

    # Dividing by a blurred copy leaves dark lines on white, as in a drawing.
    drawn = np.flatnonzero(rng.random(count) < options.sketch)
    lines = planes[drawn].mean(1, keepdims=True) + 8
    widest = _blurs(size, context)[-1]
    planes[drawn] = 255 * np.minimum(lines / (widest @ lines @ widest.T), 1) ** 4

    blurred = np.flatnonzero(rng.random(count) < jitter.blur)
    filters = _blurs(size, context)[rng.integers(_BLURS, size=len(blurred)), None]
    planes[blurred] = filters @ planes[blurred] @ filters.transpose(0, 1, 3, 2)

    # One seed gives the three channels the same changes.
    seed, tones = rng.integers(2**63), replace(jitter, masks=0, cut_off=0)
    channels = [distort_tones(planes[:, c], tones, np.random.default_rng(seed)) for c in range(3)]
    result = np.stack(channels, 3)
    cut_off(result, jitter.cut_off, rng, context)
    return result


_BLURS = 16


@cache
def _blurs(size: int, context: float) -> Patches:
    """Matrices of Gaussian filters, from the least blur to the most."""
    sigmas = np.geomspace(*BLUR, _BLURS)[:, None, None] * size / context
    taps = np.exp(-0.5 * ((np.arange(size) - np.arange(size)[:, None]) / sigmas) ** 2)
    return np.asarray(taps / taps.sum(2, keepdims=True), np.float32)


def blend_outside(
    patches: Patches,
    chosen: NDArray[np.intp],
    around: Patches,
    places: NDArray[np.float64],
    bounds: NDArray[np.float64],
    context: float,
) -> None:
    """Fade the chosen patches into `around`, outside (n, 4) left, top, right and bottom bounds."""
    size = patches.shape[1]
    u, v = patch_grid(size, context)
    x, y, width, height, tilt = places.astype(np.float32).T[..., None]
    left, top, right, bottom = bounds.astype(np.float32).T[..., None]
    x = x + u * (width * np.cos(tilt)) + v * (height * np.sin(tilt))
    y = y - u * (width * np.sin(tilt)) + v * (height * np.cos(tilt))
    depth = np.minimum(np.minimum(x - left, right - x), np.minimum(y - top, bottom - y))
    inside = (depth / (SEAM * height) + 0.3).clip(0, 1).reshape(-1, size, size, 1)
    own, middle = patches[chosen], slice(size // 3, -size // 3, 2)
    own_level, other_level = (
        p[:, middle, middle].mean((1, 2), keepdims=True) for p in (own, around)
    )
    around = np.minimum(around * ((own_level + 20) / (other_level + 20)), 255)
    patches[chosen] = around + inside * (own - around)
