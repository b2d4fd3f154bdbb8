"""Training a model's cascades in turn, one for each group of classes, under one checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ..cascade import Cascade
from ..errors import InputError
from .checkpoint import Checkpoint, write_checkpoint
from .fitting import fit_recipe, only_classes
from .loop import CascadeTrainer, StageReport
from .mining import check_backgrounds
from .photos import Photo
from .positives import usable_objects
from .recipes import Recipe

Progress = Callable[[StageReport | str], None]


@dataclass(frozen=True)
class Group:
    """What one cascade learns from. `classes` is empty where there is only one."""

    classes: tuple[str, ...]
    recipe: Recipe
    training: Sequence[Photo]
    held_out: Sequence[Photo]

    @property
    def blank(self) -> Cascade:
        recipe = self.recipe
        assert recipe.window
        return Cascade.blank(recipe.kind, recipe.window, recipe.soft, recipe.scan)

    def describe(self) -> list[str]:
        """Sentences on its window and sizes, and on the objects that are too small."""
        blank, photos = self.blank, [*self.training, *self.held_out]
        line = "the window is {}x{}".format(*blank.window)
        if most := blank.scan.max_size:
            line += f", for boxes whose shorter side is {blank.scan.min_size} to {most} pixels"
        lines = [f"{', '.join(self.classes)}: {line}" if self.classes else line]
        if small := sum(int((~usable_objects(photo, blank)[1]).sum()) for photo in photos):
            lines.append(f"objects that are too small to learn from: {small:,}")
        return lines


def make_groups(
    classes: Sequence[tuple[str, ...]],
    recipe: Recipe,
    training: Sequence[Photo],
    held_out: Sequence[Photo],
    begun: Sequence[Cascade],
) -> list[Group]:
    """A group for each tuple of classes. Those `begun` earlier keep their window and sizes."""
    groups = []
    for index, names in enumerate(classes):
        parts = [only_classes(part, names) if names else part for part in (training, held_out)]
        if index < len(begun):
            fitted = replace(recipe, window=begun[index].window, scan=begun[index].scan)
        else:
            fitted = fit_recipe(recipe, [*parts[0], *parts[1]])
        groups.append(Group(names, fitted, *parts))
    return groups


@dataclass
class CascadesRun:
    """Trains groups, and rewrites the checkpoint, if there is one, after each stage.

    false_alarm_goal: a cascade ends once a smaller share of the background windows passes.
    """

    checkpoint: Path | None
    false_alarm_goal: float
    seed: int
    threads: int
    progress: Progress

    def train(self, groups: Sequence[Group], state: Checkpoint) -> list[Cascade]:
        """The cascade of every group, going on from `state`."""
        if not state.finished and not len(state.cascade.stage_sizes):
            for remark in check_backgrounds(groups[0].training, groups[0].blank.window):
                self.progress(remark)
        cascades = list(state.finished)
        for group in groups[len(cascades) :]:
            if len(cascades) > len(state.finished):
                state = Checkpoint(state.job, group.blank, finished=tuple(cascades))
            if len(groups) > 1:
                names = ", ".join(group.classes)
                self.progress(f"cascade {len(cascades) + 1} of {len(groups)}: {names}")
            cascades.append(self._train(group, state))
        return cascades

    def _train(self, group: Group, state: Checkpoint) -> Cascade:
        recipe, stages = group.recipe, len(group.recipe.stages)
        trainer = CascadeTrainer(
            group.training, group.held_out, recipe, state, self.seed, self.threads
        )

        def finished(report: StageReport) -> None:
            if self.checkpoint:
                write_checkpoint(self.checkpoint, trainer.state)
            self.progress(report)

        reason = trainer.run(finished, self.false_alarm_goal)
        cascade = trainer.state.cascade.first_stages(stages)
        if not len(cascade.stage_sizes):
            raise InputError(f"no stage could be trained, because {reason}")
        self.progress(f"stopped because {reason}")
        info = {
            "seed": self.seed,
            "recipe": asdict(recipe),
            "stopped": reason,
            "stage_rates": cascade.info["stage_rates"][:stages],
            "mean_positive": np.rint(trainer.mean_positive).astype(int).tolist(),
        }
        return replace(cascade, info=info)
