"""The file that `--output` names."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..formats.files import try_lock
from ..formats.results import Outcome, RowFormat


class RowFile:
    """Rows in a file that ends in an "unfinished" row until `finish` is called.

    So a file that a kill or a full disk cut short never looks whole. Opening it changes nothing.

    size, checksum: of what this run has written, without the "unfinished" row.
    """

    def __init__(self, path: Path, row_format: RowFormat) -> None:
        self.path, self.size, self.checksum = path, 0, 0
        self.header = row_format.header()
        self.marker = row_format.rows(Outcome("", status="unfinished"))
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a plain file; without --output, rows go to the terminal")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
        self._file = path.open("r+b", buffering=0)
        if not try_lock(self._file):
            self._file.close()
            raise InputError(f"{path}: another run is writing it")

    def restart(self) -> None:
        """Drop every row."""
        self._file.truncate(0)
        self.write(self.header)

    def write(self, rows: bytes) -> None:
        """Put rows in the place of the last one, and a new "unfinished" row after them."""
        with self.naming_errors():
            try:
                self._put(rows + self.marker)
            except OSError:
                with suppress(OSError):  # The old marker's room is still ours on a full disk.
                    self._put(self.marker)
                    self._file.truncate()
                raise
        self.size += len(rows)
        self.checksum = zlib.crc32(rows, self.checksum)

    def finish(self) -> None:
        with self.naming_errors():
            os.fsync(self._file.fileno())
            self._file.truncate(self.size)

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def _put(self, content: bytes) -> None:
        self._file.seek(self.size)
        while content:
            content = content[self._file.write(content) :]
