"""Programs that end their process, or start others."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from twinaudit import audit_programs


@pytest.mark.parametrize("isolated", [False, True])
def test_each_program_that_ends_its_process_costs_its_own_line(isolated):
    language = {"INPUTS": [1, 2], "INTERPRETER": lambda p, x: eval(p), "ISOLATED": isolated}
    test = [f"os._exit({n % 3}) + {n}" if n % 2 else f"x + {n} * 0" for n in range(160)]
    assert list(audit_programs(["x"], test, language).lines.kind) == ["twin", "undecided"] * 80


def assert_ends(pid):
    """A process that nobody has waited for yet is a zombie, and runs no more."""
    try:
        process = psutil.Process(pid)
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        process.kill()
        pytest.fail(f"process {pid} still ran")
    except psutil.NoSuchProcess:
        pass


@pytest.mark.parametrize("how", [{}, {"start_new_session": True}, {"env": {}}])
@pytest.mark.parametrize("crashes", [False, True])
def test_nothing_that_a_program_started_outlives_the_audit(tmp_path, how, crashes):
    def interpreter(program, x):
        if program == "starts":
            with (tmp_path / "pids").open("a") as file:
                print(subprocess.Popen(["/bin/sleep", "600"], **how).pid, file=file)
        return os._exit(1) if crashes and program == "starts" else x

    audit_programs(["x"], ["starts", "x"], {"INPUTS": [1, 2], "INTERPRETER": interpreter})
    pids = (tmp_path / "pids").read_text().split()
    assert pids
    for pid in pids:
        assert_ends(int(pid))


def test_nor_if_the_audit_is_killed():
    code = """import subprocess, twinaudit
run = lambda program, x: subprocess.run(["sh", "-c", "echo $$; exec sleep 600"])
twinaudit.audit_programs(["a"], ["b"], {"INPUTS": [1], "INTERPRETER": run, "SECONDS": 99})"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as audit:
        pid = int(audit.stderr.readline())
        audit.kill()
    assert_ends(pid)
