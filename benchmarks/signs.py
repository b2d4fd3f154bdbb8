"""Labelled photos of a made-up sign, which is neither square nor symmetric."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from vjdetect.training.jitter import homographies

WIDTH, HEIGHT = 160, 96


def draw_sign() -> Image.Image:
    sign = Image.new("RGBA", (WIDTH, HEIGHT), "white")
    pen = ImageDraw.Draw(sign)
    pen.rectangle((0, 0, WIDTH - 1, HEIGHT - 1), outline="navy", width=8)
    pen.polygon(
        [(70, 38), (115, 38), (115, 18), (146, 48), (115, 78), (115, 58), (70, 58)], "black"
    )
    pen.ellipse((18, 18, 54, 54), "firebrick")
    pen.rectangle((18, 66, 92, 78), "darkgreen")
    return sign


def write_signs(folder: Path, backgrounds: Sequence[Path], seed: int) -> Path:
    """One or two signs on each background, at varied scale, perspective, light and blur."""
    folder.mkdir(parents=True)
    rng, sign = np.random.default_rng(seed), draw_sign()
    corners = np.array([[0, WIDTH, WIDTH, 0], [0, 0, HEIGHT, HEIGHT], [1, 1, 1, 1]])
    rows = []
    for number, background in enumerate(backgrounds):
        photo = Image.open(background).convert("RGB").resize((640, 480))
        for left in rng.permutation([0, 320])[: rng.integers(1, 3)]:
            scale = np.exp(rng.uniform(np.log(0.28), np.log(1.4)))
            reach = 0.6 * WIDTH * scale
            x, y = left + rng.uniform(reach, 320 - reach), rng.uniform(reach, 480 - reach)
            turn = homographies(
                (WIDTH, HEIGHT), *np.radians(rng.uniform(-1, 1, (3, 1)) * [[10], [25], [30]])
            )
            to_sign = np.array([[1, 0, WIDTH / 2], [0, 1, HEIGHT / 2], [0, 0, 1]]) @ turn[0]
            to_sign = to_sign @ [[1, 0, -x], [0, 1, -y], [0, 0, scale]]
            twice = to_sign @ np.diag([0.5, 0.5, 1])
            lit = ImageEnhance.Brightness(sign).enhance(rng.uniform(0.35, 1.1))
            placed = lit.transform(
                (1280, 960),
                Image.Transform.PERSPECTIVE,
                (twice / twice[2, 2]).ravel()[:8].tolist(),
                Image.Resampling.BILINEAR,
            ).reduce(2)
            photo.paste(placed, mask=placed)
            outline = np.linalg.solve(to_sign, corners)
            outline = outline[:2] / outline[2]
            rows.append([f"{number}.jpg", *outline.min(1).round(1), *np.ptp(outline, 1).round(1)])
        photo.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))).save(folder / f"{number}.jpg")
    with (folder / "signs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["image", "x", "y", "width", "height"], *rows])
    return folder / "signs.csv"
