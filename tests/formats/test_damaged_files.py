"""A quick, seeded run of the fuzzer's targets, with no coverage guidance."""

import random
import re

import fuzz
import pytest

WORDS = [
    b"",
    b"0",
    b"-1",
    b"0.5",
    b"1e308",
    b"nan",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b"\0",
    b"\xff",
]
WORDS += [b"\n", b'"', b",", b" ", "²".encode()]


def damage(content, rng):
    pieces = re.findall(rb"[\w.]+|.", content, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        pieces[rng.randrange(len(pieces))] = rng.choice(rng.choice([WORDS, pieces]))
    return b"".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.1 else pieces)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", fuzz.TARGETS)
def test_damaged_input_is_read_or_refused_in_one_line(tmp_path, name):
    target, rng = fuzz.TARGETS[name], random.Random(0)
    fuzz.prepare(tmp_path)
    seeds = target.seeds()
    assert all(fuzz.check(target, tmp_path, seed) for seed in seeds)
    accepted = [fuzz.check(target, tmp_path, damage(rng.choice(seeds), rng)) for _ in range(300)]
    assert not all(accepted)
