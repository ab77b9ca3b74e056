"""`reconstruct_metric` against planted metrics, CFT, thermodynamics and incomplete or noisy data."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.analysis.planted_metric import PlantedBump, compute_planted_entropies
from statgrav.data.fermion_examples import build_hopping_covariance, build_majorana_covariance
from statgrav.show.style import figure, render_png
from statgrav.utils.errors import InvalidArgumentError, MissingRegionError

IONS = Path(os.environ.get("STATGRAV_IONS", Path(__file__).resolve().parents[2] / "shared" / "ions"))
GRID = np.add.outer(np.linspace(-0.7, 0.7, 21), 1j * np.linspace(-0.7, 0.7, 21))
INNER_POINTS = GRID[np.abs(GRID) < 0.7]


def build_hopping_data(bonds, periodic=True, renyi_index=2, **options):
    covariance = build_hopping_covariance(bonds, periodic, **options)
    return sg.from_covariance(covariance, periodic, renyi_index=renyi_index, max_regions=1)


def build_majorana_data(bonds, periodic=True, renyi_index=2):
    covariance = build_majorana_covariance(bonds, periodic)
    return sg.from_covariance(covariance, periodic, majorana=True, renyi_index=renyi_index, max_regions=1)


def select_short_intervals(data, max_length):
    return data.take(data.masks.sum(axis=1) <= max_length)


def select_bonds(data):
    regions = [range(cut) for cut in range(1, data.sites)]
    return sg.from_table(
        regions, data.entropy(regions), data.sites, periodic=False, renyi_index=data.renyi_index
    )


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


@cache
def reconstruct_vacuum():
    return sg.reconstruct_metric(build_majorana_data(np.ones(64)))


@pytest.mark.parametrize("bump", [PlantedBump(scale=0.125), PlantedBump(-0.35, 1.0, -0.1 + 0.45j)])
def test_planted_bump_is_recovered_within_its_errors(bump):
    regions, entropies = compute_planted_entropies(bump, 32)
    offsets = bump.scale * np.random.default_rng(0).uniform(0, 1, 32)
    entropies += [offsets[region.start] + offsets[region.stop] for region in regions]
    metric = sg.reconstruct_metric(sg.from_table(regions, entropies, 32))
    weyl, curvature = metric.evaluate_weyl(INNER_POINTS), metric.evaluate_curvature(INNER_POINTS)
    differences = weyl.value - bump.evaluate_weyl(INNER_POINTS)
    assert compute_rms(differences) < 0.003 and np.median(weyl.error) < 0.015
    assert np.mean(np.abs(differences) < 2 * weyl.error) > 0.85
    assert (
        np.mean(np.abs(curvature.value - bump.evaluate_curvature(INNER_POINTS)) < 2 * curvature.error) > 0.85
    )
    assert metric.central_charge is None and metric.relative_residual < 1e-4
    assert_allclose(
        [length for length, _ in metric.find_geodesics(regions[::37])], entropies[::37], rtol=1e-3
    )


@pytest.mark.parametrize("renyi_index", [1, 2])
@pytest.mark.parametrize(
    ("build_data", "bond_count", "expected"), [(build_majorana_data, 128, 0.5), (build_hopping_data, 64, 1)]
)
def test_central_charge_of_a_ring(build_data, bond_count, expected, renyi_index):
    metric = sg.reconstruct_metric(build_data(np.ones(bond_count), renyi_index=renyi_index))
    value, error = metric.central_charge
    assert abs(value - expected) < 2 * error < 0.01 * expected
    assert_allclose(np.exp(metric.evaluate_weyl(0).value), expected * (1 + 1 / renyi_index) / 12, rtol=0.03)


@pytest.mark.parametrize(("renyi_index", "tolerance"), [(1, 0.01), (2, 0.05)])
@pytest.mark.parametrize(
    ("build_data", "bond_count", "expected"), [(build_majorana_data, 63, 0.5), (build_hopping_data, 31, 1)]
)
def test_bond_entropies_give_a_central_charge_and_no_interior(
    build_data, bond_count, expected, renyi_index, tolerance
):
    metric = sg.reconstruct_metric(select_bonds(build_data(np.ones(bond_count), False, renyi_index)))
    value, error = metric.central_charge
    assert abs(value - expected) < min(2 * error, tolerance * expected)
    assert metric.determined_fraction == 0 and metric.evaluate_weyl(INNER_POINTS).error.min() > 0.5


def test_oscillation_at_another_filling_is_not_geometry():
    metric = sg.reconstruct_metric(build_hopping_data(np.ones(32), particle_count=9))
    assert_allclose(metric.wavenumber, 2 * np.pi * 9 / 32)
    assert_allclose([metric.central_charge.value, 8 * np.exp(metric.evaluate_weyl(0).value)], 1, rtol=0.02)
    assert metric.relative_residual < 0.005 < metric.relative_correction


@pytest.mark.parametrize(("build_data", "bond_count"), [(build_majorana_data, 48), (build_hopping_data, 24)])
def test_metric_is_continuous_in_a_weak_bond(build_data, bond_count):
    metrics = [
        sg.reconstruct_metric(build_data(np.r_[np.ones(bond_count - 1), bond])) for bond in (1, 0.999, 0.3)
    ]
    clean, slight, strong = (metric.evaluate_weyl(INNER_POINTS).value for metric in metrics)
    assert compute_rms(slight - clean) < 0.01 * compute_rms(strong - clean)
    assert metrics[1].central_charge is not None and metrics[2].central_charge is None


def test_weak_bond_lowers_the_metric_beneath_it_only():
    metric = sg.reconstruct_metric(build_majorana_data(np.r_[np.ones(63), 0.3]))
    points = np.array([0.7, 0.7j, -0.7, -0.85])
    beneath, *elsewhere = (
        metric.evaluate_weyl(points).value - reconstruct_vacuum().evaluate_weyl(points).value
    )
    assert beneath < -0.3 and np.abs(elsewhere).max() < 0.1


def test_gapped_ring_has_an_infrared_wall():
    metric = sg.reconstruct_metric(build_majorana_data(np.tile([1.1, 0.9], 32)))
    assert np.exp(metric.evaluate_weyl(0).value - reconstruct_vacuum().evaluate_weyl(0).value) < 0.15
    assert metric.is_determined(metric.evaluate_weyl(INNER_POINTS)).all()
    assert metric.central_charge is None and "gapped" in metric.summary()["central charge"]


@pytest.mark.parametrize("gap", [-0.1, -0.02, 0.02, 0.3])
def test_gapped_open_chain_has_no_central_charge(gap):
    data = build_majorana_data(np.tile([1 + gap, 1 - gap], 32)[:-1], periodic=False)
    assert sg.reconstruct_metric(select_bonds(data)).central_charge is None


@pytest.mark.parametrize("temperature", [0.2, 0.5, 3])
def test_horizon_has_the_thermal_entropy(temperature):
    data = build_hopping_data(np.ones(20), temperature=temperature)
    expected, metric = data.entropy(range(20)), sg.reconstruct_metric(data)
    assert_allclose(metric.horizon_area.value, expected, rtol=0.01)
    regions = [range(5), range(3, 13), range(19), range(20)]
    assert_allclose(
        [length for length, _ in metric.find_geodesics(regions)], data.entropy(regions), rtol=0.08
    )
    value, error = sg.reconstruct_metric(select_short_intervals(data, 10)).horizon_area
    assert abs(value - expected) < min(2 * error, (0.01 if temperature >= 0.5 else 0.05) * expected)


def test_horizon_does_not_depend_on_the_mesh():
    data = select_short_intervals(build_hopping_data(np.ones(20), temperature=0.2), 19)
    coarse, fine = (
        sg.reconstruct_metric(data, mesh_spacing=spacing).horizon_area for spacing in (0.45, 0.225)
    )
    assert_allclose(coarse.value, fine.value, rtol=0.005)


@pytest.mark.parametrize("temperature", [1, 2.5])
def test_extrapolated_horizon_of_an_interacting_ring_covers_the_truth(temperature):
    data = sg.xxz_chain(8, 0.5, coupling=0.5, inverse_temperature=1 / temperature, max_regions=1)
    value, error = sg.reconstruct_metric(select_short_intervals(data, 4)).horizon_area
    assert abs(value - data.entropy(range(8))) < 2 * error < 0.15 * value


def test_holographic_open_chain_has_a_uniform_metric():
    starts, stops = np.triu_indices(24, 1)
    a, b = np.pi * starts / 24, np.pi * stops / 24
    to_edge = np.log(48 * np.sin(b)) + np.log(np.where(starts > 0, 48 * np.sin(a), 1))
    entropies = np.where(starts > 0, np.minimum(2 * np.log(48 * np.sin((b - a) / 2)), to_edge), to_edge)
    regions = list(map(range, starts, stops, strict=True))
    metric = sg.reconstruct_metric(sg.from_table(regions, entropies, 24, periodic=False, renyi_index=1))
    assert np.abs(metric.evaluate_weyl([0.3j, 0.6j, 0.5 + 0.4j]).value).max() < 0.03
    assert abs(metric.central_charge.value - 6) < metric.central_charge.error < 0.15
    direct, split = (metric.find_geodesic(region).path for region in ("10-13", "2-21"))
    assert not np.isnan(direct).any() and np.isnan(split).sum() == 1 and abs(split[-1].imag) < 1e-12


def test_rainbow_chain_is_the_vacuum_with_displaced_cuts():
    decay, half = 0.1, 12
    bonds = np.exp(-decay * np.abs(np.arange(1 - 2 * half, 2 * half)) / 2)
    metric = sg.reconstruct_metric(build_majorana_data(bonds, periodic=False))
    positions = np.arange(-half, half + 1)
    expected = (
        half * np.sign(positions) * np.expm1(decay * np.abs(positions)) / np.expm1(decay * half) - positions
    )
    assert np.abs(metric.cut_displacements - expected).max() < 0.3 * expected.max()
    assert_allclose(np.exp(metric.evaluate_weyl([0.3j, 0.6j]).value), 1 / 16, rtol=0.15)


@pytest.mark.parametrize("temperature", [0.03, 1])
def test_mixed_open_chain_is_geometric(temperature):
    data = build_hopping_data(np.ones(11), periodic=False, renyi_index=1, temperature=temperature)
    metric = sg.reconstruct_metric(data)
    assert (
        metric.is_geometric
        and metric.horizon_area is None
        and metric.is_determined(metric.evaluate_weyl(0.8j))
    )
    assert_allclose(metric.find_geodesic(range(12)).length, data.entropy(range(12)), atol=0.02, rtol=0.01)


def test_interior_that_no_geodesic_reaches_is_masked():
    metric = sg.reconstruct_metric(select_short_intervals(build_majorana_data(np.ones(64)), 4))
    weyl = metric.evaluate_weyl([0, 0.3, 0.75])
    assert metric.is_determined(weyl).tolist() == [False, False, True] and weyl.error[0] > 0.6
    assert metric.plot().axes[0].collections[0].get_array().mask[0].all()


def test_one_region_of_each_class_gives_the_same_metric():
    data = build_majorana_data(np.ones(64))
    regions = [range(3, 3 + length) for length in range(1, 17)]
    metric = sg.reconstruct_metric(sg.from_table(regions, data.entropy(regions), 32, symmetry="full"))
    assert_allclose(
        metric.evaluate_weyl(INNER_POINTS), reconstruct_vacuum().evaluate_weyl(INNER_POINTS), atol=1e-5
    )


def test_purities_below_zero_do_not_bias_the_metric():
    regions, entropies = compute_planted_entropies(bump := PlantedBump(scale=0.8), 16)
    purities = np.exp(-entropies) + np.random.default_rng(0).normal(0, 2e-3, len(entropies))
    assert (purities < 0).any()
    metric = sg.reconstruct_metric(
        sg.from_table(regions, purities=purities, errors=2e-3, sites=16, symmetry="none")
    )
    value, error = metric.evaluate_weyl(INNER_POINTS)
    assert np.mean(np.abs(value - bump.evaluate_weyl(INNER_POINTS)) < 2 * error) > 0.85
    assert metric.is_geometric and 0.03 < np.median(error) < 0.35


def test_noisy_product_state_has_purities_above_one_and_no_geometry():
    regions = [range(start, stop) for stop in range(9) for start in range(stop)]
    purities = np.random.default_rng(0).normal(1, 0.01, len(regions))
    metric = sg.reconstruct_metric(
        sg.from_table(regions, None, 8, False, False, purities=purities, errors=0.01)
    )
    assert np.exp(metric.evaluate_weyl(0.5j).value) < 0.01


@pytest.mark.parametrize("periodic", [True, False])
def test_product_state_has_a_vanishing_metric(periodic):
    metric = sg.reconstruct_metric(sg.from_state(np.eye(64)[0], periodic=periodic))
    assert np.exp(metric.evaluate_weyl(INNER_POINTS).value).max() < 1e-6 and metric.determined_fraction == 1


@pytest.mark.parametrize("inverse_temperature", [None, 1])
@pytest.mark.parametrize("periodic", [True, False])
def test_shortest_chains_give_finite_numbers(periodic, inverse_temperature):
    metric = sg.reconstruct_metric(
        sg.ising_chain(2, periodic=periodic, inverse_temperature=inverse_temperature)
    )
    assert json.loads(json.dumps(metric.to_dict(), allow_nan=False))["central_charge"] is None
    assert metric.determined_fraction < 0.5 and render_png(metric.plot())


def test_model_gives_the_metric_of_its_predictions():
    data = sg.majorana_chain(12, 8)
    model = sg.fit(data.select(1), bulk="scalar", fluctuating=False, progress=False).model
    from_model, from_data = (
        sg.reconstruct_metric(source).evaluate_weyl(0.2).value for source in (model, data)
    )
    assert_allclose(from_model, from_data, atol=0.02)
    assert model.plot(vmin=0.5, vmax=2).axes[0].collections[0].get_clim() == (0.5, 2)


def test_tensorflow_is_not_imported(tmp_path, run_python):
    code = "import sys, statgrav as sg; sg.reconstruct_metric(sg.majorana_chain(6)).plot()"
    run_python(f"{code}; assert 'tensorflow' not in sys.modules", tmp_path, fresh=True)


@pytest.mark.parametrize("view", ["disc", "depth"])
def test_panels_share_one_colour_scale(view):
    metrics = {"c = ½": reconstruct_vacuum(), "c = 8": sg.reconstruct_metric(sg.majorana_chain(8, 8))}
    fig, axes = figure(2)
    assert sg.plot_metrics(metrics, axes, view=view) is fig
    (limits,) = {ax.collections[0].get_clim() for ax in axes}
    assert limits[0] == 0 and 1 < limits[1] < 1.3


def test_invalid_arguments_are_named():
    metric = reconstruct_vacuum()
    for call, message in [
        (lambda: metric.evaluate_weyl([0, np.nan]), "inside the unit disc"),
        (lambda: metric.evaluate_curvature("centre"), "complex numbers"),
        (lambda: metric.find_geodesic(range(32)), "one interval"),
        (lambda: metric.plot(view="profile", quantity="curvature"), "quantity of the view"),
        (lambda: sg.plot_metrics([metric]), "map labels"),
        (lambda: sg.reconstruct_metric(sg.majorana_chain(4), mesh_spacing=0), "mesh_spacing"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            call()
    with pytest.raises(MissingRegionError, match="single intervals"):
        sg.reconstruct_metric(sg.majorana_chain(6).select(2))


@pytest.mark.skipif(not IONS.is_dir(), reason="set STATGRAV_IONS to the directory of the ion data")
def test_metric_of_the_ions_grows_between_one_and_five_milliseconds():
    paths = {delay: IONS / f"unitaries_10_T_{delay}_flr_1.mat" for delay in (1, 5)}
    metrics = {delay: sg.reconstruct_metric(sg.read_data(path, sites=10)) for delay, path in paths.items()}
    early, late = (metric.evaluate_weyl(0.5j) for metric in metrics.values())
    assert late.value - early.value > 5 * np.hypot(early.error, late.error)
    assert all(metric.relative_residual < metric.relative_noise for metric in metrics.values())
    assert render_png(sg.plot_metrics(metrics))
