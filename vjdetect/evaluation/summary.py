"""Results as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .results import Interval, OperatingPoint, Result, SizeRecall

_CONFUSIONS = 20


class TextTable(NamedTuple):
    """A table that is ready to show."""

    title: str
    header: list[str]
    rows: list[list[str]]


def short_names(results: Sequence[Result]) -> list[str]:
    """The detectors' names, without their folders unless these tell them apart."""
    names = [Path(each.model).name for each in results]
    return names if len(set(names)) == len(names) else [each.model for each in results]


def describe(results: Sequence[Result]) -> list[str]:
    """What was measured, and what a reader must know to compare the figures with others."""
    first = results[0]
    lines = [f"Pictures: {first.images:,}. Objects: {first.objects:,}. {first.rule}"]
    if first.false_positive_scale != 1:
        lines.append(
            f"For the detection rates, false positives are scaled to all ten folds of FDDB: "
            f"each one in these {first.images:,} pictures counts as "
            f"{first.false_positive_scale:.2f}."
        )
    for name, result in zip(short_names(results), results, strict=True):
        if framing := result.framing:
            lines.append(
                f"{name}: boxes are fitted to the ellipses: width x{framing['width']:.2f}, "
                f"height x{framing['height']:.2f}, y {framing['shift']:+.2f} heights."
            )
    return lines + list(dict.fromkeys(note for result in results for note in result.notes))


def tabulate(results: Sequence[Result]) -> list[TextTable]:
    """The figures, with a column for each detector. The results are of one data set."""
    tables = [_overview(results), _rates(results)]
    if results[0].continuous_rates:
        rows = [
            [f"{budget:,}", *(f"{(each.continuous_rates or {})[budget]:.3f}" for each in results)]
            for budget in results[0].rates
        ]
        header = ["false positives", *short_names(results)]
        tables.append(TextTable("Continuous score by false positives", header, rows))
    if results[0].objects:
        tables.append(_sizes(results))
    for name, result in zip(short_names(results), results, strict=True):
        if len(result.classes) > 1:
            tables.append(_classes(name, result))
        if result.confusions:
            tables.append(_confusions(name, result))
    return tables


def size_label(size: SizeRecall) -> str:
    return f"{size.smallest}+" if size.below is None else f"{size.smallest}-{size.below - 1}"


def _with_interval(value: float, interval: Interval) -> str:
    return f"{value:.3f} ({interval[0]:.3f}-{interval[1]:.3f})"


def _overview(results: Sequence[Result]) -> TextTable:
    mean = "mean " if len(results[0].classes) > 1 else ""

    def column(result: Result) -> dict[str, str]:
        point, everything = result.operating_point, result.at_any_score
        return {
            f"{mean}average precision (95% interval)": _with_interval(
                result.average_precision, result.average_precision_interval
            ),
            "threshold": "none" if point.threshold is None else f"{point.threshold:g}",
            "recall there": f"{point.recall:.3f}",
            "precision there": f"{point.precision:.3f}",
            "false positives there": f"{point.false_positives:,}",
            "suggested threshold (recall, precision)": _suggestion(result.suggested_point),
            "recall at any score": f"{everything.recall:.3f}",
            "false positives at any score": f"{everything.false_positives:,}",
        }

    columns = [column(result) for result in results]
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    return TextTable("Overview", ["", *short_names(results)], rows)


def _suggestion(point: OperatingPoint | None) -> str:
    return (
        "none"
        if point is None
        else f"{point.threshold} ({point.recall:.3f}, {point.precision:.3f})"
    )


def _classes(model: str, result: Result) -> TextTable:
    header = ["class", "objects", "average precision", "recall", "precision", "false positives"]
    rows = [
        [
            each.name,
            f"{each.objects:,}",
            "none" if each.average_precision is None else f"{each.average_precision:.3f}",
            f"{each.operating_point.recall:.3f}",
            f"{each.operating_point.precision:.3f}",
            f"{each.operating_point.false_positives:,}",
            _suggestion(each.suggested_point),
        ]
        for each in result.classes
    ]
    return TextTable(
        f"Classes of {model}", [*header, "suggested threshold (recall, precision)"], rows
    )


def _confusions(model: str, result: Result) -> TextTable:
    shown = result.confusions[:_CONFUSIONS]
    rows = [[each.labelled, each.detected, f"{each.count:,}"] for each in shown]
    part = f", the commonest {len(shown)}" if len(shown) < len(result.confusions) else ""
    return TextTable(
        f"Classes that {model} confuses{part}", ["labelled", "detected", "objects"], rows
    )


def _rates(results: Sequence[Result]) -> TextTable:
    published = results[0].published
    rows = [
        [
            f"{budget:,}",
            *(_with_interval(each.rates[budget], each.rate_intervals[budget]) for each in results),
            *(f"{rates[budget]:.3f}" if budget in rates else "" for rates in published.values()),
        ]
        for budget in results[0].rates
    ]
    header = ["false positives", *short_names(results), *published]
    return TextTable("Detection rate by false positives (95% interval)", header, rows)


def _sizes(results: Sequence[Result]) -> TextTable:
    rows = [
        [
            size_label(sizes[0]),
            f"{sizes[0].objects:,}",
            *(f"{size.recall:.3f} / {size.recall_at_any_score:.3f}" for size in sizes),
        ]
        for sizes in zip(*(each.recall_by_size for each in results), strict=True)
    ]
    header = ["shorter side, px", "objects", *short_names(results)]
    return TextTable("Recall by size, at the threshold / at any score", header, rows)
