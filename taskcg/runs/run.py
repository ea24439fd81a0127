"""A run: everything that decides one trained model and its scores."""

from functools import lru_cache
from typing import Any, Self

import torch
from numpy.random import RandomState
from pydantic import Field, InstanceOf, SerializeAsAny, field_serializer, model_validator
from torch import Tensor, nn

from taskcg import train
from taskcg.base.folders import digest
from taskcg.base.machine import seed_globally, torch_defaults
from taskcg.batched import ALPHABET, draw_inputs
from taskcg.model import SCHEMES, ModelConfig, Transformer
from taskcg.modules import Benchmark, built_in
from taskcg.prompts import Prompts, Style
from taskcg.runs import recipes
from taskcg.runs.recipes import OWN
from taskcg.runs.records import name_of
from taskcg.samplers import Sides, Split
from taskcg.seeding import sample_balanced, seeded_rng
from taskcg.settings import Settings
from taskcg.splits import published
from taskcg.splits.kinds import as_split
from taskcg.train import Recipe, Rounds
from taskcg.usercode.benchmarks import OwnBenchmark, benchmark
from taskcg.usercode.edits import core_edit
from taskcg.usercode.models import OwnModel, own_model
from twinaudit.errors import InputError, unknown

# Raise this when the same settings would give other results. Stored runs then count as outdated.
METHOD = 1
OWN_PROBES = 10_000
LABELS = {Split.__module__: "paper", published.__name__: "published"}  # by the file of a split


@lru_cache(maxsize=1)
def probe_strings() -> list[tuple[str, str]]:
    rng = seeded_rng(0, "probes")
    texts = ["".join(ALPHABET[i] for i in rng.randint(26, size=n % 19)) for n in range(190)]
    return [(text, texts[6 + 19 * (n % 10)]) for n, text in enumerate([ALPHABET, *texts])]


@lru_cache(maxsize=4096)
def behaviour(bench: Benchmark) -> str:
    """A digest of what the modules return on fixed strings of every length."""
    outputs = {
        name: [[module.on_string(*pair[: module.inputs])] for pair in probe_strings()]
        for name, module in bench.modules.items()
    }
    return digest(outputs)


@lru_cache(maxsize=4096)
@torch_defaults()
def own_answers(bench: Benchmark, split: Split, seed: int) -> str:
    """A digest of users' modules on examples of the split. It notices a data file that changed."""
    rng, (known, test) = seeded_rng(0, "probes"), recent_tasks(bench, split, seed)
    tasks = sample_balanced(bench.numbers(known + test), OWN_PROBES, rng)
    blocks = bench.blocks(tasks, draw_inputs(rng, OWN_PROBES, bench.inputs))
    return digest([bench.names, bench.inputs, blocks.byte().numpy().tobytes().hex()])


@lru_cache(maxsize=64)
def recent_tasks(bench: Benchmark, split: Split, seed: int) -> Sides:
    return split.tasks(bench, seed)


@lru_cache(maxsize=4096)
def task_digest(bench: Benchmark, split: Split, seed: int) -> str:
    return digest(recent_tasks(bench, split, seed))


def default_label(given: dict[str, Any]) -> str:
    if isinstance(given.get("benchmark"), Benchmark) or given.get("changes") or given.get("model"):
        return "custom"
    return LABELS.get(type(given.get("split")).__module__, "custom")


def name_or_modules(source: Any, seed: Any) -> str | Benchmark:
    """A built-in benchmark as its name, since the run's seed draws its tables."""
    bench = benchmark(source)
    if isinstance(bench, OwnBenchmark):
        return bench
    if isinstance(source, Benchmark) and bench != built_in(bench.name, seed):
        raise InputError(f'a run draws the tables from its seed: give "{bench.name}" by name')
    return bench.name


class Run(Settings):
    """One model to train and score.

    `benchmark` is a built-in name, the path of a `.py` file, or what `taskcg.benchmark` returns.
    `split` is a split, or its kind and settings as text, such as "within_k:k=3,slots=7".
    `positions` chooses among our transformers. In its place, `model` may be any class or function
    that makes a network from (vocabulary, context), or "FILE.py:Name".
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
    model: InstanceOf[OwnModel] | None = Field(default=None, exclude=True)
    seed: int = Field(default=0, ge=0, lt=2**32)
    profile: recipes.Profile = "fast"
    changes: dict[str, Any] = Field(default_factory=dict)
    experiment: str = Field(default_factory=default_label, pattern=r"^\w[\w -]*$")

    @model_validator(mode="before")
    @classmethod
    def _load(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = given.copy()
        if "benchmark" in given:
            given["benchmark"] = name_or_modules(given["benchmark"], given.get("seed", 0))
        if "split" in given:
            given["split"] = as_split(given["split"])
        if given.get("model") is not None:
            if given.get("positions") not in (None, OWN):
                raise InputError("positions is a setting of our transformer: give it or model")
            given |= {"model": own_model(given["model"]), "positions": OWN}
        return given

    @field_serializer("benchmark")
    def _name_only(self, _: object) -> str:
        return self.bench.name

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not self.model and self.positions not in SCHEMES:
            raise unknown("positions", self.positions, SCHEMES)
        if self.model and (ours := [n for n in recipes.TRANSFORMER_ONLY if n in self.changes]):
            raise InputError(
                f"{ours[0]} is a setting of our transformer, and means nothing for "
                f"{self.model.name}. Give your model its own settings with functools.partial."
            )
        self.split.check(self.bench)
        recipes.check(self.recipe, rotary=self.positions == "rotary")
        if self.changes:
            recipes.check_changes(self.recipe, Recipe(**self.profile_defaults), *self.tasks())
        return self

    def __hash__(self) -> int:
        return hash((self.style, self.positions, self.seed, self.split, self.model))

    @property
    def bench(self) -> Benchmark:
        return benchmark(self.benchmark, self.seed)

    @property
    def behaviour(self) -> str:
        """A digest that changes when a module does."""
        bench = self.bench
        return bench.code if isinstance(bench, OwnBenchmark) else behaviour(bench)

    @property
    def is_stock(self) -> bool:
        """Whether it trains our transformer, with our code unedited."""
        return not (self.model or core_edit())

    @property
    def stored_profile(self) -> recipes.Profile:
        """The profile in its name and its record."""
        return recipes.stored_profile(self.profile, self.bench.name)

    @property
    def profile_defaults(self) -> dict[str, Any]:
        """The profile's settings for such a run."""
        about = self.stored_profile, self.bench.name, self.style, self.positions
        return recipes.profile_defaults(*about, self.split, len(self.bench.modules))

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.profile_defaults | self.changes)

    @property
    def prompts(self) -> Prompts:
        return Prompts(self.bench, self.style, self.split.slots)

    @property
    def shape(self) -> ModelConfig:
        prompts, recipe = self.prompts, self.recipe
        sizes = recipe.width, recipe.heads, recipe.layers
        return ModelConfig(len(prompts.vocabulary), prompts.length - 1, self.positions, *sizes)

    def tasks(self) -> Sides:
        """The training tasks and the test tasks."""
        known, test = recent_tasks(self.bench, self.split, self.seed)
        return known.copy(), test.copy()

    @torch_defaults()
    def new_model(self) -> nn.Module:
        """The run's network before training."""
        shape, recipe = self.shape, self.recipe
        seed_globally(f"{self.seed}, weights")
        if self.model:
            return self.model(shape.vocabulary, shape.context)
        model = Transformer(shape)
        model.initialise(self.seed, recipe.embedding_std, recipe.matrix_std)
        return model

    def rounds(self, recipe: Recipe) -> tuple[Rounds, RandomState]:
        """What makes its batches, and the random numbers that they are drawn with."""
        make = train.fresh_rounds if recipe.examples is None else train.epochs
        tasks, rng = self.bench.numbers(self.tasks()[0]), seeded_rng(self.seed, "batches")
        return make(self.prompts, tasks, recipe, rng), rng

    @torch_defaults()
    def examples(self) -> Tensor:
        """The examples that it trains on, in order: tokens [N, length], which a DataLoader takes.

        A fixed data set, as the paper's is, comes once, and not for each epoch.
        """
        recipe = self.recipe
        rounds = self.rounds(recipe)[0]
        return torch.cat([*(rounds(0) if recipe.examples else train.batches(rounds, recipe.steps))])

    @property
    def labels(self) -> dict[str, Any]:
        """Its profile and its model, as a record has them. Our own transformer needs no entry."""
        found: dict[str, Any] = {"profile": self.stored_profile}
        if code := (self.model.code if self.model else "") + core_edit():
            found |= {"model": self.model.name if self.model else "edited", "model_code": code}
        return found

    @property
    def name(self) -> str:
        return name_of(self.model_dump(exclude={"split": {"train", "test"}}) | self.labels)

    @property
    def stored_settings(self) -> dict[str, Any]:
        """The run as plain data. A change to the value that a setting has anyway is left out."""
        changed = recipes.differences(self.recipe, Recipe(**self.profile_defaults))
        changes = {name: value for name, value in self.changes.items() if name in changed}
        return self.model_dump(mode="json") | self.labels | {"changes": changes}

    @property
    def key(self) -> str:
        """A digest of all that decides the result. The device and `experiment` do not."""
        bench, recipe = self.bench, self.recipe.model_dump(exclude_defaults=True)
        tasks = task_digest(bench, self.split, self.seed)
        parts = [METHOD, self.name, recipe, self.behaviour, tasks]
        if isinstance(bench, OwnBenchmark):
            parts.append(own_answers(bench, self.split, self.seed))
        if code := self.labels.get("model_code"):
            parts.append(code)
        return digest(parts)
