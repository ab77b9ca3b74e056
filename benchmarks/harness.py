"""Shared benchmark utilities: process pools, timers and Markdown tables."""

import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

ION_DATA_DIRECTORY = Path(
    os.environ.get("STATGRAV_IONS", Path(__file__).resolve().parents[2] / "shared" / "ions")
)


def measure_wall_time(function, repeats=1):
    "Return the result of `function`, and its shortest wall time in seconds over `repeats` calls."
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def get_peak_memory_gib():
    "Return the peak resident memory of this process, in GiB."
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def _initialize_worker(one_core):
    "Import TensorFlow, limited to one thread if `one_core` is set."
    if one_core:
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    import statgrav.training.trainer  # noqa: F401


def create_process_pool(one_core=False):
    """Create an executor that gives each job a new process, with TensorFlow imported and nothing compiled.

    Jobs run one at a time on the whole machine or, with `one_core`, in parallel on one core each.
    """
    if one_core:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    workers = os.process_cpu_count() if one_core else 1
    return ProcessPoolExecutor(
        workers, get_context("spawn"), _initialize_worker, (one_core,), max_tasks_per_child=1
    )


def print_table_header(*columns):
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|", flush=True)


def print_table_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_msres(values):
    "Format the MSRE `values` of one, two and three intervals as a table cell."
    return " / ".join(f"{value:.1e}".replace("e-0", "e-") for value in values)


def compute_msres(model, train, test, samples=None):
    "Score `model` with `samples` on the single intervals of `train`, and on the held-out `test`."
    parts = train.select(1), test
    masks, purities = (
        np.concatenate([part.masks for part in parts]),
        np.concatenate([part.purities for part in parts]),
    )
    return list(model.score(replace(test, masks=masks, purities=purities), samples).values())
