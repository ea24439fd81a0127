"""NL-RX (Locascio et al., 2016): regular expressions such as `( [ <VOW> ] ) . * ( <M0> )`.

The answer is the minimal automaton, which is the same for all expressions that match the same
strings. So twins are exact. From loosest to tightest, the operators are `|`, `&` (both), one after
another, then `*`, `+` and `{n,}`, and `~` (not).
"""

import re
from functools import lru_cache, partial, reduce
from typing import Any

from automata.base import config
from automata.fa.dfa import DFA
from automata.fa.nfa import NFA

INPUTS, ISOLATED = [None], True

WORDS = {"<M0>": "dog", "<M1>": "truck", "<M2>": "ring", "<M3>": "lake"}
# Characters that no expression can tell apart are one symbol: z is any other small consonant, A and
# Z are the capital vowels and consonants, 0 is a digit, and ? is anything else. # stands for \b.
SMALL = "".join(sorted({*"".join(WORDS.values()), "z"}))
SYMBOLS = SMALL + "AZ0?#"
CLASSES = {"[<VOW>]": "aeiouA", "[<NUM>]": "0", "[<CAP>]": "AZ", "[<LOW>]": SMALL}
CLASSES |= {"[<LET>]": SMALL + "AZ", ".": SYMBOLS, r"\b": "#"}
TOKEN = re.compile(r"\[<\w+>\]|<\w+>|\{\d+,\}|\\b|.")
ON_DFAS: dict[str, Any] = {"|": DFA.union, "&": DFA.intersection, "~": DFA.complement}
ON_NFAS: dict[str, Any] = {"then": NFA.concatenate, "*": NFA.kleene_star}
NEW_DFA = partial(DFA, input_symbols=set(SYMBOLS), initial_state=0)

# For each state: whether it accepts, and the state after each symbol. The start is state 0.
Automaton = tuple[tuple[bool, tuple[int, ...]], ...]


def canonical(dfa: DFA) -> Automaton:
    """A minimal automaton, with its states numbered in the order in which a search meets them."""
    order, states = [dfa.initial_state], []
    for state in order:
        after = [dfa.transitions[state][symbol] for symbol in SYMBOLS]
        order += [s for s in dict.fromkeys(after) if s not in order]
        states.append((state in dfa.final_states, tuple(map(order.index, after))))
    return tuple(states)


def as_dfa(states: Automaton) -> DFA:
    moves = {n: dict(zip(SYMBOLS, after, strict=True)) for n, (_, after) in enumerate(states)}
    final = {n for n, (accepts, _) in enumerate(states) if accepts}
    return NEW_DFA(states=set(moves), transitions=moves, final_states=final)


@lru_cache(maxsize=50_000)
def apply(operator: str, *parts: Automaton) -> Automaton:
    """Few different automata ever meet, so most results are remembered."""
    # Checking and freezing each automaton would take most of the time.
    config.should_validate_automata, config.allow_mutable_automata = False, True
    if not parts:
        strings = {WORDS[operator]} if operator in WORDS else set(CLASSES[operator])
        dfa = DFA.from_finite_language(set(SYMBOLS), strings)
    elif operator in ON_DFAS:
        dfa = ON_DFAS[operator](*map(as_dfa, parts), minify=False)
    else:
        nfas = (NFA.from_dfa(as_dfa(part).to_partial(minify=False)) for part in parts)
        dfa = DFA.from_nfa(ON_NFAS[operator](*nfas), minify=False)
    return canonical(dfa.to_complete().minify())


def joined(tokens: list[str], operators: str = "|&") -> Automaton:
    """Parts with the loosest of the operators between them. The next token is the list's last."""
    if not operators:
        found = repeated(tokens)
        while tokens and tokens[-1] not in ("|", "&", ")"):
            found = apply("then", found, repeated(tokens))
        return found
    found = joined(tokens, operators[1:])
    while tokens and tokens[-1] == operators[0]:
        found = apply(tokens.pop(), found, joined(tokens, operators[1:]))
    return found


def repeated(tokens: list[str]) -> Automaton:
    found = single(tokens)
    while tokens and (tokens[-1] in ("*", "+") or tokens[-1].endswith(",}")):
        least = int({"*": "0", "+": "1"}.get(token := tokens.pop(), token[1:-2]))
        found = reduce(lambda a, b: apply("then", b, a), [found] * least, apply("*", found))
    return found


def single(tokens: list[str]) -> Automaton:
    token = tokens.pop() if tokens else "the end"
    if token == "~":
        return apply("~", single(tokens))
    if token == "(":
        found = joined(tokens)
        if not tokens or tokens.pop() != ")":
            raise SyntaxError("a bracket is left open")
        return found
    if token not in WORDS and token not in CLASSES:
        raise SyntaxError(f"expected a word, a class or a bracket, not {token!r}")
    return apply(token)


def INTERPRETER(program: str, x: None) -> Automaton:
    """
    >>> INTERPRETER("( <M0> ) & ( [ <NUM> ] )", None) == INTERPRETER("~ ( . * )", None)
    True
    """
    tokens = TOKEN.findall("".join(program.split()))[::-1]
    found = joined(tokens)
    if tokens:
        raise SyntaxError("a bracket closes that was never opened")
    return found
