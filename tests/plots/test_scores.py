import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from matplotlib import pyplot as plt

import taskcg
from taskcg import plots

RESULTS = pd.DataFrame(
    [
        (2, 2, 0, 0.2, False),
        (2, 2, 1, 0.4, False),
        (2, 2, 2, 0.9, True),
        (3, 3, 0, 0.7, True),
        (2, 5, 0, 1.0, False),
    ],
    columns=["k", "eval_k", "seed", "full", "underfit"],
).assign(style="direct", positions="absolute", profile="fast", benchmark="uniform")


def test_underfit_runs_are_hollow_and_stay_out_of_the_mean():
    figure = plots.accuracy(RESULTS, x="k", rows="benchmark")
    dots, hollow, mean = figure.axes[0].lines
    assert list(dots.get_ydata()) == [0.2, 0.4]
    assert list(hollow.get_ydata()) == [0.9, 0.7] and hollow.get_markerfacecolor() == "none"
    assert list(mean.get_ydata()) == pytest.approx([0.3, float("nan")], nan_ok=True)
    assert figure.get_suptitle() == "fast profile, 1 to 3 seeds"
    plt.close(figure)


@pytest.mark.parametrize(("rows", "has_dash"), [([0, 1, 2], False), ([2], True), ([0, 3], True)])
def test_a_heat_map_explains_its_dash_only_if_it_has_one(rows, has_dash):
    figure = plots.heat_maps(RESULTS.loc[rows])
    assert ("– has no fitted run" in figure.get_suptitle()) == has_dash
    plt.close(figure)


@pytest.mark.parametrize("setting", [{"recipe_steps": 8000}, {"layers": 4}, {"behaviour": "other"}])
def test_the_title_counts_the_seeds_of_each_recipe_apart(setting):
    usual = RESULTS[:3].assign(recipe_steps=4000, layers=3, behaviour="same")
    figure = plots.accuracy(pd.concat([usual, usual[:1].assign(**setting)]), x=min(setting))
    assert figure.get_suptitle() == "fast profile, 1 to 3 seeds"
    plt.close(figure)


@pytest.mark.parametrize("draw", [plots.accuracy, plots.right_answers])
@pytest.mark.parametrize("label", ["", "length"])
def test_a_label_is_drawn_as_given(draw, label):
    figure = draw(RESULTS.assign(erased=0.0, shortcut=0.0), "k", None, None, xlabel=label)
    assert figure.get_supxlabel() + figure.axes[0].get_xlabel() == label
    plt.close(figure)


def test_the_table_holds_what_the_figure_draws():
    table = plots.means(RESULTS, ["style"], across="k")
    assert list(table.loc["direct"]) == pytest.approx([0.3, float("nan")], nan_ok=True)


def test_runs_that_lack_a_dial_keep_a_place_of_their_own():
    mixed = RESULTS[:2].assign(n=pd.array([10, None]), erased=0.0, shortcut=0.0, agreement=0.5)
    assert plots.means(mixed, ["n"], across="k")[2].tolist() == [0.2, 0.4]
    apart = plots.accuracy(mixed, x="k", columns="n").axes
    assert {a.get_title(): a.lines[2].get_ydata()[0] for a in apart} == {"10": 0.2, "no n": 0.4}
    (lines,), (bars,) = (
        plots.accuracy(mixed, "n").axes,
        plots.right_answers(mixed, "n", None, None).axes,
    )
    assert list(lines.lines[2].get_ydata()) == [0.2, 0.4]
    assert [bar.get_height() for bar in bars.containers[0]] == [0.2, 0.4]
    for axes in (lines, bars):
        assert [label.get_text() for label in axes.get_xticklabels()] == ["10", "none"]
    with pytest.raises(ValueError, match="some runs have no n"):
        plots.accuracy(mixed, x="n", to_scale=True)
    plt.close("all")


def test_a_point_with_several_seeds_has_students_interval_and_a_key_for_it():
    five = pd.concat([RESULTS[:1]] * 5).assign(seed=range(5), full=[0.3, 0.4, 0.5, 0.6, 0.7])
    figure = plots.accuracy(five, x="k")
    (bar,) = figure.axes[0].collections
    margin = 2.776 * (0.025 / 5) ** 0.5  # from a table of t, with four degrees of freedom
    assert bar.get_segments()[0][:, 1] == pytest.approx([0.5 - margin, 0.5 + margin], abs=1e-4)
    assert "95% interval over seeds" in [text.get_text() for text in figure.legends[0].texts]
    plt.close(figure)


ROW = RESULTS[:1].assign(run="a", slots=2, split="within_k", n=1, behaviour="x", layers=3, full=0.0)
ROW = ROW.assign(erased=0.0, shortcut=0.0)
DRAW = {
    "accuracy": lambda results, **over: plots.accuracy(results, "k", **over),
    "means": lambda results, **over: plots.means(results, ["style"], "k", **over),
    "right_answers": lambda results, **over: plots.right_answers(results, "k", None, None, **over),
    "heat_maps": plots.heat_maps,
}
OTHERS = {"slots": 7, "split": "random", "n": 2, "behaviour": "y", "layers": 6, "profile": "paper"}


@pytest.mark.parametrize("draw", DRAW)
def test_only_seeds_are_averaged(draw):
    for name, value in OTHERS.items():
        both = pd.concat([ROW, ROW.assign(run="b", seed=1, full=1.0, **{name: value})])
        with pytest.raises(taskcg.InputError, match=f"differ in {name} would be averaged"):
            DRAW[draw](both)
    with pytest.raises(taskcg.InputError, match="different lists of tasks"):
        DRAW[draw](pd.concat([ROW, ROW.assign(run="b")]))
    assert DRAW[draw](both, over=["profile"]) is not None
    plt.close("all")


def test_a_mean_over_a_setting_is_given_when_asked_for_and_says_so():
    both = pd.concat([ROW, ROW.assign(run="b", benchmark="diverse", full=1.0)], ignore_index=True)
    with pytest.raises(taskcg.InputError, match="differ in benchmark"):
        plots.accuracy(both, "k")
    figure = plots.accuracy(both, "k", over=["benchmark"])
    assert np.array_equal(figure.axes[0].lines[2].get_ydata(), [0.5])
    assert "averaged over benchmark" in figure.get_suptitle() and not figure.axes[0].collections
    plt.close(figure)


@pytest.mark.parametrize("draw", DRAW)
def test_no_runs_give_an_empty_table_or_a_figure_that_says_so(draw):
    found = DRAW[draw](taskcg.sweep([]))
    assert found.empty if draw == "means" else found.axes[0].texts[0].get_text() == "no runs"
    plt.close("all")


def test_a_bar_for_each_task_the_best_first():
    record = taskcg.load_record(next(ROOT.glob("outputs/runs/diverse-direct-rel*k3-slots3*fast*")))
    figure, tasks = plots.task_accuracy(record), record.by_task()
    labels = [tuple(label.get_text().split()) for label in figure.axes[0].get_xticklabels()]
    heights = [bar.get_height() for bar in figure.axes[0].patches]
    assert dict(zip(labels, heights, strict=True)) == dict(zip(tasks.task, tasks.full, strict=True))
    assert heights == sorted(heights, reverse=True)
    plt.close(figure)
