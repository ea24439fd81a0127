"""A Python program is called on other rows' arguments, and must do no harm with them."""

import ctypes
import socket
import sys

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
        "os.fchmod(os.open(x, os.O_RDONLY), 0o400)",
        "os.symlink('a', x + '.link')",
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
    assert [case["error"][:15] for case in report.failing] == ["Stopped: it may"] * len(deeds)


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
    assert "socket.connect" in report.failing[0]["error"]


@pytest.mark.skipif(
    sys.platform != "linux" or ctypes.CDLL(None).syscall(444, None, 0, 1) < 1,
    reason="the kernel has no Landlock",
)
def test_a_compiled_library_changes_nothing_either(tmp_path):
    (mine := tmp_path / "thesis.tex").write_text("my thesis")
    deeds = [
        "import pyarrow; pyarrow.OSFile(x, 'w').close()",
        "sqlite3.connect(':memory:').execute('vacuum into ?', [x + '.db'])",
        "os.mkfifo(x + '.pipe')",
        "os.remove('thesis.tex', dir_fd=os.open(os.path.dirname(x), os.O_RDONLY))",
    ]
    before = state_of(tmp_path)
    report = audit_programs([row("", "a", "b")], [row(d, str(mine)) for d in deeds], "python")
    assert state_of(tmp_path) == before and len(report.failing) == len(deeds)


def test_a_program_may_do_as_it_likes_in_its_own_folder():
    tidy = (
        "os.makedirs('a/b'); open('a/b/c', 'w').close(); os.rename('a/b/c', 'a/d'); "
        "shutil.rmtree('a'); tempfile.TemporaryFile().close(); print(x, file=open(os.devnull, 'w'))"
    )
    report = audit_programs([row("", 1, 2)], [row(tidy, 3, 4)], "python")
    assert report.counts["twin"] == 1 and not report.failing
