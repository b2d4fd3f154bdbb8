"""Fuzz our parsers: any input must be read, or refused with a one-line InputError.

    pip install atheris
    python tests/fuzz.py csv xml --runs 1000000

With no names, every target runs. A failing input is saved as `crash-TARGET-...` in the working
folder; `--replay FILE` runs one target on it, without atheris.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image


class Target(NamedTuple):
    file_name: str
    seeds: Callable[[], list[bytes]]
    read: Callable[[Path], object]


# The readers import vjdetect late, so that atheris can instrument it.
def read_labels(path: Path) -> None:
    from vjdetect.formats.annotations import read_annotations, read_test_split, read_training

    classes = read_annotations(path, problems=[]).classes
    options = {"label": list(classes[:1]), "problems": []}
    for dataset in (read_test_split(path, **options), *read_training(path, **options)):
        for picture in dataset.pictures if dataset else ():
            assert picture.path.is_file()
            assert np.isfinite(picture.boxes).all() and (picture.boxes[:, 2:] > 0).all()
            assert len(picture.boxes) == len(picture.ignore) == len(picture.origins)
            assert set(picture.labels) <= {"", *dataset.classes}


def read_image(path: Path) -> None:
    grey = import_module("vjdetect.formats.images").to_grey(path)
    assert grey.ndim == 2 and grey.dtype == np.uint8


def read_model(path: Path) -> None:
    import_module("vjdetect.formats.models").load_model(path.read_bytes())


def read_vec(path: Path) -> None:
    import_module("vjdetect.formats.opencv_samples").read_vec(path)


def labels(file_name: str, *texts: str) -> Target:
    return Target(file_name, lambda: [text.encode() for text in texts], read_labels)


def image_seeds() -> list[bytes]:
    pixels = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    seeds = []
    for kind, mode in [
        *[("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "I;16"), ("GIF", "P")],
        *[("TIFF", "RGB"), ("TIFF", "F"), ("BMP", "1"), ("PPM", "L"), ("WEBP", "RGBA")],
    ]:
        pixels.convert("RGB").convert(mode).save(file := io.BytesIO(), kind, exif=exif)
        seeds.append(file.getvalue())
    return seeds


def json_model_seeds() -> list[bytes]:
    from vjdetect import load_model, save_model

    with tempfile.TemporaryDirectory() as folder:
        save_model(load_model(XML_MODEL.encode()), path := Path(folder, "model.json"))
        return [path.read_bytes()]


def verified_model_seeds() -> list[bytes]:
    from dataclasses import replace

    from vjdetect import load_model
    from vjdetect.formats.models import to_json
    from vjdetect.verifier import Layer, Network, Step, Verifier

    hidden = Layer(np.ones((16, 2, 2, 3)), np.ones(16), np.ones(16), stride=8)
    last = Layer(np.ones((16, 1, 1, 16)), np.ones(16), np.ones(16))
    steps = Step(network=0, mirror=True), Step(network=0)
    verifier = Verifier((Network(8, 1.5, (hidden, last)),), steps, classes=("a", "b"))
    cascade = load_model(XML_MODEL.encode())
    return [to_json(replace(cascade, verifier=verifier, proposers=(cascade,)))]


def run_model(path: Path) -> None:
    """The kernels check no bounds, so a model that is accepted must also run."""
    noise = np.random.default_rng(0).integers(256, size=(20, 24, 3), dtype=np.uint8)
    detector = import_module("vjdetect").Detector(path.read_bytes(), 1)
    found = detector.detect(noise, threshold=0)
    assert np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()


def vec_seeds() -> list[bytes]:
    return [np.array([2, 16, 0], "<i4").tobytes() + (b"\0" + b"\x80\0" * 16) * 2]


XML_MODEL = """<?xml version="1.0"?>
<opencv_storage><cascade type_id="opencv-cascade-classifier">
<stageType>BOOST</stageType><featureType>HAAR</featureType><height>8</height><width>8</width>
<stageParams><maxWeakCount>1</maxWeakCount></stageParams>
<featureParams><maxCatCount>0</maxCatCount></featureParams><stageNum>1</stageNum>
<stages><_><maxWeakCount>1</maxWeakCount><stageThreshold>-0.5</stageThreshold><weakClassifiers>
<_><internalNodes>0 1 0 0.1 -1 -2 1 0.2</internalNodes><leafValues>-1 1 0.5</leafValues></_>
</weakClassifiers></_></stages>
<features><_><rects><_>0 0 4 4 -1.</_><_>0 2 4 2 2.</_></rects><tilted>0</tilted></_>
<_><rects><_>4 0 2 2 -1.</_><_>4 0 1 2 2.</_></rects><tilted>1</tilted></_></features>
</cascade></opencv_storage>"""
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
    "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 3.5, 4], "iscrowd": 0}],
    "categories": [{"id": 2, "name": "sign"}],
}
LABELME = {
    "shapes": [
        {"label": "sign", "points": [[9, 2], [3.5, 8]], "shape_type": "rectangle"},
        {"label": "sign", "points": [[9, 9], [12, 13]], "shape_type": "circle"},
        {"label": "__ignore__", "points": [[1, 2], [3, 4], [5, 1]], "group_id": 1},
    ],
    "imagePath": "a.png",
    "imageWidth": 64,
    "imageHeight": 48,
}
CENTRED = {"label": "sign", "coordinates": {"x": 9, "y": 8.5, "width": 4, "height": 5}}
CREATEML = [{"image": "a.png", "annotations": [CENTRED]}, {"image": "b c.png", "annotations": []}]
CVAT = """<annotations><meta><task><labels><label><name>sign</name></label></labels></task></meta>
<image name="a.png" subset="Train" width="64" height="48">
<box label="sign" xtl="1" ytl="2" xbr="9.5" ybr="8" rotation="30">
<attribute name="difficult">true</attribute></box>
<polygon label="sign" points="1,2;3,4;6,5"/><ellipse label="sign" cx="9" cy="9" rx="4" ry="3"/>
</image><image name="b c.png" subset="Test"><mask left="1" top="2" width="3" height="4"/></image>
</annotations>"""
MARKS = "10 10 20 10 15 15 12 20 15 21 18 20"
TARGETS = {
    "csv": labels(
        "labels.csv",
        'image,x,y,width,height,label,ignore\na.png,1,2,3.5,4,sign,0\n"b c.png",,,,,,\n',
        "Title\n\nFile;xmin;ymin;xmax;ymax\na.png;0,1;0,2;0,5;0,75\n",
        "file,width,height,kind,x1,y1,x2,y2,split\na.png,64,48,sign,1,2,9,9,train\n",
    ),
    "lists": labels(
        "labels.txt",
        "name x1 y1 x2 y2\na.png 1 2 30 40\nb c.png\n",
        "a.png 2 1 2 3 4 5 6 7 8\nb c.png 0\n",
        f"# eyes\na.png {MARKS}\n",
        "a.png 10 10 20 10 15 15 15 21\n",
        "a\n1\n12.5 8.5 1.2 26.6 16.7 1\n",
        "a.png\n1\n1 2 3 4 0 0 0 0 0 0\nb c.png\n0\n0 0 0 0 0 0 0 0 0 0\n",
    ),
    "html": labels("list.html", f"<h1>Set A</h1><pre>a.png {MARKS}\n</pre>"),
    "bioid": labels("a.eye", "#LX\tLY\tRX\tRY\n40\t10\t20\t11\n"),
    "yolo": labels("a.txt", "0 0.5 0.5 0.2 0.1\n0 0.1 0.1 0.5 0.1 0.3 0.6\n"),
    "coco": labels("labels.json", json.dumps(COCO)),
    "labelme": labels("a.json", json.dumps(LABELME)),
    "createml": labels("labels.json", json.dumps(CREATEML)),
    "cvat": labels("annotations.xml", CVAT),
    "yolo-settings": labels(
        "data.yaml", "path: .\ntrain: [list.txt]\nval: list.txt\nnames:\n  0: sign\n"
    ),
    "darknet": labels("obj.data", "classes = 1\ntrain = data/list.txt\nnames = classes.txt\n"),
    "split-list": labels("train.txt", "./b c.png\ndata/a.png\n"),
    "xml": labels(
        "a.xml",
        "<annotation><filename>a.png</filename><size><width>64</width><height>48</height></size>"
        "<object><name>sign</name><difficult>0</difficult><bndbox><xmin>1</xmin><ymin>2</ymin>"
        "<xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>",
        "<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images><image file='a.png'>"
        "<box top='1' left='2' width='3' height='4' ignore='1'><label>sign</label></box>"
        "</image></images></dataset>",
    ),
    "image": Target("picture", image_seeds, read_image),
    "model-json": Target("model.json", json_model_seeds, read_model),
    "model-verifier": Target("model.json", verified_model_seeds, run_model),
    "model-xml": Target("model.xml", lambda: [XML_MODEL.encode()], read_model),
    "vec": Target("samples.vec", vec_seeds, read_vec),
}


def prepare(folder: Path) -> None:
    """Write the pictures, the class and the list that the seeds name."""
    (folder / "classes.txt").write_text("sign")
    (folder / "list.txt").write_text("b c.png")
    (folder / "b c.txt").write_text("0 0.5 0.5 0.2 0.1")
    for name in ("a.png", "b c.png"):
        Image.new("L", (64, 48)).save(folder / name)


def check(target: Target, folder: Path, content: bytes) -> bool:
    """Whether the content is accepted. Anything but a one-line refusal propagates."""
    from vjdetect.errors import InputError

    path = folder / target.file_name
    path.write_bytes(content)
    try:
        target.read(path)
    except InputError as error:
        if "\n" in str(error):
            raise
        return False
    return True


def fuzz(name: str, folder: Path, runs: int) -> None:
    """Try inputs until one fails or the runs are done. It ends the process."""
    import atheris

    target, corpus = TARGETS[name], folder / ".corpus"
    corpus.mkdir()
    with atheris.instrument_imports(include=["vjdetect"], exclude=["vjdetect.kernels"]):
        for number, seed in enumerate(target.seeds()):
            (corpus / str(number)).write_bytes(seed)
            assert check(target, folder, seed)
    flags = [f"-runs={runs}", "-timeout=10", f"-artifact_prefix=crash-{name}-"]
    flags += ["-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], partial(check, target, folder))
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    parser.add_argument("--runs", type=int, default=20000, help="inputs for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", module="PIL")
    if args.inside:
        fuzz(args.targets[0], args.inside, args.runs)
    failed = []
    for name in args.targets or TARGETS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder))
            if args.replay:
                accepted = check(TARGETS[name], Path(folder), args.replay.read_bytes())
                print("accepted" if accepted else "refused")
                continue
            options = [name, "--inside", folder, "--runs", str(args.runs)]
            if subprocess.run([sys.executable, __file__, *options], check=False).returncode:
                failed.append(name)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
