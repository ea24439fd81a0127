"""What people wrote and stored with release 678e31f. The files in compatibility/ never change."""

import json
import shutil
import subprocess
import sys
from itertools import takewhile

import nbformat
import pytest
from compatibility.surface import surface
from helpers import ROOT

from taskcg import cli
from taskcg.notebook.execute import parameter_names

OLD = ROOT / "tests" / "compatibility"


def test_every_public_name_takes_the_arguments_that_it_took():
    today = surface()
    for name, arguments in json.loads((OLD / "surface.json").read_bytes()).items():
        by_place = list(takewhile(lambda word: word[0] != "*", arguments))
        assert today[name][: len(by_place)] == by_place and set(arguments) <= set(today[name]), name


def test_every_notebook_has_the_parameters_that_it_had():
    for name, parameters in json.loads((OLD / "parameters.json").read_bytes()).items():
        assert set(parameters) <= set(parameter_names(ROOT / "notebooks" / f"{name}.ipynb"))


def test_a_script_finds_its_stored_runs_and_prints_what_it_printed(tmp_path):
    outputs = shutil.copytree(OLD / "outputs", tmp_path / "outputs")
    command = [sys.executable, "-W", "error::UserWarning", OLD / "study.py", outputs]
    assert subprocess.check_output(command, text=True) == (OLD / "study.txt").read_text()


@pytest.mark.parametrize("record_of_defaults", ["beside the figures", "none"])
def test_a_notebook_edited_by_hand_runs_and_spares_the_figures(tmp_path, record_of_defaults):
    outputs = shutil.copytree(OLD / "outputs", tmp_path / "outputs")
    if record_of_defaults == "none":
        (outputs / "figures" / "01_within_k.json").unlink()
    before, notebook = list(outputs.glob("figures/*")), nbformat.read(OLD / "01_within_k.ipynb", 4)
    notebook.cells[1].source += (
        '\nprofile = "tiny"\nbenchmarks = ["uniform"]\nks = [2]\nslots = [None]'
        '\nstyles = ["direct"]\npositions = ["absolute"]'
    )
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    assert cli.main(["run", str(tmp_path / "mine.ipynb"), "-p", "outputs", str(outputs)]) == 0
    assert list(outputs.glob("figures/*")) == before
    assert len(list(outputs.glob("custom/*/figure_02_within_k.png"))) == 1
