"""`vjdetect.train`: from files to a calibrated model."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..cascade import TRAITS, Cascade
from ..errors import InputError
from ..formats.files import whole_file
from ..formats.folders import SHEET_SUFFIX
from ..formats.models import check_model_output, save_model
from ..threads import thread_count
from .calibration import calibrate
from .checkpoint import Checkpoint, checkpoint_path, read_checkpoint, write_checkpoint
from .jobs import (
    RECIPE_OPTIONS,
    Job,
    OtherTraining,
    option_changes,
    picture_changes,
    stored_job,
    with_pictures,
)
from .loop import CascadeTrainer, StageReport
from .photos import Photo, Source, gather_photos, split_photos
from .positives import make_positives
from .presets import adjust_recipe
from .recipes import NO_JITTER, Recipe
from .soft import raise_last_threshold

Progress = Callable[[StageReport | str], None]
SHEET_COLUMNS, SHEET_ROWS, SHEET_ZOOM = 20, 10, 3
# The longest side of a window, by the bits of its arithmetic.
MAX_TRAINED_WINDOW = {16: 64, 32: 128}


def train(
    positives: Source | Sequence[Source],
    backgrounds: Source | Sequence[Source] = (),
    output: str | os.PathLike[str] | None = None,
    *,
    preset: str | Recipe = "standard",
    seed: int = 0,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
    threads: int | None = None,
    progress: Progress = lambda event: None,
    false_alarm_goal: float = 0,
    keep_checkpoint: bool = False,
    **changes: Any,
) -> Cascade:
    """Train a cascade, write it to `output` if that is given, and return it.

    positives: label files or folders, folders of crops, .vec files, or (n, h, w) uint8 arrays.
    backgrounds: folders, pictures or lists of pictures that hold no object.
    output: beside it go a sheet of the crops and, until training ends, a checkpoint from which
        the same call carries on, even with another number of `stages`.
    progress: is given each finished stage, and a line about each other step.
    false_alarm_goal: stop once a smaller share of the background windows passes.
    keep_checkpoint: after the end too, so that a later call can add stages.
    changes: to the preset, as `presets.adjust_recipe` takes them: `window=(24, 24)`, ...
    """
    stages = changes.pop("stages", None)
    recipe, threads = adjust_recipe(preset, **changes), thread_count(threads)
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    path = None if output is None else _writable(Path(output), recipe)
    chosen = {name: changes.get(name) for name in RECIPE_OPTIONS}
    chosen |= {"preset": preset if isinstance(preset, str) else None, "seed": seed}
    job = Job(recipe, chosen | {"mirror": recipe.jitter.mirror}, {})
    checkpoint = path and checkpoint_path(path)
    state = before = None
    if checkpoint and checkpoint.exists():
        state = read_checkpoint(checkpoint)
        before = stored_job(checkpoint, state)
        if differences := option_changes(before, job):
            raise OtherTraining(checkpoint, differences)
        recipe = before.recipe
    sources = [
        s if isinstance(s, Sequence) and not isinstance(s, str) else [s]
        for s in (positives, backgrounds)
    ]
    photos = gather_photos(
        *sources, window=recipe.window, images=images, label=label, threads=threads
    )
    job = with_pictures(
        replace(job, recipe=recipe if before else _fit_to_boxes(recipe, photos)), photos
    )
    if checkpoint and before and (pictures := picture_changes(before, job)):
        raise OtherTraining(checkpoint, pictures)
    recipe = adjust_recipe(job.recipe, stages=stages)
    assert recipe.window
    blank = Cascade.blank(recipe.kind, recipe.window, recipe.soft, recipe.scan)
    training, held_out = split_photos(photos, recipe.held_out, seed)
    if recipe.false_positives is None:  # Then nothing would look at held-out backgrounds.
        training += [photo for photo in held_out if not len(photo.objects)]
        held_out = [photo for photo in held_out if len(photo.objects)]
    objects = sum(len(photo.objects) for photo in photos)
    progress(
        f"{objects:,} objects in {len(photos):,} pictures, {len(held_out):,} of them held out;"
        f" the window is {recipe.window[0]}x{recipe.window[1]}"
    )

    options = {"seed": seed, "recipe": asdict(recipe)}
    if state:
        progress(f"resuming after stage {len(state.cascade.stage_sizes)}, from {checkpoint}")
    elif path:
        sheet = path.with_name(path.name + SHEET_SUFFIX)
        _write_sheet(sheet, photos, blank, threads)
        progress(f"check that the objects line up in {sheet}")

    state = replace(state, job=job.stored()) if state else Checkpoint(job.stored(), blank)
    trainer = CascadeTrainer(training, held_out, recipe, state, seed, threads)

    def finished(report: StageReport) -> None:
        if checkpoint:
            write_checkpoint(checkpoint, trainer.state)
        progress(report)

    reason = trainer.run(finished, false_alarm_goal)
    cascade = trainer.state.cascade.first_stages(len(recipe.stages))
    mean = np.rint(trainer.mean_positive).astype(int).tolist()
    del trainer.samples, trainer.miner
    if not len(cascade.stage_sizes):
        raise InputError(f"no stage could be trained, because {reason}")
    progress(f"stopped because {reason}")
    info = {**options, "stopped": reason, **cascade.info, "mean_positive": mean}
    info["stage_rates"] = info["stage_rates"][: len(recipe.stages)]
    cascade = replace(cascade, info=info)
    if recipe.soft:
        cascade = raise_last_threshold(cascade, held_out, recipe.jitter, threads)
    if recipe.false_positives is not None:
        cascade = _calibrated(
            cascade, training, held_out, recipe.false_positives, threads, progress
        )
    if path and checkpoint:
        save_model(cascade, path)
        if path.suffix.lower() == ".xml" and recipe.false_positives is not None:
            progress("XML does not keep the calibrated threshold; a .json output does")
        if not keep_checkpoint:
            checkpoint.unlink(missing_ok=True)
    return cascade


def _calibrated(
    cascade: Cascade,
    training: list[Photo],
    held_out: list[Photo],
    false_positives: float,
    threads: int,
    progress: Progress,
) -> Cascade:
    """The cascade with its threshold and, if any object is held out, the result on those."""
    calibrated, result = calibrate(cascade, held_out, false_positives, threads)
    if not result.objects:
        progress(
            "no usable object is held out, so the threshold is calibrated on what was learned"
            " and there is no result to report"
        )
        labelled = [photo for photo in training if len(photo.objects)]
        return calibrate(cascade, held_out + labelled, false_positives, threads)[0]
    progress(
        f"on {result.photos:,} held-out pictures: {result.recall:.1%} of {result.objects:,}"
        f" objects found with {result.false_positives:,} false positives at the calibrated"
        f" threshold; average precision {result.average_precision:.3f}"
    )
    return replace(calibrated, info={**cascade.info, "held_out": result._asdict()})


def _writable(path: Path, recipe: Recipe) -> Path:
    """Find out now, not after training, that the model cannot be saved."""
    check_model_output(path)
    beyond_xml = recipe.soft or TRAITS[recipe.kind].integer or recipe.scan.margin
    if path.suffix.lower() == ".xml" and beyond_xml:
        raise InputError(f"{path}: OpenCV's XML cannot hold this model; use the preset opencv")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _fit_to_boxes(recipe: Recipe, photos: Sequence[Photo]) -> Recipe:
    """Give the recipe a window of the boxes' shape, and a least size to suit large photos."""
    sizes = np.concatenate([np.zeros((0, 4)), *(photo.objects for photo in photos)])[:, 2:]
    if not len(sizes):
        raise InputError("the positives hold no labelled object")
    window, scan = recipe.window, recipe.scan
    low, high = 6 + 2 * scan.margin, MAX_TRAINED_WINDOW[TRAITS[recipe.kind].bits]
    if window is None:
        shape = math.sqrt(np.clip(np.median(sizes[:, 0] / sizes[:, 1]), 1 / 6, 6))
        side = min(math.sqrt(recipe.box_area), (high - 2 * scan.margin) / max(shape, 1 / shape))
        window = round(side * shape) + 2 * scan.margin, round(side / shape) + 2 * scan.margin
    if not all(low <= side <= high for side in window):
        raise InputError(f"each side of the window must be from {low} to {high}, not {window}")
    areas = [math.prod(photo.size) for photo in photos if len(photo.objects) and not photo.is_crop]
    if scan.min_size is None and areas:
        side = min(window) - 2 * scan.margin
        least = min(sizes.min() / 2, side * math.sqrt(np.median(areas) / 1e6))
        scan = replace(scan, min_size=max(side, int(least)))
    return replace(recipe, window=window, scan=scan)


def _write_sheet(path: Path, photos: Sequence[Photo], blank: Cascade, threads: int) -> None:
    """Objects from all over the data, as the window frames them."""
    crops = make_positives(photos, blank, NO_JITTER, SHEET_COLUMNS * SHEET_ROWS, 1, (0,), threads)
    crops = np.pad(crops, ((0, -len(crops) % SHEET_COLUMNS), (0, 1), (0, 1)), constant_values=255)
    if len(crops):
        sheet = np.vstack(
            [np.hstack(row) for row in crops.reshape(-1, SHEET_COLUMNS, *crops.shape[1:])]
        )
        with whole_file(path) as partial:
            Image.fromarray(sheet.repeat(SHEET_ZOOM, 0).repeat(SHEET_ZOOM, 1)).save(partial, "PNG")
