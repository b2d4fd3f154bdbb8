import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from detecting import detect, detect_rows, portrait, save_portraits
from PIL import ExifTags, Image, ImageCms, ImageOps

SAVE = "--crop", "out", "--draw", "out"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def save_photo(path, picture, taken):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    Path(path).parent.mkdir(exist_ok=True)
    picture.save(path, exif=exif)


@pytest.mark.parametrize(
    ("second", "taken"), [("tuesday", "2020:01:01 10:00:00"), ("card", "2020:01:02 10:00:00")]
)
def test_another_photo_of_the_same_name_destroys_nothing(second, taken):
    save_photo("card/IMG_1.jpg", portrait(), "2020:01:01 10:00:00")
    detect("card", *SAVE)
    first = contents()
    save_photo(f"{second}/IMG_1.jpg", ImageOps.mirror(portrait()), taken)
    result = detect(second, *SAVE)
    both = contents()
    assert result.exit_code == 0 and "to keep an earlier output" in result.stderr
    assert first.items() <= both.items() and len(both) == 4
    detect(second, *SAVE)
    assert contents() == both


def test_a_moved_photo_still_owns_its_outputs():
    detect(save_portraits(Path("photos"), 1), *SAVE)
    names = contents().keys()
    detect_rows(shutil.move("photos", "moved"), *SAVE)
    assert contents().keys() == names


@pytest.mark.parametrize("name", ["000.jpg", "000.jpg-1.jpg"])
def test_an_edited_output_stays(name):
    detect(save_portraits(Path("photos"), 1), *SAVE)
    ImageOps.mirror(Image.open(f"out/{name}")).save(f"out/{name}")
    edited = contents()[name]
    assert detect("photos", *SAVE).exit_code == 0
    assert contents()[name] == edited and len(contents()) == 3


def test_stale_crops_and_partial_files_go():
    save_portraits(Path("photos"), 5)
    detect("photos/000.jpg", "photos/001.jpg", "--crop", "out")
    Path("out/.0123abcd.partial").touch()
    portrait().save("out/001.jpg-7.jpg")
    shutil.copy("photos/002.jpg", "photos/001.jpg")
    shutil.copy("photos/004.jpg", "photos/000.jpg")
    detect_rows("photos/000.jpg", "photos/001.jpg", "--crop", "out")
    assert sorted(os.listdir("out")) == ["001.jpg-1.jpg", "001.jpg-7.jpg"]


def test_crops_keep_transparency_and_both_keep_the_profile():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    picture = portrait().convert("RGBA")
    picture.paste((0, 0, 0, 0), (0, 0, 32, 128))
    picture.save("a.png", icc_profile=profile)
    portrait().save("b.jpg", icc_profile=profile)
    detect_rows("a.png", "b.jpg", *SAVE)
    assert np.asarray(Image.open("out/a.png-1.png"))[0, [0, -1], 3].tolist() == [0, 255]
    assert [Image.open(f"out/{name}").info["icc_profile"] for name in contents()] == [profile] * 4


def test_the_largest_face_at_one_size():
    picture = Image.new("RGB", (330, 192))
    picture.paste(portrait(), (0, 0))
    picture.paste(portrait().resize((192, 192)), (130, 0))
    picture.save("a.jpg")
    rows = detect_rows("a.jpg")
    kept = detect_rows("a.jpg", "--largest", "--crop", "out", "--crop-size", "60x80")
    assert len(rows) == 2 and kept == [max(rows, key=lambda row: float(row["width"]))]
    assert [Image.open(f"out/{name}").size for name in contents()] == [(60, 80)]
