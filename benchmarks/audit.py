"""Time `taskcg audit` and measure its memory, at the largest built-in size and at ten times that.

python benchmarks/audit.py [--out audit.csv]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import taskcg
from taskcg.base.chance import stream
from taskcg.splits.split import Sides
from taskcg.tasks.modules import without_identity

DIVERSE = taskcg.benchmark("diverse")
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def with_repeats(count: int) -> Sides:
    """Random seven-slot tasks that may repeat a module, so that most are different functions."""
    numbers = stream(0, "audit").permutation(7**7)[:count].tolist()
    tasks = [tuple(DIVERSE.names[n // 7**slot % 7] for slot in range(7)) for n in numbers]
    return tasks[: count * 4 // 5], tasks[count * 4 // 5 :]


def measure(name: str, sides: Sides) -> dict[str, object]:
    with TemporaryDirectory() as folder:
        taskcg.save_split(path := Path(folder) / "split.csv", *sides)
        start = time.perf_counter()
        command = [Path(sys.executable).with_name("taskcg"), "audit", path, "--format", "csv"]
        peak = int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]))
        seconds = time.perf_counter() - start
    return {
        "split": name,
        "tasks": sum(map(len, sides)),
        "orders": len({without_identity(task) for side in sides for task in side}),
        "seconds": round(seconds, 1),
        "peak_mb": peak >> (20 if sys.platform == "darwin" else 10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    options = parser.parse_args()
    splits = {
        "two tasks": ([("sort",)], [("mode",)]),
        "k = 5 in 7 slots": taskcg.WithinK(k=5, slots=7).tasks(DIVERSE),
        "k = 5 in 10 slots": taskcg.WithinK(k=5, slots=10).tasks(DIVERSE),
        "with repeats": with_repeats(15_120),
        "with repeats, ten times": with_repeats(151_200),
    }
    table = pd.DataFrame([measure(name, sides) for name, sides in splits.items()])
    print(table.to_string(index=False))
    if options.out:
        table.to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
