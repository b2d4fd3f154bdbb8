from dataclasses import replace

import numpy as np
import plain
import pytest
from skimage.data import astronaut

from vjdetect import Detector
from vjdetect.cascade import ScanSettings
from vjdetect.detection.pyramid import pyramid_levels
from vjdetect.detection.scanner import Scanner
from vjdetect.formats.images import to_grey
from vjdetect.inspection.depths import FLAT, measure_depths


def example(kind, step):
    rng = np.random.default_rng(step)
    cascade = plain.random_cascade(rng, kind, (12, 9), [2, 3, 2], running=kind == "haar16")
    scan = ScanSettings(scale_factor=1.4, step=step, margin=1, overhang=1, min_deviation=30)
    return replace(cascade, scan=scan), plain.texture(rng, 70, 91)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("kind", ["haar", "lbp", "haar16"])
def test_each_stage_is_passed_by_the_windows_that_the_scanner_finds(kind, step):
    cascade, grey = example(kind, step)
    depths = measure_depths(cascade, grey, threads=2)
    assert not depths.sampled
    assert depths.reached[0] < depths.windows or kind == "lbp"
    for stages in range(4):
        scanner = Scanner(cascade.first_stages(stages), 1)
        plan = scanner.plan(grey.shape, pyramid_levels(grey.shape, cascade))
        hits = scanner.scan(grey, plan, min_deviation=30)
        ours = [
            (index, x * step, y * step)
            for index, level in enumerate(depths.levels)
            for y, x in np.argwhere(level.depths >= stages)
        ]
        assert ours == list(zip(*hits[:3], strict=True))
        assert depths.reached[stages] == len(ours) > 0


def test_mean_features_counts_the_stage_that_rejects_a_window():
    cascade, grey = example("lbp", 2)
    rectangles = cascade.features.rectangles.copy()
    rectangles[:, 0, :4] = [(node % 2, 0, 1, 1) for node in range(len(rectangles))]
    cascade = replace(cascade, features=replace(cascade.features, rectangles=rectangles))
    depths = measure_depths(cascade, grey)
    passed = np.concatenate([level.depths.ravel() for level in depths.levels])
    nodes = cascade.tree_starts[cascade.stage_starts[np.minimum(passed + 1, 3)]]
    assert depths.mean_features == pytest.approx(nodes.mean())


def test_a_coarser_grid_estimates_the_same_counts():
    cascade, _ = example("haar", 1)
    grey = plain.texture(np.random.default_rng(0), 200, 300)
    every, some = measure_depths(cascade, grey), measure_depths(cascade, grey, most_windows=8000)
    assert some.sampled and some.windows == every.windows
    np.testing.assert_allclose(some.reached, every.reached, rtol=0.1)


def test_the_map_is_deepest_on_the_face():
    detector, grey = Detector("paper", 1), to_grey(astronaut())[:220, 100:]
    x, y, width, height = detector.detect(grey, 60).boxes[0]
    deepest = measure_depths(detector.cascade, grey, 60).deepest()
    places = np.argwhere(deepest == len(detector.cascade.stage_sizes)) + 0.5
    centre = np.median(places, axis=0) * grey.shape / deepest.shape
    np.testing.assert_allclose(centre, (y + height / 2, x + width / 2), atol=5)


@pytest.mark.parametrize("shape", [(1, 1), (40, 40)])
def test_a_tiny_or_blank_picture_costs_nothing(shape):
    depths = measure_depths(example("haar", 2)[0], np.zeros(shape, np.uint8))
    assert depths.mean_features == 0 and (depths.deepest() == FLAT).all()
