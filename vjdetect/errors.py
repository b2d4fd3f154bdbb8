"""The error that bad input raises, and the wording that its users share."""

import re
from numbers import Integral, Real
from typing import Any

# Control characters, bytes that are not UTF-8, line separators and changes of writing direction.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """A file or an option that cannot be used. The message names it and gives the cause."""


class OptionError(InputError):
    """An option that is wrong whatever the files hold. A command then exits with code 2."""


def printable(text: str) -> str:
    """The text with every character that would act on a terminal written as its escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def describe_error(error: Exception | str) -> str:
    """The file and the cause, without the number that an OSError would print."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def require_number(name: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse a value that is not a number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real)
    if not (is_number and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise OptionError(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}")
