"""Run notebooks and store their outputs: python vignettes/refresh.py [NOTEBOOK ...]."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
# Nothing about the machine or the version of Python, so that a refresh changes outputs only.
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def run(notebook: nbformat.NotebookNode, folder: Path) -> nbformat.NotebookNode:
    """Execute a notebook in `folder`, and keep only what a reader should see."""
    resources = {"metadata": {"path": folder}}
    NotebookClient(notebook, resources=resources, record_timing=False, coalesce_streams=True).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {}
        if cell.cell_type == "code":
            # A finished progress bar leaves an empty output behind.
            cell.outputs = [each for each in cell.outputs if "data" not in each or any(each.data.values())]
    return notebook


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(run(nbformat.read(path, 4), path.parent), path)
        print(path.name)
