"""How a model is sized, trained and scored. A profile is a choice of these settings."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from taskcg.losses import LossName
from taskcg.prompts import Style
from taskcg.settings import Settings

Profile = Literal["tiny", "fast", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)


class Recipe(Settings):
    """The defaults are the paper's (A.4, A.5).

    A run's key leaves out settings at their default, so a default must never change, and a new
    setting's default must be the behaviour from before it existed.
    """

    width: PositiveInt = 120
    heads: PositiveInt = 6
    layers: PositiveInt = 3
    embedding_std: PositiveFloat = 0.02
    matrix_std: PositiveFloat = 0.02

    steps: PositiveInt = 19_600  # 100 epochs of 196 batches
    batch: PositiveInt = 512
    examples: PositiveInt | None = 100_000  # None: fresh inputs at every step
    curriculum: NonNegativeInt = 0  # steps until all training tasks are in use
    retries: NonNegativeInt = 0  # times that an underfit run starts again, with twice the steps

    loss: LossName = "all"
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
            raise ValueError(f"width {self.width} is not a multiple of heads = {self.heads}")
        if self.curriculum and self.examples:
            raise ValueError("a curriculum needs fresh inputs: set examples to None")
        return self


# docs/method.md gives the reason for each departure from the paper.
SMALL: dict[str, Any] = {
    "width": 64,
    "heads": 4,
    "embedding_std": 0.03,
    "batch": 64,
    "examples": None,
    "retries": 1,
    "optimiser": "muon",
    "muon_rate": 0.006,
    "adamw_rate": 0.015,
    "warmup": 20,
    "schedule": "linear",
    "mixed_precision": True,
    "test_examples": 2000,
    "other_examples": 1000,
    "curve_examples": 100,
}
FAST: dict[tuple[str, Style], dict[str, Any]] = {
    ("uniform", "direct"): {
        "width": 96,
        "heads": 6,
        "embedding_std": 0.1,
        "matrix_std": 0.04,
        "steps": 4000,
        "curriculum": 1000,
        "muon_rate": 0.012,
        "adamw_rate": 0.01,
        "momentum": 0.85,
        "weight_decay": 0.05,
        "per_task": 8,
    },
    ("uniform", "steps"): {
        "embedding_std": 0.1,
        "matrix_std": 0.06,
        "steps": 2000,
        "batch": 32,
        "optimiser": "adamw",
        "adamw_rate": 0.004,
        "warmup": 50,
        "falling": 0.5,
    },
    ("diverse", "direct"): {
        "embedding_std": 0.02,
        "matrix_std": 0.01,
        "weight_decay": 0.15,
        "steps": 7000,
        "adamw_rate": 0.02,
        "per_task": 8,
    },
    ("diverse", "steps"): {"steps": 3500},
}
TINY: dict[str, Any] = {
    "width": 16,
    "heads": 2,
    "layers": 1,
    "steps": 20,
    "batch": 16,
    "warmup": 2,
    "retries": 0,
    "mixed_precision": False,
    "test_examples": 64,
    "other_examples": 32,
    "per_task": 0,
    "curve_examples": 16,
}


def recipe_for(profile: Profile, benchmark: str, style: Style, orders: int) -> Recipe:
    """`orders` is the most orders of modules that the training tasks can hold."""
    if profile == "paper":
        return Recipe()
    fast = FAST.get((benchmark, style), FAST["diverse", style])  # users' modules train as diverse
    settings = SMALL | (TINY if profile == "tiny" else fast)
    if (profile, benchmark, style) == ("fast", "uniform", "direct") and orders <= 120:
        settings |= {"steps": 2000, "curriculum": 500}  # there are fewer tables to memorise
    return Recipe(**settings)


def departures(profile: Profile) -> str:
    """A line for readers on how a profile differs from the paper."""
    return {
        "tiny": "Profile tiny: a dry run with toy models, which fit nothing and show nothing.",
        "fast": "Profile fast: the paper's data, loss and scores, with narrower models, fewer and "
        "smaller batches, fresh inputs, and Muon for most models (docs/method.md).",
        "paper": "Profile paper: the model and training of the paper's A.4 and A.5.",
    }[profile]
