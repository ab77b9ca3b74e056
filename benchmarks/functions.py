"""Time each public function and command on a small and a large input, and the growth of a training step.

Usage: python benchmarks/functions.py [--cpu] [functions] [commands] [steps]

The inputs are ones that no default was tuned on: a critical hopping ring of 18 or 66 sites, and random
states, tensors and regions. With --cpu the times are CPU seconds, for a machine that is not idle.
"""

import inspect
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import create_process_pool, get_peak_memory_gib, print_table_header, print_table_row

import statgrav as sg
from statgrav.data.fermion_examples import build_hopping_covariance
from statgrav.data.measurements import simulate_shots
from statgrav.data.regions import regions_of
from statgrav.show.style import render_png

STATGRAV = Path(sysconfig.get_path("scripts"), "statgrav")


class InputSize(NamedTuple):
    site_count: int
    qubit_count: int
    region_count: int
    point_count: int
    bond_dimension: int


SIZES = {"small": InputSize(18, 10, 10, 10, 8), "large": InputSize(66, 16, 100_000, 10_000, 32)}
STEP_CASES = [
    *product(["scalar"], (16, 32, 64, 160), [4], [128]),
    ("scalar", 16, 8, 128),
    ("scalar", 16, 32, 128),
    ("scalar", 16, 4, 512),
    ("scalar", 16, 4, 8192),
    *product(["ising"], (16, 64), [4], [128]),
]


def read_clock():
    """Return wall seconds, or with --cpu the CPU seconds of this process and its finished children."""
    if "--cpu" not in sys.argv:
        return time.perf_counter()
    return time.process_time() + os.times().children_user + os.times().children_system


def measure_calls(calls):
    """Time each of `calls`, in order, and return the seconds by name."""
    seconds = {}
    for name, call in calls.items():
        start = read_clock()
        call()
        seconds[name] = read_clock() - start
    return seconds


def sample_regions(size):
    """Sample regions of one to three intervals."""
    rng, cuts = np.random.default_rng(0), np.zeros((size.region_count, size.site_count), int)
    is_used = np.arange(6) < rng.choice([2, 4, 6], (size.region_count, 1))
    np.put_along_axis(cuts, rng.random(cuts.shape).argsort(axis=1)[:, :6], is_used, 1)
    return regions_of(cuts.cumsum(axis=1) % 2 == 1)


def build_ring(size):
    return sg.from_covariance(build_hopping_covariance(np.ones(size.site_count)))


def list_source_calls(size, data, directory):
    rng, site_count = np.random.default_rng(0), size.site_count
    state, covariance = rng.normal(size=2**size.qubit_count), build_hopping_covariance(np.ones(site_count))
    shots = simulate_shots(rng.normal(size=2 ** (size.qubit_count * 3 // 4)))
    bonds = [1, *[size.bond_dimension] * (site_count - 1), 1]
    tensors = [rng.normal(size=(bonds[site], 2, bonds[site + 1])) for site in range(site_count)]
    np.save(state_path := directory / "state.npy", state)
    table_path, regions = data.to_csv(directory / "table.csv"), data.regions
    return {
        "list_regions": lambda: sg.list_regions(site_count),
        "majorana_chain": lambda: sg.majorana_chain(site_count, 3),
        "ising_chain": lambda: sg.ising_chain(size.qubit_count),
        "xxz_chain": lambda: sg.xxz_chain(size.qubit_count),
        "from_state": lambda: sg.from_state(state),
        "from_covariance": lambda: sg.from_covariance(covariance),
        "from_mps": lambda: sg.from_mps(tensors),
        "from_measurements": lambda: sg.from_measurements(shots),
        "from_function": lambda: sg.from_function(data.entropy, site_count),
        "from_table": lambda: sg.from_table(regions, purities=data.purities, sites=site_count),
        "read_csv": lambda: sg.read_csv(table_path),
        "read_data": lambda: sg.read_data(state_path),
    }


def list_data_calls(data, regions, directory):
    return {
        "EntropyData.readings": lambda: data.readings(data.masks),
        "EntropyData.purity": lambda: data.purity(regions[:1000]),
        "EntropyData.entropy": lambda: data.entropy(regions[:1000]),
        "EntropyData.mutual_information": lambda: data.mutual_information([0], [4]),
        "EntropyData.tripartite_information": lambda: data.tripartite_information([0], [4], [8]),
        "EntropyData.take": lambda: data.take(data.intervals == 2),
        "EntropyData.select": lambda: data.select(2),
        "EntropyData.split": data.split,
        "EntropyData.with_provenance": lambda: data.with_provenance({"sample": "A"}),
        "EntropyData.to_dict": data.to_dict,
        "EntropyData.to_csv": lambda: data.to_csv(directory / "copy.csv"),
        "EntropyData.digest": data.digest,
        "EntropyData.summary": data.summary,
    }


def list_model_calls(fit, data, regions, directory):
    model, path = fit.model, directory / "model.npz"
    fields = model.sample(1000)
    return {
        "Fit.summary": fit.summary,
        "Model.summary": model.summary,
        "Model.purity, first call": lambda: model.purity(regions[:10]),
        "Model.purity": lambda: model.purity(regions),
        "Model.entropy": lambda: model.entropy(regions),
        "Model.combine_entropies": lambda: model.combine_entropies(regions[:10], np.eye(10)),
        "Model.mutual_information": lambda: model.mutual_information([0], [4]),
        "Model.tripartite_information": lambda: model.tripartite_information([0], [4], [8]),
        "Model.predict": lambda: model.predict(data),
        "Model.score": lambda: model.score(data),
        "Model.sample, 1,000 fields": lambda: model.sample(1000),
        "Model.propagator, 1,000 fields": lambda: model.propagator(fields),
        "Model.sector_weights, 1,000 fields": lambda: model.sector_weights(fields),
        "Model.plot": lambda: render_png(model.plot()),
        "plot_model": lambda: render_png(sg.plot_model(model)),
        "Model.save": lambda: model.save(path),
        "load": lambda: sg.load(path),
    }


def list_links_calls(train, data, regions):
    links = sg.fit_entanglement_links(train)
    return {
        "fit_entanglement_links": lambda: sg.fit_entanglement_links(train),
        "EntanglementLinks.purity": lambda: links.purity(regions),
        "EntanglementLinks.entropy": lambda: links.entropy(regions),
        "EntanglementLinks.predict": lambda: links.predict(data),
        "EntanglementLinks.score": lambda: links.score(data),
        "EntanglementLinks.summary": links.summary,
    }


def list_metric_calls(size, data):
    metric, points = sg.reconstruct_metric(data), np.linspace(0, 0.9, size.point_count) * np.exp(1j)
    weyl, intervals = metric.evaluate_weyl(points), [range(n) for n in range(1, size.site_count)]
    return {
        "reconstruct_metric": lambda: sg.reconstruct_metric(data),
        "Metric.evaluate_weyl": lambda: metric.evaluate_weyl(points),
        "Metric.evaluate_curvature": lambda: metric.evaluate_curvature(points),
        "Metric.is_determined": lambda: metric.is_determined(weyl),
        "Metric.compute_radial_profile": metric.compute_radial_profile,
        "Metric.find_geodesic": lambda: metric.find_geodesic(intervals[3]),
        "Metric.find_geodesics": lambda: metric.find_geodesics(intervals),
        "Metric.summary": metric.summary,
        "Metric.to_dict": metric.to_dict,
        "Metric.plot": lambda: render_png(metric.plot()),
        "plot_metric": lambda: render_png(sg.plot_metric(metric)),
        "plot_metrics, 4 panels": lambda: render_png(sg.plot_metrics(dict.fromkeys("abcd", metric))),
    }


def time_training(train, directory):
    """Time the functions that train or analyze. Return the seconds by name, and a short fit."""
    results, grid = {}, {"bulk": "ising", "fluctuating": False, "steps": 20, "seeds": [0, 1]}
    with ThreadPoolExecutor(1) as executor:
        calls = {
            "fit, static": lambda: sg.fit(train, fluctuating=False),
            "fit, 50 steps": lambda: results.update(fit=sg.fit(train, steps=50)),
            "analyze": lambda: results.update(analysis=sg.analyze(results["fit"].model)),
            "Analysis.build_mode": lambda: results["analysis"].build_mode(0),
            "Analysis.compute_correlation": lambda: results["analysis"].compute_correlation([0, 1]),
            "Analysis.compute_partial_correlation": lambda: results["analysis"].compute_partial_correlation(
                [0, 1]
            ),
            "Analysis.estimate_spectrum": lambda: results["analysis"].estimate_spectrum(4),
            "Analysis.find_correlated_points": lambda: results["analysis"].find_correlated_points(0),
            "Analysis.summary": lambda: results["analysis"].summary(),
            "Analysis.format_rows": lambda: results["analysis"].format_rows(),
            "Analysis.to_dict": lambda: results["analysis"].to_dict(),
            "sweep, 2 static fits": lambda: results.update(
                sweep=sg.sweep(train, directory / "sweep", executor=executor, **grid)
            ),
            "Sweep.model": lambda: results["sweep"].model(0),
            "Sweep.to_dict": lambda: results["sweep"].to_dict(),
            "Sweep.summary": lambda: results["sweep"].summary(),
        }
        return measure_calls(calls), results["fit"]


def time_functions(size):
    """Time each call, with nothing compiled beforehand except by the calls before it."""
    data, regions = build_ring(size), sample_regions(size)
    train = data.split()[0]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        seconds = measure_calls(list_source_calls(size, data, directory))
        seconds |= measure_calls(list_data_calls(data, regions, directory))
        training_seconds, fit = time_training(train, directory)
        seconds |= training_seconds | measure_calls(list_model_calls(fit, data, regions, directory))
    seconds |= measure_calls(list_links_calls(train, data, regions))
    return seconds | measure_calls(list_metric_calls(size, data))


def list_public_functions():
    """List the qualified name of each public function and method."""
    from statgrav.analysis.field_statistics import Analysis
    from statgrav.experiments.sweeps import Sweep

    symbols = [*(getattr(sg, name) for name in sg.__all__), Analysis, Sweep]
    members = [
        x for symbol in symbols for x in (vars(symbol).values() if inspect.isclass(symbol) else [symbol])
    ]
    return {x.__qualname__ for x in members if inspect.isfunction(x) and not x.__name__.startswith("_")}


def time_commands(size):
    """Time each command in a new process."""
    lines = {
        "--help": "--help",
        "entropies": "entropies ring.csv",
        "metric": "metric ring.csv --out metric",
        "fit --steps 50": "fit ring.csv --steps 50 --out fit",
        "predict": "predict fit/model.npz 0-3,8-11",
        "sweep, 2 static fits": "sweep ring.csv --bulk ising --static --steps 20 --seeds 0 1 --out sweep",
        "reproduce --steps 50": f"reproduce --cells {size.qubit_count} --steps 50 --out paper",
    }
    commands = {"import statgrav": [sys.executable, "-c", "import statgrav"]}
    commands |= {f"statgrav {name}": [STATGRAV, *line.split()] for name, line in lines.items()}
    outputs = {}
    with tempfile.TemporaryDirectory() as directory:
        build_ring(size).to_csv(Path(directory, "ring.csv"))

        def run_command(name):
            options = {"cwd": directory, "check": True, "capture_output": True, "encoding": "utf-8"}
            outputs[name] = subprocess.run(commands[name], **options).stdout

        seconds = measure_calls({name: lambda name=name: run_command(name) for name in commands})
    if "--cpu" not in sys.argv:  # the fit reports its wall time
        training_seconds = float(re.search(r"steps in ([\d.]+) s", outputs["statgrav fit --steps 50"])[1])
        seconds["statgrav fit, outside training"] = seconds["statgrav fit --steps 50"] - training_seconds
    return seconds


def time_step(bulk, cells, rings, samples):
    train = sg.majorana_chain(cells, 8 if bulk == "scalar" else 1).split()[0]
    history = sg.fit(train, bulk, rings=rings, samples=samples, steps=40).history
    seconds = (history["seconds"][-1] - history["seconds"][-2]) / (history["step"][-1] - history["step"][-2])
    return bulk, cells, rings, samples, f"{1000 * seconds:.1f} ms", f"{get_peak_memory_gib():.2f} GiB"


def print_timings(small, large):
    print_table_header("call", *SIZES)
    for name in small:
        print_table_row(f"`{name}`", *(f"{float(f'{x[name]:.2g}'):g} s" for x in (small, large)))


def main():
    sections = [name for name in sys.argv[1:] if name != "--cpu"] or ["functions", "commands", "steps"]
    with create_process_pool() as pool:
        if "functions" in sections:
            small, large = pool.map(time_functions, SIZES.values())
            print_timings(small, large)
            if missing := list_public_functions() - {name.partition(",")[0] for name in small}:
                sys.exit(f"these public functions are not timed: {', '.join(sorted(missing))}")
        if "commands" in sections:
            print_timings(*map(time_commands, SIZES.values()))
        if "steps" in sections:
            print_table_header("bulk", "L", "rings", "samples", "one step", "peak memory")
            for cells in pool.map(time_step, *zip(*STEP_CASES, strict=True)):
                print_table_row(*cells)


if __name__ == "__main__":
    main()
