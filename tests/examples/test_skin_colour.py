import re

import numpy as np
import skin_colour
from PIL import Image
from sklearn.naive_bayes import CategoricalNB

SKIN, SKY = (200, 140, 110), (90, 130, 210)
rng = np.random.default_rng(0)


def noisy(colour, *shape):
    return rng.normal(colour, 8, (*shape, 3)).clip(0, 255).astype(np.uint8)


def test_the_scores_are_scikit_learns():
    skin, rest = noisy(SKIN, 500), rng.integers(256, size=(700, 3), dtype=np.uint8)
    pixels = np.concatenate([skin, rest])
    reference = CategoricalNB(fit_prior=False, min_categories=64)
    logs = reference.fit(pixels // 4, np.arange(1200) < 500).predict_log_proba(pixels // 4)
    scores = skin_colour.NaiveBayes("RGB", skin, rest).scores(pixels)
    np.testing.assert_allclose(scores, logs[:, 1] - logs[:, 0], atol=1e-9)


def test_it_learns_the_faces_colour_and_shows_a_group_that_it_fails(tmp_path, monkeypatch, capsys):
    for name in "Caltech_WebFaces", "train":
        (tmp_path / name).mkdir()
    for number in range(10):
        photo = noisy(SKY, 100, 160)
        photo[50:80, 20:45] = noisy(SKIN, 30, 25)
        Image.fromarray(photo).save(tmp_path / "Caltech_WebFaces" / f"{number}.png")
    points = "".join(f"{number}.png 26 60 38 60 32 66 32 72\n" for number in range(10))
    (tmp_path / "WebFaces_GroundThruth.txt").write_text(points)
    for name, colour in ("warm", SKIN), ("blue", SKY):
        Image.fromarray(noisy(colour, 40, 40)).save(tmp_path / "train" / f"{name}.png")
    labels = "file,race\ntrain/warm.png,warm\ntrain/blue.png,blue\ntrain/absent.png,warm\n"
    (tmp_path / "fairface_label_train.csv").write_text(labels)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["skin", ".", "."])
    skin_colour.main()
    output = capsys.readouterr().out
    assert re.search(r"YCbCr +1.000 +100.0%", output) and (tmp_path / "skin-roc.png").exists()
    assert re.search(r"blue +1 +\S+ +0.0%", output)
    assert re.search(r"warm +1 +100.0% +100.0%", output)
