"""OpenCV's cascades: reading the new format and the old, and writing the new as XML.

An error names its element by a path such as `stages[2]/weakClassifiers[0]/leafValues`, counted
from 0.
"""

import gc
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ..cascade import MAX_WINDOW, TRAITS, Cascade, Kind, ScanSettings
from ..errors import InputError
from ..features import GREY, TILTED, Features
from .opencv_storage import parse_storage

# `Detector` then skips flat windows as OpenCV does, and reports about what `minNeighbors=3` would.
# That asks for four windows, but OpenCV's grid is finer for large objects, so here three will do.
XML_SCAN = ScanSettings(min_deviation=10, evidence=3, threshold=0.5)

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class _Node(NamedTuple):
    place: str
    feature: list[float]  # x, y, width, height, channel and weight of three rectangles
    children: list[int]
    test: list[float]  # a threshold, or the eight words of an LBP subset


class _Tree(NamedTuple):
    nodes: list[_Node]
    leaves: list[float]


def read_xml(content: bytes, name: str) -> Cascade:
    """The cascade in OpenCV's XML, YAML or JSON, validated in full. Errors begin with `name`."""
    # The elements hold no cycles, and searching them for garbage would take a third of the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return read_element(parse_storage(content))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    finally:
        if collecting:
            gc.enable()


def read_element(root: Element) -> Cascade:
    """The cascade in an entry of an OpenCV storage, in the new format or the old."""
    return _read_old(root) if root.find("size") is not None else _read_new(root)


def _read_new(root: Element) -> Cascade:
    if (stage_type := root.findtext("stageType", "").strip(' \t\r\n"')) != "BOOST":
        raise InputError(f"stageType must be BOOST, not {stage_type[:40]!r}")
    if (feature_type := root.findtext("featureType", "").strip(' \t\r\n"')) not in ("HAAR", "LBP"):
        raise InputError(f"featureType must be HAAR or LBP, not {feature_type[:40]!r}")
    kind: Kind = "lbp" if feature_type == "LBP" else "haar"
    lbp = TRAITS[kind].categorical
    step, categories = (11, 256) if lbp else (4, 0)
    if _numbers(root, "featureParams/maxCatCount", "", 1) != [categories]:
        raise InputError(f"featureParams/maxCatCount must be {categories} for {feature_type}")
    window = [*_numbers(root, "width", "", 1), *_numbers(root, "height", "", 1)]
    read_feature = _lbp_feature if lbp else _haar_feature
    features = [read_feature(item, place) for item, place in _items(root, "features", "")]

    def read_tree(tree: Element, place: str) -> _Tree:
        numbers, nodes = _numbers(tree, "internalNodes", place), []
        if not numbers or len(numbers) % step:
            raise InputError(f"{place}internalNodes must hold {step} numbers for each node")
        for start in range(0, len(numbers), step):
            row, where = numbers[start : start + step], f"{place}internalNodes"
            left, right, index, *_ = _whole(row if lbp else row[:3], where)
            if not 0 <= index < len(features):
                raise InputError(f"{where} names feature {index}, but there are {len(features)}")
            where += f" (features[{index}])"
            nodes.append(_Node(where, features[index], [left, right], row[3:]))
        return _Tree(nodes, _numbers(tree, "leafValues", place, len(nodes) + 1))

    return _read_stages(root, kind, window, "stageThreshold", "weakClassifiers", read_tree)


def _read_old(root: Element) -> Cascade:
    """Like OpenCV, this ignores the links between stages, and runs them as a chain."""
    window = _numbers(root, "size", "", 2)
    return _read_stages(root, "haar", window, "stage_threshold", "trees", _read_old_tree)


def _read_old_tree(tree: Element, place: str) -> _Tree:
    nodes: list[_Node] = []
    leaves: list[float] = []
    for index, node in enumerate(tree):
        where, children = f"{place}_[{index}]/", []
        for side in ("left", "right"):
            if node.find(tag := f"{side}_node") is None or node.find(f"{side}_val") is not None:
                children.append(-len(leaves))
                leaves += _numbers(node, f"{side}_val", where, 1)
            else:
                children += _whole(_numbers(node, tag, where, 1), where + tag)
        feature = _haar_feature(_child(node, "feature", where), f"{where}feature/")
        nodes.append(_Node(where[:-1], feature, children, _numbers(node, "threshold", where, 1)))
    if not nodes or len(leaves) != len(nodes) + 1:
        raise InputError(f"{place[:-1]} is no tree: {len(nodes)} nodes have {len(leaves)} leaves")
    return _Tree(nodes, leaves)


def _read_stages(
    root: Element,
    kind: Kind,
    window: list[float],
    threshold_tag: str,
    trees_tag: str,
    read_tree: Callable[[Element, str], _Tree],
) -> Cascade:
    if not all(side.is_integer() and 3 <= side <= MAX_WINDOW for side in window):
        raise InputError(f"the window's width and height must be whole, from 3 to {MAX_WINDOW}")
    stages, stage_thresholds = [], []
    for stage, place in _items(root, "stages", ""):
        stage_thresholds += _numbers(stage, threshold_tag, place, 1)
        stages.append([read_tree(*item) for item in _items(stage, trees_tag, place)])
    trees = [tree for stage in stages for tree in stage]
    nodes = [node for tree in trees for node in tree.nodes]
    features = np.array([node.feature for node in nodes]).reshape(-1, 3, 6)
    tests = np.array([node.test for node in nodes])
    lbp, (width, height) = TRAITS[kind].categorical, map(int, window)
    _refuse_swapped_sides(features, 3 if lbp else 1, width, height)
    try:
        cascade = Cascade(
            kind=kind,
            window=(width, height),
            features=Features(features[..., :5], features[..., 5]),
            thresholds=np.zeros(len(nodes), np.float32) if lbp else tests[:, 0],
            subsets=tests if lbp else np.zeros((0, 8), np.int32),
            children=np.array([node.children for node in nodes]),
            tree_sizes=np.array([len(tree.nodes) for tree in trees]),
            leaves=np.array([leaf for tree in trees for leaf in tree.leaves]),
            stage_sizes=np.array([len(stage) for stage in stages]),
            stage_thresholds=np.array(stage_thresholds),
            scan=XML_SCAN,
        )
    except InputError as error:
        message = re.sub(r"^node (\d+)", lambda found: nodes[int(found[1])].place, str(error))
        raise InputError(message.replace("the window", f"the window of {width}x{height}")) from None
    if len(nodes) == len(trees) and (cascade.children != (0, -1)).any():
        # In a model of stumps alone, OpenCV takes the leaves as left and right regardless.
        return replace(cascade, children=np.tile([0, -1], (len(nodes), 1)))
    return cascade


def _refuse_swapped_sides(
    features: NDArray[np.float64], cells: int, width: int, height: int
) -> None:
    """Say so if the rectangles fit only a window whose width and height change places."""
    x, y, across, down, channel, _ = features.T
    right = int((x + cells * across).max())
    bottom = int((y + cells * down + (channel == TILTED) * across).max())
    if (right > width or bottom > height) and right <= height and bottom <= width:
        raise InputError(
            f"the window's width and height are swapped: the file says {width}x{height}, but its"
            f" rectangles reach {right} across and {bottom} down; set the width to {height} and"
            f" the height to {width}"
        )


def _haar_feature(feature: Element, place: str) -> list[float]:
    tilted = feature.find("tilted") is not None and _numbers(feature, "tilted", place, 1) != [0]
    row: list[float] = []
    for rectangle, where in _items(feature, "rects", place):
        *box, weight = _values(rectangle, where[:-1], 5)
        row += (*_whole(box, where[:-1]), TILTED if tilted else GREY, weight)
    if len(row) > 18:
        raise InputError(f"{place}rects holds more than three rectangles")
    return row + [0.0] * (18 - len(row))


def _lbp_feature(feature: Element, place: str) -> list[float]:
    return [*_whole(_numbers(feature, "rect", place, 4), f"{place}rect"), GREY, 1.0] + [0.0] * 12


def _child(parent: Element, tag: str, place: str) -> Element:
    if (child := parent.find(tag)) is None:
        raise InputError(f"{place}{tag} is missing")
    return child


def _items(parent: Element, tag: str, place: str) -> Iterator[tuple[Element, str]]:
    """The items of the list `tag`, each with its path."""
    if not len(items := _child(parent, tag, place)):
        raise InputError(f"{place}{tag} is empty")
    return ((item, f"{place}{tag}[{index}]/") for index, item in enumerate(items))


def _numbers(parent: Element, tag: str, place: str, count: int | None = None) -> list[float]:
    return _values(_child(parent, tag, place), place + tag, count)


def _values(element: Element, place: str, count: int | None) -> list[float]:
    try:
        numbers = list(map(float, (element.text or "").split()))
    except ValueError:
        raise InputError(f"{place} holds something that is not a number") from None
    if count is not None and len(numbers) != count:
        raise InputError(f"{place} holds {len(numbers)} numbers, not {count}")
    for number in numbers:
        if not abs(number) <= _FLOAT32_MAX:
            raise InputError(f"{place} holds {number}, which is not a finite float32")
    return numbers


def _whole(numbers: list[float], place: str) -> list[int]:
    integers = list(map(int, numbers))
    if integers != numbers or min(integers) < -(2**31) or max(integers) >= 2**31:
        raise InputError(f"{place} holds a number where a 32-bit integer belongs")
    return integers


def export_obstacle(cascade: Cascade) -> str | None:
    """What OpenCV's format lacks to express `cascade`, or None if it lacks nothing."""
    tilted = (cascade.features.rectangles[..., 4] == TILTED) & (cascade.features.weights != 0)
    upright = ~tilted & (cascade.features.weights != 0)
    obstacles = {
        "a verifier": cascade.verifier,
        "16-bit arithmetic and gradient channels": cascade.traits.integer,
        "a score that runs on from stage to stage": cascade.running,
        "a margin around the box": cascade.scan.margin > 0,
        "features both tilted and upright": (tilted.any(1) & upright.any(1)).any(),
        "a model without stages": not len(cascade.stage_sizes),
    }
    return ", or ".join(obstacle for obstacle, found in obstacles.items() if found) or None


def require_exportable(cascade: Cascade) -> None:
    """Refuse a model that OpenCV's format cannot express, and say why."""
    if obstacle := export_obstacle(cascade):
        raise InputError(
            f"OpenCV's XML cannot express {obstacle}; `vjdetect train --preset opencv` or "
            "`vjdetect traincascade` makes a model that it can"
        )


def write_xml(cascade: Cascade) -> bytes:
    """`cascade` in the new format."""
    require_exportable(cascade)
    lbp = cascade.traits.categorical
    lines = [
        '<?xml version="1.0"?>',
        "<opencv_storage>",
        '<cascade type_id="opencv-cascade-classifier">',
        "  <stageType>BOOST</stageType>",
        f"  <featureType>{cascade.traits.family.upper()}</featureType>",
        f"  <height>{cascade.window[1]}</height>",
        f"  <width>{cascade.window[0]}</width>",
        f"  <stageParams><maxWeakCount>{cascade.stage_sizes.max()}</maxWeakCount></stageParams>",
        f"  <featureParams><maxCatCount>{256 if lbp else 0}</maxCatCount></featureParams>",
        f"  <stageNum>{len(cascade.stage_sizes)}</stageNum>",
        "  <stages>",
        *_stage_lines(cascade),
        "  </stages>",
        "  <features>",
        *_feature_lines(cascade.features, lbp),
        "  </features>",
        "</cascade>",
        "</opencv_storage>\n",
    ]
    return "\n".join(lines).encode()


def _stage_lines(cascade: Cascade) -> Iterator[str]:
    """Nine digits give a float32 back exactly."""
    children, leaves = cascade.children, cascade.leaves
    if (cascade.tree_sizes == 1).all():  # OpenCV will not read the children of such a model.
        leaves = np.take_along_axis(leaves.reshape(-1, 2), -children, 1).ravel()
        children = np.tile([0, -1], (len(children), 1))
    if cascade.traits.categorical:
        tests = [" ".join(map(str, words)) for words in cascade.subsets]
    else:
        tests = [f"{threshold:.8e}" for threshold in cascade.thresholds]
    nodes = [f"{left} {right} {node} {tests[node]}" for node, (left, right) in enumerate(children)]
    tree_starts, stage_starts = cascade.tree_starts, cascade.stage_starts
    for stage, threshold in enumerate(cascade.stage_thresholds):
        yield "    <_>"
        yield f"      <maxWeakCount>{cascade.stage_sizes[stage]}</maxWeakCount>"
        yield f"      <stageThreshold>{threshold:.8e}</stageThreshold>"
        yield "      <weakClassifiers>"
        for tree in range(stage_starts[stage], stage_starts[stage + 1]):
            start, end = tree_starts[tree : tree + 2]
            values = " ".join(f"{leaf:.8e}" for leaf in leaves[start + tree : end + tree + 1])
            yield f"        <_><internalNodes>{' '.join(nodes[start:end])}</internalNodes>"
            yield f"          <leafValues>{values}</leafValues></_>"
        yield "      </weakClassifiers></_>"


def _feature_lines(features: Features, lbp: bool) -> Iterator[str]:
    for rectangles, weights in zip(features.rectangles.tolist(), features.weights, strict=True):
        boxes = [" ".join(map(str, rectangle[:4])) for rectangle in rectangles]
        if lbp:
            yield f"    <_><rect>{boxes[0]}</rect></_>"
            continue
        used = weights.nonzero()[0].tolist() or [0]
        items = "".join(f"<_>{boxes[index]} {weights[index]:.8e}</_>" for index in used)
        tilted = int(rectangles[used[0]][4] == TILTED)
        yield f"    <_><rects>{items}</rects><tilted>{tilted}</tilted></_>"
