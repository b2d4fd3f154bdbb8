import numpy as np
import pytest
from clips import scene, walk

from vjdetect import Detector, InputError, Tracker


@pytest.fixture(scope="module")
def detector():
    return Detector(threads=1)


def follow(detector, frames, **options):
    tracker = Tracker(detector, **options)
    return [tracker.update(frame) for frame in frames]


def centres(faces):
    return faces.boxes[:, :2] + faces.boxes[:, 2:] / 2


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
def test_a_new_face_is_found_within_five_frames(detector, arrival):
    frames = [scene((60, 80))] * arrival + [scene((60, 80), (250, 80))] * 5
    assert sorted(follow(detector, frames)[-1].ids) == [1, 2]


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


def test_size_limits_hold_between_full_scans(detector):
    size = detector.detect(walk(1)[0]).boxes[0, 2]
    followed = follow(detector, walk(8), min_size=size * 0.9, max_size=size * 0.95, threshold=0)
    widths = np.concatenate([faces.boxes[:, 2] for faces in followed])
    assert len(widths) >= 7 and widths == pytest.approx(size * 0.9)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (2, 300, 3)])
def test_a_frame_too_small_for_a_face_has_none(detector, shape):
    assert follow(detector, [np.zeros(shape, np.uint8)] * 2)[1].boxes.shape == (0, 4)


@pytest.mark.parametrize("options", [{"every": 0}, {"threshold": 2}])
def test_bad_options_are_refused(detector, options):
    with pytest.raises(InputError):
        Tracker(detector, **options)
