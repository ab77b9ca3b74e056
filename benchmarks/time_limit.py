"""How closely `fit` keeps `seconds=`, each time in a new process. Prints a Markdown table.

Give text to run only the cases whose name contains it.
"""

import sys
import time
from functools import partial

import numpy as np
from harness import create_process_pool, print_table_header, print_table_row
from states import build_hopping_chain

import statgrav as sg
from statgrav.data.regions import Chain
from statgrav.data.symmetry import Symmetry
from statgrav.utils.errors import LimitExceededError


def build_large_table(sites=32, row_count=200_000):
    "Distinct random regions of up to three intervals, with the entropies of random links."
    rng = np.random.default_rng(0)
    cuts = rng.integers(sites, size=(4 * row_count, 6, 1))
    masks = np.unique(np.logical_xor.reduce(np.arange(sites) >= cuts, axis=1), axis=0)[1:]
    masks = rng.permutation(masks)[:row_count]
    distances = np.abs(np.subtract.outer(range(sites), range(sites)))
    links = (
        rng.uniform(0.1, 0.2, distances.shape) / np.maximum(np.minimum(distances, sites - distances), 1) ** 2
    )
    entropies = np.vecdot(masks @ (links + links.T), ~masks)
    return sg.EntropyData(Chain(sites), Symmetry(sites, sites), masks, np.exp(-entropies))


def build_training_data(build, *arguments, **keywords):
    return build(*arguments, **keywords).split()[0]


CASES = {
    "Majorana ring, L=16, c=8": (partial(build_training_data, sg.majorana_chain, 16, 8), (1, 10)),
    "thermal Ising ring, L=10": (
        partial(build_training_data, sg.ising_chain, 10, inverse_temperature=1),
        (2,),
    ),
    "table of 200,000 rows, L=32": (build_large_table, (5,)),
    "open hopping chain, L=64": (partial(build_training_data, build_hopping_chain, 64, periodic=False), (3,)),
    "Majorana ring, L=128, c=1": (partial(build_training_data, sg.majorana_chain, 128, 1), (5, 8)),
    "Majorana ring, L=256, c=8": (partial(build_training_data, sg.majorana_chain, 256, 8), (5, 12)),
    "Majorana ring, L=512, c=1": (partial(build_training_data, sg.majorana_chain, 512, 1), (5, 60)),
}


def run_timed_fit(build, seconds):
    data = build()
    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        outcome = f"{sg.fit(data, seconds=seconds, progress=False).history['step'].max():.0f} steps"
    except LimitExceededError as error:
        outcome = f"refused: {str(error).partition(': ')[2]}"
    return f"{time.perf_counter() - start:.1f} s", f"{time.process_time() - cpu_start:.1f} s", outcome


if __name__ == "__main__":
    print_table_header("data", "seconds=", "allowed", "wall time", "CPU time", "outcome")
    with create_process_pool() as pool:
        for name, (build, limits) in CASES.items():
            for seconds in limits if "".join(sys.argv[1:2]) in name else ():
                cells = pool.submit(run_timed_fit, build, seconds).result()
                print_table_row(name, seconds, f"{1.2 * seconds + 3:.1f} s", *cells)
