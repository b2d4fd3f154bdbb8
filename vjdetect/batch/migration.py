"""What a resumed run needs to know about an output of version 1.

That version stored no version number and no log, and left its drawings and crops unsealed. It did
not record the state of the files either, so none of its rows can be trusted to be current.
"""

import csv
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..formats.models import shipped_models
from ..formats.tables import as_text
from .library import Job

# It stored a digest of the model. These are the names under which such a run can be carried on.
_SHIPPED_NAMES = {
    "f162e2579279": ("fast",),
    "dc51659093e1": ("default", "cascade"),
    "2075c9c6fffc": ("accurate",),
    "3fa209b80436": ("paper",),
}
# How long after its last row such a run may still have saved a crop, in seconds.
_LAST_CROP_DELAY = 60


def upgrade_settings(
    settings: Mapping[str, Any], models: Sequence[str], record: Path, output: Path
) -> dict[str, Any]:
    """The settings in `record` in today's form, for a run that searches with `models`."""
    names = _SHIPPED_NAMES.get(str(settings.get("model")), ("a file",))
    # A model file may be a copy of any model, and this digest can no longer be worked out for it.
    may_match = len(models) == 1 and (models[0] in names or models[0] not in shipped_models())
    folders = {
        name: os.path.realpath(settings[name])
        for name in ("draw", "crop")
        if isinstance(settings.get(name), str)
    }
    return {
        **settings,
        **folders,
        "version": 1,
        "model": list(models) if may_match else [names[0]],
        "model_digests": None if may_match else [],
        "ran": [record.stat().st_mtime, output.stat().st_mtime + _LAST_CROP_DELAY],
    }


class UnsealedOutputs:
    """Lets each file replace the drawing and the crops that a run of version 1 made of it.

    rows: that run's output.
    ran: when it last started, and when it had saved them all. A newer one has been edited.
    """

    def __init__(self, rows: Path, form: str, ran: Sequence[float]) -> None:
        self._names: set[str] = set()
        self._start, self._end = ran
        with (
            suppress(OSError, ValueError, LookupError, TypeError, csv.Error),  # A torn last row.
            rows.open(encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            listed: Iterable[Any] = csv.DictReader(file) if form == "csv" else map(json.loads, file)
            for row in listed:
                self._names.add(row["image"])

    def grant(self, job: Job) -> Job:
        """A file that has no row yet owns only what was saved while that run lasted."""
        is_listed = not self._names.isdisjoint((job.name, as_text(job.name)))
        return job._replace(unsealed=(0 if is_listed else self._start, self._end))
