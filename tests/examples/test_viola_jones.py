import re

import numpy as np
import viola_jones
from skimage import data
from walkthroughs import ROOT

from vjdetect import AdaBoost, load_model
from vjdetect.detection.pyramid import pyramid_levels
from vjdetect.detection.scanner import Scanner


def test_paper_accepts_exactly_the_scanners_windows():
    grey = viola_jones.to_grey(data.astronaut())[20:111, 60:163]
    model = load_model("paper")
    scanner = Scanner(model, 1)
    plan = scanner.plan(grey.shape, pyramid_levels(grey.shape, model))
    hits = scanner.scan(grey.astype(np.uint8), plan, min_deviation=model.scan.min_deviation)
    wanted = hits.boxes[:, :3]
    assert len(wanted) > 20
    np.testing.assert_allclose(viola_jones.scan(viola_jones.paper_cascade(), grey), wanted)


def test_its_adaboost_chooses_the_librarys_stumps():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 4))
    scores = matrix.sum(1) + rng.normal(size=200)
    labels = np.where(scores > np.median(scores), 1, -1)
    model = AdaBoost(n_rounds=8).fit(matrix, labels)
    stumps = zip(model.learners_, viola_jones.adaboost(matrix.T, labels), strict=False)
    for stump, (feature, _, vote) in stumps:
        assert feature == stump.features[0]
        np.testing.assert_allclose([-vote, vote], stump.leaves)


def test_the_toy_finds_a_face_that_it_never_saw():
    """The manual's own test runs the lesson, and holds this page to what it prints."""
    page = (ROOT / "docs" / "method.md").read_text()
    boxes = [box.split() for box in re.findall(r"side = \[(.*)\]", page)]
    assert len(boxes) == 2
    for x, y, side in np.array(boxes, float):
        assert np.hypot(x + side / 2 - 224, y + side / 2 - 116) < 15 and 60 < side < 120
