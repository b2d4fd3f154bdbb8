"""OpenCV's stock cascades, made-up ones written without our writer, and the real OpenCV."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from plain_network import random_network

import vjdetect
from vjdetect.verifier import Step, Verifier

HAAR = sorted(Path(vjdetect.data.haarcascades).glob("*.xml"))
LBP = sorted(Path(vjdetect.data.lbpcascades).glob("*.xml"))
_ABSENT = pytest.mark.skip(reason="the LBP cascades are absent: apt install opencv-data")
STOCK = [pytest.param(path, id=path.stem) for path in HAAR + LBP]
STOCK += [] if LBP else [pytest.param(None, id="lbp", marks=_ABSENT)]
FRONTAL = vjdetect.data.haarcascades + "haarcascade_frontalface_alt2.xml"


def frontal_with_verifier():
    """A model that XML could express but for its verifier, which has random weights."""
    steps = Step(0, floor=-100.0), Step(0, mirror=True, bias=10.0)
    verifier = Verifier((random_network(np.random.default_rng(0)),), steps, landmarks=5)
    return replace(vjdetect.load_model(FRONTAL), verifier=verifier)


def items(parts):
    return "".join(f"<_>{part}</_>\n" for part in parts)


def words(numbers):
    return " ".join(map(str, numbers))


def haar(*rectangles, tilted=0):
    return f"<rects>{items(map(words, rectangles))}</rects><tilted>{tilted}</tilted>"


def new_xml(window, stages, features, kind="HAAR"):
    """A stage is (threshold, trees), a tree (nodes, leaves), a node (left, right, feature, ...)."""

    def tree(nodes, leaves):
        inner = words(map(words, nodes))
        return f"<internalNodes>{inner}</internalNodes><leafValues>{words(leaves)}</leafValues>"

    listed = items(
        f"<stageThreshold>{threshold}</stageThreshold>"
        f"<weakClassifiers>{items(tree(*parts) for parts in trees)}</weakClassifiers>"
        for threshold, trees in stages
    )
    return (
        '<?xml version="1.0"?>\n<opencv_storage>\n<cascade><stageType>BOOST</stageType>'
        f"<featureType>{kind}</featureType><height>{window[1]}</height><width>{window[0]}</width>"
        f"<featureParams><maxCatCount>{256 * (kind == 'LBP')}</maxCatCount></featureParams>\n"
        f"<stages>{listed}</stages><features>{items(features)}</features>"
        "</cascade>\n</opencv_storage>\n"
    )


def old_xml(window, stages, features):
    """The same Haar cascade in the old format."""

    def node(left, right, feature, threshold, leaves):
        sides = "".join(
            f"<{side}_node>{child}</{side}_node>"
            if child > 0
            else f"<{side}_val>{leaves[-child]}</{side}_val>"
            for side, child in (("left", left), ("right", right))
        )
        return f"<feature>{features[feature]}</feature><threshold>{threshold}</threshold>{sides}"

    listed = items(
        f"<trees>{items(items(node(*row, leaves) for row in nodes) for nodes, leaves in trees)}"
        f"</trees><stage_threshold>{threshold}</stage_threshold><parent>-1</parent><next>-1</next>"
        for threshold, trees in stages
    )
    return (
        '<?xml version="1.0"?>\n<opencv_storage>\n<made_up type_id="opencv-haar-classifier">'
        f"<size>{words(window)}</size><stages>{listed}</stages></made_up>\n</opencv_storage>\n"
    )


def random_cascade(rng, window, kind="HAAR", nodes=1, stages=4):
    """The arguments of `new_xml`: trees of up to `nodes` nodes, and stages that pass about half."""
    width, height = window
    features = []

    def feature():
        if kind == "LBP":
            across, down = rng.integers(1, [width // 3 + 1, height // 3 + 1])
            x, y = rng.integers([width - 3 * across + 1, height - 3 * down + 1])
            return f"<rect>{x} {y} {across} {down}</rect>"
        if tilted := int(rng.random() < 0.3):
            across, down = rng.integers(1, min(window) // 3 + 1, 2)
            x = rng.integers(down, width - 2 * across + 1)
            y = rng.integers(height - 2 * across - down + 1)
        else:
            across, down = rng.integers(1, [width // 2 + 1, height + 1])
            x, y = rng.integers([width - 2 * across + 1, height - down + 1])
        first, second = (x, y, across, down), (x + across, y + tilted * across, across, down)
        weight = rng.choice([2.0, rng.uniform(2, 3)])
        rest = [(*second, weight - 2)] if weight != 2 else []
        return haar((x, y, 2 * across, down, 1 - weight), (*first, weight), *rest, tilted=tilted)

    def tree():
        size = rng.integers(1, nodes + 1)
        children = np.zeros((size, 2), int)
        for node in range(1, size):
            children.flat[rng.choice(np.flatnonzero(children[:node] == 0))] = node
        children[children == 0] = -rng.permutation(size + 1)
        rows = []
        for pair in children:
            test = rng.integers(-(2**31), 2**31, 8) if kind == "LBP" else [rng.normal(0, 0.002)]
            rows.append([*pair, len(features), *test])
            features.append(feature())
        leaves = rng.normal(size=size + 1)
        return rows, leaves - leaves.mean()

    return window, [(-0.3, [tree() for _ in range(4)]) for _ in range(stages)], features


def same_as_opencv(path, picture, ours=None, **arguments):
    """Assert that the boxes, counts, levels and weights are OpenCV's, and return the boxes."""
    pair = cv2.CascadeClassifier(str(path)), ours or vjdetect.CascadeClassifier(path)
    assert not pair[0].empty()
    counted = [one.detectMultiScale2(picture, **arguments) for one in pair]
    weighed = [one.detectMultiScale3(picture, outputRejectLevels=True, **arguments) for one in pair]
    for results in counted, weighed:
        theirs, mine = (sorted(np.column_stack(result).tolist()) for result in results)
        assert mine == theirs
    return np.reshape(counted[1][0], (-1, 4))
