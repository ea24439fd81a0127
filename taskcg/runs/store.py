"""An outputs folder, and its files: each run's record and checkpoint, or its unfinished state."""

import hashlib
import json
import re
import uuid
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from taskcg.base.folders import Folder, outputs_folder, read_only_outputs
from taskcg.base.machine import torch_defaults
from taskcg.modules import Benchmark
from taskcg.runs.recipes import PROFILES, profile_defaults, stored_profile
from taskcg.runs.records import FORMAT, Record, is_built_in
from taskcg.runs.run import METHOD, Run
from taskcg.settings import explain
from taskcg.splits.kinds import as_split
from taskcg.train import Recipe
from twinaudit.errors import InputError, unknown
from twinaudit.files.writing import atomic_write

T = TypeVar("T")
Saved = tuple[dict[str, Tensor], dict[str, Any]]  # tensors by name, and plain data about them


class NewerFormatError(RuntimeError):
    """A record that a later release wrote. It is not damaged, and must be left alone."""


def record_bytes(record: Record) -> bytes:
    """JSON with a line for each field: compact, but a person can find things in it."""
    fields = record.model_dump(mode="json").items()
    lines = (f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in fields)
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_record(path: Path) -> Record:
    data = json.loads(path.read_bytes())
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise NewerFormatError(f"{path} has format {data['format']}: upgrade taskcg to open it")
    try:
        return Record.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def checksum(tensors: dict[str, Tensor], about: dict[str, Any]) -> str:
    sums = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name in sorted(tensors):
        sums.update(tensors[name].flatten().view(torch.uint8).numpy().tobytes())
    return sums.hexdigest()


def saved_bytes(key: str, tensors: dict[str, Tensor], about: dict[str, Any]) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    about = {"format": FORMAT, "key": key, **about}
    metadata = {"taskcg": json.dumps(about), "sha256": checksum(tensors, about)}
    return safetensors.torch.save(tensors, metadata=metadata)


@torch_defaults()
def read_saved(path: Path, key: str) -> Saved:
    """Raises ValueError if the file is damaged. In format 1, key and checksum may be absent."""
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata()
        tensors, about = safetensors.torch.load(path.read_bytes()), json.loads(metadata["taskcg"])
        if about.get("key", key) != key:
            raise InputError(f"it belongs to the run with the key {about['key']}")
        if not all((x.real < torch.inf).all() for x in tensors.values()):  # a mask may hold -inf
            raise InputError("some of its numbers are not finite")
        if "key" in about and metadata["sha256"] != checksum(tensors, about):
            raise InputError("its contents do not match its checksum")
    except (SafetensorError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{type(error).__name__}: {error}") from None
    return tensors, about


def checkpoint_bytes(model: nn.Module, record: Record) -> bytes:
    return saved_bytes(record.key, model.state_dict(), {"shape": record.shape})


def read_checkpoint(path: Path, record: Record, model: nn.Module) -> nn.Module:
    """The model, with the file's weights in place of its own."""
    weights, about = read_saved(path, record.key)
    sizes = {name: weight.shape for name, weight in model.state_dict().items()}
    if about.get("shape") != record.shape or {n: w.shape for n, w in weights.items()} != sizes:
        raise InputError("it holds a model of another shape")
    model.load_state_dict(weights)
    return model.eval()


def run_of(record: Record, own: Iterable[Benchmark] = ()) -> Run | None:
    """The record's run, if its model is ours and its modules are built in or among `own`.

    `Run(**record.run)` is unsafe: it would execute any `.py` file that a stranger's record names.
    """
    name = record.run["benchmark"]
    bench: Any = name if is_built_in(name) else {bench.name: bench for bench in own}.get(name)
    if not bench or "model" in record.run:
        return None
    # Its changes are not judged again: it has been trained, even if one of them did nothing.
    settings: dict[str, Any] = record.run | {"benchmark": bench, "changes": {}}
    return Run(**settings).model_copy(update={"changes": record.run["changes"]})


def is_current(record: Record) -> bool:
    """Whether asking for the record's run today would give the same recipe and method."""
    run = record.run
    about = run["profile"], run["benchmark"], run["style"], run["positions"]
    try:
        defaults = profile_defaults(*about, as_split(run["split"]), len(record.modules) - 1)
        today = Recipe(**defaults | run["changes"])
        return record.method == METHOD and today == Recipe(**record.recipe)
    except ValueError:
        return False


def if_intact(path: Path, read: Callable[..., T], *expected: object) -> T | None:
    """What `read` makes of the file, if it is there. A damaged one is moved out of the way."""
    try:
        return read(path, *expected)
    except FileNotFoundError:
        return None
    except ValueError as error:
        aside, cause = path.parents[1] / "damaged", str(error).splitlines()[0]
        with suppress(OSError):  # another sweep was quicker, or the folder is read-only
            aside.mkdir(exist_ok=True)
            path.rename(aside / f"{path.name}.{uuid.uuid4().hex[:6]}")
        warnings.warn(f"{path.name} is damaged ({cause}); set aside in {aside}", stacklevel=3)
        return None


class Store:
    """It writes to one folder, and may also read the runs of a `shared` one."""

    def __init__(self, outputs: Folder = None, alone: bool = False) -> None:
        self.folder, shared = outputs_folder(outputs), None if alone else read_only_outputs(outputs)
        self.shared = Store(shared, alone=True) if shared else None

    def record_path(self, run: Run | Record) -> Path:
        return self.folder / "runs" / f"{run.name}-{run.key}.json"

    def checkpoint_path(self, run: Run | Record) -> Path:
        return self.folder / "checkpoints" / f"{run.name}-{run.key}.safetensors"

    def state_path(self, run: Run | Record) -> Path:
        return self.folder / "states" / f"{run.name}-{run.key}.safetensors"

    def open(self, path: Path, run: Run | None = None) -> Record | None:
        def read(path: Path) -> Record:
            record = read_record(path)
            if self.record_path(record) != path:
                raise InputError(f"it holds the run {record.name}-{record.key}")
            if run and (later := record.recipe.keys() - Recipe.model_fields.keys()):
                raise NewerFormatError(f"{path} has a setting {min(later)}: upgrade taskcg")
            if run and Recipe(**record.recipe) != run.recipe:
                raise InputError("its recipe is not that of its key")
            return record

        return if_intact(path, read)

    def source_of(self, run: Run) -> "Store":
        return self.shared if self.shared and not self.record_path(run).exists() else self

    def record(self, run: Run) -> Record | None:
        source = self.source_of(run)
        return source.open(source.record_path(run), run)

    def stored(self, run: Run) -> Record:
        if record := self.record(run):
            return record
        raise FileNotFoundError(
            f"{run.name} is not stored in {self.folder}; taskcg.sweep trains it"
        )

    def records(self) -> list[Record]:
        """Every record in the folder, outdated ones too."""
        return list(filter(None, map(self.open, sorted(self.folder.glob("runs/[!.]*.json")))))

    def model(self, run: Run, record: Record) -> nn.Module | None:
        path = self.source_of(run).checkpoint_path(run)
        return if_intact(path, read_checkpoint, record, run.new_model()) if path.exists() else None

    def state(self, run: Run) -> Saved | None:
        """Where the run's training had got to when it was stopped."""
        return if_intact(self.state_path(run), read_saved, run.key)

    def write(self, path: Path, content: bytes, replace: bool = True) -> bool:
        try:
            return atomic_write(path, content, replace)
        except OSError as error:
            advice = "; give outputs a folder of your own" * isinstance(error, PermissionError)
            raise OSError(f"cannot store runs in {self.folder}: {error.strerror}{advice}") from None

    def save(self, record: Record, checkpoint: bytes) -> None:
        """The first record stays, with its own checkpoint."""
        if self.write(self.record_path(record), record_bytes(record), replace=False):
            self.write(self.checkpoint_path(record), checkpoint)
        self.state_path(record).unlink(missing_ok=True)

    def check_room(self) -> None:
        """Fail now, and not after training, if results cannot be written."""
        self.write(probe := self.folder / "runs" / f".{uuid.uuid4().hex}.part", bytes(1 << 20))
        probe.unlink()


def load_record(run: Run | str | Path, outputs: Folder = None) -> Record:
    """All that is stored about a run: scores by task, generations, the learning curve.

    In place of a run, give its key, or the path of its record's file. Those also open a record of
    an earlier recipe or method.
    """
    store = Store(outputs)
    if isinstance(run, Run):
        return store.stored(run)
    if not re.fullmatch("[0-9a-f]{16}", str(run)):
        return read_record(Path(run))
    for folder in (place.folder for place in (store, store.shared) if place):
        for path in folder.glob(f"runs/*-{run}.json"):
            return read_record(path)
    raise FileNotFoundError(f"no run with the key {run} is stored in {store.folder}")


def of_profile(records: Iterable[Record], profile: str) -> list[Record]:
    """The current records that count for a profile."""
    return [
        record
        for record in records
        if record.run["profile"] == stored_profile(profile, record.run["benchmark"])
        and is_current(record)
    ]


def without_profile(record: Record) -> str:
    return record.name.removesuffix(record.run["profile"])


def load_records(
    outputs: Folder = None, profile: str = "fast", *, shared_with: str | None = None
) -> list[Record]:
    """Every stored record of a profile, except those of an earlier recipe or method.

    With `shared_with`, only those whose split, model and seed that other profile has too.
    Runs with `changes` are then left out on both sides.
    """
    for name in [profile] if shared_with is None else [profile, shared_with]:
        if name not in PROFILES:
            raise unknown("profile", name, PROFILES)
    store = Store(outputs)
    found = {r.key: r for place in (store.shared, store) if place for r in place.records()}
    if not found:
        raise InputError(f"no run is stored in {store.folder}; is that the right folder?")
    if shared_with is None:
        return of_profile(found.values(), profile)
    plain = [record for record in found.values() if not record.run["changes"]]
    theirs = set(map(without_profile, of_profile(plain, shared_with)))
    return [record for record in of_profile(plain, profile) if without_profile(record) in theirs]
