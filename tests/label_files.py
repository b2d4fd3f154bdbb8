"""One small labelled set, written in each box format as that format's tools write it."""

import json
from xml.sax.saxutils import escape, quoteattr

from PIL import Image

WIDTH, HEIGHT = 320, 200
# x, y, width and height, by picture.
BOXES = {
    "beach day 2.jpg": [(10, 20, 40, 50), (100, 0, 33, 31)],
    "café.PNG": [(0, 150, 320, 50)],
    "empty.jpg": [],
}


def write_pictures(folder, names=BOXES):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (WIDTH, HEIGHT), 90).save(folder / name)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def boxes_by_name(dataset):
    return {p.path.name: [tuple(box) for box in p.boxes.tolist()] for p in dataset.pictures}


def write_csv(root, labels):
    lines = ["image,x,y,width,height,label"]
    for name, boxes in labels.items():
        lines += [f"images/{name},{x},{y},{w},{h},sign" for x, y, w, h in boxes]
        lines += [] if boxes else [f"images/{name},,,,,"]
    return write(root / "labels.csv", "\n".join(lines) + "\n")


def write_corners(root, labels):
    lines = []
    for name, boxes in labels.items():
        lines += [f"images/{name} {x} {y} {x + w} {y + h}" for x, y, w, h in boxes]
        lines += [] if boxes else [f"images/{name}"]
    return write(root / "labels.txt", "\n".join(lines) + "\n")


def write_info(root, labels):
    lines = [
        f"images/{name} {len(boxes)}" + "".join(f"  {x} {y} {w} {h}" for x, y, w, h in boxes)
        for name, boxes in labels.items()
    ]
    return write(root / "info.dat", "\n".join(lines) + "\n")


def write_wider(root, labels):
    lines = []
    for name, boxes in labels.items():
        lines += [name, str(len(boxes))]
        lines += [f"{x} {y} {w} {h} 0 0 0 0 0 0 " for x, y, w, h in boxes or [(0, 0, 0, 0)]]
    return write(root / "wider_face_split" / "wider_face_val_bbx_gt.txt", "\n".join(lines) + "\n")


def voc_text(name, boxes, label="sign", difficult=0):
    objects = "".join(
        f"  <object>\n    <name>{label}</name>\n    <difficult>{difficult}</difficult>\n"
        f"    <bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox>\n  </object>\n"
        for x, y, w, h in boxes
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return (
        f"<annotation>\n  <filename>{escape(name)}</filename>\n  {size}\n{objects}</annotation>\n"
    )


def write_voc(root, labels):
    for name, boxes in labels.items():
        write((root / "Annotations" / name).with_suffix(".xml"), voc_text(name, boxes))
    return root / "Annotations"


def write_dlib(root, labels):
    lines = ["<?xml version='1.0' encoding='ISO-8859-1'?>", "<dataset>", "<images>"]
    for name, boxes in labels.items():
        lines.append(f"  <image file={quoteattr('images/' + name)}>")
        lines += [
            f"    <box top='{y}' left='{x}' width='{w}' height='{h}'/>" for x, y, w, h in boxes
        ]
        lines.append("  </image>")
    return write(root / "training.xml", "\n".join([*lines, "</images>", "</dataset>"]) + "\n")


def coco_document(labels):
    return {
        "images": [
            {"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for number, name in enumerate(labels)
        ],
        "annotations": [
            {"image_id": number, "category_id": 7, "bbox": list(box), "iscrowd": 0}
            for number, boxes in enumerate(labels.values())
            for box in boxes
        ],
        "categories": [{"id": 0, "name": "unused"}, {"id": 7, "name": "sign"}],
    }


def write_coco(root, labels):
    return write(root / "annotations" / "instances.json", json.dumps(coco_document(labels)))


def write_yolo(root, labels):
    for name, boxes in labels.items():
        rows = [
            f"0 {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} "
            f"{w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
            for x, y, w, h in boxes
        ]
        if rows:
            write((root / "labels" / name).with_suffix(".txt"), "".join(rows))
    write(root / "data.yaml", "train: images\nnames: [sign]\n")
    return root / "labels"


def write_labelme(root, labels):
    for name, boxes in labels.items():
        # A rectangle runs from where the drag began to where it ended.
        shapes = [
            {"label": "sign", "points": [[x + w, y], [x, y + h]], "shape_type": "rectangle"}
            for x, y, w, h in boxes
        ]
        document = {"version": "5.4.1", "flags": {}, "shapes": shapes}
        document |= {"imagePath": f"../images/{name}", "imageData": None}
        document |= {"imageHeight": HEIGHT, "imageWidth": WIDTH}
        write((root / "labels" / name).with_suffix(".json"), json.dumps(document, indent=2))
    return root / "labels"


def write_createml(root, labels):
    def annotation(x, y, w, h):
        centred = {"x": x + w / 2, "y": y + h / 2, "width": w, "height": h}
        return {"label": "sign", "coordinates": centred}

    document = [
        {"image": name, "annotations": [annotation(*box) for box in boxes]}
        for name, boxes in labels.items()
    ]
    return write(root / "annotations.json", json.dumps(document))


def write_cvat(root, labels):
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<annotations>", "<version>1.1</version>"]
    for name, boxes in labels.items():
        lines.append(f'<image name={quoteattr(name)} width="{WIDTH}" height="{HEIGHT}">')
        lines += [
            f'<box label="sign" occluded="0" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'
            for x, y, w, h in boxes
        ]
        lines.append("</image>")
    return write(root / "annotations.xml", "\n".join([*lines, "</annotations>"]) + "\n")


WRITERS = {
    "coco": write_coco,
    "corners": write_corners,
    "createml": write_createml,
    "csv": write_csv,
    "cvat": write_cvat,
    "dlib": write_dlib,
    "info": write_info,
    "labelme": write_labelme,
    "voc": write_voc,
    "wider": write_wider,
    "yolo": write_yolo,
}
