import json
import os
import re
import runpy
from functools import partial

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import NOTEBOOKS, ROOT, tiny

from taskcg import InputError, Notebook, WithinK, agreements, benchmark
from taskcg.notebook.execute import parameter_names
from taskcg.notebook.notebook import benchmarks
from taskcg.notebook.parameters import settings


def opened(folder, **given):
    """A Notebook as its cell makes it, and the namespace."""
    namespace = {"profile": "fast", "seeds": [0], "ks": [2, 3], "slots": [7, None], "device": None}
    namespace |= {"positions": ["relative"], "outputs": str(folder), "In": [], "np": np} | given
    return Notebook("01_test", namespace, "ks slots positions"), namespace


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
        ("seeds", None, []),
        ("ks", "None", []),
        ("ks", range(2, 4), [2, 3]),
        ("slots", "None,7", [None, 7]),
        ("slots", None, [None]),
        ("slots", ["null"], [None]),
        ("positions", "Rotary,none", ["rotary", "none"]),
        ("positions", "none", ["none"]),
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
        ({"Profile": "tiny"}, "Did you mean profile"),
        ({"ns": 5}, "unknown parameter 'ns'"),
        ({"ks": 0}, "ks = 0, but it takes whole numbers from 1 to 32"),
        ({"ks": "2,x"}, "ks = 'x', but it takes whole numbers"),
        ({"ks": 2.5}, "ks = 2.5"),
        ({"seeds": -1}, "seeds = -1"),
        ({"seeds": True}, "seeds = True"),
        ({"seeds": "5-2"}, "5-2 is no range of 1 to 10,000 values"),
        ({"positions": []}, "positions cannot be None"),
        ({"positions": "None"}, "positions cannot be None"),
        ({"slots": "0"}, "slots = 0"),
        ({"profile": "quick"}, "tiny, fast, thorough, paper"),
        ({"device": "gpu"}, "choose from auto, cpu, cuda"),
        ({"device": "cuda:99"}, "choose from auto, cpu"),
    ],
)
def test_a_bad_value_names_the_valid_ones(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, **given)


def test_outputs_must_be_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match="file is a file"):
        opened(tmp_path / "file" / "inside")


def test_files_go_to_a_folder_named_after_what_decides_them(tmp_path):
    def folder(**given):
        notebook, _ = opened(tmp_path, **given)
        notebook.save(pd.DataFrame({"a": [1]}), "table")
        return notebook.written[0].parent

    assert folder() == folder(seeds="0", device="cpu") != folder(seeds=7) != folder(ks=2)
    assert [path.name for path in tmp_path.iterdir()] == ["custom"]


def test_a_parameter_cell_run_again_unchanged_is_no_edit_and_a_list_that_grew_is(tmp_path):
    notebook, namespace = opened(tmp_path, ks="2,3")
    namespace["ks"] = "2,3"
    notebook.save(pd.DataFrame(), "table")
    namespace["slots"].append(5)
    with pytest.raises(InputError, match="slots has changed"):
        notebook.save(pd.DataFrame(), "table")


def test_with_no_seeds_a_setting_gets_those_stored_in_a_row(tmp_path, scheduler):
    def runs(seeds):
        where = {"profile": "tiny", "scheduler": scheduler.scheduler_address}
        notebook, _ = opened(tmp_path, seeds=seeds, **where)
        usual = {"benchmark": "uniform", "style": "direct", "positions": "relative"}
        return notebook, notebook.runs(**usual, split=[WithinK(k=1)])

    assert [run.seed for run in runs(None)[1]] == [0]
    Notebook.sweep(*runs("0,1,3"))
    assert [run.seed for run in runs(None)[1]] == [0, 1]


def test_an_exercise_never_stops_the_notebook_or_shows_a_librarys_error(tmp_path, capsys):
    notebook, _ = opened(tmp_path)
    capsys.readouterr()
    for answer in (None, 2, 3, "a quarter"):
        notebook.check(answer, lambda answer: np.float64(4) / answer == 2)
    assert capsys.readouterr().out.splitlines() == [
        "Not answered yet.",
        "Correct.",
        "Not quite: try again.",
        "Not quite: that is not the kind of answer that the exercise asks for.",
    ]


@pytest.mark.parametrize("form", ["{}", "'{}'", "uniform,{}", "[{}, diverse]", "['uniform', '{}']"])
def test_a_path_with_spaces_and_commas_is_one_path(tmp_path, form):
    path = tmp_path / "My Drive, old" / "my modules.py"
    path.parent.mkdir()
    path.write_text("def flip(text): return text[::-1]")
    names = [getattr(bench, "name", bench) for bench in benchmarks(form.format(path))]
    assert names == re.findall(r"\w+", form.format("my_modules"))


@pytest.mark.parametrize("text", ["width", "width=8,width=9", "width=8=9"])
def test_changes_that_cannot_be_read_are_refused(text):
    with pytest.raises(InputError, match="give each once: width=96,layers=4"):
        settings(text)


@pytest.mark.parametrize(
    ("seeds", "listed"),
    [([2, 0, 1], "0, 1, 2"), ([3, 4, 5, 6], "3 to 6"), ([0, 1, 2, 7], "0, 1, 2, 7")],
)
def test_only_seeds_in_a_row_are_described_as_a_range(tmp_path, capsys, seeds, listed):
    rest = {"device": "cpu", "underfit": False, "attempts": 1}
    opened(tmp_path)[0].describe(pd.DataFrame({"run": seeds, "seed": seeds, **rest}))
    assert f"Seeds: {listed}. " in capsys.readouterr().out


def test_a_script_is_checked_for_typos_and_may_import_and_keep_what_it_likes(tmp_path):
    def script(line):
        source = f"import taskcg\nfrom string import digits\nhere = {str(tmp_path)!r}\n{line}\n"
        source += "outputs = here\nnotebook = taskcg.Notebook('mine', globals())\nlater = 1"
        (file := tmp_path / f"{len(line)}.py").write_text(source)
        return runpy.run_path(str(file))["notebook"].values

    assert script("seeds = 2")["seeds"] == [2]
    with pytest.raises(InputError, match="Did you mean profile"):
        script("profle = 'tiny'")


def test_each_folder_says_which_parameters_it_is_for(tmp_path):
    for k in (2, 3):
        opened(tmp_path, ks=k)
    found = [json.loads(path.read_text()) for path in tmp_path.glob("custom/*/parameters.json")]
    assert sorted(given["ks"] for given in found) == [[2], [3]]


def test_a_saved_table_keeps_its_labels_and_its_small_numbers(tmp_path):
    notebook, _ = opened(tmp_path)
    notebook.save(pd.DataFrame({"rate": [1e-5, 3e-5]}), "rates")
    notebook.save(pd.DataFrame({"full": {"direct": 0.0, "steps": 1.0}}), "styles")
    notebook.save(pd.DataFrame({"full": {4: 0.0, 5: 1.0}}), "lengths")
    assert [path.read_text().split() for path in notebook.written] == [
        ["rate", "1e-05", "3e-05"],
        [",full", "direct,0.0", "steps,1.0"],
        [",full", "4,0.0", "5,1.0"],
    ]


@pytest.mark.parametrize("answer", [("filter", "srot"), ["filter", "srot"], "filter, srot"])
def test_the_hint_names_the_misspelled_module(tmp_path, capsys, answer):
    diverse = benchmark("diverse")
    opened(tmp_path)[0].check(answer, lambda task: agreements(diverse, [("sort",)], [task]) == 1)
    assert "Not quite: diverse has no module 'srot'" in capsys.readouterr().out


def test_models_may_be_paths_classes_or_partials(tmp_path):
    file = tmp_path / "My Drive" / "models.py"
    file.parent.mkdir()
    file.write_bytes((ROOT / "examples" / "models.py").read_bytes())
    gru = runpy.run_path(str(file))["GRU"]

    def names(models):
        notebook = Notebook("mine", {"models": models, "outputs": tmp_path}, "models")
        return [model.name for model in notebook.values["models"]]

    assert names(f"{file}:GRU,{file}:Looped") == ["GRU", "Looped"]
    assert names([gru, partial(gru, width=8)]) == ["GRU", "GRU(width=8)"]
    assert (names(gru), names("None")) == (["GRU"], [])


@pytest.mark.parametrize("folder", [ROOT, ROOT / "notebooks"])
def test_the_projects_files_are_found_from_a_terminal_and_from_jupyterlab(
    folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(folder)
    given = {"models": "examples/models.py:GRU", "benchmarks": "examples/rearrangements.py"}
    values = Notebook("mine", given | {"outputs": tmp_path}, "models benchmarks").values
    assert [values[name][0].name for name in given] == ["GRU", "rearrangements"]


def test_a_student_reads_the_cache_of_a_read_only_project_and_writes_their_own(
    tmp_path, monkeypatch
):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "00_tour.ipynb").touch()
    monkeypatch.chdir(tmp_path)
    run = tiny()
    teacher, student = Notebook("mine", {}), Notebook("mine", {"outputs": "student"})
    teacher.write(kept := teacher.cache("probes/*.json", [run], len)[run], "{}")
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert student.cache("probes/*.json", [run], len)[run] == kept
    assert student.cache("probes/*.json", [run], len, 1)[run].parents[1].name == "student"


def test_a_folder_that_takes_no_files_says_what_to_do(tmp_path):
    (tmp_path / "custom").touch()
    with pytest.raises(InputError, match="Give outputs a folder of your own"):
        opened(tmp_path)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_check_takes_none_or_refuses_it_by_name_and_refuses_the_impossible(path, tmp_path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    # The runs judge these, which 13 does before it trains. Any text may name a place.
    free = {"outputs", "scheduler", "vary", "values", "split"}

    def refusal(name, value):
        namespace = {}
        exec(f"{cells[0]}\n{cells[1]}", namespace)
        namespace |= {"outputs": tmp_path, name: value}
        try:
            exec(re.search(r"(?s).*?Notebook\((?:.*?\n\)|[^\n]*)", cells[2])[0], namespace)
        except InputError as error:
            return str(error)

    for name in set(parameter_names(path)) - {"outputs"}:
        assert name in (refusal(name, None) or name)
        for value in [] if name in free else ["-1", "10000000000", "what"]:
            assert refusal(name, value), f"{name} = {value}"
