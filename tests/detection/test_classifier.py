import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from opencv_cascades import FRONTAL, frontal_with_verifier, same_as_opencv
from skimage import data

import vjdetect
from vjdetect import CascadeClassifier, InputError

BGR = np.ascontiguousarray(data.astronaut()[:240, 100:340, ::-1])
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)


@pytest.fixture(scope="module")
def frontal():
    return CascadeClassifier(FRONTAL)


@pytest.fixture(scope="module")
def own():
    return CascadeClassifier("cascade")


@pytest.mark.parametrize(
    "picture",
    [GREY[..., None], BGR[..., ::-1], cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA), GREY[::2, ::-2]],
    ids=["one channel", "reversed channels", "alpha", "strided"],
)
def test_layouts_of_pixels(frontal, picture):
    assert len(same_as_opencv(FRONTAL, picture, frontal, minNeighbors=0))


@pytest.mark.parametrize("picture", [BGR, GREY * 0, GREY[:0], None], ids=lambda _: "")
def test_return_types_are_opencvs(frontal, picture):
    def results(classifier):
        arguments = picture, 1.2, 2, vjdetect.CASCADE_SCALE_IMAGE, (30, 30), [200, 200]
        return [
            classifier.detectMultiScale(*arguments),
            classifier.detectMultiScale(picture, None, None, None, None, None),
            *classifier.detectMultiScale2(*arguments),
            *classifier.detectMultiScale3(*arguments, True),
        ]

    for ours, theirs in zip(results(frontal), results(cv2.CascadeClassifier(FRONTAL)), strict=True):
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_constants_and_accessors_are_opencvs():
    names = [name for name in dir(cv2) if name.startswith("CASCADE_")]
    assert names and all(getattr(vjdetect, name) == getattr(cv2, name) for name in names)
    path = vjdetect.data.haarcascades + "haarcascade_smile.xml"
    for method in "empty", "getOriginalWindowSize", "getFeatureType", "isOldFormatCascade":
        ours, theirs = CascadeClassifier(path), cv2.CascadeClassifier(path)
        assert getattr(ours, method)() == getattr(theirs, method)()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((GREY / 255,), "uint8"),
        (("photo.jpg",), "uint8"),
        ((BGR[..., :2],), "shape"),
        ((GREY, 1), "scaleFactor"),
        ((GREY, np.nan), "scaleFactor"),
        ((GREY, 1 + 1e-12), "scales"),
        ((GREY, 1.1, 3, (30, 30)), "flags.*minSize="),
        ((GREY, "1.1"), "scaleFactor"),
        ((GREY, 1.1, [3]), "minNeighbors"),
        (([[1], [1, 2]],), "one length"),
        ((GREY, 1.1, 3, 0, "30"), "minSize"),
        ((GREY, 1.1, 3, 0, 30), "minSize"),
        ((GREY, 1.1, 3, 0, None, (1, 2, 3)), "maxSize"),
    ],
)
def test_bad_arguments_are_named(frontal, arguments, cause):
    with pytest.raises(InputError, match=cause):
        frontal.detectMultiScale(*arguments)


def test_a_path_bytes_an_open_file_or_json(tmp_path):
    content = Path(FRONTAL).read_bytes()
    vjdetect.save_model(vjdetect.load_model(FRONTAL), tmp_path / "model.json")
    for source in Path(FRONTAL), content, io.BytesIO(content), tmp_path / "model.json":
        assert len(same_as_opencv(FRONTAL, GREY[::2, ::2], CascadeClassifier(source))) == 1


def test_a_file_node_and_a_umat_work_as_in_opencv(frontal):
    storage, classifier = cv2.FileStorage(FRONTAL, cv2.FILE_STORAGE_READ), CascadeClassifier()
    assert classifier.read(storage.getFirstTopLevelNode()) is True
    assert len(same_as_opencv(FRONTAL, cv2.UMat(BGR), classifier, minNeighbors=0))
    assert classifier.read(storage.getNode("absent")) is False and classifier.empty()


def test_load_answers_false_where_the_constructor_raises(tmp_path):
    classifier = CascadeClassifier()
    (tmp_path / "cut.xml").write_bytes(Path(FRONTAL).read_bytes()[:9000])
    for path in tmp_path / "cut.xml", tmp_path / "missing.xml", tmp_path:
        assert classifier.empty()
        assert classifier.load(FRONTAL) is True and not classifier.empty()
        assert classifier.load(path) is False
        with pytest.raises(InputError, match=path.name):
            CascadeClassifier(path)
    with pytest.raises(InputError, match="no cascade is loaded"):
        classifier.detectMultiScale(GREY)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("haarcascade_absent.xml", "`vjdetect cascades`"),
        ("lbpcascade_absent.xml", "apt install opencv-data"),
        ("haarcascade_eye.xml", r"a copy in .+, which is vjdetect\.data\.haarcascades"),
    ],
)
def test_a_missing_stock_file_comes_with_advice(name, advice, tmp_path):
    with pytest.raises(InputError, match=rf'{advice}.*vjdetect.CascadeClassifier\("cascade"\)'):
        CascadeClassifier(tmp_path / name)


def test_cv2_is_never_imported():
    program = (
        "import sys, vjdetect, skimage.data\n"
        "path = vjdetect.data.haarcascades + 'haarcascade_frontalface_alt2.xml'\n"
        "face = skimage.data.astronaut()[:240, 100:340]\n"
        "print(len(vjdetect.CascadeClassifier(path).detectMultiScale(face)), 'cv2' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"1", b"False"]
    assert os.path.samefile(vjdetect.data.haarcascades, cv2.data.haarcascades)


@pytest.mark.parametrize("model", [FRONTAL, "default"], ids=["xml", "own"])
def test_threads_and_pickling_change_nothing(model):
    single = CascadeClassifier(model, threads=1)
    shared = pickle.loads(pickle.dumps(CascadeClassifier(model, threads=3)))
    pictures = [BGR[cut:, cut:] for cut in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for picture, boxes in zip(
            pictures, pool.map(shared.detectMultiScale, pictures), strict=True
        ):
            assert boxes.tolist() == single.detectMultiScale(picture).tolist()


def test_an_xml_in_detector_reports_three_windows_or_more():
    detector = vjdetect.Detector(vjdetect.data.haarcascades + "haarcascade_eye.xml")
    everything = detector.detect(data.astronaut(), threshold=0)
    assert {2, 3} <= set(everything.neighbours)
    reported = detector.detect(data.astronaut())
    assert np.array_equal(reported.boxes, everything.boxes[everything.neighbours >= 3])


def test_our_model_gives_the_detectors_boxes(own):
    wanted = vjdetect.Detector("cascade").detect(GREY)
    boxes, _, scores = own.detectMultiScale3(BGR, 1.3, outputRejectLevels=True)
    assert boxes.dtype == np.int32 and len(boxes) == 1
    assert np.array_equal(boxes, np.rint(wanted.boxes)) and np.array_equal(scores, wanted.scores)


def test_more_neighbours_are_stricter_with_our_model(own):
    faces = (data.lfw_subset()[:100] * 255).astype(np.uint8)
    crowd = np.block(
        [list(row) for row in np.pad(faces, ((0,), (6,), (6,))).reshape(10, 10, 37, 37)]
    )
    counts = [len(own.detectMultiScale(crowd, minNeighbors=n)) for n in (0, 1, 3, 10, 10**6)]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[3] and not counts[4]


def test_sizes_and_edges_with_our_model(own):
    assert len(own.detectMultiScale(GREY, minSize=(1, 1), maxSize=(200, 200))) == 1
    for sizes in {"minSize": (200, 200)}, {"maxSize": (5, 5)}, {"minSize": (5000, 5000)}:
        assert own.detectMultiScale(GREY, **sizes) == ()
    ((x, y, width, _),) = own.detectMultiScale(GREY)
    for cut in range(8):
        picture = GREY[y + cut :, : x + width - cut]
        boxes = np.reshape(own.detectMultiScale(picture, minNeighbors=0), (-1, 4))
        assert (boxes >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= picture.shape[::-1]).all()


def test_a_model_that_xml_cannot_express_runs_as_in_detector():
    staged = vjdetect.load_model(FRONTAL)
    framed = replace(staged, scan=replace(staged.scan, margin=2))
    wanted = np.rint(vjdetect.Detector(framed).detect(GREY).boxes)
    assert len(wanted) and np.array_equal(CascadeClassifier(framed).detectMultiScale(GREY), wanted)


@pytest.mark.parametrize("code", [cv2.COLOR_BGRA2BGR, cv2.COLOR_BGR2BGRA, cv2.COLOR_BGR2GRAY])
def test_a_verifier_is_run_and_sees_the_colours(code):
    model, picture = frontal_with_verifier(), cv2.cvtColor(BGR, code)
    wanted = vjdetect.Detector(model).detect(GREY if picture.ndim == 2 else BGR[..., ::-1])
    boxes, _, scores = CascadeClassifier(model).detectMultiScale3(picture)
    assert len(wanted) and np.array_equal(scores, wanted.scores)
    np.testing.assert_allclose(boxes, wanted.boxes, atol=1)


@pytest.mark.parametrize("name", ["fast", "default", "accurate"])
def test_each_face_model_finds_the_face_with_the_usual_arguments(name):
    for picture in BGR, GREY:
        ((x, y, width, height),) = CascadeClassifier(name).detectMultiScale(
            picture, 1.1, 5, minSize=(30, 30)
        )
        assert np.hypot(x + width / 2 - 124, y + height / 2 - 116) < 15 and 70 < width < 125


def test_a_small_minimum_loses_nothing_that_the_model_finds_by_itself():
    model = vjdetect.load_model("cascade")
    enlarging = CascadeClassifier(replace(model, scan=replace(model.scan, min_size=12)))
    tiny = cv2.resize(GREY, None, fx=0.15, fy=0.15, interpolation=cv2.INTER_AREA)
    wanted = enlarging.detectMultiScale(tiny)
    assert len(wanted) and np.array_equal(enlarging.detectMultiScale(tiny, minSize=(5, 5)), wanted)


def test_a_file_is_parsed_once_until_its_content_changes(tmp_path):
    (path := tmp_path / "cascade.xml").write_bytes(content := Path(FRONTAL).read_bytes())
    assert CascadeClassifier(path)._scan is CascadeClassifier(str(path))._scan
    before = path.stat()
    path.write_bytes(content.replace(b"<width>20", b"<width>21"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert CascadeClassifier(path).getOriginalWindowSize() == (21, 20)
