"""Each notebook runs, and shows what its text says that it does."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT

CLAIMS = {
    "1-quick-start": """
        assert report["phi_score"] > 0.85
        assert worse["homogeneity_score"] < worse["completeness_score"]
    """,
    "2-choosing-k": """
        assert comparison.best("silhouette_score") == "k=12"
        assert comparison["k=12"].clusters()["silhouette"].min() > 0.2
        nearest = comparison["k=16"].clusters().query("silhouette < 0.1")["nearest_cluster"]
        assert len(nearest) and set(nearest) <= set(nearest.index)
    """,
    "3-segmentation": "assert (len(merged), len(split)) == (2, 1)",
}


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_notebook(file, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # so that plots go into the cells
    notebook = nbformat.read(file, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[file.stem]))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = {kind for output in outputs for kind in output.get("data", {})}
    assert shown >= {"text/html", "image/png"}
    for cell in notebook.cells:
        assert sum("image/png" in o.get("data", {}) for o in cell.get("outputs", [])) <= 1
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
