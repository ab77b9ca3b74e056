"""Sweeps resume, keep other runs' results, and survive lost workers, locally and on Dask."""

import csv
import os
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client

import statgrav as sg
from statgrav.experiments import executors
from statgrav.experiments.sweeps import sweep
from statgrav.utils.errors import OutputConflictError

QUICK_SETTINGS = {"bulk": "ising", "fluctuating": False, "steps": 20, "rings": 2}
DATA = sg.majorana_chain(8, 1)
RELEASED_SWEEPS = Path(__file__).with_name("fixtures") / "sweep-1"


class SynchronousExecutor(Executor):
    """Runs each job at once, and counts them."""

    job_count = 0

    def submit(self, function):
        self.job_count += 1
        future = Future()
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
        return future


def count_new_fits(out, data=DATA, **keywords):
    executor = SynchronousExecutor()
    sweep(data, out, executor=executor, **(QUICK_SETTINGS | keywords))
    return executor.job_count


def read_table(out):
    with (out / "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_files(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def list_model_files(out):
    return list(out.glob("models/*.npz"))


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def list_workers(script):
    with suppress(psutil.NoSuchProcess):
        return [
            child for child in psutil.Process(script.pid).children() if "LokyProcess" in str(child.cmdline())
        ]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_rows_are_those_of_plain_fits(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        result = sweep({"a": DATA, "b": (DATA, None)}, tmp_path, executor=threads, **QUICK_SETTINGS)
        assert threads.submit(int, "1").result() == 1  # still open
    train, test = DATA.split()
    expected = sg.fit(train, **QUICK_SETTINGS).model
    split, whole = result.rows
    assert split["test_msre_3"] == pytest.approx(expected.score(test)[3])
    assert split["links_test_msre_3"] == pytest.approx(sg.fit_entanglement_links(train).score(test)[3])
    assert (split["status"], split["fit_status"]) == ("done", expected.status)
    assert split["train_msre_1"] == pytest.approx(expected.score(train)[1])
    np.testing.assert_allclose(result.model(split).weights, expected.weights, rtol=1e-9)
    assert whole["test_msre_2"] is None and whole["train_msre_3"] > 0
    assert read_table(tmp_path) == [
        {k: "" if v is None else str(v) for k, v in r.items()} for r in result.rows
    ]


def test_data_too_small_to_split_are_all_trained_on(tmp_path):
    (row,) = sweep(DATA.select(intervals=1), tmp_path, executor=SynchronousExecutor(), **QUICK_SETTINGS).rows
    assert row["status"] == "done" and not any(name.startswith("test") for name in row)


def test_labels_stay_text(tmp_path):
    labels = ["=1+1", "-2", "@x", "3-4", "\t=1", "", 'a,"b"\nc', "../Δ"]
    assert count_new_fits(tmp_path, dict.fromkeys(labels, DATA)) == 1
    assert [row["data"].removeprefix("'") for row in read_table(tmp_path)] == labels
    assert [row["data"][0] for row in read_table(tmp_path)] == list("''''''a'")
    assert len(read_files(tmp_path)) == 2


def test_only_missing_fits_run(tmp_path):
    assert count_new_fits(tmp_path, seeds=[0, 1, 1]) == 2
    assert count_new_fits(tmp_path, seeds=np.arange(3), steps=[20, 21]) == 4
    (tmp_path / "table.csv").unlink()
    list_model_files(tmp_path)[0].write_bytes(b"damaged")
    assert count_new_fits(tmp_path, {"renamed": DATA}, seeds=range(3), steps=(21, 20), loss="msre") == 1
    assert [row["status"] for row in read_table(tmp_path)] == ["done"] * 6


@pytest.mark.parametrize("change", [{"seeds": [1]}, {"steps": 21}, {"data": sg.majorana_chain(6, 2)}])
def test_another_run_is_kept_unless_told(tmp_path, change):
    count_new_fits(tmp_path)
    (tmp_path / "models" / "mine.npz").write_text("not the sweep's")
    before = read_files(tmp_path)
    with pytest.raises(ValueError, match="different run"):
        count_new_fits(tmp_path, **change)
    assert read_files(tmp_path) == before
    assert count_new_fits(tmp_path, overwrite=True, **change) == 1
    assert {path.name for path in before.keys() & read_files(tmp_path).keys()} == {"table.csv", "mine.npz"}


@pytest.mark.parametrize("content", [b"region,renyi2\n0,0.5\n", b"one line", b"\xff\xfe\x00"])
def test_a_foreign_table_is_kept(tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(ValueError, match="different run"):
        count_new_fits(tmp_path)
    assert (tmp_path / "table.csv").read_bytes() == content


def test_a_running_sweep_holds_its_directory(tmp_path):
    class ConcurrentSweepExecutor(SynchronousExecutor):
        def submit(self, function):
            for keywords in ({}, {"seeds": [5], "overwrite": True}):
                with pytest.raises(OutputConflictError, match="in use"):
                    count_new_fits(tmp_path, **keywords)
            return super().submit(function)

    assert not sweep(DATA, tmp_path, executor=ConcurrentSweepExecutor(), **QUICK_SETTINGS).failed


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"steps": [10, -1]}, "steps"),
        ({"step": 10}, "'step'"),
        ({"checkpoint": "a.npz"}, "checkpoint"),
        ({"seed": 1}, "seeds"),
        ({"seeds": 5}, "range"),
        ({"seeds": []}, "empty"),
        ({"seeds": range(10**12)}, "at most"),
        ({"data": {}}, "empty"),
        ({"data": {1: DATA}}, "text"),
        ({"data": "table.csv"}, "EntropyData"),
        ({"data": (DATA, sg.majorana_chain(4, 1))}, "test on"),
        ({"data": sg.from_table([[0]], [0.5], 4, pure=False), "bulk": ["ising", "scalar"]}, "mixed ring"),
        ({"data": sg.from_table([[0]], [0.5], 64), "fluctuating": True, "rings": 8, "width": 16}, "width"),
        ({"workers": 0}, "workers"),
        ({"executor": "threads"}, "Executor"),
        ({"scheduler": ""}, "address"),
        ({"workers": 2, "executor": SynchronousExecutor()}, "only one"),
    ],
)
def test_bad_arguments_fail_before_any_work(tmp_path, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(**({"data": DATA, "out": tmp_path / "out"} | QUICK_SETTINGS | keywords))
    assert not read_files(tmp_path)


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_failed_or_interrupted_fit_costs_only_itself(tmp_path, monkeypatch, interrupted):
    def fit_with_failure(data, seed, **keywords):
        if seed == 1 and not interrupted:
            raise MemoryError("no room")
        return replace(sg.fit(data, seed=seed, **keywords), interrupted=seed == 1)

    with monkeypatch.context() as patch:
        patch.setattr("statgrav.experiments.jobs.fit", fit_with_failure)
        result = sweep(DATA, tmp_path, seeds=range(3), executor=SynchronousExecutor(), **QUICK_SETTINGS)
    cause = "interrupted" if interrupted else "no room"
    assert [row["status"] for row in read_table(tmp_path)] == ["done", "failed", "done"]
    assert result.failed == [result.rows[1]] and cause in repr(result)
    with pytest.raises(ValueError, match=cause):
        result.model(1)
    assert count_new_fits(tmp_path, seeds=range(3)) == 1


def test_a_model_that_cannot_be_scored_is_kept(tmp_path):
    chain = sg.majorana_chain(28, 1, max_regions=20)
    test = sg.from_table([range(0, 28, 2)], purities=[0.01], sites=28)
    result = sweep((chain.select(1), test), tmp_path, executor=SynchronousExecutor(), **QUICK_SETTINGS)
    assert "14 intervals" in result.rows[0]["error"] and result.model(0).bulk == "ising"


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("name", "grid"),
    [("chain", {"seeds": [0, 1], "fluctuating": [False, True]}), ("short", {})],
)
def test_a_sweep_of_version_0_1_is_reused_whole(tmp_path, name, grid, overwrite):
    out = shutil.copytree(RELEASED_SWEEPS / name, tmp_path / "out")
    expected_rows, models = read_table(out), read_files(out / "models")
    data = {f"{name}.csv": sg.read_csv(RELEASED_SWEEPS / f"{name}.csv")}
    assert count_new_fits(out, data, overwrite=overwrite, **grid) == 0
    assert [{key: row[key] for key in expected_rows[0]} for row in read_table(out)] == expected_rows
    assert read_files(out / "models") == models


def test_fits_of_another_version_are_marked(tmp_path, monkeypatch):
    for module in ("importlib.metadata", "statgrav.experiments.jobs", "statgrav.experiments.sweeps"):
        monkeypatch.setattr(f"{module}.version", lambda _: "9.0")
    out, data = shutil.copytree(RELEASED_SWEEPS / "short", tmp_path / "out"), RELEASED_SWEEPS / "short.csv"
    result = sweep(sg.read_csv(data), out, seeds=[0, 1], executor=SynchronousExecutor(), **QUICK_SETTINGS)
    assert [row["version"] for row in read_table(out)] == ["v0.1.0", "v9.0"]
    assert "1 fit by v0.1.0, 1 fit by v9.0" in result.summary()["versions"]


def test_a_worker_of_another_version_is_refused(tmp_path, monkeypatch):
    class OtherVersionExecutor(SynchronousExecutor):
        def submit(self, function):
            with monkeypatch.context() as patch:
                patch.setattr("importlib.metadata.version", lambda _: "9.0")
                return super().submit(function)

    (row,) = sweep(DATA, tmp_path, executor=OtherVersionExecutor(), **QUICK_SETTINGS).failed
    assert "worker has statgrav 9.0" in row["error"] and not list_model_files(tmp_path)


def test_a_sweep_converts_to_a_data_frame(tmp_path):
    result = sweep(
        {"caf\udce9": DATA}, tmp_path, seeds=[0, 1], executor=SynchronousExecutor(), **QUICK_SETTINGS
    )
    frame, stored = pd.DataFrame(result.to_dict()), pd.read_csv(tmp_path / "table.csv")
    assert list(frame) == list(stored) and stored["data"][0] == r"caf\udce9"
    pd.testing.assert_frame_equal(
        frame.select_dtypes("number"), stored.drop(columns=["error", "outliers"]).select_dtypes("number")
    )


class FailingExecutor(SynchronousExecutor):
    """Fails each job without running it."""

    def submit(self, function):
        return super().submit(lambda: 1 / 0)


ENDLESS_SETTINGS = {"bulk": "ising", "rings": 1, "steps": [0, 10**9], "seeds": [0, 1]}
SCRIPT = f"""
import os, statgrav as sg
sweep, environment = sg.sweep, dict(os.environ)
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
os.setpgid(0, 0)
os.dup2(os.open("printed", os.O_WRONLY | os.O_CREAT), 2)
try:
    sweep(sg.majorana_chain(8, 1), "out", **{ENDLESS_SETTINGS})
except KeyboardInterrupt:
    os.write(2, b"stopped" * (os.environ == environment))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_script_leaves_no_worker_and_resumes(tmp_path, start_python, signal_number):
    (tmp_path / "script.py").write_text(SCRIPT)
    script = start_python("import runpy; runpy.run_path('script.py', run_name='__main__')", tmp_path)
    out = tmp_path / "out"
    (worker,) = wait_until(lambda: list_workers(script))
    worker.kill()
    wait_until(lambda: read_table(out)[1]["status"] == "done")
    (worker,) = list_workers(script)
    if signal_number == signal.SIGINT:
        os.killpg(script.pid, signal_number)  # a terminal sends it to the whole process group
    else:
        script.kill()
    wait_until(lambda: not script.is_alive() and has_exited(worker))
    if signal_number == signal.SIGINT:
        assert (tmp_path / "printed").read_text() == "stopped"
    unfinished = "interrupted" if signal_number == signal.SIGINT else "pending"
    assert [row["status"] for row in read_table(out)] == ["done", "done", unfinished, unfinished]

    finished, failing = {path: path.read_bytes() for path in list_model_files(out)}, FailingExecutor()
    assert len(sweep(DATA, out, executor=failing, **ENDLESS_SETTINGS).failed) == failing.job_count == 2
    assert finished.items() <= read_files(out).items()


def test_a_dead_worker_names_its_signal_and_an_exit_spares_it():
    with executors.LocalExecutor(1) as pool:
        before, left, after = pool.submit(os.getpid), pool.submit(sys.exit, 4), pool.submit(os.getpid)
        died = pool.submit(signal.raise_signal, signal.SIGTERM)
        killed = pool.submit(signal.raise_signal, signal.SIGKILL)
    assert left.exception().code == 4 and before.result() == after.result()
    assert "SIGTERM" in str(died.exception()) and "If memory ran out" in str(killed.exception())


def test_missing_dask(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with socket.socket() as unused_socket, pytest.raises(ValueError, match=r'pip install "\.\[cluster\]"'):
        unused_socket.bind(("127.0.0.1", 0))
        sweep(DATA, tmp_path, scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}", **QUICK_SETTINGS)


def test_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket, pytest.raises(ValueError, match="no Dask scheduler answers"):
        unused_socket.bind(("127.0.0.1", 0))
        sweep(DATA, tmp_path, scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}", **QUICK_SETTINGS)
    assert not read_files(tmp_path)


def test_dask_survives_a_lost_worker_and_reports_a_lost_scheduler(tmp_path, start_python, monkeypatch):
    def start_dask(name, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        (tmp_path / name).mkdir()
        code = "import dask.cli, sys; dask.config.set(temporary_directory='.'); "
        return start_python(
            f"{code}sys.argv[1:] = {[*arguments, *local]}; dask.cli.run_cli()", tmp_path / name
        )

    scheduler_file = tmp_path / "scheduler.json"
    scheduler = start_dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(scheduler_file))
    wait_until(scheduler_file.exists)
    with Client(scheduler_file=scheduler_file, set_as_default=False, timeout=60) as client:
        address = client.scheduler.address
        nodes = [start_dask(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in "ab"]
        client.wait_for_workers(2, timeout=200)
        (tmp_path / "caller").mkdir()
        monkeypatch.chdir(tmp_path / "caller")
        out, caller = tmp_path / "caller" / "out", ThreadPoolExecutor(1)
        running = caller.submit(sweep, DATA, "out", seeds=range(8), scheduler=address, **QUICK_SETTINGS)
        wait_until(lambda: all(client.processing().values()))
    nodes[0].kill()
    result = running.result(200)
    assert [row["status"] for row in read_table(out)] == ["done"] * 8
    assert {path.parent for path in tmp_path.rglob("*.npz")} == {out / "models"}
    expected = sg.fit(DATA.split()[0], **QUICK_SETTINGS).model
    np.testing.assert_allclose(result.model(7).weights, expected.weights, rtol=1e-6)

    os.kill(nodes[1].pid, signal.SIGSTOP)
    running = caller.submit(sweep, DATA, "out", seeds=range(9), scheduler=address, **QUICK_SETTINGS)
    wait_until(lambda: len(read_table(out)) == 9)
    scheduler.kill()
    assert [row["seed"] for row in running.result(200).failed] == [8]
    assert count_new_fits(out, seeds=range(9)) == 1
