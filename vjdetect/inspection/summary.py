"""A model, and its work on a picture, as lines and a table of text."""

import numpy as np

from ..cascade import Cascade
from ..evaluation.summary import TextTable
from ..verifier import Verifier
from .depths import Depths
from .stages import stage_features, stage_rates

FAMILIES = {"haar": "Haar features", "lbp": "local binary patterns"}


def describe_model(cascade: Cascade) -> list[str]:
    scan, largest = cascade.scan, cascade.tree_sizes.max(initial=1)
    learners = "stumps" if largest == 1 else f"trees of up to {largest} nodes"
    sums = "one running sum" if cascade.running else "each with a sum of its own"
    features = FAMILIES[cascade.traits.family] + " in 16 bits" * cascade.traits.integer
    up_to = f" to {scan.max_size:g}" if scan.max_size else ""
    return [
        "Window: {}x{}, around a box of {}x{}. Features: {}.".format(
            *cascade.window, *cascade.box, features
        ),
        f"Stages: {len(cascade.stage_sizes):,}, {sums}."
        f" Learners: {len(cascade.tree_sizes):,} {learners}.",
        f"Its own scan: from {cascade.default_min_size():g}{up_to} px, scale factor"
        f" {scan.scale_factor:g}, step {scan.step}, threshold {scan.threshold:g}.",
    ]


def stage_table(cascade: Cascade, depths: Depths | None = None) -> TextTable:
    """A row for each stage. Rates are of all stages up to it."""
    columns = {
        "stage": [str(stage + 1) for stage in range(len(cascade.stage_sizes))],
        "learners": [f"{size:,}" for size in cascade.stage_sizes],
        "features": [f"{count:,}" for count in stage_features(cascade)],
        "threshold": [f"{threshold:.3f}" for threshold in cascade.stage_thresholds],
    }
    title = "Stages (this file records no rates)"
    if (rates := stage_rates(cascade)) is not None:
        title = "Stages, and the shares of windows left after each in training"
        columns["hit rate"] = [f"{rate:.4f}" for rate in rates[:, 0]]
        columns["false alarm"] = [f"{rate:.2e}" for rate in rates[:, 1]]
    if depths:
        columns["left in the picture"] = [f"{count:,.0f}" for count in depths.reached[1:]]
    return TextTable(title, list(columns), np.transpose(list(columns.values())).tolist())


def verifier_table(verifier: Verifier, candidates: list[int] | None = None) -> TextTable:
    """A row for each step. `candidates` has a picture's count before each step, and at the end."""
    header = ["step", "network", "patch", "channels of each layer", "multiply-adds"]
    rows = []
    for index, step in enumerate(verifier.steps):
        network = verifier.networks[step.network]
        patch = f"{network.size}x{network.size}" + " and mirrored" * step.mirror
        channels = " ".join(str(len(layer.weights)) for layer in network.layers)
        cost = network.multiply_adds * (1 + step.mirror)
        rows.append([str(index + 1), str(step.network + 1), patch, channels, f"{cost:,}"])
        if candidates:
            rows[-1] += [f"{count:,}" for count in candidates[index : index + 2]]
    title = "The verifier, which judges what passes the stages."
    if verifier.landmarks:
        title += f" Landmarks: {verifier.landmarks}."
    if verifier.classes:
        title += f" Classes: {', '.join(verifier.classes)}."
    return TextTable(title, header + ["candidates", "left"] * bool(candidates), rows)


def describe_depths(depths: Depths) -> list[str]:
    height, width = depths.shape
    if not depths.windows:
        return [f"No window of these sizes fits in the {width}x{height} picture."]
    lines = [
        f"Windows in the {width}x{height} picture: {depths.windows:,}, at {len(depths.levels)}"
        f" sizes. Too flat to look at: {max(depths.windows - depths.reached[0], 0):,.0f}.",
        f"Mean features per window looked at: {depths.mean_features:.1f}"
        f" of {stage_features(depths.cascade).sum():,}.",
    ]
    if depths.sampled:
        lines.append("These are estimates: the smallest windows were sampled on a coarser grid.")
    return lines
