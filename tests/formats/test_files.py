import os

from vjdetect.formats.files import keep_previous, remove_partials, whole_file


def test_each_replaced_file_is_kept_once(tmp_path):
    path = tmp_path / "model.json"
    assert keep_previous(path) is None
    kept = []
    for content in ("first", "second", "first"):
        path.write_text(content)
        kept.append(keep_previous(path))
        assert kept[-1].read_text() == path.read_text() == content
    assert [copy.name for copy in kept] == [f"model.old-{number}.json" for number in (1, 2, 1)]


def test_abandoned_partial_files_go_and_those_being_written_stay(tmp_path):
    for name in (".0123abcd.partial", "own.partial"):
        (tmp_path / name).touch()
    with whole_file(tmp_path / "a") as partial:
        partial.write_text("whole")
        remove_partials(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["a", "own.partial"]
