"""`vjdetect convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from ..errors import InputError, OptionError, printable


def command(
    source: Annotated[
        str, Argument(metavar="IN", help="A model's name, or a JSON, XML or YAML file.")
    ],
    output: Annotated[Path, Argument(metavar="OUT", help="A name that ends in .json or .xml.")],
) -> None:
    """Convert a model between our JSON and OpenCV's XML, or from the old XML to the new.

    A model that is replaced is kept beside OUT, as NAME.old-1.json or NAME.old-1.xml.
    """
    from ..formats.files import keep_previous
    from ..formats.models import check_model_output, load_model, save_model
    from ..formats.opencv_xml import require_exportable

    if output.suffix.lower() not in (".json", ".xml"):
        raise OptionError(f"{output}: the name must end in .json or .xml, to choose the format")
    model = load_model(source)
    if output.exists() and Path(source).exists() and output.samefile(source):
        raise InputError(f"{output}: this is the input; give the output another name")
    check_model_output(output)
    try:
        if output.suffix.lower() == ".xml":
            require_exportable(model)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if kept := keep_previous(output):
        echo(printable(f"The model that was in {output} is kept as {kept}"), err=True)
    save_model(model, output)
