"""How long each explorer takes from a moved control to a new PNG, on a small and a large setting.

Run `python benchmarks/explorers.py`. It prints a Markdown table.
"""

import statistics
from functools import partial

from harness import measure_wall_time, print_table_header, print_table_row

import statgrav as sg
from statgrav.show import explorers


def time_redraws(explorer, name, values, **fixed):
    """The seconds that each of `values` of the control `name` takes, with the others `fixed`."""
    for other, value in fixed.items():
        explorer.controls[other].value = value
    times = []
    for value in values:
        before = explorer.image.value
        times.append(measure_wall_time(partial(setattr, explorer.controls[name], "value", value))[1])
        if explorer.error.value or explorer.image.value == before:
            raise RuntimeError(f"{name}={value} drew no new picture. {explorer.error.value}")
    return times


def time_training_redraws(runs, steps):
    """The seconds of the redraw that a fit asks for while it runs, with so many `runs` on show."""
    explorer = explorers.training_explorer(sg.majorana_chain(8).select(intervals=(1, 2)))
    for name, value in {"bulk": "scalar", "samples": 16, "steps": steps}.items():
        explorer.controls[name].value = value
    for _ in range(runs):
        explorer.start()
        explorer.wait()
    return [measure_wall_time(explorer.redraw)[1] for _ in range(7)]


def generate_cases():
    """Each explorer's name, its setting and its times."""
    charges, moves = range(1, 8), range(1, 8)  # a new charge is a new data set, which is the slow case
    for sites in "AA..BB..", "AAAA..BBBB..CCCC".ljust(32, "."):
        times = time_redraws(explorers.entropy_explorer(), "central_charge", charges, sites=sites)
        yield "entropy", f"{len(sites)} sites, {len(set(sites)) - 1} regions", times
    for sites, rings in (8, 2), (32, 6):
        radii = [0.1, 0.2, 0.3, 0.5, 0.6, 0.7]
        times = time_redraws(explorers.lattice_explorer(), "radius_0", radii, sites=sites, rings=rings)
        yield "lattice", f"{sites} sites, {rings} rings", times
    yield (
        "correlator",
        "32 sites, 5 rings (fixed)",
        time_redraws(explorers.correlator_explorer(), "cut", moves),
    )
    yield (
        "generator",
        "12 sites, 3 rings (fixed)",
        time_redraws(explorers.generator_explorer(), "sample", moves),
    )
    yield "training", "1 run of 100 steps", time_training_redraws(1, 100)
    yield "training", "4 runs of 1,000 steps", time_training_redraws(4, 1000)
    for bulk, sites in ("scalar", 16), ("scalar", 64), ("ising", 64):
        # Drawing takes as long for an untrained model as for a trained one.
        single = sg.majorana_chain(sites, 2).select(intervals=(1,))
        explorer = explorers.bulk_explorer(sg.fit(single, bulk, steps=0, progress=False).model)
        times = time_redraws(explorer, "k", moves) + time_redraws(explorer, "mode", moves, show="mode")
        yield "bulk", f"{bulk}, {sites} sites", times


if __name__ == "__main__":
    print_table_header("explorer", "setting", "median (ms)", "slowest (ms)")
    for name, setting, times in generate_cases():
        print_table_row(name, setting, round(1000 * statistics.median(times)), round(1000 * max(times)))
