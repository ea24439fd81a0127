"""Noticing an edit to the files that build, train and score a model.

The kernel is a copy of the unedited network and step, and the stored runs were made by them. So
after an edit, the plain step trains, and runs have other keys.
"""

from functools import cache
from pathlib import Path

from taskcg import evaluate, model, prompts, train
from taskcg.base.folders import digest
from taskcg.usercode.fingerprints import without_comments
from twinaudit.errors import InputError

FILES = [Path(str(module.__file__)) for module in (model, train, prompts, evaluate)]
# Of those files as released. A change that leaves every result as it is must bring this up to date.
RELEASED = "17cd62f3130cbf40"


@cache
def code_of(file: Path, modified: int) -> str:
    return without_comments(file.read_text("utf-8"))


def sources() -> list[str]:
    return [code_of(file, file.stat().st_mtime_ns) for file in FILES]


IMPORTED = sources()
FINGERPRINT = digest(IMPORTED)
LAYERS = [model.Attention, model.Block, model.Transformer]
FORWARDS = [layer.forward for layer in LAYERS]


def core_edit() -> str:
    """A digest of the code of those files if it was edited, and else "". Comments don't count."""
    if sources() != IMPORTED:
        raise InputError("taskcg's own code was edited after its import: restart Python to use it")
    if [getattr(model, layer.__name__).forward for layer in LAYERS] != FORWARDS:
        raise InputError(
            "a layer of taskcg.model was replaced in this process only, which workers cannot see. "
            "Edit the file, or give your network as Run(model=...)."
        )
    return "" if FINGERPRINT == RELEASED else FINGERPRINT
