"""The notebooks as people run them. pytest also checks each one's stored outputs, with nbval."""

import json
import os
import re
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout

import nbformat
import pandas as pd
import pytest
from helpers import ROOT

from taskcg import cli
from taskcg.base.files import write_whole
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
    "10_degrees_of_shift": {
        **{"experiments": "shared_groups,shifted_positions", "levels": "0,1", "alphas": "1"},
        **{"benchmarks": ROOT / "examples" / "rearrangements.py", "thresholds": "0.5"},
        **{"positions": "absolute", "seeds": "7"},
    },
    "11_real_benchmarks": {"pcfg": "My PCFG"},
    "12_pretrained": {"seeds": "7", "cases": "steps"},
    "13_your_question": {"values": "1,2", "positions": "rotary,none", "seeds": "7"},
}
# For each exercise: right answers in other forms, as code, and then wrong ones.
ANSWERS = {
    "00": [
        ('["filter", "sort"]; "filter, sort"', '("sort", "filter"); ("sort", "mode")'),
        ('"Quartz"', '"planet"; 7'),
    ],
    "01": [
        ('6.4e-5; "1/15625"; torch.tensor(0.2) ** 6', "0; 0.2**7; 0.8**6"),
        ('list(easiest); " ".join(easiest); np.array(easiest)', "train[0]; test[2]"),
    ],
    "02": [
        (
            '["filter", "sort", "mode"]; "filter mode sort id"',
            '("filter", "mode"); "shift filter mode"',
        ),
        ('0.97; "97%"; "34/35"', "1; 0.9"),
    ],
    "03": [('"Filter"; ["filter"]', '"mode"; "sort"'), ('"90%"; np.float32(0.9)', "0.8; 1")],
    "04": [('"1/4"; "25%"', "36 * 4 / 1008; 0.5"), ('"F6"; {"f6"}', '"f1"; "id"')],
    "05": [
        ("np.int64(smallest); float(smallest); str(smallest)", "smallest - 1; smallest + 1; 0"),
        (
            "[*map(list, six)]; set(six); [*map(' '.join, six)]; np.array(six)",
            "six[:5]; six[:1] * 6",
        ),
    ],
    "06": [('0.77; "20/26"', "1; 6 / 26"), ('672.0; "672"', "96; 6 * 96")],
    "07": [('" Partly "', '"inconclusive"; "holds"; 3'), ('0.33; "1/3"', "5 / 6; 0.4")],
    "08": [
        ("rotate; lambda text: text[1:]", "mirror; reverse; 3"),
        ('["chop", "swap", "swap"]; "mirror chop mirror"', '("chop", "id", "id"); ("chop",) * 3'),
    ],
    "09": [('"37%"', "0; 1 / 8"), ("0; np.float32(0.125)", "0.99; 2")],
    "10": [
        ('220; "220"', "11; 11 / 0.95"),
        ('"f3 f1 f2"; ["f4", "f1", "f2"]', '("f1", "f2", "f4"); ("f3", "f2", "f1"); "f1 f2 f3"'),
    ],
    "11": [
        ('"Walk left after turn left"', '"walk opposite left"; "walk left twice"'),
        ('"99.2%"; 0.99', "0.8; 1"),
    ],
    "12": [('"624"', "156; 30 * 26"), ("list(twin); ' '.join(twin)", "ours; twin[::-1]")],
    "13": [
        ("68.0; 67.9", "48; 96"),
        ('"within_k k=3 slots=7"', '"within_k:k=3"; "within_k:k=2,slots=7"'),
    ],
}
PCFG = {
    "train.src": "reverse A1 B2\n",
    "test.src": "copy reverse C1 D2\necho A1 B2\n",
    "lstm/run=1.txt": "D2 C1\nA1 B2\n",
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
    assert "custom/" not in printed(notebook), "its defaults did not draw the standard figures"


def with_answers(notebook, answers):
    """Solve the exercises, and mark other answers too. Returns what the checks should say."""
    expected, cells = [], notebook.cells
    exercises = zip(
        tagged(notebook, "exercise"), tagged(notebook, "solution"), answers, strict=True
    )
    for exercise, solution, (right, wrong) in exercises:
        name, check = exercise.source.split()[0], cells[cells.index(exercise) + 1]
        exercise.source = re.search(r"```python\n(.*?)```", solution.source, re.DOTALL)[1]
        others = f"[{right}; {wrong}]".replace(";", ",")
        again = textwrap.indent(check.source, "    ")
        check.source += f"\nimport numpy as np, torch\nfor {name} in {others}:\n{again}"
        expected += ["Correct"] * (right.count(";") + 2) + ["Not quite"] * (wrong.count(";") + 1)
    return expected


def skip_without_the_hub():
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(DEFAULTS["12_pretrained"]["model"], "config.json")
    except OSError as error:
        pytest.skip(f"Hugging Face cannot be reached: {error}")


@each_notebook
def test_a_dry_run_from_nothing_marks_right_and_wrong_answers(path, tmp_path, scheduler):
    notebook, number = nbformat.read(path, 4), path.stem[:2]
    expected = with_answers(notebook, ANSWERS[number])
    nbformat.write(notebook, tmp_path / "in.ipynb")
    given = {"profile": "tiny", "outputs": "fresh", "formats": "svg,pdf", **SMALL[path.stem]}
    if number in ("01", "02", "03", "04", "05", "06", "08", "09", "10", "13"):
        given["changes"] = "batch=8"
    if number != "01":  # one notebook starts its own workers, which takes a while
        given["scheduler"] = scheduler.scheduler_address
    if number == "12":
        skip_without_the_hub()
    for name, text in PCFG.items():
        write_whole(tmp_path / "My PCFG" / "systematicity" / name, text.encode())
    flags = [word for pair in given.items() for word in ("-p", *pair)]
    result = python("papermill", "in.ipynb", "out.ipynb", "--log-output", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr[-3000:]
    text = printed(nbformat.read(tmp_path / "out.ipynb", 4))
    assert re.findall(r"^Correct|^Not quite", text, re.MULTILINE) == expected

    fresh = tmp_path / "fresh"
    pictures = [
        sorted(p.stem for p in fresh.glob(f"custom/*/*.{e}")) for e in ("png", "svg", "pdf")
    ]
    assert pictures[0] == pictures[1] == pictures[2] != [] and not (fresh / "figures").exists()
    if "changes" in given:
        summary = pd.read_csv(fresh / "summary.csv")
        assert (set(summary.seed), set(summary.profile), set(summary.batch)) == ({7}, {"tiny"}, {8})
        assert len(re.findall(r"\[\d+/\d+\] \S+: seen", result.stderr)) == summary.run.nunique()
    if number in ("04", "05"):  # a control that was asked for is trained, though off the grid
        label = "longer" if number == "04" else "wider"
        assert set(summary.n[summary.experiment == label]) == {int(given[label])}
    if number == "11":
        (row,) = pd.read_csv(next(fresh.glob("custom/*/pcfg_set.csv"))).itertuples()
        assert (row.model, row.twin, row.new, row.right_all, row.gap) == ("lstm", 1, 1, 0.5, 1)
    if number == "12":  # the real model, from both kinds of weights
        runs = [json.loads(file.read_bytes()) for file in sorted(fresh.glob("pretrained/*"))]
        assert [(run["start"], len(run["losses"])) for run in runs] == [
            ("pretrained", 4),
            ("random", 4),
        ]
        assert runs[0]["losses"] != runs[1]["losses"]
    if number == "13":
        pairs = sorted(zip(summary.layers, summary.positions, strict=True))
        assert pairs == [(1, "none"), (1, "rotary"), (2, "none"), (2, "rotary")]


def test_every_committed_figure_and_table_is_redrawn_by_a_notebook():
    """nbval runs the notebooks, and there `save` fails on a file that would change."""
    texts = "".join(printed(nbformat.read(path, 4)) for path in NOTEBOOKS)
    committed = [p for e in ("png", "csv") for p in ROOT.glob(f"outputs/figures/*.{e}")]
    assert set(re.findall(r"Wrote outputs/figures/(\S+)", texts)) == {p.name for p in committed}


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
    written = {name: v or None for name, v in literals(cell.source).items() if name not in PLACES}
    assert {name: value or None for name, value in DEFAULTS[path.stem].items()} == written
