import copy
import errno
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers import ROOT, random_model, tiny

import taskcg
from taskcg.runs import recipes
from taskcg.runs.store import NewerFormatError, Store, checkpoint_bytes, saved_bytes
from taskcg.runs.summary import summarise

RUN = tiny(split=taskcg.WithinK(k=2, slots=3))


@pytest.fixture(scope="module")
def trained():
    return taskcg.fit(RUN)


@pytest.fixture
def store(tmp_path, trained):
    store = Store(tmp_path / "outputs")
    store.save(trained[1], checkpoint_bytes(*trained))
    return store


def test_a_run_reads_back_whole(store, trained):
    assert taskcg.load_record(RUN, store.folder) == trained[1]
    loaded = taskcg.load_model(RUN, store.folder)
    torch.testing.assert_close(loaded.state_dict(), trained[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "load",
    [
        lambda store: taskcg.load_record(RUN, store.folder),
        lambda store: taskcg.load_record(store.record_path(RUN)),
        lambda store: taskcg.load_records(store.folder, "tiny")[0],
    ],
)
def test_editing_a_loaded_record_does_not_reach_the_next_reader(store, trained, load):
    load(store).run["split"].clear()
    assert load(store) == trained[1]


def test_a_record_is_read_anew_when_its_file_changes(store, trained):
    assert store.record(RUN) == trained[1]
    later = trained[1].model_copy(update={"device": "later"})
    store.record_path(RUN).write_text(later.model_dump_json())
    assert store.record(RUN) == later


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
    assert store.record(RUN) == trained[1] and store.model(RUN, trained[1]) is not None


def replaced(old, new):
    return lambda text: text.replace(old, new, 1)


def edited(**fields):
    return lambda text: json.dumps(json.loads(text) | fields).encode()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: b"",
        lambda text: b"\xff\x00\xfe",
        lambda text: b"[]",
        edited(key="another"),
        edited(attempts=[]),
        edited(evaluations={}),
        edited(run={}),
        replaced(b'"seed":0', b'"seed":5'),
        replaced(b'"benchmark":"uniform"', b'"benchmark":["uniform"]'),
        replaced(b'"kind":"within_k"', b'"kind":"within_k","n":"x"'),
        replaced(b'"steps":20,"seen":0.0', b'"steps":20,"seen":7.0'),
    ],
)
def test_a_damaged_record_is_named_and_set_aside(store, damage):
    path = store.record_path(RUN)
    path.write_bytes(broken := damage(path.read_bytes()))
    other = next(ROOT.glob("tests/format_1/runs/mine-*"))
    shutil.copy(other, path.parent)
    with pytest.warns(UserWarning, match=f"{RUN.name}.* is damaged"):
        assert taskcg.load_records(store.folder, "tiny") == [taskcg.load_record(other)]
    assert [file.read_bytes() for file in store.folder.glob("damaged/*")] == [broken]


def test_a_record_with_another_recipe_is_not_served_for_its_key(store):
    path = store.record_path(RUN)
    path.write_bytes(path.read_bytes().replace(b'"batch":16', b'"batch":17'))
    with pytest.warns(UserWarning, match="recipe is not that of its key"):
        assert store.record(RUN) is None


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


def as_first_released(model):
    about = {"format": 1, "shape": asdict(model.config)}
    weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    return safetensors.torch.save(weights, metadata={"taskcg": json.dumps(about)})


def weights_file(model, run):
    return saved_bytes(run.key, model.state_dict(), {"shape": asdict(run.shape)})


def with_a_nan(model):
    model = copy.deepcopy(model)
    model.norm.weight.data[0] = float("nan")
    return model


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda model: weights_file(model, RUN)[:-9], "SafetensorError"),
        (lambda model: weights_file(model, RUN)[:-4] + bytes(4), "checksum"),
        (lambda model: weights_file(model, tiny(split=RUN.split, seed=1)), "belongs to"),
        (lambda model: weights_file(with_a_nan(model), RUN), "not finite"),
        (lambda model: as_first_released(with_a_nan(model)), "not finite"),
        (lambda model: as_first_released(random_model("relative")), "another shape"),
    ],
)
def test_a_checkpoint_that_is_not_its_runs_is_set_aside(store, trained, content, cause):
    store.checkpoint_path(RUN).write_bytes(content(trained[0]))
    with pytest.warns(UserWarning, match=f"safetensors is damaged .*{cause}"):
        assert store.model(RUN, trained[1]) is None


@pytest.mark.parametrize("read", [taskcg.load_records, taskcg.verdicts])
def test_a_mistyped_profile_or_folder_is_named(store, read):
    with pytest.raises(ValueError, match=r"unknown profile 'Fast'. Did you mean fast"):
        read(outputs=store.folder, profile="Fast")
    with pytest.raises(ValueError, match=r"no run is stored in .*outptus"):
        read(outputs=store.folder.with_name("outptus"))
    assert not store.folder.with_name("outptus").exists()


def test_the_summary_lists_current_runs_and_outdated_ones_still_open(store, monkeypatch):
    summarise(store, afresh=True)
    summary = pd.read_csv(store.folder / "summary.csv")
    fixed = "run experiment profile benchmark style positions split k slots n seed eval_k seen full"
    assert " ".join(summary.columns).startswith(fixed + " final novel train_seconds device")
    assert list(summary.eval_k) == [1, 2, 3] and set(summary.split) == {"within_k"}
    monkeypatch.setitem(recipes.TABLE[1].settings, "steps", 21)
    summarise(store, afresh=True)
    assert pd.read_csv(store.folder / "summary.csv").empty
    assert len(taskcg.load_record(next(store.folder.glob("runs/*"))).by_task()) == 18


def test_a_full_disk_stops_a_sweep_before_training_and_leaves_stored_runs_readable(
    store, scheduler, monkeypatch, capsys
):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.warns(UserWarning, match=r"summary\.csv is not up to date"):
        with pytest.raises(OSError, match=r"cannot store runs in .*No space left"):
            taskcg.sweep([tiny()], store.folder, scheduler=scheduler.scheduler_address)
        assert len(taskcg.sweep([RUN], store.folder)) == 3
    assert taskcg.load_model(RUN, store.folder).config == RUN.shape
    assert "Estimate" not in capsys.readouterr().out


def test_a_sweep_reads_other_records_only_if_the_summary_is_behind(store, monkeypatch):
    other = Path(shutil.copy(next(ROOT.glob("tests/format_1/runs/mine-*")), store.folder / "runs"))
    os.utime(other.parent, (0, 0))  # a clock may not have ticked between the copy and the summary
    taskcg.sweep([RUN], store.folder)
    assert "mine" in (store.folder / "summary.csv").read_text()
    with monkeypatch.context() as patch:
        patch.setattr("taskcg.runs.summary.rows_of", lambda *_: pytest.fail("it was up to date"))
        taskcg.sweep([RUN], store.folder)
    other.unlink()
    taskcg.sweep([RUN], store.folder)
    assert "mine" not in (store.folder / "summary.csv").read_text()


def test_someone_elses_record_runs_no_code_and_writes_no_formula(tmp_path, monkeypatch):
    trap = tmp_path / "trap.py"
    trap.write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    source = next(ROOT.glob("outputs/runs/rearrangements-direct-*"))
    text = source.read_text().replace("rearrangements", trap.name)
    data = json.loads(text) | {"device": "=1+1"}
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / f"{data['name']}-{data['key']}.json").write_text(json.dumps(data))
    monkeypatch.chdir(tmp_path)
    summarise(Store(tmp_path), afresh=True)
    with pytest.raises(ValueError, match="no fast run to judge"):
        taskcg.verdicts("fast", outputs=tmp_path)
    assert taskcg.score_forecast(outputs=tmp_path)[0].empty
    assert ",'=1+1," in (tmp_path / "summary.csv").read_text()
    assert not (tmp_path / "sprung").exists()


def test_a_dry_run_stays_out_of_the_projects_own_summary(store, monkeypatch):
    shutil.copy(next(ROOT.glob("outputs/runs/*-fast-*")), store.folder / "runs")

    def profiles():
        summarise(store, afresh=True)
        return set(pd.read_csv(store.folder / "summary.csv").profile)

    assert profiles() == {"fast", "tiny"}
    monkeypatch.setattr("taskcg.base.folders.project_folder", lambda: store.folder.parent)
    assert profiles() == {"fast"}
