"""Whether a checkpoint belongs to the training that is asked for.

What the user chose is compared, and not what the presets make of it. A resumed run goes on with
the recipe that it began with, so a release that changes a preset strands no checkpoint.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from .checkpoint import WAY_OUT, Checkpoint, unusable
from .photos import Photo
from .presets import adjust_recipe
from .recipes import Recipe, stored_recipe

RECIPE_OPTIONS = ("window", "mirror", "variant", "learner", "depth")
# Version 1 did not name its preset, which is known by its box area and its number of stages.
_VERSION_1_PRESETS = {
    (400, 12): "quick",
    (576, 18): "standard",
    (324, 19): "fast",
    (576, 24): "thorough",
    (784, 27): "accurate",
    (400, 21): "paper",
    (400, 17): "opencv",
}
# A recipe may leave these to the labels, and one that version 1 stored has them filled in.
_FITTED = ("window", "scan min_size", "scan max_size")


@dataclass(frozen=True)
class Job:
    """recipe: with all its stages, however many are asked for.

    options: the keywords of `train` that decide the stages; None where the user left one out.
    pictures: a digest for each file name.
    """

    recipe: Recipe
    options: Mapping[str, Any]
    pictures: Mapping[str, str]

    @property
    def knows_splits(self) -> bool:
        """Version 1 learned from all of a set, and held out any share. Its jobs go on that way."""
        return "split" in self.options

    def stored(self) -> dict[str, Any]:
        return {"recipe": asdict(self.recipe), "options": self.options, "picture": self.pictures}


class Change(NamedTuple):
    """An option, with its value in the checkpoint and its value now."""

    name: str
    before: Any
    now: Any

    def __str__(self) -> str:
        before, now = ("not given" if value is None else value for value in self[1:])
        return f"{self.name} was {before}, is now {now}"


class OtherTraining(InputError):
    """A checkpoint of other options or pictures. Commands reword `changes` with their flags."""

    def __init__(self, path: Path, changes: Sequence[Change | str]) -> None:
        super().__init__(path, changes)
        self.path, self.changes = path, changes

    def __str__(self) -> str:
        shown, more = "; ".join(map(str, self.changes[:8])), len(self.changes) - 8
        shown += f"; and {more} more" if more > 0 else ""
        return f"{self.path}: made by other training ({shown}). Undo that, or {WAY_OUT}"


def stored_job(path: Path, state: Checkpoint) -> Job:
    """The job of the checkpoint that was read from `path`."""
    try:
        recipe = stored_recipe(state.job["recipe"])
        options = state.job.get("options") or {
            "preset": _VERSION_1_PRESETS.get((recipe.box_area, len(recipe.stages))),
            "seed": state.job["seed"],
            "mirror": recipe.jitter.mirror,
        }
        return Job(recipe, dict(options), dict(state.job["picture"]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise unusable(path, error) from None


def resumed_job(now: Job, path: Path, state: Checkpoint) -> Job:
    """The job of the checkpoint from `path`, if it has the options that are asked for now."""
    before = stored_job(path, state)
    if changes := _option_changes(before, now):
        raise OtherTraining(path, changes)
    return before


def _option_changes(before: Job, now: Job) -> list[Change]:
    """The options that differ. One that only spells out the stored recipe does not count."""
    changes = []
    for name, value in now.options.items():
        if name in ("label", "split") and not before.knows_splits:
            same = name == "label" or value in (None, "all")  # Other labels change the digests.
        elif name in RECIPE_OPTIONS and value is not None:
            same = adjust_recipe(before.recipe, **{name: value}) == before.recipe
        else:
            same = before.options.get(name) == value or (name, value) == ("preset", None)
        if not same:
            changes.append(Change(name, before.options.get(name), value))
    if changes or now.options["preset"] is not None:
        return changes
    # The caller wrote a recipe of their own, so each of its fields is an option.
    old, new = (dict(_leaves(asdict(job.recipe))) for job in (before, now))
    return [
        Change(name, old.get(name), new.get(name))
        for name in old | new
        if old.get(name) != new.get(name) and not (name in _FITTED and new.get(name) is None)
    ]


def _picture_changes(before: Job, now: Job) -> list[str]:
    old, new = before.pictures, now.pictures
    causes = {(True, True): "or its labels changed", (True, False): "is gone"}
    return [
        f"picture {name} {causes.get((name in old, name in new), 'is new')}"
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]


def with_pictures(job: Job, photos: Sequence[Photo], path: Path | None) -> Job:
    """Add, for each file name, a digest of the pictures of that name, their labels and order.

    The job of the checkpoint at `path` has digests already, and they must be the same.
    """
    digests: dict[str, str] = {}
    for photo in photos:
        picture = photo.picture
        before = f"{digests.get(picture.path.name)} {photo.source}".encode()
        content = photo.digest + picture.boxes.tobytes() + picture.ignore.tobytes()
        if job.knows_splits:
            content += repr((picture.labels.tolist(), photo.is_validation)).encode()
        digests[picture.path.name] = hashlib.sha256(before + content).hexdigest()[:12]
    now = replace(job, pictures=digests)
    if path and job.pictures and (changes := _picture_changes(job, now)):
        raise OtherTraining(path, changes)
    return now


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple) and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name} {key}".strip())
    else:
        yield name, value
