"""A run: everything that decides one trained model and its scores."""

import hashlib
import json
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    InstanceOf,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from taskcg.batches import spread
from taskcg.chance import stream
from taskcg.designed import Designed
from taskcg.letters import ALPHABET, draw_inputs
from taskcg.machine import one_thread
from taskcg.model import Positions, Shape
from taskcg.modules import BENCHMARKS, Benchmark, Task, built_in
from taskcg.own_modules import benchmark
from taskcg.own_splits import Custom
from taskcg.prompts import Prompts, Style
from taskcg.recipes import Profile, Recipe, recipe_for
from taskcg.settings import Settings, explain
from taskcg.splits import Equivalents, Random, SharedClasses, Split, Systematic, WithinK
from taskcg.twin_free import TwinFree

# Raise this when the same settings would give other results. Stored runs then count as outdated.
METHOD = 1
# A run whose `seen` is below this is underfit: it is no evidence about unseen tasks.
FITTED_UNIFORM, FITTED = 0.99, 0.85
OWN_PROBES = 10_000
AnySplit = Annotated[
    WithinK | Random | Systematic | Equivalents | SharedClasses | TwinFree | Designed | Custom,
    Field(discriminator="kind"),
]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@lru_cache(maxsize=256)
def behaviour(bench: Benchmark) -> str:
    """A digest of what the modules return on fixed strings of every length."""
    rng = stream(0, "probes")
    texts = ["".join(ALPHABET[i] for i in rng.randint(26, size=n % 19)) for n in range(190)]
    probes = [(text, texts[6 + 19 * (n % 10)]) for n, text in enumerate([ALPHABET, *texts])]
    return digest({name: [bench.steps((name,), *p) for p in probes] for name in bench.modules})


@lru_cache(maxsize=4096)
@one_thread()
def own_behaviour(bench: Benchmark, split: Split, seed: int) -> str:
    """The same for users' modules, on examples of the split: they need not accept every string."""
    rng, (train, test) = stream(0, "probes"), split.tasks(bench, seed)
    tasks = spread(bench.numbers(train + test), OWN_PROBES, rng)
    blocks = bench.blocks(tasks, draw_inputs(rng, OWN_PROBES, bench.inputs))
    return digest([bench.names, bench.inputs, blocks.byte().numpy().tobytes().hex()])


def default_label(given: dict[str, Any]) -> str:
    own = isinstance(given.get("benchmark"), Benchmark)
    new = isinstance(given.get("split"), TwinFree | Designed | Custom)
    return "custom" if own or new or given.get("changes") else "paper"


@lru_cache(maxsize=4096)
def task_digest(bench: Benchmark, split: Split, seed: int) -> str:
    return digest(split.tasks(bench, seed))


class Run(Settings):
    """One model to train and score.

    `benchmark` is a built-in name, the path of a `.py` file, or what `taskcg.benchmark` returns.
    `changes` replaces settings of the profile's recipe, as in `changes={"width": 96}`.
    `experiment` is a label for tables: by default "paper" for the paper's runs, or else "custom".

    >>> run = Run(benchmark="uniform", split=WithinK(k=3), style="steps", positions="relative")
    >>> run.name
    'uniform-steps-relative-within_k-k3-slots3-seed0-fast'
    """

    benchmark: str | InstanceOf[Benchmark]
    split: AnySplit
    style: Style
    positions: Positions
    seed: int = Field(default=0, ge=0, lt=2**32)
    profile: Profile = "fast"
    changes: dict[str, Any] = Field(default_factory=dict)
    experiment: str = Field(default_factory=default_label, pattern=r"^\w[\w -]*$")

    @model_validator(mode="before")
    @classmethod
    def _load_modules(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "benchmark" not in given or (
            isinstance(given["benchmark"], str) and given["benchmark"] in BENCHMARKS
        ):
            return given
        bench = benchmark(given["benchmark"])
        if bench.name == "uniform":
            ours = built_in("uniform", given.get("seed", 0))
            if behaviour(bench) != behaviour(ours):
                raise ValueError('a run draws the tables from its own seed: give "uniform" by name')
        return given | {"benchmark": bench.name if bench.name in BENCHMARKS else bench}

    @field_serializer("benchmark")
    def _name_only(self, _: object) -> str:
        return self.bench.name

    @field_validator("changes")
    @classmethod
    def _known_settings(cls, changes: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(changes.keys() - Recipe.model_fields.keys()):
            raise ValueError(f"a recipe has no {unknown}; it has {', '.join(Recipe.model_fields)}")
        return {
            name: getattr(value, "item", lambda v=value: v)() for name, value in changes.items()
        }

    @model_validator(mode="after")
    def _possible(self) -> Self:
        self.split.check(self.bench)
        try:
            _ = self.recipe
        except ValidationError as error:
            raise ValueError(explain(error)) from None
        return self

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def bench(self) -> Benchmark:
        return benchmark(self.benchmark, self.seed)

    @property
    def fitted_from(self) -> float:
        return FITTED_UNIFORM if self.benchmark == "uniform" else FITTED

    @property
    def behaviour(self) -> str:
        """A digest that changes when a module does."""
        if isinstance(self.benchmark, str):
            return behaviour(self.bench)
        return own_behaviour(self.bench, self.split, self.seed)

    @property
    def recipe(self) -> Recipe:
        base = recipe_for(self.profile, self.bench.name, self.style, self.split.orders(self.bench))
        return Recipe(**base.model_dump() | self.changes)

    @property
    def prompts(self) -> Prompts:
        return Prompts(self.bench, self.style, self.split.slots)

    @property
    def shape(self) -> Shape:
        prompts, recipe = self.prompts, self.recipe
        sizes = recipe.width, recipe.heads, recipe.layers
        return Shape(len(prompts.vocabulary), prompts.length - 1, self.positions, *sizes)

    def tasks(self) -> tuple[list[Task], list[Task]]:
        """The training tasks and the test tasks."""
        return self.split.tasks(self.bench, self.seed)

    @property
    def name(self) -> str:
        split = self.split
        dial = [f"n{split.n}"] if hasattr(split, "n") else []
        dial += [f"t{split.threshold}"] if isinstance(split, TwinFree) else []
        parts = [self.bench.name, self.style, self.positions, split.name, *dial]
        return "-".join(
            [*parts, f"k{split.k}", f"slots{split.slots}", f"seed{self.seed}", self.profile]
        )

    @property
    def key(self) -> str:
        """A digest of all that decides the result. The device and `experiment` do not."""
        recipe = self.recipe.model_dump(exclude_defaults=True)
        data = self.behaviour, task_digest(self.bench, self.split, self.seed)
        return digest([METHOD, self.name, recipe, *data])
