import numpy as np
import pytest

from vjdetect import InputError
from vjdetect.evaluation.curves import trace_curve
from vjdetect.evaluation.matching import FALSE, HIT
from vjdetect.training.thresholds import Aim, Ranking, choose_thresholds


def ranking(hits, false, photos=None):
    scores = np.concatenate([hits, false])
    outcomes = np.repeat([HIT, FALSE], [len(hits), len(false)]).astype(np.int8)
    return Ranking(
        scores, outcomes, np.arange(len(scores)) % 20 if photos is None else photos, len(hits)
    )


def overlapping(centre=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return ranking(rng.normal(centre + 2, 1.5, 400), rng.normal(centre - 2, 1.5, 800))


def passing(each, threshold):
    return (each.scores(HIT) >= threshold).sum(), (each.scores(FALSE) >= threshold).sum()


def test_each_class_gets_nearly_its_best_f1():
    rankings = [overlapping(-3), overlapping(4, 1)]
    for each, threshold in zip(rankings, choose_thresholds(rankings, Aim(), 20), strict=True):
        curve, (hits, false) = trace_curve(*each[:2], 400), passing(each, threshold)
        best = (curve.hits / (curve.hits + curve.false_positives + 400)).max()
        assert hits / (hits + false + 400) > 0.98 * best


def test_one_photo_full_of_unlabelled_objects_does_not_move_the_threshold():
    hits, false = np.linspace(0, 6, 40), np.linspace(-6, -2, 40)
    photos = np.concatenate([np.arange(80) % 20, np.full(300, 20)])
    spoiled = ranking(hits, np.concatenate([false, np.linspace(0, 3, 300)]), photos)
    (usual,), (now,) = (choose_thresholds([r], Aim(), 21) for r in (ranking(hits, false), spoiled))
    assert -2 < usual < 0 and now == pytest.approx(usual, abs=0.3)


def test_a_class_with_no_held_out_object_follows_the_others():
    usual, rare = choose_thresholds([overlapping(5), ranking([], [])], Aim(), 20)
    assert rare == pytest.approx(usual, abs=0.1)


def test_with_no_false_positive_the_threshold_stays_near_the_weak_objects():
    (threshold,) = choose_thresholds([ranking(np.linspace(5, 9, 30), [-20.0])], Aim(), 20)
    assert 2 < threshold < 5


@pytest.mark.parametrize("precision", [0.6, 0.9, 0.99])
def test_a_precision_is_met_with_no_recall_to_spare(precision):
    each = overlapping()
    hits, false = passing(each, *choose_thresholds([each], Aim(precision=precision), 20))
    assert precision <= hits / (hits + false) < precision + 0.05


def test_classes_share_the_false_positives_of_a_picture():
    rankings = [overlapping(-3), overlapping(4, 1)]
    thresholds = choose_thresholds(rankings, Aim(false_positives=0.5), 20)
    assert [passing(*pair)[1] for pair in zip(rankings, thresholds, strict=True)] == [5, 5]


@pytest.mark.parametrize("fields", [(0.9, 1), (1.5, None), (None, -1), ("high", None)])
def test_a_wrong_aim_is_refused(fields):
    with pytest.raises(InputError):
        Aim(*fields)
