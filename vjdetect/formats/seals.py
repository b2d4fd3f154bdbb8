"""The seal at the end of every drawing and crop, which says what may replace it.

A seal names the file's source, and holds a digest of all the bytes before it, so an edit by any
program breaks it. It is wrapped in the comment or padding of the file's own format.
"""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image

from .files import whole_file

# The comment in every picture and video that we write. It tells them from people's own files.
MARK = "Written by vjdetect detect"
DIGEST_LENGTH = 32

_SEAL = re.compile(MARK.encode() + rb" from (\w{32}) (\w{32}); (\d{1,15}) bytes give ")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_JPEG_END = b"\xff\xd9"
_ENDINGS = {".png": _PNG_END, ".jpg": _JPEG_END, ".jpeg": _JPEG_END}
_MARK_REACH = 1 << 16
_BLOCK = 1 << 20


class Source(NamedTuple):
    """Digests that identify a photo or a video.

    origin: of where it is and when it was taken, which stay the same when it is retouched.
    content: of its bytes, which stay the same when it is moved.
    """

    origin: str
    content: str

    def matches(self, other: "Source") -> bool:
        return self.origin == other.origin or self.content == other.content


@contextmanager
def sealed_file(path: Path, source: Source) -> Iterator[Path]:
    """Like `whole_file`, and seal what was written: PNG, JPEG, MP4, MOV, Matroska or WebM."""
    suffix = path.suffix.lower()
    with whole_file(path) as partial:
        yield partial
        with partial.open("r+b") as file:
            length = file.seek(0, os.SEEK_END) - len(_ENDINGS.get(suffix, b""))
            file.write(_seal(file, length, source, suffix))


def save_picture(picture: Image.Image, path: Path, source: Source) -> None:
    """Write a sealed PNG or JPEG, by the suffix, with the picture's colour profile."""
    from PIL.PngImagePlugin import PngInfo

    profile = picture.info.get("icc_profile")
    with sealed_file(path, source) as partial:
        if path.suffix.lower() == ".png":
            text = PngInfo()
            text.add_text("Comment", MARK)
            picture.save(partial, "PNG", pnginfo=text, compress_level=3, icc_profile=profile)
        else:
            picture.save(partial, "JPEG", comment=MARK, quality=92, icc_profile=profile)


def read_seal(path: Path) -> Source | None:
    """The source of a file that we wrote, or None if it has no seal or was edited since."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 256))
        match = _SEAL.search(file.read())
        if not match or not size - 256 <= int(match[3]) <= size:
            return None
        source = Source(match[1].decode(), match[2].decode())
        return (
            source
            if _seal(file, int(match[3]), source, path.suffix.lower()) == file.read()
            else None
        )


def is_marked(path: Path) -> bool:
    """Whether this picture or video began as ours. An edited copy may well keep the comment."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_MARK_REACH)
        file.seek(max(0, path.stat().st_size - _MARK_REACH))
        return MARK.encode() in head + file.read()


def _seal(file: BinaryIO, length: int, source: Source, suffix: str) -> bytes:
    """What must follow the first `length` bytes of the file, which is left at that place."""
    digest = sha256()
    file.seek(0)
    for start in range(0, length, _BLOCK):
        digest.update(file.read(min(_BLOCK, length - start)))
    file.seek(length)
    checked = f"{length} bytes give {digest.hexdigest()[:DIGEST_LENGTH]}"
    text = f"{MARK} from {source.origin} {source.content}; {checked}".encode()
    if suffix == ".png":
        chunk = b"tEXtvjdetect\0" + text
        wrapped = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    elif suffix in (".jpg", ".jpeg"):
        wrapped = b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text
    elif suffix in (".mkv", ".webm"):  # An EBML Void element, whose length takes two bytes.
        wrapped = b"\xec" + struct.pack(">H", 0x4000 | len(text)) + text
    else:
        wrapped = struct.pack(">I", len(text) + 8) + b"free" + text
    return wrapped + _ENDINGS.get(suffix, b"")
