import json
import os
from pathlib import Path

import pytest
from clips import save_clip, scene
from detecting import centre, detect, detect_rows, read_rows

from vjdetect import InputError

LEFT, RIGHT = (60, 80), (250, 80)


@pytest.fixture
def clip(tmp_path, monkeypatch):
    """At five frames a second, one face stays for 1.8 s and another looks in for 0.4 s."""
    monkeypatch.chdir(tmp_path)
    frames = [scene(LEFT)] * 3 + [scene(LEFT, RIGHT)] * 3 + [scene(LEFT)] * 4
    return save_clip(Path("a.mp4"), frames, times=range(0, 2000, 200))


def spans(name):
    rows = read_rows(Path(name).read_bytes())
    return [(r["image"], r["track"], r["first_time"], r["last_time"], r["frames"]) for r in rows]


def test_each_track_has_one_row(clip):
    rows = detect_rows(clip, "--tracks", "tracks.csv")
    assert spans("tracks.csv") == [
        ("a.mp4", "1", "0.0", "1.8", "10"),
        ("a.mp4", "2", "0.6", "1.0", "3"),
    ]
    detect_rows(clip, "--tracks", "tracks.jsonl")
    for track in map(json.loads, Path("tracks.jsonl").read_text().splitlines()):
        scores = [float(row["score"]) for row in rows if int(row["track"]) == track["track"]]
        assert track["best_score"] == max(scores)


@pytest.mark.parametrize(("seconds", "kept"), [(0.4, "12"), (0.5, "1"), (2, "")])
def test_brief_tracks_have_no_rows_and_no_crops(clip, seconds, kept):
    every_row = detect_rows(clip)
    rows = detect_rows(clip, "--min-track", seconds, "--tracks", "tracks.csv", "--crop", "faces")
    assert rows == [row for row in every_row if row["track"] in kept]
    assert [span[1] for span in spans("tracks.csv")] == list(kept)
    assert sorted(map(str, Path().glob("faces/*"))) == [f"faces/a.mp4-{n}.jpg" for n in kept]


def test_a_resumed_run_lists_the_tracks_of_the_videos_that_it_skips(clip):
    words = ".", "--output", "rows.csv", "--tracks", "tracks.csv"
    detect(*words)
    before = spans("tracks.csv")
    save_clip(Path("b.mp4"), [scene(RIGHT)] * 2)
    os.remove("tracks.csv")
    assert detect(*words, "--resume").exit_code == 0
    assert spans("tracks.csv") == [*before, ("./b.mp4", "1", "0.0", "0.04", "2")]


def test_another_file_is_not_replaced(clip):
    Path("notes.csv").write_text("mine")
    with pytest.raises((InputError, OSError), match=r"notes\.csv"):
        detect(clip, "--tracks", "notes.csv")
    assert Path("notes.csv").read_text() == "mine"


def test_a_region_keeps_the_frames_coordinates(clip):
    rows = detect_rows(clip, "--roi", "180,0,140,160")
    assert [(row["frame"], row["track"]) for row in rows] == [("3", "1"), ("4", "1"), ("5", "1")]
    assert centre(rows[0]) == pytest.approx(RIGHT, abs=7)


def test_a_region_outside_the_frames_names_the_video(clip):
    result = detect(clip, "--roi", "400,0,100,100")
    assert result.exit_code == 1 and result.stderr.startswith("vjdetect: a.mp4: no region")
