"""The analysis of a bulk on planted fields and on every kind of model."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.analysis.field_posterior import compute_sensitivities
from statgrav.analysis.field_statistics import analyze_fields
from statgrav.bulk.geometry import LatticeGeometry, NetworkGeometry
from statgrav.bulk.interface import REGISTERED_BULK_TYPES, Bulk
from statgrav.bulk.network import Network, minimal_cut
from statgrav.bulk.registry import get_bulk_types
from statgrav.data.regions import Chain
from statgrav.data.symmetry import Symmetry
from statgrav.models.error_model import ErrorModel
from statgrav.models.generator import EquivariantGenerator
from statgrav.show import bulk_figures
from statgrav.utils.backend import tf

FULL_GROUP = Symmetry(16, 1, 0)
LATTICE = LatticeGeometry([0.5, 1.0, 1.6, 2.2], 16)


def sample_gaussian_fields(covariance, samples=16384):
    noise = np.random.default_rng(0).standard_normal((samples, len(covariance)))
    return (noise @ np.linalg.cholesky(covariance).T).reshape(samples, -1, 16)


def build_untrained_model(bulk, chain, symmetry, width=1):
    solver = get_bulk_types()[bulk](chain.size, 2, chain.horizon)
    generator, (constants, rows) = EquivariantGenerator(symmetry, solver.offsets, width), solver.guess(1.0)
    weights = generator.initialize_weights(generator.build_uniform_bias(rows), 0.5, np.random.default_rng(0))
    return sg.Model(chain, solver, generator, constants, weights)


def draw_figures(model, analysis):
    figures = [
        bulk_figures.geometry_figure(model, [0]),
        bulk_figures.plot_locality(analysis),
        bulk_figures.plot_correlation(analysis, 0, 1),
        bulk_figures.plot_mode(analysis, 0),
        bulk_figures.plot_spectrum(analysis),
        bulk_figures.plot_action(analysis),
    ]
    for figure in figures:
        FigureCanvasAgg(figure).draw()
    return figures


def read_text(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("symmetry", [FULL_GROUP, None])
@pytest.mark.parametrize("rate", [0.3, 0.7, 1.2])
def test_a_planted_rate_comes_back(rate, symmetry):
    spread = np.repeat([0.1, 0.2, 0.5, 1.0], 16)
    fields = 3 + sample_gaussian_fields(np.exp(-rate * LATTICE.distances) * np.outer(spread, spread), 65536)
    bulk = analyze_fields(fields, LATTICE, symmetry)
    assert_allclose(bulk.decay_rates, rate, rtol=0.05)
    assert_allclose(bulk.variance, spread[::16] ** 2, rtol=0.05)
    assert min(decay.quality for decay in bulk.decays) > 0.95


def test_a_planted_rate_comes_back_on_a_network():
    geometry = NetworkGeometry(np.full((1, 16), 0.5))
    bulk = analyze_fields(sample_gaussian_fields(np.exp(-0.8 * geometry.distances)), geometry, FULL_GROUP)
    assert_allclose(bulk.decay_rates, 0.8, rtol=0.05)


@pytest.mark.parametrize(("plateau", "verdict"), [(0, "uncorrelated"), (0.3, "long-ranged")])
def test_white_noise_is_not_local_with_or_without_a_global_mode(plateau, verdict):
    bulk = analyze_fields(sample_gaussian_fields(np.eye(64) + plateau), LATTICE, FULL_GROUP)
    assert {decay.verdict for decay in bulk.decays} == {verdict}
    assert np.isnan([bulk.decay_rates, bulk.decay_rate_errors]).all() and "Δ none" in bulk.summary()["row 3"]


def test_a_frozen_row_and_a_singular_covariance_stay_finite():
    fields = sample_gaussian_fields(np.eye(64))
    fields[:, 0], fields[:, 1] = 0.1, fields[:, 1, :1]
    bulk = analyze_fields(fields, LATTICE, FULL_GROUP)
    assert bulk.rank == 33
    assert [decay.verdict for decay in bulk.decays[:2]] == ["uncorrelated", "long-ranged"]
    assert_allclose(bulk.covariance @ bulk.kernel @ bulk.covariance, bulk.covariance, atol=1e-9)
    assert np.isfinite([bulk.partial_correlation, bulk.correlation_error, bulk.kernel_error]).all()
    assert np.isnan(bulk.decay_rates).all()


@pytest.mark.parametrize(
    ("bulk", "chain", "symmetry"),
    [
        ("scalar", Chain(7), Symmetry(7, 1, 0)),
        ("scalar", Chain(2), Symmetry(2, 1, 0)),
        ("scalar", Chain(5, periodic=False, pure=False), Symmetry(6, 6, 5)),
        ("ising", Chain(8), Symmetry(8, 2, 1)),
        ("ising", Chain(6, pure=False), Symmetry(6, 1, 0)),
        ("ising", Chain(5, periodic=False, pure=False), Symmetry(6, 6)),
    ],
)
def test_every_kind_of_model_is_analyzed_and_drawn(bulk, chain, symmetry):
    model = build_untrained_model(bulk, chain, symmetry)
    analysis = sg.analyze(model, seed=1)
    expected = np.cov(model.sample(65536).reshape(65536, -1).T)
    assert_allclose(analysis.covariance, expected, atol=0.06 * expected.max())
    moves = [
        symmetry.compute_permutations(x)[-1] + row * chain.size for row, x in enumerate(model.solver.offsets)
    ]
    move = np.concatenate(moves)
    assert_allclose(analysis.covariance[np.ix_(move, move)], analysis.covariance, rtol=1e-9)
    assert_allclose(analysis.momentum_weights.sum(axis=1), 1, rtol=1e-9)
    assert "nan" not in repr(analysis) and json.dumps(analysis.to_dict(), allow_nan=False)
    draw_figures(model, analysis)


def test_a_static_model_is_drawn_but_not_analyzed():
    model = build_untrained_model("ising", Chain(6, pure=False), Symmetry(6, 1, 0), width=0)
    with pytest.raises(ValueError, match="fluctuating=True"):
        sg.analyze(model)
    [legend] = bulk_figures.geometry_figure(model, "0-2").legends
    assert [text.get_text() for text in legend.get_texts()] == [
        "minimal cut of the whole ring",
        "minimal cut of the region",
    ]
    assert "nats" not in read_text(legend.figure)


@pytest.mark.parametrize("region", [[0, 1], [0, 1, 2, 3, 4], [0, 3], [0, 1, 2, 3, 4, 5]])
def test_strong_links_make_the_entropy_the_minimal_cut_beside_a_horizon(region):
    chain, solver = Chain(6, pure=False), get_bulk_types()["ising"](6, 2, True)
    links = np.outer([3, 8, 16], np.ones(6))
    generator = EquivariantGenerator(Symmetry(6, 1, 0), solver.offsets, 0)
    model = sg.Model(chain, solver, generator, np.zeros(0), -np.log(np.expm1(links[:, 0])))
    length, _ = minimal_cut(Network.from_field(links), links, region)
    assert_allclose(model.entropy([region]).value, length, rtol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: sg.analyze(model, samples=10), "samples"),
        (lambda model: sg.analyze(model, samples=10**12), "samples"),
        (lambda model: sg.analyze("model.npz"), "must be a Model"),
        (lambda model: sg.analyze(model, 256).compute_correlation([24]), "a point"),
        (lambda model: analyze_fields(np.ones((300, 4, 16)), LATTICE), "must differ"),
        (lambda model: analyze_fields(np.ones((300, 3, 16)), LATTICE), "shape"),
        (lambda model: LatticeGeometry([2, 1], 16), "radii"),
        (lambda model: bulk_figures.geometry_figure(model, [9]), "9"),
        (lambda model: bulk_figures.plot_correlation(sg.analyze(model, 256), 4, 0), "row"),
        (lambda model: bulk_figures.plot_mode(sg.analyze(model, 256), 24), "index"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(build_untrained_model("ising", Chain(6), Symmetry(6, 1, 0)))


def test_sampling_errors_are_the_spread_over_repeated_experiments():
    geometry, rng = LatticeGeometry([0.8, 1.5], 8), np.random.default_rng(0)
    covariance = np.exp(-0.6 * geometry.distances)
    analyses = [
        analyze_fields(
            rng.multivariate_normal(np.zeros(16), covariance, (2048, 1)).reshape(-1, 2, 8),
            geometry,
            Symmetry(8, 2, 0),
        )
        for _ in range(40)
    ]
    names = (
        "mean",
        "variance",
        "covariance",
        "correlation",
        "kernel",
        "partial_correlation",
        "skewness",
        "kurtosis",
    )
    quantities = {name: [(getattr(a, name), getattr(a, f"{name}_error")) for a in analyses] for name in names}
    quantities["rate"] = [(a.decay_rates, a.decay_rate_errors) for a in analyses]
    quantities["eigenvalue"] = [a.estimate_spectrum(1) for a in analyses]
    quantities["locality"] = [(a.kernel_locality[0], a.kernel_locality_error) for a in analyses]
    for name, estimates in quantities.items():
        values, errors = np.moveaxis(estimates, 1, 0)
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(np.sqrt(values.var(axis=0).mean()), rel=0.3), name


@pytest.fixture(scope="module")
def trained_model():
    data = sg.majorana_chain(10, 8).select((1, 2))
    return sg.fit(data, "scalar", steps=100, samples=64, progress=False).model


def test_errors_cover_another_bulk_with_the_same_purities(trained_model):
    """A shift of ω trades against m², so the mean field is no better determined than the mass."""
    analysis, bias_count = sg.analyze(trained_model), trained_model.solver.rings
    shifted = replace(
        trained_model,
        constants=trained_model.constants - 0.3 * (np.arange(len(trained_model.constants)) == 0),
        weights=trained_model.weights + 0.15 * (np.arange(len(trained_model.weights)) < bias_count),
    )
    regions = ["0", "0-4", "0-1 5-6"]
    assert_allclose(shifted.entropy(regions).value, trained_model.entropy(regions).value, rtol=0.01)
    other, mass = sg.analyze(shifted), analysis.parameters["mass_squared"]
    assert np.all(np.abs(other.mean - analysis.mean) < 2 * analysis.mean_error)
    assert abs(shifted.mass_squared - mass.value) < 2 * mass.error
    assert analysis.includes_posterior and "(undetermined)" in repr(analysis)


@pytest.mark.parametrize("penalty", [0, 5e-3])
def test_the_error_note_names_a_tripartite_term(trained_model, penalty):
    model = replace(trained_model, settings={**trained_model.settings, "tripartite_penalty": penalty})
    assert ("tripartite_penalty=0" in sg.analyze(model, 256).error_note) == bool(penalty)


def test_more_training_regions_give_smaller_errors(trained_model):
    """One-interval data say almost nothing on the covariance."""
    errors = ErrorModel.from_arrays(trained_model.chain, trained_model.symmetry, trained_model.calibration)
    is_single = trained_model.chain.intervals(errors.masks) == 1
    noisier = replace(errors, noise_variances=np.where(is_single, errors.noise_variances, 1e6))
    full, reduced = (
        sg.analyze(model).spectrum_error[0]
        for model in (trained_model, replace(trained_model, calibration=noisier.to_arrays()))
    )
    assert full < 0.7 * reduced


def test_a_smaller_symmetry_group_does_not_shrink_the_error_of_a_row_average():
    data = sg.majorana_chain(12, 8).select((1, 2))
    relative_errors = []
    for symmetry in data.symmetry, Symmetry(12, 12):
        model = sg.fit(replace(data, symmetry=symmetry), "scalar", steps=0, rings=2, progress=False).model
        analysis = sg.analyze(model, 2048)
        relative_errors.append(analysis.variance_error / analysis.variance)
    assert_allclose(*relative_errors, rtol=0.35)


def test_a_saved_model_has_the_same_errors(trained_model, tmp_path):
    loaded = sg.load(trained_model.save(tmp_path / "model.npz"))
    assert sg.analyze(loaded, 1024).to_dict() == sg.analyze(trained_model, 1024).to_dict()


def test_a_model_without_calibration_states_that_it_has_sampling_errors_only(trained_model):
    model = replace(trained_model, calibration={})
    analysis = sg.analyze(model)
    assert not analysis.includes_posterior and "sampling errors only" in analysis.summary()["errors"]
    assert analysis.correlation_error.max() < 0.02
    assert all("sampling errors only" in read_text(figure) for figure in draw_figures(model, analysis)[1:])


def test_a_mixed_ring_is_sensitive_to_its_horizon_through_both_sectors():
    model = build_untrained_model("ising", Chain(6, pure=False), Symmetry(6, 6), width=0)
    field, regions = model.sample()[0], ["0-5", "0-1", "2-5", "0 3"]
    masks = model.chain.masks(regions)
    step = 1e-6 * np.random.default_rng(0).normal(size=field.shape)
    moved = replace(model, weights=-np.log(np.expm1(field + step)).ravel())
    expected = model.entropy(regions).value - moved.entropy(regions).value
    assert_allclose(compute_sensitivities(model, field, masks).field @ step.ravel(), expected, rtol=1e-4)


@pytest.fixture
def area_law_bulk():
    class AreaLaw(Bulk):
        name, sign, fast_dtype = "area", -1, tf.float32
        uniform_field, has_horizon, starts_from_one_interval = True, False, False
        cost, field_penalty, offsets = 1e-9, 1e-5, (0.0,)

        @staticmethod
        def default_rings(size):
            return 1

        def guess(self, site_entropy):
            return np.zeros(0), np.array([site_entropy / 3])

        def sectors(self, constants, field):
            return [(tf.exp(-field[:, 0, :, None] - field[:, 0, None, :]), tf.ones_like(field[:, 0, 0]))]

    yield AreaLaw.name
    del REGISTERED_BULK_TYPES[AreaLaw.name]


def test_a_third_bulk_is_analyzed_and_drawn_in_the_default_geometry(area_law_bulk):
    data = sg.majorana_chain(8, 8).select((1, 2))
    model = sg.fit(data, area_law_bulk, steps=0, progress=False).model
    analysis = sg.analyze(model)
    assert analysis.includes_posterior and analysis.summary()["field"].startswith("field φ")
    assert_allclose(analysis.geometry.distances[0, [2, 4]], [np.sqrt(2), 2])
    assert not any("link" in read_text(figure) for figure in draw_figures(model, analysis))


def test_a_long_ring_is_summarized_from_one_unit_cell():
    geometry = LatticeGeometry([0.5, 1, 2, 3, 4, 5], 256)
    analysis = analyze_fields(
        np.random.default_rng(0).normal(size=(256, 6, 256)), geometry, Symmetry(256, 1, 0)
    )
    assert "uncorrelated" in repr(analysis) and analysis.rank == 1536
    arrays = [
        value
        for owner in (analysis, geometry)
        for value in vars(owner).values()
        if isinstance(value, np.ndarray)
    ]
    assert max(array.size for array in arrays) < 1536**2
