"""How often the truth lies within two errors of a default fit's predictions. Prints Markdown tables.

Name the tables to make: reported, calibration. Each takes about ten core-minutes. With --cache, the fits
are kept in a directory, and a later run only recalibrates them.
"""

import argparse
import pickle
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import compute_msres, format_msres, print_table_header, print_table_row
from scipy import sparse
from states import CALIBRATION_CASES, REPORTED_CASES, SPIN_CASES

import statgrav as sg
from statgrav.data.region_selection import select_class_representatives
from statgrav.data.regions import regions_of
from statgrav.data.symmetry import compute_class_keys
from statgrav.training.outliers import find_outliers
from statgrav.training.uncertainty import calibrate_model

QUANTITIES = "2 intervals", "3 intervals", "4 intervals", "mutual information", "tripartite information"
REGION_COUNT, INFORMATION_COUNT = 120, 60


class Query(NamedTuple):
    "Linear combinations `coefficients` of the entropies of `masks`, and their true values."

    masks: np.ndarray
    coefficients: sparse.csr_array
    truth: np.ndarray


def sample_held_out_regions(train, interval_count, rng):
    "Regions with uniformly random cuts, from distinct classes that `train` does not hold."
    chain = train.chain
    cuts = rng.random((8 * REGION_COUNT, chain.size)).argsort(axis=1) < 2 * interval_count
    masks = np.logical_xor.accumulate(cuts, axis=1)
    masks ^= rng.random((len(masks), 1)) < 0.5 if chain.size == chain.sites else masks[:, -1:].copy()
    masks = select_class_representatives(chain, train.symmetry, masks[:, : chain.sites])
    keys, trained = (compute_class_keys(chain, train.symmetry, part) for part in (masks, train.masks))
    return masks[~np.isin(keys, trained)][:REGION_COUNT]


def sample_information_terms(chain, interval_count, rng):
    "The unions of random disjoint intervals, which may touch, and the signs of their information."
    while True:
        lengths = rng.integers(1, max(2, chain.sites // (interval_count + 1)) + 1, interval_count)
        gaps = rng.integers(0, max(2, chain.sites // interval_count), interval_count)
        gaps[0] = rng.integers(chain.sites)
        ends = np.cumsum(np.c_[gaps, lengths]).reshape(-1, 2)
        if ends[-1, 1] - chain.periodic * ends[0, 0] < chain.sites:
            return chain.compute_information_terms([np.arange(*pair) % chain.sites for pair in ends])


def build_queries(train, exact):
    rng, parts = np.random.default_rng(0), []
    for interval_count in 2, 3, 4:
        masks = sample_held_out_regions(train, interval_count, rng)
        parts.append((masks, sparse.eye_array(len(masks))))
    for interval_count in 2, 3:
        terms = [sample_information_terms(train.chain, interval_count, rng) for _ in range(INFORMATION_COUNT)]
        masks, signs = zip(*terms, strict=True)
        parts.append((np.concatenate(masks), sparse.kron(sparse.eye_array(len(terms)), signs[0][None])))
    entropies = [[exact.entropy(np.flatnonzero(mask)) for mask in masks] for masks, _ in parts]
    return [
        Query(masks, matrix, matrix @ values)
        for (masks, matrix), values in zip(parts, entropies, strict=True)
    ]


def prepare_case(build_case):
    "The training data, the held-out data that the case holds, and the queries, all without their source."
    train, exact = build_case()
    test = exact.split()[1] if len(exact.select(1)) < len(exact) else exact
    return replace(train, source=None), replace(test, source=None), build_queries(train, exact)


def fit_default_model(train):
    "A default fit's model and CPU seconds."
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return sg.fit(train, progress=False).model, time.process_time() - start


def load_or_compute(cache, name, function, argument):
    "Return `function(argument)`, through the file `name` if there is a `cache` directory."
    if cache is None:
        return function(argument)
    if not (cache / name).exists():
        (cache / name).write_bytes(pickle.dumps(function(argument)))
    return pickle.loads((cache / name).read_bytes())


def measure_coverage(model, query):
    "The share of the truths within two errors, and the rms error over the rms miss."
    value, error = model.combine_entropies(regions_of(query.masks), query.coefficients)
    misses = np.abs(value - query.truth)
    return f"{np.mean(misses <= 2 * error):.0%}, {np.linalg.norm(error) / np.linalg.norm(misses):.1f}"


def print_tables(cases, cache):
    print_table_header("state", "status", *QUANTITIES, "calibration time")
    score_rows = []
    for name, build_case in cases.items():
        train, test, queries = load_or_compute(cache, f"{name}.data", prepare_case, build_case)
        model, fit_seconds = load_or_compute(cache, f"{name}.fit", fit_default_model, train)
        start = time.process_time()
        model = calibrate_model(model, train.take(np.delete(np.arange(len(train)), find_outliers(train))))
        share = (time.process_time() - start) / fit_seconds
        print_table_row(
            name, model.status, *(measure_coverage(model, query) for query in queries), f"{share:.0%}"
        )
        if name in SPIN_CASES:
            links = sg.fit_entanglement_links(train)
            scores = compute_msres(model, train, test), [links.score(train)[1], *links.score(test).values()]
            score_rows.append((name, model.bulk, *map(format_msres, scores), f"{fit_seconds:.0f} s"))
    if score_rows:
        print_table_header("state", "chosen bulk", "MSRE", "MSRE of the links", "time on one core")
    for row in score_rows:
        print_table_row(*row)


if __name__ == "__main__":
    tables = {"reported": REPORTED_CASES, "calibration": CALIBRATION_CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=tables)
    parser.add_argument("--cache", type=Path, help="an existing directory for the fits")
    parser.add_argument("--match", default="", help="only the states whose name contains this text")
    arguments = parser.parse_args()
    for table in arguments.tables or tables:
        print_tables(
            {name: case for name, case in tables[table].items() if arguments.match in name}, arguments.cache
        )
