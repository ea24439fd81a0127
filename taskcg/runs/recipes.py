"""How a model is sized, trained and scored. A profile is a choice of these settings."""

import math
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from taskcg.base.errors import InputError
from taskcg.base.settings import Settings

Profile = Literal["tiny", "fast", "thorough", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
MOST_WEIGHTS = 2 * 10**9


class Recipe(Settings):
    """The defaults are the paper's (A.4, A.5).

    A run's key leaves out settings at their default, so a default must never change, and a new
    setting's default must be the behaviour from before it existed.
    """

    width: PositiveInt = 120
    heads: PositiveInt = 6
    layers: int = Field(default=3, gt=0, le=1000)
    embedding_std: PositiveFloat = 0.02
    matrix_std: PositiveFloat = 0.02

    steps: int = Field(default=19_600, gt=0, le=10**9)  # 100 epochs of 196 batches
    batch: PositiveInt = 512
    examples: PositiveInt | None = 100_000  # None: fresh inputs at every step
    curriculum: NonNegativeInt = 0  # steps until all training tasks are in use
    # The share of the steps over which the lengths of tasks come in by turns, shortest first.
    stages: float | None = Field(default=None, ge=0, le=1)  # None: tasks are drawn evenly
    retries: NonNegativeInt = 0  # times that an underfit run starts again, with twice the steps

    loss: Literal["all", "expected", "written"] = "all"  # training/losses.py explains them
    optimiser: Literal["adamw", "muon"] = "adamw"
    adamw_rate: PositiveFloat = 3e-4
    muon_rate: PositiveFloat = 0.01
    momentum: float = Field(default=0.9, ge=0, lt=1)  # Muon's
    weight_decay: float = Field(default=0.1, ge=0)
    warmup: NonNegativeInt = 100
    schedule: Literal["cosine", "linear"] = "cosine"
    falling: float = Field(default=0.9, gt=0, le=1)  # linear: the last share of steps
    mixed_precision: bool = False  # multiply in 16 bits where the hardware can

    test_examples: PositiveInt = 10_000
    other_examples: PositiveInt = 10_000  # for `seen`, and for each other k
    per_task: NonNegativeInt = 1  # the fewest examples of a test task
    curve_examples: PositiveInt = 512

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % self.heads:
            raise InputError(f"width {self.width} is not a multiple of heads = {self.heads}")
        if self.curriculum and self.examples:
            raise InputError("examples needs curriculum = 0 too: a curriculum takes fresh inputs")
        if self.stages is not None and (self.curriculum or self.examples):
            raise InputError("give stages = None too: it needs curriculum = 0 and examples = None")
        if (weights := 12 * self.layers * self.width**2) > MOST_WEIGHTS:
            raise InputError(
                f"width = {self.width} and layers = {self.layers} make {weights:,} weights; "
                f"the limit is {MOST_WEIGHTS:,}"
            )
        return self

    def of_attempt(self, earlier: int) -> Self:
        """Each attempt trains for twice as long as the one before."""
        longer = {name: getattr(self, name) * 2**earlier for name in ("steps", "curriculum")}
        return self.model_copy(update=longer)

    def idle(self) -> dict[str, str]:
        """The settings that do nothing in this recipe, each with the reason."""
        found: dict[str, str] = {}
        if self.optimiser != "muon":
            found |= dict.fromkeys(["muon_rate", "momentum"], f"the optimiser is {self.optimiser}")
        if self.schedule != "linear":
            found["falling"] = f"the schedule is {self.schedule}"
        if self.warmup >= self.of_attempt(self.retries).steps:
            found |= dict.fromkeys(["schedule", "falling"], "every step is part of the warm-up")
        return found


class Row(NamedTuple):
    """Settings, and the runs that get them. A later row overrides an earlier one."""

    profiles: str
    kinds: str  # part of "uniform direct within_k" and so on; empty for every kind
    settings: dict[str, Any]
    orders: float = math.inf  # only if the training tasks hold at most so many orders of modules


# docs/method.md shows this as a table, with the reason for each departure from the paper.
# fmt: off
TABLE = [
    Row("tiny fast thorough", "", {
        "width": 64, "heads": 4, "embedding_std": 0.03, "batch": 64, "examples": None, "retries": 1,
        "optimiser": "muon", "muon_rate": 0.006, "adamw_rate": 0.015, "warmup": 20,
        "schedule": "linear", "mixed_precision": True,
        "test_examples": 2000, "other_examples": 1000, "curve_examples": 100}),
    Row("tiny", "", {
        "width": 16, "heads": 2, "layers": 1, "steps": 20, "batch": 16, "retries": 0, "warmup": 2,
        "mixed_precision": False,
        "test_examples": 64, "other_examples": 32, "per_task": 0, "curve_examples": 16}),
    Row("fast", "uniform direct", {
        "width": 96, "heads": 6, "embedding_std": 0.1, "matrix_std": 0.04, "steps": 4000,
        "curriculum": 1000, "muon_rate": 0.012, "adamw_rate": 0.01, "momentum": 0.85,
        "weight_decay": 0.05, "per_task": 8}),
    Row("fast", "uniform direct", {"steps": 2000, "curriculum": 500}, orders=120),
    Row("fast", "uniform steps", {
        "embedding_std": 0.1, "matrix_std": 0.06, "steps": 2000, "batch": 32, "optimiser": "adamw",
        "adamw_rate": 0.004, "warmup": 50, "falling": 0.5}),
    Row("fast thorough", "diverse direct", {
        "embedding_std": 0.02, "matrix_std": 0.01, "steps": 7000, "adamw_rate": 0.02,
        "weight_decay": 0.15, "per_task": 8}),
    Row("fast thorough", "diverse steps", {"steps": 3500}),
    Row("thorough", "diverse direct", {"width": 96, "heads": 3, "loss": "expected"}),
    Row("thorough", "diverse steps", {"width": 96, "heads": 3, "loss": "written"}),
    Row("tiny fast thorough", "mixed_k", {"stages": 0.5, "curriculum": 0}),
]
# fmt: on
# Where `fast` fits already, a `thorough` run is the `fast` run, and one record counts for both.
SAME_AS: dict[tuple[str, str], Profile] = {("thorough", "uniform"): "fast"}
DEPARTURES = {
    "tiny": "Profile tiny: a dry run with toy models, which fit nothing and show nothing.",
    "fast": "Profile fast: the paper's data, loss and scores, with narrower models, fewer and "
    "smaller batches, fresh inputs, and Muon for most models (docs/method.md).",
    "thorough": "Profile thorough: the paper's data and scores, with narrower models, fewer and "
    "smaller batches, fresh inputs, Muon for most models, and on diverse another loss "
    "(docs/method.md).",
    "paper": "Profile paper: the model and training of the paper's A.4 and A.5.",
}


def settings_for(profile: str, kind: str, orders: int, k: int, slots: int) -> dict[str, Any]:
    """What the profile changes in the paper's recipe, for a run of this kind."""
    rows = (r for r in TABLE if profile in r.profiles and r.kinds in kind and orders <= r.orders)
    settings = {name: value for row in rows for name, value in row.settings.items()}
    if profile in ("fast", "thorough") and kind.endswith("direct mixed_k"):
        # A model that composes inside itself needs a layer and a share of time for each module.
        steps = max(settings["steps"], 1500 * k)
        settings |= {"layers": slots + 1, "steps": steps, "loss": "written"}
    return settings
