"""What went wrong when people joined sweeps, changed a setting, or shared a folder."""

import json
import multiprocessing
import os
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from helpers import ROOT, tiny

import taskcg
from taskcg import InputError, MixedK, Systematic, WithinK, plots
from taskcg.runs import store as stores
from taskcg.runs.store import NewerFormatError, Store
from taskcg.runs.summary import summarise
from taskcg.training.scoring import Scorer

OUTPUTS = ROOT / "outputs"


def stored(seeds, **settings):
    settings = {"profile": "fast", "positions": "absolute"} | settings
    return taskcg.sweep([tiny(**settings, seed=seed) for seed in range(seeds)], OUTPUTS)


def line_of(figure):
    return [float(y) for y in figure.axes[0].get_legend_handles_labels()[0][0].get_ydata()]


def test_a_run_that_two_sweeps_have_counts_once():
    parts = [stored(seeds, split=Systematic(n=600)) for seeds in (1, 2, 3)]
    joined, true = pd.concat(parts), pytest.approx([parts[2].full.mean()])
    assert joined.full.mean() != pytest.approx(parts[2].full.mean())
    assert plots.means(joined, ["style"], "n").iloc[0].tolist() == true
    assert line_of(plots.accuracy(joined, "n")) == true
    assert [plots.right_answers(joined, "n", None, None).axes[0].patches[0].get_height()] == true


def test_a_mean_over_eval_k_has_every_k_and_says_so():
    results = stored(3, split=WithinK(k=6, slots=7))
    figure = plots.accuracy(results, "k", over=["eval_k"])
    assert line_of(figure) == pytest.approx([results.full.mean()]) and results.full.mean() < 0.9
    assert "averaged over eval_k" in figure.get_suptitle()
    with pytest.raises(InputError, match="show eval_k"):
        plots.accuracy(results.assign(split="longer"), "k")


@pytest.mark.parametrize("other", [{"model": "GRU", "positions": "own"}, {"positions": "mine"}])
def test_another_model_gets_a_line_and_a_map_of_its_own(other):
    ours = stored(2, split=WithinK(k=3), style="direct")
    both = pd.concat([ours, ours.assign(run="x" + ours.run, full=0.5, **other)])
    lines = plots.accuracy(both, "k").axes[0].get_legend_handles_labels()[0]
    assert [line.get_ydata()[0] for line in lines] == [0, 0.5]
    assert [axes.images[0].get_array()[0, 0] for axes in plots.heat_maps(both).axes] == [0, 0.5]


def test_a_run_has_a_row_under_each_label():
    runs = [tiny(profile="fast", split=WithinK(k=3), experiment=name) for name in ("a", "b")]
    assert taskcg.sweep(runs, OUTPUTS).experiment.tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["uniform", "diverse", ROOT / "examples" / "rearrangements.py"])
def test_a_benchmark_of_a_seed_gets_the_split_of_that_seed(name):
    split, bench = WithinK(k=2), taskcg.benchmark(name, seed=3)
    sides = tiny(benchmark=name, seed=3).tasks()
    assert split.tasks(bench) == sides != split.tasks(bench, 0)
    assert list(taskcg.audit(split, bench).test) == sides[1]
    assert taskcg.export(None, split, bench, examples=1) == taskcg.export(
        None, split, name, seed=3, examples=1
    )


def test_training_that_would_leave_out_tasks_is_refused():
    with pytest.raises(InputError, match="curriculum takes 1,000 steps"):
        tiny(profile="fast", split=WithinK(k=6), style="direct", changes={"steps": 500})
    with pytest.raises(InputError, match="examples = 23 is too few for 24 tasks"):
        taskcg.fit(tiny(changes={"examples": 23}))


def test_a_model_that_fails_its_few_longest_tasks_is_underfit(monkeypatch):
    def knows_only_short_tasks(model, prompts, examples):
        return (prompts.tasks_of(examples)[:, -1] == 0).double().mean().item()

    monkeypatch.setattr("taskcg.evaluate.full_accuracy", knows_only_short_tasks)
    run = tiny(benchmark="uniform.12", split=MixedK(k=4, n=2), changes={"other_examples": 1000})
    seen = Scorer(run).seen(None)
    assert seen.seen > 0.99 and seen.longest == 0 and seen.underfit


def test_autograd_trains_within_a_callers_autocast(monkeypatch):
    monkeypatch.setenv("TASKCG_KERNEL", "0")
    monkeypatch.setattr("taskcg.training.fast_step.precision", lambda *_: torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        within = taskcg.fit(tiny(changes={"steps": 4}), "cpu")[1]
    assert within.curve == taskcg.fit(tiny(changes={"steps": 4}), "cpu")[1].curve


def test_the_key_of_own_modules_ignores_a_tables_order_and_the_files_place(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "table.txt").write_text("bca")
    (tmp_path / "a" / "mine.py").write_text(
        "import os, pathlib\n"
        "TABLE = pathlib.Path(__file__).parent / 'table.txt'\n"
        "TWICE = {letter: 2 * letter for letter in os.environ['VOWELS']}\n"
        "def swap(t): return t.translate(str.maketrans('abc', TABLE.read_text()))\n"
        "def stretch(t): return ''.join(TWICE.get(c, c) for c in t)[:6]\n"
    )
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    monkeypatch.chdir(tmp_path)

    def key(path, vowels):
        monkeypatch.setenv("VOWELS", vowels)
        return tiny(benchmark=path).key

    assert key("a/mine.py", "aei") == key(tmp_path / "b/mine.py", "iea") != key("a/mine.py", "ae")


def test_the_forecast_is_for_the_inputs_of_training():
    split = ([("sort", "filter", "id")], [("filter", "id", "id")])
    report = taskcg.audit(split, inputs=[("abcdef", "a")])
    assert report.tasks.agreement[0] == 1 > report.forecast.absolute[0]
    assert report.forecast.equals(taskcg.audit(split).forecast)


def test_a_process_of_a_pool_is_told_to_use_one_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(multiprocessing, "current_process", lambda: SimpleNamespace(daemon=True))
    with pytest.raises(InputError, match="Give all the runs to one sweep"):
        taskcg.sweep([tiny()], tmp_path)


@pytest.fixture
def folder(tmp_path):
    """A store of some records, with its summary."""
    (tmp_path / "runs").mkdir()
    for path in sorted(OUTPUTS.glob("runs/uniform-steps-relative-within_k-k3-slots3-*")):
        os.utime(shutil.copy(path, tmp_path / "runs"), (0, 0))
    summarise(Store(tmp_path))
    return tmp_path


def test_a_record_opens_by_its_key_and_a_later_releases_stays(folder):
    run = tiny(profile="fast", split=WithinK(k=3))
    assert taskcg.load_record(run.key, folder) == taskcg.load_record(run, folder)
    record = json.loads((path := Store(folder).record_path(run)).read_bytes())
    path.write_text(json.dumps(record | {"recipe": record["recipe"] | {"later": 0}}))
    with pytest.raises(NewerFormatError, match="has a setting later"):
        taskcg.load_record(run, folder)
    assert path.exists()


def test_the_summary_reads_only_new_records_and_ends_as_a_fresh_one(folder, monkeypatch):
    def after_adding(pattern):
        os.utime(shutil.copy(min(OUTPUTS.glob(f"runs/{pattern}")), folder / "runs"), (0, 0))
        read.clear()
        summarise(Store(folder))
        count, text = len(read), (folder / "summary.csv").read_text()
        summarise(Store(folder), afresh=True)
        assert text == (folder / "summary.csv").read_text()
        return count

    read, real = [], stores.read_record
    monkeypatch.setattr(stores, "read_record", lambda path: read.append(path) or real(path))
    assert after_adding("diverse-steps-*within_k-k2-slots7*") == 1
    assert after_adding("*shifted_pairs*") > 5  # it brings a new column
    assert after_adding("uniform-direct-*-random-*") == 1
