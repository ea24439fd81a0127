"""Laying out the notebooks and the stored runs in a user's folder."""

from pathlib import Path

from taskcg.base.files import Folder, outputs_folder, write_whole

PACKAGE = Path(__file__).resolve().parents[1]
# What `taskcg init` copies. In a wheel it lies in kit/, and in a checkout beside the package.
PATTERNS = [
    "README.md",
    "LICENSE",
    "CITATION.cff",
    "docs/*.md",
    "examples/*.*",
    "notebooks/[0-9]*.ipynb",
    "outputs/*.csv",
    "outputs/figures/*",
    "outputs/pretrained/*.json",
    "outputs/runs/*.json",
    "outputs/tsne/*.csv",
    "outputs/checkpoints/*.safetensors",
]


def init(folder: Folder) -> tuple[int, list[Path]]:
    """Copy what `folder` lacks. Return how many files that was, and those that differ from ours."""
    source = PACKAGE / "kit" if (PACKAGE / "kit").is_dir() else PACKAGE.parent
    if not (source / "notebooks").is_dir():
        raise FileNotFoundError(f"this copy of taskcg has no notebooks in {source}; reinstall it")
    target, written, kept = outputs_folder(folder, "DIR"), 0, []
    for path in sorted(path for pattern in PATTERNS for path in source.glob(pattern)):
        copy, content = target / path.relative_to(source), path.read_bytes()
        if not copy.is_symlink() and not copy.exists():
            written += write_whole(copy, content, replace=False)
        elif not (copy.is_file() and copy.read_bytes() == content):
            kept.append(copy)
    return written, kept
