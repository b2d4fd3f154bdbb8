"""`evaluate`: from a data set and some detectors to their results."""

import os
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..cascade import Cascade
from ..detection.detector import Detector
from ..errors import InputError
from ..formats.annotations import Picture, read_annotations
from ..threads import run_tasks, thread_count
from .benchmarks import Found, choose_benchmark, count_objects
from .detections import read_detections
from .results import Result, score_detections

PathLike = str | os.PathLike[str]
Model = PathLike | Cascade | Detector


def evaluate(
    dataset: PathLike,
    models: Model | Sequence[Model] | None = None,
    *,
    images: PathLike | None = None,
    label: str | None = None,
    detections: PathLike | Sequence[PathLike] = (),
    report: PathLike | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
    angles: str | Sequence[float] | None = None,
    threads: int | None = None,
    on_error: Callable[[Exception], object] | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> list[Result]:
    """Score each model, and then each CSV file of detections, against a data set's labels.

    dataset, images, label: a label file or folder, where its pictures are, and the class.
    models: shipped names, files, cascades or detectors. With no `detections`, None is "default".
    report: a folder for the HTML page, the ROC and the list of mistakes.
    min_size, max_size, scale_factor, angles: as in `Detector.detect`. Models run at threshold 0.
    on_error: told of each picture or row of labels that cannot be used, which is then left out
        for every detector. Without it, the error is raised.
    on_progress: told the number of pictures searched and their total, from any thread.
    """
    threads = thread_count(threads)
    files = _as_list(detections)
    if models is None:
        models = [] if files else ["default"]
    detectors = [_named_detector(model, index) for index, model in enumerate(_as_list(models))]
    if not detectors and not files:
        raise InputError("there is nothing to evaluate: give a model or a file of detections")

    problems: list[str] = []
    labels = read_annotations(
        dataset, images=images, label=label, problems=problems if on_error else None
    )
    labels.require_one_class()
    notes = []
    if problems and on_error:
        for problem in problems:
            on_error(InputError(problem))
        notes.append(
            f"Left out, as they could not be used: {len(problems):,} of the labels' entries."
        )
    # In a fixed order, so that the intervals do not depend on the order of the labels.
    pictures = sorted(labels.pictures, key=lambda picture: os.path.abspath(picture.path))
    _require_objects(dataset, pictures)
    benchmark = choose_benchmark(labels)
    given = [read_detections(Path(file), pictures, len(problems)) for file in files]
    if report is not None:
        _prepare_report(Path(report), [dataset, *files])

    options = {
        "min_size": benchmark.min_size if min_size is None else min_size,
        "max_size": max_size,
        "scale_factor": scale_factor,
        "angles": angles,
        "threshold": 0,
    }
    searched = _search(
        pictures, [each for _, each in detectors], options, threads, on_error, on_progress
    )
    usable = [pictures[index] for index in searched]
    if len(usable) < len(pictures):
        _require_objects(dataset, usable)
        missing = len(pictures) - len(usable)
        notes.append(f"Left out, as they could not be used: {missing:,} of the pictures.")

    results = []
    for column, (name, detector) in enumerate(detectors):
        found = [row[column] for row in searched.values()]
        threshold = detector.cascade.scan.threshold
        results.append(score_detections(name, benchmark, usable, found, threshold, notes))
    for file, (everywhere, remarks) in zip(files, given, strict=True):
        found = [everywhere[index] for index in searched]
        results.append(score_detections(str(file), benchmark, usable, found, None, notes + remarks))
    if report is not None:
        from .report import write_report  # Matplotlib is slow to import

        write_report(Path(report), str(dataset), results, threads)
    return results


def _as_list(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike | Cascade | Detector) else list(items)


def _named_detector(model: Model, index: int) -> tuple[str, Detector]:
    """A detector of one thread, since the threads go to the pictures."""
    name = str(model) if isinstance(model, str | os.PathLike) else f"model {index + 1}"
    return name, Detector(model.cascade if isinstance(model, Detector) else model, threads=1)


def _prepare_report(folder: Path, inputs: Sequence[PathLike]) -> None:
    """An earlier report's mistakes.csv may have been edited into labels or detections."""
    from .report import FILES

    for file in (folder / name for name in FILES):
        if file.exists() and any(map(file.samefile, inputs)):
            raise InputError(f"{file}: this is an input; give the report another folder")
    folder.mkdir(parents=True, exist_ok=True)


def _require_objects(dataset: PathLike, pictures: Sequence[Picture]) -> None:
    if not any(map(count_objects, pictures)):
        raise InputError(f"{dataset}: no usable picture has a labelled object to find")


def _search(
    pictures: Sequence[Picture],
    detectors: Sequence[Detector],
    options: dict[str, Any],
    threads: int,
    on_error: Callable[[Exception], object] | None,
    on_progress: Callable[[int, int], object] | None,
) -> dict[int, list[Found]]:
    """What each detector finds, by the index of each picture that could be searched."""
    if not detectors:
        return {index: [] for index in range(len(pictures))}
    for detector in detectors:  # a bad option is refused once, not once for each picture
        detector.detect(np.zeros((32, 32), np.uint8), **options)
    done = count(1)

    def search(index: int) -> list[Found] | Exception:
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
) -> list[Found]:
    grey = picture.read_grey()
    try:
        found = [detector.detect(grey, **options) for detector in detectors]
    except InputError as error:
        raise InputError(f"{picture.path}: {error}") from error
    return [Found(each.boxes, each.scores) for each in found]
