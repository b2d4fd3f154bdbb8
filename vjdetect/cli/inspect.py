"""`vjdetect inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError, printable
from .options import MaxSize, MinSize, ScaleFactor, Threads, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..cascade import Cascade
    from ..inspection.depths import Depths


def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model's name, or a JSON or XML file.")
    ],
    picture: Annotated[
        Path | None, typer.Argument(help="A picture whose windows to follow through the stages.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Draw features.png and, of a picture, depths.png."),
    ] = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    scale_factor: ScaleFactor = None,
    threads: Threads = None,
) -> None:
    """Show a model's stages, features and verifier, and how far a picture's windows get."""
    from ..detection.search import Sizes
    from ..formats.images import to_grey, to_pixels
    from ..formats.models import load_model
    from ..inspection.candidates import count_candidates
    from ..inspection.depths import measure_depths
    from ..inspection.summary import verifier_table
    from ..threads import thread_count

    cascade, depths, candidates = load_model(model), None, None
    if picture:
        pixels = to_pixels(picture) if cascade.verifier else to_grey(picture)
        grey, sizes = to_grey(pixels), Sizes(min_size, max_size, scale_factor)
        depths = measure_depths(cascade, grey, *sizes, threads=thread_count(threads))
        if cascade.verifier:
            candidates = count_candidates(cascade, pixels, sizes, thread_count(threads))
    _print_cascade(cascade, depths)
    for number, proposer in enumerate(cascade.proposers, 2):
        print(f"\nCascade {number}, which proposes objects of another shape:")
        own = depths and measure_depths(proposer, grey, *sizes, threads=thread_count(threads))
        _print_cascade(proposer, own)
    if cascade.verifier:
        print_table(*verifier_table(cascade.verifier, candidates))
    if not report:
        typer.echo("For the pictures, add --report DIR.", err=True)
        return

    from ..inspection.plots import plot_depths, plot_features

    report.mkdir(parents=True, exist_ok=True)
    _write(plot_features(cascade), report / "features.png", picture)
    if depths:
        _write(plot_depths(depths, grey), report / "depths.png", picture)


def _print_cascade(cascade: "Cascade", depths: "Depths | None") -> None:
    from ..inspection.summary import describe_depths, describe_model, stage_table

    print(*describe_model(cascade), sep="\n")
    print_table(*stage_table(cascade, depths))
    if depths:
        print("", *describe_depths(depths), sep="\n")


def _write(figure: "Figure", path: Path, picture: Path | None) -> None:
    from ..evaluation.plots import encode
    from ..formats.files import whole_file

    if picture and path.exists() and path.samefile(picture):
        raise InputError(f"{path}: this is the picture; give --report another folder")
    with whole_file(path) as partial:
        partial.write_bytes(encode(figure, "png"))
    typer.echo(printable(f"Wrote {path}"), err=True)
