"""A set's own splits, and which of them training and evaluation use."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from .locating import fold

_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}


def split_word(path: str | os.PathLike[str]) -> str | None:
    """The first word in a relative path that names a split, such as `valid` in `valid/a.jpg`."""
    for part in Path(path).parts:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", part).casefold())
        # A name such as train_test_split speaks of no one split.
        if len(found := [word for word in words if word in _ROLES]) == 1:
            return str(found[0])
    return None


def split_of(path: str | os.PathLike[str]) -> str | None:
    """The split that a name or a relative path stands for: train, val, test, trainval or None."""
    return _ROLES.get(split_word(path) or "")


@dataclass(frozen=True, eq=False)
class Split:
    """The label files of one split, or of a whole set if the name is None.

    pictures: pictures that belong to it even if they have no label file.
    whole_folders: whether the pictures beside those found belong to it too.
    subset: if given, only the rows of the files that carry this name belong to it.
    problems: the place and the cause of each entry of its list that leads nowhere.
    absent: why it cannot be read, if it cannot.
    unlabelled: whether it has pictures but no labels at all, as a competition's test split does.
    """

    name: str | None
    files: list[Path]
    pictures: list[str] = field(default_factory=list)
    whole_folders: bool = False
    subset: str | None = None
    problems: list[tuple[str, str]] = field(default_factory=list)
    absent: str = ""
    unlabelled: bool = False


class YoloSettings(NamedTuple):
    """The class names by number, and whether rows carry keypoints after the box."""

    names: dict[str, str]
    keypoints: bool = False


class Selection(NamedTuple):
    """The splits to read, and sentences that tell the user of the choice."""

    splits: list[Split]
    notes: list[str]


@dataclass(frozen=True)
class LabelSet:
    """The label files that a path stands for, before any is read."""

    source: Path
    format: str
    whole: Split
    splits: list[Split] = field(default_factory=list)
    settings: YoloSettings | None = None
    notes: tuple[str, ...] = ()

    def for_reading(self, name: str | None) -> Selection:
        return Selection([self._named(name or "all")], [])

    def for_training(self, name: str | None) -> Selection:
        """The split to learn from, and then the validation split if there is another."""
        chosen = self._choose(name, self._with_role("train") or self._with_role("trainval"))
        if chosen is self.whole:
            notes = [f"{self.source}: learning from all splits together."]
            return Selection([chosen], notes if len(self.splits) > 1 else [])
        note = f"{self.source}: learning from the {chosen.name} split"
        validation = self._with_role("val")
        if validation is None or validation.absent or _is_within(validation, chosen):
            return Selection([chosen], [f"{note}; there is no separate validation split."])
        note += f", and setting thresholds on the {validation.name} split."
        return Selection([chosen, validation], [note])

    def for_testing(self, name: str | None) -> Selection:
        test, validation = self._with_role("test"), self._with_role("val")
        notes = []
        if name is None and test and validation and (test.absent or test.unlabelled):
            notes.append(f"{test.absent or f'The {test.name} split has no labels'}.")
            test = None
        chosen = self._choose(name, test or validation)
        if chosen is self.whole:
            return Selection([chosen], ["Scoring all splits together."] * (len(self.splits) > 1))
        only = ", which is the set's only one" if len(self.splits) == 1 else ""
        notes.append(f"Scoring the {chosen.name} split{only}.")
        training = self._with_role("train")
        if training and training is not chosen and (shared := _shared(chosen, training)):
            notes.append(f"{shared:,} of its pictures are also in the {training.name} split.")
        return Selection([chosen], notes)

    def _choose(self, name: str | None, usual: Split | None) -> Split:
        if name is not None:
            return self._named(name)
        if usual or len(self.splits) == 1:
            return _present(usual or self.splits[0])
        if any(split_of(each.name or "") for each in self.splits):
            raise InputError(f"{self.source}: choose a split with --split: {self._choices()}")
        return self.whole

    def _named(self, name: str) -> Split:
        if fold(name) == "all":
            return _present(self.whole)
        if not self.splits:
            raise InputError(f"{self.source}: has no splits; leave out --split")
        same = (each for each in self.splits if fold(each.name or "") == fold(name))
        if split := next(same, None) or self._with_role(
            _ROLES.get(fold(name).rstrip("0123456789"))
        ):
            return _present(split)
        raise InputError(f"{self.source}: has no split {name!r}; choose from {self._choices()}")

    def _with_role(self, role: str | None) -> Split | None:
        """Of several, such as `val` and `val_small`, the one with the plainest name."""
        fitting = [each for each in self.splits if role and split_of(each.name or "") == role]
        return min(fitting, key=lambda each: len(each.name or ""), default=None)

    def _choices(self) -> str:
        return ", ".join([*(each.name or "" for each in self.splits), "all"])


def _present(split: Split) -> Split:
    if split.absent:
        raise InputError(split.absent)
    return split


def _members(split: Split) -> set[object]:
    return {(member, split.subset) for member in split.pictures or split.files}


def _shared(first: Split, second: Split) -> int:
    return len(_members(first) & _members(second))


def _is_within(part: Split, whole: Split) -> bool:
    return _members(part) <= _members(whole)
