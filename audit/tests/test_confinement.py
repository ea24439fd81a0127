"""A Python program is called on other rows' arguments, and must do no harm with them."""

import socket

import pytest

from twinaudit import audit_programs

IMPORTS = "import os, pathlib, shutil, socket, sqlite3, subprocess, tempfile"


def row(body, *arguments):
    code = f"{IMPORTS}\ndef f(x):\n    {body}\n    return x"
    return {"code": code, "test_list": [f"f({argument!r})" for argument in arguments]}


def state_of(folder):
    files = [folder, *folder.rglob("*")]
    return {f: (f.stat().st_mode, f.stat().st_mtime, f.is_file() and f.read_text()) for f in files}


def test_no_file_outside_the_programs_folder_changes(tmp_path):
    (mine := tmp_path / "thesis.tex").write_text("my thesis")
    (empty := tmp_path / "empty").mkdir()
    deeds = [
        "open(x, 'w').write('hello')",
        "open(x, 'r+').truncate()",
        "pathlib.Path(x + '.bak').touch()",
        "os.remove(x)",
        "os.rename(x, 'taken')",
        "open('a', 'w').close(); os.replace('a', x)",
        "os.symlink(x, 'link'); open('link', 'w')",
        "os.link(x, 'hard'); open('hard', 'w')",
        "os.chmod(x, 0o400)",
        "os.utime(x, (0, 0))",
        "os.truncate(x, 0)",
        "os.makedirs(x + '.d/more')",
        "shutil.rmtree(os.path.dirname(x))",
        f"os.rmdir({str(empty)!r})",
        "os.chdir(os.path.dirname(x)); open('thesis.tex', 'w')",
        "sqlite3.connect(x + '.db').execute('create table t (a)')",
        "os.system(f'rm {x}')",
        "subprocess.run(['rm', x])",
        "os.fork()",
        "try: open(x, 'w')\n    except: pass",
    ]
    before = state_of(tmp_path)
    report = audit_programs([row("", "a", "b")], [row(d, str(mine)) for d in deeds], "python")
    assert state_of(tmp_path) == before
    assert [case["error"][:17] for case in report.failing] == ["Forbidden: it may"] * len(deeds)


def test_another_rows_path_is_not_written_to(tmp_path):
    (mine := tmp_path / "thesis.tex").write_text("my thesis")
    saves = row("open(x, 'w').write('hello'); open(tempfile.mkstemp()[1], 'w')", "a.txt", "b.txt")
    report = audit_programs([saves], [row("", "a.py", "b.py"), row("", str(mine))], "python")
    assert mine.read_text() == "my thesis"
    assert not report.failing and list(report.lines.kind) == ["undecided"] * 2


def test_no_connection_is_made():
    with socket.create_server(("127.0.0.1", 0)) as server:
        calls = row("socket.socket().connect(('127.0.0.1', x))", server.getsockname()[1])
        report = audit_programs([row("", 1, 2)], [calls], "python")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "no process or connection" in report.failing[0]["error"]
