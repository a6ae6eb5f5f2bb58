"""The notebook runs in a real kernel, also when each cell is run twice."""

import copy
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "gradients.ipynb"


def test_the_notebook_is_saved_without_outputs():
    cells = nbformat.read(NOTEBOOK, as_version=4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_every_cell_runs_twice_and_reports_render(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells = [copy.deepcopy(cell) for cell in notebook.cells for _ in range(2)]
    NotebookClient(notebook, timeout=300, startup_timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    tables = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", ())]
    assert len(tables) == 4
    assert re.search(r">\s*0.250</td>", tables[0]) and "<td>fc1_output" in tables[-1]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2
    assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []
