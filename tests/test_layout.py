"""The shape of the package, as docs/architecture.md describes it."""

import ast
import re
import subprocess
import sys

import pytest
from helpers import CASES, NOTEBOOKS, ROOT

EXAMPLE = str(ROOT / "examples" / "arithmetic")
PACKAGE = ROOT / "taskcg"
CORE = "settings seeding batched modules prompts samplers measures model train evaluate".split()  # noqa: SIM905
FOLDERS = "stats base usercode splits runs training claims plots sweeps audits notebook".split()  # noqa: SIM905
LAYERS = [*CORE, *FOLDERS, "cli"]


def layers_imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, inside = f"{prefix}{alias.name}".partition(".")
                if package == "taskcg":
                    yield inside.partition(".")[0]


def test_imports_point_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert set(layers_imported_by(path)) <= set(LAYERS[: LAYERS.index(own) + 1]), path


def test_the_core_is_short_and_imports_from_no_folder():
    files = [path for path in PACKAGE.glob("*.py") if path.stem not in ("__init__", "cli")]
    assert {layer for path in files for layer in layers_imported_by(path)} <= set(CORE)
    assert sum(len(path.read_bytes().splitlines()) for path in files) <= 1400


def test_no_notebook_imports_from_a_folder():
    for path in NOTEBOOKS:
        assert not re.findall(rf"(?:from|import) taskcg\.({'|'.join(FOLDERS)})\b", path.read_text())


def test_a_folder_has_at_most_ten_files_and_says_its_job():
    for folder in {path.parent for path in PACKAGE.rglob("*.py")} - {PACKAGE}:
        assert sum(path.is_file() for path in folder.iterdir()) <= 10, folder
        assert ast.get_docstring(ast.parse((folder / "__init__.py").read_bytes())), folder


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"torch", "numpy", "pandas", "pydantic"}),
        (["audit", CASES / "split_k3.csv"], {"dask", "distributed", "sklearn"}),
        (
            ["audit", *[EXAMPLE + "_test.csv"] * 2, "--benchmark", EXAMPLE + ".py"],
            {"dask", "distributed", "torch", "matplotlib"},
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, spared):
    code = "import sys; from taskcg.cli import main; sys.exit(main())"
    command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "taskcg.cli" in imported and not imported & spared
