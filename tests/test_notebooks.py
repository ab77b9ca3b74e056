"""The stored outputs and the sidebar. `nbdev-test` runs the notebooks themselves."""

import re
from pathlib import Path

import nbformat
import pytest

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted(
    path.relative_to(NBS).as_posix()
    for path in NBS.rglob("*.ipynb")
    if ".ipynb_checkpoints" not in path.parts
)
MACHINE_PATH = re.compile(r"(?<![\w.])/(home|Users|root|work|tmp|var|opt|usr)/|\b[A-Z]:\\|site-packages")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_stored_outputs_are_clean(name):
    notebook = nbformat.read(NBS / name, 4)
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            assert output.output_type != "error" and output.get("name") != "stderr", cell.source
            assert not any("widget" in kind for kind in data), cell.source
            for text in [output.get("text", ""), *(data[kind] for kind in data if kind.startswith("text/"))]:
                assert not MACHINE_PATH.search(text), text


def test_sidebar_lists_every_notebook():
    assert NOTEBOOKS
    assert sorted(re.findall(r"\S+\.ipynb", (NBS / "sidebar.yml").read_text())) == NOTEBOOKS
