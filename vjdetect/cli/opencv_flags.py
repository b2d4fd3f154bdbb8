"""Flags as OpenCV's tools write them: `-numPos 2000`.

Click would read a mistyped `-width 30` as `-w idth`, so these commands take their words unparsed.
"""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple

from typer import Argument

from ..errors import OptionError

CONTEXT = {"ignore_unknown_options": True}
Words = Annotated[list[str] | None, Argument(metavar="FLAGS", hidden=True)]


class Flag(NamedTuple):
    """The default's type is the value's: None is a path, and False a switch without a value.

    allowed: the lowest and highest number, or the words to choose from.
    """

    default: Any
    help: str
    allowed: tuple[Any, ...] = ()


def describe_flags(summary: str, flags: Mapping[str, Flag]) -> str:
    """A command's help. A backspace keeps Click from reflowing the table."""
    rows = [
        f"{f'-{name} {_placeholder(flag)}':32}{flag.help}".rstrip() for name, flag in flags.items()
    ]
    return "\n".join([summary, "", "\b", *rows])


def parse_flags(
    words: Sequence[str], flags: Mapping[str, Flag], unsupported: Mapping[str, str]
) -> dict[str, Any]:
    """The flags that were given, by name. `unsupported` says what to do instead of some others."""
    given: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name = word[1:] if word.startswith("-") else ""
        if name in unsupported:
            raise OptionError(f"{word} is not supported: {unsupported[name]}")
        if name not in flags:
            known = {name.lower(): name for name in flags}
            near = get_close_matches(word.lstrip("-").lower(), known, 1)
            hint = f"did you mean -{known[near[0]]}?" if near else "--help lists the flags"
            raise OptionError(f"{word} is not a flag; {hint}")
        if flags[name].default is False:
            given[name] = True
        elif (text := next(remaining, None)) is None or (text[:1] == "-" and text[1:] in flags):
            raise OptionError(f"{word} needs a value")
        else:
            given[name] = _value(word, text, flags[name])
    return given


def with_defaults(given: Mapping[str, Any], flags: Mapping[str, Flag]) -> dict[str, Any]:
    return {name: given.get(name, flag.default) for name, flag in flags.items()}


def _placeholder(flag: Flag) -> str:
    if flag.default is None:
        return "PATH"
    return "" if flag.default is False else str(flag.default).removesuffix(".0")


def _value(word: str, text: str, flag: Flag) -> Any:
    if flag.default is None:
        return text
    if isinstance(flag.default, str):
        if text not in flag.allowed:
            raise OptionError(f"{word} {text} is not supported; use {' or '.join(flag.allowed)}")
        return text
    try:
        number = type(flag.default)(text)
    except ValueError:
        number = math.nan
    low, high = flag.allowed
    if not low <= number <= high:
        kind = "a whole number" if isinstance(flag.default, int) else "a number"
        raise OptionError(f"{word} takes {kind} from {low:,} to {high:,}, not {text!r}")
    return number
