"""A file of modules: `taskcg audit examples/split.csv --benchmark examples/rearrangements.py`.

Each public function is a module. It takes one or two strings of a-z, and returns another.
"""

BLOCK = 6  # the letters that a model writes for each output


def reverse(text: str) -> str:
    return text[::-1]


def rotate(text: str) -> str:
    return text[1:] + text[:1]


def swap(text: str) -> str:
    return text[1:2] + text[:1] + text[2:]


def chop(text: str) -> str:
    return text[:-1]


def mirror(text: str) -> str:
    return "".join(chr(ord("a") + ord("z") - ord(letter)) for letter in text)
