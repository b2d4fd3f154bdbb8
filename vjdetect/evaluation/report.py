"""The report: one self-contained page, the ROC as a picture, and the numbers as CSV."""

import base64
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import islice
from pathlib import Path

import jinja2
import numpy as np

from ..errors import InputError
from ..formats.files import require_replaceable, whole_file
from ..formats.tables import as_text
from . import gallery
from .gallery import Mistake
from .matching import box_overlaps
from .plots import encode, plot_precision, plot_roc, plot_sizes
from .results import Result
from .summary import describe, tabulate

WORST = 24
# The files of a report, and how each has started in every release. A picture that Matplotlib drew
# at this size could be anyone's, so it counts only beside another of them.
FILES = {
    "report.html": rb'(?s)<!doctype html>.*<link rel="icon" href="data:,">\s*<title>Evaluation on ',
    "roc.png": rb"(?s)\x89PNG.{8}IHDR\0\0\x03\x48\0\0\x02\x76.{1,99}Matplotlib",
    "roc.csv": rb"model,threshold,false_positives,detection_rate,precision(,scaled_\S*)?\r?\n",
    "mistakes.csv": rb"image,x,y,width,height,score,mistake,model(,label)?\r?\n",
}
# A file's name need not be valid UTF-8.
ENCODING_ERRORS = "backslashreplace"


def prepare_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Make the report's folder, and refuse it if anything but a report would be replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give the report a folder")
    present = [folder / name for name in FILES if (folder / name).exists()]
    for file in present:
        # An earlier report's mistakes.csv may have been edited into labels or detections.
        if any(map(file.samefile, inputs)):
            raise InputError(f"{file}: this is an input; give the report another folder")
        alone = present == [folder / "roc.png"]
        is_ours = re.compile(rb"(?!)" if alone else FILES[file.name]).match
        require_replaceable(file, "part of a report of vjdetect", is_ours)
    folder.mkdir(parents=True, exist_ok=True)


def write_report(folder: Path, title: str, results: Sequence[Result], threads: int) -> None:
    """Write the `FILES` into a folder that exists."""
    page_file, roc_picture, roc_table, mistakes = (folder / name for name in FILES)
    roc = plot_roc(results)
    plots = {"ROC": roc, "Precision": plot_precision(results), "Sizes": plot_sizes(results)}
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.from_string(template).render(
        title=title,
        lines=describe(results),
        tables=tabulate(results),
        plots={name: encode(figure, "svg") for name, figure in plots.items()},
        galleries=_galleries(results, threads),
        gallery=gallery,
    )
    with whole_file(page_file) as path:
        path.write_text(page, encoding="utf-8", errors=ENCODING_ERRORS)
    with whole_file(roc_picture) as path:
        path.write_bytes(encode(roc, "png"))
    _write_csv(roc_table, _curve_rows(results))
    _write_csv(mistakes, _mistake_rows(results))


def _mistakes(result: Result, is_false: bool) -> Iterator[Mistake]:
    columns = result.false_positives if is_false else result.misses
    for index, box, score, label in zip(*columns, strict=True):
        yield Mistake(result.pictures[index], box, float(score), is_false, str(label))


def _galleries(results: Sequence[Result], threads: int) -> list[dict[str, object]]:
    groups = [
        (result, is_false, list(islice(_mistakes(result, is_false), WORST)))
        for result in results
        for is_false in (True, False)
    ]
    images = iter(gallery.thumbnails([each for *_, worst in groups for each in worst], threads))
    return [
        {
            "model": result.model,
            "is_false": is_false,
            "total": len((result.false_positives if is_false else result.misses).scores),
            "cards": [(each.picture.path, _caption(each, result), next(images)) for each in worst],
        }
        for result, is_false, worst in groups
    ]


def _caption(mistake: Mistake, result: Result) -> str:
    """A mistake's size and score, and a hint at its cause."""
    size = f"{mistake.box[2:].min():.0f} px"
    if len(result.classes) > 1:
        size = f"{mistake.label}, {size}"
    if not np.isfinite(mistake.score):
        return f"{size}, never found"
    caption = f"{size}, score {mistake.score:.3g}"
    threshold = result.operating_point.threshold
    if threshold is not None and mistake.score < threshold:
        caption += ", below the threshold"
    if mistake.is_false:
        picture = mistake.picture
        overlap = box_overlaps(mistake.box[None], picture.boxes, picture.crowd).max(initial=0)
        if overlap >= 0.1:
            caption += f", overlaps a label by {overlap:.2f}"
    return caption


def _curve_rows(results: Sequence[Result]) -> Iterator[Sequence[object]]:
    header = ["model", "threshold", "false_positives", "detection_rate", "precision"]
    if results[0].continuous_curve is not None:
        header += ["scaled_false_positives", "continuous_rate"]
    yield header
    for result in results:
        curve = result.curve
        columns = [curve.recall, curve.precision]
        if result.continuous_curve is not None:
            scaled = curve.false_positives * result.false_positive_scale
            columns += [scaled, result.continuous_curve.recall]
        name = as_text(result.model)
        points = curve.thresholds.tolist(), curve.false_positives, np.transpose(columns).round(6)
        for threshold, false, figures in zip(*points, strict=True):
            yield [name, threshold, int(false), *figures.tolist()]


def _mistake_rows(results: Sequence[Result]) -> Iterator[Sequence[object]]:
    named = any(len(result.classes) > 1 for result in results)
    yield ["image", "x", "y", "width", "height", "score", "mistake", "model"] + ["label"] * named
    for result in results:
        name = as_text(result.model)
        for is_false, kind in ((True, "false positive"), (False, "miss")):
            for picture, box, score, _, label in _mistakes(result, is_false):
                shown = score if np.isfinite(score) else ""
                row = [as_text(str(picture.path)), *box.round(2).tolist(), shown, kind, name]
                yield row + [as_text(label)] * named


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with (
        whole_file(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors=ENCODING_ERRORS) as file,
    ):
        csv.writer(file).writerows(rows)
