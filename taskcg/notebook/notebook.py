"""What every notebook does: check its parameters, get its runs, and write its files."""

import io
import json
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import count, product, takewhile
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure

from taskcg.base import machine
from taskcg.base.folders import digest, outputs_folder
from taskcg.notebook.exercises import mark
from taskcg.notebook.parameters import Parameters
from taskcg.runs.recipes import DEPARTURES
from taskcg.runs.run import Run
from taskcg.runs.store import Store
from taskcg.sweeps.sweep import sweep
from twinaudit.errors import InputError, unknown
from twinaudit.files.writing import atomic_write

# These say where a notebook runs and what it writes, and leave its results as they are.
PLACES = ("formats", "outputs", "device", "scheduler")
PLAIN = (type(None), str, int, float, list, tuple, set, range, dict)
AGAIN = "Run the cell with taskcg.Notebook(...) again, and then all cells below it."


def spelt(value: Any) -> str:
    """As JSON, in which a user's modules stand by their names and their digest."""
    return json.dumps(value, default=lambda odd: [repr(odd), getattr(odd, "code", None)])


def is_imported(name: str, value: object) -> bool:
    """Whether a library has this very constant. Small numbers are one object everywhere."""
    libraries = (module for title, module in sys.modules.copy().items() if title != "__main__")
    held = (getattr(module, "__dict__", {}).get(name) for module in libraries)
    return not isinstance(value, int | None) and any(theirs is value for theirs in held)


def check_spelling(namespace: dict[str, Any], names: list[str]) -> None:
    """Before a notebook's first cell of work, any plain value is meant as a parameter."""
    for name, value in list(namespace.items()):
        ours = name in (*names, "In", "Out") or name.startswith(("_", "PAPERMILL_"))
        if isinstance(value, PLAIN) and not ours and not is_imported(name, value):
            del namespace[name]  # or it would be refused again once its cell is mended
            raise unknown("parameter", name, names)


class Notebook:
    """Checks the parameters in `namespace`, and replaces each by its clean value.

    Make it in the cell after the parameters, from `globals()`. `own` names those that the notebook
    has besides `profile`, `seeds` and the places. One that `Parameters` lacks is taken as it is.
    """

    def __init__(self, name: str, namespace: dict[str, Any], own: str = "") -> None:
        self.namespace, self.names = namespace, ["profile", "seeds", *own.split(), *PLACES]
        earlier = namespace.get("_notebook")
        if earlier is None:
            check_spelling(namespace, self.names)
        if missing := set(own.split()) - namespace.keys():
            raise InputError(f"the parameter {min(missing)} is missing; has its cell run?")
        self.values = self.read()
        check_device = (
            machine.check_device_name if self.values["scheduler"] else machine.pick_device
        )
        check_device(self.values["device"])
        self.outputs = outputs_folder(self.values["outputs"])
        deciding = {name: value for name, value in self.values.items() if name not in PLACES}
        self.folder = self.outputs / "custom" / f"{name}-{digest(spelt(deciding))[:8]}"
        self.written, self.swept = list[Path](), set[str]()
        # The runs that this kernel got for earlier parameters.
        self.outdated: set[str] = earlier.outdated | earlier.swept if earlier else set()
        if earlier and earlier.folder == self.folder:
            self.swept = earlier.swept
        namespace.update({name: copy(value) for name, value in self.values.items()}, _notebook=self)

    def read(self) -> dict[str, Any]:
        given = {name: self.namespace[name] for name in self.names if name in self.namespace}
        known = {name: value for name, value in given.items() if name in Parameters.model_fields}
        clean = given | dict(Parameters(**known))
        return {name: clean[name] for name in self.names}

    def check_unchanged(self) -> None:
        """Refuse to mix what earlier cells made of the parameters with values edited since."""
        for name, value in self.read().items():
            if spelt(value) != spelt(self.values[name]):
                raise InputError(f"{name} has changed since the parameters were checked. {AGAIN}")

    def runs(self, **settings: Any) -> list[Run]:
        """A `Run` for each combination of the settings that are lists, and for each seed.

        They take the notebook's profile and changes, and then any `changes` given here. With no
        `seeds`, each combination gets seed 0, and 1, 2, … as far as those are stored.
        """
        self.check_unchanged()
        store, runs = Store(self.values["outputs"]), list[Run]()
        axes = [value if isinstance(value, list) else [value] for value in settings.values()]
        for combination in product(*axes):
            one = {"profile": self.values["profile"]} | dict(
                zip(settings, combination, strict=True)
            )
            one["changes"] = self.values.get("changes", {}) | one.get("changes", {})
            seeds = [one.pop("seed")] if "seed" in one else self.values["seeds"]
            seeded = (Run(**one, seed=seed) for seed in seeds or count())
            runs += seeded if seeds else [next(seeded), *takewhile(store.record, seeded)]
        return list(dict.fromkeys(runs))

    def sweep(self, runs: Iterable[Run]) -> pd.DataFrame:
        """The runs' results, trained first if they are not stored, and a note of their origin."""
        self.check_unchanged()
        results = sweep(runs, *(self.values[name] for name in ("outputs", "device", "scheduler")))
        if len(results):
            self.describe(results)
        self.swept |= set(results.run)
        return results

    @property
    def departures(self) -> str:
        changes = ", ".join(f"{n} = {v}" for n, v in self.values.get("changes", {}).items())
        words = DEPARTURES[self.values["profile"]] + (f" Changed: {changes}." if changes else "")
        return textwrap.fill(words, 80)

    def describe(self, results: pd.DataFrame) -> None:
        """Print what stands behind the results: profile, seeds, hardware and underfit runs."""
        runs = results.drop_duplicates("run")
        seeds = sorted(runs.seed.unique())
        in_a_row = len(seeds) > 3 and seeds[-1] - seeds[0] == len(seeds) - 1
        listed = f"{seeds[0]} to {seeds[-1]}" if in_a_row else ", ".join(map(str, seeds))
        facts = (
            f"Seeds: {listed}. Underfit: {runs.underfit.sum()} of {len(runs)} runs. "
            f"Trained again for longer: {(runs.attempts > 1).sum()}. "
            f"Hardware: {', '.join(sorted(runs.device.unique()))}."
        )
        print(self.departures, textwrap.fill(facts, 80), sep="\n")

    @contextmanager
    def training(self) -> Iterator[tuple[torch.device, str]]:
        """For training of your own: PyTorch's usual settings, and the device with its name."""
        device = machine.pick_device(self.values["device"])
        with machine.torch_defaults():
            yield device, machine.describe(device)

    def save(self, item: Figure | pd.DataFrame, name: str) -> None:
        """Write a table as `name`.csv, or a figure as `name`.png and in each of `formats`."""
        self.check_unchanged()
        if isinstance(item, pd.DataFrame):
            text = item.round(4).to_csv(index=any(item.index.names), lineterminator="\n")
            self.write(f"{name}.csv", text.encode())
            return
        if getattr(item, "runs", set()) & (self.outdated - self.swept):
            raise InputError(f"this figure shows the runs of earlier parameters. {AGAIN}")
        for form in dict.fromkeys(["png", *self.values["formats"]]):
            item.savefig(picture := io.BytesIO(), format=form, dpi=130)
            self.write(f"{name}.{form}", picture.getvalue())

    def write(self, file: str, content: bytes) -> None:
        atomic_write(self.folder / file, content)
        self.written = list(dict.fromkeys([*self.written, self.folder / file]))

    def check(self, answer: Any, is_right: Callable[[Any], object] | str) -> None:
        """Mark an exercise, by a rule or by a sealed key. No answer ever stops the notebook."""
        print(mark(answer, is_right))

    def files(self) -> None:
        """Print what `save` has written, and where."""
        for path in self.written:
            short = path.relative_to(self.outputs.parent).as_posix()
            print("Wrote", path if self.values["outputs"] else short)
