"""What several commands share: options, error lines and the progress bar."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..errors import OptionError, describe_error, printable

if TYPE_CHECKING:
    from rich.progress import Progress

_OWN = "Default: the model's own."
MODEL_HELP = "fast, default, accurate, cascade, paper, or a JSON or XML file."

Model = Annotated[str, Option(metavar="NAME|FILE", help=MODEL_HELP)]
MinSize = Annotated[
    float | None, Option(metavar="N", help=f"The smallest box's shorter side, in pixels. {_OWN}")
]
MaxSize = Annotated[float | None, Option(metavar="N", help="The largest box's shorter side.")]
ScaleFactor = Annotated[
    float | None, Option(metavar="F", help=f"The ratio between the sizes searched. {_OWN}")
]
Threshold = Annotated[
    float | None, Option(metavar="T", min=0, max=1, help=f"The lowest score reported. {_OWN}")
]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="Default: one for each core.")]
Angles = Annotated[
    str | None,
    Option(metavar="DEGREES|all", help="Tilts to try, counter-clockwise, such as -30,0,30."),
]


def parse_angles(text: str | None) -> tuple[float, ...] | str | None:
    """The value of `--angles` as `Detector.detect` takes it."""
    if text is None or text == "all":
        return text
    try:
        return tuple(float(word) for word in text.split(","))
    except ValueError:
        raise OptionError(
            f"--angles takes degrees such as -30,0,30, or all, not {text!r}"
        ) from None


def report_error(error: Exception | str) -> None:
    """Print the file and the cause to standard error."""
    for line in describe_error(error).split("\n"):
        print(f"vjdetect: {printable(line)}", file=sys.stderr)


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Print a table in aligned columns, after an empty line."""
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(printable, header), box=None, padding=(0, 1, 0, 2))
    for row in rows:
        table.add_row(*map(printable, row))
    # A table that is wider than the terminal runs over, since a cut number would mislead.
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    console.print(f"\n{printable(title)}", table)


def progress_bar() -> "Progress":
    """A bar on standard error that leaves no trace, and is not drawn unless that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    return Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
