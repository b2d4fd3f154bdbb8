"""`HaarFeatures`: from patches to a matrix of features, by the scanner's kernels."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .boosting.conventions import as_input_errors
from .cascade import MAX_WINDOW
from .detection.patches import feature_values
from .errors import InputError, require_number
from .features import Features, Shape, place
from .threads import run_tasks, thread_count

# scikit-image's names and signs. As in the paper, every cell weighs 1 or -1, so three cells do
# not add up to 0, unlike those of `features.SHAPES`.
TYPES = {
    "type-2-x": Shape(2, 1, ((1, 0, 1, 1, 2),)),
    "type-2-y": Shape(1, 2, ((0, 1, 1, 1, 2),)),
    "type-3-x": Shape(3, 1, ((1, 0, 1, 1, 2),)),
    "type-3-y": Shape(1, 3, ((0, 1, 1, 1, 2),)),
    "type-4": Shape(2, 2, ((1, 0, 1, 1, 2), (0, 1, 1, 1, 2))),
}
MAX_FEATURES = 3_000_000
# One task's features and byte planes; their values stay in the cache until they are stored.
TILE_FEATURES, TILE_PLANES = 1024, 1024
MOST_PLANES = 4


class HaarFeatures(TransformerMixin, BaseEstimator):
    """Viola and Jones's features, with the values and order of scikit-image's `haar_like_feature`.

    Patches are (n, height, width), with sides of up to 256. Values are float32 for 8-bit and
    float32 patches, and otherwise float64. Whole numbers of up to 32 bits give exact values, and
    other pixels are first rounded to 2^-32 of their patch's range.

    Args:
        feature_type: One or several of "type-2-x", "type-2-y", "type-3-x", "type-3-y" and
            "type-4". None is all five, which makes 162,336 features of a 24x24 patch.
        max_features: Keep only this many, drawn at random. It is required past 3 million
            features, which a 50x50 patch just exceeds.
        normalise: First bring each patch to mean 0 and standard deviation 1. A flat patch gives
            zeros.
        window: Width and height, for patches that are flattened into rows. As in `reshape`, one
            of them may be -1, so (-1, 1) takes each row as a signal in one dimension.
        random_state: The seed for `max_features`.
        threads: None is one for each core. They change no result.

    Attributes:
        features_: The rectangles behind each column of the result.
        types_: Each column's type.
        indices_: Each column's place among all the features, in scikit-image's order.
        window_: The patches' width and height.
        n_features_in_: The pixels in a patch.
    """

    def __init__(
        self,
        feature_type: str | Sequence[str] | None = None,
        *,
        max_features: int | None = None,
        normalise: bool = False,
        window: tuple[int, int] | None = None,
        random_state: int = 0,
        threads: int | None = None,
    ) -> None:
        self.feature_type = feature_type
        self.max_features = max_features
        self.normalise = normalise
        self.window = window
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Choose the features. Only the size of the patches matters."""
        window = self._as_patches(X, _checked_window(self.window), reset=True).shape[:0:-1]
        names = self._names()
        starts = np.cumsum([0, *(_sizes_at(TYPES[name], window).prod(1).sum() for name in names)])
        indices = self._choose(int(starts[-1]), window)
        parts = np.split(indices, indices.searchsorted(starts[1:-1]))
        self.features_ = Features.join(
            [
                place(TYPES[name], _placements(TYPES[name], window, part - start))
                for name, part, start in zip(names, parts, starts[:-1], strict=True)
            ]
        )
        self.types_ = np.repeat(np.array(names, object), [len(part) for part in parts])
        self.indices_, self.window_, self.n_features_in_ = indices, window, window[0] * window[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.floating]:
        """(n, features), stored column by column."""
        features = self._fitted()
        patches = self._as_patches(X, self.window_, reset=False)
        narrow = patches.dtype.itemsize == 1 or patches.dtype in (np.float16, np.float32)
        values = np.empty((len(features), len(patches)), np.float32 if narrow else np.float64)
        digits = _split_into_bytes(patches, self.normalise)
        size = TILE_PLANES // digits.planes.shape[1]

        def task(index: int) -> None:
            rows = slice(index * TILE_FEATURES, (index + 1) * TILE_FEATURES)
            for first in range(0, len(patches), size):
                some = slice(first, first + size)
                _fill(values[rows, some], features[rows], _Digits._make(t[some] for t in digits))

        run_tasks(task, -(-len(features) // TILE_FEATURES), thread_count(self.threads))
        return values.T

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as "type-2-x 6x4+3+9": the type, and the whole feature's size and corner."""
        wholes = self._fitted().rectangles[:, 0, :4].tolist()
        named = zip(self.types_, wholes, strict=True)
        return np.array([f"{name} {w}x{h}+{x}+{y}" for name, (x, y, w, h) in named], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = self.window is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fitted(self) -> Features:
        check_is_fitted(self, "features_")
        return self.features_

    def _as_patches(
        self, given: ArrayLike, window: tuple[int, ...] | None, *, reset: bool
    ) -> NDArray[Any]:
        """(n, height, width) finite numbers, of the window's size if there is one."""
        try:
            patches = np.asarray(given)
        except ValueError:
            raise InputError("the patches must all have one size") from None
        if window is not None and patches.ndim < 3:
            with as_input_errors():
                patches = validate_data(
                    self, given, reset=reset, ensure_all_finite=False, ensure_min_samples=int(reset)
                )
            with suppress(ValueError):  # Rows of another length are refused below.
                patches = patches.reshape(len(patches), *window[::-1])
        _check_patches(patches, window)
        return patches

    def _names(self) -> list[str]:
        given = TYPES if self.feature_type is None else self.feature_type
        names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if not names or not all(isinstance(name, str) and name in TYPES for name in names):
            raise InputError(f"feature_type must be among {', '.join(TYPES)}, not {given!r}")
        return list(map(str, names))

    def _choose(self, total: int, window: tuple[int, ...]) -> NDArray[np.int64]:
        """Rising indices below `total`."""
        if not total:
            raise InputError(
                f"{window[0]}x{window[1]} patches (n_features={window[0] * window[1]}) are too"
                " small for any feature of these types"
            )
        if self.max_features is not None:
            require_number("max_features", self.max_features, 1, MAX_FEATURES, whole=True)
            if self.max_features < total:
                with as_input_errors():
                    rng = np.random.default_rng(self.random_state)
                return np.sort(rng.choice(total, self.max_features, replace=False))
        if total > MAX_FEATURES:
            raise InputError(
                f"these patches have {total:,} features and the limit is {MAX_FEATURES:,}:"
                " set max_features, or shrink them"
            )
        return np.arange(total)


def _sizes_at(shape: Shape, window: tuple[int, ...]) -> NDArray[np.int64]:
    """(pixels, 2) how many widths and heights of a cell fit, with the corner at each pixel."""
    y, x = np.divmod(np.arange(window[0] * window[1]), window[0])
    return np.column_stack([(window[0] - x) // shape.columns, (window[1] - y) // shape.rows])


def _placements(shape: Shape, window: tuple[int, ...], indices: NDArray[Any]) -> NDArray[np.int64]:
    """(n, 4) x, y, cell width and cell height, when counted by y, x, height and then width.

    They are not picked from a list, as a large patch has billions.
    """
    sizes = _sizes_at(shape, window)
    starts = np.cumsum([0, *sizes.prod(1)])
    corners = starts.searchsorted(indices, "right") - 1
    down, across = np.divmod(indices - starts[corners], sizes[corners, 0])
    return np.column_stack([corners % window[0], corners // window[0], across + 1, down + 1])


def _checked_window(window: Any) -> tuple[int, ...] | None:
    if window is None:
        return None
    sides = tuple(window) if np.iterable(window) else ()
    if len(sides) != 2 or not all(isinstance(side, Integral) for side in sides):
        raise InputError(f"window must be a width and a height, not {window!r}")
    return sides


def _check_patches(patches: NDArray[Any], window: tuple[int, ...] | None) -> None:
    sides = zip(window or (-1, -1), patches.shape[:0:-1], strict=False)
    if patches.ndim != 3 or any(wanted not in (-1, side) for wanted, side in sides):
        wanted = "height, width" if window is None else ", ".join(map(str, window[::-1]))
        hint = "; for flattened ones, set window" * (window is None and patches.ndim == 2)
        raise InputError(f"grey patches must have shape (n, {wanted}), not {patches.shape}{hint}")
    if not all(1 <= side <= MAX_WINDOW for side in patches.shape[1:]):
        raise InputError(f"a patch's sides must be from 1 to {MAX_WINDOW}, not {patches.shape[1:]}")
    if patches.dtype.kind not in "biuf":
        raise InputError(f"the patches must hold real numbers, not {patches.dtype}")
    if not (finite := np.isfinite(patches).all((1, 2))).all():
        raise InputError(f"patch {finite.argmin()} has NaN or infinity")


class _Digits(NamedTuple):
    """Patches in base 256: each is `offset + sum(weights[i] * planes[i])`.

    The kernels read bytes. But features are linear, so any patch can be taken a byte at a time.
    """

    planes: NDArray[np.uint8]
    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]


def _split_into_bytes(patches: NDArray[Any], normalise: bool) -> _Digits:
    offsets, steps = np.zeros(len(patches)), np.ones(len(patches))
    planes = patches[:, None]
    if patches.dtype != np.uint8:
        pixels = patches.astype(np.float64)
        offsets = pixels.min((1, 2))
        pixels -= offsets[:, None, None]
        ranges, most = pixels.max((1, 2)), 256**MOST_PLANES - 1
        rounded = (ranges > most) | (pixels != np.rint(pixels)).any((1, 2))
        steps[rounded] = ranges[rounded] / most
        whole = np.rint(pixels / steps[:, None, None]).astype(np.uint32)
        shifts = np.arange(0, int(whole.max(initial=1)).bit_length(), 8, dtype=np.uint32)
        planes = (whole[:, None] >> shifts[:, None, None]).astype(np.uint8)
    if normalise:
        flat = np.ptp(planes, (2, 3)).max(1) == 0
        factors = 1 / np.where(flat, np.inf, patches.std((1, 2), np.float64))
        offsets, steps = (offsets - patches.mean((1, 2), np.float64)) * factors, steps * factors
    return _Digits(planes, np.outer(steps, 256.0 ** np.arange(planes.shape[1])), offsets)


def _fill(values: NDArray[np.floating], features: Features, digits: _Digits) -> None:
    """Fill (features, patches). A plane's values are exact, as 255 * 256 * 256 fits a float32."""
    planes, weights, offsets = digits
    stacked = planes.swapaxes(0, 1).reshape(-1, *planes.shape[2:])
    parts = feature_values("haar", features, stacked, normalise=False)
    if (weights == 1).all() and not offsets.any():
        values[:] = parts
        return
    parts = parts.reshape(len(features), -1, len(planes))
    np.einsum("fbp,bp->fp", parts, weights.T.copy(), out=values, casting="same_kind")
    areas = (features.rectangles[:, :, 2:4].prod(2) * features.weights).sum(1)
    if areas.any():
        values += np.outer(areas, offsets)
