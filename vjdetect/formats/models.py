"""Model files: our versioned JSON, the shipped models, and the way in to OpenCV's XML."""

import json
import os
import re
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..cascade import SCORE_UNITS, Cascade, ScanSettings
from ..errors import InputError
from ..features import Features, frozen_table
from .files import require_replaceable, whole_file
from .opencv_storage import decompressed, is_storage
from .verifiers import read_verifier, verifier_document

ModelSource = Cascade | str | os.PathLike[str] | bytes | IO[bytes] | IO[str]

# Version 2 adds the verifier, further proposers and two scan settings. A model with none of them
# is written as version 1, which any release reads.
FORMAT, VERSION = "vjdetect-cascade", 2
_NEW_SCAN = {"max_size", "coarse_levels"}
MAX_MODEL_BYTES = 64 << 20
# Each table is stored as one flat list; these are the shapes of its rows. Unused rectangles are
# left out, and leaves are stored times "leaf_scale", which keeps the largest models under 2 MB.
_TABLES: dict[str, tuple[int, ...]] = {
    "rectangle_counts": (),
    "rectangles": (5,),
    "weights": (),
    "thresholds": (),
    "subsets": (8,),
    "children": (2,),
    "leaves": (),
    "tree_sizes": (),
    "stage_sizes": (),
    "stage_thresholds": (),
}
_SIGNATURE = re.compile(rb'"%b"|<opencv_storage>.*<stages>' % FORMAT.encode(), re.DOTALL)


def shipped_models() -> dict[str, Path]:
    """The models that come with the package, by name."""
    package = find_spec("vjdetect.models")
    assert package and package.origin
    return {path.stem: path for path in sorted(Path(package.origin).parent.glob("*.json"))}


def load_model(source: ModelSource) -> Cascade:
    """A cascade from a shipped model's name, or from JSON or XML: a path, bytes or an open file."""
    if isinstance(source, Cascade):
        return source
    content: bytes | str
    if isinstance(source, bytes):
        name, content = "the model", source
    elif isinstance(source, str | os.PathLike):
        name, shipped = os.fspath(source), shipped_models()
        try:
            with open(shipped.get(source, name) if isinstance(source, str) else name, "rb") as file:
                content = file.read(MAX_MODEL_BYTES + 1)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}{_advice(name, error)}") from None
    elif hasattr(source, "read"):
        name, content = str(getattr(source, "name", "the model")), source.read(MAX_MODEL_BYTES + 1)
    else:
        raise InputError(f"a model is a name, a path, bytes or an open file, not {source!r:.60}")
    content = content.encode() if isinstance(content, str) else content
    content = decompressed(content, name, MAX_MODEL_BYTES + 1)
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"{name}: a model may be at most {MAX_MODEL_BYTES >> 20} MB")
    if not content.strip():
        raise InputError(f"{name}: the file is empty")
    if is_storage(content):
        from .opencv_xml import read_xml

        return read_xml(content, name)
    try:
        return _from_document(json.loads(content))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: neither a JSON model nor an XML cascade ({error})") from None


def _advice(name: str, error: OSError) -> str:
    """What to do about a missing file that is named like a shipped model or like OpenCV's."""
    from ..data import stock_advice

    if not isinstance(error, FileNotFoundError):
        return ""
    if advice := stock_advice(os.path.basename(name)):
        ours = 'vjdetect.CascadeClassifier("cascade") or --model default'
        return f"; {advice}; to find faces with our model, write {ours}"
    return "" if Path(name).suffix else f"; the shipped models are {', '.join(shipped_models())}"


def check_model_output(path: Path) -> None:
    """A model replaces only another model. Labels end in .json and .xml too."""
    require_replaceable(path, "a model", _SIGNATURE.search)


def save_model(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    """Write OpenCV's XML if the name ends in .xml, and our JSON otherwise."""
    if not isinstance(cascade, Cascade) or not isinstance(path, str | os.PathLike):
        given = f"{type(cascade).__name__} and {type(path).__name__}"
        raise InputError(f"save_model takes a Cascade and a path, not {given}")
    if Path(path).suffix.lower() == ".xml":
        from .opencv_xml import write_xml

        content = write_xml(cascade)
    else:
        content = to_json(cascade)
    with whole_file(path) as partial:
        partial.write_bytes(content)


def to_json(cascade: Cascade) -> bytes:
    """The model file: one field on each line, with the long tables last."""
    rectangles, weights = cascade.features.rectangles, cascade.features.weights
    counts = ((rectangles.any(2) | (weights != 0)) * [1, 2, 3]).max(1, initial=0)
    used = np.arange(3) < counts[:, None]
    scale = SCORE_UNITS if cascade.kind == "haar16" else 1
    tables = vars(cascade) | {
        "rectangle_counts": counts,
        "rectangles": rectangles[used],
        "weights": weights[used],
        "leaves": cascade.leaves * scale,
    }
    scan = {k: v for k, v in asdict(cascade.scan).items() if v is not None or k not in _NEW_SCAN}
    header = {
        "format": FORMAT,
        "version": VERSION if cascade.verifier or scan.keys() & _NEW_SCAN else 1,
        "kind": cascade.kind,
        "window": cascade.window,
        "running": cascade.running,
        "scan": scan,
        "info": dict(cascade.info),
        "leaf_scale": scale,
    }
    fields = {name: json.dumps(value) for name, value in header.items()}
    fields |= {name: _numbers(tables[name]) for name in _TABLES}
    if cascade.verifier:
        fields["verifier"] = json.dumps(verifier_document(cascade.verifier))
    if cascade.proposers:
        fields["proposers"] = f"[{b','.join(map(to_json, cascade.proposers)).decode()}]"
    return ("{\n" + ",\n".join(f'"{k}": {v}' for k, v in fields.items()) + "\n}\n").encode()


def _numbers(table: NDArray[Any]) -> str:
    """A flat list in which each number has the fewest digits that give it back."""
    return "[" + ",".join(text.removesuffix(".0") for text in table.ravel().astype(str)) + "]"


def _from_document(document: Any) -> Cascade:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("not a vjdetect model")
    if document.get("version") not in (1, VERSION):
        raise InputError(
            f"format version {document.get('version')!r} is not known to this release, which"
            f" reads versions 1 to {VERSION}"
        )

    def field(name: str, kind: type) -> Any:
        if not isinstance(document.get(name), kind):
            raise InputError(f'"{name}" is missing or is not a {kind.__name__}')
        return document[name]

    tables: dict[str, Any] = {}
    for name, row in _TABLES.items():
        values = field(name, list)
        try:
            tables[name] = np.array(values).reshape(-1, *row)
        except ValueError:
            raise InputError(f'"{name}" is not a flat list of whole rows') from None
    if field("leaf_scale", int) not in (1, SCORE_UNITS):
        raise InputError(f'"leaf_scale" must be 1 or {SCORE_UNITS}')
    tables["leaves"] = frozen_table("leaves", tables["leaves"], np.float32) / document["leaf_scale"]
    if unknown := field("scan", dict).keys() - asdict(ScanSettings()).keys():
        raise InputError(f'"scan" has an unknown setting {min(unknown)!r}')
    several = "proposers" in document
    return Cascade(
        kind=field("kind", str),
        window=tuple(field("window", list)),
        features=_features(*map(tables.pop, ("rectangle_counts", "rectangles", "weights"))),
        running=field("running", bool),
        scan=ScanSettings(**document["scan"]),
        info=field("info", dict),
        verifier=read_verifier(field("verifier", dict)) if "verifier" in document else None,
        proposers=tuple(map(_from_document, field("proposers", list) if several else ())),
        **tables,
    )


def _features(counts: NDArray[Any], listed: NDArray[Any], factors: NDArray[Any]) -> Features:
    """Put the unused rectangles back."""
    counts = frozen_table("rectangle_counts", counts, np.int32)
    used = np.arange(3) < counts[:, None]
    if (used.sum(1) != counts).any() or not counts.sum() == len(listed) == len(factors):
        raise InputError('"rectangle_counts" must be at most 3, and add up to the rectangles')
    rectangles, weights = np.zeros((len(counts), 3, 5), np.int32), np.zeros(used.shape, np.float32)
    rectangles[used] = frozen_table("rectangles", listed, np.int32)
    weights[used] = frozen_table("weights", factors, np.float32)
    return Features(rectangles, weights)
