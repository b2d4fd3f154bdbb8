import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from clips import decoded, save_clip, scene, walk
from detecting import DETECT, centre, detect, detect_rows, read_rows
from servers import LOGIN, jpeg, media_server, publishing, wait_until, web_server

from vjdetect import InputError
from vjdetect.video.addresses import Address
from vjdetect.video.live import CatchUp
from vjdetect.video.reader import VideoReader

LEFT, RIGHT = (60, 80), (250, 80)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def mediamtx(tmp_path_factory):
    if not shutil.which("mediamtx"):
        pytest.skip("RTSP and HLS are tested against mediamtx, which is not installed")
    with media_server(tmp_path_factory.mktemp("server")) as hosts:
        yield hosts


def without_names(rows):
    return [row | {"image": ""} for row in rows]


def assert_no_password(*texts):
    """It is in none of the texts, and in the name or the content of no file."""
    files = [path for path in Path().rglob("*") if path.is_file()]
    for content in (*texts, *map(bytes, files), *map(Path.read_bytes, files)):
        assert b"s3cr" not in content


@contextmanager
def running(*words, **pipes):
    with subprocess.Popen([*DETECT, *words], stderr=subprocess.PIPE, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def has_row(path, at):
    """Whether a file that is still being written has a row for a face at that place."""
    rows = read_rows(path.read_bytes()) if path.exists() else []
    return any(
        row["status"] == "ok" and centre(row) == pytest.approx(at, abs=7) for row in rows[:-1]
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.ts"])
def test_a_video_on_a_web_server_or_in_a_pipe_gives_the_rows_of_its_file(name):
    clip = save_clip(Path(name), walk(12), sound="aac")  # The MOV has its index at the end.
    expected = without_names(detect_rows(clip))
    with web_server(".") as host:
        rows = detect_rows(f"http://{host}/{name}", "--draw", "drawn")
    assert without_names(rows) == expected and rows[0]["image"] == f"http://{host}/{name}"
    assert len(decoded(next(Path("drawn").iterdir()))) == 12
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[clip.read_bytes()]).start()
    assert without_names(detect_rows("pipe")) == expected


def test_rows_of_standard_input_come_before_it_ends():
    path = Path("rows.csv")
    with running("-", "--output", path, "--crop", "faces", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"".join(map(jpeg, walk(30))))
        process.stdin.flush()
        wait_until(lambda: has_row(path, LEFT))
        assert process.communicate(timeout=60)[1] == b"" and process.returncode == 0
    assert [int(row["frame"]) for row in read_rows(path.read_bytes())] == list(range(30))
    assert os.listdir("faces") == ["stdin.mp4-1.jpg"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https_needs_a_certificate_that_is_trusted(monkeypatch):
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout site.pem -out site.pem"
    )
    subprocess.run(request.split(), check=True, capture_output=True)
    save_clip(Path("a.mkv"), walk(3))
    with web_server(".", certificate="site.pem") as host:
        with pytest.raises(InputError, match="certificate verify failed"):
            detect(f"https://{host}/a.mkv")
        monkeypatch.setenv("SSL_CERT_FILE", "site.pem")
        assert len(detect_rows(f"https://{host}/a.mkv")) == 3


def test_a_camera_that_drops_the_line_is_tried_again_and_then_given_up():
    visits = [[scene(LEFT)] * 20, [scene(RIGHT, seed=1)] * 20]
    words = "--output", "rows.csv", "--tracks", "tracks.csv", "--draw", "drawn", "--crop", "faces"
    with web_server(".", visits) as host:
        result = detect(f"http://{LOGIN}{host}/camera?token=s3cret", "--reconnect", 1, *words)
    name = f"http://guard:***@{host}/camera?token=***"
    assert result.exit_code == 1
    assert result.stderr.replace(f"vjdetect: {name}: ", "").splitlines() == [
        "the stream stopped; trying again for 1 s",
        "connected again",
        "the stream stopped; trying again for 1 s",
        "the server answered 503 Service Unavailable; gave up after 1 s",
    ]
    *rows, last = read_rows(Path("rows.csv").read_bytes())
    assert (last["image"], last["status"]) == (name, "failed")
    assert (np.diff([float(row["time"]) for row in rows]) >= 0).all()
    np.testing.assert_allclose([centre(rows[0]), centre(rows[-1])], [LEFT, RIGHT], atol=7)
    assert [row["track"] for row in read_rows(Path("tracks.csv").read_bytes())] == ["1", "2"]
    assert len(os.listdir("faces")) == 2
    assert len(decoded(next(Path("drawn").iterdir()))) == len(rows)
    assert_no_password(result.stderr_bytes)


@pytest.mark.parametrize(("seconds_to_decode", "drops"), [(0.035, False), (0.1, True)])
def test_a_slow_decoder_skips_to_a_key_frame_and_does_not_fall_behind(seconds_to_decode, drops):
    clip = save_clip(Path("a.mkv"), [scene(size=(32, 32))] * 200)
    now, lags = 0.0, []
    catch_up = CatchUp(1 / 25, clock=lambda: now)
    with VideoReader(str(clip)) as video:
        for frame in video.decode(select=catch_up):
            now += seconds_to_decode
            lags.append(now - frame.time)
    assert video.damage is None and max(lags) < 1.6
    assert bool(catch_up.dropped) == drops and len(lags) + catch_up.dropped == 200


def test_a_live_source_is_refused_among_other_inputs():
    with web_server(".", [repeat(scene(LEFT), 200)]) as host:
        result = detect(f"http://{LOGIN}{host}/camera", save_clip(Path("a.mp4"), walk(2)))
    assert result.exit_code == 1 and "is live and has no end" in result.stderr
    assert result.stdout.count("a.mp4") == 2


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://{}/nothing.mp4", "404"),
        ("http://guard:s3cr@{}/camera", "the user name or the password is wrong"),
        ("http://{}/notes.txt", "not a video"),
        ("http://guard:a@{0}/s3cr@{0}/camera", "not clear where the password ends"),
        ("ftp://guard:s3cr@{}/a.mp4", "must begin with rtsp://"),
    ],
)
def test_a_wrong_address_ends_in_one_line(address, cause):
    Path("notes.txt").write_text("Nothing to see.\n" * 20)
    with web_server(".") as host:
        try:
            line = detect(address.format(host)).stderr
        except InputError as error:
            line = str(error)
    assert host in line and cause in line and "s3cr" not in line


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_server_that_is_silent_or_gone_is_reported(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"{scheme}://{LOGIN}127.0.0.1:{silent.getsockname()[1]}/camera"
        result = detect(address, save_clip(Path("a.mp4"), walk(2)), "--timeout", 0.3)
    assert result.exit_code == 1 and result.stderr.endswith("/camera: no answer in 0.3 s\n")
    assert detect(address, "a.mp4").stderr.endswith("/camera: Connection refused\n")
    assert_no_password(result.stdout_bytes, result.stderr_bytes)


def test_an_rtsp_camera_is_followed_through_a_restart(mediamtx):
    address, path = f"rtsp://{mediamtx[0]}/door", Path("rows.csv")
    words = address.replace("//", "//" + LOGIN), "--output", path, "--draw", "d", "--crop", "c"
    with ExitStack() as stack:
        with publishing(address, scene(LEFT)):
            process = stack.enter_context(running(*words))
            wait_until(lambda: has_row(path, LEFT))
        with publishing(address, scene(RIGHT, seed=1)):
            wait_until(lambda: has_row(path, RIGHT))
            process.send_signal(signal.SIGTERM)
            messages = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert b"trying again" in messages and b"connected again" in messages
    rows = read_rows(path.read_bytes())
    assert {row["track"] for row in rows} == {"1", "2"} and len(os.listdir("c")) == 2
    assert len(decoded(next(Path("d").iterdir()))) == len(rows)
    assert_no_password(messages)


def test_a_live_playlist_is_read_until_the_end_that_was_asked_for(mediamtx):
    with publishing(f"rtsp://{mediamtx[0]}/yard", scene(LEFT)):
        rows = detect_rows(f"http://{LOGIN}{mediamtx[1]}/yard/index.m3u8", "--end", 0.6)
    assert rows and {row["track"] for row in rows} == {"1"}
    assert max(float(row["time"]) for row in rows) < 0.6


def test_rtsp_with_a_wrong_password_says_so(mediamtx):
    result = detect(f"rtsp://guard:s3cr@{mediamtx[0]}/door", save_clip(Path("a.mp4"), walk(1)))
    assert result.stderr.endswith("/door: the user name or the password is wrong\n")
    assert_no_password(result.stdout_bytes, result.stderr_bytes)


@pytest.mark.parametrize(
    ("typed", "password", "shown"),
    [
        ("rtsp://me:a%40b@cam:554/one", "a@b", "rtsp://me:***@cam:554/one"),
        ("rtsp://me:a@b@cam/one", "a@b", "rtsp://me:***@cam/one"),
        ("rtsp://me:a/b?c@cam/one", "a/b?c", "rtsp://me:***@cam/one"),
        ("http://[::1]:80/me@2x.mp4", "", "http://[::1]:80/me@2x.mp4"),
        ("http://cam/video?user=me&pwd=a&size=2", "", "http://cam/video?user=me&pwd=***&size=2"),
        ("rtsp://cam/user=me_password=a_channel=1", "", "rtsp://cam/user=me_password=***"),
    ],
)
def test_a_password_is_read_as_people_type_it_and_is_hidden(typed, password, shown):
    address = Address.parse(typed)
    assert (address.password, address.shown) == (password, shown)
