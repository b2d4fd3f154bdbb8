"""How many of a picture's candidates each step of a verifier leaves."""

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..detection.network import ColourOctaves
from ..detection.search import Search, Sizes
from ..detection.verification import Candidates
from ..formats.images import to_grey


def count_candidates(
    cascade: Cascade, pixels: NDArray[np.uint8], sizes: Sizes, threads: int = 1
) -> list[int]:
    """The candidates that the cascade proposes, and then those left after each step."""
    search, octaves = Search(cascade, threads), ColourOctaves([pixels])
    assert search.verification
    clusters = search.propose(to_grey(pixels), sizes)
    candidates = Candidates.proposed(clusters.boxes, clusters.angles, clusters.evidence)
    counts = [len(candidates.places)]
    for index, step in enumerate(search.verification.verifier.steps):
        if counts[-1]:
            outputs = search.verification.look(step, octaves, candidates.places)
            candidates = search.verification.advance(index, candidates, outputs)
        counts.append(len(candidates.places))
    return counts
