"""From trained cascades to a model: its verifier if it needs one, its thresholds and its cost."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..cascade import Cascade
from ..detection.detector import Detector
from ..formats.images import to_grey
from ..inspection.depths import measure_depths
from .calibration import Calibrated, calibrate
from .photos import Photo
from .recipes import Recipe
from .soft import raise_last_threshold
from .thresholds import Aim

# A cascade in front of a verifier ends once it passes a smaller share of the background windows.
PROPOSED, PROPOSER_STAGES = 1e-3, 9
# A last stage that passes more than this share is not worth its time.
USEFUL = 0.8
# A single class gets a shallow verifier only if that raises the average precision by this much,
# as measured on at least so many held-out objects.
LEAST_GAIN, FEWEST_JUDGED = 0.02, 30
TIMED_PHOTOS = 8


@dataclass(frozen=True)
class Finisher:
    """aim: None leaves it to the recipe."""

    recipe: Recipe
    training: Sequence[Photo]
    held_out: Sequence[Photo]
    classes: Sequence[str]
    aim: Aim | None
    seed: int
    threads: int
    progress: Callable[[str], None]

    def finish(self, cascades: Sequence[Cascade], verifier: bool | None) -> Cascade:
        """The model. `verifier` is as `train` takes it."""
        if verifier or self.classes:
            return self._reported(self._with_verifier(cascades, deep=bool(verifier)))
        cascade, recipe = cascades[0], self.recipe
        if recipe.soft:
            cascade = raise_last_threshold(cascade, self.held_out, recipe.jitter, self.threads)
        if recipe.false_positives is None and self.aim is None:
            return cascade
        best = self._calibrated(cascade)
        alone = best.overall.average_precision
        judged = sum(len(photo.objects) for photo in self.held_out if photo.in_context)
        worth_trying = judged >= FEWEST_JUDGED and alone < 1 - LEAST_GAIN
        if verifier is None and recipe.try_verifier and worth_trying:
            verified = self._with_verifier(cascades, deep=False)
            together = verified.overall.average_precision
            best = verified if together >= alone + LEAST_GAIN else best
            self.progress(
                f"the average precision is {alone:.3f} without the verifier and {together:.3f} with"
                f" it, so it is {'kept' if best is verified else 'left out'}"
            )
        return self._reported(best)

    def _with_verifier(self, cascades: Sequence[Cascade], deep: bool) -> Calibrated:
        from .verifier.run import add_verifier

        first, *others = map(proposing_stages, cascades)
        model = add_verifier(
            first,
            others,
            self.training,
            deep=deep,
            classes=self.classes,
            jitter=self.recipe.jitter,
            seed=self.seed,
            threads=self.threads,
            progress=self.progress,
        )
        return self._calibrated(model)

    def _calibrated(self, model: Cascade) -> Calibrated:
        """With no held-out object, it is calibrated on what it learned, and has no result."""
        calibrated = calibrate(model, self.held_out, self._aim(self.held_out), self.threads)
        if calibrated.overall.objects:
            return calibrated
        photos = [*self.held_out, *(photo for photo in self.training if len(photo.objects))]
        return calibrated._replace(
            model=calibrate(model, photos, self._aim(photos), self.threads).model
        )

    def _aim(self, photos: Sequence[Photo]) -> Aim:
        """Precision means nothing for crops, whose number has no relation to the backgrounds."""
        in_context = any(photo.in_context and len(photo.objects) for photo in photos)
        budget = None if in_context and self.recipe.balanced else self.recipe.false_positives
        return self.aim or Aim(false_positives=budget)

    def _reported(self, calibrated: Calibrated) -> Cascade:
        """The model with its result and its cost in `info`, both of which are also said."""
        model, info = calibrated.model, dict(calibrated.model.info)
        if calibrated.overall.objects:
            self.progress(f"on {len(self.held_out):,} held-out pictures: {calibrated.overall}")
            info["held_out"] = {"photos": len(self.held_out), **calibrated.record()}
        else:
            self.progress(
                "no usable object is held out, so the threshold is calibrated on what was learned"
                " and there is no result to report"
            )
        for name, result in zip(model.classes, calibrated.results, strict=False):
            self.progress(f"  {name}: {result if result.objects else 'none is held out'}")
        wanted = self.aim and self.aim.precision
        if wanted and any(
            result.found < wanted * (result.found + result.false_positives)
            for result in calibrated.results
            if result.objects
        ):
            self.progress(f"a precision of {wanted:g} is out of reach, so the nearest was taken")
        whole = [p for p in (*self.held_out, *self.training) if not p.is_bare_crop]
        features, milliseconds = measure_cost(model, whole[:TIMED_PHOTOS])
        self.progress(
            f"it costs {features:,.0f} features a window, and {milliseconds:,.1f} ms a megapixel"
            " on one thread"
        )
        return replace(model, info=info | {"features_per_window": round(features, 1)})


def proposing_stages(cascade: Cascade) -> Cascade:
    """The first stages, which find nearly every object and leave the rest to a verifier."""
    rates = cascade.info["stage_rates"][:PROPOSER_STAGES]
    count = next((n for n, (_, rate) in enumerate(rates, 1) if rate < PROPOSED), len(rates))
    while count > 1 and rates[count - 1][1] > USEFUL * rates[count - 2][1]:
        count -= 1
    return replace(cascade.first_stages(count), info={**cascade.info, "stage_rates": rates[:count]})


def measure_cost(model: Cascade, photos: Sequence[Photo]) -> tuple[float, float]:
    """Features for each window, and milliseconds for each megapixel, at the default sizes."""
    detector = Detector(model, 1)
    features, windows, seconds, pixels = 0.0, 0, 0.0, 0
    for photo in photos:
        picture = photo.read(grey=not detector.reads_colour)[0]
        for cascade in (model, *model.proposers):
            depths = measure_depths(cascade, to_grey(picture), most_windows=2000)
            features += depths.mean_features * depths.windows
            windows += depths.windows
        detector.detect(picture)  # The first search of a shape also plans its pyramid.
        started = time.thread_time()
        detector.detect(picture)
        seconds += time.thread_time() - started
        pixels += picture.shape[0] * picture.shape[1]
    return features / max(windows, 1), 1e9 * seconds / max(pixels, 1)
