import numpy as np
import plain_network
import pytest

from vjdetect.detection.network import ColourOctaves, NetworkRunner

DEEP = ((32, 4, 2), (48, 3, 2), (64, 3, 1), (64, 3, 1), (128, 4, 1), (32, 1, 1))


@pytest.mark.parametrize("count", [0, 1, 4, 7])
@pytest.mark.parametrize("shape", [(), (36, DEEP), (8, ((16, 8, 1),))])
def test_the_network_equals_the_plain_one(count, shape):
    rng = np.random.default_rng(count)
    network = plain_network.random_network(rng, *shape)
    patches = rng.integers(0, 256, (count, network.size, network.size, 3), np.uint8)
    patches[1:2] = 7
    outputs = NetworkRunner(network)(patches)
    assert len(outputs) == count
    for patch, row in zip(patches, outputs, strict=True):
        np.testing.assert_array_equal(row, plain_network.run(network, patch))


@pytest.mark.parametrize("depth", [(), (3,), (4,)])
@pytest.mark.parametrize("shape", [(3, 3), (67, 141), (128, 64)])
def test_patches_equal_the_plain_ones(shape, depth):
    rng = np.random.default_rng(0)
    picture = rng.integers(0, 256, (shape[0], shape[1] + 5, *depth), np.uint8)[:, 5:]
    picture = picture[..., :3] if depth else picture
    sizes = np.geomspace(2, 300, 8)
    centres = rng.uniform(-0.1, 1.1, (8, 2)) * shape[::-1]
    places = np.column_stack([centres, sizes * (1, -1, 1, 1, -1, 1, 1, 1), 1.2 * sizes, sizes])
    patches = ColourOctaves([picture]).cut(places, 12, 1.5)
    for place, patch in zip(places, patches, strict=True):
        np.testing.assert_allclose(patch, plain_network.cut(picture, place, 12, 1.5), atol=2.5)
    if depth:
        swapped = ColourOctaves([picture[..., ::-1]]).cut(places, 12, 1.5)
        np.testing.assert_array_equal(swapped, patches[..., ::-1])
    strided = ColourOctaves([np.asfortranarray(picture)]).cut(places, 12, 1.5)
    np.testing.assert_array_equal(strided, patches)


def test_each_patch_comes_from_its_own_picture():
    pictures = [np.full((side, side), side, np.uint8) for side in (1, 200, 40)]
    places = np.tile([20.0, 20, 90, 90, 0], (4, 1))
    patches = ColourOctaves(pictures).cut(places, 8, 1, np.array([2, 0, 1, 2]))
    assert [np.unique(patch).tolist() for patch in patches] == [[40], [1], [200], [40]]
