"""Marking an exercise, whatever form a right answer takes."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from taskcg.settings import plain_data
from twinaudit.errors import InputError

Rule = Callable[[Any], object]


def forms(answer: Any) -> Iterator[Any]:
    """The answer, and then what it may stand for: a list or a line of names for a task, and so on.

    >>> [*forms("Sort > id")][-1], [*forms([["f1"], "f2 f3"])][-1], [*forms("25%")][-1]
    (('sort', 'id'), (('f1',), ('f2', 'f3')), 0.25)
    """
    yield answer
    yield (answer := plain_data(answer))
    if isinstance(answer, str):
        yield (text := answer.strip().lower())
        with suppress(ValueError, ZeroDivisionError):
            number = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            yield int(number) if number.denominator == 1 else float(number)
            return
        yield tuple(re.findall(r"\w+", text))
    elif isinstance(answer, list | tuple | set):
        items = [*map(plain_data, answer)]
        if len(items) == 1:
            yield items[0]
        yield tuple(items)
        yield tuple(
            tuple(item.split() if isinstance(item, str) else item)
            for item in items
            if isinstance(item, Iterable)
        )
    elif isinstance(answer, float) and answer.is_integer():
        yield int(answer)


def sealed(key: str) -> Rule:
    """The rule in `key`, which is base64 of the JSON [right answer, tolerance], to hide it."""
    right, tolerance = json.loads(base64.b64decode(key))
    if isinstance(right, str):
        return lambda answer: answer == right
    return lambda answer: abs(float(answer) - right) <= tolerance


def mark(answer: Any, is_right: Rule | str) -> str:
    if answer is None:
        return "Not answered yet."
    rule = sealed(is_right) if isinstance(is_right, str) else is_right
    remark = "that is not the kind of answer that the exercise asks for."
    for form in forms(answer):
        try:
            if rule(form):
                return "Correct."
            remark = "try again."
        except Exception as error:  # only our own errors are worded for a student
            if isinstance(error, InputError) and remark != "try again.":
                remark = str(error)
    return f"Not quite: {remark}"
