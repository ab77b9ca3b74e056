"""Kills, interrupts, corrupt files and failed steps lose nothing, and never give a wrong model."""

import gc
import io
import json
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import statgrav as sg
from statgrav.bulk.registry import get_bulk_types
from statgrav.training import checkpoints, reference_fit, static_fit, stochastic_fit

# One shape throughout, so that its step is compiled once.
DATA = sg.majorana_chain(6, 1).select((1, 2))
SHORT_FIT_OPTIONS = {"bulk": "ising", "rings": 2, "samples": 16, "steps": 150, "progress": False}


def run_fit(data=DATA, **keywords):
    return sg.fit(data, **(SHORT_FIT_OPTIONS | keywords))


def assert_same_model(one, other):
    assert_array_equal(one.weights, other.weights)
    assert_array_equal(one.constants, other.constants)


def compute_error(model):
    return sum(model.score(DATA, samples=1024).values())


def run_subprocess(code, directory):
    """Run `code` in a new interpreter, and return its exit status."""
    preamble = f"import os, signal, statgrav as sg\n{SHORT_FIT_OPTIONS = }\n"
    preamble += "DATA = sg.majorana_chain(6, 1).select((1, 2))\n"
    return subprocess.run([sys.executable, "-c", preamble + code], cwd=directory, timeout=600).returncode


@pytest.fixture(scope="module")
def uninterrupted_fit():
    return run_fit()


@pytest.fixture(scope="module")
def checkpoint_bytes(tmp_path_factory):
    """The bytes of a checkpoint from the middle of a fit."""
    path = tmp_path_factory.mktemp("checkpoint_bytes") / "fit.npz"
    assert run_fit(
        checkpoint=path, callback=lambda partial_fit: bool(partial_fit.history["step"][-1] > 30)
    ).interrupted
    return path.read_bytes()


def intercept_calls(monkeypatch, module, factory_name, change):
    """Pass what each call of a compiled function returns through `change(number of the call, result)`."""
    factory, calls = getattr(module, factory_name), iter(range(10**9))
    monkeypatch.setattr(
        module, factory_name, lambda *key: lambda *inputs: change(next(calls), factory(*key)(*inputs))
    )


def interrupt_at_call(call_index):
    def change(call, result):
        if call == call_index:
            signal.raise_signal(signal.SIGINT)
        return result

    return change


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_model(tmp_path, uninterrupted_fit):
    uninterrupted_fit.model.save(tmp_path / "model.npz")
    before = (tmp_path / "model.npz").read_bytes()
    # The kernel truncates the write at the size limit, and its signal becomes a SIGKILL.
    code = """
import resource
model = sg.load("model.npz")
signal.signal(signal.SIGXFSZ, lambda *_: signal.raise_signal(signal.SIGKILL))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
model.save("model.npz")
"""
    assert run_subprocess(code, tmp_path) == -signal.SIGKILL
    assert (tmp_path / "model.npz").read_bytes() == before


def test_a_killed_fit_resumes_to_the_uninterrupted_result(tmp_path, uninterrupted_fit):
    code = """
from statgrav.training import checkpoints
checkpoints.CHECKPOINT_INTERVAL_SECONDS = 0
def kill_process(partial_fit):
    if partial_fit.history["step"][-1] > 30:
        signal.raise_signal(signal.SIGKILL)
sg.fit(DATA, checkpoint="fit.npz", callback=kill_process, **SHORT_FIT_OPTIONS)
"""
    assert run_subprocess(code, tmp_path) == -signal.SIGKILL
    windows = []
    resumed = run_fit(checkpoint=tmp_path / "fit.npz", callback=windows.append)
    assert 0 < len(windows) < len(uninterrupted_fit.history["step"]) and not resumed.interrupted
    assert_same_model(resumed.model, uninterrupted_fit.model)
    assert_array_equal(resumed.history["loss"], uninterrupted_fit.history["loss"])
    assert_same_model(
        run_fit(checkpoint=tmp_path / "fit.npz", callback=pytest.fail).model, uninterrupted_fit.model
    )


def test_ctrl_c_keeps_the_best_model_and_can_be_resumed(tmp_path, monkeypatch, uninterrupted_fit):
    partial_fits = []
    intercept_calls(monkeypatch, stochastic_fit, "compile_step", interrupt_at_call(100))
    stopped = run_fit(checkpoint=tmp_path / "fit.npz", callback=partial_fits.append)
    assert stopped.interrupted and "interrupted" in repr(stopped)
    assert_same_model(stopped.model, partial_fits[-1].model)
    assert_same_model(stopped.model, sg.load(tmp_path / "fit.npz"))
    assert compute_error(stopped.model) < compute_error(run_fit(steps=0).model)
    assert_same_model(run_fit(checkpoint=tmp_path / "fit.npz").model, uninterrupted_fit.model)


@pytest.mark.parametrize("keywords", [{}, {"fluctuating": False}, {"bulk": "auto"}], ids=str)
def test_ctrl_c_in_a_static_stage_keeps_a_model(monkeypatch, keywords):
    intercept_calls(monkeypatch, static_fit, "_compile_gradient", interrupt_at_call(15))
    intercept_calls(monkeypatch, reference_fit, "_compile_residuals", interrupt_at_call(15))
    try:
        stopped = run_fit(**keywords)
    except KeyboardInterrupt:
        pytest.fail("the interrupt escaped, and took the model with it")
    assert stopped.interrupted and compute_error(stopped.model) < 1


def test_a_callback_may_stop_with_a_numpy_truth_value():
    assert run_fit(callback=lambda partial_fit: partial_fit.history["step"][-1] > 30).interrupted


def test_an_interrupted_static_fit_does_not_replace_a_finished_one(tmp_path, monkeypatch):
    finished = run_fit(fluctuating=False, checkpoint=tmp_path / "fit.npz")
    intercept_calls(monkeypatch, static_fit, "_compile_gradient", interrupt_at_call(2))
    run_fit(fluctuating=False, checkpoint=tmp_path / "fit.npz")
    assert_same_model(sg.load(tmp_path / "fit.npz"), finished.model)


@pytest.mark.parametrize(
    ("change", "cause"), [({"seed": 1}, "seed"), ({"steps": 9}, "steps"), ({"data": DATA.select(1)}, "data")]
)
def test_another_fits_checkpoint_is_left_unchanged(tmp_path, checkpoint_bytes, change, cause):
    (path := tmp_path / "fit.npz").write_bytes(checkpoint_bytes)
    with pytest.raises(ValueError, match=f"other {cause}"):
        run_fit(checkpoint=path, **change)
    assert path.read_bytes() == checkpoint_bytes


def edit_model_file(content, header=None, **changes):
    """A model's file with some arrays, or entries of its header, replaced. `None` removes an array."""
    arrays = dict(np.load(io.BytesIO(content)))
    arrays["header"] = json.dumps(json.loads(arrays["header"].item()) | (header or {}))
    return pack_arrays(**{name: array for name, array in (arrays | changes).items() if array is not None})


def pack_arrays(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


class UnpicklingProbe:
    """Leaves a file behind if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


INVALID_FILES = {
    "empty": (lambda original: b"", "cannot read"),
    "text": (lambda original: b"region,renyi2\n0,1\n", "cannot read"),
    "truncated": (lambda original: original[: len(original) // 2], "cannot read"),
    "pickle": (lambda original: pickle.dumps(UnpicklingProbe()), "cannot read"),
    "pickled array": (
        lambda original: edit_model_file(original, weights=np.array([UnpicklingProbe()])),
        "pickled",
    ),
    "foreign": (lambda original: pack_arrays(x=np.arange(3)), "not a statgrav model"),
    "foreign header": (lambda original: pack_arrays(header="[1]"), "not a statgrav model"),
    "deep header": (lambda original: pack_arrays(header="[" * 10**6), "not a statgrav model"),
    "newer": (lambda original: edit_model_file(original, {"version": 99}), "newer.*Upgrade"),
    "no weights": (lambda original: edit_model_file(original, weights=None), "corrupt.*weights"),
    "few weights": (lambda original: edit_model_file(original, weights=np.ones(2)), "corrupt.*weights"),
    "unknown bulk": (lambda original: edit_model_file(original, {"bulk": "spinor"}), "bulk"),
    "huge rings": (lambda original: edit_model_file(original, {"rings": 10**9}), "corrupt.*rings"),
    "huge chain": (
        lambda original: edit_model_file(
            original, {"chain": {"sites": 10**9, "periodic": True, "pure": True}}
        ),
        "corrupt.*sites",
    ),
    "no group": (
        lambda original: edit_model_file(original, {"symmetry": {"size": 6, "shift": 4, "mirror": 0}}),
        "corrupt",
    ),
}


@pytest.mark.parametrize(("corrupt", "cause"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_a_bad_file_is_rejected_by_name_and_left_unchanged(
    tmp_path, monkeypatch, checkpoint_bytes, corrupt, cause
):
    monkeypatch.chdir(tmp_path)
    (path := Path("bad.npz")).write_bytes(content := corrupt(checkpoint_bytes))
    for use in sg.load, lambda path: run_fit(checkpoint=path):
        with pytest.raises(ValueError, match=cause) as caught:
            use(path)
        assert "bad.npz" in str(caught.value)
    assert path.read_bytes() == content and not Path("unpickled").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"run_step": None},
        {"run_parameters": np.ones(3, np.float32)},
        {"gram_basis": np.ones((2, 2), np.float32)},
        {"run_history": np.ones(3)},
        {"run_done": np.nan},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_checkpoint_with_a_corrupt_run_is_rejected_and_left_unchanged(tmp_path, checkpoint_bytes, change):
    (path := tmp_path / "bad.npz").write_bytes(content := edit_model_file(checkpoint_bytes, **change))
    with pytest.raises(ValueError, match=r"bad\.npz"):
        run_fit(checkpoint=path)
    assert path.read_bytes() == content


def test_a_flipped_bit_never_gives_another_model(tmp_path, uninterrupted_fit):
    original, rejected_count = uninterrupted_fit.model.save(path := tmp_path / "model.npz").read_bytes(), 0
    for index in range(0, len(original), 7):
        path.write_bytes(original[:index] + bytes([original[index] ^ 1 << index % 8]) + original[index + 1 :])
        try:
            model = sg.load(path)
        except ValueError:
            rejected_count += 1
        else:
            assert_same_model(model, uninterrupted_fit.model)
            assert model.settings == uninterrupted_fit.model.settings
    assert rejected_count


def test_a_model_records_its_provenance(tmp_path):
    with np.load(run_fit(seed=7, steps=0).model.save(tmp_path / "model.npz")) as arrays:
        header = json.loads(arrays["header"].item())
    assert (header["version"], header["package"]) == (3, sg.__version__)
    assert {"seed": 7, "samples": 16, "data": DATA.digest()}.items() <= header["settings"].items()


def fill_with_nan(result):
    return tf.nest.map_structure(lambda tensor: tensor * np.nan, result)


def raise_singular_error(result):
    return tf.linalg.inv(tf.zeros((2, 2)))


@pytest.mark.parametrize("corrupt", [fill_with_nan, raise_singular_error])
def test_failed_steps_are_rolled_back(monkeypatch, uninterrupted_fit, corrupt):
    intercept_calls(
        monkeypatch,
        stochastic_fit,
        "compile_step",
        lambda call, result: corrupt(result) if call in (1, 90, 149) else result,
    )
    result = run_fit()
    assert np.isfinite(list(result.history.values())).all() and not result.interrupted
    assert compute_error(result.model) < 10 * compute_error(uninterrupted_fit.model)


@pytest.mark.parametrize("corrupt", [fill_with_nan, raise_singular_error])
def test_failed_steps_of_a_static_fit_are_rolled_back(monkeypatch, corrupt):
    expected = compute_error(run_fit(fluctuating=False).model)
    intercept_calls(
        monkeypatch,
        static_fit,
        "_compile_gradient",
        lambda call, result: corrupt(result) if call in (1, 6) else result,
    )
    assert compute_error(run_fit(fluctuating=False).model) < 2 * expected


@pytest.mark.parametrize("corrupt", [fill_with_nan, raise_singular_error])
def test_a_fit_that_cannot_continue_names_the_cause_and_keeps_its_checkpoint(tmp_path, monkeypatch, corrupt):
    partial_fits = []
    intercept_calls(
        monkeypatch,
        stochastic_fit,
        "compile_step",
        lambda call, result: corrupt(result) if call > 90 else result,
    )
    monkeypatch.setattr(checkpoints, "CHECKPOINT_INTERVAL_SECONDS", np.inf)
    with pytest.raises(ValueError, match=r"cannot continue.*learning_rate"):
        run_fit(checkpoint=tmp_path / "fit.npz", callback=partial_fits.append)
    assert_same_model(sg.load(tmp_path / "fit.npz"), partial_fits[-1].model)


def test_fits_in_two_threads_equal_sequential_fits(uninterrupted_fit):
    stochastic_fit.compile_step.cache_clear()  # so that they also compile at the same time
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda seed: run_fit(seed=seed).model, [0, 1])
        scores = list(threads.map(compute_error, [first, second]))
    assert_same_model(first, uninterrupted_fit.model)
    assert_same_model(second, run_fit(seed=1).model)
    assert scores == [compute_error(first), compute_error(second)] and scores[0] != scores[1]


def test_a_fit_neither_reads_nor_moves_the_global_random_state(uninterrupted_fit):
    def draw_uniform(between):
        tf.random.set_seed(3)
        between()
        return float(tf.random.uniform(()))

    assert draw_uniform(lambda: assert_same_model(run_fit().model, uninterrupted_fit.model)) == draw_uniform(
        lambda: None
    )
    tf.random.set_seed(None)


@pytest.mark.parametrize(("bulk", "size"), [("ising", 6), ("scalar", 6), ("scalar", 64)])
def test_compiled_steps_can_be_freed(bulk, size):
    """TensorFlow keeps for ever any graph with a custom gradient, and its float64 tanh has one."""
    solver, graphs = get_bulk_types()[bulk](size, 1), []

    def compute_sectors(constants, field):
        graphs.append(weakref.ref(field.graph))
        return solver.sectors(constants, field)

    field = tf.ones((1, len(solver.offsets), size), tf.float64)
    tf.function(compute_sectors, autograph=False)(tf.constant(solver.guess(1.0)[0]), field)
    gc.collect()
    assert [graph() for graph in graphs] == [None]
