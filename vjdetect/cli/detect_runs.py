"""The two runs of `vjdetect detect`, over files and on a camera, and where their rows go."""

import logging
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..batch.journal import Journal, run_settings
from ..batch.library import Job, Library
from ..batch.pool import search_locally
from ..batch.searcher import Searcher
from ..errors import InputError, printable
from ..formats.files import remove_partials
from ..formats.results import Layout, Outcome, RowFormat, list_faces
from .options import progress_bar, report_error

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_NAME_WIDTH = 60


def search_files(
    paths: list[str],
    searcher: Searcher,
    models: list[str],
    form: str,
    output: Path | None,
    resume: bool,
    scheduler: str | None,
    videos: bool,
) -> int:
    """Search every file that can be read, and return how many could not."""
    options = searcher.options
    searcher.check()
    library = Library(paths, options.draw, options.crop, videos)
    count, has_video, longest = 0, False, len("image")
    for job in library:
        count, has_video = count + 1, has_video or job.is_video
        longest = max(longest, len(job.name))
    row_format = row_format_for(searcher, form, output, has_video, longest)
    with ExitStack() as stack:
        write: Callable[[bytes], None] = print_rows
        if output:
            settings = run_settings(models, options, form)
            journal = Journal(output, row_format, settings, library if resume else None)
            write = stack.enter_context(journal).write
            if journal.kept:
                _notify(f"{output}: writing it anew; the earlier rows are kept in {journal.kept}")
            search = partial(_search, searcher, scheduler, max(1, count - journal.reusable))
            outcomes = journal.outcomes(library, search)
        else:
            write(row_format.header())
            outcomes = _search(searcher, scheduler, count, library)
        stack.enter_context(closing(outcomes))
        for folder in filter(None, (options.draw, options.crop)):
            remove_partials(folder, recursive=True)
        if sys.stderr.isatty() and (count > 1 or has_video):
            bar = stack.enter_context(progress_bar())
            outcomes = _with_progress(outcomes, count, bar)
            if row_format.terminal:
                write = partial(_print_above, bar)
        return _write_rows(outcomes, row_format, write)


def row_format_for(
    searcher: Searcher, form: str, output: Path | None, video: bool, longest_name: int
) -> RowFormat:
    """The columns that a run's model and options call for."""
    return RowFormat(
        form,
        angles=searcher.options.angles is not None,
        video=video,
        statuses=bool(output),
        name_width=min(longest_name, MAX_NAME_WIDTH),
        labels=searcher.detector.labels,
        landmarks=searcher.options.landmarks,
        terminal=not output and sys.stdout.isatty(),
    )


def _write_rows(
    outcomes: Iterable[Outcome], row_format: RowFormat, write: Callable[[bytes], None]
) -> int:
    """Write each outcome's rows, report what went wrong, and return how many files failed."""
    failures, renamed, example = 0, 0, None
    for outcome in outcomes:
        if rows := row_format.rows(outcome):
            write(rows)
        if outcome.error:
            failures += 1
            _notify(outcome.error)
        if outcome.renamed:
            renamed, example = renamed + 1, example or outcome.renamed
    if renamed:
        others = f", as were the outputs of {renamed - 1:,} more files" * (renamed > 1)
        _notify(f"{example}: named so to keep an earlier output{others}")
    return failures


def watch_camera(
    source: str, searcher: Searcher, form: str, output: Path | None, show: bool
) -> None:
    """Track faces until `q`, Ctrl-C or `--end`, each of which is a normal end."""
    from ..video.camera import Camera
    from ..video.tracker import Tracker
    from ..video.window import Window

    options = searcher.options
    searcher.check()
    # Load or compile the kernels now, and not while the camera runs.
    searcher.detector.detect(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8))
    tracker = Tracker(searcher.detector, **options.for_detect())
    layout = Layout(form, options.angles is not None, video=True, statuses=bool(output))
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        camera = Camera(source)
        window = stack.enter_context(Window()) if show else None
        layout, write = replace(layout, name_width=len(camera.name)), print_rows
        if output:
            write = stack.enter_context(Journal(output, layout, {"webcam": source}, None)).write
        else:
            write(layout.header())
        for number, time, pixels in stack.enter_context(camera):
            if options.end is not None and time >= options.end:
                break
            faces = list_faces(tracker.update(pixels, bgr=True))
            write(layout.rows(Outcome(camera.name, faces, frame=number, time=time)))
            if window and not window.show(pixels, faces):
                break


def _search(
    searcher: Searcher, scheduler: str | None, count: int, jobs: Iterable[Job]
) -> Generator[Outcome, None, None]:
    if scheduler is None:
        return search_locally(searcher, jobs, count)
    try:
        from ..batch.cluster import search_on_cluster
    except ModuleNotFoundError as error:
        raise InputError("--scheduler needs Dask: pip install 'vjdetect[dask]'") from error
    for name in ("distributed", "distributed.client"):  # They log tracebacks; we give one line.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return search_on_cluster(searcher, jobs, count, scheduler)


def print_rows(rows: bytes) -> None:
    sys.stdout.buffer.write(rows)
    sys.stdout.buffer.flush()


def _print_above(bar: "Progress", rows: bytes) -> None:
    bar.console.out(rows.decode().replace("\r\n", "\n"), end="")


def _with_progress(
    outcomes: Iterable[Outcome], count: int, bar: "Progress"
) -> Generator[Outcome, None, None]:
    task, finished = bar.add_task("Searching", total=count), 0
    for outcome in outcomes:
        yield outcome
        done = finished + outcome.done
        finished += outcome.frame is None
        bar.update(task, completed=done, description=f"{finished:,} of {count:,} files")


def _notify(line: str) -> None:
    """Print one line to standard error, even if a name in it holds a line break."""
    report_error(printable(line))
