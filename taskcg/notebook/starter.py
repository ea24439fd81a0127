"""Laying out the notebooks and the stored runs in a user's folder."""

from pathlib import Path

from taskcg.base.folders import KIT, Folder, outputs_folder
from twinaudit.files.writing import atomic_write

PATTERNS = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "CITATION.cff",
    "audit/README.md",
    "docs/*.md",
    "examples/*.*",
    "notebooks/[0-9]*.ipynb",
    "outputs/*.csv",
    "outputs/figures/*",
    "outputs/*/*.json",
    "outputs/mechanisms/*/*",
    "outputs/tsne/*.csv",
    "outputs/checkpoints/*.safetensors",
]


def init(folder: Folder) -> tuple[int, list[Path]]:
    """Copy what `folder` lacks. Return how many files that was, and those that differ from ours."""
    target, written, kept = outputs_folder(folder, "DIR"), 0, []
    for path in sorted(path for pattern in PATTERNS for path in KIT.glob(pattern)):
        copy, content = target / path.relative_to(KIT), path.read_bytes()
        if not copy.is_symlink() and not copy.exists():
            written += atomic_write(copy, content, replace=False)
        elif not (copy.is_file() and copy.read_bytes() == content):
            kept.append(copy)
    return written, kept
