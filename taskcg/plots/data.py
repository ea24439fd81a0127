"""Figures of a split itself, with no model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from taskcg.measures import coverage_counts
from taskcg.modules import IDENTITY, Benchmark, Task
from taskcg.plots.style import subplots
from taskcg.splits.shifts import gaps

GAP = "#CC79A7"
MAP_LEGEND = (
    "In a map, darker means more training tasks, and a cross marks what only test tasks have."
)


def draw_counts(axes: Axes, train: pd.DataFrame, crosses: pd.DataFrame) -> AxesImage:
    counts = train.to_numpy()
    # Padding can outnumber every module many times over, so it does not set the scale.
    modules = train.drop(index=IDENTITY, columns=IDENTITY, errors="ignore").to_numpy()
    darkest = max(modules.max(initial=1), 2 * modules.sum() / max(1, np.count_nonzero(modules)))
    padding = np.add.outer(train.index == IDENTITY, train.columns == IDENTITY)
    image = axes.imshow(counts, cmap="Greys", vmin=0, vmax=darkest, aspect="auto", origin="upper")
    if padding.any():
        shades = np.ma.masked_array(counts, ~padding | (counts == 0))
        most = 2 * max(1, counts[padding].max())
        axes.imshow(shades, cmap="Blues", vmin=-most / 4, vmax=most, aspect="auto", origin="upper")
    axes.set_xticks(np.arange(counts.shape[1]) + 0.5, minor=True)
    axes.set_yticks(np.arange(counts.shape[0]) + 0.5, minor=True)
    axes.grid(which="minor", color="white")
    rows, columns = np.nonzero(crosses)
    axes.plot(columns, rows, "x", color=GAP, mew=2)
    rotation = 90 if max(map(len, train.columns)) > 2 else 0
    labels: dict[str, Any] = {"fontsize": 8, "parse_math": False}
    axes.set_xticks(range(train.shape[1]), train.columns, rotation=rotation, **labels)
    axes.set_yticks(range(len(train)), train.index, **labels)
    axes.tick_params(which="both", length=0)
    axes.set(xlabel="module", ylabel="slot" if train.index.name == "slot" else "module before it")
    return image


def draw_coverage(
    pair: Sequence[Axes], bench: Benchmark, train: Sequence[Task], test: Sequence[Task]
) -> None:
    """Slots by modules on the first axes, and adjacent pairs on the second."""
    idle = [] if any(IDENTITY in task for task in (*train, *test)) else [IDENTITY]
    counts, crosses = coverage_counts(bench, train), gaps(bench, train, test)
    for axes, *tables in zip(pair, counts, crosses, strict=True):
        draw_counts(axes, *(t.drop(index=idle, columns=idle, errors="ignore") for t in tables))


def coverage_maps(
    bench: Benchmark,
    splits: Mapping[str, tuple[Sequence[Task], Sequence[Task]]],
    *,
    title: str = "",
) -> Figure:
    """A column for each named (train, test): its modules by slot, and its adjacent pairs."""
    inches = (max(7.5, 1.35 * len(splits) + 0.8), 4 if len(splits) > 4 else 5.8)
    figure, grid = subplots(2, len(splits), inches)
    for column, (pair, (name, sides)) in enumerate(zip(grid.T, splits.items(), strict=True)):
        draw_coverage(pair, bench, *sides)
        pair[0].set_title(name, fontsize=10)
        for axes in pair:
            axes.set_box_aspect(1)
            if column:
                axes.set(ylabel="", yticks=[])
    figure.suptitle(f"{title}\n{MAP_LEGEND}".strip(), fontsize=11)
    return figure
