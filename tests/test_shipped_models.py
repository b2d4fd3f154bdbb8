import re
from pathlib import Path

import pytest

import vjdetect

PAGE = (Path(__file__).parents[1] / "docs" / "models.md").read_text()


@pytest.mark.parametrize("model", ["fast", "default", "accurate", "cascade", "paper"])
def test_the_manual_gives_the_figures_that_a_model_reaches(model, shared_data):
    row = re.search(rf"^\| `{model}` \|.*\| (\S+) / (\S+) \| (\S+) / (\S+) \|$", PAGE, re.MULTILINE)
    (fddb,) = vjdetect.evaluate(shared_data / "fddb", model)
    (cmu,) = vjdetect.evaluate(shared_data / "cmu-mit", model, min_size=24)
    measured = fddb.rates[100], fddb.rates[1000], cmu.rates[10], cmu.rates[50]
    assert measured == pytest.approx([float(figure) for figure in row.groups()], abs=0.005)
