"""The options of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..formats.crops import DEFAULT_MARGIN, Framing
from ..formats.results import Detection, largest_only, list_detections


@dataclass(frozen=True)
class Options:
    """Everything but the model that decides a run's rows and files.

    Each field is named after its flag, which is how a refused resume can name that flag.
    """

    min_size: float | None = None
    max_size: float | None = None
    scale_factor: float | None = None
    threshold: float | None = None
    angles: str | Sequence[float] | None = None
    start: float = 0.0
    end: float | None = None
    every: int = 1
    min_track: float = 0.0
    draw: Path | None = None
    crop: Path | None = None
    crop_margin: float = DEFAULT_MARGIN
    crop_size: tuple[int, int] | None = None
    align: bool = False
    largest: bool = False
    landmarks: bool = False
    roi: Sequence[Sequence[float]] | None = None

    def __post_init__(self) -> None:
        Framing(self.crop_margin, self.crop_size)  # Raises if they are wrong.

    @property
    def framing(self) -> Framing:
        return Framing(self.crop_margin, self.crop_size, self.align)

    def for_detect(self, factor: float = 1.0) -> dict[str, Any]:
        """Arguments of `Detector.detect`, for a picture that was shrunk by `factor`."""
        return {
            "min_size": self.min_size and self.min_size / factor,
            "max_size": self.max_size and self.max_size / factor,
            "scale_factor": self.scale_factor,
            "threshold": self.threshold,
            "angles": self.angles,
            "roi": self.roi and [tuple(value / factor for value in box) for box in self.roi],
        }

    def reported(self, found: Any, factor: float = 1.0) -> tuple[Detection, ...]:
        """Those of a `Detections` or a `Tracks` that get rows, drawings and crops."""
        detections = list_detections(found, factor)
        return largest_only(detections) if self.largest else detections
