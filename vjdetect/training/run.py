"""`vjdetect.train`: from files to a calibrated model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cascade import TRAITS, Cascade
from ..errors import InputError, OptionError
from ..formats.annotations.classes import Labels, as_specifications, list_names
from ..formats.files import keep_previous
from ..formats.folders import REVIEW_SUFFIX, SHEET_SUFFIX
from ..formats.models import check_model_output, save_model
from ..threads import thread_count
from .cascades import CascadesRun, Progress, make_groups
from .checkpoint import Checkpoint, checkpoint_path, read_checkpoint
from .finishing import PROPOSED, PROPOSER_STAGES, Finisher
from .fitting import group_classes
from .jobs import RECIPE_OPTIONS, Job, resumed_job, with_pictures
from .photos import Photo, Source, class_names, gather_photos, split_photos
from .presets import adjust_recipe
from .recipes import Recipe
from .sheets import find_doubts, write_crops, write_review
from .thresholds import Aim


def train(
    positives: Source | Sequence[Source],
    backgrounds: Source | Sequence[Source] = (),
    output: str | os.PathLike[str] | None = None,
    *,
    preset: str | Recipe = "standard",
    seed: int = 0,
    images: str | os.PathLike[str] | None = None,
    label: Labels = None,
    split: str | None = None,
    verifier: bool | None = None,
    precision: float | None = None,
    false_positives: float | None = None,
    threads: int | None = None,
    progress: Progress = lambda event: None,
    false_alarm_goal: float = 0,
    keep_checkpoint: bool = False,
    **changes: Any,
) -> Cascade:
    """Train a model, write it to `output` if that is given, and return it.

    Args:
        positives: Label files or folders, folders of crops, .vec files, or (n, h, w) uint8 arrays.
        backgrounds: Folders, pictures or lists of pictures that hold no object.
        output: The model file. Beside it go two sheets that help with the labels and, until
            training ends, a checkpoint from which the same call carries on.
        preset: The name of a recipe, or a `Recipe`.
        seed: The same data, options and seed give the same model.
        images: Where the labelled pictures are, if not where their format puts them.
        label: The class to learn, or a list of them; "a,b=c" merges two. None learns every class.
        split: Which of the set's own splits to learn from, or "all". None is its training split.
        verifier: True adds a verifier with a deep network, and needs JAX. False makes a pure
            cascade. None adds shallow networks for several classes, or where they help.
        precision: Set each threshold so that this share of the detections are right.
        false_positives: Set the thresholds for at most so many in a picture, on average.
        threads: None uses every core. It changes no result.
        progress: Is given each finished stage, and a line about each other step.
        false_alarm_goal: Stop once a smaller share of the background windows passes.
        keep_checkpoint: Keep it after the end too, so that a later call can add stages.
        **changes: To the preset: `window=(24, 24)`, `mirror`, `variant`, `learner`, `depth` and
            `stages`, as the command has them.
    """
    stages = changes.pop("stages", None)
    recipe, threads = adjust_recipe(preset, **changes), thread_count(threads)
    aim = None if precision is None is false_positives else Aim(precision, false_positives)
    _check_options(seed, verifier)
    path = None if output is None else _writable(Path(output), recipe, verifier)
    options = {name: changes.get(name) for name in RECIPE_OPTIONS} | {
        "preset": preset if isinstance(preset, str) else None,
        "seed": seed,
        "mirror": recipe.jitter.mirror,
        "label": as_specifications(label) or None,
        "split": split,
    }
    checkpoint = path and checkpoint_path(path)
    job, state = Job(recipe, options, {}), None
    if checkpoint and checkpoint.exists():
        state = read_checkpoint(checkpoint)
        job = resumed_job(job, checkpoint, state)
    recipe = job.recipe

    photos = gather_photos(
        *map(_as_list, (positives, backgrounds)),
        window=recipe.window,
        images=images,
        label=label,
        split=split if job.knows_splits else "all",
        threads=threads,
        note=progress,
    )
    job = with_pictures(job, photos, checkpoint)
    training, held_out = split_photos(photos, recipe.held_out, seed, job.knows_splits)
    if recipe.false_positives is None is aim:  # Then nothing would look at held-out backgrounds.
        training += [photo for photo in held_out if not len(photo.objects)]
        held_out = [photo for photo in held_out if len(photo.objects)]
    classes = _several_classes(training, path, verifier)
    progress(
        f"{sum(len(photo.objects) for photo in photos):,} objects"
        f"{f' of {len(classes)} classes' * bool(classes)} in {len(photos):,} pictures,"
        f" {len(held_out):,} of them held out"
    )

    recipe = adjust_recipe(recipe, stages=stages)
    if verifier or classes:
        recipe = adjust_recipe(recipe, stages=PROPOSER_STAGES)
        false_alarm_goal = max(false_alarm_goal, PROPOSED)
    begun = [*state.finished, state.cascade] if state else []
    groups = make_groups(group_classes(training, classes), recipe, training, held_out, begun)
    for line in (line for group in groups for line in group.describe()):
        progress(line)
    if state:
        progress(f"resuming after stage {len(state.cascade.stage_sizes)}, from {checkpoint}")
    elif path:
        write_crops(sheet := path.with_name(path.name + SHEET_SUFFIX), groups, threads)
        progress(f"check that the objects line up in {sheet}")

    state = replace(state or Checkpoint({}, groups[0].blank), job=job.stored())
    run = CascadesRun(checkpoint, false_alarm_goal, seed, threads, progress)
    finisher = Finisher(recipe, training, held_out, classes, aim, seed, threads, progress)
    model = finisher.finish(run.train(groups, state), False if _is_xml(path) else verifier)
    if path and checkpoint:
        _save(model, path, progress)
        if recipe.false_positives is not None:
            _review(model, photos, path, threads, progress)
        if not keep_checkpoint:
            checkpoint.unlink(missing_ok=True)
    return model


def _as_list(sources: Source | Sequence[Source]) -> Sequence[Source]:
    return sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]


def _check_options(seed: int, verifier: bool | None) -> None:
    if not isinstance(seed, int) or seed < 0:
        raise OptionError(f"the seed must be a whole number from 0, not {seed!r}")
    if not isinstance(verifier, bool | None):
        raise OptionError(f"verifier must be True, False or None, not {verifier!r}")
    if verifier:
        from .verifier.networks import require_extra

        require_extra()


def _is_xml(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".xml"


def _writable(path: Path, recipe: Recipe, verifier: bool | None) -> Path:
    """Find out now, not after training, that the model cannot be saved."""
    check_model_output(path)
    if _is_xml(path) and verifier:
        raise InputError(f"{path}: OpenCV's XML cannot hold a verifier; name a .json file")
    if _is_xml(path) and (recipe.soft or TRAITS[recipe.kind].integer or recipe.scan.margin):
        raise InputError(f"{path}: OpenCV's XML cannot hold this model; use the preset opencv")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _several_classes(
    photos: Sequence[Photo], path: Path | None, verifier: bool | None
) -> tuple[str, ...]:
    """The classes, if there is more than one to tell apart."""
    classes = class_names(photos)
    if len(classes) < 2:
        return ()
    if verifier is False or _is_xml(path):
        raise InputError(
            f"{'OpenCV XML' if _is_xml(path) else 'a model without a verifier'} has one class; pick"
            f" one with --label, or merge them with --label a,b=c: {list_names(classes)}"
        )
    return classes


def _save(model: Cascade, path: Path, progress: Progress) -> None:
    if kept := keep_previous(path):
        progress(f"the model that was in {path} is kept as {kept}")
    save_model(model, path)
    if _is_xml(path) and "features_per_window" in model.info:
        progress("XML keeps neither the calibrated threshold nor the sizes; a .json output does")


def _review(
    model: Cascade, photos: Sequence[Photo], path: Path, threads: int, progress: Progress
) -> None:
    if any(photo.in_context for photo in photos):
        sheet = path.with_name(path.name + REVIEW_SUFFIX)
        write_review(sheet, find_doubts(model, photos, threads), threads)
        progress(f"labels that may be missing or wrong are shown in {sheet}")
