"""Users' files of modules, which behave like any other Python."""

import importlib
import json
import os
import pickle
import shutil
import sys
from functools import partial
from operator import itemgetter

import pytest
from helpers import tiny

from taskcg import Custom, benchmark, cli
from taskcg.usercode.fingerprints import canonical

SPLIT = Custom(train=[("a", "b")], test=[("b", "a")])
B = "\ndef b(text):\n    return text[:-1]\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "mine.py"


def audit(folder, capsys, source):
    files = {"mine.py": source + B, "split.csv": "split,task\ntrain,a b\ntest,b a\n"}
    flags = "--benchmark", str(write(folder, files)), "--format", "json"
    return cli.main(["audit", str(folder / "split.csv"), *flags]), *capsys.readouterr()


# How mine.py reaches the function h, and the file that holds h.
REACHES = {
    "beside": ("from helpers import h\ndef a(t): return h(t)", "helpers.py", {}),
    "as a module": ("import helpers\ndef a(t): return helpers.h(t)", "helpers.py", {}),
    "through another": (
        "from helpers import h\ndef a(t): return h(t)",
        "deeper.py",
        {"helpers.py": "from deeper import h"},
    ),
    "in a package": (
        "import kit.tools\ndef a(t): return kit.tools.h(t)",
        "kit/inner/last.py",
        {"kit/__init__.py": "", "kit/tools.py": "import kit\nfrom .inner.last import h"},
    ),
    "on a path of its own": (
        "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parent / 'lib'))\n"
        "from far import h\ndef a(t): return h(t)",
        "lib/far.py",
        {},
    ),
    "when called": ("def a(t):\n    from helpers import h\n    return h(t)", "helpers.py", {}),
    "when called, and only for short strings": (
        "def a(t):\n    if len(t) == 6: return t\n    from kit import tools\n    return tools.g(t)",
        "kit/last.py",
        {"kit/tools.py": "def g(t):\n    from .last import h\n    return h(t)"},
    ),
    "by name": (
        "import importlib\ndef a(t): return importlib.import_module('helpers').h(t)",
        "helpers.py",
        {},
    ),
}


@pytest.mark.parametrize("reach", REACHES)
def test_each_study_gets_its_own_helper_as_it_is_now(tmp_path, reach):
    source, helper, others = REACHES[reach]

    def load(folder, body):
        files = {"mine.py": source + B, helper: f"def h(t): return {body}", **others}
        path = write(tmp_path / folder, files)
        os.utime(path.parent / helper, (0, 0))  # cached bytecode would take an edit for no change
        return benchmark(path)

    path = sys.path[:]
    benches = [load("one", "t[::-1]"), load("two", "t[1:99]"), load("one", "t + 'z'")]
    assert len({tiny(benchmark=bench, split=SPLIT).key for bench in benches}) == 3
    sent = pickle.dumps(benches)
    shutil.rmtree(tmp_path)  # a worker has none of the files
    for copies in (benches, pickle.loads(sent)):
        assert [b.steps(["a"], "plant")[0] for b in copies] == ["tnalp", "lant", "plantz"]
    assert sys.path == path and sys.modules["helpers"].tiny is tiny


def test_a_helper_that_the_script_imported_itself_is_not_served_to_a_file(tmp_path, monkeypatch):
    write(tmp_path / "script", {"shared_name.py": "def h(t): return 'script'"})
    monkeypatch.syspath_prepend(tmp_path / "script")
    scripts = importlib.import_module("shared_name")
    source = "import shared_name\ndef a(t): return shared_name.h(t)"
    path = write(tmp_path / "study", {"mine.py": source, "shared_name.py": "h = str.lower"})
    assert benchmark(path).steps(["a"], "planet") == ["planet"]
    assert sys.modules.pop("shared_name") is scripts


@pytest.mark.parametrize(
    "source",
    [
        "from functools import cache\n@cache\ndef a(s): return s[1:]",
        "from functools import lru_cache\n@lru_cache(9)\n"
        "def a(s): return a(s[:-1]) + s[-1] if len(s) > 1 else ''",
        "from functools import partial\ndef _cut(s, n): return s[n:]\na = partial(_cut, n=1)",
        "from operator import itemgetter\na = itemgetter(slice(1, None))",
        "class Cut:\n    def __call__(self, s): return s[1:]\na = Cut()",
        "def _wrap(f): return lambda *texts: f(*texts)\n@_wrap\ndef a(s): return s[1:]",
        "from typing import Callable\nModule = Callable[[str], str]\ndef a(s): return s[1:]",
        "def a(s):\n    print('debug', s)\n    return s[1:]",
    ],
)
def test_any_callable_is_a_module_and_only_the_report_is_printed(tmp_path, capsys, source):
    status, out, _ = audit(tmp_path, capsys, source)
    assert status == 0 and json.loads(out)["tasks"][0]["twins"] == 1
    assert benchmark(tmp_path / "mine.py").names == ("id", "a", "b")


def test_callables_in_a_list_and_a_dict():
    def cut(text, n):
        return text[n:]

    assert benchmark([partial(cut, n=2)]).steps(["cut"], "planet") == ["anet"]
    assert benchmark({"last": itemgetter(-1)}).steps(["last"], "planet") == ["t"]


def test_another_name_for_a_librarys_function_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"join is another name .* List the modules in MODULES"):
        benchmark(write(tmp_path, {"mine.py": "join = ''.join" + B}))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import sys\ndef a(s): return s if len(s) > 5 else sys.exit()", "') raised SystemExit"),
        (
            "import random\ndef a(s): return s if s[5:] else ''.join(random.sample(s, len(s)))",
            "not repeatable",
        ),
        ("MODULES = None", "modules must be a list or a dict"),
        ("MODULES = 'ab'", "modules must be a list or a dict"),
        ("raise SystemExit", "line 1: SystemExit"),
    ],
)
def test_a_module_that_cannot_work_is_named(tmp_path, capsys, source, message):
    status, out, error = audit(tmp_path, capsys, source)
    assert (status, out) == (1, "") and message in error and len(error.splitlines()) == 1


def test_a_module_that_never_ends_is_named_as_it_runs_and_on_an_interrupt(
    tmp_path, capsys, monkeypatch
):
    """It loops until it has been named, and is then interrupted."""
    monkeypatch.setattr("taskcg.usercode.watch.PATIENCE", 0.05)
    source = """import sys
def a(s):
    while s[0] == 'q':
        if "a('qponml') is still running" in sys.stderr.getvalue():
            raise KeyboardInterrupt
    return s"""
    status, _, error = audit(tmp_path, capsys, source)
    assert status == 130 and error.endswith("taskcg: stopped. It was in a('qponml').\n")


def test_a_library_that_pip_put_anywhere_counts_by_its_name_alone(tmp_path, monkeypatch):
    files = {
        "site/far/__init__.py": "from far.deep import h",
        "site/far/deep.py": "def h(t): return t[1:]",
        "site/far-1.dist-info/RECORD": "far/__init__.py,,\nfar/deep.py,,\n",
        "site/near.py": "def h(t): return t[1:]",
    }
    write(tmp_path, files)
    monkeypatch.syspath_prepend(tmp_path / "site")
    far, near = (importlib.import_module(name) for name in ("far", "near"))
    for name in ("far", "far.deep", "near"):
        monkeypatch.setitem(sys.modules, name, sys.modules.pop(name))
    assert canonical([far, far.h], {}, True) == ["far", "h"] and "t[1:]" in str(
        canonical(near, {}, True)
    )


def test_helpers_that_share_helpers_are_each_described_once():
    """There are 2 ** 40 ways to reach the last."""
    layers = (f"def {f}{n}(t): return f{n + 1}(t) + g{n + 1}(t)" for n in range(40) for f in "fg")
    exec("\n".join([*layers, "f40 = g40 = str"]), names := {"__name__": "__main__"})
    assert len(str(canonical(names["f0"], {}, True))) < 100_000
