"""A run: everything that decides one trained model and its scores."""

from functools import lru_cache
from typing import Any, Self

from pydantic import (
    Field,
    InstanceOf,
    SerializeAsAny,
    field_serializer,
    field_validator,
    model_validator,
)

from taskcg.base.chance import spread, stream
from taskcg.base.errors import InputError, unknown
from taskcg.base.machine import usual_torch
from taskcg.base.settings import Settings, digest
from taskcg.model import SCHEMES, Shape
from taskcg.runs.recipes import SAME_AS, Profile, Recipe, settings_for
from taskcg.runs.records import name_of
from taskcg.splits.mixed import MixedLengths
from taskcg.splits.split import KINDS, Split, named_split
from taskcg.tasks.letters import ALPHABET, draw_inputs
from taskcg.tasks.modules import IDENTITY, Benchmark, Task, built_in, is_built_in
from taskcg.tasks.own_modules import benchmark
from taskcg.tasks.prompts import Prompts, Style

# Raise this when the same settings would give other results. Stored runs then count as outdated.
METHOD = 1
OWN_PROBES = 10_000


@lru_cache(maxsize=256)
def behaviour(bench: Benchmark) -> str:
    """A digest of what the modules return on fixed strings of every length."""
    rng = stream(0, "probes")
    texts = ["".join(ALPHABET[i] for i in rng.randint(26, size=n % 19)) for n in range(190)]
    probes = [(text, texts[6 + 19 * (n % 10)]) for n, text in enumerate([ALPHABET, *texts])]
    return digest({name: [bench.steps((name,), *p) for p in probes] for name in bench.modules})


@lru_cache(maxsize=4096)
@usual_torch()
def own_answers(bench: Benchmark, split: Split, seed: int) -> str:
    """A digest of users' modules on examples of the split. It notices a data file that changed."""
    rng, (train, test) = stream(0, "probes"), split.tasks(bench, seed)
    tasks = spread(bench.numbers(train + test), OWN_PROBES, rng)
    blocks = bench.blocks(tasks, draw_inputs(rng, OWN_PROBES, bench.inputs))
    return digest([bench.names, bench.inputs, blocks.byte().numpy().tobytes().hex()])


def default_label(given: dict[str, Any]) -> str:
    own = isinstance(given.get("benchmark"), Benchmark)
    return "custom" if own or given.get("changes") else getattr(given.get("split"), "label", "")


@lru_cache(maxsize=4096)
def task_digest(bench: Benchmark, split: Split, seed: int) -> str:
    return digest(split.tasks(bench, seed))


class Run(Settings):
    """One model to train and score.

    `benchmark` is a built-in name, the path of a `.py` file, or what `taskcg.benchmark` returns.
    `split` is a split, or its kind and settings as text, such as "within_k:k=3,slots=7".
    `changes` replaces settings of the profile's recipe, as in `changes={"width": 96}`.
    `experiment` is a label for tables: by default "paper", "published" or else "custom".

    >>> run = Run(benchmark="uniform", split=WithinK(k=3), style="steps", positions="relative")
    >>> run.name
    'uniform-steps-relative-within_k-k3-slots3-seed0-fast'
    """

    benchmark: str | InstanceOf[Benchmark]
    split: SerializeAsAny[Split]
    style: Style
    positions: str
    seed: int = Field(default=0, ge=0, lt=2**32)
    profile: Profile = "fast"
    changes: dict[str, Any] = Field(default_factory=dict)
    experiment: str = Field(default_factory=default_label, pattern=r"^\w[\w -]*$")

    @model_validator(mode="before")
    @classmethod
    def _load_modules(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "benchmark" not in given:
            return given
        if is_built_in(given["benchmark"]):
            return given | {"benchmark": built_in(given["benchmark"]).name}
        bench = benchmark(given["benchmark"])
        if bench.own:
            return given | {"benchmark": bench}
        if behaviour(bench) != behaviour(built_in(bench.name, given.get("seed", 0))):
            raise InputError(f'a run draws the tables from its seed: give "{bench.name}" by name')
        return given | {"benchmark": bench.name}

    @field_validator("split", mode="before")
    @classmethod
    def _of_its_kind(cls, split: Any) -> Any:
        if isinstance(split, str):
            return named_split(split)
        if isinstance(split, dict) and split.get("kind") in KINDS:
            return KINDS[split["kind"]](**split)
        if not isinstance(split, tuple(KINDS.values())):
            raise InputError(f"split = {split!r:.80}, but it must be a split, such as WithinK(k=3)")
        return split

    @field_validator("positions")
    @classmethod
    def _known_scheme(cls, positions: str) -> str:
        if positions not in SCHEMES:
            raise unknown("positions", positions, SCHEMES)
        return positions

    @field_serializer("benchmark")
    def _name_only(self, _: object) -> str:
        return self.bench.name

    @model_validator(mode="after")
    def _possible(self) -> Self:
        self.split.check(self.bench)
        recipe = self.recipe
        if SCHEMES[self.positions].turns and recipe.width // recipe.heads % 2:
            raise InputError(
                "rotary positions turn pairs of numbers, so width / heads must be even"
            )
        idle = self.idle() if self.changes else {}
        for name in idle.keys() & self.true_changes.keys():
            raise InputError(f"changing {name} would do nothing, since {idle[name]}")
        return self

    def idle(self) -> dict[str, str]:
        """The settings that can have no effect on this run, each with the reason."""
        recipe, (train, test) = self.recipe, self.tasks()
        found = recipe.idle()
        if len(train) <= 2 and not recipe.examples:
            found["curriculum"] = "it starts with two training tasks, and there are no more"
        if len({task.count(IDENTITY) for task in train}) == 1:
            found["stages"] = "the training tasks all have one length"
        if max(recipe.per_task, Recipe(**self.usual).per_task) * len(test) <= recipe.test_examples:
            found["per_task"] = "test_examples gives each test task that many already"
        return found

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def bench(self) -> Benchmark:
        return benchmark(self.benchmark, self.seed)

    @property
    def behaviour(self) -> str:
        """A digest that changes when a module does."""
        return self.bench.code or behaviour(self.bench)

    @property
    def stored_profile(self) -> Profile:
        """The profile in its name and its record."""
        return SAME_AS.get((self.profile, self.bench.recipes), self.profile)

    @property
    def usual(self) -> dict[str, Any]:
        """The profile's settings for such a run."""
        bench, split = self.bench, self.split
        name = "mixed_k" if isinstance(split, MixedLengths) else split.name
        kind = f"{bench.recipes} {self.style} {name}"
        return settings_for(self.stored_profile, kind, split.orders(bench), split.k, split.slots)

    @property
    def true_changes(self) -> dict[str, Any]:
        """A change to the value that a setting has anyway leaves the key and the record alone."""
        usual, recipe = Recipe(**self.usual), self.recipe
        return {n: v for n, v in self.changes.items() if getattr(usual, n) != getattr(recipe, n)}

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.usual | self.changes)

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
        settings = self.model_dump(exclude={"split": {"train", "test"}})
        return name_of(settings | {"profile": self.stored_profile})

    @property
    def stored_settings(self) -> dict[str, Any]:
        """The run as plain data, as its record holds it."""
        settings = self.model_dump(mode="json")
        return settings | {"profile": self.stored_profile, "changes": self.true_changes}

    @property
    def key(self) -> str:
        """A digest of all that decides the result. The device and `experiment` do not."""
        recipe = self.recipe.model_dump(exclude_defaults=True)
        data = [self.behaviour, task_digest(self.bench, self.split, self.seed)]
        if self.bench.own:
            data.append(own_answers(self.bench, self.split, self.seed))
        return digest([METHOD, self.name, recipe, *data])
