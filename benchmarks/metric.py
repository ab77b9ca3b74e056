"""The accuracy and the speed of `reconstruct_metric`, for docs/metric.md.

Usage: python benchmarks/metric.py [section ...]. The section `figure` rewrites docs/images/metric.png, and
`ions` writes ions_metric.png in the working directory; both run only when named.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import ION_DATA_DIRECTORY, get_peak_memory_gib, print_table_header, print_table_row

import statgrav as sg
from statgrav.analysis.planted_metric import PlantedBump, compute_planted_entropies
from statgrav.data.fermion_examples import (
    build_hopping_covariance,
    build_majorana_covariance,
)
from statgrav.show.style import figure

GRID = np.add.outer(np.linspace(-0.7, 0.7, 41), 1j * np.linspace(-0.7, 0.7, 41))
INNER_POINTS = GRID[np.abs(GRID) < 0.7]
SINGLE_INTERVALS = {"max_regions": 1, "progress": False}


def build_hopping_data(bonds, periodic=True, renyi_index=2, **options):
    covariance = build_hopping_covariance(bonds, periodic, **options)
    return sg.from_covariance(covariance, periodic, renyi_index=renyi_index, **SINGLE_INTERVALS)


def build_majorana_data(bonds, periodic=True, renyi_index=2, **options):
    covariance = build_majorana_covariance(bonds, periodic, **options)
    return sg.from_covariance(
        covariance, periodic, majorana=True, renyi_index=renyi_index, **SINGLE_INTERVALS
    )


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def measure_planted_bumps():
    "Print the errors for random bumps at |z| < 0.7, exact and with noise in the entropies."
    print_table_header(
        "L",
        "noise / e^ω",
        "rms error of ω",
        "worst bump",
        "median reported error",
        "within two errors",
        "the same for K",
    )
    for sites, noise in (32, 0), (64, 0), (32, 0.01), (32, 0.1):
        rng, errors, reported, is_covered = np.random.default_rng(0), [], [], []
        for height in 0.35, -0.35, 0.35, -0.35, 0.35, -0.35:
            centre = rng.uniform(0, 0.5) * np.exp(2j * np.pi * rng.random())
            bump = PlantedBump(height, rng.uniform(0.8, 1.2), centre, scale=1.0)
            regions, entropies = compute_planted_entropies(bump, sites)
            entropies += rng.normal(0, noise, len(entropies))
            metric = sg.reconstruct_metric(
                sg.from_table(regions, entropies, sites, errors=noise, symmetry="none")
            )
            weyl, curvature = metric.evaluate_weyl(INNER_POINTS), metric.evaluate_curvature(INNER_POINTS)
            differences = (
                weyl.value - bump.evaluate_weyl(INNER_POINTS),
                curvature.value - bump.evaluate_curvature(INNER_POINTS),
            )
            errors.append(compute_rms(differences[0]))
            reported.append(np.median(weyl.error))
            is_covered.append(np.abs(differences) < 2 * np.array([weyl.error, curvature.error]))
        cells = [f"{value:.2%}" for value in (compute_rms(errors), max(errors), np.median(reported))]
        print_table_row(sites, noise, *cells, *[f"{share:.0%}" for share in np.mean(is_covered, axis=(0, 2))])


def format_charge_ratio(data, expected):
    estimate = sg.reconstruct_metric(data).central_charge
    return str(sg.Estimate(estimate.value / expected, estimate.error / expected)) if estimate else "none"


def measure_central_charges():
    "Print the central charge over the true one, and how many gapped chains are given one."
    print_table_header("chain", "c / true c, von Neumann", "Rényi index 2", "Rényi index 3")
    chains = {
        "Majorana ring, 64": (0.5, lambda index: build_majorana_data(np.ones(128), True, index)),
        "XX ring, 64": (1, lambda index: build_hopping_data(np.ones(64), True, index)),
        "XX ring, 60, 17 particles": (
            1,
            lambda index: build_hopping_data(np.ones(60), True, index, particle_count=17),
        ),
        "open Majorana, 32": (0.5, lambda index: build_majorana_data(np.ones(63), False, index)),
        "open Majorana, 64": (0.5, lambda index: build_majorana_data(np.ones(127), False, index)),
        "open XX, 32": (1, lambda index: build_hopping_data(np.ones(31), False, index)),
        "open XX, 64": (1, lambda index: build_hopping_data(np.ones(63), False, index)),
        "Heisenberg ring, 16": (1, lambda index: sg.xxz_chain(16, renyi_index=index, **SINGLE_INTERVALS)),
        "open Heisenberg, 16": (
            1,
            lambda index: sg.xxz_chain(16, periodic=False, renyi_index=index, **SINGLE_INTERVALS),
        ),
    }
    for name, (expected, build_data) in chains.items():
        print_table_row(name, *[format_charge_ratio(build_data(index), expected) for index in (1, 2, 3)])


def measure_gapped_chains():
    "Print the central charge, which should be none, and the infrared wall of dimerized Majorana chains."
    print_table_header(
        "Majorana bonds, 32 cells", "e^ω at the centre / critical", "c / ½, ring", "c / ½, open"
    )
    critical = sg.reconstruct_metric(build_majorana_data(np.ones(64))).evaluate_weyl(0).value
    for gap in 0.003, 0.01, 0.03, 0.1, 0.3:
        bonds = np.tile([1 + gap, 1 - gap], 32)
        ring, open_chain = build_majorana_data(bonds), build_majorana_data(bonds[:-1], periodic=False)
        ratio = np.exp(sg.reconstruct_metric(ring).evaluate_weyl(0).value - critical)
        print_table_row(
            f"1 ± {gap}", f"{ratio:.1%}", *[format_charge_ratio(data, 0.5) for data in (ring, open_chain)]
        )


def measure_continuity():
    "Print the rms change of ω at |z| < 0.7 from a bond of 0.999, over that from a bond of 0.3."
    sizes = 16, 24, 32, 48
    print_table_header("ring", *[f"L = {sites}" for sites in sizes])
    for name, build_data, bonds_per_site in (
        ("Majorana", build_majorana_data, 2),
        ("XX", build_hopping_data, 1),
    ):
        ratios = []
        for sites in sizes:
            rings = [build_data(np.r_[np.ones(bonds_per_site * sites - 1), bond]) for bond in (1, 0.999, 0.3)]
            clean, slight, strong = (
                sg.reconstruct_metric(ring).evaluate_weyl(INNER_POINTS).value for ring in rings
            )
            ratios.append(compute_rms(slight - clean) / compute_rms(strong - clean))
        print_table_row(name, *[f"{ratio:.2%}" for ratio in ratios])


def measure_horizons():
    "Print the horizon area of a thermal hopping ring of 20 sites."
    print_table_header(
        "T", "S(whole ring)", "horizon area", "at half the spacing", "from intervals up to 10 sites"
    )
    for temperature in 0.2, 0.3, 0.5, 1, 2, 3:
        data = build_hopping_data(np.ones(20), temperature=temperature)
        metrics = (
            sg.reconstruct_metric(data),
            sg.reconstruct_metric(data, mesh_spacing=0.225),
            sg.reconstruct_metric(data.take(data.masks.sum(axis=1) <= 10)),
        )
        areas = [metric.horizon_area for metric in metrics]
        print_table_row(temperature, f"{data.entropy(range(20)):.4f}", *areas)


def time_reconstruction(kind, sites):
    "Return the wall and CPU seconds of one reconstruction, and the peak GiB of its process."
    if kind == "planted bump":
        data = sg.from_table(*compute_planted_entropies(PlantedBump(), sites), sites)
    elif kind == "gapped ring":
        data = build_majorana_data(np.tile([1.1, 0.9], sites))
    elif kind == "open XX chain":
        data = build_hopping_data(np.ones(sites - 1), periodic=False)
    else:
        data = build_hopping_data(np.ones(sites), temperature=0.5 if kind == "thermal ring" else 0)
    reconstruct_metric, wall_start, cpu_start = (
        sg.reconstruct_metric,
        time.perf_counter(),
        time.process_time(),
    )
    reconstruct_metric(data)
    return time.perf_counter() - wall_start, time.process_time() - cpu_start, get_peak_memory_gib()


def measure_times():
    "Print the time and the memory, each from a new process."
    sizes = 32, 64, 256
    print_table_header("data", *[f"L = {sites}: wall / CPU" for sites in sizes], "peak memory at 256")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for kind in "XX ring", "planted bump", "gapped ring", "open XX chain", "thermal ring":
            results = list(pool.map(time_reconstruction, [kind] * len(sizes), sizes))
            print_table_row(
                kind, *[f"{wall:.1f} / {cpu:.1f} s" for wall, cpu, _ in results], f"{results[-1][2]:.1f} GiB"
            )


def plot_ions():
    "Draw the ten ions at 1 and 5 ms on one scale, with the errors, and print their summaries."
    if not ION_DATA_DIRECTORY.is_dir():
        sys.exit("set STATGRAV_IONS to the directory of the ion data")
    paths = {f"{delay} ms": ION_DATA_DIRECTORY / f"unitaries_10_T_{delay}_flr_1.mat" for delay in (1, 5)}
    metrics = {label: sg.reconstruct_metric(sg.read_data(path, sites=10)) for label, path in paths.items()}
    fig, axes = figure(3, size=(4.2, 3.2))
    sg.plot_metrics(metrics, axes[:2])
    sg.plot_metrics(metrics, axes[2], view="profile")
    fig.savefig("ions_metric.png")
    print_table_header("ten ions", "e^ω at z = 0.5i (nats)", "relative residual", "relative noise")
    for label, metric in metrics.items():
        weyl, error = metric.evaluate_weyl(0.5j)
        scale = str(sg.Estimate(np.exp(weyl), np.exp(weyl) * error))
        print_table_row(label, scale, f"{metric.relative_residual:.1%}", f"{metric.relative_noise:.1%}")


def plot_gallery():
    "Draw four states of a Majorana ring of 32 sites on one scale, for the README."
    states = {
        "vacuum": build_majorana_data(np.ones(64)),
        "mass gap": build_majorana_data(np.tile([1.04, 0.96], 32)),
        "weak bond at cut 0": build_majorana_data(np.r_[np.ones(63), 0.1]),
        "temperature 0.06": build_majorana_data(np.ones(64), temperature=0.06),
    }
    fig = sg.plot_metrics({label: sg.reconstruct_metric(data) for label, data in states.items()})
    fig.savefig(Path(__file__).resolve().parents[1] / "docs" / "images" / "metric.png")


TABLES = {
    "planted": measure_planted_bumps,
    "central_charge": measure_central_charges,
    "gap": measure_gapped_chains,
    "continuity": measure_continuity,
    "horizon": measure_horizons,
    "time": measure_times,
}
SECTIONS = TABLES | {"ions": plot_ions, "figure": plot_gallery}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")
    for name in sys.argv[1:] or TABLES:
        SECTIONS[name]()
