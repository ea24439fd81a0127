"""Profiles: which recipe a run gets, and which changes to it make sense."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

from taskcg.modules import IDENTITY, UNIFORM, Task, without_identity
from taskcg.samplers import Prefix, Split
from taskcg.splits.custom import Custom
from taskcg.splits.mixed import MixedLengths
from taskcg.splits.published import Shifted
from taskcg.train import Recipe
from twinaudit.errors import InputError

Profile = Literal["tiny", "fast", "thorough", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
MOST_WEIGHTS = 2 * 10**9
OWN = "own"  # the `positions` of a user's model, which sees to the order of tokens itself
TRANSFORMER_ONLY = ("width", "heads", "layers", "embedding_std", "matrix_std", "mixed_precision")


class Row(NamedTuple):
    """Settings, and the runs that get them. A later row overrides an earlier one."""

    profiles: str
    kinds: str  # words that all describe the run, as in "uniform direct"; empty for every run
    settings: dict[str, Any]
    orders: float = math.inf  # only if the training tasks hold at most so many orders of modules


# docs/method.md shows this as a table, with the reason for each departure from the paper. A key
# leaves out the settings that are at their default in `Recipe`, so those defaults never change.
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
    Row("tiny fast thorough", "mixed", {"stages": 0.5, "curriculum": 0}),
    Row("fast thorough", OWN, {"optimiser": "adamw", "adamw_rate": 0.005, "warmup": 50}),
]
# fmt: on
DEPARTURES = {
    "tiny": "Profile tiny: a dry run with toy models, which fit nothing and show nothing.",
    "fast": "Profile fast: the paper's data, loss and scores, with narrower models, fewer and "
    "smaller batches, fresh inputs, and Muon for most models (docs/method.md).",
    "thorough": "Profile thorough: the paper's data and scores, with narrower models, fewer and "
    "smaller batches, fresh inputs, Muon for most models, and on diverse another loss "
    "(docs/method.md).",
    "paper": "Profile paper: the model and training of the paper's A.4 and A.5.",
}


def family_of(benchmark: str) -> str:
    """A user's modules train as diverse's do."""
    return "uniform" if UNIFORM.fullmatch(benchmark) else "diverse"


def stored_profile(profile: Any, benchmark: str) -> Profile:
    """Where `fast` fits already, a `thorough` run is the `fast` run: one record counts for both."""
    return "fast" if (profile, family_of(benchmark)) == ("thorough", "uniform") else profile


def profile_defaults(
    profile: str, benchmark: str, style: str, positions: str, split: Split, modules: int
) -> dict[str, Any]:
    """What the profile changes in the paper's recipe, for such a run."""
    orders = math.perm(modules, split.k)  # the most that the training tasks can hold
    if isinstance(split, Prefix | Shifted):
        orders = min(orders, split.n)
    elif isinstance(split, Custom):
        orders = len(set(map(without_identity, split.train)))
    mixed = isinstance(split, MixedLengths)
    words = {family_of(benchmark), style, positions, "mixed" * mixed}
    settings: dict[str, Any] = {}
    for row in TABLE:
        if profile in row.profiles and words >= set(row.kinds.split()) and orders <= row.orders:
            settings |= row.settings
    if profile in ("fast", "thorough") and style == "direct" and mixed:
        # A model that composes inside itself needs a layer and a share of time for each module.
        steps = max(settings["steps"], 1500 * split.k)
        settings |= {"layers": split.slots + 1, "steps": steps, "loss": "written"}
    return {n: v for n, v in settings.items() if positions != OWN or n not in TRANSFORMER_ONLY}


def of_attempt(recipe: Recipe, earlier: int) -> Recipe:
    """Each attempt trains for twice as long as the one before."""
    longer = {name: getattr(recipe, name) * 2**earlier for name in ("steps", "curriculum")}
    return recipe.model_copy(update=longer)


def differences(recipe: Recipe, other: Recipe) -> list[str]:
    return [name for name, value in recipe if value != getattr(other, name)]


def check(recipe: Recipe, rotary: bool) -> None:
    """Raise if its settings contradict each other."""
    if recipe.width % recipe.heads:
        raise InputError(f"width {recipe.width} is not a multiple of heads = {recipe.heads}")
    if rotary and recipe.width // recipe.heads % 2:
        raise InputError("rotary positions turn pairs of numbers, so width / heads must be even")
    if recipe.curriculum and recipe.examples:
        raise InputError("examples needs curriculum = 0 too: a curriculum takes fresh inputs")
    if recipe.stages is not None and (recipe.curriculum or recipe.examples):
        raise InputError("give stages = None too: it needs curriculum = 0 and examples = None")
    if (weights := 12 * recipe.layers * recipe.width**2) > MOST_WEIGHTS:
        raise InputError(
            f"width = {recipe.width} and layers = {recipe.layers} make {weights:,} weights; "
            f"the limit is {MOST_WEIGHTS:,}"
        )


def check_changes(
    recipe: Recipe, defaults: Recipe, train: Sequence[Task], test: Sequence[Task]
) -> None:
    """Raise if a change would do nothing, or would keep some training tasks out of training."""
    if recipe.curriculum > recipe.steps and len(train) > 2:
        raise InputError(
            f"the curriculum takes {recipe.curriculum:,} steps to bring in all training tasks, but "
            f"steps = {recipe.steps:,}; change curriculum too, say to {recipe.steps // 4}"
        )
    idle: dict[str, str] = {}  # each setting that can have no effect, with the reason
    if recipe.optimiser != "muon":
        idle |= dict.fromkeys(["muon_rate", "momentum"], f"the optimiser is {recipe.optimiser}")
    if recipe.schedule != "linear":
        idle["falling"] = f"the schedule is {recipe.schedule}"
    if recipe.warmup >= of_attempt(recipe, recipe.retries).steps:
        idle |= dict.fromkeys(["schedule", "falling"], "every step is part of the warm-up")
    if len(train) <= 2 and not recipe.examples:
        idle["curriculum"] = "it starts with two training tasks, and there are no more"
    if len({task.count(IDENTITY) for task in train}) == 1:
        idle["stages"] = "the training tasks all have one length"
    if max(recipe.per_task, defaults.per_task) * len(test) <= recipe.test_examples:
        idle["per_task"] = "test_examples gives each test task that many already"
    for name in differences(recipe, defaults):
        if name in idle:
            raise InputError(f"changing {name} would do nothing, since {idle[name]}")
