"""`vjdetect cascades`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer


def command(
    wheel: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take them from this OpenCV wheel; download nothing."),
    ] = None,
) -> None:
    """Copy OpenCV's stock Haar cascades and their licences into your data folder.

    pip downloads OpenCV's own wheel, which is not installed. The folder is printed, and
    vjdetect.data.haarcascades finds it.
    """
    from ..data import user_folder
    from ..formats.opencv_wheel import REQUIREMENT, download_wheel, unpack_cascades

    folder = user_folder("haarcascade")
    with TemporaryDirectory() as downloads:
        if wheel is None:
            typer.echo(f"Downloading {REQUIREMENT} with pip, without installing it.", err=True)
        cascades = unpack_cascades(wheel or download_wheel(Path(downloads)), folder)
    typer.echo(f"Wrote {len(cascades)} cascades. Each states its licence at its top.", err=True)
    print(folder)
