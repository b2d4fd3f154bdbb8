"""`train --verifier`: from a finished cascade and its photos to a model with a verifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...cascade import Cascade
from ...detection.search import Search
from ...verifier import Network, Step, Verifier
from ..photos import Photo
from ..recipes import Jitter
from .calibration import fit_steps, outcomes_of, with_threshold
from .examples import Examples, Scene, read_scene
from .networks import pass_on, require_extra, train_network
from .recipes import LARGE, SMALL, Augmentation, NetworkRecipe

# The cascade is cut after the first stage that passes a smaller share of background windows.
PROPOSED = 3e-3
# Photos are reduced until the smallest box that is searched for has about this many pixels a side.
DECODED_SIDE = 32
STEPS = Step(network=0, floor=-5, overlap=0.4), Step(network=1, floor=-6)


def add_verifier(
    cascade: Cascade,
    training: Sequence[Photo],
    held_out: Sequence[Photo],
    *,
    classes: Sequence[str] = (),
    jitter: Jitter | None = None,
    recipes: Sequence[NetworkRecipe] = (SMALL, LARGE),
    false_positives: float = 0.05,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[str], None] = lambda line: None,
) -> Cascade:
    """The cascade's first stages, with networks that judge what those propose.

    classes: the names among which it chooses, as the photos' labels give them.
    false_positives: for each held-out photo, at a score of 0.5.
    """
    require_extra()
    rates = [false_alarms for _, false_alarms in cascade.info["stage_rates"]]
    proposer = cascade.first_stages(min(sum(rate >= PROPOSED for rate in rates) + 1, len(rates)))
    shrink = cascade.default_min_size() / DECODED_SIDE

    def scenes(photos: Sequence[Photo], shrink: float) -> list[Scene]:
        return [read_scene(p, shrink=shrink, is_crop=p.is_crop, classes=classes) for p in photos]

    examples = Examples(scenes(training, shrink), least_size=6)
    augmentation = Augmentation(jitter or Jitter())
    negatives = examples.mine(Search(proposer, 1), False, seed, threads, shrink)
    networks: list[Network] = []
    for recipe in recipes:
        if networks:
            negatives = pass_on(networks[-1], examples, negatives, 2 * recipe.negatives, threads)
        networks.append(
            train_network(
                examples,
                negatives,
                recipe,
                augmentation,
                classes=len(classes),
                seed=seed,
                threads=threads,
                progress=progress,
            )
        )
    verifier = Verifier(tuple(networks), STEPS[: len(networks)], classes=tuple(classes))
    unseen = scenes(held_out or training, 1)
    model = fit_steps(replace(proposer, verifier=verifier), unseen, threads)
    false = outcomes_of(model, unseen, threads).false
    allowed = int(false_positives * len(unseen))
    return with_threshold(model, max(false[allowed] + 0.01, 0) if len(false) > allowed else 0)
