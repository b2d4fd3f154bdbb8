import pytest
from clips import decoded, save_clip, walk
from PIL import Image

from vjdetect.formats.seals import Source, is_marked, read_seal, save_picture, sealed_file

SOURCE = Source("a" * 32, "b" * 32)


@pytest.mark.parametrize("name", ["a.jpg", "a.PNG"])
def test_a_sealed_picture_is_valid_and_any_edit_breaks_the_seal(tmp_path, name):
    picture, path = Image.effect_noise((200, 200), 50), tmp_path / name
    picture.save(path)
    assert not is_marked(path) and read_seal(path) is None
    save_picture(picture, path, SOURCE)
    assert is_marked(path) and read_seal(path) == SOURCE
    Image.open(path).verify()
    Image.open(path).load()
    content = path.read_bytes()
    for edited in (content + b"\0", content[:900] + bytes(9) + content[909:], content[1:]):
        path.write_bytes(edited)
        assert read_seal(path) is None


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.webm", "libvpx")]
)
def test_a_sealed_video_plays(tmp_path, name, codec):
    path = save_clip(tmp_path / name, walk(3), codec=codec)
    with sealed_file(path, SOURCE) as partial:
        partial.write_bytes(path.read_bytes())
    assert read_seal(path) == SOURCE and len(decoded(path)) == 3
