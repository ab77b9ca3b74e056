"""A short test of what depends on the operating system. CI runs it on Windows and macOS too.

It needs only the runtime requirements and pytest, and nothing from conftest.py.
"""

import csv
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import statgrav as sg
from statgrav.utils.errors import OutputConflictError
from statgrav.utils.output_guard import lock_output_directory

STATGRAV = Path(sysconfig.get_path("scripts"), "statgrav")
LOCK_HOLDER = """
import pathlib, sys
from statgrav.utils.output_guard import lock_output_directory
with lock_output_directory(pathlib.Path(sys.argv[1])):
    print("locked", flush=True)
    sys.stdin.read()
"""


def run_statgrav(line, cwd):
    """Run a command whose output goes to a pipe of Windows' default encoding, and return that output."""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run([STATGRAV, *line.split()], cwd=cwd, env=environment, capture_output=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.decode("cp1252")


def test_a_matlab_state_is_fitted_in_a_worker_and_predicted(tmp_path):
    savemat(tmp_path / "ghz.mat", {"psi": np.r_[1.0, np.zeros(62), 1.0]})
    assert "1 of 1 done" in run_statgrav(
        "sweep ghz.mat --bulk ising --steps 30 --workers 1 --out Δ", tmp_path
    )
    (model_path,) = tmp_path.glob("Δ/models/*.npz")
    lines = run_statgrav(f"predict Δ/models/{model_path.name} 0-1", tmp_path).splitlines()
    (row,) = csv.DictReader(line for line in lines if not line.startswith("#"))
    assert float(row["renyi2"]) == pytest.approx(np.log(2), abs=0.2)


def test_a_killed_process_leaves_no_stale_lock(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", LOCK_HOLDER, tmp_path], **pipes) as process:
        assert process.stdout.readline() == "locked\n"
        with pytest.raises(OutputConflictError, match="in use"), lock_output_directory(tmp_path):
            pass
        process.kill()
    with lock_output_directory(tmp_path):
        sg.majorana_chain(4, 1).to_csv(tmp_path / "chain.csv")
    assert os.listdir(tmp_path) == ["chain.csv"]
