"""One detector's figures on one data set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.annotations import Picture
from .curves import Curve

Interval = tuple[float, float]


@dataclass(frozen=True)
class OperatingPoint:
    """What a detector reports at a threshold. With None, that is every detection."""

    threshold: float | None
    hits: int
    false_positives: int
    misses: int
    recall: float
    precision: float


@dataclass(frozen=True)
class SizeRecall:
    """Recall of the objects whose shorter side is at least `smallest` and under `below`."""

    smallest: int
    below: int | None
    objects: int
    recall: float
    recall_at_any_score: float


@dataclass(frozen=True)
class ClassFigures:
    """The figures of one class. One with no object has no average precision."""

    name: str
    objects: int
    detections: int
    average_precision: float | None
    operating_point: OperatingPoint
    suggested_point: OperatingPoint | None


@dataclass(frozen=True)
class Confusion:
    """How many objects of one class were reported as another at the operating point."""

    labelled: str
    detected: str
    count: int


class Mistakes(NamedTuple):
    """Boxes, worst first. A miss has the score of its detection, or -inf if it has none."""

    pictures: NDArray[np.intp]
    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    labels: NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Result:
    """The figures, which docs/evaluation.md defines, and then what the report is drawn from.

    Attributes:
        false_positives: All of them, at any score.
        misses: The objects that are not reported at the operating point.
    """

    model: str
    benchmark: str
    split: str | None
    images: int
    objects: int
    detections: int
    average_precision: float
    average_precision_interval: Interval
    rates: dict[int, float]
    rate_intervals: dict[int, Interval]
    continuous_rates: dict[int, float] | None
    false_positive_scale: float
    framing: dict[str, float] | None
    operating_point: OperatingPoint
    suggested_point: OperatingPoint | None
    at_any_score: OperatingPoint
    classes: list[ClassFigures]
    confusions: list[Confusion]
    recall_by_size: list[SizeRecall]
    published: dict[str, dict[int, float]]
    notes: list[str]

    rule: str = field(repr=False)
    pictures: Sequence[Picture] = field(repr=False)
    curve: Curve = field(repr=False)
    continuous_curve: Curve | None = field(repr=False)
    false_positives: Mistakes = field(repr=False)
    misses: Mistakes = field(repr=False)

    def figures(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self) if item.repr}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
