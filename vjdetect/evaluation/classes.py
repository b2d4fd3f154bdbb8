"""Relating the classes that a detector names to those of the labels."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..formats.annotations import Dataset
from ..formats.annotations.classes import list_names
from ..formats.annotations.locating import fold
from .matching import ScoredBoxes


def uses_classes(detector: str, names: Collection[str], labels: Dataset) -> bool:
    """Whether a detector that gives these class names is scored class by class.

    If not, all of its detections count for the one class of the labels.
    """
    if not names:
        labels.require_one_class()
    if not names or not labels.classes:
        return False
    if any(map(labels.class_map.knows, names)):
        return True
    if len(set(map(fold, names))) == len(labels.classes) == 1:
        # These are two words for one thing, such as 0 and face.
        return False
    raise InputError(
        f"{detector}: gives the classes {list_names(sorted(names))}, but the labels have "
        f"{list_names(labels.classes)}; rename one of these with --label old=new"
    )


def in_known_classes(labels: Dataset, names: Collection[str]) -> Dataset:
    """The labels without the classes that none of the models was trained for."""
    known = set(map(labels.class_map.target, names))
    kept = tuple(name for name in labels.classes if name in known)
    others = [name for name in labels.classes if name not in known]
    if not kept or not others:
        return labels
    return replace(
        labels,
        pictures=[picture.of_class(*kept) for picture in labels.pictures],
        class_map=replace(labels.class_map, names=kept),
        notes=(*labels.notes, f"Not scored, as no model has these classes: {list_names(others)}."),
    )


def in_classes_of(
    labels: Dataset, detector: str, names: Collection[str], found: Sequence[ScoredBoxes]
) -> tuple[list[ScoredBoxes], list[str]]:
    """The detections under the labels' names, without those of other classes, and notes on that.

    A class of the set stays even if these pictures have none of it: its detections are false.
    """
    if not uses_classes(detector, names, labels):
        merged = f"{detector}: the labels name no classes, so its {len(names)} are scored as one."
        return [each._replace(labels=None) for each in found], [merged] * (len(names) > 1)
    targets = {name: labels.class_map.target(name) for name in names}
    renamed = []
    for boxes, scores, given in found:
        new = [targets.get(name) for name in ([] if given is None else given.tolist())]
        kept = np.array([name is not None for name in new], bool)
        renamed.append(ScoredBoxes(boxes[kept], scores[kept], np.array(new, np.str_)[kept]))
    others = sorted(name for name in names if targets[name] is None)
    note = f"{detector}: its detections of these classes are not scored: {list_names(others)}."
    return renamed, [note] * bool(others)
