"""Features as small whole numbers, so that finding a threshold takes a histogram and no sort."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, require_number
from ..kernels.histograms import BLOCK
from ..kernels.memory import aligned_empty
from .options import MAX_BINS


def blank_codes(samples: int, features: int) -> NDArray[np.uint8]:
    """Codes for a `Binned`, to be filled in. They are aligned, which can double the speed."""
    codes = aligned_empty((-(-features // BLOCK), samples, BLOCK), np.uint8)
    codes[-1] = 0
    return codes


@dataclass(frozen=True, eq=False)
class Binned:
    """A matrix of bin numbers, laid out for the histogram kernel.

    codes: (blocks, samples, BLOCK) uint8. Feature f is `codes[f // BLOCK, :, f % BLOCK]`.
        `blank_codes` makes them.
    features: how many features are in use; the rest of the last block is padding.
    bins: every code is below this, the padding's too.
    categorical: the codes have no order, so a split sends any subset of them left.
    """

    codes: NDArray[np.uint8]
    features: int
    bins: int
    categorical: bool = False

    def __post_init__(self) -> None:
        require_number("bins", self.bins, 2, MAX_BINS, whole=True)
        codes, blocks = self.codes, -(-self.features // BLOCK)
        if codes.dtype != np.uint8 or codes.shape[::2] != (blocks, BLOCK) or codes.ndim != 3:
            raise InputError(f"codes must be uint8 of shape ({blocks}, samples, {BLOCK})")
        if self.bins < MAX_BINS and codes.max() >= self.bins:
            raise InputError(f"codes must be below {self.bins}")
        object.__setattr__(self, "codes", np.require(codes, requirements=["C", "W"]))

    @classmethod
    def from_matrix(cls, codes: NDArray[np.uint8], bins: int) -> "Binned":
        """Lay out a plain (samples, features) matrix of codes."""
        samples, features = codes.shape
        padded = np.pad(codes, ((0, 0), (0, -features % BLOCK)))
        blocks = blank_codes(samples, features)
        blocks[:] = padded.reshape(samples, -1, BLOCK).swapaxes(0, 1)
        return cls(blocks, features, bins)

    @property
    def samples(self) -> int:
        return self.codes.shape[1]

    def column(self, feature: int) -> NDArray[np.uint8]:
        """(samples,) a view of one feature's codes."""
        return self.codes[feature // BLOCK, :, feature % BLOCK]

    def as_ordered(self, features: NDArray, cuts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Codes, features and cuts by which a sample goes left at a node if it is below the cut."""
        if not self.categorical:
            return self.codes, features, cuts
        right = [~left[self.column(feature)] for feature, left in zip(features, cuts, strict=True)]
        sides = Binned.from_matrix(np.column_stack(right).astype(np.uint8), 2)
        return sides.codes, np.arange(len(features)), np.ones(len(features), np.int64)
