"""Sweeps on real Dask clusters, and what they do when things go wrong."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest
import torch
from distributed import Client
from helpers import tiny

import taskcg
from taskcg.runs.store import Store
from taskcg.sweeps.progress import Meter

ENDLESS = 10**7
# A script with no main guard, as people write them, whose modules use a cached helper. One of its
# runs is short, and the other would never end.
SCRIPT = f"""
import functools, sys, taskcg
table = functools.cache(lambda: str.maketrans("ab", "ba"))
mine = taskcg.benchmark(dict(a=lambda s: s.translate(table()), b=lambda s: s[1:]))
runs = [
    taskcg.Run(benchmark=mine, split=taskcg.WithinK(k=2), style="steps", positions="relative",
               profile="tiny", seed=seed, changes=dict(steps=steps))
    for seed, steps in enumerate([20, {ENDLESS}])
]
try:
    taskcg.sweep(runs, sys.argv[1], device="cpu", workers=2)
except KeyboardInterrupt:  # stay alive, as a notebook's kernel does
    print("interrupted", flush=True)
    input()
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def workers_of(caller):
    children = filter(alive, caller.children(recursive=True))
    return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


def read_until(caller, text):
    assert any(text in line for line in caller.stdout), f"the sweep never printed {text}"


@pytest.fixture
def caller(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    process = psutil.Popen(
        [sys.executable, tmp_path / "script.py", tmp_path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    yield process
    if alive(process):
        process.kill()


def test_a_failing_run_fails_the_sweep_once_the_others_are_stored(tmp_path, capsys, scheduler):
    good, bad = [tiny(seed=0), tiny(seed=1)], tiny(seed=2, changes={"adamw_rate": 1e30})
    with pytest.raises(RuntimeError, match=f"1 of 3 runs failed.*\n  {bad.name}.*diverged"):
        taskcg.sweep([bad, *good, good[0]], tmp_path, "cpu", scheduler.scheduler_address)
    printed = capsys.readouterr().out
    assert "3 runs: 0 stored, 3 missing.\nEstimate:" in printed and " left" in printed
    assert taskcg.load_record(good[1], tmp_path).curve == taskcg.fit(good[1], "cpu")[1].curve
    assert list(taskcg.sweep(good, tmp_path).run) == [run.key for run in good]
    assert "2 runs: 2 stored, 0 missing." in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_caller_stops_the_workers_and_keeps_finished_runs(caller, tmp_path, stop):
    read_until(caller, "[1/2]")
    workers = workers_of(caller)
    caller.send_signal(stop)
    if stop == signal.SIGINT:
        read_until(caller, "interrupted")
    wait_for(lambda: not any(map(alive, workers)))
    assert len(workers) == 2 and alive(caller) == (stop == signal.SIGINT)
    assert [record.run["seed"] for record in Store(tmp_path).records()] == [0]


def test_a_killed_worker_costs_no_run_and_none_outlives_the_sweep(tmp_path, monkeypatch):
    def tick(meter, workers):
        """The first run has just been sent."""
        if not killed:
            killed.extend(workers_of(psutil.Process()))
            killed[0].kill()

    killed = []
    monkeypatch.setattr(Meter, "tick", tick)
    taskcg.sweep([tiny(seed=0), tiny(seed=1)], tmp_path, "cpu", workers=1)
    assert len(killed) == 1 and len(Store(tmp_path).records()) == 2
    assert not workers_of(psutil.Process())


def test_two_sweeps_share_a_folder(scheduler, tmp_path):
    def sweep(count):
        runs = [tiny(seed=seed) for seed in range(count)]
        return len(taskcg.sweep(runs, tmp_path, scheduler=scheduler.scheduler_address))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(sweep, (6, 8))) == [6, 8]
    assert sorted(pd.read_csv(tmp_path / "summary.csv").seed) == list(range(8))
    assert len(list(tmp_path.glob("runs/*"))) == len(list(tmp_path.glob("checkpoints/*"))) == 8


def test_what_is_damaged_or_absent_trains_again_on_a_given_scheduler(scheduler, tmp_path, capsys):
    run, store, address = tiny(), Store(tmp_path), scheduler.scheduler_address
    taskcg.sweep([run], tmp_path, scheduler=address)
    curve, weights = store.record(run).curve, store.model(run, store.record(run)).state_dict()
    store.record_path(run).write_text("{")
    with pytest.warns(UserWarning, match="damaged"):
        taskcg.sweep([run], tmp_path, scheduler=address)
    store.checkpoint_path(run).unlink()
    model = taskcg.load_model(run, tmp_path, scheduler=address)
    assert "has no checkpoint" in capsys.readouterr().out and store.record(run).curve == curve
    torch.testing.assert_close(model.state_dict(), weights)


def test_a_retrained_model_is_not_passed_off_with_another_models_scores(scheduler, tmp_path):
    run, store = tiny(), Store(tmp_path)
    record = taskcg.fit(run)[1]
    lucky = record.attempts[0].model_copy(update={"seen": record.seen + 0.03})
    store.save(record := record.model_copy(update={"attempts": [lucky]}), b"")
    store.checkpoint_path(run).unlink()
    for _ in range(2):
        with pytest.raises(ValueError, match=r"differs by 0\.03 .* taskcg\.fit gives"):
            taskcg.load_model(run, tmp_path, scheduler=scheduler.scheduler_address)
    assert store.record(run) == record and store.model(run, store.record(run)) is None
    assert taskcg.load_model(run, tmp_path / "retrained").config == run.shape


def test_an_interrupt_frees_the_workers_of_a_given_scheduler(scheduler, tmp_path, monkeypatch):
    (worker,) = scheduler.workers.values()

    def interrupt(meter, workers):
        if worker.state.executing_count == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr("taskcg.sweeps.progress.Meter.tick", interrupt)
    with pytest.raises(KeyboardInterrupt):
        taskcg.sweep(
            [tiny(changes={"steps": ENDLESS})], tmp_path, None, scheduler.scheduler_address
        )
    wait_for(lambda: worker.state.executing_count == 0)


def test_workers_started_by_hand_give_local_numbers_though_one_is_killed(tmp_path, monkeypatch):
    def dask(folder, *arguments):
        (tmp_path / folder).mkdir()
        flags = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *flags]
        process = stack.enter_context(psutil.Popen(command, cwd=tmp_path / folder))
        stack.callback(lambda: alive(process) and process.kill())
        return process

    def advance(meter, run, share):
        """Kill a worker once both runs have come back half done, and so have been sent again."""
        training.update([run] if share else [])
        if len(training) == 2 and alive(workers[0]):
            workers[0].kill()

    bench = taskcg.benchmark({"flip": lambda s: s[::-1], "chop": lambda s: s[1:]})
    runs = [tiny(benchmark=bench, seed=seed, changes={"steps": 400}) for seed in range(2)]
    file, training = tmp_path / "scheduler.json", set()
    monkeypatch.setattr(Meter, "advance", advance)
    monkeypatch.setattr("taskcg.sweeps.dispatch.SAVE_SECONDS", 0.1)
    with ExitStack() as stack:
        dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [dask(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in "ab"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        taskcg.sweep(runs, tmp_path / "outputs", "cpu", address)
        assert [*map(alive, workers)] == [False, True]
    for run in runs:
        remote, local = taskcg.load_record(run, tmp_path / "outputs"), taskcg.fit(run, "cpu")[1]
        assert (remote.curve, remote.evaluations) == (local.curve, local.evaluations)


def test_a_dead_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("taskcg.sweeps.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at '{address}'"):
            taskcg.sweep([tiny()], tmp_path, scheduler=address)


@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "choose from auto, cpu"), ("cuda:99", "can use 0 GPUs")]
)
def test_a_device_that_is_not_there_is_named(scheduler, tmp_path, device, message):
    for address in (None, scheduler.scheduler_address):
        with pytest.raises(ValueError, match=message):
            taskcg.sweep([tiny()], tmp_path, device, address)
    assert not list(tmp_path.iterdir())
