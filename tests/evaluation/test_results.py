import json

import numpy as np
import pytest
from label_files import write, write_csv, write_pictures

from vjdetect import evaluate
from vjdetect.evaluation.benchmarks import choose_benchmark
from vjdetect.evaluation.matching import ScoredBoxes
from vjdetect.evaluation.results import OperatingPoint, SizeRecall
from vjdetect.evaluation.scoring import score_detections
from vjdetect.formats.annotations import read_annotations


def test_operating_point_sizes_and_mistakes(tmp_path):
    small, faint, large, lost = (0, 0, 20, 30), (40, 0, 20, 20), (0, 50, 70, 64), (99, 9, 90, 90)
    write_pictures(tmp_path / "images", ["a.png"])
    labels = read_annotations(write_csv(tmp_path, {"a.png": [small, faint, large, lost]}))
    boxes = np.array([small, (200, 0, 9, 9), large, faint, (250, 0, 9, 9)], float)
    found = [ScoredBoxes(boxes, np.array([0.9, 0.8, 0.5, 0.4, 0.1]))]
    result = score_detections("m", choose_benchmark(labels), labels, found, threshold=0.5)

    assert result.operating_point == OperatingPoint(0.5, 2, 1, 2, 0.5, 2 / 3)
    assert result.at_any_score == OperatingPoint(None, 3, 2, 1, 0.75, 0.6)
    assert result.recall_by_size == [
        SizeRecall(16, 24, 2, 0.5, 1),
        SizeRecall(64, 128, 2, 0.5, 0.5),
    ]
    assert result.misses.boxes.tolist() == [list(lost), list(faint)]
    assert result.false_positives.scores.tolist() == [0.8, 0.1]
    assert json.loads(json.dumps(result.figures(), allow_nan=False))["rates"]["1"] == 0.75


@pytest.mark.parametrize("faces", [1, 5])
def test_the_interval_counts_pictures_not_objects(tmp_path, faces):
    """Half of 100 pictures are found in full: a binomial's 0.40 to 0.60, however many faces."""
    boxes = [(30 * index, 0, 20, 20) for index in range(faces)]
    labels = {f"{number}.png": boxes for number in range(100)}
    write_pictures(tmp_path / "images", labels)
    rows = [f"{number}.png,{box[0]},0,20,20,1" for number in range(50) for box in boxes]
    found = write(tmp_path / "found.csv", "image,x,y,width,height,score\n" + "\n".join(rows))
    (result,) = evaluate(write_csv(tmp_path, labels), detections=found)
    assert result.rates[0] == 0.5
    assert result.rate_intervals[0] == pytest.approx((0.4, 0.6), abs=0.015)
    assert result.average_precision_interval == pytest.approx((0.4, 0.6), abs=0.02)
