"""Default fits of long chains, each in a new process. Prints a Markdown table.

Name the cases to run; all of them take about 25 minutes. A time includes computing the data and calibrating
the errors. Each MSRE is taken twice, to show that it survives 16 times the samples.
"""

import sys
import time
from functools import partial

from harness import (
    compute_msres,
    create_process_pool,
    format_msres,
    get_peak_memory_gib,
    print_table_header,
    print_table_row,
)
from states import build_hopping_chain

import statgrav as sg

BASE_SAMPLES = 2**16  # times 1 / L
CASES = {
    "16": ("Majorana ring of 16, c = 8", partial(sg.majorana_chain, 16, 8)),
    "64": ("Majorana ring of 64, c = 8", partial(sg.majorana_chain, 64, 8)),
    "open": ("open hopping chain of 64", partial(build_hopping_chain, 64, periodic=False)),
    "128": ("Majorana ring of 128, c = 8", partial(sg.majorana_chain, 128, 8)),
    "256": ("Majorana ring of 256, c = 8", partial(sg.majorana_chain, 256, 8)),
    "512": ("Majorana ring of 512, c = 8", partial(sg.majorana_chain, 512, 8)),
}


def run_case(name):
    label, build_data = CASES[name]
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    train, test = build_data().split()
    fit = sg.fit(train, progress=False)
    seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    samples = BASE_SAMPLES // train.sites
    msres = [format_msres(compute_msres(fit.model, train, test, count)) for count in (samples, 16 * samples)]
    memory = f"{get_peak_memory_gib():.1f} GiB"
    return label, fit.status, f"{samples:,}", *msres, *(f"{value:.0f} s" for value in seconds), memory


if __name__ == "__main__":
    print_table_header(
        "state",
        "status",
        "samples",
        "MSRE",
        "on 16 times the samples",
        "wall time",
        "CPU time",
        "peak memory",
    )
    with create_process_pool() as pool:
        for cells in pool.map(run_case, sys.argv[1:] or CASES):
            print_table_row(*cells)
