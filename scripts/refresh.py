"""Run the notebooks again in place, so that their stored outputs show the stored runs.

python scripts/refresh.py [NOTEBOOK ...]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from taskcg.audits import forecasts
from taskcg.notebook.execute import OwnKernel, find_notebooks
from taskcg.runs.store import Store

WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, kernel_manager_class=OwnKernel, **options).execute(cwd=path.parent)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            # A widget lives only as long as its kernel, and a saved one shows an error.
            output.get("data", {}).pop(WIDGET, None)
            if output.get("name") == "stderr" or "Estimate:" in output.get("text", ""):
                print(f"{path.stem} trained or warned, so refresh it again:\n{output.text}")
    nbformat.write(notebook, path)
    print(f"Refreshed {path.stem}", flush=True)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # on a busy machine, threads only wait for each other
    Store().summarise()
    if not sys.argv[1:]:
        forecasts.refit()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(refresh, find_notebooks(sys.argv[1:])))
