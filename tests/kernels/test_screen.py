from dataclasses import replace

import numpy as np
import plain
import pytest

from vjdetect.detection.pyramid import Level
from vjdetect.detection.scanner import Scanner


@pytest.mark.parametrize("window", [(8, 8), (24, 24), (60, 20)])
@pytest.mark.parametrize("running", [False, True])
def test_the_screen_passes_a_window_that_lies_on_every_threshold(window, running):
    """Each rounding of the 16-bit screen matters most to such a window."""
    rng = np.random.default_rng(window[0])
    cascade = plain.random_cascade(rng, "haar", window, [30], running)
    level = Level(1, *window, 1, 1, 1.0, 1.0)
    for contrast in (1, 0.5, 0.3) * 4:
        patch = (contrast * plain.texture(rng, *window[::-1])).astype(np.uint8)
        values = plain.feature_values("haar", cascade.features, patch[None])[:, 0]
        just_above = np.nextafter(values.astype(np.float32), np.float32(np.inf))
        tight = replace(
            cascade, thresholds=np.where(rng.random(len(values)) < 0.5, values, just_above)
        )
        _, (total,) = plain.run_cascade(tight, patch[None])
        scanner = Scanner(replace(tight, stage_thresholds=[total]), 1)
        hits = scanner.scan(patch, scanner.plan(patch.shape, [level]), min_deviation=5)
        assert hits.score.tolist() == [total]
        assert len(scanner._search._screens[5].stages.limits) == 1
