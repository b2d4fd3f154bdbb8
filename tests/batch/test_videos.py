import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import RATE, decoded, save_clip, scene, sound_packets, walk
from detecting import DETECT, centre, detect, detect_rows, portrait, read_rows, run_on_disk_of
from PIL import Image

from vjdetect.video.frames import Converter
from vjdetect.video.reader import VideoReader


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_follows_the_walk(rows, frames):
    assert [int(row["frame"]) for row in rows] == list(frames)
    assert {row["track"] for row in rows} == {"1"}
    for row in rows:
        assert centre(row) == pytest.approx((60 + 3 * int(row["frame"]), 80), abs=7)


def assert_boxes_are_drawn(path, rows):
    """The lower edge of each row's box is green in the video as it is shown."""
    with VideoReader(path) as video:
        shown = [Converter("rgb24")(frame).astype(int) for frame in video.frames()]
    for row in rows:
        x, bottom = round(centre(row)[0]), round(float(row["y"]) + float(row["height"]))
        edge = shown[int(row["frame"])][bottom - 2 : bottom + 3, x - 8 : x + 8].mean(1)
        assert (edge[:, 1] - edge[:, [0, 2]].max(1)).max() > 40


@pytest.mark.parametrize(
    ("name", "drawn", "settings"),
    [
        ("a.mp4", "a.mp4", {}),
        ("a.MOV", "a.MOV", {"layout": "yuv420p10le"}),
        ("a.mkv", "a.mkv", {"codec": "ffv1", "layout": "bgr0", "sound": "flac"}),
        ("a.webm", "a.webm", {"codec": "libvpx", "sound": "libopus"}),
        ("a.avi", "a.avi.mkv", {"codec": "mjpeg", "layout": "yuvj422p", "sound": "pcm_s16le"}),
        ("a.avi", "a.avi.mkv", {}),
        ("a.ts", "a.ts.mkv", {"sound": "aac"}),
        ("a.mpg", "a.mpg.mkv", {"codec": "mpeg2video", "sound": "mp2"}),
        ("a.flv", "a.flv.mkv", {"sound": "aac"}),
        ("a.h264", "a.h264.mkv", {}),
    ],
)
def test_each_kind_of_file_is_tracked_and_drawn(name, drawn, settings):
    rows = detect_rows(save_clip(Path(name), walk(12), **settings), "--draw", "drawn")
    assert list(rows[0])[6:] == ["frame", "time", "track"]
    assert_follows_the_walk(rows, range(12))
    assert np.diff([float(row["time"]) for row in rows]) == pytest.approx(1 / RATE, abs=0.002)
    assert_boxes_are_drawn(f"drawn/{drawn}", rows)
    assert detect_rows(name, "--draw", "drawn", "--threads", 1) == rows


@pytest.mark.parametrize(
    ("rotation", "mirror"), [(90, False), (180, False), (-90, False), (90, True)]
)
def test_a_turned_video_is_searched_upright_and_stays_turned(rotation, mirror):
    stored = [np.rot90(f[:, ::-1] if mirror else f, -rotation // 90) for f in walk(6)]
    clip = save_clip(Path("phone.mp4"), stored, rotation=rotation, mirror=mirror)
    rows = detect_rows(clip, "--draw", "drawn")
    assert_follows_the_walk(rows, range(6))
    assert decoded("drawn/phone.mp4")[0].rotation == decoded(clip)[0].rotation
    assert_boxes_are_drawn("drawn/phone.mp4", rows)


def test_wide_pixels_and_odd_sizes():
    squeezed = [np.asarray(Image.fromarray(f[:159]).resize((161, 159))) for f in walk(6)]
    clip = save_clip(Path("dv.mp4"), squeezed, aspect=Fraction(2), layout="yuv444p")
    rows = detect_rows(clip, "--draw", "drawn")
    assert_follows_the_walk(rows, range(6))
    assert_boxes_are_drawn("drawn/dv.mp4", rows)
    first = decoded("drawn/dv.mp4")[0]  # Ordinary players show nothing but 4:2:0.
    assert (first.format.name, first.width, first.height) == ("yuv420p", 162, 160)


def test_uneven_times_sound_and_colours_are_kept():
    times = [0, 40, 50, 130, 135, 200, 300, 310, 350, 360]
    clip = save_clip(Path("a.mp4"), walk(10), times=times, sound="aac")
    rows = detect_rows(clip, "--draw", "drawn")
    before, after = decoded(clip), decoded("drawn/a.mp4")
    assert [round(1000 * float(row["time"])) for row in rows] == times
    assert [round(1000 * frame.time) for frame in after] == times
    assert sound_packets("drawn/a.mp4") == sound_packets(clip)
    # The box is drawn left of these columns.
    first = [each[0].to_ndarray(format="rgb24")[:, 120:].astype(int) for each in (before, after)]
    assert np.abs(first[0] - first[1]).mean() < 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_an_excerpt_keeps_the_files_frame_numbers(name):
    clip = save_clip(Path(name), walk(50), sound="mp2")
    times = [float(row["time"]) for row in detect_rows(clip)]
    start, end = times[25] - 0.01, times[40] - 0.01
    rows = detect_rows(clip, "--start", start, "--end", f"0:{end}", "--every", 2, "--draw", "drawn")
    assert_follows_the_walk(rows, range(25, 40, 2))
    [drawn] = Path("drawn").iterdir()
    assert [f.time for f in decoded(drawn)] == pytest.approx(np.arange(15) / RATE, abs=0.03)
    heard = [time for time, _ in sound_packets(drawn)]
    assert (heard[0], heard[-1]) == pytest.approx((0, 0.6), abs=0.05)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("into_packet", [0, 20])
def test_a_cut_off_video_gives_the_frames_it_has_and_fails(name, into_packet):
    clip = save_clip(Path(name), walk(40))
    with av.open(name) as container:
        cut = [packet.pos for packet in container.demux()][20]
    os.truncate(clip, cut + into_packet)
    result = detect(clip, "--output", "rows.csv", "--draw", "drawn")
    *rows, last = read_rows(Path("rows.csv").read_bytes())
    assert result.exit_code == 1 and last["status"] == "failed"
    assert result.stderr.count("\n") == 1 and f"{name}: cut off" in result.stderr
    assert_follows_the_walk(rows[:20], range(20))
    assert len(decoded(next(Path("drawn").iterdir()))) >= 20


def test_photos_and_videos_share_a_run_and_a_cut_run_carries_on():
    save_clip(Path("b.mp4"), walk(8))
    save_clip(Path("c.mp4"), [scene()] * 3)
    Path("d.mp4").write_text("no video")
    portrait().save("a.jpg")
    words = ".", "--output", "rows.csv", "--crop", "faces"
    assert detect(*words).stderr == "vjdetect: ./d.mp4: not a video, or cut off\n"
    whole = Path("rows.csv").read_bytes()
    assert [(row["image"], row["frame"], row["status"]) for row in read_rows(whole)] == [
        ("./a.jpg", "", "ok"),
        *[("./b.mp4", str(frame), "ok") for frame in range(8)],
        ("./c.mp4", "", "no face"),
        ("./d.mp4", "", "failed"),
    ]
    assert sorted(os.listdir("faces")) == ["a.jpg-1.jpg", "b.mp4-1.jpg"]
    os.truncate("rows.csv", len(whole) // 2)
    detect(*words, "--resume")
    assert Path("rows.csv").read_bytes() == whole


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.wmv", "wmv2", "wmav2"),
        ("a.mpg", "mpeg2video", "pcm_s16be"),
        ("a.avi", "mpeg4", "pcm_alaw"),
        ("a.mov", "mpeg4", "pcm_mulaw"),
        ("a.avi", "mpeg4", "adpcm_ima_wav"),
        ("a.mov", "mpeg4", "adpcm_ima_qt"),
    ],
)
def test_sound_that_cannot_be_copied_is_encoded_anew(name, codec, sound):
    rows = detect_rows(save_clip(Path(name), walk(12), codec=codec, sound=sound), "--draw", "drawn")
    assert_follows_the_walk(rows, range(12))
    with av.open(str(next(Path("drawn").iterdir()))) as drawn:
        assert drawn.streams.audio[0].codec_context.name == "aac"
        heard = np.concatenate([frame.to_ndarray()[0] for frame in drawn.decode(audio=0)])
    assert len(heard) / 48000 == pytest.approx(12 / RATE, abs=0.1)
    pitch = np.abs(np.fft.rfft(heard)).argmax() / len(heard)
    assert pitch == pytest.approx(1 / (40 * np.pi), rel=0.02)


def test_a_copy_that_cannot_be_made_costs_no_rows_and_no_other_file():
    wide = [scene((60, 80), size=(16400, 128))] * 2  # H.264 ends at 16,384 pixels.
    clips = save_clip(Path("a.mkv"), wide, codec="ffv1"), save_clip(Path("b.mp4"), walk(3))
    result = detect(*clips, "--draw", "drawn", "--format", "csv", "--min-size", 40)
    assert result.exit_code == 1
    assert result.stderr.startswith("vjdetect: a.mkv: its drawn copy cannot be made")
    assert [row["image"] for row in read_rows(result.stdout_bytes)] == ["a.mkv"] * 2 + ["b.mp4"] * 3
    assert os.listdir("drawn") == ["b.mp4"]


def test_frames_that_change_shape_are_searched_in_their_own():
    upright = [scene((80, 200 + 3 * number), size=(160, 320)) for number in range(6)]
    halves = save_clip(Path("1.h264"), walk(6)), save_clip(Path("2.h264"), upright)
    Path("a.h264").write_bytes(b"".join(half.read_bytes() for half in halves))
    rows = detect_rows("a.h264", "--draw", "drawn")
    assert_follows_the_walk(rows[:6], range(6))
    path = [(80, 200 + 3 * number) for number in range(6)]
    np.testing.assert_allclose([centre(row) for row in rows[6:]], path, atol=7)
    assert [(f.width, f.height) for f in decoded("drawn/a.h264.mkv")] == [(320, 160)] * 12


@pytest.mark.parametrize("every", [1, 3, 4, 10])
def test_every_searched_frame_of_a_walk_has_its_row(every):
    rows = detect_rows(save_clip(Path("a.mp4"), walk(40)), "--every", every)
    assert_follows_the_walk(rows, range(0, 40, every))


def test_a_drawn_webm_with_vorbis_sound_is_replaced_by_the_next():
    clip = save_clip(Path("a.webm"), walk(3), codec="libvpx", sound="vorbis")
    assert detect_rows(clip, "--draw", "drawn") == detect_rows(clip, "--draw", "drawn")
    assert os.listdir("drawn") == ["a.webm"]
    assert len(sound_packets("drawn/a.webm")) == len(sound_packets(clip))


def test_a_real_face_has_no_second_track_on_its_mouth(shared_data):
    rows = detect_rows(shared_data / "video" / "hamilton.mp4", "--start", 8.3, "--end", 9.3)
    boxes = np.array([[float(row[name]) for name in ("x", "y", "width", "height")] for row in rows])
    assert "240" in {row["frame"] for row in rows}
    for row, box in zip(rows, boxes, strict=True):
        others = [other is not row and other["frame"] == row["frame"] for other in rows]
        assert (
            not (abs(boxes[others, :2] + boxes[others, 2:] / 2 - centre(row)) < box[2:] / 2)
            .all(1)
            .any()
        )


def test_a_real_face_that_races_past_keeps_its_number(shared_data):
    rows = detect_rows(shared_data / "video" / "bikes.mp4", "--start", 1.22, "--end", 1.62)
    assert [int(row["frame"]) for row in rows if row["track"] == "1"] == list(range(31, 41))


def test_a_small_real_face_keeps_its_number_when_its_box_wavers(shared_data):
    rows = detect_rows(shared_data / "video" / "bikes.mp4", "--start", 4.6, "--end", 5.2)
    assert len(rows) >= 12 and {row["track"] for row in rows} == {"1"}


def test_a_full_disk_leaves_no_video():
    command = [*DETECT, save_clip(Path("a.mp4"), walk(20)), "--draw", "drawn"]
    run = run_on_disk_of(2000, command)
    assert run.returncode == 1 and run.stderr.count("\n") == 1
    assert run.stderr.endswith("drawn/a.mp4: File too large\n")
    assert os.listdir("drawn") == []


def test_tags_that_are_not_utf_8_do_no_harm():
    path = save_clip(Path("a.mp4"), walk(4))
    content = path.read_bytes()
    assert b"VideoHandler" in content
    path.write_bytes(content.replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert_follows_the_walk(detect_rows("a.mp4", "--draw", "drawn"), range(4))
