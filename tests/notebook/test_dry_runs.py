"""Each notebook from nothing, with other parameters, and with its exercises answered.

cases/NN.toml has a small part of the notebook's grid, spelled as on a command line; for each
exercise, other right answers and wrong ones, as code with `;` between; and optionally `files` to
write first, `then`, code that checks more at the end, and the `skippable` parameters.
"""

import re
import textwrap
import tomllib
from pathlib import Path

import nbformat
import pytest
from helpers import AFRESH, NOTEBOOKS, ROOT, pictures, tagged
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook

from taskcg.notebook.execute import OwnKernel
from twinaudit.files.writing import atomic_write

# Nobody looks at these figures, and arranging their panels takes longer than drawing them.
NO_LAYOUT = """
from matplotlib.layout_engine import ConstrainedLayoutEngine
ConstrainedLayoutEngine.execute = lambda *_: None
"""
AT_THE_END = """
import json, pandas as pd
from pathlib import Path
assert list(notebook.folder.glob("*.png")) and not Path("fresh/figures").exists()
if Path("fresh/summary.csv").exists():
    summary = pd.read_csv("fresh/summary.csv")
    assert set(summary.profile) == {"tiny"}
    if "changes" in notebook.values:
        assert (set(summary.seed), set(summary.batch)) == ({7}, {8})
"""


@pytest.fixture(scope="module")
def shared_kernel():
    """Importing PyTorch takes longer than most dry runs do."""
    client = NotebookClient(new_notebook(), kernel_manager_class=OwnKernel, coalesce_streams=True)
    with client.setup_kernel():
        yield client


@pytest.fixture
def execute(shared_kernel, tmp_path):
    """Runs cells in an empty folder and an empty namespace, and returns their outputs."""

    def execute(*sources):
        shared_kernel.nb = new_notebook(cells=[*map(new_code_cell, sources)])
        for index, cell in enumerate(shared_kernel.nb.cells):
            shared_kernel.execute_cell(cell, index)
        return [output for cell in shared_kernel.nb.cells for output in cell.outputs]

    execute(AFRESH.format(folder=str(tmp_path)))
    return execute


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def printed(outputs):
    """What was printed, and the plain form of what was displayed."""
    return "".join(
        output.data["text/plain"] + "\n" if "data" in output else output.get("text", "")
        for output in outputs
    )


def dry(path, scheduler, **more):
    """The notebook with the parameters of its dry run, and its case."""
    notebook = nbformat.read(path, 4)
    text = (Path(__file__).parent / "cases" / f"{path.stem[:2]}.toml").read_text("utf-8")
    case = tomllib.loads(text.replace("{root}", ROOT.as_posix()))
    given = {"profile": "tiny", "outputs": "fresh"}
    given |= {"scheduler": scheduler.scheduler_address} | case["parameters"] | more
    (cell,) = tagged(notebook, "parameters")
    cell.source += "".join(f"\n{name} = {value!r}" for name, value in given.items())
    return notebook, case


def with_answers(notebook, answers):
    """Solve the exercises, and mark other answers too. Returns what the checks should say."""
    expected, cells = [], notebook.cells
    parts = tagged(notebook, "exercise"), tagged(notebook, "solution"), answers
    for exercise, solution, others in zip(*parts, strict=True):
        name, check = exercise.source.split()[0], cells[cells.index(exercise) + 1]
        exercise.source = re.search(r"```python\n(.*?)```", solution.source, re.DOTALL)[1]
        right, wrong = others["right"].split(";"), [*others["wrong"].split(";"), '"a quarter"']
        again = textwrap.indent(check.source, "    ")
        check.source += f"\nimport numpy as np, torch\nfor {name} in [{','.join(right + wrong)}]:"
        check.source += f"\n{again}"
        expected += ["Correct"] * (len(right) + 1) + ["Not quite"] * len(wrong)
    return expected


def skip_without_the_hub():
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download("EleutherAI/pythia-14m", "config.json")
    except OSError as error:
        pytest.skip(f"Hugging Face cannot be reached: {error}")


def test_every_figure_in_a_kernel_is_shown_though_the_first_was_drawn_in_a_style(execute):
    """This comes first, while the kernel has drawn nothing."""
    imports = "import sys; assert 'matplotlib' not in sys.modules\nfrom taskcg import plots"
    execute(imports, "from matplotlib import pyplot as plt")
    later = ["figure, _ = plots.subplots(1, 1, (2, 2))", "figure, _ = plt.subplots()"] * 2
    cells = ["with plots.plain(): plt.subplots();", *later]
    assert [pictures(execute(cell)) for cell in cells] == [1] * 5


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_dry_run_shows_its_figures_and_marks_answers(path, tmp_path, scheduler, execute):
    notebook, case = dry(path, scheduler)
    expected = with_answers(notebook, case["exercises"])
    if path.stem == "12_pretrained":
        skip_without_the_hub()
    for name, text in case.get("files", {}).items():
        atomic_write(tmp_path / name, text.encode())
    outputs = execute(NO_LAYOUT, *code_of(notebook), AT_THE_END + case.get("then", ""))
    text = printed(outputs)
    assert re.findall(r"^Correct|^Not quite", text, re.MULTILINE) == expected
    assert pictures(outputs) >= len(re.findall(r"Wrote .*\.png", text)) > 0
    assert "ufunc" not in text and "Warning" not in text
    if path.stem == "00_tour":  # and on a second run in one kernel too
        again = code_of(dry(path, scheduler)[0])
        assert pictures(outputs) == pictures(execute(*again)) == 4
    for name in case.get("skippable", "").split():  # None skips a part, and trains nothing new
        skipping = dry(path, scheduler, **{name: "None"})[0]
        assert "Estimate" not in printed(execute(*code_of(skipping))), name


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize(
    ("right", "typo", "meant"),
    [
        ("seeds = None", "seed = [2]", "seeds"),
        ('profile = "thorough"', 'profle = "tiny"', "profile"),
        ("models = None", "model = dict", "models"),
        ("ks = [2, 3, 4, 5, 6]", "k = 2", "ks"),
    ],
)
def test_a_typo_among_the_parameters_is_refused_until_it_is_mended(
    execute, after_a_run, right, typo, meant
):
    imports, parameters, check = code_of(nbformat.read(NOTEBOOKS[1], 4))[:3]
    execute(imports, *[parameters, check] * after_a_run, "my_results = [1]")
    with pytest.raises(CellExecutionError, match=f"Did you mean {meant}"):
        execute(parameters.replace(right, typo), check)
    execute(parameters, "my_notes = [2]", check, "assert my_results + my_notes == [1, 2]")
    with pytest.raises(CellExecutionError, match="Did you mean seeds"):
        execute(parameters, "seed = [2]", check)


def test_cells_rerun_after_an_edit_never_mix_old_and_new_parameters(tmp_path, scheduler, execute):
    small = {"ks": 1, "slots": [None], "styles": "direct", "models": None, "formats": None}
    cells = code_of(dry(NOTEBOOKS[1], scheduler, **small)[0])
    execute(NO_LAYOUT, *cells, "my_results = [1]", "first = results")
    before = {path: path.read_bytes() for path in tmp_path.glob("fresh/custom/*/*")}
    edited, check = cells[1] + "\nks = [2]", cells[2]
    runs, sweeping, drawing, table = (
        next(cell for cell in cells if word in cell)
        for word in (".runs(", ".sweep(", "plots.accuracy", "plots.means")
    )
    with pytest.raises(CellExecutionError, match=r"ks has changed .* the cell of the parameters"):
        execute(edited, runs)
    assert "notebook.earlier" in printed(execute(check))
    for skipping in (sweeping, drawing, table, "notebook.save(figure, 'old')", "first"):
        with pytest.raises(CellExecutionError, match="NameError"):
            execute(skipping)
    execute("assert my_results == [1] and set(notebook.earlier['first'].k) == {1}")
    execute(*cells[2:], "assert set(results.k) == {2}")
    after = {path: path.read_bytes() for path in tmp_path.glob("fresh/custom/*/*")}
    assert before.items() < after.items() and len(after) == 2 * len(before)
    execute(edited, check, drawing)  # the same parameters again take nothing away


def test_a_model_typed_in_a_cell_outlives_an_edit_of_the_parameters(execute):
    imports, parameters, check = code_of(nbformat.read(NOTEBOOKS[1], 4))[:3]
    typed = (ROOT / "examples" / "models.py").read_text() + "from functools import partial"
    mine = f"{parameters}\nsmall = partial(GRU, width=8)\nmodels = [GRU, small]"
    execute(imports, parameters, check, typed, mine, check, f"{mine}\nks = 2", check)
    execute("assert [model.name for model in models] == [GRU.__name__, 'GRU(width=8)']")


def cells_until(number, words):
    """A notebook's imports, its parameters, and its later code up to the cell with these words."""
    (path,) = (path for path in NOTEBOOKS if path.name.startswith(number))
    imports, parameters, *rest = code_of(nbformat.read(path, 4))
    return imports, parameters, rest[: 1 + [words in cell for cell in rest].index(True)]


def test_each_question_that_13_suggests_gives_a_run_for_each_value(execute):
    imports, parameters, planning = cells_until("13", "plan = []")
    cells = nbformat.read(ROOT / "notebooks" / "13_your_question.ipynb", 4).cells
    row = r'^\|[^|]+\| (`".+?) \| `(.+?)` \|(?: `(.+?)`)?'
    rows = re.findall(row, "\n".join(cell.source for cell in cells), re.MULTILINE)
    assert len(rows) > 5
    for names, values, also in rows:
        for name in re.findall(r'"\w+"', names):
            question = f"{parameters}\nvary, values = {name}, {values}\n{also}"
            each = "assert len({run.key for _, run in plan}) == len(values) > 1"
            execute(imports, question, *planning, each)


@pytest.mark.parametrize(
    ("vary", "advice"),
    [
        ("n", 'split = "random:k=3"'),
        ("examples", 'changes = "curriculum=0"'),
        ("steps", 'changes = "curriculum=25"'),
    ],
)
def test_13_says_what_else_a_question_needs(vary, advice, execute):
    imports, parameters, planning = cells_until("13", "plan = []")
    question = f"{parameters}\nvary, values = {vary!r}, [30, 60]"
    with pytest.raises(Exception, match=rf"with {vary} = 30: .*\n.*{advice}"):
        execute(imports, question, *planning)
    execute(f"{question}\n{advice}", *planning, "assert len({run.key for _, run in plan}) == 2")


def test_13_knows_depth_as_layers(execute):
    imports, parameters, planning = cells_until("13", "plan = []")
    with pytest.raises(CellExecutionError, match="Did you mean layers"):
        execute(imports, f"{parameters}\nvary = 'depth'", *planning)


def test_17_refuses_two_models_that_its_tables_could_not_tell_apart(execute):
    imports, parameters, (*defining, planning) = cells_until("17", "plan = {}")
    execute(imports, f"{parameters}\nours, tests, seeds = 'gru', 'one_more', 0", *defining)
    execute("mine = [Mine, partial(Mine, layers=2)]", planning, "assert len(plan) == 3")
    with pytest.raises(CellExecutionError, match="two models are called gru"):
        execute("class gru(Mine): pass", "mine = [gru]", planning)


def save_language_model(folder, seed):
    """A model with random weights, and a tokenizer that knows just the words of notebook 12."""
    vocabulary = {word: n for n, word in enumerate("abcdefghijklmnopqrstuvwxyz_:|.0123456")}
    return f"""
import tokenizers, transformers
tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({vocabulary}))
tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained({folder!r})
sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
torch.manual_seed({seed})
config = transformers.LlamaConfig(vocab_size=37, **sizes)
transformers.LlamaForCausalLM(config).save_pretrained({folder!r})
"""


def test_12_trains_anew_for_other_weights_or_code_and_refuses_an_encoder(
    execute, scheduler, tmp_path
):
    imports, parameters, (*defining, running) = cells_until("12", "results = taskcg.sweep")
    folder = str(tmp_path / "mine")
    small = f'profile, model, seeds, starts, cases = "tiny", {folder!r}, 0, "pretrained", "direct"'
    execute(
        imports, f"{parameters}\n{small}\nscheduler = {scheduler.scheduler_address!r}", *defining
    )
    network = next(cell for cell in defining if "class LanguageModel" in cell)

    def after(change):
        text = printed(execute(change, running, "print(taskcg.load_record(run).curve[0].loss)"))
        return "1 missing" in text, text.splitlines()[-1]

    first, again, other = (after(save_language_model(folder, seed)) for seed in (0, 0, 1))
    edited, undone = after(network.replace(".logits", ".logits * 2")), after(network)
    assert [trained for trained, _ in (first, again, other, edited, undone)] == [1, 0, 1, 1, 0]
    assert first[1] == again[1] != other[1] == undone[1] != edited[1]
    encoder = save_language_model(folder, 0).replace("LlamaForCausalLM", "BertForMaskedLM")
    with pytest.raises(CellExecutionError, match="sees later tokens"):
        execute(encoder.replace("LlamaConfig", "BertConfig"), running)
