"""twinaudit stands alone."""

import subprocess
import sys


def test_an_audit_needs_neither_taskcg_nor_pytorch(tmp_path):
    (tmp_path / "train").write_text("walk and run")
    (tmp_path / "test").write_text("run after walk\njump")
    code = """import pkgutil, sys
sys.modules.update(taskcg=None, torch=None)
import twinaudit.cli
assert "pandas" not in sys.modules
for module in pkgutil.walk_packages(twinaudit.__path__, "twinaudit."):
    __import__(module.name)
sys.exit(twinaudit.cli.main())"""
    command = [sys.executable, "-c", code, "train", "test", "--benchmark", "scan"]
    assert "function of 50.0% of" in subprocess.check_output(command, cwd=tmp_path, text=True)
