"""The learned field depends on the data, and not on the seed, the start or the declared symmetry."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.training.config import FitConfig, resolve_config
from statgrav.utils.errors import LimitExceededError

OPTIONS = {"bulk": "scalar", "rings": 2, "steps": 300, "samples": 128, "progress": False}
DATA = sg.majorana_chain(6, 8).select((1, 2))


def compute_covariance(model):
    return np.cov(model.sample(8192).reshape(8192, -1).T)


def measure_distance(first, second):
    """Return the relative Frobenius distance between the covariances of two models."""
    expected = compute_covariance(first)
    return np.linalg.norm(compute_covariance(second) - expected) / np.linalg.norm(expected)


def build_hopping_ring(bond, symmetry=None):
    hopping = -np.eye(6, k=1) - np.eye(6, k=5)
    hopping[1, 2] *= bond
    orbitals = np.linalg.eigh(hopping + hopping.T).eigenvectors[:, :3]
    return sg.from_covariance(orbitals @ orbitals.T, symmetry=symmetry).select((1, 2))


@pytest.fixture(scope="module")
def trained():
    return sg.fit(DATA, **OPTIONS).model


def test_the_untrained_model_is_white_noise_for_every_seed():
    first, second = (sg.fit(DATA, seed=seed, **OPTIONS | {"steps": 0}).model for seed in (0, 1))
    assert np.array_equal(first.weights, second.weights)
    assert_allclose(compute_covariance(first), 0.3**2 * np.eye(12), atol=0.006)


def test_two_seeds_learn_one_covariance(trained):
    other, untrained = sg.fit(DATA, seed=1, **OPTIONS).model, sg.fit(DATA, **OPTIONS | {"steps": 0}).model
    assert not np.array_equal(trained.weights, other.weights)
    assert measure_distance(trained, other) < 0.1 and measure_distance(trained, untrained) > 0.5


def test_the_declared_symmetry_does_not_change_the_field(trained):
    plain = sg.fit(sg.majorana_chain(6, 8, symmetry="none").select((1, 2)), **OPTIONS).model
    assert plain.symmetry.order == 1 and measure_distance(trained, plain) < 0.15
    assert_allclose(plain.sample(4096).mean(axis=0), trained.sample(4096).mean(axis=0), atol=0.03)


def test_the_gaussian_generator_is_linear_and_survives_a_round_trip(tmp_path):
    model = sg.fit(DATA, generator="gaussian", **OPTIONS).model
    loaded = sg.load(model.save(tmp_path / "model.npz"))
    assert loaded.fluctuating and np.array_equal(loaded.sample(4), model.sample(4))
    noise = np.random.default_rng(0).normal(size=(1, 2, 6))
    low, middle, high = loaded.generator(loaded.weights, np.concatenate([-noise, 0 * noise, noise]))
    assert_allclose(low + high, 2 * middle, atol=1e-12)
    assert max(model.score(DATA).values()) < 1e-3


@pytest.mark.parametrize(
    "keywords", [{"bulk": "scalar", "fluctuating": False}, {"bulk": "ising", "steps": 0}], ids=str
)
def test_the_static_scalar_field_and_the_ising_reference_are_continuous_in_the_data(keywords):
    def fit_field(*arguments):
        data = build_hopping_ring(*arguments).select(1)
        return sg.fit(data, rings=2, progress=False, **keywords).model.sample()

    uniform = fit_field(1)
    defect, slight, plain = (
        np.linalg.norm(fit_field(*case) - uniform) for case in ([0.2], [0.999], [1, "none"])
    )
    assert max(slight, plain) < 0.08 * defect


@pytest.mark.parametrize("fluctuating", [False, True])
def test_the_history_records_the_msre_under_another_loss(fluctuating):
    fit = sg.fit(DATA, fluctuating=fluctuating, loss="mse", **OPTIONS)
    expected = sum(fit.model.score(DATA).values())
    assert expected > 1e-3
    assert_allclose(fit.history["error"][-1], expected, rtol=0.3)


def test_the_tripartite_term_needs_data_that_support_it():
    data = sg.majorana_chain(12, 8)
    pairs = data.select((1, 2))
    correlated = replace(pairs, purities=pairs.purities * np.exp(0.3 * (pairs.intervals == 2)), source=None)
    cases = pairs, correlated, data, data.select(1), sg.majorana_chain(12, 1).select((1, 2))
    penalties = [resolve_config(FitConfig(), case, "scalar").tripartite_penalty for case in cases]
    assert_allclose(penalties, [5e-3, 0, 0, 0, 0])


def test_a_long_open_chain_defaults_to_the_generator_that_fits_in_memory():
    data = sg.from_table(["0", "0-1"], [0.5, 0.7], sites=512, periodic=False, pure=False)
    assert resolve_config(FitConfig(), data, "ising").generator == "gaussian"
    with pytest.raises(LimitExceededError, match="gaussian"):
        sg.fit(data, "ising", generator="network")
