from pathlib import Path

import numpy as np
import pytest

from vjdetect.formats.annotations import Picture
from vjdetect.training.cascades import make_groups
from vjdetect.training.fitting import MOST_CASCADES, fit_recipe, group_classes
from vjdetect.training.photos import Photo, class_names
from vjdetect.training.presets import PRESETS

STANDARD = PRESETS["standard"]


def photo(width, height, count=100, name="", in_context=True):
    """With boxes from a fifth smaller than this to a quarter larger."""
    sizes = np.geomspace(0.8, 1.25, count)[:, None] * (width, height)
    boxes, flags = np.hstack([np.zeros((count, 2)), sizes]), np.zeros(count, bool)
    picture = Picture(
        Path("a.jpg"), boxes, flags, [], None, None, flags, None, np.full(count, name)
    )
    return Photo(picture, 0, (1000, 1000), in_context=in_context)


def groups(**sizes):
    photos = [photo(*size, name=name) for name, size in sizes.items()]
    return group_classes(photos, class_names(photos))


def test_classes_share_a_cascade_unless_their_shape_or_size_differs():
    sizes = {"a": (40, 60), "b": (60, 100), "c": (90, 40), "d": (200, 300), "stray": (25, 90, 1)}
    assert groups(**sizes) == [("a", "b", "stray"), ("c",), ("d",)]
    sides = [(10 * 3**x, 10 * 3**y) for x in range(3) for y in range(4)]
    assert len(groups(**{str(size): size for size in sides})) == MOST_CASCADES


def test_the_sizes_are_those_seen_with_a_margin_that_is_wider_for_few_objects():
    many, few = (fit_recipe(STANDARD, [photo(100, 150, count)]).scan for count in (1000, 10))
    assert 35 < few.min_size < many.min_size < 72 and 140 < many.max_size < few.max_size < 260


def test_a_stray_box_does_not_widen_the_search():
    assert fit_recipe(STANDARD, [photo(100, 150, 1000), photo(3, 3, 1)]).scan.min_size > 60


def test_crops_say_nothing_about_sizes():
    assert fit_recipe(STANDARD, [photo(900, 900, in_context=False)]).scan == STANDARD.scan


def test_small_objects_get_a_smaller_window_and_the_tiniest_are_counted():
    photos = [photo(15, 15), photo(3, 3, 7)]
    (group,) = make_groups([()], STANDARD, photos, [], [])
    assert group.recipe.window == (16, 16) and group.recipe.scan.min_size == pytest.approx(8)
    assert group.describe()[-1] == "objects that are too small to learn from: 7"
