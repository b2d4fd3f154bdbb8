"""A set's own splits, in each of the ways that tools declare them."""

import json

import pytest
from label_files import coco_document, voc_text, write, write_pictures

from vjdetect.errors import InputError
from vjdetect.formats.annotations import read_annotations, read_test_split, read_training

BOX = (10, 20, 40, 50)
ROW = "0 .5 .5 .1 .1\n"
SPLITS = {"train": "abc", "val": "d", "test": "ef"}


def stems(dataset):
    return "".join(sorted(picture.path.stem for picture in dataset.pictures))


def yolo_tree(root, layout="{kind}/{split}/day1", splits=SPLITS):
    for split, names in splits.items():
        for name in names:
            write_pictures(root / layout.format(kind="images", split=split), [f"{name}.jpg"])
            write(root / layout.format(kind="labels", split=split) / f"{name}.txt", ROW)


def settings_with_path(root):
    yolo_tree(root / "signs")
    yolo_tree(root / "other", splits={"val": "z"})
    lines = [f"{split}: images/{split}" for split in SPLITS]
    return write(
        root / "config" / "signs.yaml", "\n".join(["path: ../signs", "names: [sign]", *lines])
    )


def settings_that_list_pictures(root):
    yolo_tree(root, "{kind}")
    lines = [f"{split}: {[f'images/{n}.jpg' for n in names]}" for split, names in SPLITS.items()]
    return write(root / "data.yaml", "\n".join(["names: [sign]", *lines]))


def roboflow_yolo(root):
    yolo_tree(root, "{split}/{kind}")
    lines = [f"{split}: ../{split}/images" for split in SPLITS]
    return write(root / "data.yaml", "\n".join(["names: [sign]", *lines]))


def darknet(root):
    yolo_tree(root, "obj")
    for split, names in SPLITS.items():
        write(root / f"{split}.txt", "".join(f"data/obj/{name}.jpg\n" for name in names))
    write(root / "obj.names", "sign\n")
    lists = "train = data/train.txt\nvalid = data/val.txt\ntest = data/test.txt\n"
    return write(root / "obj.data", f"classes = 1\nnames = data/obj.names\n{lists}")


def roboflow_coco(root):
    for split, names in SPLITS.items():
        labels = {f"{name}.jpg": [BOX] for name in names}
        write_pictures(root / split, labels)
        write(root / split / "_annotations.coco.json", json.dumps(coco_document(labels)))
    return root


def voc(root):
    for split, names in SPLITS.items():
        write(root / "ImageSets" / "Main" / f"{split}.txt", "\n".join(names))
        write(root / "ImageSets" / "Main" / f"sign_{split}.txt", f"{names[0]}  1\n")
        write(root / "ImageSets" / "Main" / f"cat_{split}.txt", "")
        for name in names:
            write_pictures(root / "JPEGImages", [f"{name}.jpg"])
            write(root / "Annotations" / f"{name}.xml", voc_text(f"{name}.jpg", [BOX]))
    return root


def table(root):
    write_pictures(root, [f"{name}.jpg" for name in "abcdef"])
    rows = [f"{n}.jpg,1,1,9,9,sign,{split}" for split, names in SPLITS.items() for n in names]
    return write(root / "boxes.csv", "\n".join(["image,x,y,w,h,class,split", *rows]))


LAYOUTS = [settings_with_path, settings_that_list_pictures, roboflow_yolo, darknet]
LAYOUTS += [roboflow_coco, voc, table]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_training_and_testing_never_share_a_picture(tmp_path, layout):
    source = layout(tmp_path)
    training, validation = read_training(source, label="sign")
    test = read_test_split(source)
    assert [stems(each) for each in (training, validation, test)] == list(SPLITS.values())
    assert training.classes == validation.classes == test.classes == ("sign",)
    assert "learning from the train split" in training.notes[0]
    assert test.notes == ("Scoring the test split.",)
    assert stems(read_test_split(source, split="validation")) == "d"
    assert stems(read_test_split(source, split="all")) == "abcdef"
    with pytest.raises(InputError, match=r"has no split 'night'; choose from \w+, \w+, \w+, all"):
        read_test_split(source, split="night")


def test_validation_is_scored_when_the_test_split_has_no_labels(tmp_path):
    source = roboflow_yolo(tmp_path)
    (tmp_path / "test" / "labels").rename(tmp_path / "withheld")
    test = read_test_split(source)
    assert (test.split, stems(test)) == ("val", "d")
    assert "The test split has no labels." in test.notes


def test_a_class_is_known_from_the_other_splits(tmp_path):
    source = voc(tmp_path)
    write(tmp_path / "Annotations" / "a.xml", voc_text("a.jpg", [BOX], label="cat"))
    test = read_test_split(source, label="cat")
    assert (test.classes, [len(each.boxes) for each in test.pictures]) == (("cat",), [0, 0])


def test_a_split_is_refused_on_a_set_without_any(tmp_path):
    yolo_tree(tmp_path, "{kind}")
    with pytest.raises(InputError, match="has no splits"):
        read_test_split(tmp_path, split="test")


def test_augmented_copies_share_a_group(tmp_path):
    names = [f"{photo}_jpg.rf.{digit * 32}.jpg" for photo, digit in ("a1", "a2", "b3")]
    write_pictures(tmp_path, names)
    source = write(tmp_path / "l.json", json.dumps(coco_document(dict.fromkeys(names, (BOX,)))))
    first, second, other = (picture.group for picture in read_annotations(source).pictures)
    assert first == second != other
