"""Task-based compositional generalisation: modules, splits, a small transformer, and sweeps."""

from taskcg import plots
from taskcg.audits import audit
from taskcg.coverage import coverage_counts
from taskcg.designed import Designed
from taskcg.equivalence import agreement_table, agreements
from taskcg.forecasts import score_forecast
from taskcg.jobs import fit
from taskcg.judge import verdicts
from taskcg.measures import agreement_levels
from taskcg.model import POSITIONS
from taskcg.modules import BENCHMARKS
from taskcg.notebook import Notebook
from taskcg.own_modules import benchmark
from taskcg.own_splits import Custom
from taskcg.playgrounds import Playground
from taskcg.prompts import STYLES, Prompts
from taskcg.runs import Run
from taskcg.split_files import load_split, save_split
from taskcg.splits import Equivalents, Random, SharedClasses, Systematic, WithinK, all_tasks
from taskcg.sweeps import load_model, load_record, load_records, sweep
from taskcg.twin_free import TwinFree

__all__ = [
    "BENCHMARKS",
    "POSITIONS",
    "STYLES",
    "Custom",
    "Designed",
    "Equivalents",
    "Notebook",
    "Playground",
    "Prompts",
    "Random",
    "Run",
    "SharedClasses",
    "Systematic",
    "TwinFree",
    "WithinK",
    "agreement_levels",
    "agreement_table",
    "agreements",
    "all_tasks",
    "audit",
    "benchmark",
    "coverage_counts",
    "fit",
    "load_model",
    "load_record",
    "load_records",
    "load_split",
    "plots",
    "save_split",
    "score_forecast",
    "sweep",
    "verdicts",
]
