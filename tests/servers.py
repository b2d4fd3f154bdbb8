"""Servers on the loopback address: a web server that acts as a camera, and MediaMTX."""

import base64
import io
import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import av
from clips import RATE
from PIL import Image

USER, PASSWORD = "guard", "s3cr@tw&rd"
LOGIN = f"{USER}:{PASSWORD}@"


def wait_until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def web_server(folder, visits=(), certificate=None):
    """Serves a folder, and Motion JPEG at /camera, which asks for the password. Gives host:port.

    visits: for each connection to the camera, the frames that it gets before the line is dropped.
    """
    visits = iter(visits)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def log_message(self, *_):
            pass

        def do_GET(self):
            login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
            if not self.path.startswith("/camera"):
                super().do_GET()
            elif self.headers["Authorization"] != f"Basic {login}":
                self.answer(401, "WWW-Authenticate", 'Basic realm="camera"')
            elif (frames := next(visits, None)) is None:
                self.send_error(503)
            else:
                self.answer(200, "Content-Type", "multipart/x-mixed-replace; boundary=frame")
                with suppress(ConnectionError):
                    for frame in frames:
                        self.send_frame(frame)

        def answer(self, code, *header):
            self.send_response(code)
            self.send_header(*header)
            self.end_headers()

        def send_frame(self, frame):
            content = jpeg(frame)
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            self.wfile.write(head % len(content) + content + b"\r\n")
            time.sleep(1 / RATE)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def jpeg(frame):
    content = io.BytesIO()
    Image.fromarray(frame).save(content, "JPEG", quality=90)
    return content.getvalue()


@contextmanager
def media_server(folder):
    """MediaMTX, which lets anyone publish and asks readers for the password.

    Gives host:port for RTSP and for HLS.
    """
    ports = free_port(), free_port()
    rtsp, hls = (f"127.0.0.1:{port}" for port in ports)
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ]
    settings = {
        "rtspAddress": rtsp,
        "rtspTransports": ["tcp"],
        "hlsAddress": hls,
        "hlsVariant": "mpegts",
        "authInternalUsers": users,
        "paths": {"all_others": {}},
    } | dict.fromkeys(("rtmp", "webrtc", "srt"), False)
    (path := folder / "mediamtx.yml").write_text(json.dumps(settings))

    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["mediamtx", path], stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: all(map(listens, ports)))
            yield rtsp, hls
        finally:
            server.kill()


@contextmanager
def publishing(address, frame):
    """Send a frame to an RTSP server over and over, as H.264 at the pace of a camera."""
    done = threading.Event()
    with av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream("libx264", RATE, {"g": "5", "tune": "zerolatency"})
        context = stream.codec_context
        context.height, context.width = frame.shape[:2]
        container.start_encoding()

        def send():
            began = time.monotonic()
            for number in count():
                if done.wait(began + number / RATE - time.monotonic()):
                    return
                picture = av.VideoFrame.from_ndarray(frame, "rgb24")
                picture.pts, picture.time_base = number, Fraction(1, RATE)
                container.mux(stream.encode(picture))

        thread = threading.Thread(target=send)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
