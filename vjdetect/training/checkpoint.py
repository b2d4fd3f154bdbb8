"""The state of training between stages, as one file that is always whole."""

import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..errors import InputError
from ..formats.files import whole_file
from ..formats.models import load_model, to_json

VERSION = 2
WAY_OUT = "delete it to start again"


@dataclass(frozen=True)
class Checkpoint:
    """No pixels are kept: the seed gives the positives again, and `places` the negatives.

    job: what is being trained, as `jobs.Job` stores it.
    visits: how many pictures the miner has searched.
    acceptance: the share of the background windows that pass the cascade.
    places, log_counts: of the live negatives, as in `mining.Negatives`.
    finished: the cascades for earlier groups of classes.
    """

    job: dict[str, Any]
    cascade: Cascade
    visits: int = 0
    acceptance: float = 1.0
    places: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 4), np.int32))
    log_counts: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    finished: tuple[Cascade, ...] = ()


def checkpoint_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")


def write_checkpoint(path: Path, state: Checkpoint) -> None:
    header: dict[str, Any] = {
        "version": VERSION,
        "visits": state.visits,
        "acceptance": state.acceptance,
    }
    header["finished"] = [to_json(cascade).decode() for cascade in state.finished]
    with whole_file(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            header=np.frombuffer(json.dumps(header | {"job": state.job}).encode(), np.uint8),
            cascade=np.frombuffer(to_json(state.cascade), np.uint8),
            places=state.places,
            crowds=state.log_counts,
        )


def read_checkpoint(path: Path) -> Checkpoint:
    """The state that this release or an earlier one stored."""
    try:
        with np.load(path) as stored:
            header = json.loads(stored["header"].tobytes())
            if header["version"] not in range(1, VERSION + 1):
                raise ValueError(f"format version {header['version']}")
            cascade = load_model(stored["cascade"].tobytes())
            tables = stored["places"], stored["crowds"]
            finished = tuple(load_model(str.encode(text)) for text in header.get("finished", ()))
            return Checkpoint(
                header["job"], cascade, header["visits"], header["acceptance"], *tables, finished
            )
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise unusable(path, error) from None


def unusable(path: Path, cause: Exception) -> InputError:
    return InputError(f"{path}: not a usable checkpoint ({cause}); {WAY_OUT}")
