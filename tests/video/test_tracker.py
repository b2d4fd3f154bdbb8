from dataclasses import replace

import numpy as np
import pytest
from clips import scene, walk

from vjdetect import Detector, InputError, Tracker, load_model

LARGE = 1000, 600  # Such frames are not all scanned in full.


@pytest.fixture(scope="module")
def detector():
    return Detector(threads=1)


def follow(detector, frames, **options):
    tracker = Tracker(detector, **options)
    return [tracker.update(frame) for frame in frames]


def centres(faces):
    return faces.boxes[:, :2] + faces.boxes[:, 2:] / 2


def log_odds(scores):
    return np.log(scores / (1 - scores))


def ids(followed):
    return [faces.ids.tolist() for faces in followed]


def test_boxes_jitter_half_as_much_as_the_detectors(detector):
    rng = np.random.default_rng(0)
    path = np.array([(160 + 80 * np.sin(n / 30), 80 + 10 * np.cos(n / 15)) for n in range(60)])
    frames = [
        (scene(at) + rng.normal(0, 6, (160, 320, 1))).clip(0, 255).astype("u1") for at in path
    ]

    def jitter(found):
        errors = np.array([faces.boxes[0] for faces in found[5:]]) - np.pad(
            path[5:], ((0, 0), (0, 2))
        )
        return np.sqrt((np.diff(errors, axis=0) ** 2).mean())

    followed = follow(detector, frames)
    assert ids(followed) == [[1]] * 60
    assert jitter(followed) < jitter([detector.detect(frame) for frame in frames]) / 2


@pytest.mark.parametrize("arrival", range(4, 8))
def test_a_new_face_is_found_within_four_frames(detector, arrival):
    frames = [scene((60, 80), size=LARGE)] * arrival + [scene((60, 80), (250, 80), size=LARGE)] * 4
    assert sorted(follow(detector, frames, min_size=36)[-1].ids) == [1, 2]


@pytest.mark.parametrize("moment", range(4))
def test_a_clear_face_in_one_frame_is_reported_in_that_frame_alone(detector, moment):
    frames = [scene()] * moment + [scene((60, 80))] + [scene()] * 2
    assert ids(follow(detector, frames)) == [[]] * moment + [[1], [], []]


@pytest.mark.parametrize("fps", [5, 25])
@pytest.mark.parametrize(("seconds", "number"), [(1.0, 1), (2.4, 2)])
def test_a_hidden_face_has_no_box_and_keeps_its_number_for_two_seconds(
    detector, fps, seconds, number
):
    gap, face = round(seconds * fps), [scene((60, 80))] * 4
    followed = follow(detector, face + [scene()] * gap + face, fps=fps)
    assert ids(followed) == [[1]] * 4 + [[]] * gap + [[number]] * 4


@pytest.mark.parametrize("fps", [1, 2, 5, 8, 30])
@pytest.mark.parametrize("height", [160, 600], ids=["scanned in full", "searched in parts"])
def test_a_brisk_walk_is_one_track_at_any_frame_rate(detector, fps, height):
    path = np.arange(50, 950, 400 / fps)[:8]  # Eight face widths a second.
    frames = [scene((x, 80), size=(1000, height)) for x in path]
    followed = follow(detector, frames, fps=fps, min_size=36)
    assert ids(followed) == [[1]] * len(path)
    assert [centres(faces)[0, 0] for faces in followed] == pytest.approx(path, abs=7)


def test_each_visit_in_a_time_lapse_is_a_track(detector):
    visit = [scene((100 + 10 * n, 80)) for n in range(3)] + [scene()] * 3
    expected = [[1]] * 3 + [[]] * 3 + [[2]] * 3 + [[]] * 3
    assert ids(follow(detector, visit * 2, fps=1)) == expected


@pytest.mark.parametrize("arrival", range(4))
def test_looking_ahead_finds_a_new_face_from_its_first_frame(detector, arrival):
    one, two = scene((60, 80), size=LARGE), scene((60, 80), (800, 400), size=LARGE)
    tracker = Tracker(detector, 36)
    tracker.update(one, 0)
    followed = tracker.update_many([one] * arrival + [two] * (4 - arrival), np.arange(1, 5) / 30)
    assert list(map(sorted, ids(followed))) == [[1]] * arrival + [[1, 2]] * (4 - arrival)


@pytest.mark.parametrize("roi", [None, (10, 10, 990, 580), [(10, 10, 990, 580), (0, 0, 90, 9)]])
def test_the_search_around_a_face_scores_it_like_a_full_scan(detector, roi):
    frame = scene((300, 200), size=LARGE)
    followed = follow(detector, [frame] * 4, min_size=36, roi=roi)
    alone = detector.detect(frame, 36, roi=roi)
    assert ids(followed) == [[1]] * 4
    np.testing.assert_allclose(followed[-1].boxes, alone.boxes, atol=3)
    assert log_odds(followed[-1].scores) == pytest.approx(log_odds(alone.scores), abs=1)


def test_each_model_keeps_its_own_threshold_and_gives_its_label():
    strict = load_model("paper")
    strict = replace(strict, scan=replace(strict.scan, threshold=1.0, min_size=100))
    [faces] = follow(Detector([strict, "cascade"], threads=1), walk(1))
    assert faces.labels.tolist() == ["cascade"]


def test_faces_that_cross_keep_their_numbers(detector):
    frames = [scene((40 + 6 * n, 75), (280 - 6 * n, 85)) for n in range(40)]
    followed = follow(detector, frames)
    first, last = (
        faces.ids[centres(faces)[:, 0].argsort()] for faces in (followed[2], followed[-1])
    )
    assert sorted(first) == [1, 2] and last.tolist() == first.tolist()[::-1]


def test_a_face_that_darts_off_is_kept(detector):
    path = [60] * 10 + [70, 90, 120, 150, 180, 200, 210, 210, 210]
    followed = follow(detector, [scene((x, 80)) for x in path])
    assert ids(followed[1:]) == [[1]] * 18
    assert [centres(faces)[0, 0] for faces in followed[1:]] == pytest.approx(path[1:], abs=11)


def test_no_track_crosses_a_cut(detector):
    frames = [scene((160, 80), seed=seed) for seed in [0] * 6 + [1] * 6]
    assert ids(follow(detector, frames)) == [[1]] * 6 + [[2]] * 6


def test_a_head_that_changes_at_a_stroke_gets_another_number(detector):
    def lit_from(side):
        frame = scene((160, 80)).copy()
        frame[44:116, 124:196] = frame[44:116, 124:196] / 2 + np.linspace(0, 127, 72)[::side, None]
        return frame

    frames = [lit_from(1)] * 6 + [lit_from(-1)] * 3
    assert ids(follow(detector, frames)) == [[1]] * 6 + [[2]] * 3


def test_frames_far_apart_are_each_reported_as_detected(detector):
    frames = [scene((60, 80)), scene((250, 80)), scene()]
    for frame, faces in zip(frames, follow(detector, frames, every=30), strict=True):
        np.testing.assert_allclose(faces.boxes, detector.detect(frame).boxes, atol=0.01)


def test_size_limits_hold_between_full_scans():
    detector = Detector("cascade", threads=1)  # A verifier would correct the size.
    size = detector.detect(walk(1)[0]).boxes[0, 2]
    frames = [scene((60 + 3 * number, 80), size=LARGE) for number in range(8)]
    followed = follow(detector, frames, min_size=size * 0.9, max_size=size * 0.95, threshold=0)
    widths = np.concatenate([faces.boxes[:, 2] for faces in followed])
    assert len(widths) >= 7 and widths == pytest.approx(size * 0.9)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (2, 300, 3)])
def test_a_frame_too_small_for_a_face_has_none(detector, shape):
    assert follow(detector, [np.zeros(shape, np.uint8)] * 2)[1].boxes.shape == (0, 4)


@pytest.mark.parametrize("options", [{"every": 0}, {"threshold": 2}])
def test_bad_options_are_refused(detector, options):
    with pytest.raises(InputError):
        Tracker(detector, **options)


@pytest.mark.parametrize("size", [(320, 160), LARGE])
def test_landmarks_follow_the_face_in_rgb_and_in_bgr(detector, size):
    frames = [scene((60 + 3 * number, 80), size=size) for number in range(8)]
    tracker = Tracker(detector, 36)
    for frame, faces in zip(frames, follow(detector, frames, min_size=36), strict=True):
        assert faces.landmarks.shape == (1, 5, 2)
        np.testing.assert_allclose(faces.landmarks, detector.detect(frame, 36).landmarks, atol=3)
        assert tracker.update(frame[..., ::-1], bgr=True).scores == faces.scores


def test_a_model_that_reads_colour_gets_colour(detector):
    [faces] = follow(detector, walk(1))
    assert faces.scores == detector.detect(walk(1)[0]).scores
    assert faces.scores != detector.detect(walk(1)[0][..., 1]).scores
