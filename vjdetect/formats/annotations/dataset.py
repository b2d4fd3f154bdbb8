"""What every annotation format is read into."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..images import read_picture
from .classes import ClassMap, list_names

# Roboflow calls every augmented copy of name.jpg name_jpg.rf.HASH.jpg.
_ROBOFLOW_COPY = re.compile(r"(.+?)[._-]rf[._-][0-9a-zA-Z]{16,}|(.+?)\.rf\.\w+")


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    """One picture and its N boxes, in pixels of the upright picture."""

    path: Path
    boxes: np.ndarray  # (N, 4) float64: x, y, width, height
    ignore: np.ndarray  # (N,) bool: neither object nor background; includes crowds
    origins: list[str]  # "file:line" of each box
    landmarks: np.ndarray | None  # (N, 4, 2): left eye, right eye, nose, mouth; NaN if unknown
    ellipses: np.ndarray | None  # (N, 5): major and minor radius, angle, centre x and y
    crowd: np.ndarray  # (N,) bool: the box covers many objects
    size: tuple[int, int] | None = None  # The width and height that the labels state, if any.
    # (N,) str: the class of each box. It is empty where the labels name none.
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.str_))

    def __post_init__(self) -> None:
        if not len(self.labels):
            object.__setattr__(self, "labels", np.zeros(len(self.boxes), np.str_))

    @property
    def group(self) -> str:
        """A key that the augmented copies of one photo share."""
        copy = _ROBOFLOW_COPY.match(self.path.stem)
        return copy[1] or copy[2] if copy else os.path.abspath(self.path)

    def of_class(self, *names: str) -> "Picture":
        """The picture with the boxes of these classes, and those that belong to any."""
        kept = np.flatnonzero(np.isin(self.labels, ["", *names]))
        return replace(
            self,
            boxes=self.boxes[kept],
            ignore=self.ignore[kept],
            origins=[self.origins[index] for index in kept],
            landmarks=None if self.landmarks is None else self.landmarks[kept],
            ellipses=None if self.ellipses is None else self.ellipses[kept],
            crowd=self.crowd[kept],
            labels=self.labels[kept],
        )

    def read_grey(self) -> np.ndarray:
        """Decode the picture into upright (height, width) uint8 pixels."""
        return read_picture(self.path, grey=True)[0]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled pictures, those with no object included.

    Attributes:
        split: Which of the set's own splits this is; None for the whole set.
        notes: Sentences for the user on what was read and what was left out.
    """

    source: Path
    format: str
    pictures: list[Picture]
    class_map: ClassMap = field(default_factory=ClassMap)
    split: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The names in the pictures' `labels`; none if the labels name no class."""
        return self.class_map.names

    def require_one_class(self) -> None:
        """Refuse labels of several classes, for work that cannot tell classes apart."""
        if len(self.classes) > 1:
            raise InputError(
                f"{self.source}: has {len(self.classes)} classes; pick one with --label, "
                f"or merge some with --label a,b=c: {list_names(self.classes)}"
            )
