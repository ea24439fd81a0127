"""Figures of what trained models score."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from taskcg.plots.style import (
    COLOURS,
    LEVEL,
    Model,
    add_title,
    legend,
    look,
    models_in,
    panels,
    subplots,
    words,
)
from taskcg.runs.records import DECIDING, Record
from taskcg.stats import margin
from twinaudit.errors import InputError

MODEL = ["model", "style", "positions"]  # the columns that tell two lines apart


def comparable(
    results: pd.DataFrame, apart: Sequence[str | None], over: Sequence[str]
) -> pd.DataFrame:
    """The rows to average, each run once. Runs may differ only in `apart`, `over` and their seed.

    Scores at other k than a run's own are left out, unless `eval_k` is among those.
    """
    keys = list(dict.fromkeys([*filter(None, apart), *over]))
    if "eval_k" not in keys:
        if "longer" in set(results.get("split", [])):
            raise InputError("longer is scored at several k: show eval_k, or give over=['eval_k']")
        results = results[results.eval_k == results.k]
    if "run" in results:
        results = results.drop_duplicates([*keys, "run"])
    settings = results.columns.intersection(DECIDING).difference(keys).tolist()
    counts = results.groupby(keys, dropna=False, observed=True)[settings].nunique(dropna=False)
    if mixed := counts.columns[(counts > 1).any()].tolist():
        raise InputError(
            f"runs that differ in {', '.join(mixed)} would be averaged into one point. Show that "
            f"as an axis or in panels, keep one value, or ask for the mean with over={mixed}."
        )
    if "run" in results and results.duplicated([*keys, "seed"]).any():
        raise InputError("runs with different lists of tasks would be averaged into one point")
    return results.reset_index(drop=True)


def noted(title: str, over: Sequence[str]) -> str:
    return f"{title} (averaged over {', '.join(over)})" if over else title


def means(
    results: pd.DataFrame, by: list[str], across: str, y: str = "full", *, over: Sequence[str] = ()
) -> pd.DataFrame:
    """The table behind a figure: mean `y` over fitted runs, and NaN where there is none."""
    results = comparable(results, [*by, across], over)
    fitted = results[y].where(~results.underfit)
    groups = fitted.groupby([results[name] for name in [*by, across]], dropna=False, observed=True)
    return groups.mean().unstack(across)


def ticks_of(values: pd.Series) -> tuple[list[Any], list[str]]:
    """The distinct values in order, and their labels. Runs that lack the setting come last."""
    ticks = list(values.drop_duplicates().sort_values())
    return ticks, ["none" if pd.isna(tick) else str(tick) for tick in ticks]


def spacing(ticks: list[Any], to_scale: bool) -> list[float]:
    """A place for each tick, from 0 to one less than their number."""
    if not to_scale or len(ticks) < 2:
        return list(range(len(ticks)))
    return [(tick - ticks[0]) / (ticks[-1] - ticks[0]) * (len(ticks) - 1) for tick in ticks]


def draw_model(axes: Axes, runs: pd.DataFrame, y: str, model: Model) -> None:
    """One model's runs as dots at their `place`, and a line with bars through their means."""
    fitted, underfit = runs[~runs.underfit], runs[runs.underfit]
    mark, colour = model.look["marker"], model.look["color"]
    axes.plot(fitted.place, fitted[y], mark, color=colour, ms=4, alpha=0.35, mew=0)
    axes.plot(underfit.place, underfit[y], mark, color=colour, ms=4.5, mfc="none")
    mean = runs[y].where(~runs.underfit).groupby(runs.place).mean()
    axes.plot(mean.index, mean.to_numpy(float), **model.look, lw=1.4, label=model.label)
    for place, scores in fitted.groupby(["place", "seed"])[y].mean().dropna().groupby("place"):
        if len(scores) > 1:
            ends = np.clip(scores.mean() + np.array([-1, 1]) * margin(scores), 0, 1)
            axes.vlines(place, *ends, color=colour, lw=1, alpha=0.7)


def accuracy(
    results: pd.DataFrame,
    x: str,
    rows: str | None = None,
    columns: str | None = None,
    *,
    y: str = "full",
    title: str = "",
    xlabel: str | None = None,
    to_scale: bool = False,
    over: Sequence[str] = (),
) -> Figure:
    """A line for each model through its mean over fitted runs, with a dot for each run.

    A point averages seeds and the columns in `over`, and nothing else. Where it has several seeds,
    a bar is Student's 95% interval. Underfit runs are hollow and stay out of the mean.

    `rows` and `columns` name the columns of `results` that make panels. Values of `x` are evenly
    spaced unless `to_scale`, and the models stand a little apart so that equal scores do not hide
    each other. The direct models' column `agreement`, if there is one, becomes a grey band.
    """
    results = comparable(results, [x, rows, columns, *results.columns.intersection(MODEL)], over)
    if to_scale and results[x].isna().any():
        raise InputError(f"some runs have no {x}, so it cannot be drawn to scale")
    ticks, labels = ticks_of(results[x])
    places, models = spacing(ticks, to_scale), models_in(results)
    place = results[x].astype(object).map(dict(zip(ticks, places, strict=True))).astype(float)
    xlabel = words(x) if xlabel is None else xlabel
    names = {"title": noted(title, over), "xlabel": xlabel, "ylabel": words(y)}
    figure, cells = panels(results.assign(place=place), rows, columns, **names)
    for axes, cell in cells:
        for number, model in enumerate(models):
            runs, offset = cell[model.rows[cell.index]], 0.07 * (number - (len(models) - 1) / 2)
            draw_model(axes, runs.assign(place=runs.place + offset), y, model)
        if "agreement" in cell and len(direct := cell[cell["style"] == "direct"]):
            axes.plot(direct.groupby("place").agreement.mean(), **LEVEL, label="agreement")
        axes.set_xticks(places, labels)
        axes.set_xlim(-0.4, max(1, len(ticks)) - 0.6)
    extra, grey = [], dict[str, Any](ls="none", color="0.3")
    if any(axes.collections for axes, _ in cells):
        extra.append(Line2D([], [], marker="|", ms=10, label="95% interval over seeds", **grey))
    if results.underfit.any():
        extra.append(Line2D([], [], marker="o", mfc="none", label="underfit", **grey))
    legend(figure, *extra)
    return figure


def heat_maps(results: pd.DataFrame, *, title: str = "", over: Sequence[str] = ()) -> Figure:
    """For each benchmark and model, mean `full` by training k and test k. Underfit is –."""
    if results.empty:
        return panels(results, title=title)[0]
    apart = ["benchmark", "k", "eval_k", *results.columns.intersection(MODEL)]
    results, title = comparable(results, apart, over), noted(title, over)
    names, models = results.benchmark.unique(), models_in(results)
    inches = (max(6.5, 2.7 * len(models) + 0.6), 2.6 * len(names) + 0.8)
    figure, grid = subplots(len(names), len(models), inches)
    for axes, (name, model) in zip(grid.flat, product(names, models), strict=True):
        part = means(results[model.rows & (results.benchmark == name)], ["k"], "eval_k", over=over)
        part = part.reindex(sorted(results.k.unique()), columns=sorted(results.eval_k.unique()))
        shades = LinearSegmentedColormap.from_list("", ["0.97", model.look["color"]])
        axes.imshow(part, cmap=shades, vmin=0, vmax=1, origin="upper")
        for (row, column), score in np.ndenumerate(part):
            text = "–" if np.isnan(score) else f"{np.round(score, 2):.2f}"  # as tables round a tie
            ink = "w" if score > 0.65 else "k"
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=ink)
        axes.set_xticks(range(part.shape[1]), part.columns)
        axes.set_yticks(range(len(part)), part.index)
        axes.set(xlabel=words("eval_k"), ylabel="modules in training, k")
        axes.set_title(f"{name}, {model.label}", fontsize=9)
        axes.label_outer()
    has_dash = any(text.get_text() == "–" for axes in grid.flat for text in axes.texts)
    add_title(figure, title + (" (– has no fitted run)" if has_dash else ""), results)
    return figure


def right_answers(
    results: pd.DataFrame,
    x: str,
    rows: str | None,
    columns: str | None,
    *,
    title: str = "",
    xlabel: str | None = None,
    over: Sequence[str] = (),
) -> Figure:
    """Bars of mean `final` over fitted runs, divided by how the answer was reached."""
    parts = {
        "full": ("every step right", COLOURS["steps"]),
        "erased": ("follows from a wrong step", "#9AD0F0"),
        "shortcut": ("does not follow from it", "black"),
    }
    results = comparable(results, [x, rows, columns], over)
    xlabel = words(x) if xlabel is None else xlabel
    names = {"title": noted(title, over), "xlabel": xlabel, "ylabel": "share of examples"}
    figure, cells = panels(results, rows, columns, **names)
    ticks, labels = ticks_of(results[x])
    for axes, cell in cells:
        fitted = cell[~cell.underfit].groupby(x, dropna=False, observed=True)
        shares = fitted[list(parts)].mean().reindex(ticks)
        below = shares.cumsum(axis=1) - shares
        for part, (_, colour) in parts.items():
            axes.bar(range(len(ticks)), shares[part], bottom=below[part], color=colour, zorder=2)
        for place in np.flatnonzero(shares.full.isna()).tolist():
            axes.text(place, 0.02, "no fitted run", rotation=90, ha="center", color="0.4")
        axes.set_xticks(range(len(ticks)), labels)
        axes.set_xlim(-0.6, len(ticks) - 0.4)
    legend(figure, *(Patch(label=label, color=colour) for label, colour in parts.values()))
    return figure


def learning_curve(record: Record) -> Figure:
    """The loss, and accuracy on training tasks and on unseen tasks, while one model trained."""
    curve = pd.DataFrame(point.model_dump() for point in record.curve)
    run, colour = record.run, COLOURS[record.run["style"]]
    figure, [(left, right)] = subplots(1, 2, (8.2, 3.2))
    left.plot(curve.step, curve.loss, color=colour, marker="o", ms=4)
    left.set(ylabel="loss (nats per token)", ylim=(0, None))
    right.plot(curve.step, curve.seen, color="0.7", lw=4, label="training tasks")
    right.plot(curve.step, curve.test, **look(run["style"], run["positions"]), label="unseen tasks")
    right.set(ylabel="accuracy", ylim=(-0.05, 1.05))
    right.legend(frameon=False)
    for axes in (left, right):
        axes.set(xlabel="training step", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"Training {described(record)}", fontsize=11)
    return figure


def task_accuracy(record: Record, twins: Sequence[bool] | None = None) -> Figure:
    """A bar for each test task of one run, the best first. `twins` marks those that have one."""
    tasks = record.by_task().assign(twin=twins is None or list(twins))
    tasks = tasks.sort_values("full", ascending=False, kind="stable")
    named, colour = len(tasks) <= 40, COLOURS[record.run["style"]]
    figure, [[axes]] = subplots(1, 1, (8.2, 4.6 if named else 3.4))
    places = np.arange(len(tasks))
    colours = np.where(tasks.twin, colour, "0.6")
    axes.bar(places, tasks.full, 0.8 if named else 1, color=colours)
    axes.scatter(places, tasks.full, 12 if named else 2, colours)  # or a score of 0 would not show
    if named:
        labels = map(" ".join, tasks.task)
        axes.set_xticks(places, labels, rotation=90, fontsize=8, parse_math=False)
    if twins is not None:
        twin = Patch(color=colour, label="has a twin in training")
        legend(figure, twin, Patch(color="0.6", label="has none"))
    axes.set(xlabel="test task, the best first", ylabel="accuracy", ylim=(-0.05, 1.05))
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"Accuracy on each test task: {described(record)}", fontsize=11)
    return figure


def described(record: Record) -> str:
    run = record.run
    model = f"{words(run['style'])}, {run.get('model', run['positions'])} model"
    return f"a {model} on {run['benchmark']} ({run['profile']} profile, seed {run['seed']})"
