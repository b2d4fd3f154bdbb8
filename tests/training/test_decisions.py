"""Each of the trainer's decisions, tested by its effect."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data

import vjdetect
from vjdetect import InputError
from vjdetect.boosting.options import BoostOptions
from vjdetect.cascade import Cascade
from vjdetect.training.checkpoint import Checkpoint
from vjdetect.training.finishing import proposing_stages
from vjdetect.training.mining import Miner, Negatives
from vjdetect.training.photos import gather_photos
from vjdetect.training.positives import make_positives
from vjdetect.training.recipes import NO_JITTER, Jitter, Phase, RatedPhase, Rates, Recipe
from vjdetect.training.samples import Samples
from vjdetect.training.soft import SoftStage, rejection_threshold

SIGNS = Path(__file__).parents[1] / "fixtures" / "checkpoints" / "signs"
FACES = np.rint(255 * skimage.data.lfw_subset()[:100]).astype(np.uint8)
BACKGROUNDS = sorted((SIGNS / "train" / "images").iterdir())
STUMPS = Phase((3,), BoostOptions(depth=1), pool=128, samples=1500, megapixels=0)
WEAK = Recipe((STUMPS,), positives=1500, negatives=3000, held_out=0.4, false_positives=None)


def train(recipe):
    """The model, and the report of its last stage."""
    events = []
    model = vjdetect.train(FACES, BACKGROUNDS, preset=recipe, threads=1, progress=events.append)
    return model, [event for event in events if not isinstance(event, str)][-1]


def test_caution_keeps_positives_at_the_price_of_false_alarms():
    bold, careful = (
        train(replace(WEAK, phases=(replace(STUMPS, caution=caution),)))[1] for caution in (1, 300)
    )
    assert bold.hit_rate < careful.hit_rate - 0.02 and careful.hit_rate > 0.99
    assert bold.false_alarm < 0.7 * careful.false_alarm


def test_the_last_threshold_is_raised_at_a_bounded_loss():
    phase = replace(STUMPS, trees=(12,))
    model, report = train(replace(WEAK, phases=(phase,), false_positives=1))
    hit_rate, false_alarms = model.info["stage_rates"][-1]
    assert false_alarms < report.false_alarm / 3
    assert 0.84 * report.hit_rate < hit_rate < report.hit_rate


def test_the_false_positive_budget_sets_the_threshold():
    for budget in (0, 3, 10):
        model, _ = train(replace(WEAK, false_positives=budget))
        assert model.info["held_out"]["false_positives"] == budget  # One is held out.


def test_the_option_overrides_the_recipes_budget():
    model = vjdetect.train(FACES, BACKGROUNDS, preset=WEAK, threads=1, false_positives=4)
    assert model.info["held_out"]["false_positives"] == 4


def test_stages_that_dare_not_reject_are_made_to_within_the_cost():
    timid = replace(WEAK, phases=(replace(STUMPS, trees=(3, 3, 40), caution=10**6),))
    free, bounded = (
        train(replace(timid, most_features=most, false_positives=1))[0].info for most in (None, 25)
    )
    assert bounded["features_per_window"] < min(25, 0.6 * free["features_per_window"])


def test_a_rated_stage_grows_until_it_meets_its_rates():
    sizes = []
    for false_alarm in (0.5, 0.1):
        rates = Rates(hit_rate=0.98, false_alarm=false_alarm)
        phase = RatedPhase((100,), BoostOptions(depth=1), pool=128, rates=rates)
        _, report = train(replace(WEAK, phases=(phase,), kind="haar"))
        assert report.hit_rate >= 0.98 and report.false_alarm < false_alarm + 0.03
        sizes.append(report.trees)
    assert sizes[0] < sizes[1] < 100


def test_training_stops_at_the_false_alarm_goal():
    recipe = replace(WEAK, phases=(replace(STUMPS, trees=(6,) * 8),))
    model = vjdetect.train(FACES, BACKGROUNDS, preset=recipe, threads=1, false_alarm_goal=0.2)
    assert "below the goal" in model.info["stopped"] and 1 < len(model.stage_sizes) < 8


def test_a_stage_leaves_room_below_positives_that_are_far_from_the_negatives():
    bad = np.linspace(-10, 0, 1000)
    threshold = rejection_threshold(np.linspace(5, 6, 50), bad, np.ones(1000), caution=10)
    assert np.mean(bad < threshold) == pytest.approx(0.85, abs=0.01)


def test_a_proposer_ends_once_it_passes_few_windows_and_drops_stages_that_reject_little():
    model, _ = train(replace(WEAK, phases=(replace(STUMPS, trees=(1,) * 4),)))
    for rates, kept in (((0.1, 0.01, 1e-4, 1e-5), 3), ((0.1, 0.02, 0.019, 0.018), 2)):
        info = {"stage_rates": [[1, rate] for rate in rates]}
        assert len(proposing_stages(replace(model, info=info)).stage_sizes) == kept


def test_a_rare_class_gets_more_windows_for_each_object():
    def flat(name, level, count):
        (photo,) = gather_photos([np.full((1, 20, 20), level, np.uint8)], [])
        return [replace(photo, picture=replace(photo.picture, labels=np.array([name])))] * count

    blank = Cascade.blank("haar16", (20, 20), True, WEAK.scan)
    photos = flat("common", 50, 90) + flat("rare", 200, 10)
    windows = make_positives(photos, blank, NO_JITTER, 400, 100, (0,), 1)
    assert (windows[:, 0, 0] == 200).sum() == 100


@pytest.fixture
def policy():
    state = Checkpoint({}, Cascade.blank("haar16", (20, 20), True, WEAK.scan))
    return SoftStage(state, WEAK, STUMPS, np.random.default_rng(0), 1)


def test_old_negatives_count_for_less_but_those_that_stood_for_many_are_kept(policy):
    log_counts = np.tile([0.0, 10.0], 1500)
    old = Negatives(
        np.zeros((3000, 20, 20), np.uint8), np.zeros(3000), np.zeros((3000, 4), int), log_counts
    )
    kept, mined = policy.mine(Miner(gather_photos([], BACKGROUNDS), 0, 1), old)
    assert len(kept) + len(mined.negatives) == 3000 and len(mined.negatives) >= 1000
    assert (kept.log_counts > 0).sum() == 1500 and 5 < kept.log_counts.max() < 9


def test_a_few_outliers_do_not_take_over_a_stage(policy):
    scores = np.concatenate([np.zeros(995), np.full(5, 20.0)])
    samples = Samples(np.zeros((1000, 20, 20), np.uint8), scores)
    assert policy._draw(samples, scores, 0)[1][-5:].sum() > 0.99
    assert policy._draw(samples, scores, WEAK.outliers)[1][-5:].sum() < 0.02


@pytest.mark.parametrize("value", [-5, float("nan"), "1", object()])
@pytest.mark.parametrize(
    "options",
    [Jitter(), Rates(), STUMPS, RatedPhase((1,), BoostOptions()), WEAK],
    ids=lambda options: type(options).__name__,
)
def test_every_field_is_validated(options, value):
    for name in vars(options):
        with pytest.raises(InputError):
            replace(options, **{name: value})
