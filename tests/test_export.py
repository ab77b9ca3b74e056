"""statgrav/ is exactly what the notebooks export."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_modules(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.glob("statgrav/**/*.py")}


def test_package_is_what_the_notebooks_export(tmp_path, run_command):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    run_command("nbdev-export", cwd=tmp_path)
    exported, present = read_modules(tmp_path), read_modules(ROOT)
    orphaned = sorted(present.keys() - exported.keys())
    assert not orphaned, "no notebook exports these modules: delete them"
    stale = sorted(name for name in exported if exported[name] != present.get(name))
    assert not stale, "these modules differ from their notebooks: run `make export`"
