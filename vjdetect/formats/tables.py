"""Text files, and tables as a spreadsheet or a person saves them."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path

import numpy as np

from ..errors import InputError

_DELIMITERS = ",;\t| "
_TITLE_ROWS = 50
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{decimal}\d*)?")
    for mark, decimal in (".,", ",.")
}
_NUMERAL = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8 file's text, without a byte order mark, and with plain newlines."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def as_text(cell: str) -> str:
    """Guard a CSV cell that a spreadsheet would run as a formula. `Table.texts` undoes it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def column_key(name: str) -> str:
    """A column's name without case, spaces, punctuation or a unit: `X min (px)` is `xmin`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", name.casefold()[:100])


def refuse(origin: str, cause: str) -> None:
    raise InputError(f"{origin}: {cause}")


@dataclass(frozen=True)
class Table:
    """The rows under a header, each as long as it. Columns are named by their `column_key`."""

    columns: list[str]
    rows: list[list[str]]
    origins: list[str]  # "file:line" of each row
    delimiter: str

    def where(self, kept: Sequence[bool]) -> "Table":
        rows, origins = list(compress(self.rows, kept)), list(compress(self.origins, kept))
        return Table(self.columns, rows, origins, self.delimiter)

    def texts(self, column: str) -> list[str]:
        cells = self._cells(column)
        return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]

    def numbers(
        self, columns: Sequence[str], report: Callable[[str, str], None] = refuse
    ) -> np.ndarray:
        """The columns as (rows, columns) float64, with NaN for a blank cell.

        A cell that is not a finite number goes to `report(origin, cause)` and reads as infinity.
        """
        cells = [self._cells(column) for column in columns]
        values = np.empty((len(self.rows), len(columns)))
        decimal = None
        for place, column in enumerate(cells):
            if self.delimiter == "," and (plain := _plain_numbers(column)) is not None:
                values[:, place] = plain
                continue
            if decimal is None:
                decimal = self._decimal_mark([cell for column in cells for cell in column])
            for row, cell in enumerate(column):
                try:
                    values[row, place] = _number(cell, decimal)
                except ValueError as error:
                    report(self.origins[row], f"{columns[place]} {error}")
                    values[row, place] = math.inf
        return values

    def _cells(self, column: str) -> list[str]:
        place = self.columns.index(column)
        if self.rows and self.columns.count(column) > 1:
            refuse(self.origins[0], f"the header above has two columns named {column}")
        return [row[place].strip() for row in self.rows]

    def _decimal_mark(self, cells: list[str]) -> str:
        """The mark that the numbers prove to be decimal, or "" if they leave it open."""
        for cell in cells:
            last = max(cell.rfind("."), cell.rfind(","))
            if last >= 0 and _NUMERAL.fullmatch(cell) and not _GROUPED[cell[last]].fullmatch(cell):
                return cell[last]
        return "" if self.delimiter == ";" or any("," in cell for cell in cells) else "."


def read_table(
    path: str | os.PathLike[str],
    is_header: Callable[[Collection[str]], bool],
    wanted: str,
    report: Callable[[str, str], None] = refuse,
) -> Table:
    """Read the rows under the first one whose column keys satisfy `is_header`.

    `wanted` describes that header for the message when there is none.
    """
    text = read_text(path)
    delimiter = find_delimiter(text, is_header)
    if delimiter is None:
        cause = f"no header row with {wanted}" if text.strip() else "the file is empty"
        raise InputError(f"{path}: {cause}")
    records = _records(text, delimiter, str(path))
    header = next(cells for _, cells in records if is_header(list(map(column_key, cells))))
    rows, origins = [], []
    for origin, cells in records:
        if cells == header or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
            report(origin, f"{len(cells)} cells under a header of {len(header)}")
            continue
        cells += [""] * (len(header) - len(cells))
        rows.append(cells)
        origins.append(origin)
    return Table(list(map(column_key, header)), rows, origins, delimiter)


def find_delimiter(text: str, is_header: Callable[[Collection[str]], bool]) -> str | None:
    """The delimiter under which one of the first rows is the header."""
    for delimiter in _DELIMITERS:
        try:
            for _, cells in islice(_records(text[:65536], delimiter, ""), _TITLE_ROWS):
                if is_header(list(map(column_key, cells))):
                    return delimiter
        except InputError:
            continue
    return None


def _records(text: str, delimiter: str, name: str) -> Iterator[tuple[str, list[str]]]:
    """Yield "file:line" and the cells of each row that is not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield f"{name}:{line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}:{line}: {error}") from None


def _plain_numbers(cells: list[str]) -> np.ndarray | None:
    """The fast way, for a column as a program writes it."""
    try:
        values = np.array([float(cell) if cell else math.nan for cell in cells])
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _number(cell: str, decimal: str) -> float:
    if cell.casefold() in _BLANKS:
        return math.nan
    digits = cell.replace("\N{MINUS SIGN}", "-")
    if "," in digits or (decimal != "." and "." in digits):
        mark = "," if decimal == "." or (not decimal and "," in digits) else "."
        if _GROUPED[mark].fullmatch(digits):
            if not decimal:
                raise ValueError(f"{cell!r} is ambiguous; save numbers without thousands marks")
            digits = digits.replace(mark, "")
        digits = digits.replace(",", ".")
    try:
        value = float(digits)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{cell[:40]!r} is not a number")
    return value
