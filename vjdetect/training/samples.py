"""Windows with their scores, and how to draw the ones that matter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..detection.patches import score_patches


def carried_sums(cascade: Cascade, sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """What the next stage starts from, for windows that end the cascade with these sums."""
    return sums if cascade.running else np.zeros(len(sums))


@dataclass(frozen=True)
class Samples:
    """Windows that the cascade so far accepts.

    scores: (n,) the sums that the next stage starts from.
    """

    patches: NDArray[np.uint8]
    scores: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Any) -> Any:
        return type(self)(**{name: table[chosen] for name, table in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence[Any]) -> Any:
        tables = {name: [vars(part)[name] for part in parts] for name in vars(parts[0])}
        return cls(**{name: np.concatenate(table) for name, table in tables.items()})

    def through(self, stages: Cascade, threads: int) -> Any:
        """Those that also pass these further stages."""
        if not len(stages.stage_sizes):
            return self
        depths, scores = score_patches(stages, self.patches, threads, self.scores)
        scored = replace(self, scores=carried_sums(stages, scores))
        passed = depths == len(stages.stage_sizes)
        return scored if passed.all() else scored[passed]


def draw_by_weight(
    log_weights: NDArray[np.float64], count: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Up to `count` distinct indices, and the log of how many samples each stands for.

    This is priority sampling (Duffield, Lund and Thorup 2007): all the heavy samples are taken, and
    the light ones by chance, such that any weighted sum keeps its expected value.
    """
    if len(log_weights) <= count:
        return np.arange(len(log_weights)), np.zeros(len(log_weights))
    priorities = log_weights + rng.standard_exponential(len(log_weights))
    bar = np.partition(priorities, -count - 1)[-count - 1]
    chosen = np.flatnonzero(priorities > bar)
    return chosen, np.maximum(bar - log_weights[chosen], 0)
