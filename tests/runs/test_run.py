import dataclasses

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, tiny
from matplotlib import pyplot as plt

import taskcg
from taskcg import Random, SharedClasses, Systematic, WithinK, modules
from taskcg.train import Recipe


def test_every_setting_that_decides_a_result_changes_the_key():
    variants = [
        {},
        {"benchmark": "diverse"},
        {"split": WithinK(k=3)},
        {"split": WithinK(k=2, slots=3)},
        {"split": Random(k=2, n=24)},
        {"split": Systematic(k=2, n=24)},
        {"split": SharedClasses(n=2)},
        {"split": SharedClasses(n=2, as_published=True)},
        {"style": "direct"},
        {"positions": "absolute"},
        {"seed": 1},
        {"profile": "fast"},
        {"changes": {"steps": 21}},
    ]
    assert len({tiny(**variant).key for variant in variants}) == len(variants)


def test_another_spelling_or_label_keeps_the_key():
    spellings = [
        tiny(split=WithinK(k=2, slots=2)),
        tiny(split=WithinK(k=np.int64(2)), seed=np.int64(0)),
        tiny(changes={"steps": np.int64(20)}),
        tiny(experiment="control"),
        taskcg.Run(**tiny().model_dump()),
    ]
    assert {run.key for run in spellings} == {tiny().key}


def test_a_new_optional_setting_keeps_the_key(monkeypatch):
    class Later(Recipe):
        dropout: float = 0.0

    before = tiny().key
    monkeypatch.setattr("taskcg.runs.run.Recipe", Later)
    assert tiny().recipe.dropout == 0 and tiny().key == before


def test_a_changed_module_changes_the_key(monkeypatch):
    before, bench = tiny(benchmark="diverse").key, taskcg.benchmark("diverse")
    last_of_ties = modules.Module(lambda s: max(sorted(s)[::-1], key=s.count, default=""), None)
    changed = dataclasses.replace(bench, modules={**bench.modules, "mode": last_of_ties})
    monkeypatch.setattr("taskcg.runs.run.benchmark", lambda *_: changed)
    assert tiny(benchmark="diverse").key != before


def test_a_changed_recipe_is_not_labelled_as_the_papers_experiment():
    assert (tiny().experiment, tiny(changes={"width": 32}).experiment) == ("paper", "custom")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "quick"}, "'tiny', 'fast', 'thorough' or 'paper'"),
        ({"benchmark": "divers"}, "Did you mean diverse"),
        ({"style": "step"}, "'direct' or 'steps'"),
        ({"seed": -1}, "greater than or equal to 0"),
        ({"sede": 1}, "unknown setting 'sede'. Did you mean seed"),
        ({"positions": "relativ"}, "unknown positions 'relativ'. Did you mean relative"),
        ({"split": "within_k"}, "k is missing"),
        ({"benchmark": "uniform.99"}, "modules = 99, but modules must be 1 to 61"),
        ({"positions": "rotary", "changes": {"width": 6}}, "must be even"),
        ({"split": WithinK}, "it must be a split"),
        ({"changes": {"width": 10**6}}, "the limit is 2,000,000,000"),
        ({"changes": {"layers": 10**5}}, "less than or equal to 1000"),
        ({"changes": {"steps": 10**400}}, "less than or equal to 1000000000"),
        ({"changes": {"widht": 8}}, "unknown setting 'widht'. Did you mean width"),
        ({"changes": {"width": 15}}, "not a multiple of heads"),
        ({"changes": {"steps": 0}}, "steps = 0"),
        ({"experiment": "=1+1"}, "experiment"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message) as caught:
        tiny(**settings)
    (line,) = caught.value._render_traceback_()  # all that a notebook shows
    assert line == f"InputError: {caught.value}"


@pytest.mark.parametrize("setting", ["batch", "examples", "test_examples", "per_task"])
def test_a_size_past_the_machines_memory_is_refused_before_training(tmp_path, setting):
    run = tiny(changes={setting: 10**12})
    for train in (taskcg.fit, lambda run: taskcg.sweep([run], tmp_path)):
        with pytest.raises(ValueError, match=r"needs about .* GB, .* the limit is .* GB"):
            train(run)


def test_the_limit_on_memory_is_the_one_that_dask_finds(monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 2e9)
    with pytest.raises(ValueError, match=r"100,739,072 weights; the limit is 2\.0 GB"):
        taskcg.fit(tiny(changes={"width": 2048, "layers": 2}), "cpu")


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"changes": {"optimiser": "adamw", "muon_rate": 0.1}}, "muon_rate"),
        ({"changes": {"optimiser": "adamw", "momentum": 0.5}}, "momentum"),
        ({"changes": {"schedule": "cosine", "falling": 0.5}}, "falling"),
        ({"changes": {"warmup": 20, "schedule": "cosine"}}, "schedule"),
        ({"changes": {"per_task": 2}}, "per_task"),
        ({"changes": {"stages": 0.5}}, "stages"),
        ({"changes": {"curriculum": 9}, "split": Random(k=2, n=2)}, "curriculum"),
    ],
)
def test_a_change_that_could_have_no_effect_is_refused(settings, name):
    with pytest.raises(ValueError, match=f"changing {name} would do nothing, since"):
        tiny(**settings)


def test_numpys_numbers_work_wherever_pythons_do():
    def run(whole, share):
        bench = taskcg.benchmark({"a": lambda s: s[1:], "b": lambda s: s[::-1]}, block=whole(8))
        split = taskcg.TwinFree(k=whole(2), slots=whole(3), threshold=share(0.5))
        changes = {"width": whole(8), "adamw_rate": share(0.25)}
        return tiny(benchmark=bench, split=split, seed=whole(1), changes=changes)

    keys = {
        run(*kinds).key for kinds in [(int, float), (np.int32, np.float32), (np.uint8, np.array)]
    }
    assert len(keys) == 1


def test_on_uniform_a_thorough_run_is_the_fast_run():
    fast, thorough = (tiny(profile=profile) for profile in ("fast", "thorough"))
    assert (thorough.name, thorough.key, thorough.recipe) == (fast.name, fast.key, fast.recipe)
    assert thorough.stored_settings == fast.stored_settings
    stored = taskcg.load_records(ROOT / "outputs", "thorough")
    kinds = {(r.run["benchmark"], r.run["profile"]) for r in stored}
    assert ("uniform", "fast") in kinds and ("diverse", "fast") not in kinds
    assert len({tiny(benchmark="diverse", profile=p).key for p in ("fast", "thorough")}) == 2


def test_uniform_takes_a_number_of_modules(scheduler, tmp_path):
    eight, six = (taskcg.benchmark("uniform", 3, modules=count) for count in (8, 6))
    assert len(eight.modules) == 8 and eight.steps(["f6"], "planet") == six.steps(["f6"], "planet")
    assert tiny(benchmark=six, seed=3).key == tiny(seed=3).key
    run = tiny(benchmark=eight, seed=3, split="within_k:k=2")
    taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    (record,) = taskcg.load_records(tmp_path, "tiny")
    assert (record.train_tasks, len(record.by_task()), record.modules[-1]) == (44, 12, "f8")


def test_a_changed_setting_is_a_column_with_every_runs_value(scheduler, tmp_path):
    runs = [tiny(changes={"layers": 1}), tiny(changes={"layers": 2}), tiny(changes={"steps": 9})]
    results = taskcg.sweep(runs, tmp_path, scheduler=scheduler.scheduler_address)
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("run").loc[results.run]
    for table in (results, summary):
        assert (list(table.layers), list(table.recipe_steps)) == ([1, 2, 1], [20, 20, 9])
    assert taskcg.load_record(tiny(), tmp_path).run["changes"] == {}  # so it counts for verdicts
    with pytest.raises(ValueError, match="differ in layers, recipe_steps would be averaged"):
        taskcg.plots.accuracy(results, "k")
    assert "averaged" not in taskcg.plots.accuracy(results[:2], "layers").get_suptitle()
    plt.close("all")


def test_a_record_gives_accuracy_by_the_length_of_a_task():
    split = taskcg.Custom(train=[("f1",)], test=[("f2",), ("f3",), ("f1", "id", "f2")])
    _, record = taskcg.fit(tiny(split=split, changes={"test_examples": 30}))
    made_up = record.evaluations[2].model_copy(update={"full": [1, 2, 6], "final": [10, 3, 7]})
    record = record.model_copy(update={"evaluations": {2: made_up}})
    assert record.by_length().to_numpy().tolist() == [[1, 2, 20, 0.4, 0.5], [2, 1, 10, 0.1, 1]]
