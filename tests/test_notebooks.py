"""Each notebook runs, and shows what its text says that it does."""

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbclient import NotebookClient

from tests.support import PATIENCE, ROOT

CLAIMS = {
    "1-quick-start": """
        assert report["phi_score"] > 0.85
        assert worse["homogeneity_score"] < worse["completeness_score"]
    """,
    "2-choosing-k": """
        assert comparison.best("silhouette_score") == "k=12"
        assert not comparison._verdict.doubts
        assert comparison["k=12"].clusters()["silhouette"].min() > 0.2
        nearest = comparison["k=16"].clusters().query("silhouette < 0.1")["nearest_cluster"]
        assert len(nearest) and set(nearest) <= set(nearest.index)
    """,
    "3-segmentation": """
        assert (len(merged), len(split)) == (2, 1)
        assert unmatched.index.value_counts().to_dict() == {"missed": 3, "invented": 1}
    """,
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


def test_the_cluster_notebook_survives_an_interrupt(tmp_path):
    cells = nbformat.read(ROOT / "notebooks/2-choosing-k.ipynb", 4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    place = next(place for place, source in enumerate(code) if "dm.compare" in source)
    with run_kernel(cwd=tmp_path) as kernel:

        def run(source, on_output=lambda _: None):
            reply = kernel.execute_interactive(source, timeout=PATIENCE, output_hook=on_output)
            return reply["content"].get("ename")

        def interrupt_at_the_first_bar(message):
            if message["msg_type"] == "display_data":
                kernel.parent.interrupt_kernel()

        assert not run("\n".join([*code[:place], "workers = set(client.nthreads())"]))
        assert run(code[place], interrupt_at_the_first_bar) == "KeyboardInterrupt"
        assert not run(code[place])
        assert not run("assert comparison.best('silhouette_score') == 'k=12'")
        assert not run("assert set(client.nthreads()) == workers")
        assert not run(code[-1])
