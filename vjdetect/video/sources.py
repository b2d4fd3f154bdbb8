"""Opening an address, standard input or a pipe, and telling a picture there from a video.

This needs no PyAV, so a picture can be piped in without it.
"""

import os
import re
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .addresses import Address, is_address

_STANDARD_INPUT = ("-", "/dev/stdin")
_CHUNK = 1 << 16
_PICTURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|BM|II[*+]\0|MM\0[*+]|P[1-6]\s|RIFF....WEBP"
    rb"|....ftyp(hei|hev|mif1|msf1|avif)",
    re.DOTALL,
)
_QUICKTIME = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def is_stream(name: str) -> bool:
    """Whether an input is an address, `-` or a pipe, and so can be read only once."""
    if name in _STANDARD_INPUT or is_address(name):
        return True
    try:
        return stat.S_ISFIFO(os.stat(name).st_mode)
    except (OSError, ValueError):
        return False


def shown_name(name: str) -> str:
    """An input's name without its password."""
    return Address.parse(name).shown if is_address(name) else name


@dataclass(frozen=True, repr=False)
class MediaSource:
    """An input that is ready to be decoded.

    name: for rows and messages. It holds no password.
    target: a file's path, an address that FFmpeg reads by itself, or an open stream.
    format: FFmpeg's name for the container, where it should not be guessed.
    timeout: the seconds for which a server may be silent.
    endless: whether it came over the network without a stated size, as a camera's stream does.
    picture: all that came, if it is a picture and no video.
    """

    name: str
    target: Any
    format: str | None = None
    timeout: float | None = None
    endless: bool = False
    picture: bytes | None = None

    @property
    def is_address(self) -> bool:
        return isinstance(self.target, str) and is_address(self.target)

    @property
    def is_file(self) -> bool:
        return isinstance(self.target, str) and not self.is_address

    @property
    def is_complete(self) -> bool:
        """Whether a server has said that all was sent, which a lost connection does not."""
        return isinstance(self.target, _Incoming) and self.target.complete

    def interrupt(self) -> None:
        """Let a thread that waits for more of a pipe give up."""
        if isinstance(self.target, _Incoming):
            self.target.interrupted = True


@contextmanager
def open_source(name: str, timeout: float | None) -> Iterator[MediaSource]:
    """Connect to a stream. A video that needs seeking is first saved to a temporary file."""
    shown = shown_name(name)
    with ExitStack() as stack:
        try:
            if is_address(name):
                source = _connect(Address.parse(name), timeout, stack)
            else:
                pipe = (
                    sys.stdin.buffer
                    if name in _STANDARD_INPUT
                    else stack.enter_context(open(name, "rb"))
                )
                source = _inspect(MediaSource(shown, _Incoming(pipe, is_pipe=True)), stack)
        except TimeoutError:
            raise InputError(f"{shown}: no answer in {timeout:g} s") from None
        except OSError as error:
            raise InputError(f"{shown}: {error.strerror or error}") from None
        yield source


def _connect(address: Address, timeout: float | None, stack: ExitStack) -> MediaSource:
    if address.password and "@" in address.place:  # A wrong guess would send it to a stranger.
        raise OSError("it is not clear where the password ends; write every other @ as %40")
    for_ffmpeg = MediaSource(address.shown, address.whole, timeout=timeout, endless=True)
    if address.scheme in ("rtsp", "rtsps"):
        return for_ffmpeg
    if address.scheme not in ("http", "https"):
        raise OSError("an address must begin with rtsp://, rtsps://, http:// or https://")
    response = stack.enter_context(_request(address, timeout))
    incoming = _Incoming(response, is_pipe=False)
    source = replace(for_ffmpeg, target=incoming, endless=response.length is None)
    if response.headers.get_content_maintype() == "multipart":
        return replace(source, format="mpjpeg", endless=True)
    if incoming.peek(16).startswith(b"#EXTM3U"):  # A playlist names further files to fetch.
        return replace(for_ffmpeg, format="hls")
    return _inspect(source, stack)


def _request(address: Address, timeout: float | None) -> Any:
    from http.client import HTTPException
    from urllib import request
    from urllib.error import HTTPError, URLError

    logins = request.HTTPPasswordMgrWithDefaultRealm()
    handlers = request.HTTPDigestAuthHandler(logins), request.HTTPBasicAuthHandler(logins)
    try:
        if address.user or address.password:
            site = "/".join(address.anonymous.split("/")[:3])
            logins.add_password(None, site, address.user, address.password)
        asked = request.Request(address.anonymous, headers={"User-Agent": "vjdetect"})
        return request.build_opener(*handlers).open(asked, timeout=timeout)
    except HTTPError as error:
        refusal = "the user name or the password is wrong" if error.code == 401 else None
        raise OSError(refusal or f"the server answered {error.code} {error.reason}") from None
    except URLError as error:
        raise error.reason if isinstance(error.reason, OSError) else OSError(error.reason) from None
    except (HTTPException, ValueError):  # Their text may quote the address.
        raise OSError("not a valid address, or not a web server") from None


def _inspect(source: MediaSource, stack: ExitStack) -> MediaSource:
    incoming: _Incoming = source.target
    head = incoming.peek(16)
    if not head:
        raise OSError("nothing came")
    if _PICTURE.match(head):
        if sequence := _sequence_format(incoming):
            return replace(source, format=sequence)
        return replace(source, picture=b"".join(incoming.chunks()))
    if head[4:8] in _QUICKTIME:
        # Only a fragmented MP4 can be read in one pass. Others may keep their index at the end.
        while not re.search(b"mvex|mdat", incoming.head) and len(incoming.head) < 16 * _CHUNK:
            if not incoming.read_ahead():
                break
        if b"mvex" not in incoming.head.partition(b"mdat")[0]:
            return MediaSource(source.name, _save(incoming, stack))
    return source


def _sequence_format(incoming: "_Incoming") -> str | None:
    """FFmpeg's name for a stream in which more pictures follow the first, as in Motion JPEG."""
    head = incoming.peek(512)
    if head.startswith(b"\xff\xd8"):
        # A camera's photo can have a few helper pictures behind it, such as a depth map.
        name, joint, needed = "mjpeg", b"\xff\xd9\xff\xd8", 8 if re.search(b"Exif|MPF", head) else 1
    elif head.startswith(b"\x89PNG"):
        name, joint, needed = "png_pipe", b"IEND\xaeB`\x82\x89PNG", 1
    elif header := re.match(rb"P([56])\s\d+\s\d+\s\d+\s", head):
        name, joint, needed = "pgm_pipe" if header[1] == b"5" else "ppm_pipe", header[0], 2
    else:
        return None
    searched = 0
    while (needed := needed - incoming.head.count(joint, searched)) > 0:
        searched = max(0, len(incoming.head) - len(joint) + 1)
        if not incoming.read_ahead():
            return None
    return name


def _save(incoming: "_Incoming", stack: ExitStack) -> str:
    from tempfile import TemporaryDirectory

    path = Path(stack.enter_context(TemporaryDirectory(prefix="vjdetect-")), "input")
    with path.open("wb") as file:
        file.writelines(incoming.chunks())
    return str(path)


class _Incoming:
    """A pipe or a server's response, whose first bytes can be looked at before they are read.

    head: what has arrived and has not been read.
    """

    def __init__(self, file: Any, is_pipe: bool) -> None:
        self._file, self._is_pipe = file, is_pipe
        self.head = bytearray()
        self.interrupted = self.complete = False

    def peek(self, size: int) -> bytes:
        while len(self.head) < size and self.read_ahead():
            pass
        return bytes(self.head[:size])

    def read_ahead(self) -> bool:
        """Wait for more to arrive. False at the end."""
        chunk = self._from_pipe() if self._is_pipe else self._from_server()
        self.head += chunk
        return bool(chunk)

    def read(self, size: int) -> bytes:
        """Whatever has arrived, so that a slow stream is not held back to fill a buffer."""
        if not self.head:
            self.read_ahead()
        chunk = bytes(self.head[:size])
        del self.head[:size]
        return chunk

    def chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.read(_CHUNK), b"")

    def _from_pipe(self) -> bytes:
        try:
            while not select.select([self._file], [], [], 0.1)[0]:
                if self.interrupted:
                    return b""
        except (OSError, ValueError):
            pass  # Windows cannot wait for a pipe in this way.
        return self._file.read1(_CHUNK)

    def _from_server(self) -> bytes:
        from http.client import HTTPException

        try:
            chunk = self._file.read1(_CHUNK)
        except HTTPException:
            raise OSError("the connection was lost") from None
        if not chunk and self._file.length:
            raise OSError("the connection was lost")
        self.complete = not chunk and self._file.chunked
        return chunk
