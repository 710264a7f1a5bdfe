"""The notebooks run as they stand, and their stored outputs are fit to read."""

import runpy
from pathlib import Path

import matplotlib.font_manager  # noqa: F401  Else the first notebook may say that it is building the font cache.
import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "vignettes"
refresh = runpy.run_path(str(FOLDER / "refresh.py"))
each_notebook = pytest.mark.parametrize("path", refresh["NOTEBOOKS"], ids=lambda path: path.stem)


def kinds_of_output(notebook):
    """For each code cell, the stream or the media types of each output."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [[output.get("name") or sorted(output.data) for output in cell.outputs] for cell in cells]


def test_the_index_links_every_notebook():
    index = (FOLDER / "README.md").read_text()
    assert len(refresh["NOTEBOOKS"]) == 8
    assert [path.name for path in refresh["NOTEBOOKS"] if f"({path.name})" not in index] == []


@each_notebook
def test_it_runs_without_warnings_or_files_and_shows_what_is_stored(path, tmp_path):
    fresh = kinds_of_output(refresh["run"](nbformat.read(path, 4), tmp_path))
    assert not any("stderr" in cell for cell in fresh)
    assert fresh == kinds_of_output(nbformat.read(path, 4)), "Run vignettes/refresh.py."
    assert list(tmp_path.iterdir()) == []


@each_notebook
def test_it_is_stored_small_and_on_the_sample(path):
    notebook = nbformat.read(path, 4)
    assert notebook.metadata == refresh["METADATA"], "Run vignettes/refresh.py."
    assert path.stat().st_size < 200_000
    # MovieLens may not be redistributed, so no stored output may come from it.
    lines = [line for cell in notebook.cells if cell.cell_type == "code" for line in cell.source.splitlines()]
    assert [line.partition("  #")[0] for line in lines if "load_movielens" in line] == ["d = rr.sample_ratings()"]
