"""What every notebook does first and last: check its parameters, and write its files."""

import io
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure

from taskcg.base import machine
from taskcg.base.errors import plainly
from taskcg.base.files import outputs_folder, write_whole
from taskcg.base.settings import digest
from taskcg.notebook import parameters
from taskcg.notebook.parameters import Choices
from taskcg.plots.style import plain
from taskcg.runs.recipes import DEPARTURES, PROFILES
from taskcg.sweeps import cluster

SEEDS = range(2**32)
# These say where a notebook runs, and leave its results as they are.
PLACES = ("outputs", "device", "scheduler")


DEFAULTS: dict[str, dict[str, Any]] = json.loads(
    Path(__file__).with_name("defaults.json").read_bytes()
)


def defaults_of(name: str, figures: Path) -> dict[str, Any]:
    """The parameters behind a notebook's standard figures, whatever its cells now say.

    Ours are in defaults.json. Other notebooks, and a folder from an earlier release, keep theirs
    beside the figures.
    """
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((figures / f"{name}.json").read_bytes()))
    return DEFAULTS.get(name, {})


class Notebook:
    """Checks the parameters in `namespace`, and replaces each by its clean value.

    Make it in the cell after the parameters, from `globals()`. The keywords are the notebook's
    own axes, each with the values that its list may hold, or with `str` for one text or None. An
    axis named in `optional` may also be None or empty, and then becomes an empty list. `given`
    names the parameters that are not left at their defaults.
    """

    @plainly()
    def __init__(
        self,
        name: str,
        namespace: dict[str, Any],
        *,
        optional: Collection[str] = (),
        **axes: Choices,
    ) -> None:
        self.axes, self.optional = {"seeds": SEEDS, **axes}, optional
        history = namespace.get("In", [])
        injected, values = parameters.injected(history), self.clean(namespace)
        self.values = json.loads(json.dumps(values, default=repr))  # users' modules are no JSON
        places = {place: parameters.optional(namespace.get(place)) for place in PLACES}
        cluster.check(places["device"], places["scheduler"])
        self.outputs, self.device = outputs_folder(places["outputs"]), places["device"]
        namespace.update(values, **places)

        self.name, self.folder, self.written = name, self.outputs / "figures", list[Path]()
        defaults = defaults_of(name, self.folder)
        if not defaults:  # someone's own notebook, drawing for the first time
            with suppress(ValueError):
                defaults = self.clean(parameters.literals(history[-3])) if injected else self.values
        changed = {name for name, value in self.values.items() if defaults.get(name) != value}
        self.usual, self.given = not changed, changed | injected
        if not self.usual:
            self.folder = self.outputs / "custom" / f"{name}-{digest(self.values)[:8]}"
        self.departures = DEPARTURES[self.values["profile"]]

    def clean(self, values: dict[str, Any]) -> dict[str, Any]:
        for name in {"profile", *self.axes} - values.keys():
            raise ValueError(f"the parameter {name} is missing; has its cell run, with that name?")
        lists = {
            name: parameters.optional(values[name])
            if choices is str
            else parameters.several(name, values[name], choices, name in self.optional)
            for name, choices in self.axes.items()
        }
        return {"profile": parameters.one("profile", values["profile"], PROFILES), **lists}

    def describe(self, results: pd.DataFrame) -> None:
        """Print what stands behind the results: profile, seeds, hardware and underfit runs."""
        runs = results.drop_duplicates("run")
        print(self.departures)
        print(f"Seeds: {', '.join(map(str, sorted(runs.seed.unique())))}.", end=" ")
        print(f"Hardware: {', '.join(sorted(runs.device.unique()))}.")
        print(f"Underfit: {runs.underfit.sum()} of {len(runs)} runs.", end=" ")
        print(f"Trained again for longer: {(runs.attempts > 1).sum()}.")

    @contextmanager
    def training(self) -> Iterator[tuple[torch.device, str]]:
        """For training of your own: PyTorch's usual settings, and the device with its name."""
        device = machine.pick_device(self.device)
        with machine.usual_torch():
            yield device, machine.describe(device)

    def save(self, item: Figure | pd.DataFrame, name: str, *, top: bool = False) -> None:
        """Write a figure as `name`.png, or a table as `name`.csv.

        With `top`, the default parameters' file goes beside summary.csv and not in figures/.
        """
        if isinstance(item, Figure):
            picture = io.BytesIO()
            with plain():
                item.savefig(picture, format="png", dpi=130, metadata={"Software": None})
            file, content = f"{name}.png", picture.getvalue()
        else:
            named = any(item.index.names)
            text = item.round(4).to_csv(index=named, lineterminator="\n")
            file, content = f"{name}.csv", text.encode()
        path = (self.outputs if top and self.usual else self.folder) / file
        write_whole(path, content)
        if not (self.usual and self.name in DEFAULTS):
            write_whole(self.folder / f"{self.name}.json", json.dumps(self.values).encode() + b"\n")
        self.written = list(dict.fromkeys([*self.written, path]))

    def check(self, answer: Any, is_right: Callable[[Any], object]) -> None:
        """Mark an exercise. An answer that is missing or wrong never stops the notebook."""
        if answer is None:
            print("Not answered yet.")
            return
        try:
            print("Correct." if is_right(answer) else "Not quite; try again.")
        except Exception as error:
            print(f"Not quite: {error}")

    def files(self) -> None:
        """Print what `save` has written, and where."""
        if not self.usual:
            print("These parameters are not the defaults, so the standard figures are untouched.")
        for path in self.written:
            print("Wrote", path.relative_to(self.outputs.parent).as_posix() if self.usual else path)
