"""Models of your own: any callable that makes a network from tokens to logits."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from torch import Tensor, nn

from taskcg.usercode.fingerprints import code_fingerprint
from taskcg.usercode.loading import Imports, copy_of, run_file
from taskcg.usercode.watch import refusing
from twinaudit.errors import InputError, unknown

USAGE = "give a class or function that takes (vocabulary, context), or FILE.py:Name"
# The callables that were given in this process, by digest. A copy would rewrite their classes.
ORIGINALS: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class OwnModel:
    """What `Run(model=...)` holds. A worker gets the code as it was when the run was made."""

    name: str  # in tables
    code: str  # a digest of the callable, with all that it uses
    copy: bytes = field(compare=False, repr=False)
    imports: Imports | None = field(compare=False, repr=False)

    def __call__(self, vocabulary: int, context: int) -> nn.Module:
        imports = self.imports.active() if self.imports else nullcontext()
        with refusing(f"making {self.name}({vocabulary}, {context}) raised"), imports:
            make = ORIGINALS.get(self.code) or cloudpickle.loads(self.copy)
            network = make(vocabulary, context)
        if not isinstance(network, nn.Module):
            raise InputError(f"{self.name} made {network!r:.60}, which is not an nn.Module")
        return network

    def check_unchanged(self) -> None:
        if (make := ORIGINALS.get(self.code)) and code_fingerprint(make, self.imports) != self.code:
            raise InputError(f"what {self.name} uses has changed since its run was made; remake it")


def name_of(make: Any) -> str:
    """
    >>> name_of(partial(nn.GRU, hidden_size=64))
    'GRU(hidden_size=64)'
    """
    if not isinstance(make, partial):
        return getattr(make, "__name__", type(make).__name__).strip("<>")
    arguments = [*map(text_of, make.args)]
    arguments += [f"{name}={text_of(value)}" for name, value in sorted(make.keywords.items())]
    return name_of(make.func) + (f"({', '.join(arguments)})" if arguments else "")


def text_of(argument: Any) -> str:
    """An argument in words that are the same in every process: so, with no address."""
    return name_of(argument) if callable(argument) else re.sub(r" at 0x\w+", "", repr(argument))


def own_model(source: Any) -> OwnModel:
    """From a class, a function, a `partial`, or "FILE.py:Name"."""
    if isinstance(source, OwnModel):
        return source
    make, name, imports = source, name_of(source), None
    if isinstance(source, str) and ".py:" in source:
        file, _, title = source.rpartition(":")
        names, imports = run_file(Path(file).expanduser())
        if title not in names:
            raise unknown(f"model in {file}", title, (n for n in names if callable(names[n])))
        make = names[title]
        name = title + "".join(name_of(make).partition("(")[1:])
    if isinstance(make, nn.Module):
        raise InputError(f"model is a network already; {USAGE}. taskcg.score takes a trained one.")
    if not callable(make):
        raise InputError(f"model = {source!r:.60}, but that makes no network; {USAGE}")
    with refusing(f"the model {name} cannot be sent to a worker:"):
        copy = copy_of(make)
    ORIGINALS[code := code_fingerprint(make, imports)] = make
    return OwnModel(name, code, copy, imports)


@torch.no_grad()
def check_network(network: nn.Module, name: str, vocabulary: int, context: int) -> None:
    """Raise unless the network is what scoring assumes. It must be in evaluation mode.

    Scoring shows it whole examples, so one that reads later tokens would seem perfect.
    """
    if (weight := next(network.parameters(), None)) is None:
        raise InputError(f"{name} has no weights")
    generator, wanted = torch.Generator().manual_seed(0), (4, context, vocabulary)
    tokens = torch.randint(vocabulary, wanted[:2], generator=generator).to(weight.device)

    def logits_of(tokens: Tensor) -> Tensor:
        same_noise = torch.random.fork_rng([weight.device] if weight.is_cuda else [])
        with refusing(f"{name}, on tokens of shape {wanted[:2]}, raised"), same_noise:
            found = network(tokens)
        if not (isinstance(found, Tensor) and found.shape == wanted):
            gave = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
            raise InputError(f"{name} must give logits of the shape {wanted}, but it gave {gave}")
        return found.float().nan_to_num(neginf=0)

    logits = logits_of(tokens)
    for place in range(1, context):
        changed = torch.cat([tokens[:, :place], (tokens[:, place:] + 1) % vocabulary], 1)
        if (logits_of(changed) - logits)[:, :place].abs().max() > 1e-4 * logits.abs().max():
            raise InputError(
                f"{name} sees later tokens, so it could read its answers: its logits before place "
                f"{place} depend on the tokens from there on. It must be causal, and no encoder."
            )
