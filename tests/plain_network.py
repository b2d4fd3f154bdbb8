"""Slow and obvious versions of the verifier's kernels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vjdetect.verifier import Layer, Network


def random_network(rng, size=24, shapes=((16, 4, 2), (32, 3, 2), (48, 5, 1), (16, 1, 1))):
    """`shapes` has each layer's channels, filter size and stride."""
    layers, depth = [], 3
    for channels, side, stride in shapes:
        weights = rng.integers(-127, 128, (channels, side, side, depth))
        scale = 1.5 / 73 / weights[0].size ** 0.5 / (1 if len(layers) + 1 < len(shapes) else 4000)
        biases = rng.normal(0, 3000 * scale, channels)
        layers.append(Layer(weights, rng.uniform(0.5, 1.5, channels) * scale, biases, stride))
        depth = channels
    return Network(size, 1.5, tuple(layers))


def run(network, patch):
    quarter = network.size // 4
    middle = patch[quarter:-quarter, quarter:-quarter]
    gain = np.float32(512 / (middle.std() + 4))
    values = np.trunc((patch - np.float32(middle.mean())) * gain).clip(-8191, 8191)
    for layer in network.layers:
        windows = sliding_window_view(values.astype(np.int64), layer.weights.shape[1:])
        sums = np.einsum(
            "yxijc,oijc->yxo", windows[:: layer.stride, :: layer.stride, 0], layer.weights
        )
        outputs = sums.astype(np.float32) * layer.scales + layer.biases
        values = np.trunc((outputs + np.float32(0.5)).clip(0, 8191))
    return outputs[0, 0]


def cut(picture, place, size, context):
    """Bilinear samples of the octave in which they lie less than 1.6 pixels apart."""
    picture = np.broadcast_to(np.atleast_3d(picture)[..., :3], (*picture.shape[:2], 3)).astype(int)
    x, y, width, height, tilt = place
    while abs(width * height) ** 0.5 * context / size >= 1.6 and min(picture.shape[:2]) >= 32:
        even = picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]
        pairs = (even[:, ::2] + even[:, 1::2] + 1) // 2
        picture = (pairs[::2] + pairs[1::2] + 1) // 2
        x, y, width, height = x / 2, y / 2, width / 2, height / 2
    patch = np.zeros((size, size, 3))
    for row, column in np.ndindex(size, size):
        u, v = ((np.array([column, row]) + 0.5) / size - 0.5) * context * (width, height)
        across = np.clip(x + u * np.cos(tilt) + v * np.sin(tilt) - 0.5, 0, picture.shape[1] - 1)
        down = np.clip(y - u * np.sin(tilt) + v * np.cos(tilt) - 0.5, 0, len(picture) - 1)
        left, top = min(int(across), picture.shape[1] - 2), min(int(down), len(picture) - 2)
        weights = np.outer([top + 1 - down, down - top], [left + 1 - across, across - left])
        patch[row, column] = np.tensordot(weights, picture[top : top + 2, left : left + 2])
    return patch
