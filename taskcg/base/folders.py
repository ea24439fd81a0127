"""Where results go, and the digests that name their files."""

import hashlib
import json
import os
from pathlib import Path

Folder = str | os.PathLike[str] | None
PACKAGE = Path(__file__).resolve().parents[1]
# The notebooks and stored runs that come with taskcg: inside a wheel, or else in the checkout.
KIT = PACKAGE / "kit" if (PACKAGE / "kit").is_dir() else PACKAGE.parent


def project_folder() -> Path | None:
    """The nearest folder at or above the working one that holds the notebooks."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if (f / "notebooks" / "00_tour.ipynb").is_file()), None)


def outputs_folder(outputs: Folder = None, name: str = "outputs") -> Path:
    """`outputs` itself if given, or else the project's, or else ./outputs."""
    if outputs is None:
        return (project_folder() or Path.cwd()) / "outputs"
    folder = Path(outputs).expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise NotADirectoryError(f"{name} must be a folder, but {existing} is a file")
    return folder


def read_only_outputs(outputs: Folder) -> Path | None:
    """Where else stored results are read, if a project cannot take new ones or there is none."""
    if not project_folder():
        return KIT / "outputs" if outputs is None else None
    shared = outputs_folder()
    return shared if shared.is_dir() and not os.access(shared, os.W_OK) else None


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
