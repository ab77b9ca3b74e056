"""The committed project installs and runs away from the checkout, on its runtime requirements alone."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROBE = """
import importlib.util, pathlib, sys, statgrav
package = pathlib.Path(statgrav.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists(), "py.typed is not shipped"
assert not any(map(importlib.util.find_spec, ["nbdev", "fastcore", "pytest", "dask"]))
"""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_package_reproduces_the_paper(route, tmp_path, run_command, monkeypatch):
    for name in ("PYTHONPATH", "PIP_CONSTRAINT"):
        monkeypatch.delenv(name, raising=False)
    if route == "wheel":
        run_command("git", "clone", ROOT, "source", cwd=tmp_path)
        # This builds the wheel from the source distribution, and so tests both.
        run_command(sys.executable, "-m", "build", "source", "--outdir", "dist", cwd=tmp_path)
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run_command(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    scripts_directory = tmp_path / "env" / "bin"
    run_command(scripts_directory / "pip", "install", "--no-compile", package, cwd=tmp_path)
    run_command(scripts_directory / "python", "-c", PROBE, cwd=tmp_path)
    run_command(scripts_directory / "statgrav", "reproduce", "--out", "results", cwd=tmp_path)
    assert {".html", ".json", ".npz", ".png"} <= {path.suffix for path in tmp_path.glob("results/**/*")}
