import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from clips import save_clip, walk
from detecting import DETECT, detect, portrait, read_rows, run_on_disk_of, save_portraits

from vjdetect import InputError
from vjdetect.batch.journal import Journal
from vjdetect.batch.library import Job
from vjdetect.batch.searcher import Searcher
from vjdetect.formats.models import shipped_models
from vjdetect.formats.results import Detection, Outcome, RowFormat

STORED = Path(__file__).parents[1] / "fixtures" / "unfinished-output-1"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def searched(monkeypatch):
    """The names of the files that have been searched."""
    names, search = [], Searcher.search

    def noting(self, jobs):
        names.extend(job.name for job in jobs)
        return search(self, jobs)

    monkeypatch.setattr(Searcher, "search", noting)
    return names


def whole_run(*words, output="whole.csv"):
    Path(output).unlink(missing_ok=True)
    detect(*words, "--output", output)
    return Path(output).read_bytes()


def resumed(*words, output="rows.csv"):
    detect(*words, "--output", output, "--resume")
    return Path(output).read_bytes()


def test_no_face_and_failure_can_be_told_apart():
    save_portraits(Path("photos"), 5)
    result = detect("photos/000.jpg", "photos/004.jpg", "gone.jpg", "--output", "rows.csv")
    rows = read_rows(Path("rows.csv").read_bytes())
    assert (result.exit_code, result.stdout) == (1, "")
    assert [(row["status"], bool(row["x"]), row["error"]) for row in rows] == [
        ("ok", True, ""),
        ("no face", False, ""),
        ("failed", False, "gone.jpg: No such file or directory"),
    ]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("torn", ["rows", ".rows.log"])
def test_a_write_that_stops_at_any_byte_loses_and_doubles_nothing(form, torn, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    row_format = RowFormat(form, video=True, statuses=True, labels=("a",), landmarks=True)
    face = Detection(1, 2, 3, 4, 0.5, label="a", landmarks=((1, 2),) * 5)
    outcomes = [
        Outcome("=a.jpg", (face,)),
        Outcome('b\n"\udce9.jpg', status="failed", error="broken"),
        Outcome("c.mp4", (face._replace(track=1),), frame=0, time=0.0),
        Outcome("c.mp4"),
        Outcome("d.jpg", status="no face"),
    ]
    jobs = [Job(name, name) for name in dict.fromkeys(each.image for each in outcomes)]
    for job in jobs:
        Path(job.path).touch()

    def search(jobs):
        return (each for job in jobs for each in outcomes if each.image == job.name)

    def run():
        with Journal(Path("rows"), row_format, {}, jobs) as journal:
            for outcome in journal.outcomes(jobs, search):
                journal.write(row_format.rows(outcome))
        return Path("rows").read_bytes()

    whole = row_format.header() + b"".join(map(row_format.rows, outcomes))
    assert run() == whole
    content = Path(torn).read_bytes()
    for length in range(0, len(content), 7):
        Path(torn).write_bytes(content[:length])
        assert run() == whole, length


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_carries_on(ending):
    save_portraits(Path("photos"), 150)
    path = Path("rows.csv")
    command = [*DETECT, "photos", "--output", path, "--threads", "2", "--scale-factor", "1.03"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size > 500):
            time.sleep(0.002)
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (-9, 130)
    assert read_rows(path.read_bytes())[-1]["status"] == "unfinished"
    detect(*command[len(DETECT) :], "--resume")
    assert path.read_bytes() == whole_run("photos", "--scale-factor", "1.03")


def test_a_full_disk_leaves_a_file_that_says_so_and_can_be_carried_on():
    whole = whole_run(save_portraits(Path("photos"), 20))
    command = [*DETECT, "photos", "--output", "rows.csv"]
    run = run_on_disk_of(700, command)
    assert (run.returncode, run.stderr) == (1, "vjdetect: rows.csv: File too large\n")
    assert read_rows(Path("rows.csv").read_bytes())[-1]["status"] == "unfinished"
    detect("photos", "--output", "rows.csv", "--resume")
    assert Path("rows.csv").read_bytes() == whole


@pytest.mark.parametrize("threads", [1, 2])
def test_resuming_searches_only_what_changed_and_ends_as_a_fresh_run(searched, threads):
    save_portraits(Path("photos"), 6)
    Path("photos/002.jpg").write_bytes(b"")
    whole_run("photos", output="rows.csv")
    shutil.copy2("photos/001.jpg", "photos/004.jpg")
    os.remove("photos/003.jpg")
    for name in ("000-new.jpg", "002.jpg"):
        portrait().save(f"photos/{name}")
    searched.clear()
    rows = resumed("photos", "--threads", threads)
    assert sorted(searched) == ["photos/000-new.jpg", "photos/002.jpg", "photos/004.jpg"]
    assert rows == whole_run("photos") and not list(Path().glob("*.old-*"))


def test_a_change_that_keeps_the_size_and_the_time_is_seen():
    portrait().save("a.bmp")
    before, stat = whole_run("a.bmp", output="rows.csv"), os.stat("a.bmp")
    portrait().point(lambda _: 0).save("a.bmp")
    os.utime("a.bmp", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert resumed("a.bmp") == whole_run("a.bmp") != before


def test_videos_are_added_kept_and_searched_again(searched):
    whole_run(save_portraits(Path("photos"), 1), output="rows.csv")
    for frames in (3, 5):
        clip = save_clip(Path("photos/0.mp4"), walk(frames))
        searched.clear()
        rows = resumed("photos")
        assert resumed("photos") == rows and searched == [str(clip)]
        assert rows == whole_run("photos")


def test_paths_that_are_spelt_another_way_need_no_search(searched):
    whole_run(save_portraits(Path("photos"), 2), "--crop", "faces", output="rows.csv")
    os.symlink("photos", "link")
    searched.clear()
    rows = resumed("./link/", "--crop", "photos/../faces")
    assert not searched and rows == whole_run("./link/")


def test_the_same_names_in_another_folder_are_other_files(monkeypatch):
    for day in ("one", "two"):
        save_portraits(Path(day, "photos"), 2)
    shutil.copy("two/photos/001.jpg", "two/photos/000.jpg")
    monkeypatch.chdir("one")
    before = whole_run("photos", output="../rows.csv")
    monkeypatch.chdir("../two")
    assert resumed("photos", output="../rows.csv") == whole_run("photos") != before
    assert Path("../rows.old-1.csv").read_bytes() == before


def test_rows_that_were_edited_by_hand_are_kept_in_a_copy():
    whole = whole_run(save_portraits(Path("photos"), 3), output="rows.csv")
    edited = whole.replace(whole.splitlines(keepends=True)[2], b"")
    Path("rows.csv").write_bytes(edited)
    assert "rows.old-1.csv" in detect("photos", "--output", "rows.csv", "--resume").stderr
    assert (Path("rows.csv").read_bytes(), Path("rows.old-1.csv").read_bytes()) == (whole, edited)


def restore_version_1(output, **changes):
    shutil.copytree(STORED, ".", copy_function=shutil.copyfile, dirs_exist_ok=True)
    record = Path(f".{output}.settings")
    settings = json.loads(record.read_text())
    moved = {"crop": settings["crop"] and os.path.abspath("faces")}
    record.write_text(json.dumps(settings | moved | changes))


@pytest.mark.parametrize(
    ("output", "words", "changes"),
    [
        ("rows.csv", "--crop faces", {}),
        ("rows.csv", "--crop faces --model cascade", {}),
        ("rows.csv", "--crop faces --model fast", {"model": "f162e2579279"}),
        ("rows.csv", "--crop faces --model accurate", {"model": "2075c9c6fffc"}),
        ("rows.jsonl", "--model paper --min-size 30", {}),
    ],
)
def test_an_unfinished_output_of_version_1_resumes(output, words, changes):
    restore_version_1(output, **changes)
    notice = detect("photos", *words.split(), "--output", output, "--resume").stderr
    kept, crops = output.replace(".", ".old-1."), sorted(os.listdir("faces"))
    assert f"an earlier version of vjdetect wrote it; the earlier rows are kept in {kept}" in notice
    assert Path(kept).read_bytes() == (STORED / output).read_bytes()
    fresh = whole_run("photos", *words.replace("faces", "fresh").split(), output=f"a{output}")
    assert Path(output).read_bytes() == fresh
    assert "--crop" not in words or crops == sorted(os.listdir("fresh"))


@pytest.mark.parametrize(
    ("words", "changes", "cause"),
    [
        ("--model paper --threshold 0.7", {}, r"--threshold was unset and is 0\.7$"),
        ("", {}, "--model was paper and is default$"),
        ("", {"model": "0123456789ab"}, "--model was a file and is default$"),
    ],
)
def test_an_output_of_version_1_refuses_other_options(words, changes, cause):
    restore_version_1("rows.jsonl", **changes)
    with pytest.raises(InputError, match=cause):
        resumed("photos", "--min-size", 30, *words.split(), output="rows.jsonl")
    assert Path("rows.jsonl").read_bytes() == (STORED / "rows.jsonl").read_bytes()


@pytest.mark.parametrize(("age", "count"), [(0, 1), (3600, 2)])
def test_a_crop_of_version_1_without_a_row_is_replaced_only_if_that_run_made_it(age, count):
    restore_version_1("rows.csv")
    crop = shutil.copyfile("faces/000.jpg-1.jpg", "faces/005.jpg-1.jpg")
    os.utime(crop, (saved := os.path.getmtime(crop) - age, saved))
    resumed("photos", "--crop", "faces")
    assert len(list(Path("faces").glob("005.*"))) == count


def test_crops_of_version_1_are_replaced_even_after_a_second_stop(monkeypatch):
    restore_version_1("rows.csv")
    with monkeypatch.context() as patch:
        patch.setattr(Searcher, "search", lambda *_: signal.raise_signal(signal.SIGINT))
        resumed("photos", "--crop", "faces", "--threads", 1)
    assert [row["status"] for row in read_rows(Path("rows.csv").read_bytes())] == ["unfinished"]
    resumed("photos", "--crop", "faces")
    detect("photos", "--crop", "fresh")
    assert sorted(os.listdir("faces")) == sorted(os.listdir("fresh"))


def test_a_shipped_model_that_a_release_replaced_searches_anew(searched):
    whole = whole_run(save_portraits(Path("photos"), 2), output="rows.csv")
    record = Path(".rows.csv.settings")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"model_digests": ["earlier"]}))
    assert resumed("photos") == whole and len(searched) == 4


def test_a_model_file_is_known_by_its_content(searched):
    whole_run(save_portraits(Path("photos"), 1), "--model", "paper", output="rows.csv")
    shutil.copyfile(shipped_models()["paper"], "own.json")
    resumed("photos", "--model", "own.json")
    assert len(searched) == 1
    Path("own.json").write_bytes(Path("own.json").read_bytes() + b"\n")
    with pytest.raises(InputError, match=r"--model own\.json has changed"):
        resumed("photos", "--model", "own.json")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("photos", "exists; carry on with --resume"),
        ("photos --resume --min-size 30", "--min-size was unset and is 30"),
        ("photos --resume --format jsonl", "--format was csv"),
        ("photos --resume --model paper", "--model was default and is paper$"),
        ("photos --resume --angles -30,0", "--angles was unset and is -30,0$"),
        ("photos --resume --largest", "--largest was unset and is set$"),
    ],
)
def test_an_output_is_left_alone_by_another_run(words, cause):
    before = whole_run(save_portraits(Path("photos"), 2))
    with pytest.raises(InputError, match=cause):
        detect(*words.split(), "--output", "whole.csv")
    assert Path("whole.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
@pytest.mark.parametrize("content", [b"image,x\na.jpg,1\n", b'{"image": "a.jpg"}\n', b"notes"])
def test_resume_does_not_take_over_somebodys_file(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match="cannot resume"):
        detect(save_portraits(Path("photos"), 1), "--output", name, "--resume")
    assert Path(name).read_bytes() == content


def test_a_run_that_never_got_going_is_not_in_the_way():
    with pytest.raises(InputError):
        detect(save_portraits(Path("photos"), 1), "--output", "rows.csv", "--scheduler", "odd://x")
    assert detect("photos", "--output", "rows.csv", "--min-size", 30).exit_code == 0


def test_two_runs_cannot_write_one_file():
    arguments = Path("rows.csv"), RowFormat(statuses=True), {}, []
    with Journal(*arguments), pytest.raises(InputError, match="another run"):
        Journal(*arguments)
