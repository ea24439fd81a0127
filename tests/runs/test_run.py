import dataclasses

import numpy as np
import pytest
from helpers import tiny

import taskcg
from taskcg import Random, SharedClasses, Systematic, WithinK
from taskcg.runs.recipes import Recipe
from taskcg.tasks import modules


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
    monkeypatch.setattr("taskcg.runs.run.benchmark", lambda name, seed: changed)
    assert tiny(benchmark="diverse").key != before


def test_a_changed_recipe_is_not_labelled_as_the_papers_experiment():
    assert (tiny().experiment, tiny(changes={"width": 32}).experiment) == ("paper", "custom")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "quick"}, "'tiny', 'fast' or 'paper'"),
        ({"benchmark": "divers"}, "choose from uniform, diverse"),
        ({"style": "step"}, "'direct' or 'steps'"),
        ({"seed": -1}, "greater than or equal to 0"),
        ({"sede": 1}, "sede"),
        ({"changes": {"widht": 8}}, "no ..widht..; it has width"),
        ({"changes": {"width": 15}}, "not a multiple of heads"),
        ({"changes": {"steps": 0}}, "steps = 0"),
        ({"experiment": "=1+1"}, "experiment"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        tiny(**settings)
