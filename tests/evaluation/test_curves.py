import numpy as np
import pytest

from vjdetect.evaluation.curves import average_precision, draw_pictures, resampler, trace_curve


def test_rates_at_budgets():
    curve = trace_curve([0.5, 0.9, 0.8, 0.7, 0.6, 0.4], [1, 1, 0, -1, 1, 0], objects=4)
    assert curve.rates([0, 0.9, 1, 2, 100]).tolist() == [0.25, 0.25, 0.75, 0.75, 0.75]


@pytest.mark.parametrize("outcomes", [[1, 0], [0, 1]])
def test_tied_scores_enter_together(outcomes):
    curve = trace_curve([3, 3], outcomes, objects=1)
    assert curve.rates([0, 1]).tolist() == [0, 1]
    assert curve.average_precision() == 0.5


def test_average_precision_at_its_ends():
    assert average_precision([], [], 3) == 0
    assert average_precision([1.0], [-1], 3) == 0
    assert average_precision([1.0], [0], 0) == 0
    assert average_precision([3.0, 2.0, 1.0], [1, 1, 0], 2) == 1


def test_a_resampled_curve_scores_as_the_drawn_pictures_do():
    rng = np.random.default_rng(1)
    scores = rng.integers(0, 30, 200).astype(float)
    outcomes = rng.choice(np.array([1, 0, -1], np.int8), 200)
    pictures = rng.integers(0, 20, 200)
    objects = np.bincount(pictures[outcomes == 1], minlength=20) + 1
    resample = resampler(scores, outcomes, pictures, objects)
    curves = list(map(resample, draw_pictures(20, 9, np.random.default_rng(5))))
    assert len(curves) == 9
    draws = np.random.default_rng(5)
    for curve in curves:
        drawn = draws.integers(20, size=20)
        rows = np.concatenate([np.flatnonzero(pictures == picture) for picture in drawn])
        expected = trace_curve(scores[rows], outcomes[rows], objects[drawn].sum())
        assert curve.average_precision() == pytest.approx(expected.average_precision())
        assert curve.rates([0, 5, 30, 500]) == pytest.approx(expected.rates([0, 5, 30, 500]))
