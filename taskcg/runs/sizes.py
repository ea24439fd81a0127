"""About how much work and memory a run takes, and whether it can train at all."""

from functools import lru_cache

from taskcg.base.machine import torch_defaults
from taskcg.modules import without_identity
from taskcg.runs.run import Run
from taskcg.usercode.benchmarks import OwnBenchmark
from taskcg.usercode.models import check_network
from twinaudit.errors import InputError

# Running one task on one input takes as long as so many floating-point operations, roughly.
BUILT_IN_CALL, OWN_CALL = 2e3, 1e5


@lru_cache(maxsize=256)
@torch_defaults()
def weights_of(run: Run) -> int:
    """How many weights its model has. Any but our own is checked here, before it trains."""
    shape = run.shape
    if run.is_stock:  # apart from the small tables and gains
        return shape.width * (12 * shape.width * shape.layers + shape.vocabulary)
    network, name = run.new_model().eval(), run.labels["model"]
    check_network(network, name, shape.vocabulary, shape.context)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise InputError(f"{name} cannot train, since all of its weights are frozen")
    return sum(weight.numel() for weight in network.parameters())


def scored(run: Run, test_tasks: int) -> int:
    recipe = run.recipe
    return max(recipe.test_examples, recipe.per_task * test_tasks) + 2 * recipe.other_examples


@lru_cache(maxsize=4096)
def work(run: Run) -> float:
    """The floating-point operations of its training and its scoring."""
    recipe, shape, bench, (train, test) = run.recipe, run.shape, run.bench, run.tasks()
    attention = 0 if run.model else 2 * shape.layers * shape.width * shape.context
    per_example = 6 * shape.context * (weights_of(run) + attention)
    examples = scored(run, len(test))
    # Scoring an example takes about as long as learning from three, where the model gets it wrong.
    total = (recipe.steps * recipe.batch + 3 * examples) * per_example
    if bench.letterwise:
        return total
    calls = examples * len(set(map(without_identity, train)))  # to find which answers are novel
    return total + calls * (OWN_CALL if isinstance(bench, OwnBenchmark) else BUILT_IN_CALL)


def check_trainable(run: Run, here: bool = True) -> None:
    """Raise if training would skip tasks, or could not fit in the memory `here`."""
    recipe, shape, length, weights = run.recipe, run.shape, run.prompts.length, weights_of(run)
    train, test = run.tasks()
    if recipe.examples and recipe.examples < len(train):
        raise InputError(f"examples = {recipe.examples:,} is too few for {len(train):,} tasks")
    at_once, examples = 16 if run.is_stock else recipe.batch, scored(run, len(test))
    activations = at_once * length * shape.layers * (20 * shape.width + 3 * shape.heads * length)
    needs = {  # in bytes
        f"a model of {weights:,} weights": 32 * weights + (0 if run.model else 4 * activations),
        f"examples = {recipe.examples}": 4 * length * (recipe.examples or 0),
        f"batch = {recipe.batch}": 32 * length * recipe.batch,
        f"scoring {examples:,} examples": 32 * length * examples,
    }
    if here and (total := sum(needs.values())) > 1e9:  # a small run is spared Dask's import
        from distributed.system import MEMORY_LIMIT

        if total > MEMORY_LIMIT:
            raise InputError(
                f"{run.name} needs about {total / 1e9:,.1f} GB, most of it for "
                f"{max(needs, key=needs.__getitem__)}; the limit is {MEMORY_LIMIT / 1e9:.1f} GB"
            )
