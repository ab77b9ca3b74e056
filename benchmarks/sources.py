"""Time the sources of data beside other libraries, and test the truncation errors of `from_mps`.

Usage: python benchmarks/sources.py [peers] [dmrg] [coverage] [quimb]. Each section prints a Markdown table.
The ions are read from the directory in STATGRAV_IONS, or from ../shared/ions; simulated shots replace them if
both are missing.
"""

import itertools
import sys
import time
import warnings
from functools import cache

import numpy as np
from harness import ION_DATA_DIRECTORY, print_table_header, print_table_row

import statgrav as sg
from statgrav.data.examples import ground_state, xxz_hamiltonian
from statgrav.data.measurements import simulate_shots
from statgrav.data.mps_contraction import canonicalize_mps, list_cuts
from statgrav.data.mps_formats import read_mps
from statgrav.data.mps_truncation import ProjectedMPS, TruncatedMPSSource
from statgrav.utils.io import read_mat

REFERENCE_BOND = 26  # discards a weight below 1e-7 of the 32-site chain, a hundredth of the default's
QUIMB_REGION_COUNT = 200
QUIMB_SETTINGS = ((16, 1e-4), (20, 1e-6), (24, 1e-6))  # the bond dimension, and eps

rng = np.random.default_rng(0)


def measure_cpu_time(function):
    "Return the result of `function`, and its CPU time in seconds, summed over threads."
    start = time.process_time()
    return function(), time.process_time() - start


def sample_complex_normal(*shape):
    return rng.normal(size=(*shape, 2)) @ [1, 1j]


def print_comparison(task, region_count, seconds, peer=None, peer_seconds=None):
    cells = (f"{peer}, {peer_seconds:.2f} s", f"{peer_seconds / seconds:.1f}") if peer else ("–", "–")
    print_table_row(task, f"{region_count:,}", f"{seconds:.3g} s", *cells)


def compare_state_with_qutip():
    "A random state has no symmetry, so every region is computed."
    import qutip

    ket = qutip.Qobj(sample_complex_normal(2**16), dims=[[2] * 16, [1]]).unit()
    data, seconds = measure_cpu_time(lambda: sg.from_state(ket, max_regions=3000, progress=False))
    purities, peer_seconds = measure_cpu_time(
        lambda: [ket.ptrace(region).purity() for region in data.regions]
    )
    np.testing.assert_allclose(data.purities, purities, rtol=1e-9)
    print_comparison("`from_state`, 16 qubits, random and complex", len(data), seconds, "QuTiP", peer_seconds)
    data, seconds = measure_cpu_time(
        lambda: sg.from_state(ket, renyi_index=1, max_regions=500, progress=False)
    )
    entropies, peer_seconds = measure_cpu_time(
        lambda: [qutip.entropy_vn(ket.ptrace(region)) for region in data.regions]
    )
    np.testing.assert_allclose(data.entropies, entropies, rtol=1e-9)
    print_comparison("the same with `renyi_index=1`", len(data), seconds, "QuTiP", peer_seconds)


def compare_shadows_with_pennylane():
    "PennyLane's estimator is a different, biased one, so only the times are compared."
    import pennylane as qml

    recipes = rng.integers(3, size=(5000, 6))
    bits = rng.integers(2, size=recipes.shape) * (recipes != 2)
    shadow = qml.ClassicalShadow(bits, recipes)
    for _ in range(2):  # the first pass includes imports
        data, seconds = measure_cpu_time(lambda: sg.from_measurements(bits, bases=recipes, progress=False))
        _, peer_seconds = measure_cpu_time(
            lambda data=data: [shadow.entropy(region, alpha=2) for region in data.regions]
        )
    print_comparison("shadows, 6 qubits, 5,000 snapshots", len(data), seconds, "PennyLane", peer_seconds)


def time_ions():
    if ION_DATA_DIRECTORY.is_dir():
        name, outcomes = (
            "the ten ions",
            read_mat(ION_DATA_DIRECTORY / "unitaries_10_T_5_flr_1.mat")["qstates5"],
        )
    else:
        name, outcomes = "ten simulated qubits", simulate_shots(sample_complex_normal(2**10))
    masks = np.array(list(itertools.product([False, True], repeat=10)))[1:]
    _, seconds = measure_cpu_time(
        lambda: sg.from_measurements(outcomes, sites=10, progress=False).readings(masks)
    )
    print_comparison(f"{name}, 500 settings of 150 shots", len(masks), seconds)


def time_exact_mps():
    tensors = [
        sample_complex_normal(left, 2, right) for left, right in itertools.pairwise([1, *[16] * 63, 1])
    ]
    data, seconds = measure_cpu_time(lambda: sg.from_mps(tensors, progress=False))
    print_comparison("`from_mps`, 64 sites, bond 16, random and complex", len(data), seconds)


def run_peers():
    print_table_header("task", "regions", "statgrav", "peer", "speedup")
    for benchmark in (compare_state_with_qutip, compare_shadows_with_pennylane, time_ions, time_exact_mps):
        benchmark()


@cache
def compute_heisenberg_mps(sites, max_bond=100, inverse_temperature=None):
    "Compute the ground state of the open spin-1/2 Heisenberg chain with TeNPy, or a purification."
    from tenpy.algorithms import dmrg, purification
    from tenpy.models.spins import SpinChain
    from tenpy.networks.mps import MPS
    from tenpy.networks.purification_mps import PurificationMPS

    with warnings.catch_warnings(action="ignore"):
        model = SpinChain({"L": sites, "S": 0.5, "Jx": 1, "Jy": 1, "Jz": 1, "conserve": "Sz"})
        options = {"trunc_params": {"chi_max": max_bond, "svd_min": 1e-12}}
        if inverse_temperature is None:
            mps = MPS.from_product_state(
                model.lat.mps_sites(), ["up", "down"] * (sites // 2), unit_cell_width=sites
            )
            dmrg.run(mps, model, options | {"min_sweeps": 4, "max_sweeps": 6})
        else:
            mps = PurificationMPS.from_infiniteT(model.lat.mps_sites(), unit_cell_width=sites)
            engine = purification.PurificationTEBD(mps, model, options | {"dt": 0.25})
            engine.run_imaginary(inverse_temperature / 2)
    return mps


def run_dmrg():
    print_table_header(
        "Heisenberg chain from TeNPy", "regions", "CPU time", "median reported error", "truncation"
    )
    for name, arguments in {"32 sites": (32,), "32 sites, β = 4, purified": (32, 64, 4)}.items():
        mps = compute_heisenberg_mps(*arguments)
        data, seconds = measure_cpu_time(lambda mps=mps: sg.from_mps(mps, progress=False))
        error = np.median(data.errors / data.purities)
        print_table_row(
            f"{name}, bond {max(mps.chi)}",
            f"{len(data):,}",
            f"{seconds:.0f} s",
            f"{error:.0e}",
            data.provenance["truncation"],
        )


def run_coverage():
    "Compare DMRG on 20 sites with exact diagonalization. This state did not set the error's coefficients."
    exact = sg.from_state(
        ground_state(xxz_hamiltonian(20, periodic=False)), periodic=False, max_regions=1500, progress=False
    )
    print_table_header(
        "`max_bond`",
        "actual error, median",
        "maximum",
        "reported, median",
        "largest actual / reported",
        "error of I(4 : 15)",
    )
    for max_bond in (None, 12, 8, 4):
        data = sg.from_mps(compute_heisenberg_mps(20), max_bond=max_bond, max_regions=1, progress=False)
        _, purities, errors = data.readings(exact.masks)
        actual, reported = np.abs(purities / exact.purities - 1), errors / exact.purities
        information_error = data.mutual_information([4], [15]) / exact.mutual_information([4], [15]) - 1
        cells = (f"{value:.0e}" for value in (np.median(actual), actual.max(), np.median(reported)))
        print_table_row(
            max_bond or "default", *cells, f"{np.max(actual / reported):.2f}", f"{information_error:.2%}"
        )


def compute_quimb_purities(tensors, all_cuts, max_bond, eps):
    "Compute the purities of two intervals at `all_cuts`, after quimb compresses `tensors` to `max_bond`."
    import quimb.tensor as qtn

    mps = qtn.MatrixProductState([tensors[0][0], *tensors[1:-1], tensors[-1][..., 0]], shape="lpr")
    mps.compress(max_bond=max_bond, cutoff=0)
    mps.normalize()
    options = {"eps": eps, "method": ("svd", None)}  # the default, "isvd", raises in quimb 1.15
    matrices = (mps.partial_trace_compress(range(a, b), range(c, d), **options) for a, b, c, d in all_cuts)
    return np.array([rho.norm() ** 2 for rho in matrices])


def run_quimb():
    "Both start from the tensors. quimb compresses them first, since its time grows steeply with the bond."
    tensors = read_mps(compute_heisenberg_mps(32), False, None, False).tensors
    cuts = np.sort([rng.choice(np.arange(1, 32), 4, replace=False) for _ in range(QUIMB_REGION_COUNT)])
    masks = (np.arange(32) >= cuts[..., None]).sum(axis=1) % 2 == 1
    reference = ProjectedMPS(canonicalize_mps(tensors), REFERENCE_BOND).compute_purities(list_cuts(masks))
    methods = {
        "statgrav, default, with errors": lambda: TruncatedMPSSource(canonicalize_mps(tensors), 16)(masks)[0]
    }
    for bond, eps in QUIMB_SETTINGS:
        methods[f"quimb, bond {bond}, `eps={eps:g}`"] = lambda bond=bond, eps=eps: compute_quimb_purities(
            tensors, list_cuts(masks), bond, eps
        )
    compute_quimb_purities(tensors, list_cuts(masks)[:20], 8, 1e-4)  # compiles quimb's kernels
    print_table_header(
        f"{len(masks)} regions of two intervals", "CPU time", "relative error, median", "maximum"
    )
    for name, method in methods.items():
        purities, seconds = measure_cpu_time(method)
        errors = np.abs(purities / reference - 1)
        print_table_row(
            name,
            f"{seconds:.1f} s",
            f"{np.nanmedian(errors):.0e}",
            f"{np.nanmax(errors):.0e}",
            np.isnan(errors).sum(),
        )


SECTIONS = {"peers": run_peers, "dmrg": run_dmrg, "coverage": run_coverage, "quimb": run_quimb}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
