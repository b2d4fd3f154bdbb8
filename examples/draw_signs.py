"""Draw a small labelled set to train on: three made-up road signs on made-up scenery.

    python examples/draw_signs.py signs

It has the layout of a YOLO export, with `train`, `valid` and `test` splits. As in a real set, one
sign has been left without a label, and one has the wrong class.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

SPLITS = {"train": 40, "valid": 12, "test": 12}
WIDTH, HEIGHT = 400, 300
# The first two differ only in colour, and the third has another shape.
CLASSES = ("go", "stop", "arrow")


def draw_sign(name: str) -> Image.Image:
    sign = Image.new("RGBA", (200 if name == "arrow" else 100, 100))
    pen = ImageDraw.Draw(sign)
    if name == "arrow":
        pen.rounded_rectangle((0, 0, 199, 99), 15, "gold", "black", 7)
        arrow = [(25, 38), (125, 38), (125, 18), (178, 50), (125, 82), (125, 62), (25, 62)]
        pen.polygon(arrow, "black")
    else:
        pen.ellipse((0, 0, 99, 99), (210, 40, 40) if name == "stop" else (20, 135, 50), "white", 7)
        pen.rectangle((22, 41, 77, 58), "white")
    return sign


def draw_scenery(rng: np.random.Generator) -> Image.Image:
    """Patches of colour, cluttered with shapes that are a little like signs."""
    sky = rng.integers(60, 220, (3, 4, 3), np.uint8)
    photo = Image.fromarray(sky).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(photo)
    for _ in range(40):
        corner, colours = rng.uniform(-20, (WIDTH, HEIGHT)), rng.integers(0, 256, (2, 3)).tolist()
        box = [*corner, *corner + rng.uniform(4, 70, 2)]
        shape = pen.ellipse if rng.random() < 0.4 else pen.rectangle
        shape(box, tuple(colours[0]), tuple(colours[1]), int(rng.integers(4)))
    return photo


def draw_photo(rng: np.random.Generator) -> tuple[Image.Image, list[list[float]]]:
    """A photo with a sign in three of its quarters, and a YOLO row for each."""
    photo, rows = draw_scenery(rng), []
    for quarter in rng.permutation(4)[:3]:
        number = int(rng.integers(len(CLASSES)))
        sign = draw_sign(CLASSES[number]).rotate(rng.normal(0, 4), Image.Resampling.BICUBIC, True)
        sign = sign.crop(sign.getbbox())
        size = np.rint(np.multiply(sign.size, rng.uniform(0.3, 0.6))).astype(int)
        sign = ImageEnhance.Brightness(sign.resize(size.tolist())).enhance(rng.uniform(0.6, 1.1))
        room = np.array([WIDTH, HEIGHT]) // 2
        corner = room * divmod(quarter, 2) + rng.integers(room - size)
        photo.paste(sign, corner.tolist(), sign)
        rows.append([number, *(corner + size / 2) / photo.size, *size / photo.size])
    return photo.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.2))), rows


def write_set(folder: Path, splits: dict[str, int] = SPLITS, seed: int = 0) -> Path:
    """Write the set, and return the path of its `data.yaml`."""
    rng = np.random.default_rng(seed)
    for split, count in splits.items():
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True)
        for number in range(count):
            photo, rows = draw_photo(rng)
            if (split, number) == ("train", 7):
                del rows[0]
            if (split, number) == ("valid", 3):
                rows[0][0] = int(not rows[0][0])
            photo.save(folder / split / "images" / f"{split}-{number:02}.jpg", quality=90)
            lines = ("{} {:.4f} {:.4f} {:.4f} {:.4f}\n".format(*row) for row in rows)
            (folder / split / "labels" / f"{split}-{number:02}.txt").write_text("".join(lines))
    places = "".join(f"{split.replace('valid', 'val')}: {split}/images\n" for split in splits)
    (folder / "data.yaml").write_text(f"{places}names: [{', '.join(CLASSES)}]\n")
    return folder / "data.yaml"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw a small labelled set to train on.")
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    if (folder := parser.parse_args().folder).exists():
        parser.error(f"{folder} exists already")
    print(f"wrote {write_set(folder)}")
