import pickle

import numpy as np
import pytest
from skimage.data import lfw_subset
from skimage.feature import haar_like_feature
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from vjdetect import AdaBoost, HaarFeatures, InputError

rng = np.random.default_rng(0)
BYTES = rng.integers(256, size=(5, 7, 10), dtype=np.uint8)


def by_scikit_image(patches, feature_type=None):
    integrals = patches.astype(float).cumsum(1).cumsum(2)
    size = patches.shape[:0:-1]
    return np.array([haar_like_feature(each, 0, 0, *size, feature_type) for each in integrals])


def test_all_162336_features_equal_those_of_scikit_image():
    patches = rng.integers(256, size=(2, 24, 24), dtype=np.uint8)
    values = HaarFeatures().fit_transform(patches)
    assert values.shape == (2, 162_336) and values.dtype == np.float32
    np.testing.assert_array_equal(values, by_scikit_image(patches))


@pytest.mark.parametrize("feature_type", ["type-3-y", ["type-4", "type-2-x"]])
def test_types_come_in_the_order_given(feature_type):
    values = HaarFeatures(feature_type).fit_transform(BYTES)
    np.testing.assert_array_equal(values, by_scikit_image(BYTES, feature_type))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int32, np.uint32])
def test_whole_numbers_are_exact(dtype):
    patches = rng.integers(-(2**31), 2**31, size=(3, 6, 5))
    patches = patches > 0 if dtype is bool else patches.astype(dtype)
    np.testing.assert_array_equal(HaarFeatures().fit_transform(patches), by_scikit_image(patches))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 3e-8)])
def test_floats_keep_their_precision_on_every_scale(dtype, tolerance):
    scales = np.array([1e-12, 1, 1e12])[:, None]
    patches = (rng.normal(size=(3, 6, 5)) * scales[:, None]).astype(dtype)
    values = HaarFeatures().fit_transform(patches)
    assert values.dtype == dtype
    np.testing.assert_allclose(values / scales, by_scikit_image(patches) / scales, atol=tolerance)


@pytest.mark.parametrize("patches", [BYTES, BYTES / 7 - 3])
def test_normalising_standardises_each_patch(patches):
    plain = (patches - patches.mean((1, 2), keepdims=True)) / patches.std((1, 2), keepdims=True)
    flat = np.full_like(patches[:1], 9.1)
    values = HaarFeatures(normalise=True).fit_transform(np.concatenate([patches, flat]))
    np.testing.assert_allclose(values[:-1], by_scikit_image(plain), atol=1e-4)
    assert not values[-1].any()


def test_a_sample_is_some_of_the_same_columns():
    some, every = HaarFeatures(max_features=40).fit(BYTES), HaarFeatures().fit(BYTES)
    np.testing.assert_array_equal(some.transform(BYTES), every.transform(BYTES)[:, some.indices_])
    names = every.get_feature_names_out()
    assert list(some.get_feature_names_out()) == list(names[some.indices_])
    assert names[1] == "type-2-x 4x1+0+0" and len(set(names)) == len(names)
    other = HaarFeatures(max_features=40, random_state=1).fit(BYTES)
    assert len(some.indices_) == 40 and list(other.indices_) != list(some.indices_)


def test_the_largest_patches_are_exact_too():
    patches = rng.integers(250, 256, size=(2, 256, 256), dtype=np.uint8)
    transformer = HaarFeatures(max_features=200).fit(patches)
    features = transformer.features_
    sums = [
        [patches[:, y : y + h, x : x + w].sum((1, 2)) for x, y, w, h, _ in rectangles]
        for rectangles in features.rectangles
    ]
    expected = np.einsum("frp,fr->pf", np.array(sums, float), features.weights)
    np.testing.assert_array_equal(transformer.transform(patches), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_neither_batches_nor_threads_change_a_row(dtype):
    patches = (255 * rng.random((1100, 8, 8))).astype(dtype)
    values = HaarFeatures(threads=3).fit_transform(patches)
    alone = HaarFeatures(threads=1).fit(patches)
    np.testing.assert_array_equal(values[::-157], alone.transform(patches[::-157]))
    assert alone.transform(patches[:0]).shape == (0, values.shape[1])


def test_in_a_pipeline_on_flattened_faces():
    rows, labels = lfw_subset().reshape(200, -1), np.arange(200) < 100
    features = HaarFeatures(window=(25, 25), max_features=500, normalise=True)
    pipeline = make_pipeline(features, AdaBoost(n_rounds=10))
    assert cross_val_score(pipeline, rows, labels, cv=2).mean() > 0.9
    copy = pickle.loads(pickle.dumps(clone(features).fit(rows)))
    np.testing.assert_array_equal(copy.transform(rows), features.fit_transform(lfw_subset()))


@pytest.mark.parametrize(
    ("options", "patches", "message"),
    [
        ({}, BYTES[0], "for flattened ones, set window"),
        ({}, np.zeros((2, 5, 5, 3)), "grey patches must have shape"),
        ({}, [BYTES[0], BYTES[1, :3]], "one size"),
        ({}, np.where(np.arange(5)[:, None, None] == 3, np.nan, BYTES), "patch 3 has NaN"),
        ({}, BYTES.astype(complex), "real numbers"),
        ({}, np.zeros((1, 1, 1)), "too small"),
        ({}, np.zeros((1, 200, 200)), "set max_features"),
        ({}, np.zeros((1, 257, 4)), "from 1 to 256"),
        ({"window": (7, 10)}, BYTES, r"\(n, 10, 7\), not \(5, 7, 10\)"),
        ({"window": 7}, BYTES, "window must be a width and a height"),
        ({"feature_type": "type-5"}, BYTES, "feature_type must be"),
        ({"feature_type": 5}, BYTES, "feature_type must be"),
        ({"window": ("a", "b")}, BYTES, "window must be a width and a height"),
        ({"window": (3, -1)}, BYTES[0], r"not \(7, 10\)"),
        ({"max_features": 5, "random_state": "x"}, BYTES, "expects int"),
        ({"max_features": 0}, BYTES, "max_features must be"),
    ],
)
def test_bad_input_is_named(options, patches, message):
    with pytest.raises(InputError, match=message):
        HaarFeatures(**options).fit(patches)


def test_transform_needs_the_patches_that_were_fitted():
    with pytest.raises(NotFittedError):
        HaarFeatures().transform(BYTES)
    with pytest.raises(InputError, match="must have shape"):
        HaarFeatures().fit(BYTES).transform(BYTES[:, :6])


@pytest.mark.parametrize("options", [{}, {"normalise": True, "max_features": 20}])
def test_passes_scikit_learns_checks(options):
    """The checks bring matrices of any width, which only a window with a free side can take."""
    results = check_estimator(HaarFeatures(window=(-1, 1), **options), on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {"check_transformer_general", "check_n_features_in_after_fitting"} <= passed


def test_without_a_window_it_declares_that_it_takes_no_matrix():
    tags = get_tags(HaarFeatures()).input_tags
    assert tags.three_d_array and not tags.two_d_array


def test_one_side_of_the_window_may_follow_from_the_rows():
    values = HaarFeatures(window=(10, -1)).fit_transform(BYTES.reshape(5, 70))
    np.testing.assert_array_equal(values, by_scikit_image(BYTES))
