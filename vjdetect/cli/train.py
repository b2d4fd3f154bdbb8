"""`vjdetect train`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..errors import OptionError, printable
from .options import Threads, progress_bar

_PRESET = "Default: the preset's."
_BALANCE = "It sets the threshold, in place of the best balance."


def command(
    positives: Annotated[
        list[Path],
        Option(metavar="PATH", help="A label file or folder, a folder of crops, or a .vec file."),
    ],
    output: Annotated[Path, Option(metavar="FILE", help="The model to write.")],
    backgrounds: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A folder or list of pictures without the object."),
    ] = None,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Where the labelled pictures are.")
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A class to learn; a,b=c merges two. Default: every class."),
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME|all", help="What to learn from. Default: the set's training split."),
    ] = None,
    verifier: Annotated[
        bool | None,
        Option(
            help="Add a deep network, which needs JAX; or make a pure cascade. Default: shallow"
            " networks for several classes, or where they help.",
            show_default=False,
        ),
    ] = None,
    precision: Annotated[
        float | None,
        Option(metavar="P", help=f"The share of the detections that are right. {_BALANCE}"),
    ] = None,
    false_positives: Annotated[
        float | None, Option(metavar="N", help=f"The most in a picture, on average. {_BALANCE}")
    ] = None,
    window: Annotated[
        str | None, Option(metavar="WxH", help="Default: the shape of the boxes.")
    ] = None,
    preset: Annotated[
        str,
        Option(metavar="NAME", help="quick, standard, fast, thorough, accurate, paper or opencv."),
    ] = "standard",
    mirror: Annotated[bool, Option(help="Whether the object's mirror image counts too.")] = True,
    variant: Annotated[
        str | None, Option(metavar="NAME", help=f"discrete, real, gentle or logit. {_PRESET}")
    ] = None,
    learner: Annotated[
        str | None, Option(metavar="NAME", help=f"stump, bins or tree. {_PRESET}")
    ] = None,
    depth: Annotated[int | None, Option(metavar="N", help=f"Of the trees. {_PRESET}")] = None,
    stages: Annotated[int | None, Option(metavar="N", help="Stop after this many.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0)] = 0,
    threads: Threads = None,
) -> None:
    """Train a detector. --positives, --backgrounds and --label repeat.

    If it is interrupted, the same command carries on from the last finished stage.
    """
    from ..training.run import train

    with training_progress() as progress, _own_flags():
        train(
            positives,
            backgrounds or (),
            output,
            preset=preset,
            seed=seed,
            images=images,
            label=label or None,
            split=split,
            verifier=verifier,
            precision=precision,
            false_positives=false_positives,
            threads=threads,
            progress=progress,
            window=_parse_window(window),
            mirror=mirror,
            variant=variant,
            learner=learner,
            depth=depth,
            stages=stages,
        )
        progress(f"wrote {output}")


@contextmanager
def training_progress() -> Iterator[Callable[[Any], None]]:
    """A `progress` for the trainer: a line for each event, above a bar."""
    with progress_bar() as bar:
        task = bar.add_task("training", total=None)

        def show(event: Any) -> None:
            if not isinstance(event, str):
                bar.update(task, total=event.stages, completed=event.stage)
                event = (
                    f"stage {event.stage:2}/{event.stages}: {event.trees:3} learners on"
                    f" {event.positives:,} positives and {event.negatives:,} negatives;"
                    f" hit rate {event.hit_rate:.3f}, false alarms {event.false_alarm:.1e},"
                    f" {event.seconds:.1f} s"
                )
            bar.console.print(printable(event), emoji=False)

        yield show


@contextmanager
def _own_flags() -> Iterator[None]:
    """Reword a refused resume, which names Python's keywords, with this command's flags."""
    from ..training.jobs import Change, OtherTraining

    def reword(name: str, *values: Any) -> Change:
        if name == "mirror":
            return Change("--no-mirror", *(None if value else "given" for value in values))
        if name == "window":
            values = tuple(value and "{}x{}".format(*value) for value in values)
        if name == "label":
            values = tuple(value and " and ".join(value) for value in values)
        return Change(f"--{name}", *values)

    try:
        yield
    except OtherTraining as error:
        changes = [each if isinstance(each, str) else reword(*each) for each in error.changes]
        raise OtherTraining(error.path, changes) from None


def _parse_window(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,4})[xX](\d{1,4})", text)):
        raise OptionError(f"--window takes a width and a height such as 20x20, not {text!r}")
    return int(match[1]), int(match[2])
