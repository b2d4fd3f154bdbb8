"""The command line. Each command parses, prints and sets the exit code, and nothing else does."""

import gc
import io
import logging
import os
import re
import sys
import warnings
from collections import Counter
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ..errors import InputError, OptionError, printable
from .options import report_error

# Each is the function `command` of the module of that name, which is imported only to be run.
COMMANDS = {
    "detect": "Find objects in pictures, folders, videos or a webcam.",
    "train": "Train a cascade from labelled pictures.",
    "evaluate": "Score models against labelled pictures.",
    "inspect": "Show a model's stages and features, and how it treats a picture.",
    "convert": "Convert a model between JSON and OpenCV's XML.",
    "run": "Run a program that uses cv2.CascadeClassifier, unchanged.",
    "cascades": "Get OpenCV's stock cascade files.",
    "traincascade": "Train with the flags of opencv_traincascade.",
    "createsamples": "Make samples with the flags of opencv_createsamples.",
}


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given twice. Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.ignore_unknown_options:  # The commands with OpenCV's flags parse their own words.
            given = [word for word in args if re.fullmatch(r"-[A-Za-z]\w*", word)]
        else:
            occurrences: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
            given = [
                option.opts[0]
                for option in occurrences
                if option.param_type_name == "option" and not (option.multiple or option.is_flag)
            ]
        for name, times in Counter(given).items():
            if times > 1:
                raise OptionError(f"{name} is given {times} times; give it once")
        return super().parse_args(ctx, args)


class _PrintableLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, super().format(record).split("\n")))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"vjdetect {version('vjdetect')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """A fast Viola-Jones cascade detector and trainer."""


def _application(chosen: list[str]) -> typer.Typer:
    application = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, summary in COMMANDS.items():
        if name in chosen:
            module = import_module(f"{__name__}.{name}")
            context = getattr(module, "CONTEXT", None)
            add = application.command(
                name, cls=_Command, short_help=summary, context_settings=context
            )
            add(module.command)
        else:
            application.command(name, short_help=summary)(lambda: None)
    return application


def main() -> None:
    """Run a command. Bad input exits with code 1, a wrong option with 2, and Ctrl-C with 130."""
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    # The threads that BLAS starts on import spin for a while, and nothing here needs them.
    if words[:1] != ["run"]:  # That hands the environment on to the user's program.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba makes many lasting objects; collecting among them is a third of a short run.
    gc.set_threshold(200_000)
    warnings.filterwarnings("ignore", module="PIL")  # On EXIF and size, which we check ourselves.
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A legacy encoding cannot spell every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    notices, handler = logging.getLogger("vjdetect"), logging.StreamHandler()
    handler.setFormatter(_PrintableLines())
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    try:
        try:
            _application(words[:1])(prog_name="vjdetect")
        finally:
            gc.freeze()
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except (InputError, OSError, MemoryError) as error:
        if not isinstance(error, BrokenPipeError):
            report_error(error)
        # Python flushes once more as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(2 if isinstance(error, OptionError) else 1)
