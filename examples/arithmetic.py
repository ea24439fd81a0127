"""A language to copy: arithmetic on x and y in prefix form, such as `add x mul y 2`.

    taskcg audit examples/arithmetic_train.csv examples/arithmetic_test.csv \\
        --benchmark examples/arithmetic.py

The audit needs INPUTS and INTERPRETER. audit/README.md lists what else a language may define.
"""

import operator
from collections.abc import Iterator
from fractions import Fraction
from itertools import product

# Any Python values. Two programs are twins if they give the same answer on all of them,
# and not always the same one.
INPUTS = [{"x": x, "y": y} for x, y in product(range(-4, 6), repeat=2)]

OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def evaluate(words: Iterator[str], variables: dict[str, int]) -> Fraction:
    """Fractions are exact. Floats would be compared to ten digits."""
    word = next(words, "")
    if word in OPERATORS:
        return OPERATORS[word](evaluate(words, variables), evaluate(words, variables))
    if word in variables or word.isdecimal():
        return Fraction(variables.get(word, word))
    raise SyntaxError(f"expected an operator, x, y or a number, not {word!r}")


def INTERPRETER(program: str, variables: dict[str, int]) -> Fraction:
    """An error, as from dividing by 0, is an answer. A line with only errors is undecided."""
    words = iter(program.split())
    value = evaluate(words, variables)
    if rest := list(words):
        raise SyntaxError(f"{rest[0]!r} follows a whole expression")
    return value
