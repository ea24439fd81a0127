import json
import re

import numpy as np
import pandas as pd
import pytest

from taskcg import Notebook
from taskcg.notebook.parameters import read, several
from taskcg.tasks.modules import BENCHMARKS

DEFAULTS = (
    'profile = "fast"\nseeds = [0]\nks = [2, 3]\nslots = [7, None]\noutputs = None\ndevice = None\n'
)


def opened(folder, edit="", **given):
    """A Notebook as its cell makes it after papermill's `given`, or after an `edit` by hand."""
    cells = [DEFAULTS + f"outputs = {str(folder)!r}\n" + edit]
    if given:
        cells.append("# Parameters\n" + "".join(f"{k} = {v!r}\n" for k, v in given.items()))
    namespace = {"array": np.array, "In": ["", *cells, "notebook = ..."]}
    exec("\n".join(cells), namespace)
    return Notebook("01_test", namespace, ks=range(1, 7), slots=[None, 7]), namespace


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("seeds", 7, [7]),
        ("seeds", "7", [7]),
        ("seeds", "0,1", [0, 1]),
        ("seeds", "[0, 1]", [0, 1]),
        ("seeds", " (0, 1, 1,) ", [0, 1]),
        ("seeds", "0 1", [0, 1]),
        ("seeds", [0, "1", 2.0], [0, 1, 2]),
        ("seeds", "0-2", [0, 1, 2]),
        ("seeds", np.arange(2), [0, 1]),
        ("seeds", np.array(7), [7]),
        ("slots", "None,7", [None, 7]),
        ("slots", None, [None]),
        ("slots", ["null"], [None]),
        ("profile", "Tiny", "tiny"),
        ("device", "None", None),
    ],
)
def test_every_spelling_of_a_value(tmp_path, name, value, expected):
    assert opened(tmp_path, **{name: value})[1][name] == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seed": 1}, "unknown parameter 'seed'. Did you mean seeds. Choose from profile, seeds"),
        ({"ks": 9}, "ks cannot be 9; choose from whole numbers from 1 to 6"),
        ({"ks": "2,x"}, "ks cannot be 'x'"),
        ({"ks": 2.5}, "ks cannot be 2.5"),
        ({"seeds": -1}, "seeds cannot be -1"),
        ({"seeds": True}, "seeds cannot be True"),
        ({"seeds": "5-2"}, "a range has 1 to 10,000 values"),
        ({"seeds": "[]"}, "seeds is empty"),
        ({"profile": "quick"}, "choose from tiny, fast, thorough, paper"),
        ({"device": "gpu"}, "choose from auto, cpu, cuda"),
        ({"device": "cuda:99"}, "choose from auto, cpu"),
    ],
)
def test_a_bad_value_names_the_valid_ones(tmp_path, given, message):
    with pytest.raises(ValueError, match=message):
        opened(tmp_path, **given)


def test_outputs_must_be_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="file is a file"):
        opened(tmp_path / "file" / "inside")


def test_only_default_parameters_write_the_standard_figures(tmp_path, capsys):
    def folder(*edit, **given):
        notebook, _ = opened(tmp_path, *edit, **given)
        notebook.save(pd.DataFrame({"a": [1]}), "table")
        notebook.files()
        assert f"{notebook.folder.name}/table.csv" in capsys.readouterr().out
        return notebook.folder.relative_to(tmp_path).parts[0]

    assert folder(seeds=7) == "custom"
    assert folder() == folder(seeds="0", device="cpu") == "figures"
    assert folder("ks = [2]") == folder("ks = list(range(2, 5))", seeds=1) == "custom"
    assert json.loads((tmp_path / "figures" / "01_test.json").read_text())["ks"] == [2, 3]


def test_an_exercise_never_stops_the_notebook(tmp_path, capsys):
    notebook, _ = opened(tmp_path)
    for answer in (None, 2, 3, 0):
        notebook.check(answer, lambda answer: 4 / answer == 2)
    assert capsys.readouterr().out.splitlines() == [
        "Not answered yet.",
        "Correct.",
        "Not quite; try again.",
        "Not quite: division by zero",
    ]


@pytest.mark.parametrize("form", ["{}", "'{}'", "uniform,{}", "[{}, diverse]", "['uniform', '{}']"])
def test_a_path_with_spaces_and_commas_is_one_path(tmp_path, form):
    path = tmp_path / "My Drive, old" / "my modules.py"
    path.parent.mkdir()
    path.write_text("def flip(text): return text[::-1]")
    found = several("benchmarks", form.format(path), BENCHMARKS)
    names = [getattr(bench, "name", bench) for bench in found]
    assert names == re.findall(r"\w+", form.format("my_modules"))


def test_our_notebooks_keep_their_defaults_whatever_is_typed_in_them(tmp_path):
    def usual(**values):
        namespace = {"profile": "fast", "seeds": [0], "outputs": tmp_path} | values
        return Notebook("00_tour", namespace).usual

    assert (usual(seeds=[1]), usual(profile="tiny"), usual()) == (False, False, True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["profile = 'fast'\nseeds = [0]\nseed = 7\noutputs = None"], "Did you mean seeds"),
        (["profile = 'fast'\nseeds = [0]\noutputs = None", "Profile = 'tiny'"], "mean profile"),
        (["profile = 'fast'\nsede = [0]\noutputs = device = None"], "parameter seeds is missing"),
    ],
)
def test_a_name_misspelt_by_hand_is_refused(cells, message):
    namespace = {"In": ["", *cells, "notebook = taskcg.Notebook(...)"]}
    exec("\n".join(cells), namespace)
    with pytest.raises(ValueError, match=message):
        Notebook("00_tour", namespace)


@pytest.mark.parametrize("text", ["width", "width=8,width=9", "width=8=9"])
def test_changes_that_cannot_be_read_are_refused(text):
    with pytest.raises(ValueError, match="give each once, as in width=96,layers=4"):
        read("changes", text, dict, False)


@pytest.mark.parametrize(
    ("seeds", "listed"),
    [([2, 0, 1], "0, 1, 2"), ([3, 4, 5, 6], "3 to 6"), ([0, 1, 2, 7], "0, 1, 2, 7")],
)
def test_only_seeds_in_a_row_are_described_as_a_range(tmp_path, capsys, seeds, listed):
    rest = {"device": "cpu", "underfit": False, "attempts": 1}
    opened(tmp_path)[0].describe(pd.DataFrame({"run": seeds, "seed": seeds, **rest}))
    assert f"Seeds: {listed}. " in capsys.readouterr().out
