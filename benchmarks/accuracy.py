"""Default fits on many states, in parallel on one core each. Prints Markdown tables.

Name the tables to print: ions, charges, chains, sampling. All of them take about ten core-minutes.
The table of spin chains comes from error_coverage.py.
"""

import sys
from functools import partial

import numpy as np
from harness import (
    ION_DATA_DIRECTORY,
    compute_msres,
    create_process_pool,
    format_msres,
    print_table_header,
    print_table_row,
)

import statgrav as sg
from statgrav.data.splitting import sample_classes
from statgrav.models.msre import compute_squared_errors


def bind_majorana_chain(cells, charge):
    return partial(sg.majorana_chain, cells, charge)


def run_trial(source, bulk="auto"):
    "Return the model of `source`, its wall time, and its MSREs."
    train, test = source().split()
    fit = sg.fit(train, bulk, progress=False)
    return fit.model, fit.seconds, compute_msres(fit.model, train, test)


def score_ion_data(milliseconds):
    "The held-out MSRE on a quarter of the classes, and the part of it that shot noise explains."
    data = sg.read_data(ION_DATA_DIRECTORY / f"unitaries_10_T_{milliseconds}_flr_1.mat", sites=10)
    is_held_out = np.isin(data.classes, sample_classes(data.classes, len(data), seed=0)[::4])
    fit, test = sg.fit(data.take(~is_held_out), progress=False), data.take(is_held_out)
    value, error = fit.model.predict(test)
    msre, noise = map(np.mean, compute_squared_errors(value, test))
    links_msre = compute_squared_errors(fit.links.predict(test).value, test).prediction.mean()
    coverage = np.mean(np.abs(value - test.purities) <= 2 * np.hypot(error, test.errors))
    msres = (format_msres([score]) for score in (msre, links_msre, noise))
    return f"ten ions at {milliseconds} ms", fit.model.bulk, fit.status, *msres, f"{coverage:.0%}"


def print_ions_table(pool):
    print_table_header(
        "state", "chosen bulk", "status", "MSRE", "MSRE of the links", "shot noise", "within two errors"
    )
    for cells in pool.map(score_ion_data, (1, 5) if ION_DATA_DIRECTORY.exists() else ()):
        print_table_row(*cells)


def compare_bulks(charge):
    source = bind_majorana_chain(16, charge)
    chosen, _, first = run_trial(source)
    other = {"scalar": "ising", "ising": "scalar"}[chosen.bulk]
    msres = {chosen.bulk: first, other: run_trial(source, other)[-1]}
    train, test = source().split()
    links = sg.fit_entanglement_links(train)
    control = [links.score(train)[1], *links.score(test).values()]
    return charge, *map(format_msres, (msres["ising"], msres["scalar"], control)), chosen.bulk


def print_charges_table(pool):
    print_table_header("c", "Ising bulk", "scalar bulk", "links", "chosen")
    for cells in pool.map(compare_bulks, (1, 2, 4, 6, 8)):
        print_table_row(*cells)


def print_chains_table(pool):
    print_table_header("L", "c", "MSRE", "time on one core")
    cases = (9, 12), (11, 7), (21, 12), (33, 9)
    jobs = [pool.submit(run_trial, bind_majorana_chain(*case), "scalar") for case in cases]
    for case, job in zip(cases, jobs, strict=True):
        _, seconds, msres = job.result()
        print_table_row(*case, format_msres(msres), f"{seconds:.0f} s")


def measure_sampling_coverage(charge):
    "How often predictions from 4,096 samples lie within one and two Monte Carlo errors of one from 2^20."
    model = run_trial(bind_majorana_chain(16, charge))[0]
    regions = ["0", "0-7", "0 2", "0-3 8-11", "0-1 5-6 10-11", "0-2 5-7 10-13"]
    reference = model.purity(regions, 2**20, seed=10**6).value
    estimates = [model.purity(regions, seed=seed) for seed in range(200)]
    z_scores = np.abs([(estimate.value - reference) / estimate.monte_carlo_error for estimate in estimates])
    return charge, model.bulk, *(f"{np.mean(z_scores < bound):.1%}" for bound in (1, 2))


def print_sampling_table(pool):
    print_table_header("c", "bulk", "within one error (68.3% is right)", "within two (95.4%)")
    for cells in pool.map(measure_sampling_coverage, (8, 1)):
        print_table_row(*cells)


if __name__ == "__main__":
    tables = {
        "ions": print_ions_table,
        "charges": print_charges_table,
        "chains": print_chains_table,
        "sampling": print_sampling_table,
    }
    with create_process_pool(one_core=True) as pool:
        for name in sys.argv[1:] or tables:
            tables[name](pool)
