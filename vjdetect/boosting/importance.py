"""How much each split of a learner matters: Friedman's relative influence (2001)."""

import numpy as np
from numpy.typing import NDArray

from .learners import Tree


def split_gains(tree: Tree, leaf_weights: list[float]) -> NDArray[np.float64]:
    """(nodes,) the part of the weighted variance of the tree's output that each split explains."""
    gains = np.zeros(len(tree.features))

    def visit(node: int) -> tuple[float, float]:
        """The weight under a node, and the mean output there."""
        (left, left_mean), (right, right_mean) = (
            visit(child) if child > 0 else (leaf_weights[-child], tree.leaves[-child])
            for child in tree.children[node]
        )
        share = right / (left + right) if right else 0.0
        gains[node] = left * share * (right_mean - left_mean) ** 2
        return left + right, left_mean + share * (right_mean - left_mean)

    visit(0)
    return gains
