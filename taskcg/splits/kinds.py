"""Every kind of split by its name, and the columns that splits have in tables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from taskcg.samplers import Split
from taskcg.splits import custom, mixed, published, remedies  # noqa: F401
from twinaudit.errors import InputError, unknown

# The numbers that only some splits have. Each stands in a run's name by its first letter, and is
# a column of tables, with this type.
SPLIT_PARAMETERS = {"n": "Int64", "threshold": "float", "shared": "float", "alpha": "float"}
SPLIT_PARAMETERS |= {"share": "float"}


def subclasses(parent: type[Split]) -> Iterator[type[Split]]:
    for child in parent.__subclasses__():
        yield from (child, *subclasses(child))


SPLITS = {c.model_fields["kind"].default: c for c in subclasses(Split) if "kind" in c.model_fields}


def parameter_columns(splits: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The columns for a table of these splits. Every table has the first two."""
    used = {"n", "threshold"}.union(*splits)
    return {name: kind for name, kind in SPLIT_PARAMETERS.items() if name in used}


def as_split(given: Any) -> Split:
    """A split, from itself, its settings as a record has them, or its kind and settings as text.

    >>> as_split("within_k:k=3,slots=7")
    WithinK(k=3, slots=7, kind='within_k')
    """
    if isinstance(given, Split) and hasattr(given, "kind"):
        return given
    if isinstance(given, str):
        kind, *settings = re.split(r"[\s:,]+", re.sub(r"\s*=\s*", "=", given).strip(" :,"))
        given = dict(setting.partition("=")[::2] for setting in settings) | {"kind": kind}
    if not (isinstance(given, dict) and "kind" in given):
        raise InputError(f"split = {given!r:.80}, but it must be a split, such as WithinK(k=3)")
    if given["kind"] not in SPLITS:
        raise unknown("split", given["kind"], sorted(SPLITS.keys() - {"custom"}))
    return SPLITS[given["kind"]](**given)
