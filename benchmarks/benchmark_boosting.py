"""Time `AdaBoost` against scikit-learn and LightGBM: 200 stumps on 20,000 x 2,000.

Binning is included. Needs the `bench` extra. The matrix is synthetic, so there is no data to fetch.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.ensemble import AdaBoostClassifier
from timing import best_times, print_table

from vjdetect import AdaBoost
from vjdetect.threads import thread_count

ROUNDS = 200
Data = tuple[NDArray, NDArray]


def make_data(rows: int, columns: int, seed: int) -> Data:
    """Normal noise; the class is the sign of a noisy sum of 40 unequal columns."""
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, columns), np.float32)
    telling = matrix[:, np.linspace(0, columns - 1, 40).astype(int)]
    return matrix, telling @ 0.9 ** np.arange(40) + rng.normal(0, 0.5, rows) > 0


def error(model: Any, test: Data) -> str:
    return f"{np.mean(model.predict(test[0]) != test[1]):.2%}"


def against_lightgbm(train: Data, test: Data, threads: int, repeats: int) -> Iterator[list[object]]:
    """With the default variant, and with "logit", which has LightGBM's loss."""
    # At its default rate of 0.1, LightGBM is far from done after 200 stumps.
    peer = LGBMClassifier(
        n_estimators=ROUNDS, max_depth=1, num_leaves=2, learning_rate=1, n_jobs=threads, verbose=-1
    )
    ours = {
        name: AdaBoost(name, "stump", ROUNDS, threads=threads) for name in ("discrete", "logit")
    }
    models: dict[str, Any] = {**ours, "peer": peer}
    runs = {name: partial(model.fit, *train) for name, model in models.items()}
    times = best_times(runs, repeats)
    for name, model in ours.items():
        speeds = f"{times['peer']:.2f}", f"{times[name]:.2f}", f"{times['peer'] / times[name]:.1f}x"
        errors = ROUNDS, error(peer, test), error(model, test)
        yield ["LightGBM, depth 1", name, threads, *speeds, *errors]


def against_scikit_learn(train: Data, test: Data, rounds: int) -> list[object]:
    """It runs on one thread, and sorts every column anew in each round, so rounds cost alike."""
    ours, peer = AdaBoost(n_rounds=ROUNDS, threads=1), AdaBoostClassifier(n_estimators=rounds)
    times = best_times({"ours": partial(ours.fit, *train), "peer": partial(peer.fit, *train)}, 1)
    scaled = times["peer"] * ROUNDS / rounds
    speeds = f"{scaled:.0f}", f"{times['ours']:.2f}", f"{scaled / times['ours']:.0f}x"
    ours.set_params(n_rounds=rounds).fit(*train)
    name = f"scikit-learn, scaled from {rounds} rounds"
    return [name, ours.variant, 1, *speeds, rounds, error(peer, test), error(ours, test)]


def compare(options: argparse.Namespace) -> Iterator[list[object]]:
    train, test = (make_data(options.rows, options.columns, seed) for seed in (0, 1))
    AdaBoost().fit(train[0][:100], train[1][:100])  # Compiling is not timed.
    for threads in sorted({1, thread_count(options.threads)}):
        yield from against_lightgbm(train, test, threads, options.repeats)
    yield against_scikit_learn(train, test, options.slow_rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=2_000)
    parser.add_argument("--threads", type=int, help="also timed, besides 1 (default: all cores)")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--slow-rounds", type=int, default=2, help="that scikit-learn really fits")
    options = parser.parse_args()
    print(f"Fitting {ROUNDS} stumps on {options.rows:,} x {options.columns:,}\n")
    times = ["peer, s", "vjdetect, s", "speed-up"]
    errors = ["rounds tested", "peer's test error", "vjdetect's"]
    print_table(["peer", "variant", "threads", *times, *errors], compare(options))


if __name__ == "__main__":
    main()
