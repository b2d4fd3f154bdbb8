"""Figures for each class, and the threshold that is suggested."""

import pytest
from label_files import write, write_coco, write_pictures

from vjdetect import InputError, evaluate
from vjdetect.evaluation.results import Confusion
from vjdetect.evaluation.summary import tabulate

# Each object is a 20 px square: its x and its class, and for a detection its score.
OBJECTS = ["0,cat", "30,cat", "60,dog", "90,dog"]
FOUND = ["0,cat,.9", "30,cat,.8", "60,dog,.7", "90,cat,.6", "200,dog,.1"]


@pytest.fixture
def score(tmp_path):
    def table(name, header, rows):
        lines = [f"image,y,width,height,x,{header}", *(f"a.png,0,20,20,{row}" for row in rows)]
        return write(tmp_path / name, "\n".join(lines))

    def score(found=FOUND, objects=OBJECTS, columns="label", **options):
        labels = table("labels.csv", columns, objects)
        return evaluate(labels, detections=table("found.csv", "label,score", found), **options)[0]

    write_pictures(tmp_path, ["a.png"])
    return score


def test_each_class_has_figures_and_their_mean_is_the_average_precision(score):
    result = score()
    cat, dog = result.classes
    assert (cat.name, cat.objects, cat.detections, cat.average_precision) == ("cat", 2, 3, 1)
    assert dog.average_precision == pytest.approx(51 / 101)
    assert result.average_precision == pytest.approx((1 + 51 / 101) / 2)
    assert result.confusions == [Confusion(labelled="dog", detected="cat", count=1)]
    assert tabulate([result])[-1].rows == [["dog", "cat", "1"]]


def test_a_threshold_moves_the_operating_point_and_not_the_curve(score):
    result = score(threshold=0.75)
    assert (result.operating_point.hits, result.operating_point.false_positives) == (2, 0)
    assert [each.operating_point.recall for each in result.classes] == [1, 0]
    assert result.confusions == []
    assert result.average_precision == score().average_precision


def test_the_suggested_threshold_gives_the_best_balance(score):
    suggested = score().suggested_point
    assert (suggested.threshold, suggested.hits, suggested.false_positives) == (0.65, 3, 0)
    assert score(threshold=suggested.threshold).operating_point == suggested
    assert score(threshold=0.61).suggested_point.threshold == 0.61


def test_label_picks_and_merges_the_detections_too(score):
    cats = score(label="cat")
    assert (cats.objects, cats.detections) == (2, 3)
    assert "not scored: 'dog'" in cats.notes[0]
    assert score(label="cat,dog=pet").average_precision == 1
    assert score(["90,pet,.9"], label="cat,dog=pet").operating_point.hits == 1


def test_a_class_without_objects_has_false_positives_and_no_average_precision(score):
    result = score(["0,cat,.9", "60,dog,.7"], ["0,cat"])
    assert "not scored: 'dog'" in result.notes[0]  # These labels have never heard of dogs.
    result = score(objects=["0,cat,test", "60,dog,train"], columns="label,split", label="dog")
    assert (result.objects, result.operating_point.false_positives) == (0, 2)
    assert result.classes[0].average_precision is None


def test_false_positives_count_for_a_declared_class_that_has_no_box(tmp_path):
    write_pictures(tmp_path / "images", ["a.png"])
    rows = "a.png,0,0,20,20,sign,.9\na.png,50,0,20,20,unused,.7"
    found = write(tmp_path / "found.csv", f"image,x,y,width,height,label,score\n{rows}")
    (result,) = evaluate(write_coco(tmp_path, {"a.png": [(0, 0, 20, 20)]}), detections=found)
    assert [each.average_precision for each in result.classes] == [1, None]
    assert (result.average_precision, result.operating_point.precision) == (1, 0.5)


def test_two_words_for_the_only_class_are_one(score):
    assert score(["0,0,.9"], ["0,cat"]).average_precision == 1


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (["0,,.9"], "has 2 classes; pick one with --label"),
        (["0,car,.9"], "gives the classes 'car', but the labels have 'cat', 'dog'"),
        (["0,cat,.9", "30,,.8"], r"found\.csv:3: the box has no label"),
    ],
)
def test_classes_that_cannot_be_matched_are_refused(score, found, message):
    with pytest.raises(InputError, match=message):
        score(found)
