"""What lets training stop after any step, and go on later as if it never had."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from numpy.random import RandomState
from pydantic import BaseModel
from torch import Tensor

from taskcg.runs.records import Attempt, Point
from taskcg.train import PlainStep, Rounds, batches


class Bookmark(BaseModel):
    """The step at which the latest round of batches began, and the random numbers' state then."""

    step: int = 0
    words: list[int] = []
    place: int = 0

    def batches(self, rounds: Rounds, rng: RandomState, done: int, steps: int) -> Iterator[Tensor]:
        """The batches after `done` steps. The mark is kept up, and spares making earlier rounds."""

        def marked(step: int) -> Iterable[Tensor]:
            state = rng.get_state(legacy=False)["state"]
            self.step, self.words, self.place = step, state["key"].tolist(), state["pos"]
            return rounds(step)

        if self.step:
            rng.set_state(("MT19937", np.array(self.words, np.uint32), self.place, 0, 0.0))
        return islice(batches(marked, steps, self.step), done - self.step, None)


class Progress(BaseModel):
    """How far a run has got. With the tensors of its step, it is all that going on needs."""

    attempts: list[Attempt] = []  # those that have ended
    devices: list[str] = []
    step: int = 0  # of the present attempt, as is the rest
    bookmark: Bookmark = Bookmark()
    curve: list[Point] = []
    loss: float = 0  # summed over the steps since the curve's last point
    seconds: float = 0


class ResumableStep(PlainStep):
    """The plain step, with its model's and its optimisers' tensors by name."""

    engine = "torch.optim"

    def state(self) -> dict[str, Tensor]:
        found = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for weight, values in optimiser.state_dict()["state"].items():
                found |= {f"{number}/{weight}/{name}": value for name, value in values.items()}
        return found

    def restore(self, state: dict[str, Tensor], steps: int) -> None:
        owners: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for path, value in state.items():
            owner, _, name = path.rpartition("/")
            owners[owner][name] = value
        self.model.load_state_dict(owners.pop("model"))
        for number, optimiser in enumerate(self.optimisers):
            own = {int(o[2:]): values for o, values in owners.items() if o[0] == str(number)}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": own})
