"""Figures in one look: a colour for each style, and a line type for each position scheme."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from taskcg.records import Record

__all__ = ["accuracy", "heat_maps", "learning_curve", "means"]

COLOURS = {"direct": "#D55E00", "steps": "#0072B2"}  # Okabe and Ito's, safe for colour-blindness
LINES = {"absolute": "-", "relative": "--"}
MARKERS = {"absolute": "o", "relative": "s"}
MODELS = [(style, positions) for style in COLOURS for positions in LINES]
WORDS = {
    "steps": "step-by-step",
    "k": "modules in a task, k",
    "eval_k": "modules in a test task, k′",
    "full": "accuracy on unseen tasks",
    "final": "accuracy of the answer alone",
    "seen": "accuracy on training tasks",
}


def words(value: object) -> str:
    return WORDS.get(str(value), str(value).replace("_", " "))


def at_own_k(results: pd.DataFrame, axes: Sequence[str | None]) -> pd.DataFrame:
    """Drop the scores at other k, unless they are what is being shown."""
    return results if "eval_k" in axes else results[results.eval_k == results.k]


def means(results: pd.DataFrame, by: list[str], across: str, y: str = "full") -> pd.DataFrame:
    """The table behind a figure: mean `y` over fitted runs, and NaN where there is none."""
    results = at_own_k(results, [*by, across])
    fitted = results[y].where(~results.underfit)
    return fitted.groupby([results[name] for name in [*by, across]]).mean().unstack(across)


def panels(
    results: pd.DataFrame, rows: str | None, columns: str | None, size: float = 3.8
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A grid of titled axes, each with its part of the results."""

    def parts(frame: pd.DataFrame, name: str | None) -> Iterator[tuple[list[str], pd.DataFrame]]:
        for value in results[name].unique() if name else [None]:
            yield ([words(value)], frame[frame[name] == value]) if name else ([], frame)

    height, width = (results[name].nunique() if name else 1 for name in (rows, columns))
    inches = (max(6.5, size * width + 0.6), 2.7 * height + 1.2)
    figure, grid = plt.subplots(height, width, figsize=inches, squeeze=False, layout="constrained")
    cells = []
    for line, (row_title, row) in zip(grid, parts(results, rows), strict=True):
        for axes, (title, cell) in zip(line, parts(row, columns), strict=True):
            axes.set_title(", ".join(row_title + title), fontsize=10)
            axes.set_ylim(-0.05, 1.05)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="y", color="0.92")
            if cell.empty:
                axes.text(0.5, 0.5, "no runs", ha="center", transform=axes.transAxes, color="0.4")
            cells.append((axes, cell))
    return figure, cells


def provenance(results: pd.DataFrame) -> str:
    seeds = results.seed.nunique()
    return f"{', '.join(results.profile.unique())} profile, {seeds} seed{'s' * (seeds != 1)}"


def models_in(results: pd.DataFrame) -> list[tuple[str, str]]:
    return [m for m in MODELS if m in set(zip(results["style"], results.positions, strict=True))]


def look(style: str, positions: str) -> dict[str, Any]:
    return {
        "color": COLOURS[style],
        "ls": LINES[positions],
        "marker": MARKERS[positions],
        "ms": 4.5,
    }


def accuracy(
    results: pd.DataFrame,
    x: str,
    rows: str | None = None,
    columns: str | None = None,
    *,
    y: str = "full",
    title: str = "",
    xlabel: str | None = None,
) -> Figure:
    """A line for each model through its mean over fitted runs, with a dot for each run.

    Underfit runs are hollow and stay out of the mean. `rows` and `columns` name the columns of
    `results` that make panels. Values of `x` are evenly spaced, and the models stand a little
    apart so that equal scores do not hide each other.
    """
    results = at_own_k(results, [x, rows, columns])
    figure, cells = panels(results, rows, columns)
    ticks = sorted(results[x].unique())
    present = models_in(results)
    for axes, cell in cells:
        for place, (style, positions) in enumerate(present):
            runs = cell[(cell["style"] == style) & (cell.positions == positions)]
            tick = runs[x].astype(object).map(ticks.index)
            offset = 0.07 * (place - (len(present) - 1) / 2)
            at = tick + offset
            fitted, mark, colour = ~runs.underfit, MARKERS[positions], COLOURS[style]
            axes.plot(at[fitted], runs[y][fitted], mark, color=colour, ms=4, alpha=0.35, mew=0)
            axes.plot(at[~fitted], runs[y][~fitted], mark, color=colour, ms=4.5, mfc="none")
            mean = runs[y].where(fitted).groupby(tick).mean().reindex(range(len(ticks)))
            axes.plot(mean.index + offset, mean.to_numpy(float), **look(style, positions), lw=1.4)
        axes.set_xticks(range(len(ticks)), map(str, ticks))
        axes.set_xlim(-0.4, len(ticks) - 0.6)
        axes.set(xlabel=xlabel or words(x), ylabel=words(y))
        axes.label_outer()
    handles = [Line2D([], [], **look(s, p), label=f"{words(s)}, {p}") for s, p in present]
    if results.underfit.any():
        handles.append(
            Line2D([], [], ls="none", marker="o", mfc="none", color="0.3", label="underfit")
        )
    across = len(handles) if figure.get_figwidth() > 1.9 * len(handles) else 2
    figure.legend(
        handles=handles, loc="outside lower center", ncols=across, frameon=False, fontsize=9
    )
    figure.suptitle(f"{title}\n{provenance(results)}".strip(), fontsize=11)
    return figure


def heat_maps(results: pd.DataFrame, *, title: str = "") -> Figure:
    """For each benchmark and model, mean `full` by training k and test k. Underfit is blank."""
    scores = means(results, ["benchmark", "style", "positions", "k"], across="eval_k")
    names, models = results.benchmark.unique(), models_in(results)
    inches = (max(6.5, 2.7 * len(models) + 0.6), 2.6 * len(names) + 0.8)
    figure, grid = plt.subplots(
        len(names), len(models), figsize=inches, squeeze=False, layout="constrained"
    )
    for axes, (name, model) in zip(grid.flat, product(names, models), strict=True):
        part = scores[scores.index.droplevel("k") == (name, *model)].droplevel([0, 1, 2])
        part = part.reindex(sorted(results.k.unique()))
        shades = LinearSegmentedColormap.from_list("", ["0.97", COLOURS[model[0]]])
        axes.imshow(part, cmap=shades, vmin=0, vmax=1)
        for (row, column), score in np.ndenumerate(part):
            text, ink = "–" if np.isnan(score) else f"{score:.2f}", "w" if score > 0.65 else "k"
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=ink)
        axes.set_xticks(range(part.shape[1]), part.columns)
        axes.set_yticks(range(len(part)), part.index)
        axes.set(xlabel=words("eval_k"), ylabel="modules in training, k")
        axes.set_title(f"{name}, {words(model[0])}, {model[1]}", fontsize=9)
        axes.label_outer()
    note = "; – has no fitted run" * bool(results.underfit.any())
    figure.suptitle(f"{title}\n{provenance(results)}{note}".strip(), fontsize=11)
    return figure


def learning_curve(record: Record) -> Figure:
    """The loss, and accuracy on training tasks and on unseen tasks, while one model trained."""
    curve = pd.DataFrame(point.model_dump() for point in record.curve)
    run, colour = record.run, COLOURS[record.run["style"]]
    figure, (left, right) = plt.subplots(1, 2, figsize=(8.2, 3.2), layout="constrained")
    left.plot(curve.step, curve.loss, color=colour, marker="o", ms=4)
    left.set(ylabel="loss (nats per token)", ylim=(0, None))
    right.plot(curve.step, curve.seen, color="0.7", lw=4, label="training tasks")
    right.plot(curve.step, curve.test, **look(run["style"], run["positions"]), label="unseen tasks")
    right.set(ylabel="accuracy", ylim=(-0.05, 1.05))
    right.legend(frameon=False)
    for axes in (left, right):
        axes.set(xlabel="training step", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    model = f"{words(run['style'])}, {run['positions']} model on {run['benchmark']}"
    figure.suptitle(
        f"Training a {model} ({run['profile']} profile, seed {run['seed']})", fontsize=11
    )
    return figure
