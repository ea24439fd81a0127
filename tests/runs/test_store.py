import errno
import json
import os

import pandas as pd
import pytest
import torch
from helpers import ROOT, tiny

import taskcg
from taskcg.runs import recipes
from taskcg.runs.store import NewerFormatError, Store, checkpoint_bytes
from taskcg.sweeps.sweep import keep

RUN = tiny(split=taskcg.WithinK(k=2, slots=3))


@pytest.fixture(scope="module")
def trained():
    return taskcg.fit(RUN)


@pytest.fixture
def store(tmp_path, trained, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    store = Store(tmp_path / "outputs")
    store.save(trained[1], checkpoint_bytes(trained[0]))
    return store


def test_a_run_reads_back_whole(store, trained):
    assert taskcg.load_record(RUN, store.folder) == trained[1]
    loaded = taskcg.load_model(RUN, store.folder)
    torch.testing.assert_close(loaded.state_dict(), trained[0].state_dict(), rtol=0, atol=0)


def test_a_missing_run_is_not_filled_from_another_seed(store):
    with pytest.raises(FileNotFoundError, match="seed1-tiny is not stored"):
        taskcg.load_record(tiny(split=RUN.split, seed=1), store.folder)


@pytest.mark.parametrize("hard_links", [True, False])
def test_the_first_record_stays_with_its_checkpoint(store, trained, monkeypatch, hard_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "not supported")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    store.save(trained[1].model_copy(update={"device": "later"}), b"later")
    assert store.record(RUN) == trained[1] and store.model(RUN) is not None


def edited(**fields):
    return lambda text: json.dumps(json.loads(text) | fields).encode()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: b"",
        lambda text: b"\xff\x00\xfe",
        lambda text: b"[]",
        lambda text: text.replace(b'"full":[0', b'"full":[1', 1),
        edited(key="another"),
        edited(attempts=[]),
        edited(evaluations={}),
        edited(run={}),
    ],
)
def test_a_damaged_record_is_named_and_set_aside(store, damage):
    path = store.record_path(RUN)
    path.write_bytes(broken := damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=f"{RUN.name}.* is damaged"):
        assert store.record(RUN) is None
    assert [file.read_bytes() for file in store.folder.glob("damaged/*")] == [broken]


def test_a_record_that_an_editor_saved_again_still_opens(store, trained):
    path = store.record_path(RUN)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert store.record(RUN) == trained[1]


def test_a_record_from_a_later_release_is_left_alone(store):
    path = store.record_path(RUN)
    path.write_bytes(edited(format=99)(path.read_bytes()))
    with pytest.raises(NewerFormatError, match="upgrade taskcg"):
        store.record(RUN)
    assert path.exists()


def test_a_damaged_checkpoint_is_set_aside(store):
    store.checkpoint_path(RUN).write_bytes(store.checkpoint_path(RUN).read_bytes()[:-9])
    with pytest.warns(UserWarning, match="safetensors is damaged"):
        assert store.model(RUN) is None


def test_the_summary_lists_current_runs_and_outdated_ones_still_open(store, monkeypatch):
    store.summarise()
    summary = pd.read_csv(store.folder / "summary.csv")
    fixed = "run experiment profile benchmark style positions split k slots n seed eval_k seen full"
    assert " ".join(summary.columns).startswith(fixed + " final novel train_seconds device")
    assert list(summary.eval_k) == [1, 2, 3] and set(summary.split) == {"within_k"}
    monkeypatch.setitem(recipes.TABLE[1].settings, "steps", 21)
    store.summarise()
    assert pd.read_csv(store.folder / "summary.csv").empty
    assert len(taskcg.load_record(next(store.folder.glob("runs/*"))).by_task()) == 18


def test_a_run_that_meets_a_full_disk_is_kept_and_fetched_later(store, trained, monkeypatch):
    full, sync = Store(store.folder.with_name("full")), os.fsync

    def fail_in_that_folder(descriptor):
        if list(full.folder.rglob("*.part")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_in_that_folder)
        with (
            pytest.raises(OSError, match=r"cannot store runs in .*No space left"),
            pytest.warns(UserWarning, match="summary.csv is not up to date"),
        ):
            taskcg.sweep([RUN], full.folder)
        with pytest.raises(OSError, match=r"No space left.*the next sweep will fetch it"):
            keep(full, trained[1], checkpoint_bytes(trained[0]))
    assert not list(full.folder.glob("runs/*"))
    assert len(taskcg.sweep([RUN], full.folder)) == 3
    assert full.record(RUN) == trained[1] and full.model(RUN) is not None


def test_someone_elses_record_runs_no_code_and_writes_no_formula(tmp_path):
    trap = tmp_path / "trap.py"
    trap.write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    source = next(ROOT.glob("outputs/runs/uniform-direct-relative-shared_classes-n2-*"))
    data = json.loads(source.read_text())
    data["run"]["benchmark"], data["device"] = str(trap), "=1+1"
    data["recipe"] = tiny(benchmark="diverse", style="direct", profile="fast").recipe.model_dump()
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / source.name).write_text(json.dumps(data))
    Store(tmp_path).summarise()
    assert set(taskcg.verdicts(outputs=tmp_path)[0].verdict) == {"not tested"}
    with pytest.raises(LookupError):
        taskcg.score_forecast(outputs=tmp_path)
    assert ",'=1+1," in (tmp_path / "summary.csv").read_text()
    assert not (tmp_path / "sprung").exists()
