"""Committed figures change only when they should."""

import shutil

import pytest
from helpers import ROOT
from matplotlib import pyplot as plt

from taskcg import Notebook, coverage_counts, plots
from taskcg.tasks.coverage import gaps

NAME = "figure_01_ideas"
COMMITTED = ROOT / "outputs" / "figures" / f"{NAME}.png"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project folder with the committed Figure 1, and the tour's parameters."""
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "00_tour.ipynb").touch()
    (tmp_path / "outputs" / "figures").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    yield shutil.copy(COMMITTED, tmp_path / "outputs" / "figures" / COMMITTED.name)
    plt.close("all")


def tour():
    return Notebook("00_tour", {"profile": "fast", "seeds": [0]})


def with_one_more_cross():
    figure = plots.three_ideas()
    figure.axes[2].plot(0, 5, "x", color="#CC79A7", mew=2)
    return figure


def test_the_tests_catch_counts_that_are_drawn_as_crosses(project, monkeypatch):
    tour().save(plots.three_ideas(), NAME)
    monkeypatch.setattr("taskcg.plots.ideas.gaps", lambda b, _, test: coverage_counts(b, test))
    for figure in (plots.three_ideas(), with_one_more_cross()):
        with pytest.raises(ValueError, match=f"{NAME}.png differs from the stored one"):
            tour().save(figure, NAME)
        monkeypatch.setattr("taskcg.plots.ideas.gaps", gaps)
    assert project.read_bytes() == COMMITTED.read_bytes()


def test_a_picture_that_looks_the_same_keeps_its_bytes(project):
    plt.imsave(project, plt.imread(project))
    before = project.read_bytes()
    tour().save(plots.three_ideas(), NAME)
    assert project.read_bytes() == before != COMMITTED.read_bytes()


@pytest.mark.parametrize("edit", ["none", "a parameter", "a cell, run again", "by hand"])
def test_only_a_whole_run_replaces_a_standard_figure(project, monkeypatch, edit):
    monkeypatch.delenv("TASKCG_FROZEN")
    notebook = tour()
    if edit == "a parameter":
        notebook.namespace["seeds"] = [1]
    if edit == "a cell, run again":
        notebook.save(plots.three_ideas(), NAME)
    monkeypatch.setattr("taskcg.notebook.notebook.is_by_hand", lambda: edit == "by hand")
    notebook.save(with_one_more_cross(), NAME)
    spared = project.read_bytes() == COMMITTED.read_bytes()
    assert spared == bool(list(project.parents[1].glob("custom/*/*.png"))) == (edit != "none")
