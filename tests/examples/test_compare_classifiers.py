import re

import compare_classifiers as script
import numpy as np


def test_every_classifier_learns_the_bundled_faces(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["compare", "--features", "100", "--rounds", "10"])
    script.main()
    errors = re.findall(r"(\d+\.\d) ±", capsys.readouterr().out)
    assert len(errors) == 16 and max(map(float, errors)) < 20


def test_no_photo_is_on_both_sides_of_a_fold(shared_data):
    patches = script.caltech_patches(shared_data, 30)
    assert patches.pixels.shape[1:] == (24, 24) and 0.4 < patches.is_face.mean() < 0.6
    folds = list(script.five_by_two(patches))
    assert len({tuple(train) for train, _ in folds}) == 10
    for train, test in folds:
        assert len(train) + len(test) == len(patches.pixels)
        assert not np.isin(patches.photos[train], patches.photos[test]).any()
