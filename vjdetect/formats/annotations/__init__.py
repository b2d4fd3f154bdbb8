"""Labelled pictures in any of the common formats, through one reader."""

from .dataset import Dataset, Picture
from .discovery import find_labels
from .reading import read_annotations, read_test_split, read_training
from .splits import split_of

__all__ = [
    "Dataset",
    "Picture",
    "find_labels",
    "read_annotations",
    "read_test_split",
    "read_training",
    "split_of",
]
