"""The command line: what it prints, what it refuses, and what survives when it is stopped."""

import csv
import errno
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from distributed import LocalCluster

import statgrav as sg
from statgrav.cli.main import main
from statgrav.cli.output_directory import OutputDirectory
from statgrav.training import trainer

STATGRAV = Path(sys.executable).with_name("statgrav")
FIXTURES = Path(__file__).with_name("fixtures")
SHORT_FIT = "fit chain.csv --bulk scalar --steps 80 --samples 32"


def run_cli(line):
    try:
        return main(shlex.split(line))
    except SystemExit as stop:
        return stop.code


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def parse_rows(text):
    return list(csv.DictReader(line for line in io.StringIO(text) if not line.startswith("#")))


def build_blank_report(*_):
    """A report without figures, which cost more than these short fits. test_report.py draws them."""
    return {"report.html": ""}


@pytest.fixture(scope="module")
def chain():
    return sg.majorana_chain(cells=8, central_charge=8)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, chain):
    monkeypatch.chdir(tmp_path)
    chain.to_csv("chain.csv")
    Path("plain.csv").write_text("region,renyi2\n1,1\n1-2,1.5\n1 3,1.75\n")
    Path("pairs.csv").write_text("region,renyi2\n1 3,1.75\n")


@pytest.fixture(scope="module")
def finished_fit(tmp_path_factory, chain):
    """The output directory of a short fit that ran to its end."""
    directory = tmp_path_factory.mktemp("finished_fit")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setattr("statgrav.cli.reports.build_fit_report", build_blank_report)
        patch.setattr("statgrav.cli.reports.build_bulk_sections", Mock())
        chain.to_csv("chain.csv")
        assert run_cli(f"{SHORT_FIT} --out out") == 0
    return directory / "out"


@pytest.fixture
def stub_report(monkeypatch):
    monkeypatch.setattr("statgrav.cli.reports.build_fit_report", build_blank_report)
    monkeypatch.setattr("statgrav.cli.reports.build_bulk_sections", Mock())


@pytest.mark.parametrize(
    ("line", "expected_status", "forbidden_modules"),
    [
        ("--help", 0, {"tensorflow", "matplotlib", "numpy"}),
        ("entropies chain.csv", 0, {"tensorflow", "matplotlib"}),
        ("metric chain.csv --out out", 0, {"tensorflow"}),
        ("fit missing.csv --out out", 1, {"tensorflow", "matplotlib"}),
        ("predict model.npz 0-999999999999", 1, {"tensorflow", "matplotlib"}),
    ],
)
def test_quick_answers_import_nothing_heavy(line, expected_status, forbidden_modules):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", STATGRAV, *line.split()], capture_output=True, text=True
    )
    imported = {row.rpartition("|")[2].strip().partition(".")[0] for row in process.stderr.splitlines()}
    assert process.returncode == expected_status
    assert "statgrav" in imported and not forbidden_modules & imported


def test_entropies_reads_a_table_as_its_flags_say(capsys):
    assert run_cli("entropies plain.csv --sites 4 --units bits --first-site 1 --open --mixed") == 0
    table = capsys.readouterr().out
    assert "sites=4 periodic=False pure=False" in table
    assert [row["region"] for row in parse_rows(table)] == ["[0]", "[0-1]", "[0 2]"]
    np.testing.assert_allclose(
        [float(row["purity"]) for row in parse_rows(table)], 0.5 ** np.r_[1, 1.5, 1.75]
    )


def test_entropies_says_how_it_read_a_table_and_its_output_parses(capsys):
    Path("vn.csv").write_text("region,S,t\n0,1,7\n0-1,1.5,7\n")
    assert (
        run_cli("entropies vn.csv --sites 4 --columns S=entropy,t=ignore --renyi-index 1 --units bits") == 0
    )
    out, err = capsys.readouterr()
    assert all(text in err for text in ("columns: ", "von Neumann", "bits", "site order: "))
    Path("printed.csv").write_text(out)
    data = sg.read_csv("printed.csv")
    assert data.renyi_index == 1 and data.entropy("0-1") == pytest.approx(1.5 * np.log(2))
    assert run_cli("fit printed.csv --out out") == 1
    assert "metric" in capsys.readouterr().err


def test_entropies_reads_a_state_of_qutrits(capsys):
    np.savez("state.npz", psi=np.bincount([0, 13, 26]) / 3**0.5, other=np.ones(4))
    assert run_cli("entropies state.npz --variable psi --dims 3") == 0
    np.testing.assert_allclose(
        [float(row["renyi2"]) for row in parse_rows(capsys.readouterr().out)], np.log(3)
    )


def test_a_table_replaces_another_only_when_told(chain):
    assert [run_cli("entropies chain.csv --out table.csv") for _ in range(2)] == [0, 0]
    assert run_cli("entropies plain.csv --sites 6 --out table.csv") == 1
    assert sg.read_csv("table.csv").digest() == chain.digest()
    assert run_cli("entropies plain.csv --sites 6 --out table.csv --overwrite") == 0
    assert sg.read_csv("table.csv").sites == 6


def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([STATGRAV, "entropies", "chain.csv"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("fit chain.csv", "--out"),
        ("fit chain.csv --out out --steps many", "many"),
        ("entropies plain.csv --sites 6 --open --periodic", "not allowed with"),
    ],
)
def test_a_usage_error_gets_one_line_and_status_2(line, cause, capfd):
    assert run_cli(line) == 2
    out, err = capfd.readouterr()
    assert not out and err.count("\n") == 1 and cause in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("entropies missing.csv", "missing.csv"),
        ("entropies plain.csv", "--sites"),
        ("entropies plain.csv --sites 3", "no site 3"),
        ("entropies plain.csv --sites 6 --fermionic", "--fermionic does not apply"),
        ("fit chain.csv --out out --bulk vector", "'vector'"),
        ("fit chain.csv --out out --seed -1", "seed"),
        ("fit chain.csv --out out --hold-out 1", "below 1"),
        ("fit chain.csv --out out --steps 5 --seconds 5", "not both"),
        ("fit plain.csv --out out --sites 6 --mixed --bulk scalar", "horizon"),
        ("fit chain.csv --out plain.csv", "is a file"),
        ("fit chain.csv --out plain.csv/out", "cannot be written"),
        ("predict chain.csv 0", "chain.csv"),
        ("predict {model} 0,8", "no site 8"),
        ("predict {model} 0-999999999999", "no site"),
        ("predict {model} left", "'left'"),
        ("predict {model} 0 --samples 0", "samples"),
        ("metric pairs.csv --sites 6 --out out", "pairs.csv: the metric"),
        ("reproduce --out out --cells 3", "cells"),
        ("reproduce --out out --steps -1", "steps"),
        ("reproduce --out out --samples 0", "samples"),
        ("sweep --out out", "needs data"),
        ("sweep --out out --cells 8 --open", "no file is named"),
        ("sweep --out out --cells 8 --central-charge 0.7", "multiple of 1/2"),
        ("sweep chain.csv --out out --workers 0", "workers"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, cause, finished_fit, capfd):
    before = read_files(".")
    capfd.readouterr()
    assert run_cli(line.format(model=shlex.quote(str(finished_fit / "model.npz")))) == 1
    out, err = capfd.readouterr()
    assert not out and err.count("\n") == 1 and cause in err
    assert read_files(".") == before


def test_fit_scores_classes_that_it_did_not_train_on(finished_fit, chain):
    model, (train, test) = sg.load(finished_fit / "model.npz"), chain.split()
    assert model.settings["data"] == train.digest()
    numbers = json.loads((finished_fit / "numbers.json").read_text())
    held_out = {score["intervals"]: score["msre"] for score in numbers["scores"] if score["held_out"]}
    assert held_out == pytest.approx(model.score(test), rel=0.2)
    links_scores = {
        score["intervals"]: score["links_msre"] for score in numbers["scores"] if score["held_out"]
    }
    assert links_scores == pytest.approx(sg.fit_entanglement_links(train).score(test))
    assert numbers["status"] == model.status and numbers["metric"]["sites"] == 8
    assert len(numbers["rows"]) == len(model.radii)


def test_predict_prints_the_models_estimates(finished_fit, capsys):
    path, regions = finished_fit / "model.npz", [[0, 1, 2], [0, 1, 4]]
    assert main(["predict", str(path), "0-2", "0,1,4", "--samples", "1024", "--seed", "3"]) == 0
    printed = [[float(cell) for cell in [*row.values()][1:]] for row in parse_rows(capsys.readouterr().out)]
    model = sg.load(path)
    entropy, purity = model.entropy(regions, 1024, 3), model.purity(regions, 1024, 3)
    expected = [*entropy, purity.value, purity.value * entropy.error]
    np.testing.assert_allclose(np.transpose(printed), expected, rtol=1e-9)


@pytest.mark.parametrize("flag", ["", "--monte-carlo-error"])
def test_predict_says_the_status_and_which_errors_it_gives(flag, finished_fit, capsys):
    model = sg.load(shutil.copy(finished_fit / "model.npz", "."))
    assert run_cli(f"predict model.npz 0,3 {flag}") == 0
    out, err = capsys.readouterr()
    estimate = model.entropy([0, 3], samples=32768)
    expected = estimate.monte_carlo_error if flag else estimate.error
    np.testing.assert_allclose(float(parse_rows(out)[0]["error"]), expected, rtol=1e-9)
    assert f"status: {model.status}" in err and ("Monte Carlo errors only" in err) == bool(flag)


def test_predict_says_that_an_old_model_has_only_sampling_errors(capsys):
    assert main(["predict", str(FIXTURES / "format-1" / "scalar-static.npz"), "0-1"]) == 0
    err = capsys.readouterr().err
    assert "status: unknown" in err and "Monte Carlo errors only" in err


def test_fit_names_an_outlier_and_does_not_score_it(stub_report, capsys):
    data = sg.majorana_chain(10, 1).select((1, 2))
    purities = np.where([region == (0, 1, 4) for region in data.regions], 0.1, 1) * data.purities
    sg.from_table(data.regions, purities=purities, sites=10, symmetry="none").to_csv("typo.csv")
    with warnings.catch_warnings(action="always"):
        assert run_cli("fit typo.csv --static --bulk ising --hold-out 0 --steps 50 --out out") == 0
    err, numbers = capsys.readouterr().err, json.loads(Path("out/numbers.json").read_text())
    assert err.startswith("statgrav fit: warning: ") and err.count("\n") == 1 and "--keep-outliers" in err
    assert numbers["outliers"] == [[0, 1, 4]]
    assert sum(score["regions"] for score in numbers["scores"]) == len(data) - 1
    assert run_cli("fit typo.csv --static --bulk ising --steps 5 --hold-out 0 --keep-outliers --out all") == 0
    assert json.loads(Path("all/numbers.json").read_text())["outliers"] == []


def test_predict_writes_a_table_with_the_models_default_samples(finished_fit):
    assert (
        run_cli(f"predict {shlex.quote(str(finished_fit / 'model.npz'))} 1-3 '1 5' --first-site 1 --out .")
        == 0
    )
    table = sg.read_csv("predict.csv")
    assert list(table.regions) == [(0, 1, 2), (0, 4)]
    np.testing.assert_allclose(
        table.purities, sg.load(finished_fit / "model.npz").predict(table).value, rtol=1e-12
    )


def test_another_run_is_refused_before_it_trains(finished_fit, monkeypatch, capsys):
    shutil.copytree(finished_fit, "out")
    monkeypatch.setattr(trainer, "fit", lambda *_, **__: pytest.fail("it trained"))
    before = read_files("out")
    for line in (f"{SHORT_FIT} --seed 1", "fit plain.csv --sites 6", "reproduce"):
        assert run_cli(f"{line} --out out") == 1
        assert "--overwrite" in capsys.readouterr().err
    assert read_files("out") == before


def test_overwrite_replaces_the_run_and_only_the_run(finished_fit, stub_report):
    shutil.copytree(finished_fit, "out")
    old = OutputDirectory(Path("out"), json.loads(Path("out/run.json").read_text())["run"], [])
    old.write_files({"figures/spectrum.png": "theirs"})
    Path("out/figures/mine.png").write_text("mine")
    before = read_files("out")
    assert run_cli("fit chain.csv --out out --overwrite --bulk vector") == 1
    assert read_files("out") == before
    for flag in ("--overwrite", ""):
        assert run_cli(f"fit chain.csv --out out --bulk scalar --static --steps 20 {flag}") == 0
    assert not sg.load("out/model.npz").fluctuating
    assert os.listdir("out/figures") == ["mine.png"]
    assert len(list(Path("out").glob("checkpoint*"))) == 1


def assert_resumes_to(finished_fit):
    assert run_cli(f"{SHORT_FIT} --out out") == 0
    np.testing.assert_array_equal(
        sg.load("out/model.npz").weights, sg.load(finished_fit / "model.npz").weights
    )
    assert Path("out/numbers.json").read_text() == (finished_fit / "numbers.json").read_text()


def test_ctrl_c_keeps_the_best_model_and_a_rerun_resumes(finished_fit, stub_report, monkeypatch, capsys):
    fit, steps = trainer.fit, []

    def interrupt_once(result):
        steps.append(result.history["step"].max(initial=0))
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "fit", partial(fit, callback=interrupt_once))
    assert run_cli(f"{SHORT_FIT} --out out") == 130
    assert f"best model so far is in {Path('out/model.npz')}" in capsys.readouterr().err
    assert sg.load("out/model.npz").fluctuating and not Path("out/report.html").exists()
    assert_resumes_to(finished_fit)
    assert steps == sorted(set(steps)), "it trained some steps twice"


def test_a_killed_fit_resumes_and_tensorflow_is_silent(finished_fit, stub_report, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    with subprocess.Popen([STATGRAV, *SHORT_FIT.split(), "--out", "out"], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(Path().glob("out/checkpoint*")):
            time.sleep(0.02)
        assert run_cli(f"{SHORT_FIT} --out out") == 1, "the first process holds the lock"
        process.kill()
        assert process.stderr.read() == b""
    assert not Path("out/model.npz").exists()
    assert_resumes_to(finished_fit)


def test_a_second_writer_is_refused_while_the_first_trains(stub_report, monkeypatch, capsys):
    fit, exit_statuses = trainer.fit, []

    def fit_with_concurrent_runs(*arguments, **keywords):
        monkeypatch.setattr(trainer, "fit", fit)
        for line in ("fit chain.csv --static --seed 1", "reproduce", "sweep chain.csv"):
            exit_statuses.append(run_cli(f"{line} --out out --overwrite"))
        return fit(*arguments, **keywords)

    monkeypatch.setattr(trainer, "fit", fit_with_concurrent_runs)
    assert run_cli("fit chain.csv --bulk ising --static --steps 5 --out out --overwrite") == 0
    assert exit_statuses == [1] * 3 and capsys.readouterr().err.count("is in use") == 3
    assert sg.load("out/model.npz").settings["seed"] == 0


@pytest.mark.parametrize("was_killed", [False, True])
def test_an_unfinished_fit_of_version_0_1_resumes(was_killed, stub_report, monkeypatch):
    monkeypatch.setattr("statgrav.cli.output_directory.version", lambda _: "9.0")
    out = shutil.copytree(FIXTURES / "output-1", Path("out"))
    if was_killed:  # a kill leaves only the checkpoint
        (out / "model.npz").unlink()
        (out / "run.json").unlink()
    (checkpoint,) = out.glob("checkpoint*")
    history = np.load(checkpoint)["run_history"]
    shutil.copy(FIXTURES / "sweep-1" / "chain.csv", "chain.csv")
    assert run_cli("fit chain.csv --bulk ising --rings 2 --width 1 --steps 80 --samples 32 --out out") == 0
    resumed_history = np.load(checkpoint)["run_history"]
    assert len(resumed_history) > len(history) and list(out.glob("checkpoint*")) == [checkpoint]
    np.testing.assert_array_equal(resumed_history[: len(history), : history.shape[1]], history)


def test_a_failed_write_names_its_file(stub_report, monkeypatch, capsys):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    assert run_cli("entropies chain.csv --out table.csv") == 1
    assert "No space left on device: 'table.csv'" in capsys.readouterr().err


def test_fit_and_sweep_split_a_file_the_same_way(stub_report):
    sg.majorana_chain(6, 1).to_csv("short.csv")  # too few classes of two intervals to hold any out
    for file in ("chain.csv", "short.csv"):
        assert run_cli(f"fit {file} --bulk ising --static --steps 5 --seed 3 --out {file}.fit") == 0
        with ThreadPoolExecutor(1) as executor:
            grid = {"bulk": "ising", "fluctuating": False, "steps": 5, "seeds": [3], "executor": executor}
            model = sg.sweep(sg.read_csv(file), f"{file}.sweep", **grid).model(0)
        assert sg.load(f"{file}.fit/model.npz").settings["data"] == model.settings["data"]


def test_sweep_fits_files_and_chains(capfd):
    shutil.copy("chain.csv", "=1+1.csv")
    grid = "=1+1.csv --cells 8 --central-charge 6 --bulk scalar --static --steps 5 30"
    assert run_cli(f"sweep {grid} --workers 1 --out out") == 0
    out, err = capfd.readouterr()
    assert "4 of 4 done" in out and not err
    table = parse_rows(Path("out/table.csv").read_text())
    assert [(row["data"], row["steps"]) for row in table] == [
        (label, steps) for label in ("'=1+1.csv", "majorana L=8 c=6") for steps in ("5", "30")
    ]
    assert not sg.load(Path("out", table[0]["model"])).fluctuating
    assert run_cli("sweep --cells 10 --out out") == 1
    assert "--overwrite" in capfd.readouterr().err


def test_sweep_runs_on_a_dask_cluster(chain, monkeypatch):
    monkeypatch.setattr(
        "statgrav.experiments.executors.LocalExecutor", lambda *_: pytest.fail("it ran locally")
    )
    cluster_options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "local_directory": "dask",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **cluster_options) as cluster:
        grid = "chain.csv --bulk scalar --static --steps 20"
        assert run_cli(f"sweep {grid} --scheduler {cluster.scheduler_address} --out out") == 0
    (row,) = parse_rows(Path("out/table.csv").read_text())
    expected = sg.fit(chain.split()[0], "scalar", fluctuating=False, steps=20).model
    np.testing.assert_allclose(sg.load(Path("out", row["model"])).constants, expected.constants, rtol=1e-6)
