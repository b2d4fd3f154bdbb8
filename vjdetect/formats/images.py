"""Pictures as they come, from files, Pillow or arrays, as upright 8-bit pixels."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from ..errors import InputError
from .decoding import MAX_PIXELS as MAX_PIXELS
from .decoding import PathLike as PathLike
from .decoding import PictureFile, blame, capture_time, check_size, decode, file_name, orientation
from .decoding import picture_size as picture_size
from .depth import to_bytes
from .folders import walk

ImageLike: TypeAlias = PictureFile | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".webp", ".tif", ".tiff", ".bmp"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif", ".avif"}
)

# What makes a picture upright, by EXIF orientation. From 5 on, width and height swap.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FIRST_ROW_GOES_LAST = (3, 4, 6, 7)
_BAND_PIXELS = 1 << 21
_FILE_TYPES = str, os.PathLike, bytes, bytearray, memoryview


class Decoded(NamedTuple):
    """A picture's pixels, and what else its file says.

    pixels: upright uint8, (h, w) grey or (h, w, 3) RGB, with one more channel if alpha was kept.
    factor: from these pixels to the full size.
    profile: the ICC colour profile.
    taken: the time of capture from EXIF, or an empty string.
    damage: what is wrong with a file of which only a part could be decoded.
    """

    pixels: np.ndarray
    factor: float = 1.0
    profile: bytes | None = None
    taken: str = ""
    damage: str | None = None


def to_grey(image: ImageLike, *, bgr: bool = False) -> np.ndarray:
    """A path, a file's bytes, an open file, a Pillow image or an array as upright (h, w) uint8.

    `bgr` gives the channel order of an array. The result is C-contiguous, and a plain grey array
    is not copied.
    """
    pixels = _opaque(read_image(image, grey=True).pixels)
    if pixels.ndim == 2:
        return np.ascontiguousarray(pixels)
    if not pixels.size:
        return np.empty(pixels.shape[:2], np.uint8)

    from ..kernels.colour import PILLOW_WEIGHTS, weigh_channels  # Files need no Numba.

    return weigh_channels(pixels, PILLOW_WEIGHTS[::-1] if bgr else PILLOW_WEIGHTS)


def to_pixels(image: ImageLike, bgr: bool = False) -> np.ndarray:
    """What `to_grey` takes, as upright uint8: (h, w) if it is grey, and else (h, w, 3) RGB.

    An opaque uint8 array is not copied, so the result may have any strides.
    """
    pixels = _opaque(read_image(image).pixels)
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 2::-1] if bgr and is_array(image) else pixels[..., :3]


def read_image(image: ImageLike, *, grey: bool = False, alpha: bool = False) -> Decoded:
    """Any input as 8-bit pixels. An array keeps its channels, whatever `grey` and `alpha` say.

    A cut-off JPEG gives the part that it has, and a warning in the log.
    """
    if isinstance(image, Image.Image):
        with blame(getattr(image, "filename", "") or "image"):
            check_size(*image.size)
            image.load()
            return Decoded(_upright(image, grey, alpha), profile=image.info.get("icc_profile"))
    if is_array(image):
        return Decoded(_array_to_bytes(np.asarray(image)))
    if not isinstance(image, _FILE_TYPES) and not hasattr(image, "read"):
        raise InputError(
            "an image is a path, bytes, an open file, a Pillow image or an array, "
            f"not {type(image).__name__}"
        )
    assert not isinstance(image, np.ndarray)
    decoded = read_file(image, grey=grey, alpha=alpha)
    if decoded.damage:
        logging.getLogger("vjdetect").warning("%s: %s", file_name(image), decoded.damage)
    return decoded


def read_file(
    source: PictureFile, *, shrink: float = 1.0, grey: bool = False, alpha: bool = False
) -> Decoded:
    """Decode a picture file, or as much of a cut-off JPEG as is there.

    shrink: above 1, it lets a JPEG be decoded at a size reduced by at most that much.
    grey: convert colour as `to_grey` does, which saves time and memory.
    alpha: keep transparency. Otherwise the picture is laid on white.
    """
    image, factor, damage = decode(source, shrink)
    with blame(file_name(source)):
        pixels = _upright(image, grey, alpha)
        return Decoded(pixels, factor, image.info.get("icc_profile"), capture_time(image), damage)


def read_picture(
    path: PathLike, *, shrink: float = 1.0, grey: bool = False
) -> tuple[np.ndarray, float]:
    """The pixels and the factor of `read_file`, for a file that must be whole."""
    decoded = read_file(path, shrink=shrink, grey=grey)
    if decoded.damage:
        raise InputError(f"{path}: the picture is cut off")
    return decoded.pixels, decoded.factor


def find_images(path: PathLike) -> Iterator[Path]:
    """Yield the file itself, or the pictures anywhere under a folder, in order of name."""
    path = Path(path)
    if path.is_dir():
        yield from (Path(file) for file in walk(path) if is_image_name(file))
    else:
        path.stat()  # Raises if it is missing.
        yield path


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def _upright(image: Image.Image, grey: bool, alpha: bool) -> np.ndarray:
    """Convert and turn a band at a time, so that a large picture is held no more than twice."""
    turn = orientation(image)
    if image.mode in ("I", "F") or image.mode.startswith("I;"):
        image = Image.fromarray(to_bytes(np.asarray(image)))
    mode = "L" if grey or image.mode in ("1", "L", "LA") else "RGB"
    transparent = image.has_transparency_data
    if transparent:
        image = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        transparent = image.getchannel("A").getextrema() not in ((0, 0), (255, 255))
    if transparent and alpha:
        mode += "A"
    width, height = image.size
    shape = (width, height) if turn >= 5 else (height, width)
    pixels = np.empty(shape if mode == "L" else (*shape, len(mode)), np.uint8)
    rows = max(1, _BAND_PIXELS // max(1, width))
    for top in range(0, height, rows):
        bottom = min(top + rows, height)
        band = image if rows >= height else image.crop((0, top, width, bottom))
        if transparent and not alpha:
            band = _on_white(band)
        if band.mode not in (mode, "1", "L", "LA", "P", "RGB", "RGBA"):
            band = band.convert("RGB")
        band = band if band.mode == mode else band.convert(mode)
        band = band.transpose(_TURNS[turn]) if turn in _TURNS else band
        start = height - bottom if turn in _FIRST_ROW_GOES_LAST else top
        place = slice(start, start + bottom - top)
        pixels[(slice(None), place) if turn >= 5 else place] = np.asarray(band)
    return pixels


def _on_white(image: Image.Image) -> Image.Image:
    """What a viewer shows of an LA or RGBA picture."""
    page = Image.new(image.mode[:-1], image.size, "white")
    page.paste(image, mask=image.getchannel("A"))
    return page


def is_array(image: object) -> bool:
    """Whether this input is pixels in memory, the only kind that can be BGR."""
    return hasattr(image, "__array__") and not isinstance(image, (Image.Image, *_FILE_TYPES))


def _array_to_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (2,), (3,), (4,)):
        raise InputError(
            f"an image array has shape (height, width) or (height, width, 1 to 4 channels), "
            f"not {pixels.shape}"
        )
    check_size(pixels.shape[1], pixels.shape[0])
    return to_bytes(pixels)


def has_transparency(pixels: np.ndarray) -> bool:
    """Whether uint8 pixels have alpha that matters. Alpha that is zero throughout is padding."""
    if pixels.shape[2:] not in ((2,), (4,)) or not pixels.size:
        return False
    if pixels.flags.c_contiguous:  # Whole pixels are read several times as fast as one channel.
        words, shift = pixels.view(f"<u{pixels.shape[2]}"), 8 * (pixels.shape[2] - 1)
    else:
        words, shift = pixels[..., -1], 0
    return bool(words.min() >> shift != 255 and words.max() >> shift != 0)


def _opaque(pixels: np.ndarray) -> np.ndarray:
    """Lay transparent pixels on white. Colour keeps a fourth channel that means nothing."""
    if has_transparency(pixels):
        return _upright(Image.fromarray(pixels), grey=False, alpha=False)
    return pixels[..., 0] if pixels.shape[2:] == (2,) else pixels
