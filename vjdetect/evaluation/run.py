"""`evaluate`: from a data set and some detectors to their results."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..cascade import Cascade
from ..detection.detector import Detector
from ..errors import InputError, OptionError, describe_error, require_number
from ..formats.annotations import Dataset, Picture, read_test_split
from ..formats.annotations.reading import as_path
from ..formats.images import read_picture
from ..threads import run_tasks, thread_count
from .benchmarks import choose_benchmark, count_objects
from .classes import in_classes_of, in_known_classes, uses_classes
from .detections import read_detections
from .matching import ScoredBoxes
from .results import Result
from .scoring import score_detections

PathLike = str | os.PathLike[str]
Model = PathLike | Cascade | Detector
_LEFT_OUT = "Left out, as they could not be used"


def evaluate(
    dataset: PathLike,
    models: Model | Sequence[Model] | None = None,
    *,
    images: PathLike | None = None,
    label: str | Sequence[str] | None = None,
    split: str | None = None,
    detections: PathLike | Sequence[PathLike] = (),
    report: PathLike | None = None,
    threshold: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
    angles: str | Sequence[float] | None = None,
    threads: int | None = None,
    on_error: Callable[[Exception], object] | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> list[Result]:
    """Score each model, and then each CSV file of detections, against a data set's labels.

    Args:
        dataset: A label file, or a folder with labels.
        models: Shipped names, files, cascades or detectors. With no `detections`, None is
            "default". Each runs at threshold 0, which gives its whole curve.
        images: Where the pictures are, if not where the format's publisher puts them.
        label: The class to score, or a list of them; "a,b=c" merges two. None scores every class.
        split: One of the set's own splits, or "all". None is its test split, else validation.
        detections: CSV files of any detector's results.
        report: A folder for the HTML page, the ROC and the list of mistakes.
        threshold: The operating point. None is each model's own, and every row of a file.
        min_size: As in `Detector.detect`.
        max_size: As in `Detector.detect`.
        scale_factor: As in `Detector.detect`.
        angles: As in `Detector.detect`.
        threads: How many pictures are searched at once; None uses every core.
        on_error: Told of each picture or row of labels that cannot be used, which is then left
            out for every detector. Without it, the error is raised.
        on_progress: Told the number of pictures searched and their total, from any thread.

    Returns:
        A result for each model, and then for each file of detections.
    """
    threads = thread_count(threads)
    files = [as_path("detections", file) for file in _as_list(detections)]
    folder = None if report is None else as_path("report", report)
    if models is None:
        models = [] if files else ["default"]
    detectors = [_named_detector(model, index) for index, model in enumerate(_as_list(models))]
    if not detectors and not files:
        raise OptionError("there is nothing to evaluate: give a model or a file of detections")
    scan: dict[str, Any] = {"min_size": min_size, "max_size": max_size, "threshold": 0}
    scan |= {"scale_factor": scale_factor, "angles": angles}
    _check_options([each for _, each in detectors], scan, threshold, on_error, on_progress)

    labels, unusable = _read_labels(dataset, images, label, split, on_error)
    for name, detector in detectors:
        uses_classes(name, detector.labels, labels)  # It refuses before the long search.
    if label is None and not files and all(each.labels for _, each in detectors):
        labels = in_known_classes(labels, {name for _, each in detectors for name in each.labels})
    benchmark = choose_benchmark(labels)
    if min_size is None:
        scan["min_size"] = benchmark.min_size
    given = [_read_file(file, labels, unusable) for file in files]
    if folder is not None:
        from .report import prepare_folder, write_report  # Matplotlib is slow to import.

        prepare_folder(folder, [labels.source, *files])

    searched = _search(
        labels.pictures, [each for _, each in detectors], scan, threads, on_error, on_progress
    )
    labels = _keep_pictures(labels, list(searched))
    results = []
    for column, (name, detector) in enumerate(detectors):
        found = [row[column] for row in searched.values()]
        found, notes = in_classes_of(labels, name, detector.labels, found)
        point = detector.cascade.scan.threshold if threshold is None else threshold
        results.append(score_detections(name, benchmark, labels, found, point, notes))
    for file, (everywhere, notes) in zip(files, given, strict=True):
        found = [everywhere[index] for index in searched]
        results.append(score_detections(str(file), benchmark, labels, found, threshold, notes))
    if folder is not None:
        write_report(folder, str(dataset), results, threads)
    return results


def _as_list(items: Any) -> list[Any]:
    several = isinstance(items, Iterable) and not isinstance(items, str | bytes)
    return list(items) if several else [] if items is None else [items]


def _check_options(
    detectors: Sequence[Detector], scan: dict[str, Any], threshold: object, *callbacks: object
) -> None:
    """Refuse a wrong option once, and not once for each picture."""
    if not all(callback is None or callable(callback) for callback in callbacks):
        raise OptionError("on_error and on_progress must be functions")
    if threshold is not None and detectors:
        require_number("the threshold", threshold, 0, 1)
    elif threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise OptionError(f"the threshold must be a number, not {threshold!r}")
    for name in ("min_size", "max_size", "scale_factor"):
        if not isinstance(scan[name], Real | None):
            raise OptionError(f"{name} must be a number, not {scan[name]!r}")
    for detector in detectors:
        try:
            detector.detect(np.zeros((32, 32), np.uint8), **scan)
        except InputError as error:
            raise OptionError(str(error)) from None


def _read_labels(
    dataset: PathLike,
    images: PathLike | None,
    label: str | Sequence[str] | None,
    split: str | None,
    on_error: Callable[[Exception], object] | None,
) -> tuple[Dataset, int]:
    """The labels to score against, and how many of their entries could not be used."""
    problems: list[str] = []
    labels = read_test_split(
        dataset, images=images, label=label, split=split, problems=problems if on_error else None
    )
    notes = labels.notes
    if problems and on_error:
        for problem in problems:
            on_error(InputError(problem))
        notes += (f"{_LEFT_OUT}: {len(problems):,} of the labels' entries.",)
    # In a fixed order, so that the intervals do not depend on the order of the labels.
    pictures = sorted(labels.pictures, key=lambda picture: os.path.abspath(picture.path))
    labels = replace(labels, pictures=pictures, notes=notes)
    _require_something(labels, after_errors=bool(problems))
    return labels, len(problems)


def _read_file(file: Path, labels: Dataset, unusable: int) -> tuple[list[ScoredBoxes], list[str]]:
    known = list(labels.class_map.targets)
    found, notes = read_detections(file, labels.pictures, unusable, known)
    names = {name for each in found if each.labels is not None for name in each.labels.tolist()}
    # A file with no detection at all has missed every class.
    names = set() if names == {""} else names or set(labels.classes)
    found, remarks = in_classes_of(labels, str(file), names, found)
    return found, notes + remarks


def _keep_pictures(labels: Dataset, indices: Sequence[int]) -> Dataset:
    """The labels of the pictures that could be searched."""
    missing, notes = len(labels.pictures) - len(indices), labels.notes
    labels = replace(labels, pictures=[labels.pictures[index] for index in indices])
    _require_something(labels, after_errors=missing > 0)
    if missing:
        notes += (f"{_LEFT_OUT}: {missing:,} of the pictures.",)
    if not any(map(count_objects, labels.pictures)):
        notes += ("There is no object to find here, so only the false positives say anything.",)
    return replace(labels, notes=notes)


def _require_something(labels: Dataset, *, after_errors: bool) -> None:
    """Pictures without objects can be scored only if the set says which classes they lack."""
    if not any(map(count_objects, labels.pictures)) and (after_errors or not labels.classes):
        raise InputError(f"{labels.source}: no usable picture has a labelled object to find")


def _named_detector(model: Model, index: int) -> tuple[str, Detector]:
    """A detector of one thread, since the threads go to the pictures."""
    if not isinstance(model, str | bytes | os.PathLike | Cascade | Detector):
        raise OptionError(f"a model is a name, a file, a Cascade or a Detector, not {model!r}")
    name = str(model) if isinstance(model, str | os.PathLike) else f"model {index + 1}"
    return name, model.with_threads(1) if isinstance(model, Detector) else Detector(model, 1)


def _search(
    pictures: Sequence[Picture],
    detectors: Sequence[Detector],
    options: dict[str, Any],
    threads: int,
    on_error: Callable[[Exception], object] | None,
    on_progress: Callable[[int, int], object] | None,
) -> dict[int, list[ScoredBoxes]]:
    """What each detector finds, by the index of each picture that could be searched."""
    if not detectors:
        return {index: [] for index in range(len(pictures))}
    done = count(1)

    def search(index: int) -> list[ScoredBoxes] | Exception:
        try:
            return _search_picture(pictures[index], detectors, options)
        except (InputError, OSError) as error:
            if on_error is None:
                raise
            # Its traceback and causes would keep the picture's pixels alive.
            error.__cause__ = error.__context__ = None
            return error.with_traceback(None)
        finally:
            if on_progress:
                on_progress(next(done), len(pictures))

    searched = {}
    for index, outcome in enumerate(run_tasks(search, len(pictures), threads)):
        if not isinstance(outcome, Exception):
            searched[index] = outcome
        elif on_error:
            on_error(outcome)
    return searched


def _search_picture(
    picture: Picture, detectors: Sequence[Detector], options: dict[str, Any]
) -> list[ScoredBoxes]:
    try:
        pixels, _ = read_picture(picture.path, grey=not any(d.reads_colour for d in detectors))
    except MemoryError:
        raise InputError(f"{picture.path}: out of memory") from None
    try:
        found = [detector.detect(pixels, **options) for detector in detectors]
    except (InputError, MemoryError) as error:
        raise InputError(f"{picture.path}: {describe_error(error)}") from error
    return [ScoredBoxes(each.boxes, each.scores, each.labels) for each in found]
