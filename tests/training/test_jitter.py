from dataclasses import replace

import numpy as np
import skimage.data

from vjdetect.training.jitter import distort_tones
from vjdetect.training.recipes import NO_JITTER

FACES = np.rint(40 + 150 * skimage.data.lfw_subset()[:100, :, 2:-2]).astype(np.float32)


def test_no_jitter_copies():
    np.testing.assert_array_equal(
        distort_tones(FACES.copy(), NO_JITTER, np.random.default_rng(0)), FACES
    )


def test_harsh_windows_clip_and_still_show_the_object():
    windows = distort_tones(FACES.copy(), replace(NO_JITTER, harsh=0.5), np.random.default_rng(0))
    assert 0.35 < np.isin(windows, (0, 255)).any((1, 2)).mean() < 0.65
    likeness = [
        np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(windows, FACES, strict=True)
    ]
    assert min(likeness) > 0.4
