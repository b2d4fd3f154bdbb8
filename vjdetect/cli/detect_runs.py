"""A run of `vjdetect detect` over its inputs, and where the rows go."""

import logging
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from ..batch.journal import Journal, run_settings
from ..batch.library import Job, Library, stream_job
from ..batch.pool import search_locally
from ..batch.searcher import Searcher
from ..batch.streams import Stream, StreamOptions, search_stream
from ..batch.tracks import TrackTable
from ..errors import InputError, OptionError, printable
from ..formats.files import remove_partials
from ..formats.results import Outcome, RowFormat
from ..video.tracker import MEMORY
from .options import progress_bar, report_error

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_NAME_WIDTH = 60

Outcomes = Generator[Outcome, None, None]


@dataclass(frozen=True)
class Run:
    """What is searched and where the rows go. The fields are named after the flags."""

    paths: list[str]
    models: list[str]
    form: str
    output: Path | None
    tracks: Path | None
    resume: bool
    scheduler: str | None
    videos: bool
    streams: StreamOptions


def search_inputs(run: Run, searcher: Searcher) -> int:
    """Search every input that can be read, and return how many could not."""
    options = searcher.options
    searcher.check()
    jobs: Iterable[Job] = (
        [stream_job(run.paths[0])]
        if run.streams.webcam
        else Library(run.paths, options.draw, options.crop, run.videos)
    )
    count, has_video, longest, streams = 0, False, len("image"), []
    for job in jobs:
        count, has_video = count + 1, has_video or job.is_video
        longest = max(longest, len(job.name))
        streams += [job] * (job.stream is not None)
    if streams and (run.resume or run.scheduler):
        flag = "--resume" if run.resume else "--scheduler"
        raise OptionError(f"{flag} is for files, not for {streams[0].name}")
    opener: Callable[[Job], Stream] = partial(
        Stream, searcher=searcher, options=run.streams, alone=count == 1, notify=_notify
    )
    with ExitStack() as stack:
        if streams and count == 1:  # Only its content says whether it needs a video's columns.
            only = stack.enter_context(closing(opener(streams[0])))
            has_video, opener = not only.is_picture, lambda _: only
        elif streams:
            has_video = True
        row_format = _row_format(searcher, run, has_video, longest)
        search = partial(_search, searcher, run.scheduler, opener if streams else None)
        outcomes, write = _open_output(run, searcher, row_format, jobs, count, search, stack)
        stack.enter_context(closing(outcomes))
        if run.tracks:
            table = TrackTable(run.tracks, bool(row_format.labels), MEMORY, live=bool(streams))
            outcomes = stack.enter_context(table).record(outcomes)
            if table.kept:
                _notify(f"{run.tracks}: the earlier tracks are kept in {table.kept}")
        for folder in filter(None, (options.draw, options.crop)):
            remove_partials(folder, recursive=True)
        if sys.stderr.isatty() and (count > 1 or (has_video and not streams)):
            bar = stack.enter_context(progress_bar())
            outcomes = _with_progress(outcomes, count, bar)
            if row_format.terminal:
                write = partial(_print_above, bar)
        return _write_rows(outcomes, row_format, write)


def _open_output(
    run: Run,
    searcher: Searcher,
    row_format: RowFormat,
    jobs: Iterable[Job],
    count: int,
    search: Callable[[int, Iterable[Job]], Outcomes],
    stack: ExitStack,
) -> tuple[Outcomes, Callable[[bytes], None]]:
    """The outcomes of the jobs, of which a resumed output has some, and what writes their rows."""
    if not run.output:
        _print_rows(row_format.header())
        return search(count, jobs), _print_rows
    settings = run_settings(run.models, searcher.options, run.form)
    journal = Journal(run.output, row_format, settings, jobs if run.resume else None)
    stack.enter_context(journal)
    if journal.notice:
        _notify(journal.notice)
    return journal.outcomes(jobs, partial(search, max(1, count - journal.reusable))), journal.write


def _row_format(searcher: Searcher, run: Run, video: bool, longest_name: int) -> RowFormat:
    """The columns that a run's model and options call for."""
    return RowFormat(
        run.form,
        angles=searcher.options.angles is not None,
        video=video,
        statuses=bool(run.output),
        name_width=min(longest_name, MAX_NAME_WIDTH),
        labels=searcher.detector.labels,
        landmarks=searcher.options.landmarks,
        terminal=not run.output and sys.stdout.isatty(),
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


def _search(
    searcher: Searcher,
    scheduler: str | None,
    opener: Callable[[Job], Stream] | None,
    count: int,
    jobs: Iterable[Job],
) -> Outcomes:
    """opener: if some of the jobs are streams."""
    if opener:
        return _search_with_streams(searcher, opener, count, jobs)
    if scheduler is None:
        return search_locally(searcher, jobs, count)
    try:
        from ..batch.cluster import search_on_cluster
    except ModuleNotFoundError as error:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    for name in ("distributed", "distributed.client"):  # They log tracebacks; we give one line.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return search_on_cluster(searcher, jobs, count, scheduler)


def _search_with_streams(
    searcher: Searcher, opener: Callable[[Job], Stream], count: int, jobs: Iterable[Job]
) -> Outcomes:
    for are_files, neighbours in groupby(jobs, lambda job: job.stream is None):
        if are_files:
            yield from search_locally(searcher, neighbours, count)
        else:
            for job in neighbours:
                yield from search_stream(job, opener)


def _print_rows(rows: bytes) -> None:
    sys.stdout.buffer.write(rows)
    sys.stdout.buffer.flush()


def _print_above(bar: "Progress", rows: bytes) -> None:
    bar.console.out(rows.decode().replace("\r\n", "\n"), end="")


def _with_progress(outcomes: Iterable[Outcome], count: int, bar: "Progress") -> Outcomes:
    task, finished = bar.add_task("Searching", total=count), 0
    for outcome in outcomes:
        yield outcome
        done = finished + outcome.done
        finished += outcome.frame is None
        bar.update(task, completed=done, description=f"{finished:,} of {count:,} files")


def _notify(line: str) -> None:
    """Print one line to standard error, even if a name in it holds a line break."""
    report_error(printable(line))
