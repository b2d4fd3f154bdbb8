"""A model's first features, and the depth that a picture's windows reach, as figures."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from ..cascade import Cascade
from ..features import MAGNITUDE, TILTED
from .depths import Depths
from .stages import distinct_nodes, mean_positive

COLUMNS = 6
ORANGE, BLUE = "#e69f00", "#0072b2"
# What each gradient channel measures: any edge, then the direction in which it gets brighter.
GRADIENTS = "✳→↘↓↙←↖↑↗"


def outline(rectangle: NDArray[np.int32]) -> NDArray[np.float64]:
    """(4, 2) a rectangle's corners, where pixel (x, y) is the square from (x, y) to (x+1, y+1)."""
    x, y, width, height, channel = rectangle
    slant = int(channel == TILTED)
    across, down = np.array([width, slant * width]), np.array([-slant * height, height])
    return np.array([(0, 0), across, across + down, down], np.float64) + np.array(
        [x - slant / 2, y]
    )


def plot_features(cascade: Cascade, count: int = 2 * COLUMNS) -> Figure:
    """The first features over the mean positive, or over plain grey if none is recorded."""
    nodes, mean = distinct_nodes(cascade)[:count], mean_positive(cascade)
    stages = cascade.tree_starts[cascade.stage_starts].searchsorted(nodes, "right")
    width, height = cascade.window
    rows, shape = max(-(-len(nodes) // COLUMNS), 1), np.clip(height / width, 0.3, 2)
    figure = Figure((1.05 * COLUMNS, 0.3 + rows * (0.25 + shape)), layout="constrained")
    ground = "plain grey (no mean is recorded)" if mean is None else "the mean positive"
    key = "" if cascade.traits.categorical else ": orange adds, blue subtracts"
    figure.suptitle(f"The first features, over {ground}{key}", fontsize="medium")
    for index, (node, stage) in enumerate(zip(nodes, stages, strict=True)):
        axes = figure.add_subplot(rows, COLUMNS, index + 1)
        axes.set_title(f"stage {stage}", fontsize="small", pad=2)
        axes.set_axis_off()
        if mean is None:
            axes.imshow([[0.5]], "gray", vmin=0, vmax=1, extent=(0, width, height, 0))
        else:
            axes.imshow(mean, "gray", extent=(0, width, height, 0), interpolation="nearest")
        rectangles, weights = cascade.features.rectangles[node], cascade.features.weights[node]
        if cascade.traits.categorical:
            _draw_pattern(axes, rectangles[0])
        else:
            _draw_rectangles(axes, rectangles[weights != 0], weights[weights != 0])
    return figure


def _draw_pattern(axes: Axes, first: NDArray[np.int32]) -> None:
    """Eight cells, each of which is compared with the one in the centre."""
    for cell in np.ndindex(3, 3):
        colour = ORANGE if cell == (1, 1) else BLUE
        corners = outline(first) + first[2:4] * cell
        axes.add_patch(Polygon(corners, facecolor=(colour, 0.5), edgecolor="white", linewidth=0.4))


def _draw_rectangles(axes: Axes, rectangles: NDArray[np.int32], weights: NDArray) -> None:
    """In a Haar shape a later rectangle outweighs the first, so it is painted in its place."""
    for index, (rectangle, weight) in enumerate(zip(rectangles, weights, strict=True)):
        corners, colour = outline(rectangle), ORANGE if weight > 0 else BLUE
        if index:
            ground = axes.images[0]
            again = axes.imshow(
                np.asarray(ground.get_array()),
                "gray",
                clim=ground.get_clim(),
                extent=ground.get_extent(),
                interpolation="nearest",
                zorder=index,
            )
            again.set_clip_path(Polygon(corners, transform=axes.transData))
        axes.add_patch(
            Polygon(corners, facecolor=(colour, 0.5), edgecolor=colour, zorder=index + 0.5)
        )
        if rectangle[4] >= MAGNITUDE:
            symbol = GRADIENTS[rectangle[4] - MAGNITUDE]
            x, y = corners.mean(0)
            axes.text(x, y, symbol, color="white", ha="center", va="center", zorder=4)


def plot_depths(depths: Depths, grey: NDArray[np.uint8]) -> Figure:
    """The picture, and beside it the most stages that a window centred at each place passed."""
    height, width = grey.shape
    shape = np.clip(height / width, 0.7, 1.6)
    figure = Figure((6.6, 0.4 + 2.8 * shape), layout="constrained")
    left, right = figure.subplots(1, 2)
    extent = (0, width, height, 0)
    small = np.asarray(Image.fromarray(grey).reduce(max(max(grey.shape) // 800, 1)))
    left.imshow(small, "gray", vmin=0, vmax=255, extent=extent)
    left.set_title(f"{depths.windows:,} windows", fontsize="medium")
    colours = colormaps["inferno"].with_extremes(under="#506070")
    scale = Normalize(0, max(len(depths.cascade.stage_sizes), 1))
    shown = right.imshow(depths.deepest(), colours, scale, extent=extent)
    right.set_title(f"{depths.mean_features:.1f} features a window", fontsize="medium")
    label = "stages passed (grey: not looked at)"
    bar = figure.colorbar(shown, extend="min", ticks=MaxNLocator(integer=True))
    bar.set_label(label, fontsize="small")
    left.set_axis_off()
    right.set_axis_off()
    return figure
