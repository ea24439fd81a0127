"""A run that is stopped goes on from its saved state."""

import errno
import os

import pytest
import torch
from helpers import finished, one_step, tiny

import taskcg
from taskcg import Prompts, train
from taskcg.runs.store import Store
from taskcg.sweeps import progress

CPU = torch.device("cpu")


def results(record):
    return record.curve, record.evaluations, [(a.steps, a.seen) for a in record.attempts]


def pause(store, run):
    """Train on from the run's state for one step. Returns the model and record if that ends it."""
    if not (state := one_step(run, saved=store.state(run))):
        return finished(run, saved=store.state(run))
    store.write(store.state_path(run), state)


@pytest.mark.parametrize(
    "run",
    [
        tiny(changes={"steps": 7, "retries": 1, "batch": 2800, "curriculum": 4}),
        tiny(changes={"steps": 12, "examples": 40, "optimiser": "adamw", "schedule": "cosine"}),
        tiny(split="mixed_k:k=3", changes={"steps": 9, "mixed_precision": True}),
    ],
)
def test_pausing_after_every_step_changes_nothing(tmp_path, run):
    pauses, (whole, expected) = 0, finished(run)
    while not (outcome := pause(Store(tmp_path), run)):
        pauses += 1
    assert pauses == sum(attempt.steps - 1 for attempt in expected.attempts)
    assert results(outcome[1]) == results(expected)
    torch.testing.assert_close(outcome[0].state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_going_on_makes_no_earlier_examples_again(tmp_path, monkeypatch):
    run, store, rounds = tiny(changes={"steps": 40}), Store(tmp_path), []
    monkeypatch.setattr(train, "ROUND", 32)  # two batches to a round
    for _ in range(30):
        pause(store, run)
    real = Prompts.draw
    monkeypatch.setattr(
        Prompts, "draw", lambda *given: rounds.append(len(given[1])) or real(*given)
    )
    pause(store, run)
    assert store.state(run)[1]["step"] == 31 and rounds == [
        32,
        64,
        32,
        32,
    ]  # `seen`, the test, and two rounds


def test_a_stopped_sweep_goes_on_and_ends_with_the_same_scores(
    scheduler, tmp_path, monkeypatch, capsys
):
    run, store = tiny(changes={"steps": 600}), Store(tmp_path)

    def interrupt(*_):
        if store.state_path(run).exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("taskcg.sweeps.dispatch.SAVE_SECONDS", 0.05)
        patch.setattr("taskcg.sweeps.progress.Meter.tick", interrupt)
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    step, taken = store.state(run)[1]["step"], []
    with monkeypatch.context() as patch:
        patch.setattr(
            "taskcg.train.rate_factor",
            lambda recipe, step, real=taskcg.train.rate_factor: (
                taken.append(step) or real(recipe, step)
            ),
        )
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    assert f"goes on from step {step}." in capsys.readouterr().out
    assert taken[-(600 - step) :] == list(range(step + 1, 601)) and 1 not in taken
    assert results(store.record(run)) == results(taskcg.fit(run, "cpu")[1])
    assert not store.state_path(run).exists()


@pytest.mark.parametrize("damage", ["cut short", "one bit", "another run's"])
def test_a_damaged_state_means_a_fresh_start_and_a_warning(scheduler, tmp_path, damage):
    run, store = tiny(), Store(tmp_path)
    state = one_step(tiny(seed=damage == "another run's"))
    forms = {"cut short": state[:-9], "one bit": state[:-4] + bytes([state[-4] ^ 1]) + state[-3:]}
    store.write(store.state_path(run), forms.get(damage, state))
    with pytest.warns(UserWarning, match="safetensors is damaged"):
        taskcg.sweep([run], tmp_path, scheduler=scheduler.scheduler_address)
    assert results(store.record(run)) == results(taskcg.fit(run, "cpu")[1])


def test_a_full_disk_is_named_and_leaves_its_last_state(tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    run, store = tiny(), Store(tmp_path)
    pause(store, run)
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"cannot store runs in .*No space left"):
        pause(store, run)
    assert store.state(run)[1]["step"] == 1


def test_the_time_left_counts_no_steps_from_before(monkeypatch, capsys):
    """A run goes on from 80%, and takes ten minutes to reach 85%."""
    run, clock = tiny(), iter([0, 600])
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        tally = progress.Meter({run: 0.8})
        tally.advance(run, 0.85)
        tally.say("training")
    assert capsys.readouterr().out == "[0/1] training; about 30 min left\n"
