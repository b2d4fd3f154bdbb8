from itertools import product

import numpy as np
import pytest
from boosting_reference import discrete_adaboost
from sklearn.datasets import load_iris
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.utils.estimator_checks import check_estimator

from vjdetect import AdaBoost, InputError
from vjdetect.boosting.options import LEARNERS, VARIANTS

KINDS = list(product(VARIANTS, LEARNERS))


def problem(rows, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, columns))
    matrix[:, 1] = matrix[:, 1].round()
    return matrix, matrix[:, 0] - matrix[:, 1] + matrix[:, -1] ** 2 + rng.normal(size=rows) > 1


@pytest.mark.parametrize(("variant", "learner"), KINDS)
def test_passes_scikit_learns_checks(variant, learner):
    results = check_estimator(AdaBoost(variant, learner), on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert "check_sample_weight_equivalence_on_dense_data" in passed


@pytest.mark.parametrize(
    ("rows", "weighted", "max_bins"),
    [
        (30, False, None),
        (300, False, None),
        (1000, True, None),
        (2048, False, None),
        (2500, True, 2500),
    ],
)
def test_discrete_stumps_equal_the_sorted_reference(rows, weighted, max_bins):
    matrix, labels = problem(rows)
    weights = np.random.default_rng(1).uniform(0.1, 5, rows) if weighted else np.ones(rows)
    model = AdaBoost(n_rounds=30, max_bins=max_bins).fit(matrix, labels, weights)
    expected = list(discrete_adaboost(matrix, np.where(labels, 1, -1), weights, 30))
    for stump, (feature, threshold, parity, *_) in zip(model.learners_, expected, strict=True):
        if threshold == -np.inf:
            assert np.sign(stump.leaves).tolist() == [parity, parity]
        else:
            assert (*stump.features, *stump.thresholds, stump.parity) == (
                feature,
                threshold,
                parity,
            )
    records = np.column_stack([model.errors_, model.votes_, model.normalisers_])
    np.testing.assert_allclose(records, [row[3:] for row in expected], rtol=1e-9)


@pytest.mark.parametrize("rows", [400, 3000])
@pytest.mark.parametrize(("variant", "learner"), KINDS)
def test_records_and_staged_forms_agree(variant, learner, rows):
    matrix, labels = problem(rows)
    names = np.where(labels, "yes", "no")
    model = AdaBoost(variant, learner, 25).fit(matrix, names)
    accuracies = list(model.staged_score(matrix, names))
    np.testing.assert_allclose(1 - model.training_errors_, accuracies)
    np.testing.assert_allclose(model.bounds_, np.cumprod(model.normalisers_))
    assert (model.training_errors_ <= model.bounds_).all()
    assert accuracies[-1] > 0.8
    for method in ("decision_function", "predict", "predict_proba"):
        stages = list(getattr(model, f"staged_{method}")(matrix))
        np.testing.assert_array_equal(stages[-1], getattr(model, method)(matrix))
        assert (stages[0] != stages[-1]).any()


@pytest.mark.parametrize(("variant", "learner"), KINDS)
def test_stops_after_a_perfect_learner(variant, learner):
    model = AdaBoost(variant, learner).fit([[0], [1], [8], [9]], [0, 0, 1, 1])
    assert (model.stop_reason_, model.errors_.tolist()) == ("perfect", [0])
    assert np.isfinite(model.votes_).all()
    assert model.predict([[-5], [20]]).tolist() == [0, 1]


@pytest.mark.parametrize("variant", VARIANTS)
def test_exclusive_or_is_chance_to_a_stump_and_easy_for_a_tree(variant):
    matrix, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = AdaBoost(variant).fit(matrix, labels)
    assert (model.stop_reason_, model.learners_) == ("chance", [])
    assert (model.predict_proba(matrix) == 0.5).all()
    assert AdaBoost(variant, "tree").fit(matrix, labels).score(matrix, labels) == 1


@pytest.mark.parametrize(("variant", "learner"), KINDS)
def test_constant_columns_give_the_odds_of_the_classes(variant, learner):
    model = AdaBoost(variant, learner).fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert model.stop_reason_ == "chance"
    assert model.predict_proba([[1, 1]])[0, 1] == pytest.approx(0.75)


@pytest.mark.parametrize("variant", VARIANTS)
def test_long_runs_on_separable_data_stay_finite(variant):
    matrix, _ = problem(60)
    labels = matrix[:, 0] + matrix[:, 2] > 0
    model = AdaBoost(variant, "tree", 2000).fit(matrix, labels)
    assert np.isfinite([model.errors_, model.normalisers_, model.bounds_]).all()
    assert model.score(matrix, labels) == 1


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, OneVsOneClassifier])
def test_several_classes_work_through_scikit_learn(wrapper):
    matrix, labels = load_iris(return_X_y=True)
    model = wrapper(AdaBoost()).fit(matrix[::2], labels[::2])
    assert model.score(matrix[1::2], labels[1::2]) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [np.nan]], [0, 1]), "NaN or infinity, first at row 1, column 0"),
        (([[0], [1]], [0, np.nan]), "y has a missing label"),
        (([[0], [1]], ["a", None]), "y has a missing label"),
        (([[0], [1]], [1, 1]), "only one class"),
        (([[0], [1]], [0, 1], [0, 1]), "only one class"),
        (([[0], [1]], [0, 1, 1]), "X has 2 rows, but y has 3"),
        (([[0], [1]], [0, 1], [1]), r"shape \(1,\), not \(2,\)"),
        (([[0], [1]], [0, 1], [1, -1]), "not negative"),
        (("rows", [0, 1]), "could not convert"),
        (([[{}], [1]], [0, 1]), "must be a string or a real number"),
        (([[0], [1]], [[0, 1], [1, 0]]), "1d array"),
        (([[0], [1]], np.array([0, "a"], object)), "not supported between"),
        (([[0], [1]], [0, 1], "heavy"), "could not convert"),
        (([[0], [1], [2]], [0, 1, 2]), "OneVsRestClassifier"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        AdaBoost().fit(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [("variant", "soft"), ("learner", None), ("n_rounds", 0), ("depth", 2.5), ("max_bins", 1)],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(InputError, match=f"^{name} must be"):
        AdaBoost(**{name: value}).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("variant", "learner"), KINDS)
def test_the_columns_that_decide_the_class_are_the_important_ones(variant, learner):
    importances = AdaBoost(variant, learner, 20).fit(*problem(2000)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[[0, 1, 4]].min() > 3 * importances[[2, 3]].max()


def test_importance_is_the_variance_that_a_columns_splits_explain():
    matrix, labels = problem(300)
    model = AdaBoost("gentle", "tree", 1).fit(matrix, labels)
    (tree,) = model.learners_
    assert tree.features[0] not in tree.features[1:]
    scores, left = model.decision_function(matrix), matrix[:, tree.features[0]] < tree.thresholds[0]
    by_root = np.where(left, scores[left].mean(), scores[~left].mean()).var()
    assert model.feature_importances_[tree.features[0]] == pytest.approx(by_root / scores.var())
    assert not AdaBoost().fit(np.ones((4, 2)), [0, 1, 1, 1]).feature_importances_.any()
