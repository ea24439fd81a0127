"""Task-based compositional generalisation: modules, splits, a small transformer, and sweeps."""

from taskcg import plots
from taskcg.equivalence import agreements
from taskcg.jobs import fit
from taskcg.judge import verdicts
from taskcg.model import POSITIONS
from taskcg.modules import BENCHMARKS, benchmark
from taskcg.notebook import Notebook
from taskcg.prompts import STYLES, Prompts
from taskcg.runs import Run
from taskcg.splits import Equivalents, Random, SharedClasses, Systematic, WithinK, all_tasks
from taskcg.sweeps import load_model, load_record, sweep

__all__ = [
    "BENCHMARKS",
    "POSITIONS",
    "STYLES",
    "Equivalents",
    "Notebook",
    "Prompts",
    "Random",
    "Run",
    "SharedClasses",
    "Systematic",
    "WithinK",
    "agreements",
    "all_tasks",
    "benchmark",
    "fit",
    "load_model",
    "load_record",
    "plots",
    "sweep",
    "verdicts",
]
