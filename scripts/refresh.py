"""Run the notebooks again in place, and publish their figures. Nothing else writes those.

python scripts/refresh.py [NOTEBOOK ...]
"""

import base64
import io
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import numpy as np
from matplotlib import image
from nbclient import NotebookClient
from PIL import Image

from taskcg.base.folders import outputs_folder
from taskcg.notebook.execute import OwnKernel, find_notebooks
from taskcg.notebook.playground import WIDGET

BESIDE_THE_SUMMARY = {"verdicts.csv", "benchmarks.csv", "pcfg_set.csv"}
STRAY_PIXELS = 8  # rounding on another processor may move a few; a small marker has dozens


def copies(printed: str, outputs: Path) -> dict[Path, Path]:
    """The place of the published copy of each file that a notebook says that it wrote."""
    written = [outputs / path for path in re.findall(r"^Wrote outputs/(.+)", printed, re.MULTILINE)]
    return {
        path: (outputs if path.name in BESIDE_THE_SUMMARY else outputs / "figures") / path.name
        for path in written
    }


def differs(new: Path, old: Path) -> bool:
    """Whether `old` holds another table, or a picture that a reader could tell from `new`."""
    if not old.exists():
        return True
    if new.suffix != ".png":
        return new.read_bytes().splitlines() != old.read_bytes().splitlines()
    before, after = (image.imread(path)[..., :3] for path in (old, new))
    return (
        before.shape != after.shape or (np.abs(before - after).max(-1) > 0.1).sum() > STRAY_PIXELS
    )


def compact(png: bytes) -> bytes:
    """In the 256 colours that stray least from its own, a picture takes under half of the room."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(smaller := io.BytesIO(), "png", optimize=True)
    return smaller.getvalue()


def refresh(path: Path) -> None:
    notebook, printed = nbformat.read(path, 4), ""
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, kernel_manager_class=OwnKernel, **options).execute(cwd=path.parent)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            data.pop(WIDGET, None)  # it lives only as long as its kernel, and then shows an error
            if png := data.get("image/png"):
                data["image/png"] = base64.b64encode(compact(base64.b64decode(png))).decode()
            printed += output.get("text", "")
            if output.get("name") == "stderr" or "Estimate:" in output.get("text", ""):
                print(f"{path.stem} trained or warned, so refresh it again:\n{output.text}")
    nbformat.write(notebook, path)
    for new, old in copies(printed, outputs_folder()).items():
        if differs(new, old):
            old.write_bytes(compact(new.read_bytes()) if new.suffix == ".png" else new.read_bytes())
            print(f"Published {old.name}, which is new or has changed: look at it.")
    print(f"Refreshed {path.stem}", flush=True)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # on a busy machine, threads only wait for each other
    if not sys.argv[1:]:
        from taskcg.runs.store import Store
        from taskcg.runs.summary import summarise

        summarise(Store(), afresh=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(refresh, find_notebooks(sys.argv[1:])))
