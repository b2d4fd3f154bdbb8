"""Pictures that come from standard input, a pipe or a web server."""

import os
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from detecting import ASTRONAUT, DETECT, detect, detect_rows, portrait, read_rows


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The host and port of a web server for the test's folder."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def named(name, rows):
    return [row | {"image": name} for row in rows]


def test_standard_input_gives_the_rows_of_the_file():
    command = [*DETECT, "-", "--format", "csv", "--crop", "out", "--draw", "out"]
    run = subprocess.run(command, input=ASTRONAUT.read_bytes(), capture_output=True, check=True)
    assert read_rows(run.stdout) == named("-", detect_rows(ASTRONAUT))
    assert sorted(os.listdir("out")) == ["stdin.jpg", "stdin.jpg-1.jpg"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "tif", "bmp", "ppm", "avif"])
def test_a_named_pipe_takes_every_format(suffix):
    portrait().save(file := Path(f"a.{suffix}"))
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=(file.read_bytes(),)).start()
    assert detect_rows("pipe") == named("pipe", detect_rows(file)) != []


def test_addresses_among_files_keep_their_order_and_hide_passwords(site):
    portrait().save("a.png")
    addresses = [f"http://me:secret@{site}/{name}" for name in ("a.png", "gone.png")]
    result = detect(*addresses, "a.png", "--output", "rows.csv", "--crop", "out")
    served, missing, local = read_rows(Path("rows.csv").read_bytes())
    assert named("a.png", [served]) == [local] and "404" in missing["error"]
    assert result.exit_code == 1 and len(os.listdir("out")) == 2
    written = (path.read_bytes() + bytes(path) for path in Path().rglob("*.*") if path.is_file())
    assert b"secret" not in b"".join(written) + result.stderr_bytes


def test_another_picture_at_the_same_address_destroys_no_crop(site):
    for picture in (portrait(), portrait(), portrait().resize((200, 200))):
        picture.save("now.jpg")
        assert detect(f"http://{site}/now.jpg", "--crop", "out").exit_code == 0
    assert len(os.listdir("out")) == 2
