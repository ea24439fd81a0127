"""The notebooks as people run them. pytest also checks each one's stored outputs, with nbval."""

import os
import re
import subprocess
import sys
from contextlib import redirect_stdout

import nbformat
import pandas as pd
import pytest
from helpers import ROOT

from taskcg import cli
from taskcg.notebook.execute import parameter_names
from taskcg.notebook.notebook import DEFAULTS, PLACES
from taskcg.notebook.parameters import literals

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# A small part of each notebook's grid, spelled as on a command line.
SMALL = {
    "00_tour": {},
    "01_within_k": {"ks": "1,2", "slots": "[None, 3]", "positions": "relative", "seeds": "7"},
    "02_cross_k": {"ks": "1", "benchmarks": "uniform", "styles": "steps", "seeds": "7"},
    "03_shortcuts": {"ks": "None", "ns": "5", "positions": "absolute", "seeds": "7"},
    "04_equivalence_necessity": {
        **{"shared": "None", "published": "1", "equivalents": "6", "longer": "5"},
        **{"positions": "absolute", "seeds": "7"},
    },
    "05_coverage": {
        **{"benchmarks": "uniform", "styles": "steps", "selections": "random", "ns": "10"},
        **{"wider": "8", "positions": "absolute", "seeds": "7"},
    },
    "06_tsne": {"benchmarks": ROOT / "examples" / "rearrangements.py", "seeds": "7"},
    "07_verdicts": {},
    "08_audit": {"styles": "direct", "seeds": "7"},
    "09_beyond": {
        **{"ks": "3", "thresholds": "0.5", "ns": "6", "optimisers": "muon"},
        **{"positions": "absolute", "seeds": "7"},
    },
}
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def python(*arguments, cwd):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def printed(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return "".join(output.get("text", "") for output in outputs)


@each_notebook
def test_a_committed_notebook_has_outputs_for_nbval_to_check(path):
    notebook = nbformat.read(path, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert len(tagged(notebook, "parameters")) == 1 and not tagged(notebook, "injected-parameters")
    assert "Not answered yet." in printed(notebook) and "Estimate" not in printed(notebook)


@each_notebook
def test_a_dry_run_from_nothing_with_the_exercises_solved(path, tmp_path, scheduler):
    notebook = nbformat.read(path, 4)
    exercises = tagged(notebook, "exercise")
    for exercise, solution in zip(exercises, tagged(notebook, "solution"), strict=True):
        exercise.source = re.search(r"```python\n(.*?)```", solution.source, re.DOTALL)[1]
    nbformat.write(notebook, tmp_path / "in.ipynb")
    given = {"profile": "tiny", "outputs": "fresh", **SMALL[path.stem]}
    if path.stem != "01_within_k":  # one notebook starts its own workers, which takes a while
        given["scheduler"] = scheduler.scheduler_address
    flags = [word for pair in given.items() for word in ("-p", *pair)]
    result = python("papermill", "in.ipynb", "out.ipynb", "--log-output", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr[-3000:]
    assert (
        printed(nbformat.read(tmp_path / "out.ipynb", 4)).count("Correct.") == len(exercises) >= 2
    )
    if SMALL[path.stem]:
        summary = pd.read_csv(tmp_path / "fresh" / "summary.csv")
        assert ("wider" in given) == (8 in set(summary.n[summary.experiment == "wider"].dropna()))
        assert ("longer" in given) == (5 in set(summary.n[summary.experiment == "longer"].dropna()))
        assert set(summary.seed) == {7} and set(summary.profile) == {"tiny"}
        assert len(re.findall(r"\[\d+/\d+\] \S+: seen", result.stderr)) == summary.run.nunique()
        assert (
            list(tmp_path.glob("fresh/custom/*/*.png"))
            and not (tmp_path / "fresh/figures").exists()
        )


def test_nbval_fails_when_a_stored_score_differs(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "00_tour.ipynb", 4)
    last = next(n for n, cell in enumerate(notebook.cells) if "taskcg.agreements(" in cell.source)
    notebook.cells = notebook.cells[: last + 1]
    data = notebook.cells[last].outputs[0].data
    data["text/plain"] = data["text/plain"].replace("1.0000", "0.9900")
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    result = python("pytest", "-c", "pyproject.toml", tmp_path / "changed.ipynb", cwd=ROOT)
    assert re.search(r"\b1 failed, \d+ passed", result.stdout) and "0.9900" in result.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-p", "seed", "7"], "Did you mean seeds?"),
        (["-y", "{ks: [4], slots: [3]}"], "at least k = 4"),
    ],
)
def test_papermill_stops_on_a_bad_parameter_before_training(tmp_path, flags, message):
    result = python(
        "papermill", NOTEBOOKS[1], "out.ipynb", "-p", "outputs", "o", *flags, cwd=tmp_path
    )
    assert result.returncode and message in result.stderr and not (tmp_path / "o").exists()
    cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
    (shown,) = (o.traceback for c in cells for o in c.get("outputs", []) if "traceback" in o)
    assert len(shown) == 1 and message in shown[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["99"], "unknown notebook '99'"),
        (["01", "-p", "seed", "1"], "Did you mean seeds?"),
        (["01", "-p", "ks", "4", "-p", "slots", "3"], "at least k = 4"),
        (["01", "-p", "profile", "tiny", "-p", "profile", "fast"], "profile is given twice"),
    ],
)
def test_the_command_refuses_bad_input_in_one_line(tmp_path, capsys, arguments, message):
    assert cli.main(["run", *arguments, "-p", "outputs", str(tmp_path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_command_goes_on_quietly_when_its_reader_has_gone(tmp_path, capsys, monkeypatch):
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    notebook.cells = [nbformat.v4.new_code_cell("print('a line'); open('done', 'w').close()")]
    nbformat.write(notebook, tmp_path / "short.ipynb")
    monkeypatch.chdir(tmp_path)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, redirect_stdout(pipe):
        assert cli.main(["run", "short.ipynb"]) == 0
    assert (tmp_path / "done").exists() and "Traceback" not in capsys.readouterr().err


@each_notebook
def test_the_manual_lists_every_parameter(path):
    manual = (ROOT / "docs" / "usage.md").read_text(encoding="utf-8")
    rows = [line.split("|") for line in manual.splitlines() if line.startswith("| `")]
    for name in parameter_names(path):
        (row,) = (row for row in rows if f"`{name}`" in row[1])
        assert path.stem[:2] in row[2] or not re.match(r" \d\d", row[2])


def test_the_command_runs_any_notebook_in_its_own_python(tmp_path, monkeypatch):
    """With a magic among its parameters, a list in two parts, and other kernels about."""
    kernel = tmp_path / "kernels" / "python3" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text('{"argv": ["false"], "display_name": "other", "language": "python"}')
    cells = [
        nbformat.v4.new_code_cell("%config Completer.debug=False\nseeds = [0]"),
        nbformat.v4.new_code_cell("import sys; open('done', 'w').write(f'{sys.prefix} {seeds}')"),
    ]
    cells[0].metadata.tags = ["parameters"]
    conda = {"kernelspec": {"name": "conda-env-lab-py", "display_name": "", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=conda), tmp_path / "a.ipynb")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert cli.main(["run", "a.ipynb", "-p", "seeds", "1", "-p", "seeds", "2"]) == 0
    assert (tmp_path / "done").read_text() == f"{sys.prefix} 1,2"


@each_notebook
def test_the_record_of_defaults_is_what_the_notebook_says(path):
    (cell,) = tagged(nbformat.read(path, 4), "parameters")
    written = {name: [] if v is None else v for name, v in literals(cell.source).items()}
    assert DEFAULTS[path.stem] == {name: v for name, v in written.items() if name not in PLACES}
