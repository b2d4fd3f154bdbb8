"""Runs a verifier's network on colour patches, which it cuts from pictures."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..kernels.crops import channel_picks, cut_patches, fill_octaves
from ..kernels.memory import aligned_empty
from ..kernels.network import GROUP, Tables, run_network
from ..verifier import BLOCK, Network

# No patch is cut from an octave with a shorter side than this.
SMALLEST_OCTAVE = 16
_PICKS = channel_picks(bgr=False), channel_picks(bgr=True)


class ColourOctaves:
    """Pictures and their halvings, from which patches of any size are cut without aliasing.

    A picture is (h, w) or RGB (h, w, 3) uint8. A part of a larger array is not copied, nor is a
    lone picture that is a view of BGR pixels.
    """

    def __init__(self, pictures: Sequence[NDArray[np.uint8]]) -> None:
        self._arrays: list[NDArray[np.uint8]] = []
        self._bgr = len(pictures) == 1 and pictures[0].strides[2:] == (-1,)
        tables = [self._add(picture[..., ::-1] if self._bgr else picture) for picture in pictures]
        self._table = tables[0] if len(tables) == 1 else np.concatenate(tables)
        ranges, end = [], 0
        for table in tables:
            ranges.append((end, (end := end + len(table)) - 1))
        self._ranges = np.array(ranges, np.int64)

    def _add(self, picture: NDArray[np.uint8]) -> NDArray[np.int64]:
        if min(picture.shape[:2]) < 3:
            margins = [(0, 3), (0, 3), (0, 0)][: picture.ndim]
            picture = np.pad(picture, margins, "edge") if picture.size else np.pad(picture, margins)
        height, width = picture.shape[:2]
        stride, *steps = picture.strides
        if steps not in ([1], [3, 1], [4, 1]) or not width * steps[0] <= stride < 2**31 // height:
            picture = picture.copy()
        halvings = np.empty(4 * width * height // 3 + 32, np.uint8)
        self._arrays += [picture, halvings]
        rows = [(_address(picture), width, height, *picture.strides[1::-1])]
        address = _address(halvings)
        while min(width, height) >= 2 * SMALLEST_OCTAVE:
            width, height = width // 2, height // 2
            rows.append((address, width, height, 4, 4 * width))
            address += 4 * width * height
        table = np.array(rows, np.int64)
        fill_octaves(table)
        return table

    def cut(
        self,
        places: NDArray[np.float64],
        size: int,
        context: float,
        owners: NDArray[np.integer] | None = None,
    ) -> NDArray[np.uint8]:
        """(n, size, size, 3) RGB patches that show `context` times each place.

        places: (n, 5) centre x and y, width, height and tilt, as `cut_patches` takes them.
        owners: the picture of each, where there are several.
        """
        patches = np.empty((len(places), size, size, 3), np.uint8)
        ranges = self._ranges if owners is None else self._ranges[owners]
        places = np.ascontiguousarray(places)
        grid, work = patch_grid(size, context), np.empty(6 * size * size, np.int32)
        cut_patches(self._table, ranges, places, grid, _PICKS[self._bgr], work, patches)
        return patches


def _address(array: NDArray[np.uint8]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


@cache
def patch_grid(size: int, context: float) -> NDArray[np.float32]:
    """(2, size * size) the x and y of each pixel from the centre, as shares of the box."""
    shares = ((np.arange(size) + 0.5) / size - 0.5) * context
    return np.array(np.meshgrid(shares, shares), np.float32).reshape(2, -1)


def middle_of(size: int) -> NDArray[np.int16]:
    """(size, size, 3) ones on the pixels whose mean and deviation standardise a patch."""
    middle = np.zeros((size, size, 3), np.int16)
    middle[size // 4 : -size // 4, size // 4 : -size // 4] = 1
    return middle


class NetworkRunner:
    """A network, laid out for the kernel. Threads may share it."""

    def __init__(self, network: Network) -> None:
        self.network = network
        rows, weights, origins = [], [], []
        starts, largest = np.zeros(3, int), 0
        sides = network.sides
        for layer, side, made in zip(network.layers, sides, sides[1:], strict=False):
            channels, size, _, depth = layer.weights.shape
            rows.append((made**2, size, size * depth, side * depth, channels, *starts))
            blocks = layer.weights.reshape(channels // BLOCK, BLOCK, -1, 2)
            weights.append(blocks.transpose(0, 2, 1, 3).ravel())
            patch, y, x = np.indices((GROUP, made, made)).reshape(3, -1)
            corners = ((patch * side + y * layer.stride) * side + x * layer.stride) * depth
            origins.append(np.append(corners, [0, 0, 0]))
            starts += layer.weights.size, channels, len(origins[-1])
            largest = max(largest, side**2 * depth)
        packed = aligned_empty(int(starts[0]), np.int16)
        np.concatenate(weights, out=packed)
        self._room = 2, (GROUP + 1) * largest
        self._tables = Tables(
            np.array(rows, np.int64),
            packed,
            np.concatenate([layer.scales for layer in network.layers]),
            np.concatenate([layer.biases for layer in network.layers]),
            np.concatenate(origins).astype(np.int32),
            middle_of(network.size).ravel(),
        )

    def __call__(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(n, outputs) for contiguous (n, size, size, 3) patches."""
        if patches.shape[1:] != (self.network.size, self.network.size, 3):
            raise ValueError(f"patches of shape {patches.shape} do not fit the network")
        outputs = np.empty((len(patches) + 8, len(self.network.layers[-1].weights)), np.float32)
        run_network(self._tables, patches, np.empty(self._room, np.int16), outputs)
        return outputs[:-8]
