from dataclasses import replace

import numpy as np
import plain
import pytest

from vjdetect.cascade import TRAITS, Cascade, ScanSettings, odds_to_score, scale_odds, score_to_odds


@pytest.mark.parametrize("kind", TRAITS)
def test_slices_and_joins_keep_what_each_stage_decides(kind):
    rng = np.random.default_rng(0)
    cascade = plain.random_cascade(rng, kind, (9, 8), [2, 3, 4])
    patches = np.array([plain.texture(rng, 8, 9) for _ in range(40)])
    depths, _ = plain.run_cascade(cascade, patches)
    head = cascade.first_stages(2)
    np.testing.assert_array_equal(plain.run_cascade(head, patches)[0], depths.clip(0, 2))
    joined = plain.run_cascade(Cascade.join([head, cascade]), patches)[0]
    np.testing.assert_array_equal(joined, np.where(depths < 2, depths, depths + 2))
    assert Cascade.join([head, head], threshold=1.5).stage_sizes.tolist() == [10]


def test_the_default_minimum_is_the_models_own_unless_the_maximum_is_lower():
    blank = Cascade.blank("haar", (24, 30), False, ScanSettings(margin=2))
    assert (blank.default_min_size(), blank.default_min_size(15)) == (20, 15)
    assert replace(blank, scan=ScanSettings(min_size=40)).default_min_size() == 40


def test_scores_and_odds():
    assert (score_to_odds(0.75), odds_to_score(3.0)) == (3, 0.75)
    assert [scale_odds(0.5, 3), scale_odds(1, 0.25), scale_odds(1, 0)] == [0.75, 1, 0]
