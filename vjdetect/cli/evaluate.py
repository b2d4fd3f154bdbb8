"""`vjdetect evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import printable
from .options import (
    Angles,
    MaxSize,
    MinSize,
    ScaleFactor,
    Threads,
    parse_angles,
    print_table,
    progress_bar,
    report_error,
)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def command(
    dataset: Annotated[Path, typer.Argument(help="A label file, or a folder with labels.")],
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the pictures are.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A model to run; repeat it to compare. With no --detections, `default` is run.",
        ),
    ] = None,
    detections: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Any detector's CSV of image,x,y,width,height,score; repeatable."
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A class to score; repeatable. a,b=c merges two."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME|all", help="Default: the test split, else validation."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The operating point to show. Default: the model's own."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a page with the curves and the worst mistakes."),
    ] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="How to print the figures.")
    ] = Format.TABLE,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    scale_factor: ScaleFactor = None,
    angles: Angles = None,
    threads: Threads = None,
) -> None:
    """Score models, or other detectors' results, against labelled pictures."""
    from ..evaluation.run import evaluate
    from ..evaluation.summary import describe, tabulate

    errors: list[Exception] = []

    def skip(error: Exception) -> None:
        errors.append(error)
        report_error(error)

    with progress_bar() as bar:
        task = bar.add_task("Evaluating", total=None)
        results = evaluate(
            dataset,
            model,
            images=images,
            label=label or None,
            split=split,
            threshold=threshold,
            detections=detections or (),
            report=report,
            min_size=min_size,
            max_size=max_size,
            scale_factor=scale_factor,
            angles=parse_angles(angles),
            threads=threads,
            on_error=skip,
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    if output_format is Format.JSON:
        print(json.dumps([result.figures() for result in results], indent=2))
    else:
        print(*map(printable, describe(results)), sep="\n")
        for table in tabulate(results):
            print_table(*table)
    if report:
        typer.echo(printable(f"Wrote {report / 'report.html'}"), err=True)
    if errors:
        raise typer.Exit(1)
