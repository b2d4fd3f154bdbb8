"""What the benchmark scripts share."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def best_times(
    runs: Mapping[str, Callable[[], object]],
    repeats: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The least time of each run, in seconds. They take turns, so drift hits all alike."""
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(repeats):
        for name, run in runs.items():
            start = clock()
            run()
            best[name] = min(best[name], clock() - start)
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row as soon as it is known."""
    print("|", " | ".join(header), "|")
    print("|" + " --- |" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def fddb_photos(data: Path, count: int) -> list[Path]:
    """`count` photos, spread evenly over FDDB."""
    paths = sorted((data / "fddb" / "originalPics").rglob("*.jpg"))
    if not paths:
        raise SystemExit(f"{data}: no fddb/originalPics; see datasets/README.md")
    return paths[:: max(1, len(paths) // count)][:count]
