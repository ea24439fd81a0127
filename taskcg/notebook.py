"""What every notebook does first and last: check its parameters, and write its files."""

import ast
import io
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from taskcg import cluster, parameters
from taskcg.files import outputs_folder, write_whole
from taskcg.parameters import Choices
from taskcg.recipes import PROFILES, departures
from taskcg.runs import digest

SEEDS = range(2**32)
# These say where a notebook runs, and leave its results as they are.
PLACES = ("outputs", "device", "scheduler")


class Notebook:
    """Checks the parameters in `namespace`, and replaces each by its clean value.

    Make it in the cell after the parameters, from `globals()`. The keywords are the notebook's
    own axes, each with the values that its list may hold. An axis named in `optional` may also be
    None or empty, and then becomes an empty list.
    """

    def __init__(
        self,
        name: str,
        namespace: dict[str, Any],
        *,
        optional: Collection[str] = (),
        **axes: Choices,
    ) -> None:
        self.axes, self.optional = {"seeds": SEEDS, **axes}, optional
        given, defaults = parameters.injected(namespace.get("In", []))
        for parameter in given:
            if parameter not in defaults:
                raise parameters.unknown("parameter", parameter, defaults)
        values = self.clean(namespace)
        self.values = json.loads(json.dumps(values, default=repr))  # users' modules are no JSON
        places = {place: parameters.optional(namespace.get(place)) for place in PLACES}
        cluster.check(places["device"], places["scheduler"])
        self.outputs = outputs_folder(places["outputs"])
        namespace.update(values, **places)

        try:
            usual = not defaults or self.values == self.clean(
                {name: ast.literal_eval(code) for name, code in defaults.items()}
            )
        except ValueError:  # a default that someone has replaced by an expression
            usual = False
        self.folder = self.outputs / "figures"
        # A parameters cell that was edited by hand shows only against the values on file.
        with suppress(OSError, ValueError):
            usual &= json.loads((self.folder / f"{name}.json").read_bytes()) == self.values
        if not usual:
            self.folder = self.outputs / "custom" / f"{name}-{digest(self.values)[:8]}"
        self.name, self.usual, self.written = name, usual, list[Path]()
        self.departures = departures(self.values["profile"])

    def clean(self, values: dict[str, Any]) -> dict[str, Any]:
        lists = {
            name: parameters.several(name, values[name], choices, name in self.optional)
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

    def save(self, item: Figure | pd.DataFrame, name: str, *, top: bool = False) -> None:
        """Write a figure as `name`.png, or a table as `name`.csv.

        With `top`, the default parameters' file goes beside summary.csv and not in figures/.
        """
        if isinstance(item, Figure):
            picture = io.BytesIO()
            item.savefig(picture, format="png", dpi=130, metadata={"Software": None})
            file, content = f"{name}.png", picture.getvalue()
        else:
            named = any(item.index.names)
            text = item.round(4).to_csv(index=named, lineterminator="\n")
            file, content = f"{name}.csv", text.encode()
        path = (self.outputs if top and self.usual else self.folder) / file
        write_whole(path, content)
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
