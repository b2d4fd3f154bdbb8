"""The curves of several results, as Matplotlib figures."""

import warnings
from collections.abc import Sequence
from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import Result
from .summary import short_names, size_label


def plot_roc(results: Sequence[Result]) -> Figure:
    """Detection rate by false positives, with each operating point as a dot."""
    first = results[0]
    scale = first.false_positive_scale
    scaled = ", scaled to ten folds" if scale != 1 else ""
    figure, axes = _new_plot("ROC", f"false positives{scaled}", "detection rate")
    # Wide enough to show the budgets, but not far wider than the curves.
    longest = max(each.at_any_score.false_positives * scale for each in results)
    right = 1.2 * (max(first.rates) if first.published else min(max(longest, 10), max(first.rates)))
    names, labels = short_names(results), []
    for index, result in enumerate(results):
        curves = [(result.curve, "-", ""), (result.continuous_curve, "--", ", continuous")]
        for curve, style, suffix in curves:
            if curve is not None:
                false, recall = np.append(0, curve.false_positives), np.append(0, curve.recall)
                axes.step(false * scale, recall, style, where="post", color=f"C{index}")
                labels.append(names[index] + suffix)
    for name, rates in first.published.items():
        axes.plot(list(rates), list(rates.values()), "ks:", markersize=4)
        labels.append(name)
    _add_legend(axes, labels)
    for index, result in enumerate(results):
        point = result.operating_point
        if point.threshold is not None:
            axes.plot(point.false_positives * scale, point.recall, "o", color=f"C{index}")
    # Curves that all start high are told apart only on a shorter axis.
    lowest = min(min((each.continuous_rates or each.rates).values()) for each in results)
    axes.set(xlim=(-0.01 * right, right), ylim=(min(max(round(lowest - 0.1, 1), 0), 0.6), 1.01))
    return figure


def plot_precision(results: Sequence[Result]) -> Figure:
    figure, axes = _new_plot("Precision and recall", "recall", "precision")
    for result in results:
        counts = result.curve.hits + result.curve.false_positives > 0
        recall, precision = result.curve.recall[counts], result.curve.precision[counts]
        axes.step(np.append(0, recall), np.append(precision[:1].sum(), precision), where="pre")
    labels = [
        f"{name} ({'mean ' * (len(each.classes) > 1)}AP {each.average_precision:.3f})"
        for name, each in zip(short_names(results), results, strict=True)
    ]
    _add_legend(axes, labels)
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    return figure


def plot_sizes(results: Sequence[Result]) -> Figure:
    figure, axes = _new_plot("Recall by size, at the threshold", "shorter side, px", "recall")
    labels = [f"{size_label(size)}\n({size.objects:,})" for size in results[0].recall_by_size]
    for result in results:
        axes.plot(labels, [size.recall for size in result.recall_by_size], "o-")
    _add_legend(axes, short_names(results))
    axes.set(ylim=(-0.02, 1.02))
    return figure


def encode(figure: Figure, kind: str) -> bytes:
    """The figure as "png" or "svg"; the same figure always gives the same bytes."""
    content = BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "vjdetect", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a model's name may be in any script
        figure.savefig(content, format=kind, dpi=150, metadata={"Date": None})
    return content.getvalue()


def _new_plot(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return figure, axes


def _add_legend(axes: Axes, labels: Sequence[str]) -> None:
    """Label the lines drawn so far. Names are set last, as Matplotlib reads `_` and `$` as code."""
    legend = axes.legend(axes.lines, ["line"] * len(labels), loc="lower center", fontsize="small")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        shown = "".join(letter if letter.isprintable() else "?" for letter in label)
        text.set(text=shown if len(shown) <= 56 else "…" + shown[-55:], parse_math=False)
