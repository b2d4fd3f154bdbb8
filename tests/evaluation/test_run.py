import tracemalloc

import numpy as np
import pytest
from label_files import WRITERS, write, write_csv, write_pictures
from PIL import Image
from skimage.data import astronaut

from vjdetect import Detector, InputError, evaluate, load_model, save_model
from vjdetect.evaluation.results import Confusion

MODEL = "cascade"
HEADER = "image,x,y,width,height,score\n"


@pytest.fixture
def portraits(tmp_path):
    """The labels of three crops of the astronaut, one of them without her face."""
    (tmp_path / "images").mkdir()
    photo = Image.fromarray(astronaut())
    photo.crop((120, 20, 320, 220)).save(tmp_path / "images" / "a.png")
    photo.crop((100, 0, 400, 300)).reduce(2).save(tmp_path / "images" / "b.png")
    photo.crop((0, 300, 200, 500)).save(tmp_path / "images" / "c.png")
    faces = {"a.png": [(57, 46, 95, 95)], "b.png": [(38, 33, 48, 48)], "c.png": []}
    return write_csv(tmp_path, faces)


def test_every_box_format_gives_the_same_evaluation(tmp_path):
    rng = np.random.default_rng(0)
    labels = {
        f"photo {number}.png": rng.integers([0, 0, 12, 12], [200, 100, 80, 80], (number % 4, 4))
        for number in range(12)
    }
    rows = [
        ",".join(map(str, [name, *(box + rng.normal(0, 3, 4)), rng.random()]))
        for name, boxes in labels.items()
        for box in [*boxes, (250, 150, 30, 30)]
    ]
    found = write(tmp_path / "found.csv", HEADER + "\n".join(rows))
    figures = {}
    for format, write_labels in WRITERS.items():
        images = tmp_path / format / "images"
        write_pictures(images, labels)
        shuffled = {name: labels[name].tolist() for name in rng.permutation(list(labels)).tolist()}
        source = write_labels(tmp_path / format, shuffled)
        figures[format] = evaluate(source, images=images, detections=found)[0].figures()
    assert (figures["csv"]["images"], figures["csv"]["objects"]) == (12, 18)
    assert 0.2 < figures["csv"]["average_precision"] < 0.9
    assert figures == dict.fromkeys(WRITERS, figures["csv"])


def test_a_model_finds_the_faces_on_any_number_of_threads(portraits):
    progress = []
    (alone,) = evaluate(portraits, MODEL, threads=1, on_progress=lambda *at: progress.append(at))
    named, given = evaluate(portraits, [MODEL, Detector(MODEL)], threads=3)
    assert (alone.images, alone.objects, alone.average_precision) == (3, 2, 1)
    assert alone.operating_point.threshold == Detector(MODEL).cascade.scan.threshold
    assert alone.figures() == named.figures() == given.figures() | {"model": MODEL}
    assert progress == [(1, 3), (2, 3), (3, 3)]


def test_the_classes_of_a_detector_are_scored_under_their_names(portraits, tmp_path):
    for name in ("sign", "decoy"):
        save_model(load_model(MODEL), tmp_path / f"{name}.json")
    with portraits.open("a") as file:
        file.write("images/c.png,10,10,50,50,decoy\nimages/c.png,90,90,50,50,cat\n")
    # Two equal models find the same boxes, and the first keeps them.
    (result,) = evaluate(portraits, Detector([tmp_path / "decoy.json", tmp_path / "sign.json"]))
    assert [(each.name, each.objects) for each in result.classes] == [("decoy", 1), ("sign", 2)]
    assert result.confusions == [Confusion("sign", "decoy", 2)]
    assert result.notes == ["Not scored, as no model has these classes: 'cat'."]


def test_scan_options_reach_the_detector(portraits):
    (result,) = evaluate(portraits, MODEL, min_size=80)
    assert [size.recall_at_any_score for size in result.recall_by_size] == [0, 1]


def test_a_bad_option_is_one_error_not_one_for_each_picture(portraits):
    errors = []
    with pytest.raises(InputError, match="scale"):
        evaluate(portraits, MODEL, scale_factor=0.5, on_error=errors.append)
    assert errors == []


def test_a_broken_picture_is_raised_or_left_out_for_every_detector(portraits, tmp_path):
    (tmp_path / "images" / "b.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"b\.png"):
        evaluate(portraits, MODEL)
    errors = []
    found = write(tmp_path / "found.csv", f"{HEADER}a.png,57,46,95,95,1\nb.png,0,0,9,9,2\n")
    results = evaluate(portraits, MODEL, detections=found, on_error=errors.append)
    assert ["b.png" in str(error) for error in errors] == [True]
    assert [(each.images, each.objects, each.rates[0]) for each in results] == [(2, 1, 1)] * 2
    assert all("1 of the pictures" in each.notes[0] for each in results)


def test_labels_without_objects_are_refused(tmp_path):
    write_pictures(tmp_path / "images", ["a.png"])
    with pytest.raises(InputError, match="no usable picture has a labelled object"):
        evaluate(write_csv(tmp_path, {"a.png": []}), MODEL)


def test_the_report_replaces_no_input(portraits):
    labels = portraits.rename(portraits.with_name("mistakes.csv"))
    before = labels.read_bytes()
    with pytest.raises(InputError, match="this is an input"):
        evaluate(labels, MODEL, report=labels.parent)
    assert labels.read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        {"models": 3},
        {"label": 3},
        {"split": 3},
        {"images": 3},
        {"report": 3},
        {"detections": 3},
        {"threshold": "high"},
        {"min_size": "big"},
        {"threads": "two"},
        {"on_error": 3},
    ],
    ids=str,
)
def test_wrong_types_raise_input_error(portraits, options):
    with pytest.raises(InputError):
        evaluate(portraits, **options)


def test_memory_follows_the_number_of_boxes(tmp_path):
    boxes = [(4 * x, 4 * y, 3, 3) for x in range(60) for y in range(50)]
    write_pictures(tmp_path / "images", ["a.png"])
    labels = write_csv(tmp_path, {"a.png": boxes})
    rows = "".join(f"a.png,{x},{y},3,3,{x + y}\n" for x, y, _, _ in boxes)
    found = write(tmp_path / "found.csv", HEADER + rows)
    tracemalloc.start()
    try:
        (result,) = evaluate(labels, detections=found)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.operating_point.hits == len(boxes)
    assert peak < 2 * len(boxes) ** 2  # One table of every pair would take 8 bytes for each.
