import re

import digits
import numpy as np
import pytest
from PIL import Image

from vjdetect import AdaBoost


@pytest.fixture
def mean_test_error(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["digits", *map(str, arguments), f"--output={tmp_path}"])
        digits.main()
        return float(re.search(r"mean +\S+ +(\S+)%", capsys.readouterr().out)[1])

    return run


@pytest.fixture(scope="module")
def sixes():
    train, test = digits.bundled_digits()
    return AdaBoost(n_rounds=20).fit(*train.task(6)), train, test


def test_the_bundled_digits_give_three_pictures(mean_test_error, tmp_path):
    assert mean_test_error() < 3
    for name in ("errors", "learners", "pixels"):
        with Image.open(tmp_path / f"digits-{name}.png") as picture:
            colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 20)}
        assert tuple(bytes.fromhex(digits.BLUE[1:])) in colours


def test_the_curves_show_the_errors_of_each_round(sixes):
    model, train, test = sixes
    curves = {line.get_label(): line for line in digits.plot_errors(model, test, 6).axes[0].lines}
    for label, part in ("training error", train), ("test error", test):
        rows, truth = part.task(6)
        errors = [100 * np.mean(guess != truth) for guess in model.staged_predict(rows)]
        np.testing.assert_allclose(curves[label].get_xydata(), np.c_[1:21, errors], atol=1e-9)
    bound = curves["bound: the product of the Zs"].get_ydata()
    np.testing.assert_allclose(bound, 100 * np.cumprod(model.normalisers_))
    learners = digits.plot_learners(model, 6).axes[0].lines[0]
    np.testing.assert_allclose(learners.get_ydata(), 100 * model.errors_)


def test_a_pixel_is_marked_where_it_is_and_by_what_it_says():
    images = np.zeros((4, 3, 5))
    images[:2, 1, 4] = 9
    bright = digits.Digits(images, np.array([6, 6, 0, 0]))
    for digit, marks in (6, [[[4, 1]], []]), (0, [[], [[4, 1]]]):
        figure = digits.plot_pixels(AdaBoost().fit(*bright.task(digit)), bright, digit)
        assert [each.get_offsets().tolist() for each in figure.axes[0].collections] == marks


def test_fifty_stumps_on_the_13x13_digits(mean_test_error, shared_data):
    assert mean_test_error(shared_data / "digits" / "data_adaboost.npz") <= 1.2


def test_another_file_gets_one_line(mean_test_error):
    with pytest.raises(SystemExit, match=r"^.*digits\.py: not an \.npz file of .*$"):
        mean_test_error(digits.__file__)
