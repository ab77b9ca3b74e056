"""Recovery of planted Gaussian fields by `fit` and `analyze`, and the coverage of the reported errors.

Usage: python benchmarks/planted.py [rates] [lattices] [long]
"""

import sys
from typing import NamedTuple

import numpy as np
from harness import (
    create_process_pool,
    get_peak_memory_gib,
    measure_wall_time,
    print_table_header,
    print_table_row,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg

import statgrav as sg
from statgrav.bulk.geometry import LatticeGeometry
from statgrav.bulk.scalar import ScalarBulk
from statgrav.data.dataset import EntropyData
from statgrav.models.generator import EquivariantGenerator
from statgrav.show import bulk_figures

TEACHER_SAMPLES = 2**18


PAPER_RADII = (0.47, 0.91, 2.5, 5.9)  # of the static fit of the paper's chain
COMPACT_RADII = (0.5, 1.0, 1.6, 2.2)


class PlantedField(NamedTuple):
    """A scalar bulk whose Weyl field has the covariance deviation² exp(−rate × distance).

    Distances are those of rings at `field_radii`. On the lattice of `radii` itself, neighbours of a distant
    outer ring would be uncorrelated, and would have no exponent to recover.
    """

    rate: float
    size: int = 16
    radii: tuple = PAPER_RADII
    mass_squared: float = 0.15
    deviation: float = 0.4
    field_radii: tuple = COMPACT_RADII


SECTIONS = {
    "rates": [PlantedField(rate) for rate in (0.5, 0.8, 1.2)],
    "lattices": [
        PlantedField(0.5, 16, (0.4, 0.6, 0.9, 2.3), 1.0, 0.5, (0.4, 0.6, 0.9, 2.3)),
        PlantedField(1.2, 16, (0.4, 0.6, 0.9, 2.3), 1.0, 0.5, (0.4, 0.6, 0.9, 2.3)),
        PlantedField(0.7, 20, (0.7, 1.2, 2.7, 5.4), 0.12, 0.3, (0.6, 1.1, 1.7, 2.4)),
        PlantedField(1.0, 12, (0.7, 1.2, 2.7, 5.4), 0.12, 0.5, (0.5, 0.9, 1.4, 2.0)),
    ],
}


def build_planted_data(planted):
    "Return the purities of one and two intervals under the `planted` field, and its correlation matrix."
    regions = sg.majorana_chain(planted.size, 8).select((1, 2))
    solver = ScalarBulk(planted.size, len(planted.radii))
    correlation = np.exp(-planted.rate * LatticeGeometry(planted.field_radii, planted.size).distances)
    generator = EquivariantGenerator(regions.symmetry, solver.offsets, width=0, skip_scale=planted.deviation)
    weights = generator.build_gaussian_weights(np.zeros(generator.shape), planted.deviation**2 * correlation)
    # β makes one site's entropy that of the paper's chain.
    constants = solver.constants(planted.radii, planted.mass_squared, beta=1)
    adjacent = sg.Model(regions.chain, solver, generator, constants, weights).propagator(
        [np.zeros(generator.shape)]
    )
    constants = solver.constants(planted.radii, planted.mass_squared, regions.purity([0]) / adjacent[0, 0, 1])
    teacher = sg.Model(regions.chain, solver, generator, constants, weights)
    purities = teacher.predict(regions, TEACHER_SAMPLES).value
    return EntropyData(regions.chain, regions.symmetry, regions.masks, purities, None), correlation


def format_recovery(planted, correlation, analysis):
    "Compare `analysis` with the `planted` field and its `correlation`, as the cells of a table row."
    is_pair, outer = ~np.eye(len(correlation), dtype=bool), slice(-planted.size, None)
    is_covered = np.abs(analysis.correlation - correlation) <= 2 * analysis.correlation_error
    variance_count = np.sum(np.abs(analysis.variance - planted.deviation**2) <= 2 * analysis.variance_error)
    mass = analysis.parameters["mass_squared"]
    return [
        f"{planted.size}, {planted.radii[-1]}, {planted.deviation}",
        planted.rate,
        analysis.decays[-1].format_rate(),
        f"{is_covered[is_pair].mean():.0%} / {is_covered[outer, outer][is_pair[outer, outer]].mean():.0%}",
        f"{np.sqrt(np.mean((analysis.correlation - correlation)[is_pair] ** 2)):.2f}",
        f"{np.sqrt(np.mean(analysis.correlation_error[is_pair] ** 2)):.2f}",
        f"{variance_count} of {len(planted.radii)}",
        f"{planted.mass_squared}: {mass:.2f}",
    ]


def recover_field(planted):
    "Fit the `planted` field's purities with default settings, and return the cells of its table row."
    data, correlation = build_planted_data(planted)
    return format_recovery(planted, correlation, sg.analyze(sg.fit(data, "scalar", progress=False).model))


def measure_long_ring(size):
    "Return the time of `analyze`, of its summary and figures, and the peak memory, on a ring of `size`."
    model = sg.fit(sg.majorana_chain(size, 8).split()[0], "scalar", steps=0, progress=False).model
    analysis, analysis_seconds = measure_wall_time(lambda: sg.analyze(model))

    def draw_figures():
        analysis.summary()
        plots = bulk_figures.plot_locality, bulk_figures.plot_spectrum, bulk_figures.plot_action
        for figure in [bulk_figures.geometry_figure(model), *(plot(analysis) for plot in plots)]:
            FigureCanvasAgg(figure).draw()

    _, figure_seconds = measure_wall_time(draw_figures)
    return size, f"{analysis_seconds:.1f} s", f"{figure_seconds:.1f} s", f"{get_peak_memory_gib():.1f} GiB"


def print_section(section):
    "Run the benchmark `section`, and print its table."
    if section == "long":
        print_table_header("sites", "`analyze`", "summary and four figures", "peak memory")
        function, cases = measure_long_ring, (16, 128, 512)
    else:
        print_table_header(
            "L, outer radius, σ",
            "planted Δ",
            "outer ring's Δ",
            "correlations within two errors: all / outer ring",
            "rms deviation",
            "rms error",
            "variances within two errors",
            "m²: planted, fitted",
        )
        function, cases = recover_field, SECTIONS[section]
    with create_process_pool(one_core=section != "long") as pool:
        for cells in pool.map(function, cases):
            print_table_row(*cells)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*SECTIONS, "long"]:
        print_section(name)
