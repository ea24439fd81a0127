"""SCAN (Lake and Baroni, 2018): commands such as `IN: walk twice OUT: I_WALK I_WALK`.

A command has no input, so twins are different commands with the same actions.
"""

from itertools import product

INPUTS = [None]

VERBS = {verb: [f"I_{verb.upper()}"] for verb in ("walk", "look", "run", "jump")}
MOVES = dict(VERBS)
for (verb, act), side in product([*VERBS.items(), ("turn", [])], ("left", "right")):
    turn = [f"I_TURN_{side.upper()}"]
    MOVES[f"{verb} {side}"] = turn + act
    MOVES[f"{verb} opposite {side}"] = turn * 2 + act
    MOVES[f"{verb} around {side}"] = (turn + act) * 4
PHRASES = {
    move + ending: " ".join(actions * times)
    for move, actions in MOVES.items()
    for times, ending in enumerate(("", " twice", " thrice"), start=1)
}


def INTERPRETER(program: str, x: None) -> str:
    """
    >>> INTERPRETER("jump left after walk twice", None)
    'I_WALK I_WALK I_TURN_LEFT I_JUMP'
    """
    phrases = program.split(" and ", 1) if " and " in program else program.split(" after ", 1)[::-1]
    for phrase in phrases:
        if phrase not in PHRASES:
            raise SyntaxError(f"SCAN has no phrase {phrase!r:.60}")
    return " ".join(PHRASES[phrase] for phrase in phrases)


def PROGRAM(line: str) -> str:
    """The command. A line may also be the command alone."""
    return " ".join(line.lower().lstrip().partition("out:")[0].removeprefix("in:").split())


def TARGET(line: str) -> str:
    _, has_actions, actions = line.upper().partition("OUT:")
    return actions if has_actions else INTERPRETER(PROGRAM(line), None)


def PREDICTION(line: str) -> dict[str, str]:
    """A model may write whole lines. One that stops before OUT: has an empty answer."""
    source, _, actions = line.upper().lstrip().partition("OUT:")
    return {"source": source, "prediction": actions} if source.startswith("IN:") else {}
