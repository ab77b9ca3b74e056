"""The states of the accuracy, coverage and control benchmarks.

A case is a function that returns training data, and exact data whose source gives the truth of any region.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.linalg import expm_multiply

import statgrav as sg
from statgrav.data.examples import ground_state, ising_hamiltonian, xxz_hamiltonian
from statgrav.data.measurements import simulate_shots


def build_hopping_chain(sites, periodic=True, temperature=0):
    "Free fermions at half filling. A ring's boundary condition is the one with a unique ground state."
    hopping = -np.eye(sites, k=1)
    hopping[0, -1] = periodic * (-1) ** (sites // 2)
    energies, orbitals = np.linalg.eigh(hopping + hopping.T)
    occupations = 1 / (1 + np.exp(energies / temperature)) if temperature else energies < 0
    return sg.from_covariance(orbitals * occupations @ orbitals.T, periodic=periodic)


def build_cluster_ring(sites):
    bits = np.arange(2**sites)[:, None] >> np.arange(sites) & 1
    return sg.from_state((-1.0) ** (bits * np.roll(bits, 1, axis=1)).sum(axis=1))


def build_superposition(sites, indices):
    "The equal superposition of the basis states at `indices`."
    return sg.from_state(np.isin(np.arange(2**sites), indices) * 1.0)


def build_random_state(sites, seed):
    return sg.from_state(np.random.default_rng(seed).normal(size=(2**sites, 2)) @ [1, 1j])


def build_quenched_state(sites, time):
    "The Néel state, evolved under the XXZ ring."
    neel = np.arange(2**sites) == int("01" * (sites // 2), 2)
    return sg.from_state(expm_multiply(-1j * time * xxz_hamiltonian(sites, 0.5), neel.astype(complex)))


def build_disordered_xxz(sites, anisotropy, seed):
    return sg.xxz_chain(sites, anisotropy, coupling=np.random.default_rng(seed).uniform(0.5, 1.5, sites))


def build_heisenberg_mps(sites, max_bond=12):
    "The open Heisenberg chain's ground state, by TeNPy's DMRG."
    from tenpy import MPS, SpinChain
    from tenpy.algorithms import dmrg

    model = SpinChain({"L": sites, "conserve": "Sz"})
    state = MPS.from_lat_product_state(model.lat, [["up"], ["down"]])
    dmrg.run(state, model, {"trunc_params": {"chi_max": max_bond}, "max_trunc_err": 1, "max_sweeps": 6})
    return sg.from_mps(state, max_regions=1)


def use_split(build, *arguments, **keywords):
    data = build(*arguments, **keywords)
    return data.split()[0], data


def use_one_interval(build, *arguments, **keywords):
    data = build(*arguments, **keywords)
    return data.select(1), data


def use_bond_entropies(build, *arguments, **keywords):
    data = build(*arguments, **keywords)
    regions = [range(bond) for bond in range(1, data.sites)]
    return sg.from_table(regions, list(map(data.entropy, regions)), data.sites, periodic=False), data


def use_measurements(build_hamiltonian, sites, settings, shots, seed=0):
    "Randomized measurements of an open chain's ground state."
    vector = ground_state(build_hamiltonian(sites, periodic=False))
    measured = sg.from_measurements(simulate_shots(vector, settings, shots, seed=seed))
    return measured.split()[0], sg.from_state(np.outer(vector, vector), periodic=False)


def use_independent_noise(relative_error, build, *arguments, **keywords):
    train, data = use_split(build, *arguments, **keywords)
    errors = relative_error * train.purities
    return replace(
        train, purities=np.random.default_rng(0).normal(train.purities, errors), errors=errors
    ), data


def use_corrupted_row(build, *arguments):
    "A table in which one purity is multiplied by 0.1."
    train, data = use_split(build, *arguments)
    purities = np.where(np.arange(len(train)) == len(train) // 2, 0.1, 1) * train.purities
    return sg.from_table(train.regions, purities=purities, sites=train.sites), data


SPIN_CASES = {
    "critical Ising spins, L=16": partial(use_split, sg.ising_chain, 16),
    "Heisenberg, L=16": partial(use_split, sg.xxz_chain, 16),
    "XXZ at anisotropy 0.5, L=16": partial(use_split, sg.xxz_chain, 16, 0.5),
    "dimerized Heisenberg, L=16": partial(use_split, sg.xxz_chain, 16, coupling=[1, 0.7] * 8),
    "disordered XXZ, L=16": partial(use_split, build_disordered_xxz, 16, 0.7, 0),
    "open Heisenberg, L=14": partial(use_split, sg.xxz_chain, 14, periodic=False),
    "open Ising spins, L=13": partial(use_split, sg.ising_chain, 13, periodic=False),
    **{
        f"thermal Ising ring, L=10, β={beta}": partial(
            use_split, sg.ising_chain, 10, inverse_temperature=beta
        )
        for beta in (0.5, 1, 2)
    },
}

REPORTED_CASES = SPIN_CASES | {
    "Majorana ring, L=16, c=8": partial(use_split, sg.majorana_chain, 16, 8),
    "hopping ring, L=16": partial(use_split, build_hopping_chain, 16),
    "random state, L=12": partial(use_split, build_random_state, 12, 0),
    "cluster ring, L=10": partial(use_split, build_cluster_ring, 10),
    "GHZ state, L=10": partial(use_split, build_superposition, 10, [0, 1023]),
    "Heisenberg, L=12, one bad row": partial(use_corrupted_row, sg.xxz_chain, 12),
    "open Heisenberg, L=8, 400 settings of 100 shots": partial(
        use_measurements, xxz_hamiltonian, 8, 400, 100
    ),
    "open Heisenberg, L=8, 10 settings of 2 shots": partial(use_measurements, xxz_hamiltonian, 8, 10, 2),
    "Ising spins, L=12, one interval only": partial(use_one_interval, sg.ising_chain, 12),
    "open Heisenberg, L=32, bond entropies only": partial(use_bond_entropies, build_heisenberg_mps, 32),
}

# The constants of the error model were set on these states, and on no reported one.
CALIBRATION_CASES = {
    "Ising spins, L=12, h=1.15": partial(use_split, sg.ising_chain, 12, 1.15),
    "XXZ at anisotropy 0.3, L=12": partial(use_split, sg.xxz_chain, 12, 0.3),
    "open XXZ, L=10": partial(use_split, sg.xxz_chain, 10, 0.6, periodic=False),
    "disordered Heisenberg, L=12": partial(use_split, build_disordered_xxz, 12, 1.0, 3),
    "thermal XXZ ring, L=8": partial(use_split, sg.xxz_chain, 8, 0.5, inverse_temperature=0.5),
    "thermal open Ising, L=9": partial(use_split, sg.ising_chain, 9, periodic=False, inverse_temperature=1.5),
    "Majorana ring, L=12, c=6": partial(use_split, sg.majorana_chain, 12, 6),
    "Majorana ring, L=14, c=1.5": partial(use_split, sg.majorana_chain, 14, 1.5),
    "Majorana ring, L=28, c=7": partial(use_split, sg.majorana_chain, 28, 7),
    "hopping ring, L=14": partial(use_split, build_hopping_chain, 14),
    "open hopping chain, L=20": partial(use_split, build_hopping_chain, 20, periodic=False),
    "thermal hopping ring, L=12": partial(use_split, build_hopping_chain, 12, temperature=0.4),
    "random state, L=10": partial(use_split, build_random_state, 10, 1),
    "quenched Néel state, L=12": partial(use_split, build_quenched_state, 12, 0.4),
    "cluster ring, L=12": partial(use_split, build_cluster_ring, 12),
    "W state, L=10": partial(use_split, build_superposition, 10, 2 ** np.arange(10)),
    "GHZ state, L=8": partial(use_split, build_superposition, 8, [0, 255]),
    "open Ising, L=8, 200 settings of 50 shots": partial(use_measurements, ising_hamiltonian, 8, 200, 50),
    "open Ising, L=10, 3% noise": partial(
        use_independent_noise, 0.03, sg.ising_chain, 10, 1.1, periodic=False
    ),
    "Ising spins, L=14, h=0.9, one interval only": partial(use_one_interval, sg.ising_chain, 14, 0.9),
    "open XXZ, L=14, bond entropies only": partial(use_bond_entropies, sg.xxz_chain, 14, 0.5, periodic=False),
}
