import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest
from clips import save_clip, scene, walk
from detecting import DETECT, centre, detect, detect_rows, read_rows
from PIL import ImageGrab

from vjdetect import InputError
from vjdetect.video.camera import Camera
from vjdetect.video.live import NewestFrames
from vjdetect.video.window import Window

HEADLESS = bool(re.search(r"GUI:\s+NONE", cv2.getBuildInformation()))


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    """A face that sits still for two minutes, at two frames a second."""
    path = tmp_path_factory.mktemp("camera") / "still.mp4"
    frames = [scene((100, 90), size=(240, 160))] * 240
    return save_clip(path, frames, codec="mpeg4", times=list(range(0, 120_000, 500)))


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("the window is tested with Xvfb and xdotool, which are not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_a_slow_reader_gets_the_newest_frame_and_not_a_backlog(tmp_path):
    camera = Camera(str(save_clip(tmp_path / "a.mp4", walk(6))), "a.mp4")
    with NewestFrames(camera.frames(), threading.Event()) as newest:
        newest._thread.join()
        assert [frame.number for frame in newest] == [5]


def test_rows_stream_without_a_window(tmp_path):
    rows = detect_rows(
        "--webcam", save_clip(tmp_path / "a.mp4", walk(25)), "--no-show", "--end", 0.8
    )
    assert rows and all(float(row["time"]) <= 0.8 for row in rows)
    assert centre(rows[-1]) == pytest.approx((60 + 3 * int(rows[-1]["frame"]), 80), abs=12)


def test_ctrl_c_is_a_normal_end(long_clip, tmp_path):
    path = tmp_path / "rows.csv"
    command = [*DETECT, "--webcam", long_clip, "--no-show", "--output", path]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (path.exists() and b",ok," in path.read_bytes()):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == 0
    assert {row["status"] for row in read_rows(path.read_bytes())} == {"ok"}


@pytest.mark.skipif(HEADLESS, reason="this OpenCV has no windows; the dev extra's has")
def test_the_window_shows_the_face_boxed_and_q_ends_it(long_clip, display):
    environment = os.environ | {"DISPLAY": display}
    command = [*DETECT, "--webcam", long_clip, "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        try:
            row = read_rows(b"".join(process.stdout.readline() for _ in range(4)))[-1]
            find = ["xdotool", "search", "--onlyvisible", "--name", "^vjdetect$"]
            place = subprocess.check_output(
                [*find, "getwindowgeometry", "--shell"], env=environment
            )
            left, top = (int(line[2:]) for line in place.split()[1:3])
            screen = np.asarray(ImageGrab.grab(xdisplay=display))[top:, left:]
            press = ["xdotool", "mousemove", str(left + 50), str(top + 50), "key", "q"]
            subprocess.run(press, env=environment, check=True)
            assert process.wait(30) == 0
        finally:
            watchdog.cancel()
            process.kill()
    green = (screen[..., 1] > 200) & (screen[..., [0, 2]] < 60).all(2)
    assert green[:28, :200].sum() > 30  # The frame rate.
    assert green[60:].sum(1).max() == pytest.approx(float(row["width"]), abs=4)
    assert np.argwhere(green[60:])[:, 1].mean() == pytest.approx(centre(row)[0], abs=4)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_says_what_to_do(long_clip, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    cause = "headless" if HEADLESS else "no display"
    with pytest.raises(InputError, match=f"{cause}.*add --no-show"):
        detect("--webcam", long_clip)


def test_a_window_whose_toolkit_lacks_a_property_stays_open_until_it_is_closed(monkeypatch):
    """The answers are those of macOS, which cannot be had here."""
    answers = {cv2.WND_PROP_AUTOSIZE: -1, cv2.WND_PROP_VISIBLE: 1}
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(cv2, "getWindowProperty", lambda _, name: answers[name])
    for name in "namedWindow", "imshow", "waitKey":
        monkeypatch.setattr(cv2, name, lambda *_: -1)
    window = Window()
    assert window.show(scene(), []) and window.show(scene(), [])
    answers[cv2.WND_PROP_VISIBLE] = -1
    assert not window.show(scene(), [])


def test_video_files_need_no_opencv_and_the_webcam_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    clip = save_clip(tmp_path / "a.mp4", walk(2))
    assert len(detect_rows(clip, "--draw", tmp_path / "drawn")) == 2
    with pytest.raises(InputError, match="pip install opencv-python"):
        detect("--webcam", clip)


def test_no_camera_says_what_to_do(capfd):
    with pytest.raises(InputError, match="camera 63: connect a camera"):
        detect("--webcam", 63)
    assert capfd.readouterr().err == ""
