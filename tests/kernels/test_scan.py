import ctypes
import mmap
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import plain
import pytest

from vjdetect.cascade import Cascade, ScanSettings
from vjdetect.detection import patches as patch_runner
from vjdetect.detection import pyramid, scanner, tiles
from vjdetect.detection.pyramid import Level, pyramid_levels
from vjdetect.detection.scanner import Scanner
from vjdetect.features import Features

KINDS = ["haar16", "haar", "lbp"]


def hits_of(cascade, grey, levels, min_deviation=1.0, skip=False, threads=1):
    runner = Scanner(cascade, threads)
    hits = runner.scan(
        grey, runner.plan(grey.shape, levels), min_deviation=min_deviation, skip=skip
    )
    return list(zip(*(field.tolist() for field in hits[:4]), strict=True))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_scan_equals_the_plain_one(kind, seed):
    rng = np.random.default_rng(seed)
    window = [(20, 20), (7, 6), (37, 12), (9, 25), (24, 24), (6, 6)][seed]
    cascade = plain.random_cascade(rng, kind, window, [2, 3, 6, 12, 30], running=seed % 2 == 0)
    grey = plain.texture(rng, *rng.integers(40, 75, 2))
    levels = pyramid_levels(grey.shape, cascade)
    levels[1:] = [level._replace(step=1) for level in levels[1:]]
    skip, deviation = seed % 3 == 0 and kind != "haar16", [1.0, 10.0, 50.0][seed % 3]
    expected = plain.scan(cascade, grey, levels, deviation, skip)
    assert expected
    assert hits_of(cascade, grey, levels, deviation, skip) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(14, 1100), (420, 14)])
def test_seams_between_tiles_bands_and_threads_do_not_show(kind, shape, monkeypatch):
    monkeypatch.setattr(scanner, "SMALLEST_TASK", 100)
    monkeypatch.setattr(scanner, "LARGEST_TASK", 1000)
    monkeypatch.setattr(tiles, "QUEUE_BYTES", 5000)
    rng = np.random.default_rng(1)
    cascade, grey = plain.random_cascade(rng, kind, (9, 8), [1, 4, 8]), plain.texture(rng, *shape)
    levels = [Level(1, *shape[::-1], step, shape[0], 1.0, 1.0) for step in (1, 2)]
    skip = kind != "haar16"
    expected = plain.scan(cascade, grey, levels, 1.0, skip)
    for threads in (1, 3):
        assert hits_of(cascade, grey, levels, skip=skip, threads=threads) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_patches_score_as_they_do_in_the_picture(kind):
    rng = np.random.default_rng(2)
    cascade = plain.random_cascade(rng, kind, (20, 16), [3, 9, 20], running=True)
    grey, runner = plain.texture(rng, 90, 120), Scanner(cascade, 1)
    plan = runner.plan(grey.shape, pyramid_levels(grey.shape, cascade))
    hits = runner.scan(grey, plan, min_deviation=1)
    places = np.column_stack(hits[:3])
    patches = plan.octaves.cut(plan.octaves.build(grey), plan.levels, places, cascade.window)
    depths, sums = runner.score_patches(patches)
    assert len(set(hits.level)) > 1 and set(depths) == {3}
    np.testing.assert_array_equal(sums, hits.score)


@pytest.mark.parametrize("kind", KINDS)
def test_rejected_patches_keep_their_depth_and_sum(kind):
    rng = np.random.default_rng(3)
    cascade = plain.random_cascade(rng, kind, (12, 10), [2, 5, 40, 40])
    patches = np.array([plain.texture(rng, 10, 12) for _ in range(150)])
    patches[7] = 200
    got = patch_runner.score_patches(cascade, patches)
    np.testing.assert_array_equal(got, plain.run_cascade(cascade, patches))
    assert len(set(got[0])) > 3


@pytest.mark.parametrize("running", [False, True])
def test_a_hit_has_its_box_in_the_picture_and_a_weight(running):
    rng = np.random.default_rng(7)
    cascade = plain.random_cascade(rng, "haar16", (12, 10), [3], running)
    cascade = replace(cascade, scan=ScanSettings(margin=1, overhang=2))
    grey, runner = plain.texture(rng, 40, 50), Scanner(cascade, 1)
    levels = pyramid_levels(grey.shape, cascade)
    hits = runner.scan(grey, runner.plan(grey.shape, levels), min_deviation=1)
    boxes = [
        np.array([x - 2, y - 2, 10, 8]) * levels[level].scale
        for level, x, y in zip(*hits[:3], strict=True)
    ]
    margins = np.maximum(hits.score - cascade.stage_thresholds[-1], 0)
    weights = (margins + 0.01) ** 2 if running else 1 + 0.25 * margins / (1 + margins)
    assert len(set(hits.level)) > 1
    np.testing.assert_array_equal(hits.boxes, boxes)
    np.testing.assert_array_equal(hits.weight, weights)


def test_features_with_shared_corners_equal_the_plain_ones():
    """Every half of a rectangle, and every pair of its quarters, opposite or not."""
    whole = (1, 2, 6, 4, 0)
    quarters = [(x, y, 3, 2, 0) for y in (2, 4) for x in (1, 4)]
    halves = [(1, 2, 3, 4, 0), (4, 2, 3, 4, 0), (1, 2, 6, 2, 0), (1, 4, 6, 2, 0)]
    rectangles = [(whole, half, (0,) * 5) for half in halves]
    rectangles += [(whole, *pair) for pair in permutations(quarters, 2)]
    weights = np.array([(-3, 6, 0)] * 4 + [(2, -4, -4)] * 12)
    count = len(weights)
    cascade = Cascade(
        "haar16",
        (8, 8),
        Features(np.array(rectangles), weights),
        thresholds=np.full(count, 5),
        children=np.tile([0, -1], (count, 1)),
        tree_sizes=np.ones(count),
        leaves=np.arange(2 * count) ** 2 / 256,
        stage_sizes=[count],
        stage_thresholds=[0],
    )
    grey, levels = plain.texture(np.random.default_rng(8), 30, 30), [Level(1, 30, 30, 1, 23, 1, 1)]
    assert hits_of(cascade, grey, levels) == plain.scan(cascade, grey, levels, 1.0)


def test_sums_that_wrap_are_exact():
    rng = np.random.default_rng(4)
    cascade = plain.random_cascade(rng, "haar", (200, 200), [3])
    grey = 255 - (rng.random((230, 230)) < 0.1).astype(np.uint8) * 255
    levels = [Level(1, 230, 230, 2, 31, 1.0, 1.0)]
    assert hits_of(cascade, grey, levels) == plain.scan(cascade, grey, levels, 1.0)


def test_a_blank_cascade_accepts_every_window_that_is_not_flat():
    grey = plain.texture(np.random.default_rng(5), 60, 60)
    cascade = Cascade.blank("haar16", (8, 8), True, ScanSettings())
    levels = pyramid_levels(grey.shape, cascade, scale_factor=2)
    assert hits_of(cascade, grey, levels) == plain.scan(cascade, grey, levels, 1.0)


def fenced(array):
    """A copy that ends where an unreadable page begins."""
    page = mmap.PAGESIZE
    size = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for start in (0, size + page):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0)
    copy = memory[page + size - array.nbytes : page + size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def fence_all(value):
    if isinstance(value, tuple):
        parts = [fence_all(part) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return fenced(value) if isinstance(value, np.ndarray) and value.size else value


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
@pytest.mark.parametrize("kind", KINDS)
def test_no_model_or_shape_makes_a_kernel_leave_its_buffers(kind, monkeypatch):
    """Bounds checks cannot see vector loads, so every buffer ends at a page that faults."""
    calls = []

    def run_fenced(module, name):
        kernel = getattr(module, name)

        def call(*arguments):
            calls.append(kernel(*fence_all(arguments)))
            return kernel(*arguments)

        monkeypatch.setattr(module, name, call)

    run_fenced(tiles, "scan_integer")
    run_fenced(tiles, "scan_exact")
    run_fenced(pyramid, "halve")
    run_fenced(scanner, "describe_hits")
    run_fenced(patch_runner.kernels, "score_patches")
    rng = np.random.default_rng(6)
    for window in [(4, 4), (63, 4), (64, 5), (4, 70), (256, 4), (4, 256), (31, 33)]:
        cascade = plain.random_cascade(rng, kind, window, [1, 2, 30])
        width, height = window
        for shape in [(1, 1), (height, width), (height + 191, width + 511), (height + 1, 1500)]:
            grey = plain.texture(rng, *shape)
            levels = pyramid_levels(shape, cascade, min(window) * rng.uniform(0.7, 1), None, 3)
            for step in (1, 2) if shape[0] >= height else ():
                levels.append(Level(1, *shape[::-1], step, shape[0], 1.0, 1.0))
            levels.append(Level(9, width, height, 1, 1, shape[1] / width, shape[0] / height))
            hits_of(cascade, grey, levels)
        patch_runner.score_patches(cascade, np.array([plain.texture(rng, height, width)] * 33))
    assert any(calls)
