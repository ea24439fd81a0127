"""A verdict on each of the paper's claims, from whatever runs are stored."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from taskcg.base.folders import Folder, outputs_folder
from taskcg.claims.design import settings
from taskcg.claims.estimates import Estimate, evidence, fewest_seeds, mean
from taskcg.claims.rules import CLAIMS, IN_WORDS, Claim, Part
from taskcg.runs.store import load_records
from taskcg.stats import SUCCESS, share_interval
from twinaudit.errors import InputError

SLACK = 1e-9  # so that rounding does not fail a mean that is exactly on its threshold


def successes(runs: pd.DataFrame) -> str:
    """Where seeds are all-or-nothing, how many reach 0.9, with the Clopper–Pearson interval.

    This is for the setting whose seeds vary most. Scores spread evenly from 0 to 1 have a standard
    deviation of 0.29, so one above that means that they gather at the two ends.
    """
    by_setting = runs.drop_duplicates(["setting", "seed"]).groupby("setting").full
    if not (deviations := by_setting.std()).max() > 0.3:
        return ""
    scores = by_setting.get_group(deviations.idxmax())
    hits = int(sum(scores >= SUCCESS))
    low, high = share_interval(hits, len(scores))
    return f"{hits} of {len(scores)} ({low:.2f} to {high:.2f}) in {deviations.idxmax()}"


def outcome(part: Part, estimate: Estimate, whole: bool) -> dict[str, Any]:
    """Whether a cell passes, and the first reason to doubt that."""
    (ours, low, high), runs = estimate.interval, estimate.runs
    floor, ceiling = part.low - SLACK, part.high + SLACK
    seen, tasks = runs.groupby("setting").seen.mean().mean(), runs.tasks.sum()
    seeds = 0 if np.isnan(ours) else fewest_seeds(runs)
    doubts = {
        "no stored run gives a value": not seeds,
        "some of the runs are missing": not whole,
        "fewer than ten tasks count": tasks < 10,
        "there are fewer than three seeds": seeds < 3,
        "the models fit too poorly": seen < part.asks - SLACK,
        "the seeds vary too much to tell": low < floor <= high or low <= ceiling < high,
    }
    return {
        "ours": ours,
        "low": low,
        "high": high,
        "seen": seen,
        "seeds": seeds,
        "tasks": tasks,
        "passes": floor <= ours <= ceiling,
        "doubt": next(filter(doubts.get, doubts), ""),
        "at_least": part.low,
        "at_most": part.high,
        "successes": successes(runs),
    }


def cells_of(claim: Claim, runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for part in claim.parts:
        picked = settings().query(f"({claim.where}) and ({part.where})")
        for values in product(*part.each.values()):
            cell = dict(zip(part.each, values, strict=True))
            wanted = picked[picked[list(cell)].eq(cell).all(axis=1)]
            found = runs.merge(wanted)
            label = part.label.format_map({n: IN_WORDS.get(v, v) for n, v in cell.items()})
            estimate = part.measure(found) if len(found) else mean(found)
            yield {"cell": label} | outcome(part, estimate, found.setting.nunique() == len(wanted))


def verdict(cells: pd.DataFrame) -> str:
    """Inconclusive if the doubtful cells, by passing or failing, could change the verdict."""
    if not cells.seeds.any():
        return "not tested"

    def by_share(passes: pd.Series) -> str:
        return "holds" if passes.all() else "partly" if passes.mean() >= 0.5 else "does not hold"

    doubtful = cells.doubt != ""
    worst, best = by_share(cells.passes & ~doubtful), by_share(cells.passes | doubtful)
    return worst if worst == best else "inconclusive"


def span(values: pd.Series, form: str) -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def listed(*items: str) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def clause(cell: Any) -> tuple[int, str]:
    """Where a cell comes in a reason, and the words around it."""
    if not cell.seeds:
        return 3, "no stored run gives {}"
    if cell.doubt:
        return 2, f"{{}}, which would {'fit' if cell.passes else 'not fit'}, but {cell.doubt}"
    return (0, "as claimed, {}") if cell.passes else (1, "against the claim, {}")


def why(cells: pd.DataFrame) -> str:
    """One sentence: the parts of a claim that hold, those that fail, and any doubt that matters."""
    labels, clauses = cells.cell.str.partition(", "), defaultdict(list)
    if verdict(cells) not in ("inconclusive", "not tested"):
        cells = cells[cells.doubt == ""]
    for (form, part), alike in cells.groupby([cells.apply(clause, axis=1), labels[0]], sort=False):
        digits = ".0f" if alike.at_least.min() >= 1 else "z.2f"  # only a count must reach 1
        text = f"{part} is {span(alike.ours, digits)}" if alike.seeds.any() else part
        if len(alike) < sum(labels[0] == part):  # its cells do not all go one way
            text += f" ({re.sub(r', [^,]+ = ', ', ', ', '.join(labels[2][alike.index]))})"
        clauses[form].append(text)
    parts = (form.format(listed(*clauses[rank, form])) for rank, form in sorted(clauses))
    return "; ".join(parts).capitalize() + "."


def judge(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    claims, details = [], []
    for number, claim in enumerate(CLAIMS, start=1):
        cells = pd.DataFrame({"claim": number} | cell for cell in cells_of(claim, runs))
        details.append(cells)
        ours = f"{cells.passes.sum()} of {len(cells)} cells pass; {sum(cells.doubt != '')} in doubt"
        seeds = span(cells.seeds, "d")
        claims.append([number, claim.paper, ours, seeds, verdict(cells), claim.words, why(cells)])
    columns = ["claim", "paper", "ours", "seeds", "verdict", "words", "why"]
    return pd.DataFrame(claims, columns=columns), pd.concat(details, ignore_index=True)


def verdicts(
    profile: str = "thorough",
    seeds: Iterable[int] | int | None = None,
    outputs: Folder = None,
    *,
    shared_with: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of the claims, and a table of the cells behind them. Nothing is trained.

    Only current, fitted runs of the paper's settings and the profile's own recipe count: those of
    `seeds`, or of any seed. With `shared_with`, that other profile must have the run too.
    """
    records = load_records(outputs, profile, shared_with=shared_with)
    records = [
        record for record in records if not record.run["changes"] and "model" not in record.run
    ]
    stored = {record.run["seed"] for record in records}
    if not stored:
        raise InputError(f"{outputs_folder(outputs)} has no {profile} run to judge the claims by")
    wanted = stored if seeds is None else set(seeds if np.iterable(seeds) else [seeds])
    if not wanted or wanted - stored:
        raise InputError(f"seeds = {seeds!r}, but {profile} runs have the seeds {sorted(stored)}")
    return judge(evidence([record for record in records if record.run["seed"] in wanted]))
