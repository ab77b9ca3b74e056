"""Measure how far the learned field is a function of the data. Prints Markdown tables.

Name the tables to make: seeds, gaussian, continuity, unseen, tripartite. All of them take about 15 minutes.
"""

import sys
import time
from functools import cache, partial

import numpy as np
from harness import compute_msres, format_msres, print_table_header, print_table_row

import statgrav as sg
from statgrav.models.equivariant_layer import compute_pair_orbits

FIELD_COUNT = 2**15


def build_hopping_ring(sites, bond, symmetry=None):
    "Free fermions at half filling with a unique ground state, and one `bond` of another strength."
    hopping = -np.eye(sites, k=1)
    hopping[0, -1] = (-1) ** (sites // 2)
    hopping[3, 4] *= bond
    orbitals = np.linalg.eigh(hopping + hopping.T).eigenvectors[:, : sites // 2]
    return sg.from_covariance(orbitals @ orbitals.T, symmetry=symmetry, progress=False)


SYMMETRIC_STATES = {
    "Majorana, L=16, c=8": partial(sg.majorana_chain, 16, 8),
    "critical Ising spins, L=14": partial(sg.ising_chain, 14),
}
WEAK_BOND_STATE = {"hopping ring, L=16, one bond of 0.2": partial(build_hopping_ring, 16, 0.2)}
UNSEEN_STATES = {  # none of these guided a default
    "Majorana, L=18, c=7": partial(sg.majorana_chain, 18, 7),
    "critical Ising spins, L=11": partial(sg.ising_chain, 11),
    "hopping ring, L=14, one bond of 0.4": partial(build_hopping_ring, 14, 0.4),
}


def compute_moments(model):
    "Return the mean and the covariance of the field of `model`. All models see the same noise."
    fields = model.sample(FIELD_COUNT).reshape(FIELD_COUNT, -1)
    orbits = compute_pair_orbits(model.symmetry, model.solver.offsets, model.solver.offsets)
    covariance = np.bincount(orbits.ravel(), np.cov(fields.T).ravel()) / np.bincount(orbits.ravel())
    return model.generator.symmetrize_field(fields.mean(axis=0)), covariance[orbits]


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def compare_models(first, second):
    "Format the differences of the covariances, the correlations and the means of two models."
    means, covariances = zip(compute_moments(first), compute_moments(second), strict=True)
    correlations = [matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix))) for matrix in covariances]
    return (
        f"{np.linalg.norm(np.subtract(*covariances)) / np.linalg.norm(covariances[0]):.1%}",
        f"{abs(np.subtract(*correlations)).max():.3f}",
        f"{compute_rms(np.subtract(*means)):.4f}",
    )


def print_seed_table(states, **keywords):
    print_table_header("state", "covariance", "correlation", "mean", "worse MSRE", "CPU time")
    for name, build_data in states.items():
        train, test = build_data().split()
        start = time.process_time()
        models = [sg.fit(train, seed=seed, progress=False, **keywords).model for seed in (0, 1)]
        seconds = (time.process_time() - start) / 2
        msres = np.max([compute_msres(model, train, test) for model in models], axis=0)
        print_table_row(name, *compare_models(*models), format_msres(msres), f"{seconds:.0f} s")


@cache
def fit_mean_field(sites, bond, symmetry=None):
    data = build_hopping_ring(sites, bond, symmetry).select((1, 2))
    return compute_moments(sg.fit(data, progress=False).model)[0]


def print_continuity_table(sites=16):
    print_table_header("change of the hopping ring", "rms change of the mean field", "over a bond of 0.2")
    cases = {"a bond of 0.2": (0.2,), "a bond of 0.999": (0.999,), '`symmetry="none"`': (1, "none")}
    changes = []
    for name, arguments in cases.items():
        changes.append(compute_rms(fit_mean_field(sites, *arguments) - fit_mean_field(sites, 1)))
        print_table_row(name, f"{changes[-1]:.4f}", f"{changes[-1] / changes[0]:.1%}")


def print_tripartite_table():
    print_table_header("`tripartite_penalty`", "MSRE", "I₃ of `0-1`, `5-6`, `10-11`")
    train, test = sg.majorana_chain(16, 8).split()
    for penalty in None, 0:
        model = sg.fit(train, tripartite_penalty=penalty, progress=False).model
        information = model.tripartite_information("0-1", "5-6", "10-11", samples=2**16).value
        msres = format_msres(compute_msres(model, train, test))
        print_table_row(f"{model.settings['tripartite_penalty']:g}", msres, f"{information:.2f}")


TABLES = {
    "seeds": partial(print_seed_table, SYMMETRIC_STATES | WEAK_BOND_STATE),
    "gaussian": partial(print_seed_table, SYMMETRIC_STATES, generator="gaussian"),
    "continuity": print_continuity_table,
    "unseen": partial(print_seed_table, UNSEEN_STATES),
    "tripartite": print_tripartite_table,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        TABLES[name]()
