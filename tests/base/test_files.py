import shutil

from helpers import ROOT, tiny

import taskcg


def test_a_script_elsewhere_reads_the_checkouts_runs_and_writes_beside_itself(
    tmp_path, monkeypatch, scheduler, capsys
):
    stored, kit = tiny(profile="fast", split="within_k:k=3"), tmp_path / "checkout"
    (kit / "outputs" / "runs").mkdir(parents=True)
    shutil.copy(next(ROOT.glob(f"outputs/runs/*{stored.key}*")), kit / "outputs" / "runs")
    before = sorted(kit.rglob("*"))
    monkeypatch.setattr("taskcg.base.folders.KIT", kit)
    monkeypatch.chdir(tmp_path)
    taskcg.sweep([stored, tiny()], scheduler=scheduler.scheduler_address)
    assert "1 stored, 1 missing" in capsys.readouterr().out and sorted(kit.rglob("*")) == before
    assert [path.stem[-16:] for path in tmp_path.glob("outputs/runs/*")] == [tiny().key]
