"""A run's output together with the hidden files that let a later run carry it on."""

import json
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import InputError, OptionError
from ..formats.files import keep_previous, whole_file
from ..formats.models import shipped_models
from ..formats.results import Outcome, RowFormat, is_output
from .library import Job
from .migration import UnsealedOutputs, upgrade_settings
from .options import Options
from .results_log import Fingerprint, ResultsLog, fingerprint
from .rowfile import RowFile

Search = Callable[[Iterable[Job]], Generator[Outcome, None, None]]

VERSION = 2


def run_settings(models: Sequence[str], options: Options, form: str) -> dict[str, Any]:
    """All that decides a run's rows, by the name of its flag. A model is known by its content."""
    files = (Path(shipped_models().get(model, model)) for model in models)
    digests = [sha256(file.read_bytes()).hexdigest()[:20] for file in files]
    return {"model": models, "model_digests": digests, **asdict(options), "format": form}


class Journal:
    """The output of a run, with its settings in `.NAME.settings` and its results in `.NAME.log`.

    A resumed run writes every row again, in the order of today's inputs. It takes the results of
    unchanged files from the log and searches the others, so it ends as a fresh run would.

    reusable: how many of the inputs need no search.
    notice: if the earlier rows could not be taken over, a line on why, and where they are kept.
    """

    def __init__(
        self,
        path: Path,
        row_format: RowFormat,
        settings: Mapping[str, Any],
        resume: Iterable[Job] | None,
    ) -> None:
        """resume: the run's inputs if an existing file is to be carried on, else None."""
        self.path, self.reusable = path, 0
        self.notice: str | None = None
        self._settings = json.loads(json.dumps({**settings, "version": VERSION}, default=str))
        self._record = path.with_name(f".{path.name}.settings")
        self._unsealed: UnsealedOutputs | None = None
        with ExitStack() as stack:
            self._rows = stack.enter_context(closing(RowFile(path, row_format)))
            with path.open("rb") as file:
                start = file.read(1 << 16)
            has_rows = start not in (b"", self._rows.header + self._rows.marker)
            if has_rows and resume is None:
                raise InputError(f"{path}: exists; carry on with --resume, or remove it")
            before = self._read_record() if start and resume is not None else {}
            if has_rows:
                self._check(start, before)
            current = self._is_current(before)
            log = ResultsLog(path.with_name(f".{path.name}.log"), keep=current)
            self._log = stack.enter_context(closing(log))
            any_seen = self._count_reusable(resume or ()) if current else False
            kept = None
            if has_rows and (reason := self._reason_to_keep(before, any_seen)):
                kept = keep_previous(path)
                self.notice = (
                    f"{path}: written anew, as {reason}; the earlier rows are kept in {kept}"
                )
            self._begin_record(before, kept, row_format.form)
            self._rows.restart()
            self._stack = stack.pop_all()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if failure is None:
                self._rows.finish()
                with suppress(OSError):  # Without it, later edits merely go unnoticed.
                    self._write_record(size=self._rows.size, checksum=self._rows.checksum)

    def write(self, rows: bytes) -> None:
        self._rows.write(rows)

    def outcomes(self, jobs: Iterable[Job], search: Search) -> Generator[Outcome, None, None]:
        """The outcomes of all jobs in order: from the log where it is current, else by `search`."""
        waiting: deque[tuple[str, Fingerprint]] = deque()

        def to_search(jobs: Iterable[Job]) -> Iterator[Job]:
            for job in jobs:
                waiting.append((job.name, file := self._fingerprint(job)))
                if not self._log.has_current(file):
                    yield self._unsealed.grant(job) if self._unsealed else job

        def logged() -> Iterator[Outcome]:
            while waiting and self._log.has_current(waiting[0][1]):
                name, file = waiting.popleft()
                yield from self._log.outcomes(file, name)

        rest = iter(jobs)
        for job in rest:  # The rows before the first new file come back at once.
            if not self._log.has_current(file := self._fingerprint(job)):
                rest = chain([job], rest)
                break
            yield from self._log.outcomes(file, job.name)
        with closing(search(to_search(rest))) as searched:
            for outcome in searched:
                yield from logged()
                with self._rows.naming_errors():
                    self._log.add(waiting[0][1], outcome)
                if outcome.frame is None:
                    waiting.popleft()
                yield outcome
        yield from logged()

    def _fingerprint(self, job: Job) -> Fingerprint:
        return fingerprint(job, bool(self._settings.get("draw") or self._settings.get("crop")))

    def _count_reusable(self, jobs: Iterable[Job]) -> bool:
        """Set `reusable`, and return whether the earlier run had any of these files."""
        any_seen = False
        for file in map(self._fingerprint, jobs):
            any_seen |= self._log.has_seen(file)
            self.reusable += self._log.has_current(file)
        return any_seen

    def _read_record(self) -> dict[str, Any]:
        try:
            record = dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        if "version" in record:
            return record
        return upgrade_settings(record, self._settings.get("model", ()), self._record, self.path)

    def _write_record(self, **more: object) -> None:
        with whole_file(self._record) as partial:
            partial.write_text(json.dumps(self._settings | more))

    def _check(self, start: bytes, before: dict[str, Any]) -> None:
        """Refuse to carry on somebody's own file, or a run with other options."""
        beginning = self._rows.header or b'{"image": "'
        is_torn = bool(before) and beginning.startswith(start[: len(beginning)])
        if not is_output(start) and not is_torn:
            raise InputError(f"{self.path}: cannot resume: detect --output did not write it")
        if changes := self._changes(before):
            raise OptionError(
                f"{self.path}: cannot resume with other options: {'; '.join(changes)}"
            )

    def _changes(self, before: dict[str, Any]) -> list[str]:
        now = self._settings
        changes = [
            _describe_change(name, before[name], value)
            for name, value in now.items()
            if name in before
            and name not in ("version", "model", "model_digests")
            and before[name] != value
        ]
        if before.get("model_digests") not in (None, now.get("model_digests")):
            if before.get("model") != now["model"]:
                changes.append(_describe_change("model", before.get("model"), now["model"]))
            elif not set(now["model"]) <= set(shipped_models()):
                changes.append(f"--model {_spell('model', now['model'])} has changed since")
        return changes

    def _is_current(self, before: dict[str, Any]) -> bool:
        """Whether the log's results still hold. A new release may replace a shipped model."""
        return all(
            before.get(name) == now for name, now in self._settings.items() if name != "model"
        )

    def _is_edited(self, before: dict[str, Any]) -> bool:
        """Whether a finished output was changed by hand, rather than merely cut short."""
        if "checksum" not in before:
            return False
        checksum, block = 0, b""
        with self.path.open("rb") as file:
            while more := file.read(1 << 20):
                checksum, block = zlib.crc32(more, checksum), more
            is_cut = file.tell() < before["size"] and not block.endswith(b"\n")
        return checksum != before["checksum"] and not is_cut

    def _reason_to_keep(self, before: dict[str, Any], any_seen: bool) -> str | None:
        """Why the rows that are there cannot all be made again from the log, if they cannot."""
        if self._is_edited(before):
            return "it has been edited"
        if any_seen:
            return None
        if before.get("version", VERSION) != VERSION:
            return "an earlier version of vjdetect wrote it"
        if before and before.get("model_digests") != self._settings.get("model_digests"):
            return "the shipped model has changed since"
        return "it has no record of these files"

    def _begin_record(self, before: dict[str, Any], kept: Path | None, form: str) -> None:
        """The record passes on what version 1 left unsealed, in case this run is stopped too."""
        match before.get("earlier_rows", kept and kept.name), before.get("ran"):
            case str(rows), [float(), float()] as ran:
                self._unsealed = UnsealedOutputs(self.path.parent / rows, form, ran)
                self._write_record(earlier_rows=rows, ran=ran)
            case _:
                self._write_record()


def _describe_change(name: str, was: Any, now: Any) -> str:
    return f"--{name.replace('_', '-')} was {_spell(name, was)} and is {_spell(name, now)}"


def _spell(name: str, value: Any) -> str:
    """A setting as it is written on the command line."""
    if value is None or isinstance(value, bool):
        return "set" if value else "unset"
    if isinstance(value, list):
        repeats = name in ("model", "roi")
        joint = " and " if repeats else "x" if name == "crop_size" else ","
        return joint.join(_spell("", part) for part in value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
