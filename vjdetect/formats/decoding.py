"""Opening picture files: which formats, how large, which way up, and what to do about damage."""

import io
import math
import os
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeAlias

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..errors import InputError
from .depth import to_bytes

PathLike: TypeAlias = str | os.PathLike[str]
PictureFile: TypeAlias = PathLike | bytes | bytearray | memoryview | IO[bytes]

MAX_PIXELS = 210_000_000
CUT_OFF = "cut off; only the part that is there was searched"

# Pillow opens more than these, and runs another program for some.
_FORMATS = {"JPEG", "MPO", "PNG", "GIF", "WEBP", "TIFF", "BMP", "PPM", "HEIF", "AVIF"}
_HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_METADATA = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
# The width, the height and the largest value, with comments anywhere between them.
_NETPBM_HEADER = re.compile(rb"P([56])(?:(?:\s|#.*\n)+(\d+)){3}\s")
_JPEG_END = b"\xff\xd9"
_JPEG_SCAN_HEADERS = (b"\xff\xc4", b"\xff\xda")  # Huffman tables, and the start of a scan.
_DECODER_ERRORS = (
    OSError, ValueError, LookupError, SyntaxError, EOFError, RuntimeError, struct.error,
    TypeError, ArithmeticError,
)  # fmt: skip
_BOMB_ERRORS = Image.DecompressionBombError, Image.DecompressionBombWarning
_TOO_LARGE = f"the limit is {MAX_PIXELS // 10**6} megapixels"
_pillow_limit = threading.RLock()


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} pixels is too large; {_TOO_LARGE}")


def file_name(source: PictureFile) -> str:
    """What an error message calls the file."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "image"


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except _BOMB_ERRORS:
        raise InputError(f"{name}: the picture is too large; {_TOO_LARGE}") from None
    except _DECODER_ERRORS as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{name}: the picture is damaged or cut off ({cause})") from error


def decode(source: PictureFile, shrink: float = 1.0) -> tuple[Image.Image, float, str | None]:
    """The picture as it is stored, the factor to its full size, and its damage if it has any.

    A `shrink` above 1 lets a JPEG be decoded at a size reduced by at most that much.
    """
    with _seekable(source) as file, blame(file_name(source)):
        with _opened(file) as image:
            if image.format == "PNG":
                return _load_png(image, file), 1.0, None
            if image.format == "PPM":
                return _load_netpbm(image, file), 1.0, None
            if image.format not in ("JPEG", "MPO"):
                image.load()
                return image, 1.0, None
            factor = _reduce(image, shrink)
            # An interrupted download often ends in zeros, which would be decoded as pixels.
            if not _ends_in_zeros(file):
                with suppress(OSError):
                    image.load()
                    return image, factor, None
        del image
        file.seek(0)
        content = file.read().rstrip(b"\0")
        damage = None if content.endswith(_JPEG_END) or _has_all_pixels(content) else CUT_OFF
        # Given an end marker, the decoder fills whatever is missing with grey.
        with _opened(io.BytesIO(_without_torn_header(content) + _JPEG_END)) as image:
            _reduce(image, shrink)
            image.load()
            return image, factor, damage


def picture_size(source: PictureFile) -> tuple[int, int]:
    """The upright width and height, from the file's header."""
    with _seekable(source) as file, blame(file_name(source)), _opened(file) as image:
        if image.format == "PNG" and _has_late_metadata(file):
            image.load()
        return image.size[::-1] if orientation(image) >= 5 else image.size


def pixel_count(source: PictureFile) -> int:
    """Quicker than `picture_size`, which may have to decode a PNG to learn which way up it is."""
    with _seekable(source) as file, blame(file_name(source)), _opened(file) as image:
        return image.width * image.height


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 to 8, that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    with suppress(*_DECODER_ERRORS):  # Viewers show a picture with damaged EXIF as it is stored.
        # PNG's own `getexif` would decode the pixels.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(tag) if tag in range(1, 9) else 1
    return 1


def capture_time(image: Image.Image) -> str:
    """When the photo was taken, as its EXIF puts it, or an empty string."""
    with suppress(*_DECODER_ERRORS):
        return str(image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal])
    return ""


@contextmanager
def _seekable(source: PictureFile) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        if "\0" in os.fsdecode(source):
            raise InputError("a path cannot hold a null character; give a file's content as bytes")
        with open(source, "rb") as opened, _seekable(opened) as file:
            yield file
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
        raise InputError(f"{file_name(source)}: the file must be open, in binary mode ('rb')")
    elif hasattr(source, "seekable") and source.seekable():
        source.seek(0)
        yield source
    else:
        yield io.BytesIO(source.read())


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[Image.Image]:
    """A picture whose size has been checked. Its pixels must be loaded within the block."""
    with _pillow_limit:  # Waits while another thread has raised the limit.
        usual = Image.MAX_IMAGE_PIXELS
    try:
        image = _identify(file)
    except _BOMB_ERRORS:
        pass
    else:
        if usual is None or image.width * image.height <= usual:
            yield image
            return
    # Pillow's limit is below a phone's largest photos, and can only be set for the whole process.
    with _pillow_limit:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield _identify(file)
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def _identify(file: IO[bytes]) -> Image.Image:
    file.seek(0)
    start = file.read(12)
    if not start:
        raise InputError("the file is empty")
    if start[4:].startswith(_HEIF_BRANDS):
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise InputError("HEIC needs pillow-heif: pip install pillow-heif") from None
        register_heif_opener()
    try:
        image: Any = Image.open(file)
    except UnidentifiedImageError:
        if start.startswith(_TIFF_STARTS):
            return _load_deep_tiff(file)
        raise InputError("not a picture in a known format, or its header is damaged") from None
    if image.format not in _FORMATS:
        raise InputError(f"{image.format} files are not supported; save it as PNG or JPEG")
    check_size(*image.size)
    return _load_deep_tiff(file) if image.format == "TIFF" and _is_misread(image) else image


def _is_misread(tiff: Any) -> bool:
    """Pillow halves 16-bit colour, ignores white-is-zero at 16 bits, and drops the sign at 8."""
    tags, names = tiff.tag_v2, ExifTags.Base
    if 16 in tags.get(names.BitsPerSample, ()):
        return tiff.mode in ("RGB", "RGBA") or tags.get(names.PhotometricInterpretation) == 0
    return tiff.mode == "L" and 2 in tags.get(names.SampleFormat, ())


def _reduce(image: Image.Image, shrink: float) -> float:
    """Ask for a JPEG at a half, a quarter or an eighth of its size, and return the factor."""
    width, height = image.size
    steps = [step for step in (8, 4, 2) if step <= min(shrink, width / 8, height / 8)]
    if steps and (reduced := image.draft(None, (width // steps[0], height // steps[0]))):
        return float(round(width / reduced[1][2]))
    return 1.0


def _ends_in_zeros(file: IO[bytes]) -> bool:
    file.seek(-16, os.SEEK_END)
    return not any(file.read())


def _without_torn_header(jpeg: bytes) -> bytes:
    """A progressive JPEG has headers between its scans, and half of one stops the decoder."""
    start = max(map(jpeg.rfind, _JPEG_SCAN_HEADERS))
    length = max(2, int.from_bytes(jpeg[start + 2 : start + 4]))
    return jpeg[:start] if start + 2 + length > len(jpeg) else jpeg


def _has_all_pixels(jpeg: bytes) -> bool:
    """Whether a JPEG lacks only its end marker, in which case more data changes no pixel."""

    def decoded(content: bytes) -> int:
        with _opened(io.BytesIO(content + _JPEG_END)) as image:
            image.draft("L", None)
            return hash(image.tobytes())

    try:
        as_it_is = decoded(jpeg)
        return all(decoded(jpeg + more) == as_it_is for more in (bytes(64), bytes(range(90, 250))))
    except OSError:
        return False


def _load_png(image: Image.Image, file: IO[bytes]) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which may hold little or nothing."""
    file.seek(24)
    is_deep_colour = file.read(1) == b"\x10" and image.mode in ("RGB", "RGBA")
    image.load()
    if not is_deep_colour:
        return image

    from imagecodecs import png_decode

    file.seek(0)
    deep = Image.fromarray(to_bytes(png_decode(file.read())))
    deep.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return deep


def _load_netpbm(image: Image.Image, file: IO[bytes]) -> Image.Image:
    """Pillow reduces 16-bit colour to 8 bits, and does so a pixel at a time."""
    file.seek(0)
    header = _NETPBM_HEADER.match(file.read(4096))
    if not header or int(header[2]) < 256:
        image.load()
        return image
    file.seek(header.end())
    shape = (image.height, image.width) + (3,) * (header[1] == b"6")
    values = np.frombuffer(file.read(2 * math.prod(shape)), ">u2")
    return Image.fromarray(to_bytes(values.reshape(shape)))


def _load_deep_tiff(file: IO[bytes]) -> Image.Image:
    """A TIFF that Pillow misreads, or one of floats that it does not read at all."""
    from tifffile import PHOTOMETRIC, TiffFile

    file.seek(0)
    with TiffFile(file, name="image") as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength)
        is_negative = page.photometric == PHOTOMETRIC.MINISWHITE and page.axes == "YX"
        known = is_negative or page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        if not known or page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > 4:
            raise InputError("this kind of TIFF is not supported; save it as grey or RGB")
        values = page.asarray()
        pixels = to_bytes(np.moveaxis(values, 0, 2) if page.axes == "SYX" else values)
        image = Image.fromarray(~pixels if is_negative else pixels)
        image.info["icc_profile"] = page.iccprofile
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        return image


def _has_late_metadata(png: IO[bytes]) -> bool:
    """Whether a chunk that may hold EXIF follows the pixels, where Pillow sees it only on load."""
    png.seek(8)
    after_pixels = False
    while len(header := png.read(8)) == 8:
        length, kind = struct.unpack(">I4s", header)
        if after_pixels and kind in _PNG_METADATA:
            return True
        after_pixels |= kind == b"IDAT"
        png.seek(length + 4, os.SEEK_CUR)
    return False
