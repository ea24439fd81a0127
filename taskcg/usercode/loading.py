"""Running a user's Python file, and copying its functions, apart from every other such file.

Python remembers an import by its name alone, so two studies that each have a `helpers.py` would
share the first one. Here each file gets its own imports, read afresh from their source.
"""

import ast
import functools
import io
import runpy
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from taskcg.usercode.watch import cause_of, watched
from twinaudit.errors import InputError

RUN_NAME = "<your file>"
NEVER_OWN = ("taskcg", "twinaudit", "__main__", "__mp_main__", RUN_NAME)
INSTALLED = [Path(sysconfig.get_path(part)) for part in ("stdlib", "purelib", "platlib")]
NOT_OWN = set[str]()  # looking at thousands of modules for every call would take milliseconds
LOCK = threading.RLock()  # there is one `sys.modules` for all threads


@functools.cache
def put_there_by_pip(folder: Path) -> set[Path]:
    """As by `pip install --target`. An editable package has no such record of its source."""
    packages = (found for found in distributions(path=[str(folder)]) if found.read_text("RECORD"))
    return {Path(file.locate()) for found in packages for file in found.files or ()}


def is_own(name: str, file: str | None) -> bool:
    """Whether a module is a user's loose file or folder, which a worker could not import."""
    if not file or name.partition(".")[0] in NEVER_OWN:
        return False
    path = Path(file)
    loose = "-packages" not in file and not any(map(path.is_relative_to, INSTALLED))
    if not (loose and (path.suffix == ".py" or path.is_dir())):
        return False
    return not any(path in put_there_by_pip(up) for up in path.parents[: name.count(".") + 2])


def place_of(spec: ModuleSpec | None) -> str | None:
    with suppress(AttributeError, KeyError, TypeError):
        return spec.origin or next(iter(spec.submodule_search_locations), None)  # type: ignore[union-attr, arg-type]
    return None


def take_own_modules() -> dict[str, ModuleType]:
    """Remove users' modules from `sys.modules`, and return them."""
    own = {}
    for name in sys.modules.copy().keys() - NOT_OWN:
        spec = getattr(sys.modules.get(name), "__dict__", {}).get("__spec__")
        if is_own(name, place_of(spec)):
            own[name] = sys.modules.pop(name)
        elif spec:
            NOT_OWN.add(name)
    return own


class Imports:
    """What one file imports from around it. It keeps their source, and so travels to a worker."""

    def __init__(self, folders: list[str], sources: dict[str, tuple[str, bytes]]) -> None:
        self.folders, self.sources, self.modules = folders, sources, dict[str, ModuleType]()
        self.home = folders[0]  # the file's own folder

    def __reduce__(self) -> tuple[Any, ...]:
        return Imports, (self.folders, self.sources)

    def texts(self) -> list[tuple[str, bytes]]:
        return sorted((name, source) for name, (_, source) in self.sources.items())

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this block, `import` finds this file's modules and no other file's."""
        with LOCK:
            others, path = take_own_modules(), sys.path[:]
            sys.modules.update(self.modules)
            sys.path[:0] = self.folders
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self.folders = [folder for folder in sys.path if folder not in path] or self.folders
                sys.path[:] = path
                self.modules = take_own_modules()
                sys.modules.update(others)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            place = place_of(PathFinder.find_spec(name, path))
            if place is None or name in sys.builtin_module_names or not is_own(name, place):
                return None
            file = Path(place)
            if file.is_dir():  # a package with no __init__.py
                self.sources[name] = str(file / "__init__.py"), b""
            else:
                self.sources[name] = place, file.read_bytes()
        file = Path(self.sources[name][0])
        spec = ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        spec.has_location = True
        spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default one will do."""

    def exec_module(self, module: ModuleType) -> None:
        """From the source: cached bytecode can miss an edit within the same second."""
        place, source = self.sources[module.__name__]
        exec(compile(source, place, "exec"), vars(module))

    def read_ahead(self, source: bytes, package: str, done: set[str]) -> None:
        """Keep the source of all that `source` may import later, from inside its functions."""
        for node in ast.walk(ast.parse(source)):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            level = getattr(node, "level", 0)
            stem = [package.rsplit(".", level - 1)[0]] if level else []
            stem += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for alias in node.names:
                name, path = "", None
                for part in ".".join([*stem, alias.name]).split("."):
                    name = f"{name}.{part}".lstrip(".")
                    if not (spec := self.find_spec(name, path)):
                        break
                    if name not in done:
                        done.add(name)
                        with suppress(SyntaxError):  # it is reported if it is ever imported
                            self.read_ahead(self.sources[name][1], spec.parent or "", done)
                    path = spec.submodule_search_locations or []


def run_file(path: Path) -> tuple[dict[str, Any], Imports]:
    """The names that the file defines, and what it imports."""
    file = str(path.resolve())  # or what it makes of `__file__` would depend on the spelling
    imports = Imports([str(Path(file).parent)], {})
    PathFinder.invalidate_caches()
    try:
        with imports.active(), watched() as watch:
            watch.now = str(path), None
            names = runpy.run_path(file, run_name=RUN_NAME)
            imports.read_ahead(path.read_bytes(), "", set())
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{where}: {cause_of(error)}") from error
    return names, imports


def fill(module: ModuleType, names: dict[str, Any]) -> None:
    vars(module).update(names)


def cached_again(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


class Copier(cloudpickle.Pickler):  # type: ignore[misc]
    """Also copies what cloudpickle would only name: cached functions, and users' modules."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper):
            home = sys.modules.get(value.__module__)
            if home is None or value.__module__ == "__main__":
                return cached_again, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ModuleType) and value.__name__ not in sys.modules:
            spared = ("__builtins__", "__loader__", "__spec__")
            names = {name: item for name, item in vars(value).items() if name not in spared}
            return ModuleType, (value.__name__,), names, None, None, fill
        return super().reducer_override(value)


def copy_of(function: Any) -> bytes:
    """The function with its helpers, but for those of installed packages."""
    with LOCK:
        hidden = take_own_modules()  # cloudpickle copies whatever it cannot import
        try:
            Copier(file := io.BytesIO()).dump(function)
        finally:
            sys.modules.update(hidden)
    return file.getvalue()
