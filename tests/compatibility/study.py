"""A study written against release 678e31f, which stored outputs/ and printed study.txt.

python study.py OUTPUTS
"""

import sys
from pathlib import Path

import taskcg
from taskcg import Custom, Designed, Prompts, Run, SharedClasses, TwinFree, WithinK, plots

outputs = Path(sys.argv[1])
mine = taskcg.benchmark({"flip": lambda s: s[::-1], "twice": lambda s: s + s}, name="mine", block=8)
own = Custom(train=[("flip", "twice"), ("twice",)], test=[("twice", "flip")])
cases = [
    ("uniform", WithinK(k=2), {}),
    ("uniform", SharedClasses(n=1, k=2, slots=4, as_published=True), {}),
    ("uniform", Designed(n=6, k=3), {"width": 8}),
    ("diverse", TwinFree(k=3, threshold=0.5), {}),
    (mine, own, {}),
]
runs = [
    Run(benchmark=b, split=s, style="direct", positions="absolute", profile="tiny", changes=c)
    for b, s, c in cases
]
results = taskcg.sweep(runs, outputs, "cpu", None, 1)
columns = ["run", "experiment", "split", "k", "slots", "n", "eval_k", "baseline", "behaviour"]
print(results[columns].to_csv(index=False))
print([record.name for record in taskcg.load_records(outputs, "tiny")])
for run in runs:
    record, model = taskcg.load_record(run, outputs), taskcg.load_model(run, outputs)
    print(len(record.by_task()), record.curve[-1].loss, f"{model.norm.weight.sum().item():.3f}")
print(plots.accuracy(results, x="k", columns="benchmark").get_suptitle())
print(taskcg.verdicts("tiny", [0], outputs)[0].verdict[:17].unique().tolist())

diverse = taskcg.benchmark("diverse")
taskcg.save_split(outputs / "split.csv", *WithinK(k=2).tasks(diverse, 1))
print(taskcg.audit(outputs / "split.csv").to_csv())
print(taskcg.agreements(mine, own.train, own.test), len(taskcg.all_tasks(mine, 2, 4)))
print(taskcg.agreement_levels(["diverse"], [WithinK(k=2)], [1], [3]).round(4).to_csv())
print(Prompts(mine, "steps", 2).decode(Prompts(mine, "steps", 2).example(own.test[0], "planet")))
print(taskcg.BENCHMARKS, taskcg.STYLES, taskcg.POSITIONS)
