import io
import json
import pickle

import numpy as np
import plain
import pytest

from vjdetect import Detector, InputError, load_model, save_model
from vjdetect.formats.models import MAX_MODEL_BYTES, shipped_models, to_json


@pytest.fixture(scope="module", params=["haar16", "haar", "lbp"])
def cascade(request):
    return plain.random_cascade(np.random.default_rng(0), request.param, (12, 10), [2, 4])


def test_a_model_comes_back_whole_from_any_source(cascade, tmp_path):
    path = tmp_path / "model.json"
    save_model(cascade, path)
    content = path.read_bytes()
    reformatted = b"\xef\xbb\xbf" + json.dumps(json.loads(content), indent=2).encode()
    for source in (
        path,
        str(path),
        reformatted,
        io.BytesIO(content),
        io.StringIO(content.decode()),
    ):
        loaded = load_model(source)
        assert to_json(loaded) == content
        np.testing.assert_array_equal(loaded.thresholds, cascade.thresholds)


@pytest.mark.parametrize(
    ("field", "place", "value", "cause"),
    [
        ("version", None, 3, "version 3"),
        ("format", None, "other", "not a vjdetect model"),
        ("kind", None, "hog", "kind must be"),
        ("leaves", None, None, '"leaves" is missing'),
        ("window", 0, 4, "outside the window"),
        ("window", 0, 10**6, "window must be"),
        ("rectangles", 0, -1, "node 0 has a rectangle outside"),
        ("rectangles", 2, 2**31 - 1, "node 0 has a rectangle outside"),
        ("rectangles", 2, 2**40, "not a finite int32"),
        ("rectangles", 4, 11, "node 0 reads a channel"),
        ("children", 0, 99, "node 0 has a child"),
        ("children", 0, -99, "node 0 has a child"),
        ("children", 0, 0.5, "not a finite int32"),
        ("leaves", 0, float("nan"), "not a finite float32"),
        ("leaves", 0, "1", "must hold numbers"),
        ("leaves", 0, [1], "not a flat list"),
        ("rectangle_counts", 0, 4, "at most 3"),
        ("leaf_scale", None, 0, "must be 1 or 256"),
        ("tree_sizes", 0, 0, "tree 0 has no nodes"),
        ("stage_sizes", 0, 50, "do not add up"),
        ("scan", "step", 3, "step must be"),
        ("scan", "margin", 6, "leave nothing"),
        ("scan", "speed", 1, "unknown setting"),
    ],
)
def test_a_fault_is_named_with_its_file(cascade, tmp_path, field, place, value, cause):
    document = json.loads(to_json(cascade))
    (document if place is None else document[field])[field if place is None else place] = value
    path = tmp_path / "bad.json"
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=rf"bad\.json: .*{cause}"):
        load_model(path)


@pytest.mark.parametrize("content", [b"", b"{", b"[" * 100_000, pickle.dumps({}), b"\xff\xfe\0"])
def test_what_is_no_model_is_refused(content, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.json: (the file is empty|neither)"):
        load_model(tmp_path / "bad.json")


def test_a_huge_file_and_an_unknown_name_are_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(10 * MAX_MODEL_BYTES)
    with pytest.raises(InputError, match="at most 64 MB"):
        load_model(tmp_path / "huge.json")
    with pytest.raises(InputError, match=r"defualt: .*shipped models are .*default"):
        load_model("defualt")


def test_shipped_models_are_small_and_have_cards():
    assert set(shipped_models()) == {"fast", "default", "accurate", "cascade", "paper"}
    for path in shipped_models().values():
        assert path.stat().st_size < 2_000_000
        assert path.with_suffix(".md").exists()


def test_a_file_of_format_version_1_gives_the_same_detections_for_ever(request):
    folder = request.config.rootpath / "tests" / "fixtures"
    found = Detector(folder / "version-1.json").detect(folder / "version-1.png", threshold=0)
    expected = np.loadtxt(folder / "version-1.csv", delimiter=",", skiprows=1)
    assert len(expected) > 3
    np.testing.assert_allclose(np.column_stack([found.boxes, found.scores]), expected, atol=1e-5)
