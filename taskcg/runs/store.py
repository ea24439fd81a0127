"""An outputs folder: one record and one checkpoint for each run, and a summary of them all."""

import json
import os
import uuid
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open

from taskcg.base.files import Folder, as_text, outputs_folder, write_whole
from taskcg.base.settings import digest
from taskcg.model import Shape, Transformer
from taskcg.runs.recipes import Recipe
from taskcg.runs.records import FORMAT, Record, table
from taskcg.runs.run import METHOD, Run
from taskcg.tasks.modules import BENCHMARKS, Benchmark, built_in


class NewerFormatError(RuntimeError):
    """A record that a later release wrote. It is not damaged, and must be left alone."""


def checkpoint_bytes(model: Transformer) -> bytes:
    weights = {name: weight.detach().cpu().clone() for name, weight in model.state_dict().items()}
    about = {"format": FORMAT, "shape": asdict(model.shape)}
    return safetensors.torch.save(weights, metadata={"taskcg": json.dumps(about)})


def read_checkpoint(path: Path) -> Transformer:
    with safe_open(path, framework="pt") as file:
        about = json.loads(file.metadata()["taskcg"])
    model = Transformer(Shape(**about["shape"]))
    model.load_state_dict(safetensors.torch.load(path.read_bytes()))
    return model


def record_bytes(record: Record) -> bytes:
    """JSON with a line for each field: compact, but a person can find things in it."""
    fields = record.model_dump(mode="json").items()
    lines = (f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in fields)
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def read_record(path: Path) -> Record:
    data = json.loads(path.read_bytes())
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise NewerFormatError(f"{path} has format {data['format']}: upgrade taskcg to open it")
    return Record.model_validate(data)


def run_of(record: Record, own: Iterable[Benchmark] = ()) -> Run | None:
    """The record's run, if its modules are built in or among `own`.

    `Run(**record.run)` is unsafe: it would execute any `.py` file that a stranger's record names.
    """
    at_hand = {bench.name: bench for bench in own} | {name: name for name in BENCHMARKS}
    bench: Any = at_hand.get(record.run["benchmark"])
    return Run(**record.run | {"benchmark": bench}) if bench else None


def is_current(record: Record) -> bool:
    """Whether asking for the record's run today would give the same recipe and method."""
    # A record keeps no code, but a recipe depends only on how many modules there are.
    modules = dict.fromkeys(record.modules[1:], built_in("diverse").modules["sort"])
    try:
        run = run_of(record, [Benchmark(record.run["benchmark"], modules, block=1, own=True)])
        return run is not None and record.method == METHOD and run.recipe == Recipe(**record.recipe)
    except ValueError:
        return False


def set_aside(path: Path, cause: Exception) -> None:
    """Move a damaged file out of the way, so that its run counts as missing."""
    place = path.parents[1] / "damaged" / f"{path.name}.{uuid.uuid4().hex[:6]}"
    with suppress(OSError):  # another sweep was quicker, or the folder is read-only
        place.parent.mkdir(exist_ok=True)
        path.rename(place)
    reason = str(cause).splitlines()[0]
    warnings.warn(f"{path.name} is damaged ({reason}); set aside in {place.parent}", stacklevel=3)


class Store:
    def __init__(self, outputs: Folder = None) -> None:
        self.folder = outputs_folder(outputs)

    def record_path(self, run: Run | Record) -> Path:
        return self.folder / "runs" / f"{run.name}-{run.key}.json"

    def checkpoint_path(self, run: Run | Record) -> Path:
        return self.folder / "checkpoints" / f"{run.name}-{run.key}.safetensors"

    def open(self, path: Path) -> Record | None:
        try:
            record = read_record(path)
            if self.record_path(record) != path:
                raise ValueError(f"it holds the run {record.name}-{record.key}")
        except FileNotFoundError:
            return None
        except ValueError as error:
            set_aside(path, error)
            return None
        return record

    def record(self, run: Run) -> Record | None:
        return self.open(self.record_path(run))

    def has_other_modules(self, run: Run) -> bool:
        """Whether this run is stored for another version of its modules."""
        records = map(self.open, self.folder.glob(f"runs/{run.name}-*.json"))
        settings = run.model_dump(mode="json", exclude={"experiment"})
        return any(
            r and settings.items() <= r.run.items() and r.behaviour not in (None, run.behaviour)
            for r in records
        )

    def records(self) -> list[Record]:
        """Every stored record, outdated ones too."""
        found = []
        for path in sorted(self.folder.glob("runs/[!.]*.json")):
            try:
                found.append(self.open(path))
            except NewerFormatError as error:
                warnings.warn(str(error), stacklevel=2)
        return [record for record in found if record]

    def model(self, run: Run) -> Transformer | None:
        path = self.checkpoint_path(run)
        try:
            return read_checkpoint(path)
        except FileNotFoundError:
            return None
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            set_aside(path, error)
            return None

    def save(self, record: Record, checkpoint: bytes) -> None:
        """The first record stays, and the checkpoint is that record's unless it has none."""
        first = write_whole(self.record_path(record), record_bytes(record), replace=False)
        write_whole(self.checkpoint_path(record), checkpoint, replace=first)

    def check_room(self) -> None:
        """Fail now, and not after training, if results cannot be written."""
        for part in ("runs", "checkpoints"):
            probe = self.folder / part / f".{uuid.uuid4().hex}.part"
            try:
                write_whole(probe, bytes(1 << 20))
                probe.unlink()
            except OSError as error:
                message = f"cannot store runs in {self.folder}: {error.strerror}"
                raise OSError(error.errno, message) from None

    def spare(self) -> "Store":
        """Where finished runs wait while this folder's disk is full."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return Store(cache / "taskcg" / digest(str(self.folder.resolve())))

    def recover(self) -> None:
        """Bring back the runs that waited in the spare folder."""
        spare = self.spare().folder
        for path in sorted(spare.glob("*/[!.]*"), reverse=True):
            with suppress(FileNotFoundError):
                write_whole(self.folder / path.relative_to(spare), path.read_bytes(), replace=False)
                path.unlink()

    def summarise(self) -> None:
        """Rewrite summary.csv from the current records, again if another sweep added some."""
        listed = None
        while listed != (listed := set(self.folder.glob("runs/*.json"))):
            rows = [row for record in self.records() if is_current(record) for row in record.rows()]
            rows = [{name: as_text(cell) for name, cell in row.items()} for row in rows]
            text = table(rows).round(5).to_csv(index=False, lineterminator="\n")
            write_whole(self.folder / "summary.csv", text.encode())


def load_record(run: Run | str | Path, outputs: Folder = None) -> Record:
    """All that is stored about a run: scores by task, generations, the learning curve.

    Give the path of a record's file to open one of an earlier recipe or method.
    """
    if not isinstance(run, Run):
        return read_record(Path(run))
    store = Store(outputs)
    if record := store.record(run):
        return record
    raise FileNotFoundError(f"{run.name} is not stored in {store.folder}; taskcg.sweep trains it")


def load_records(outputs: Folder = None, profile: str = "fast") -> list[Record]:
    """Every stored record of a profile, except those of an earlier recipe or method."""
    return [r for r in Store(outputs).records() if r.run["profile"] == profile and is_current(r)]
