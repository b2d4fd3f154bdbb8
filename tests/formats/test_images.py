import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from vjdetect.errors import InputError
from vjdetect.formats.images import (
    find_images,
    picture_size,
    read_file,
    read_picture,
    to_grey,
    to_pixels,
)

ASTRONAUT = Path(__file__).parents[2] / "datasets" / "astronaut.jpg"
PHOTO = Image.open(ASTRONAUT).crop((120, 40, 320, 200))
RGB = np.array(PHOTO)
GREY = np.array(PHOTO.convert("L"))
same = np.testing.assert_array_equal


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *[("RGB", f"a.{suffix}") for suffix in ("PNG", "tiff", "bmp", "ppm", "webp", "JPG")],
        *[("L", f"a.{suffix}") for suffix in ("png", "pgm", "gif", "jpeg")],
        *[("P", "a.gif"), ("P", "a.png"), ("1", "a.png"), ("1", "a.tif"), ("LA", "a.png")],
        *[("RGBA", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif")],
    ],
)
def test_path_pillow_and_array_give_the_same_grey(tmp_path, mode, name):
    PHOTO.convert(mode).save(path := tmp_path / name)
    with Image.open(path) as image:
        expected = np.array(image.convert("RGB").convert("L"))
        same(to_grey(image), expected)
    same(to_grey(path), expected)
    same(to_grey(read_picture(path)[0]), expected)
    assert mode == "1" or difference(expected, GREY) < 12
    assert picture_size(path) == PHOTO.size


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, monkeypatch, suffix, orientation):
    monkeypatch.setattr("vjdetect.formats.images._BAND_PIXELS", 70 * PHOTO.width)
    tagged = PHOTO.copy()
    tagged.getexif()[0x0112] = orientation
    expected = np.array(ImageOps.exif_transpose(tagged).convert("L"))
    PHOTO.save(path := tmp_path / f"a.{suffix}", exif=tagged.getexif(), quality=95)
    grey = to_grey(path)
    assert difference(grey, expected) < 2
    assert picture_size(path) == expected.shape[::-1]
    with Image.open(path) as image:
        same(to_grey(image), grey)
        same(to_grey(ImageOps.exif_transpose(image)), grey)


def test_exif_behind_the_pixels_of_a_png():
    exif = Image.Exif()
    exif[0x0112] = 6
    chunk, content = b"eXIf" + exif.tobytes()[6:], encoded("PNG")
    wrapped = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    content = content[:-12] + wrapped + content[-12:]
    for image in (content, Image.open(io.BytesIO(content))):
        same(to_grey(image), np.rot90(GREY, -1))
    assert picture_size(content) == GREY.shape


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_damaged_exif_is_passed_over(tmp_path):
    PHOTO.save(path := tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    same(to_grey(path), GREY)


def test_heic_with_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    heif = pillow_heif.from_pillow(PHOTO)
    heif.save(path := tmp_path / "IMG_1.HEIC", exif=exif.tobytes(), quality=90)
    assert difference(to_grey(path), np.rot90(GREY, -1)) < 3
    assert picture_size(path) == GREY.shape


def test_heic_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    (path := tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"a\.heic: .*pip install pillow-heif"):
        to_grey(path)


@pytest.mark.parametrize("top", [255, 1023, 4095, 65535])
@pytest.mark.parametrize(
    ("name", "channels"),
    [("a.png", 1), ("a.tif", 1), ("a.pgm", 1), ("a.png", 3), ("a.tif", 3), ("a.png", 4)],
)
def test_sixteen_bit_files(tmp_path, name, channels, top):
    values = np.rint((GREY if channels == 1 else RGB[..., ::-1]) / 255 * top).astype(np.uint16)
    if channels == 4:
        values = np.dstack([values, np.full(GREY.shape, 65535, np.uint16)])
    cv2.imwrite(str(tmp_path / name), values)
    same(to_grey(tmp_path / name), GREY)
    same(to_grey(values, bgr=True), GREY)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
@pytest.mark.parametrize(
    "change",
    [
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float16),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int64),
        lambda a: (a.astype(np.uint16) << 8).astype(">u2"),
        np.asfortranarray,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.frombuffer(a.tobytes(), np.uint8).reshape(a.shape),
        np.atleast_3d,
        lambda a: np.dstack([a, np.full_like(GREY, 255)]),
        lambda a: np.dstack([a, np.zeros_like(GREY)]),
        lambda a: np.dstack([a, np.ones(GREY.shape)]),
    ],
)
def test_arrays(pixels, change):
    grey = to_grey(change(pixels))
    same(grey, GREY)
    assert grey.dtype == np.uint8 and grey.flags.c_contiguous


def test_plain_arrays():
    assert to_grey(GREY) is GREY
    same(to_grey(RGB[..., ::-1].copy(), bgr=True), GREY)
    same(to_grey(np.array([[True, False]])), [[255, 0]])
    same(to_grey(np.array([[-0.02, 0.5, 1.07]])), [[0, 128, 255]])
    assert to_grey(np.zeros((0, 4, 4))).shape == (0, 4)


def spotted(values, value, share):
    spots = np.random.default_rng(0).random(values.shape) < share
    return np.where(spots, values.dtype.type(value), values)


def framed(values, value):
    return np.pad(values[10:-10, 10:-10], 10, constant_values=value)


DEEP = GREY.astype(np.uint16)


@pytest.mark.parametrize(
    "values",
    [
        spotted(DEEP * 4, 65535, 1e-4),
        spotted(DEEP * 4, 65535, 0.005) - spotted(0 * DEEP, 1, 0.5),
        DEEP + 29000,
        spotted(spotted(DEEP + 29000, 0, 0.005), 65535, 0.002),
        framed(DEEP + 29000, 0),
        framed(DEEP * 4, 65535),
        DEEP.astype(np.int16) * 8 - 1000,
        DEEP.astype(np.int64) + 10**12,
        GREY / 127.5 - 1,
        (GREY - GREY.mean()) / GREY.std(),
        GREY / 15 + 20,
        GREY / 150,
        GREY * 1e-7,
        spotted(GREY / 255, 3e38, 1e-4).astype(np.float32),
        spotted(GREY / 255, np.nan, 0.01),
        framed(GREY / 255, -9999),
    ],
    ids=lambda values: str(values.dtype),
)
def test_deep_pictures_are_scaled_by_their_bulk(values):
    inner = np.s_[10:-10, 10:-10]
    grey, levels = to_grey(values)[inner], np.arange(10, 240, 10)
    became = [np.median(grey[GREY[inner] == level]) for level in levels]
    line = np.polyfit(levels, became, 1)
    assert line[0] > 0.95 and np.abs(np.polyval(line, levels) - became).max() < 2


def test_a_small_warm_face_in_an_even_room_is_not_clipped():
    room = np.random.default_rng(0).integers(29000, 29010, (512, 640), np.uint16)
    room[100:132, 100:140] = 29300 + DEEP[::5, ::5]
    assert np.corrcoef(to_grey(room)[100:132, 100:140].ravel(), GREY[::5, ::5].ravel())[0, 1] > 0.98


def test_a_dark_picture_keeps_its_brightness():
    same(to_grey(GREY // 8 / 255), GREY // 8)


@pytest.mark.parametrize(
    "values", [RGB.astype(np.uint16) + 29000, RGB / np.float32(255), RGB / 127.5 - 1]
)
@pytest.mark.parametrize("planar", [False, True])
def test_deep_colour_tiffs(tmp_path, values, planar):
    stored = np.moveaxis(np.rot90(values), 2, 0) if planar else np.rot90(values)
    turn = [(0x0112, "H", 1, 6, True)]
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="rgb", extratags=turn)
    assert difference(to_pixels(path), RGB) < 3 and picture_size(path) == PHOTO.size


@pytest.mark.parametrize(
    ("values", "photometric"),
    [(65535 - DEEP * 257, "miniswhite"), ((DEEP - 128).astype(np.int8), "minisblack")],
)
def test_negative_and_signed_tiffs(tmp_path, values, photometric):
    tifffile.imwrite(path := tmp_path / "a.tif", values, photometric=photometric)
    assert difference(to_grey(path), GREY) < 7


@pytest.mark.parametrize(("kind", "pixels"), [(5, GREY), (6, RGB)])
def test_deep_netpbm_files(kind, pixels):
    header = f"P{kind}\n# a camera\n{PHOTO.width} {PHOTO.height}\n65535\n".encode()
    content = header + (pixels + np.uint16(29000)).astype(">u2").tobytes()
    assert difference(to_pixels(content), pixels) < 7
    with pytest.raises(InputError, match="cut off"):
        to_pixels(content[:-9])


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("padding", [0, 50_000])
def test_a_cut_off_jpeg_gives_what_it_has(caplog, progressive, padding):
    PHOTO.save(file := io.BytesIO(), "JPEG", progressive=progressive)
    whole = file.getvalue()
    unended = read_file(whole[:-2] + bytes(padding))
    same(unended.pixels, to_pixels(whole))
    assert unended.damage is None
    for length in range(len(whole) * 2 // 3, len(whole) - 100, 11):
        assert difference(read_file(whole[:length]).pixels[:64], unended.pixels[:64]) < 4
    assert read_file(whole + bytes(padding)).damage is None
    cut = whole[: len(whole) * 3 // 4] + bytes(padding)
    assert difference(to_grey(cut)[:64], GREY[:64]) < 6 and "image: cut off" in caplog.text
    with pytest.raises(InputError, match="cut off"):
        read_picture(cut)


def test_pillows_own_limit_does_not_count_and_is_put_back(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10_000)
    for kind in ("PNG", "TIFF"):
        monkeypatch.setattr("vjdetect.formats.images._BAND_PIXELS", 1000)
        same(to_grey(encoded(kind)), GREY)
    assert Image.MAX_IMAGE_PIXELS == 10_000


def test_bytes_open_files_and_pipes():
    content = encoded("JPEG")
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    with open(reader, "rb") as pipe:
        for image in (content, bytearray(content), io.BytesIO(content), pipe):
            same(to_pixels(image, bgr=True), Image.open(io.BytesIO(content)))
    with open(ASTRONAUT) as text, pytest.raises(InputError, match=r"astronaut\.jpg: .*binary"):
        to_grey(text)


def test_colour_arrays_are_not_copied():
    rgba, bgr = np.dstack([RGB, np.full_like(GREY, 255)]), RGB[..., ::-1].copy()
    bgra = rgba[..., [2, 1, 0, 3]]
    for array, is_bgr in ((RGB, False), (rgba, False), (bgr, True), (bgra, True)):
        pixels = to_pixels(array, is_bgr)
        same(pixels, RGB)
        assert np.shares_memory(pixels, array)
    assert to_pixels(GREY) is GREY and to_pixels(PHOTO.convert("L")).ndim == 2


def test_what_is_transparent_is_white(tmp_path):
    pixels = np.dstack([RGB, np.full_like(GREY, 255)])
    pixels[:50, :, 3] = 0
    pixels[50:60, :, 3] = 128
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    grey = to_grey(path)
    assert (grey[:50] == 255).all()
    assert difference(grey[50:60], (GREY[50:60] + 255.0) / 2) < 1
    same(grey[60:], GREY[60:])
    same(to_grey(pixels), grey)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((3, 20, 20)), "shape"),
        (np.full((2, 2), np.nan), "NaN"),
        (np.array([["a"]]), "numbers"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "210 megapixels"),
        (None, "not NoneType"),
    ],
)
def test_bad_arrays(image, cause):
    with pytest.raises(InputError, match=cause):
        to_grey(image)


def encoded(kind):
    PHOTO.save(file := io.BytesIO(), kind)
    return file.getvalue()


def png_claiming(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    content = encoded("PNG")
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not a picture"),
        (encoded("JPEG")[:300], "cut off|damaged"),
        *[(encoded(kind)[:3000], "cut off|damaged") for kind in ("PNG", "GIF", "WEBP")],
        *[(encoded(kind)[:3000], "cut off") for kind in ("TIFF", "BMP", "PPM")],
        (encoded("EPS"), "EPS files are not supported"),
        (png_claiming(15000), "210 megapixels"),
        (png_claiming(100000), "210 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_bad_files_get_one_line(tmp_path, content, cause):
    (path := tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"^.*a\.jpg: .*({cause}).*\Z"):
        to_grey(path)


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.jpg"):
        to_grey(tmp_path / "a.jpg")
    with pytest.raises(FileNotFoundError):
        list(find_images(tmp_path / "nowhere"))


@pytest.mark.parametrize(("shrink", "expected"), [(1.9, 1), (2, 2), (7.9, 4), (100, 8)])
def test_reduced_decoding(shrink, expected):
    pixels, factor = read_picture(ASTRONAUT, shrink=shrink, grey=True)
    assert factor == expected
    assert difference(pixels, np.array(Image.open(ASTRONAUT).convert("L").reduce(expected))) < 2


def test_the_thumbnail_of_a_heic_is_not_taken_for_the_picture(tmp_path):
    pillow_heif.from_pillow(PHOTO).save(path := tmp_path / "a.heic", thumbnails=[120])
    assert read_file(path, shrink=2).pixels.shape == RGB.shape


def test_only_jpeg_is_reduced(tmp_path):
    PHOTO.save(path := tmp_path / "a.png")
    pixels, factor = read_picture(path, shrink=4)
    same(pixels, RGB)
    assert factor == 1


def test_find_images(tmp_path):
    names = ["a/c.JPG", "a/d.png", "b.tiff", "c.HIF", "d.mpo"]
    for name in [*names, "notes.txt", "._b.jpg", ".cache/e.jpg", "__MACOSX/f.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert list(find_images(tmp_path)) == [tmp_path / name for name in names]
    assert list(find_images(tmp_path / "notes.txt")) == [tmp_path / "notes.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_fifty_megapixels_need_little_memory_and_no_heavy_import(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8200, 6100), "grey").save(path := tmp_path / "a.jpg", exif=exif)
    program = """
import sys
from vjdetect.formats.images import to_grey
assert to_grey(sys.argv[1]).shape == (8200, 6100)
assert not {"numba", "pillow_heif"} & set(sys.modules)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program, path])) < 550_000
