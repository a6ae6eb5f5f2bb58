"""The notebooks run, also when each cell is run twice."""

import copy
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_is_saved_without_outputs(path):
    cells = nbformat.read(path, as_version=4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def tables_pictures_and_text(name):
        notebook = nbformat.read(EXAMPLES / name, as_version=4)
        notebook.cells = [copy.deepcopy(cell) for cell in notebook.cells for _ in range(2)]
        NotebookClient(notebook, timeout=300, startup_timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        shown = [output.get("data", {}) for output in outputs]
        tables, pictures = ([data[kind] for data in shown if kind in data] for kind in ("text/html", "image/png"))
        return tables, pictures, "".join(output.get("text", "") for output in outputs)

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    return tables_pictures_and_text


def test_reports_of_gradients_render(run):
    tables, pictures, text = run("gradients.ipynb")
    assert (len(tables), len(pictures)) == (4, 2) and "Warning" not in text
    assert re.search(r">\s*0.250</td>", tables[0]) and "<td>fc1_output" in tables[-1]


def test_fine_tuning_stops_resumes_and_finds_the_bad_pixel(run):
    tables, pictures, text = run("fine_tuning.ipynb")
    assert tables[0] == tables[1] and "validation/accuracy" in tables[0] and len(pictures) == 2
    assert text.count("Warning") == text.count("so fit trains nothing") == 1
    assert float(re.search(r"gets ([\d.]+)%", text)[1]) > 85 and "row 37 of the data" in text
