"""Where a model is wrong, its errors, its status or an exception say so."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import statgrav as sg
from statgrav.data.examples import ground_state, xxz_hamiltonian
from statgrav.data.measurements import simulate_shots
from statgrav.training import reference_fit
from statgrav.training.result import InterruptedFitWarning, OutlierWarning
from statgrav.utils.errors import LimitExceededError, NumericalError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHORT_FIT_OPTIONS = {"steps": 100, "samples": 32, "rings": 2}


def compute_pulls(estimates, truths):
    values, errors = np.transpose(estimates)
    return np.abs(values - truths) / errors


@pytest.fixture(scope="module")
def one_interval_case():
    data = sg.ising_chain(12)
    return data, sg.fit(data.select(1), **SHORT_FIT_OPTIONS)


def test_one_interval_data_give_physical_purities_with_large_errors(one_interval_case):
    data, fit = one_interval_case
    assert (fit.model.bulk, fit.status) == ("ising", "underdetermined")
    value, error = fit.model.predict(data, samples=256)
    assert value.min() > 0 and value.max() <= 1
    assert np.mean(np.abs(value - data.purities) < 2 * error) > 0.95
    assert fit.model.entropy("0-2").error < 0.02 < fit.model.entropy([0, 2, 4]).error


def test_errors_and_status_survive_saving(one_interval_case, tmp_path):
    model = one_interval_case[1].model
    loaded = sg.load(model.save(tmp_path / "model.npz"))
    assert loaded.status == model.status
    assert_array_equal(loaded.mutual_information([0], [4], 256), model.mutual_information([0], [4], 256))


def test_more_samples_reduce_only_the_monte_carlo_error(one_interval_case):
    few, many = (one_interval_case[1].model.entropy("0 3-4", samples) for samples in (256, 4096))
    assert many.monte_carlo_error < few.monte_carlo_error / 2
    assert_allclose(many.error, few.error, rtol=0.05)


def test_a_model_without_calibration_says_so(one_interval_case):
    model = replace(one_interval_case[1].model, calibration={})
    estimate = model.entropy("0 3-4", 256)
    assert estimate.error == estimate.monte_carlo_error
    assert "not calibrated" in str(estimate) and "Monte Carlo errors only" in repr(model)


def test_an_unphysical_purity_is_scored_but_not_returned():
    data = sg.ising_chain(12)
    model = sg.fit(data.select(1), "scalar", fluctuating=False).model
    for predict in model.purity, model.entropy:
        with pytest.raises(NumericalError, match=r"\[0 2 4\].*above 1"):
            predict([0, 2, 4])
    assert model.score(data)[3] > 1


def test_bond_entropies_leave_interior_regions_undetermined():
    exact = sg.xxz_chain(12, periodic=False)
    bonds = [range(bond) for bond in range(1, 12)]
    fit = sg.fit(sg.from_table(bonds, exact.entropy(bonds), 12, periodic=False), fluctuating=False)
    interior = [(site, site + 1) for site in range(1, 10)]
    value, error = fit.model.entropy(interior)
    assert fit.status == "underdetermined"
    assert (np.abs(value - exact.entropy(interior)) < 2 * error).all()
    assert fit.model.entropy(bonds).error.max() < error.min() / 10


def test_information_of_a_cluster_ring_is_covered():
    bits = np.array(list(itertools.product([0, 1], repeat=10)))
    data = sg.from_state((-1.0) ** (bits * np.roll(bits, 1, axis=1)).sum(axis=1))
    model = sg.fit(data.split()[0], **SHORT_FIT_OPTIONS).model
    pulls = compute_pulls([model.mutual_information([0], [site], 256) for site in range(1, 6)], 0)
    assert pulls.max() < 2


def test_held_out_errors_are_neither_too_small_nor_too_large():
    train, test = sg.xxz_chain(10, 0.8, coupling=[1, 0.8] * 5).split()
    fit = sg.fit(train, **SHORT_FIT_OPTIONS)
    value, error = fit.model.predict(test, samples=1024)
    misses = np.abs(value - test.purities)
    assert fit.status == "acceptable"
    assert np.mean(misses < 2 * error) > 0.9 and np.linalg.norm(error) < 3 * np.linalg.norm(misses)


def test_twenty_shots_are_too_noisy():
    vector = ground_state(xxz_hamiltonian(8, periodic=False))
    fit = sg.fit(sg.from_measurements(simulate_shots(vector, 10, 2)).split()[0], fluctuating=False)
    truth = sg.from_state(vector, periodic=False).mutual_information([0], [1])
    assert fit.status == "too_noisy"
    assert compute_pulls([fit.model.mutual_information([0], [1])], truth) < 2


def test_the_ghz_state_is_not_blamed_for_a_static_fit():
    fit = sg.fit(sg.from_state(np.isin(np.arange(1024), [0, 1023]) * 1.0).split()[0], fluctuating=False)
    assert (fit.model.bulk, fit.status) == ("ising", "poor_fit")
    assert "this model" in fit.verdict and "fluctuating=True" in fit.verdict


def test_an_outlier_is_named_and_does_not_change_the_fit():
    data = sg.xxz_chain(10).select((1, 2))
    factors = np.where(np.arange(len(data)) == 100, 0.1, 1)
    table = sg.from_table(data.regions, purities=factors * data.purities, sites=10)
    options = {"fluctuating": False, "steps": 50}
    with pytest.warns(OutlierWarning, match="1 outlier"):
        fit = sg.fit(table, **options)
    assert fit.outliers == [data.regions[100]] and "excluded outliers" in fit.summary()
    assert_array_equal(fit.model.weights, sg.fit(table.take(factors == 1), **options).model.weights)
    assert sg.fit(table, exclude_outliers=False, **options).status == "poor_fit"


def test_an_interrupt_in_the_static_start_is_recorded(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(reference_fit, "least_squares", interrupt)
    with pytest.warns(InterruptedFitWarning, match="static model"):
        fit = sg.fit(sg.ising_chain(6), **SHORT_FIT_OPTIONS)
    assert fit.status == fit.model.status == "interrupted"
    assert fit.model.settings["fluctuating"] is fit.model.fluctuating is False


def test_a_time_limit_that_allows_no_fit_is_refused():
    data = sg.from_table(
        [range(length) for length in range(1, 9)], np.log(np.arange(2, 10)), 512, symmetry="full"
    )
    with pytest.raises(LimitExceededError, match=r"seconds=1.*needs about \d+ seconds"):
        sg.fit(data, seconds=1)


@pytest.mark.parametrize("function", [sg.fit, sg.fit_entanglement_links])
def test_von_neumann_entropies_are_refused(function):
    with pytest.raises(ValueError, match=r"index 1.*reconstruct_metric"):
        function(sg.from_table(["0", "0-1"], [0.5, 0.6], 6, renyi_index=1))
