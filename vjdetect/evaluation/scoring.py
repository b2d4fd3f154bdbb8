"""From one detector's detections on one data set to its figures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.annotations import Dataset, Picture
from .benchmarks import Benchmark, count_objects
from .curves import Curve, draw_pictures, resampler, trace_curve
from .matching import FALSE, HIT, Matches, ScoredBoxes, match_by_overlap
from .results import ClassFigures, Confusion, Interval, Mistakes, OperatingPoint, Result, SizeRecall

RESAMPLES = 1000
SIZE_EDGES = (0, 16, 24, 32, 48, 64, 128, 256)


class _Outcomes(NamedTuple):
    """Each detection's score, outcome and picture, and each picture's number of objects."""

    scores: NDArray[np.float64]
    outcomes: NDArray[np.int8]
    pictures: NDArray[np.intp]
    objects: NDArray[np.intp]

    def curve(self, gains: NDArray[np.float64] | None = None) -> Curve:
        return trace_curve(self.scores, self.outcomes, int(self.objects.sum()), gains)

    def at(self, threshold: float | None) -> OperatingPoint:
        kept = self.outcomes if threshold is None else self.outcomes[self.scores >= threshold]
        hits, false = int((kept == HIT).sum()), int((kept == FALSE).sum())
        objects = int(self.objects.sum())
        recall, precision = hits / max(objects, 1), hits / max(hits + false, 1)
        return OperatingPoint(threshold, hits, false, objects - hits, recall, precision)

    def suggestion(self, present: float | None) -> OperatingPoint | None:
        """The point of best F1. It is the present threshold wherever that does as well."""
        curve = self.curve()
        if (point := curve.best_balance()) is None:
            return None
        best, now = self.at(curve.plain_threshold(point)), self.at(present)
        same = (now.hits, now.false_positives) == (best.hits, best.false_positives)
        return now if same and present is not None else best


def score_detections(
    model: str,
    benchmark: Benchmark,
    labels: Dataset,
    found: Sequence[ScoredBoxes],
    threshold: float | None = None,
    notes: Sequence[str] = (),
) -> Result:
    """Score the detections `found[i]` of each of the labels' pictures, of which there are some.

    Detections that have classes must go by the names in the labels.
    """
    pictures = labels.pictures
    matches, framing, gains = benchmark.match(pictures, found)
    pooled = _Outcomes(
        np.concatenate([each.scores for each in found]),
        np.concatenate([each.outcomes for each in matches]),
        np.repeat(np.arange(len(pictures)), [len(each.scores) for each in found]),
        np.array([count_objects(picture) for picture in pictures]),
    )
    has_classes = found[0].labels is not None
    names = np.concatenate([_names(each) for each in found])
    objects = _objects_worst_first(pictures, found, matches)
    scored = dict.fromkeys([*labels.classes, *np.unique(names).tolist()]) if has_classes else {}
    parts = {name: _of_class(name, pooled, names, objects) for name in scored}
    classes = [_class_figures(name, part, threshold) for name, part in parts.items()]

    scale = (benchmark.full_size or len(pictures)) / len(pictures)
    allowances = np.array(benchmark.budgets) / scale

    def by_budget(values: Any) -> dict[int, Any]:
        return dict(zip(benchmark.budgets, values, strict=True))

    curve = pooled.curve()
    continuous = None if gains is None else pooled.curve(gains)
    intervals = _intervals(pooled, list(parts.values()), allowances)
    seen = np.isfinite(objects.scores)
    reported = seen if threshold is None else objects.scores >= threshold
    false = np.flatnonzero(pooled.outcomes == FALSE)
    false = false[np.argsort(-pooled.scores[false], kind="stable")]
    boxes = np.concatenate([each.boxes for each in found])
    return Result(
        model=model,
        benchmark=benchmark.name,
        split=labels.split,
        images=len(pictures),
        objects=curve.objects,
        detections=len(boxes),
        average_precision=_mean_precision([part.curve() for part in parts.values()] or [curve]),
        average_precision_interval=intervals[0],
        rates=by_budget(curve.rates(allowances).tolist()),
        rate_intervals=by_budget(intervals[1:]),
        continuous_rates=continuous and by_budget(continuous.rates(allowances).tolist()),
        false_positive_scale=scale,
        framing=framing and framing._asdict(),
        operating_point=pooled.at(threshold),
        suggested_point=pooled.suggestion(threshold),
        at_any_score=pooled.at(None),
        classes=classes,
        confusions=_confusions(pictures, found, matches, threshold) if classes[1:] else [],
        recall_by_size=_recall_by_size(objects.boxes, reported, seen),
        published={name: dict(rates) for name, rates in benchmark.published.items()},
        notes=[*labels.notes, *notes],
        rule=benchmark.rule,
        pictures=pictures,
        curve=curve,
        continuous_curve=continuous,
        false_positives=Mistakes._make(
            column[false] for column in (pooled.pictures, boxes, pooled.scores, names)
        ),
        misses=Mistakes._make(column[~reported] for column in objects),
    )


def _names(found: ScoredBoxes) -> NDArray[np.str_]:
    return np.zeros(len(found.scores), np.str_) if found.labels is None else found.labels


def _of_class(
    name: str, pooled: _Outcomes, names: NDArray[np.str_], objects: Mistakes
) -> _Outcomes:
    counts = np.bincount(objects.pictures[objects.labels == name], minlength=len(pooled.objects))
    own = names == name
    return _Outcomes(pooled.scores[own], pooled.outcomes[own], pooled.pictures[own], counts)


def _class_figures(name: str, part: _Outcomes, threshold: float | None) -> ClassFigures:
    curve = part.curve()
    precision = curve.average_precision() if curve.objects else None
    points = part.at(threshold), part.suggestion(threshold)
    return ClassFigures(name, curve.objects, len(part.scores), precision, *points)


def _mean_precision(curves: Sequence[Curve]) -> float:
    """The mean average precision of the classes that have objects; 0 if none has."""
    values = [curve.average_precision() for curve in curves if curve.objects]
    return sum(values) / max(len(values), 1)


def _intervals(
    pooled: _Outcomes, classes: Sequence[_Outcomes], allowances: NDArray[np.float64]
) -> list[Interval]:
    """The 95% intervals of the average precision, and then of the rate at each allowance."""
    of_all = resampler(*pooled)
    of_classes = [resampler(*part) for part in classes if len(classes) > 1]
    samples = []
    for copies in draw_pictures(len(pooled.objects), RESAMPLES, np.random.default_rng(0)):
        curve = of_all(copies)
        if curve.objects:  # A set without objects has no recall.
            curves = [resample(copies) for resample in of_classes] or [curve]
            samples.append([_mean_precision(curves), *curve.rates(allowances)])
    ends = np.percentile(samples or [[0.0] * (len(allowances) + 1)], [2.5, 97.5], axis=0)
    return [(low, high) for low, high in ends.T.tolist()]


def _confusions(
    pictures: Sequence[Picture],
    found: Sequence[ScoredBoxes],
    matches: Sequence[Matches],
    threshold: float | None,
) -> list[Confusion]:
    """The false positives that would be hits if they had another class, commonest first."""
    counts: Counter[tuple[str, str]] = Counter()
    for picture, each, match in zip(pictures, found, matches, strict=True):
        wrong = match.outcomes == FALSE
        if threshold is not None:
            wrong &= each.scores >= threshold
        names = _names(each)[wrong]
        false = ScoredBoxes(each.boxes[wrong], each.scores[wrong], names)
        outcomes, objects = match_by_overlap(false, picture, same_class=False)
        hit = outcomes == HIT
        counts.update(zip(picture.labels[objects[hit]].tolist(), names[hit].tolist(), strict=True))
    ranked = sorted(counts, key=lambda pair: (-counts[pair], pair))
    return [Confusion(*pair, counts[pair]) for pair in ranked]


def _objects_worst_first(
    pictures: Sequence[Picture], found: Sequence[ScoredBoxes], matches: Sequence[Matches]
) -> Mistakes:
    """Every object, by the rising score of its detection; of those never found, largest first."""
    parts = []
    for index, (picture, detections, match) in enumerate(
        zip(pictures, found, matches, strict=True)
    ):
        scores = np.full(len(picture.boxes), -np.inf)
        hit = match.outcomes == HIT
        scores[match.objects[hit]] = detections.scores[hit]
        wanted = ~picture.ignore
        columns = np.full(len(scores), index), picture.boxes, scores, picture.labels
        parts.append([column[wanted] for column in columns])
    objects = Mistakes._make(np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((-objects.boxes[:, 2:].min(axis=1), objects.scores))
    return Mistakes._make(column[order] for column in objects)


def _recall_by_size(
    boxes: NDArray[np.float64], reported: NDArray[np.bool_], seen: NDArray[np.bool_]
) -> list[SizeRecall]:
    # Rounded, so that a side of 32 that a format stores as 31.9999 stays in its class.
    classes = np.digitize(boxes[:, 2:].min(axis=1).round(2), SIZE_EDGES) - 1
    return [
        SizeRecall(
            smallest,
            below,
            int(inside.sum()),
            float(reported[inside].mean()),
            float(seen[inside].mean()),
        )
        for index, (smallest, below) in enumerate(
            zip(SIZE_EDGES, [*SIZE_EDGES[1:], None], strict=True)
        )
        if (inside := classes == index).any()
    ]
