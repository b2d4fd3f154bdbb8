"""Pixels of any numeric type as 8-bit pixels."""

import math

import numpy as np

from ..errors import InputError

# Cameras store 10, 12 or 14 bits in 16 and do not say so, so the values have to tell.
_DEPTHS = (8, 10, 12, 14, 16, 24, 32, 64)
# The bulk is what remains without this share of the pixels at each end.
_TAIL = 0.001
# Tail values that lie within this share of the bulk's span still belong to it.
_REACH = 0.05
# Resampling leaves floats a little outside their range. This share of the range is clipped.
_OVERSHOOT = 0.07
_SAMPLE_PIXELS = 1 << 15
_BAND = 1 << 20


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale booleans, integers of any depth or floats to uint8. NaN becomes black.

    A picture in one of the usual ranges (0 to 1, or a whole number of bits) keeps its brightness.
    If that would waste more than half of the levels and merge values that differ, or if the
    picture has no such range, the bulk of its values is stretched over 0 to 255.
    """
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind == "b":
        return np.where(values, np.uint8(255), np.uint8(0))
    if values.dtype.kind not in "uif":
        raise InputError(f"pixels must be numbers, not {values.dtype}")
    if not values.size:
        return np.empty(values.shape, np.uint8)
    if values.shape[2:] in ((2,), (4,)):  # Alpha has a range of its own, and is never stretched.
        alpha = values[..., -1]
        opaque = float(np.fmax.reduce(alpha, None))
        return np.dstack([to_bytes(values[..., :-1]), _scale(alpha, *_usual_scale(opaque, alpha))])
    bulk = _bulk(values)
    low, high = float(bulk[0]), float(bulk[-1])
    zero, gain = _usual_scale(high, values)
    if low * gain >= -255 * _OVERSHOOT:
        if (high - low) * gain >= 128:
            return _scale(values, zero, gain)
        levels = np.unique(bulk)
        if np.diff(_scale(levels, zero, gain)).all():
            return _scale(values, zero, gain)
    gain = 255 / ((high - low) or 1)
    return _scale(values, low - 0.5 / gain, gain)


def _bulk(values: np.ndarray) -> np.ndarray:
    """A sorted sample of the values, without hot pixels, flat borders and far outliers."""
    step = math.ceil(math.sqrt(values.shape[0] * values.shape[1] / _SAMPLE_PIXELS))
    if min(values.shape[:2]) >= 16:
        # The median of three diagonal neighbours passes over a faulty pixel, row or column.
        first, second, third = (values[n : n - 3 : step, n : n - 3 : step] for n in range(3))
        sample = np.fmax(np.fmin(first, second), np.fmin(np.fmax(first, second), third))
    else:
        sample = values[::step, ::step]
    if not np.isfinite(sample).any():
        sample = values
    sample = np.sort(sample[np.isfinite(sample)]).astype(np.float64)
    if not sample.size:
        raise InputError("every pixel is NaN or infinite")
    # Padding, a burnt-in caption or a mark for missing data is one extreme value, however common.
    inner = sample[(sample > sample[0]) & (sample < sample[-1])]
    if not inner.size or inner[0] == inner[-1]:
        inner = sample
    tail = int(_TAIL * inner.size)
    low, high = inner[tail], inner[-1 - tail]
    reach = _REACH * (high - low)
    return sample[(sample >= low - reach) & (sample <= high + reach)]


def _usual_scale(brightest: float, values: np.ndarray) -> tuple[float, float]:
    """The zero and the gain for the least usual range that holds the brightest value."""
    if values.dtype.kind == "f":
        brightest /= 1 + _OVERSHOOT
        if brightest <= 1:
            return -0.5 / 255, 255.0
    depth = next((depth for depth in _DEPTHS if brightest < 2**depth), _DEPTHS[-1])
    return -0.5 if depth == 8 else 0.0, 2.0 ** (8 - depth)


def _scale(values: np.ndarray, zero: float, gain: float) -> np.ndarray:
    """(values - zero) * gain, rounded down. It works in bands, to hold no second large array."""
    result = np.empty(values.shape, np.uint8)
    precision = np.result_type(values.dtype, np.float32)
    rows = max(1, _BAND * len(values) // values.size)
    for start in range(0, len(values), rows):
        with np.errstate(over="ignore"):
            band = np.subtract(values[start : start + rows], zero, dtype=precision)
            band *= gain
        result[start : start + rows] = np.fmin(np.fmax(band, 0, out=band), 255, out=band)
    return result
