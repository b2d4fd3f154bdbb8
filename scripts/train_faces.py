"""Train the shipped face models `fast`, `default` and `accurate`, which share their networks.

    python scripts/train_faces.py --prepared PREPARED --work WORK [MODEL...]

PREPARED is what `prepare_faces.py` wrote. WORK keeps each finished cascade and network, so the
same command carries on after an interruption. It needs the `verifier` extra.
"""

import argparse
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from face_data import CROPS, read_datasets, read_scenes
from face_recipes import (
    AUGMENTATION,
    FALSE_POSITIVES,
    LEAST_FACE,
    MINED_BY,
    MODELS,
    PASSED_ON,
    PROPOSERS,
    RUNS,
    SEARCH_PENALTY,
    FaceModel,
)

import vjdetect
from vjdetect.cascade import Cascade
from vjdetect.detection.search import Search
from vjdetect.formats.files import whole_file
from vjdetect.formats.verifiers import read_verifier, verifier_document
from vjdetect.threads import thread_count
from vjdetect.training.calibration import with_thresholds
from vjdetect.training.verifier.calibration import fit_steps, outcomes_of
from vjdetect.training.verifier.examples import Examples, Places, Scene
from vjdetect.training.verifier.networks import pass_on, require_extra, train_network
from vjdetect.verifier import Network, Step, Verifier


class FaceTraining:
    """Makes each part of the models when it is first needed."""

    def __init__(self, prepared: Path, work: Path, seed: int = 0) -> None:
        self.prepared, self.work, self.seed, self.threads = prepared, work, seed, thread_count(None)

    def proposer(self, name: str) -> Cascade:
        path = self.work / f"{name}.json"
        if not path.exists():
            # A cascade sees a few hundred pixels of a face, and a third of the crops are enough.
            sets = [
                replace(each, pictures=each.pictures[::3]) if each.source.stem == CROPS else each
                for each in read_datasets(self.prepared, "training")
            ]
            vjdetect.train(
                sets, output=path, preset=PROPOSERS[name], seed=self.seed, progress=print
            )
        return vjdetect.load_model(path)

    @cached_property
    def examples(self) -> Examples:
        return Examples(read_scenes(self.prepared, "training"), LEAST_FACE)

    @cached_property
    def held_out(self) -> list[Scene]:
        scenes = read_scenes(self.prepared, "held out")
        return [replace(s, ignore=s.ignore | (s.boxes[:, 2] < 20)) for s in scenes]

    @cached_property
    def negatives(self) -> Places:
        searches = (Search(self.proposer(n).first_stages(k), 1) for n, k in MINED_BY.items())
        parts = [self.examples.mine(each, True, self.seed, self.threads) for each in searches]
        return Places.join(parts).by_scene()

    def network(self, name: str) -> Network:
        path, run = self.work / f"{name}-network.json", RUNS[name]
        if not path.exists():
            require_extra()
            negatives = self.negatives
            if run.after:
                earlier = self.network(run.after)
                negatives = pass_on(earlier, self.examples, negatives, PASSED_ON, self.threads)
            network = train_network(
                self.examples,
                negatives,
                run.recipe,
                AUGMENTATION,
                start=self.network(run.start) if run.start else None,
                seed=self.seed,
                threads=self.threads,
                progress=print,
            )
            alone = Verifier((network,), (Step(network=0),))
            with whole_file(path) as partial:
                partial.write_text(json.dumps(verifier_document(alone)))
        return read_verifier(json.loads(path.read_text())).networks[0]

    def model(self, recipe: FaceModel) -> Cascade:
        """The parts put together, and calibrated on the held-out photos."""
        cascade = self.proposer(recipe.proposer).first_stages(recipe.stages)
        verifier = Verifier(
            tuple(map(self.network, recipe.networks)),
            recipe.steps,
            landmarks=5,
            search_penalty=SEARCH_PENALTY,
        )
        scan = replace(cascade.scan, coarse_levels=recipe.coarse_levels)
        model = replace(cascade, scan=scan, verifier=verifier)
        model = fit_steps(model, self.held_out, self.threads)
        hits, false, faces = outcomes_of(model, self.held_out, self.threads)
        allowed = int(FALSE_POSITIVES * len(self.held_out))
        bar = float(false[allowed]) + 0.001 if len(false) > allowed else 0
        result = {
            "photos": len(self.held_out),
            "objects": faces,
            "recall": round(float((hits >= bar).sum()) / faces, 4),
            "false_positives": int((false >= bar).sum()),
        }
        rates = cascade.info["stage_rates"][: recipe.stages]
        info = {**cascade.info, "stage_rates": rates, "held_out": result}
        return replace(with_thresholds(model, [bar]), info=info)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", help=f"default: {', '.join(MODELS)}")
    parser.add_argument("--prepared", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "models")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}")
    for folder in (options.work, options.output):
        folder.mkdir(parents=True, exist_ok=True)
    training = FaceTraining(options.prepared, options.work, options.seed)
    for name in options.models or MODELS:
        model = training.model(MODELS[name])
        vjdetect.save_model(model, options.output / f"{name}.json")
        print(name, model.info["held_out"])


if __name__ == "__main__":
    main()
