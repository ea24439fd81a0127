"""A run that is stopped goes on from its saved state."""

import errno
import os

import pytest
import torch
from helpers import tiny

import taskcg
from taskcg.runs.store import Store
from taskcg.sweeps import progress
from taskcg.training.fitting import train_together

CPU = torch.device("cpu")


def results(record):
    return record.curve, record.evaluations, [(a.steps, a.seen) for a in record.attempts]


@pytest.mark.parametrize(
    ("changes", "members"),
    [
        ({"steps": 7, "retries": 1, "batch": 2000, "curriculum": 4, "mixed_precision": True}, 1),
        ({"steps": 12, "examples": 40, "optimiser": "adamw", "schedule": "cosine"}, 1),
        ({"steps": 12, "loss": "expected"}, 2),
    ],
)
def test_pausing_after_every_step_changes_nothing(tmp_path, changes, members):
    runs, store = [tiny(seed=seed, changes=changes) for seed in range(members)], Store(tmp_path)
    pauses = 0
    while True:
        outcomes = train_together(runs, CPU, states=[*map(store.state, runs)], seconds=-1)
        if not isinstance(outcomes[0], bytes):
            break
        pauses += 1
        for run, state in zip(runs, outcomes, strict=True):
            store.save_state(run, state)
    for (model, record), (whole, expected) in zip(outcomes, train_together(runs, CPU), strict=True):
        assert pauses == sum(attempt.steps for attempt in expected.attempts) - 1
        assert results(record) == results(expected)
        torch.testing.assert_close(model.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_stopped_sweep_goes_on_and_ends_with_the_same_scores(
    scheduler, tmp_path, monkeypatch, capsys
):
    run, store = tiny(changes={"steps": 3000}), Store(tmp_path)

    def interrupt(*_):
        if store.state_path(run).exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("taskcg.sweeps.sweep.SAVE_SECONDS", 0.2)
        patch.setattr("taskcg.sweeps.progress.Progress.tick", interrupt)
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    step, taken = store.state(run)[1]["step"], []
    with monkeypatch.context() as patch:
        patch.setattr(
            "taskcg.training.optimiser.rate_factor",
            lambda recipe, step, real=taskcg.training.optimiser.rate_factor: (
                taken.append(step) or real(recipe, step)
            ),
        )
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    assert f"goes on from step {step}." in capsys.readouterr().out
    assert taken[-(3000 - step) :] == list(range(step + 1, 3001)) and 1 not in taken
    assert results(store.record(run)) == results(taskcg.fit(run, "cpu")[1])
    assert not store.state_path(run).exists()


@pytest.mark.parametrize("damage", ["cut short", "one bit", "another run's"])
def test_a_damaged_state_means_a_fresh_start_and_a_warning(scheduler, tmp_path, damage):
    run, store = tiny(), Store(tmp_path)
    (state,) = train_together([tiny(seed=damage == "another run's")], CPU, seconds=-1)
    forms = {"cut short": state[:-9], "one bit": state[:-4] + bytes([state[-4] ^ 1]) + state[-3:]}
    store.save_state(run, forms.get(damage, state))
    with pytest.warns(UserWarning, match="safetensors is damaged"):
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    assert results(store.record(run)) == results(taskcg.fit(run, "cpu")[1])


def test_a_full_disk_names_the_run_and_leaves_its_last_state(tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    run, store = tiny(), Store(tmp_path)
    store.save_state(run, train_together([run], CPU, seconds=-1)[0])
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=f"cannot save the state of {run.name} in .*No space left"):
        store.save_state(run, b"a later one")
    assert store.state(run)[1]["step"] == 1


def test_the_time_left_counts_no_steps_from_before(monkeypatch):
    """A run goes on from 80%, and takes 100 s to reach 90%, just as was guessed."""
    run, clock = tiny(changes={"steps": 10**7}), iter([0, 100])
    whole, rest = (progress.estimate([run], 1, False, {run.key: done}) for done in (0, 0.8))
    assert rest / whole == pytest.approx(0.2, abs=0.02)
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        sweep = progress.Progress([run], 200, {run.key: 0.8})
        sweep.advance(run.key, 0.9)
        left = sweep.seconds_left()
    assert left == pytest.approx(100)
