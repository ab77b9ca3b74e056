"""`statgrav fit --steps 50`, with its analysis and report, and a prediction, at the limit of 512 sites.

Each case runs in a new process. Prints a Markdown table. Give text to run only the cases that contain it.
"""

import contextlib
import io
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import (
    create_process_pool,
    get_peak_memory_gib,
    measure_wall_time,
    print_table_header,
    print_table_row,
)
from states import build_hopping_chain

import statgrav as sg
from statgrav.cli.main import main
from statgrav.data.regions import MAX_SITES

CASES = {
    "Majorana ring, c = 8": partial(sg.majorana_chain, MAX_SITES, 8),
    "Majorana ring, c = 1": partial(sg.majorana_chain, MAX_SITES, 1),
    "open hopping chain at T = 0.1": partial(build_hopping_chain, MAX_SITES, periodic=False, temperature=0.1),
}


def run_case(name):
    data, data_seconds = measure_wall_time(CASES[name])
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        table, output_directory = data.to_csv(Path(directory, "data.csv")), Path(directory, "fit")
        arguments = ["fit", str(table), "--steps", "50", "--out", str(output_directory)]
        exit_status, fit_seconds = measure_wall_time(partial(main, arguments))
        if exit_status:
            raise RuntimeError(f"statgrav fit exited with status {exit_status} on {name}")
        numbers = json.loads((output_directory / "numbers.json").read_text(encoding="utf-8"))
        model = sg.load(output_directory / "model.npz")
    _, prediction_seconds = measure_wall_time(partial(model.entropy, ["0-3"], samples=64))
    msre = next(score["msre"] for score in numbers["scores"] if score["held_out"] and score["intervals"] == 2)
    seconds = (f"{value:.1f} s" for value in (data_seconds, fit_seconds, prediction_seconds))
    return name, model.bulk, f"{msre:.1e}", *seconds, f"{get_peak_memory_gib():.1f} GiB"


if __name__ == "__main__":
    columns = (
        "held-out MSRE, two intervals",
        "data",
        "fit and report",
        "one entropy, 64 samples",
        "peak memory",
    )
    print_table_header("state", "bulk", *columns)
    with create_process_pool() as pool:
        for cells in pool.map(run_case, [name for name in CASES if "".join(sys.argv[1:2]) in name]):
            print_table_row(*cells)
