import json

import fuzz
import numpy as np
import pytest

from vjdetect import Detector, InputError, load_model
from vjdetect.formats.models import to_json

[MODEL] = fuzz.verified_model_seeds()
ODD_VALUES = [None, True, -1, 0, 3, 0.5, 1e30, float("nan"), 2**70, "", "x", [], [1], {}]


def fields(value):
    """Each container and key in a JSON value; of a long list, only the first."""
    keys = list(value) if isinstance(value, dict) else range(len(value) if len(value) < 5 else 1)
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from fields(value[key])


def test_a_model_with_a_verifier_comes_back_whole_as_version_2():
    assert to_json(load_model(MODEL)) == MODEL
    assert json.loads(MODEL)["version"] == 2
    assert json.loads(to_json(load_model("paper")))["version"] == 1


def test_any_wrong_field_is_refused_in_one_line_or_runs(tmp_path):
    document, accepted = json.loads(MODEL), []
    new = [(document, "verifier"), (document, "proposers"), (document["proposers"], 0)]
    scan = [(document["scan"], key) for key in ("max_size", "coarse_levels")]
    for holder, key in [*new, *scan, *fields(document["verifier"])]:
        right = holder.get(key) if isinstance(holder, dict) else holder[key]
        for holder[key] in ODD_VALUES:
            content = json.dumps(document).encode()
            accepted.append(fuzz.check(fuzz.TARGETS["model-verifier"], tmp_path, content))
        holder[key] = right
    assert 0 < np.mean(accepted) < 0.3


def test_a_fault_in_the_verifier_is_named(tmp_path):
    document = json.loads(MODEL)
    document["verifier"]["steps"][0]["network"] = 1
    (path := tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r'bad\.json: "verifier": a step names a network'):
        Detector(path)
