"""Time `taskcg audit` and measure its memory, at real benchmarks' sizes and at ten times those.

python benchmarks/audit.py [--out audit.csv] [--data FOLDER]

The lines are generated. With a folder that holds NL-RX's targ-train.txt and targ-test.txt and
MBPP's mbpp.jsonl, it times those released files too.
"""

import argparse
import json
import random
import subprocess
import sys
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import taskcg
from taskcg.modules import without_identity
from taskcg.samplers import Sides
from taskcg.seeding import seeded_rng, shuffled
from twinaudit.languages import nlrx, pcfg, scan

DIVERSE = taskcg.benchmark("diverse")
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def with_repeats(count: int) -> Sides:
    """Random seven-slot tasks that may repeat a module, so that most are different functions."""
    numbers = seeded_rng(0, "audit").permutation(7**7)[:count].tolist()
    tasks = [tuple(DIVERSE.names[n // 7**slot % 7] for slot in range(7)) for n in numbers]
    return tasks[: count * 4 // 5], tasks[count * 4 // 5 :]


def scan_lines(count: int) -> list[str]:
    """Commands with their actions. SCAN has 20,910, so more lines repeat some."""
    pairs = product(scan.PHRASES, ["and", "after"], scan.PHRASES)
    commands = shuffled([*scan.PHRASES, *map(" ".join, pairs)], seeded_rng(0, "audit"))
    return [f"IN: {c} OUT: {scan.INTERPRETER(c, None)}" for c in islice(cycle(commands), count)]


def pcfg_lines(count: int) -> list[str]:
    """Random trees of 3 to 12 functions. More of them differ than in the real benchmark."""
    rng, functions = random.Random(0), [*pcfg.UNARY, *pcfg.BINARY]

    def tree(size: int) -> str:
        if not size:
            return "A1 B2 C3"
        if (function := rng.choice(functions)) in pcfg.UNARY:
            return f"{function} {tree(size - 1)}"
        left = rng.randrange(size)
        return f"{function} {tree(left)} , {tree(size - 1 - left)}"

    return [tree(rng.randint(3, 12)) for _ in range(count)]


def nlrx_lines(count: int) -> list[str]:
    """Random expressions of one to four operators."""
    rng, leaves = random.Random(0), ["<M0>", "<M1>", *(c for c in nlrx.CLASSES if c != r"\b")]
    forms = ["( {} ) *", "( {} ) +", "~ ( {} )", "( {} ) {{ 3 , }}", ". * {} . *", "{} . *"]
    forms += ["( {} ) & ( {} )", "( {} ) | ( {} )", "( {} ) . * ( {} ) . *"]

    def expression(size: int) -> str:
        if not size:
            return rng.choice(leaves)
        form = rng.choice(forms)
        first = size - 1 if form.count("{}") == 1 else rng.randrange(size)
        return form.format(expression(first), expression(size - 1 - first))

    return [expression(rng.randint(1, 4)) for _ in range(count)]


def python_lines(count: int) -> list[str]:
    """Rows in MBPP's form: functions of a list and a number, each with three inputs of its own."""
    rng, rows = random.Random(0), []
    for _ in range(count):
        total, sign = rng.choice(["sum", "max", "min", "sorted"]), rng.choice(["+", "-", "*", "%"])
        a, b = rng.randint(1, 20), rng.randint(1, 20)
        code = f"def f(xs, n):\n    return {total}((x + {a}) {sign} {b} + n for x in xs)"
        tests = [f"assert f({rng.sample(range(99), 5)}, {rng.randrange(99)})" for _ in range(3)]
        rows.append(json.dumps({"code": code, "test_list": tests}))
    return rows


def timed(*arguments: object) -> dict[str, object]:
    """The processor's time of all its processes, which a busy machine hardly changes."""
    command = [Path(sys.executable).with_name("taskcg"), "audit", *arguments, "--format", "csv"]
    printed = subprocess.check_output([sys.executable, "-c", LAUNCHER, *map(str, command)])
    seconds, peak = printed.split()
    peak_mb = int(peak) >> (20 if sys.platform == "darwin" else 10)
    return {"cpu_seconds": round(float(seconds), 1), "peak_mb": peak_mb}


def of_modules(name: str, sides: Sides) -> dict[str, object]:
    different = len({without_identity(task) for side in sides for task in side})
    with TemporaryDirectory() as folder:
        taskcg.save_split(path := Path(folder) / "split.csv", *sides)
        return {"split": name, "lines": sum(map(len, sides)), "different": different} | timed(path)


def of_programs(language: str, lines: list[str]) -> dict[str, object]:
    cut = len(lines) * 4 // 5
    with TemporaryDirectory() as folder:
        suffix = ".jsonl" if language == "python" else ".txt"
        paths = Path(folder) / f"train{suffix}", Path(folder) / f"test{suffix}"
        for path, side in zip(paths, (lines[:cut], lines[cut:]), strict=True):
            path.write_text("\n".join(side), encoding="utf-8")
        sizes = {"split": language, "lines": len(lines), "different": len(set(lines))}
        return sizes | timed(*paths, "--benchmark", language)


def of_release(language: str, folder: Path, *names: str) -> dict[str, object]:
    paths = [next(folder.rglob(name)) for name in names]
    lines = [line for path in paths for line in path.read_bytes().splitlines()]
    sizes = {"split": f"{language}, released", "lines": len(lines), "different": len(set(lines))}
    return sizes | timed(*paths, "--benchmark", language)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    parser.add_argument("--data", type=Path, help="a folder with NL-RX's and MBPP's files")
    options = parser.parse_args()
    splits = {
        "two tasks": ([("sort",)], [("mode",)]),
        "k = 5 in 7 slots": taskcg.WithinK(k=5, slots=7).tasks(DIVERSE),
        "k = 5 in 10 slots": taskcg.WithinK(k=5, slots=10).tasks(DIVERSE),
        "with repeats": with_repeats(15_120),
        "with repeats, ten times": with_repeats(151_200),
    }
    rows = [of_programs("scan", scan_lines(count)) for count in (2, 20_910, 209_100)]
    rows += [of_programs("pcfg", pcfg_lines(count)) for count in (27_000, 270_000)]
    rows += [of_programs("nlrx", nlrx_lines(count)) for count in (9000, 90_000)]
    rows += [of_programs("python", python_lines(count)) for count in (1000, 10_000)]
    if options.data:
        rows.append(of_release("nlrx", options.data, "targ-train.txt", "targ-test.txt"))
        rows.append(of_release("python", options.data, "mbpp.jsonl"))
    table = pd.DataFrame(rows + [of_modules(name, sides) for name, sides in splits.items()])
    print(table.to_string(index=False))
    if options.out:
        table.to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
