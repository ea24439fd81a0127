"""The audit of programs as taskcg offers it, and what `taskcg audit` does with its options."""

import re
from typing import Any

import twinaudit
from twinaudit import cli
from twinaudit.files.sides import is_folder
from twinaudit.files.tables import JSON, suffix_of
from twinaudit.programs.language import Language, is_language
from twinaudit.programs.values import parsed


def chain_language(*arguments: Any) -> Language:
    from taskcg.audits.chain_language import Chains  # it needs PyTorch, which takes seconds

    return Chains(*arguments)


def audit_programs(*arguments: Any, **options: Any) -> twinaudit.ProgramAudit:
    """`twinaudit.audit_programs`, whose `benchmark` may also be a set of letter modules.

    >>> audit_programs(["sort mode"], ["mode sort", "shift sort"], "diverse").counts["twin"]
    1
    """
    return twinaudit.audit_programs(*arguments, **options, fallback=chain_language)


def audit_split(train: str, benchmark: Any, inputs: Any, **_: Any) -> Any:
    from taskcg.audits import chains  # so does this

    return chains.audit(train, benchmark, inputs=inputs)


def audit(**options: Any) -> None:
    """One text file of letter modules is audited as a split, and anything else as programs."""
    path, of_language = options["train"], is_language(options["benchmark"])
    as_data = is_folder(path) or suffix_of(path) in (*JSON, ".parquet")
    more = any(options[n] for n in ("test", "predictions", "companion", "column", "target_column"))
    auditor = audit_programs if of_language or as_data or more else audit_split
    cli.report_on(auditor, parsed if of_language else re.compile(r'[^\s,;"]+').findall, **options)
