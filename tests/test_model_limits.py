"""Extreme data and fields give a finite result or name the cause, and huge requests fail early."""

import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.bulk.scalar import ScalarBulk
from statgrav.utils.errors import NumericalError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BULKS = ["ising", "scalar"]
SHORT_FIT_OPTIONS = {"rings": 2, "samples": 16, "steps": 40, "progress": False}
# Data with these regions share one compiled step for each bulk.
DATA = sg.majorana_chain(6, 1).select((1, 2))


def replace_purities(purities, errors=None):
    return replace(DATA, purities=purities + 0 * DATA.purities, errors=errors, source=None)


def assert_finite(fit):
    """Assert that the history, predictions and summary of `fit` are finite."""
    model = fit.model
    prediction = model.predict(fit.data, 64, allow_unphysical=not model.solver.bounds_purity)
    assert (prediction.value > 0).all()
    values = [*fit.history.values(), *prediction, model.propagator(model.sample(2), sector=0)]
    assert all(np.isfinite(part).all() for part in values)
    assert not {"nan", "inf", "nan%.", "inf%."} & set(repr(fit).split())


@pytest.mark.parametrize("bulk", BULKS)
@pytest.mark.parametrize("central_charge", [0, 1e-9, 30])
def test_extreme_entropies(bulk, central_charge):
    assert_finite(sg.fit(replace_purities(DATA.purities**central_charge), bulk, **SHORT_FIT_OPTIONS))


@pytest.mark.parametrize("bulk", ["ising", "auto"])
def test_the_ising_bulk_trains_on_entropies_beyond_single_precision(bulk):
    fit = sg.fit(replace_purities(DATA.purities**300), bulk, **SHORT_FIT_OPTIONS)
    assert fit.history["step"][-1] == SHORT_FIT_OPTIONS["steps"]
    assert_finite(fit)


def test_the_scalar_bulk_rejects_entropies_beyond_single_precision():
    with pytest.raises(NumericalError, match=r"entropies.*single precision"):
        sg.fit(replace_purities(DATA.purities**300), "scalar", **SHORT_FIT_OPTIONS)


def test_a_product_state_is_fitted():
    model = sg.fit(replace_purities(1.0), **SHORT_FIT_OPTIONS).model
    assert_allclose(model.entropy(DATA.regions, 64).value, 0, atol=0.01)


@pytest.mark.parametrize("bulk", BULKS)
def test_noisy_purities_of_either_sign(bulk):
    noise = np.random.default_rng(0).normal(0, 0.1, len(DATA))
    purities = DATA.purities**8 + noise
    assert purities.min() < 0
    assert_finite(
        sg.fit(replace_purities(np.r_[0, purities[1:]], np.full(len(DATA), 0.1)), bulk, **SHORT_FIT_OPTIONS)
    )


@pytest.mark.parametrize("bulk", BULKS)
@pytest.mark.parametrize("keywords", [{"learning_rate": 1e6}, {"field_penalty": 1e9}], ids=str)
def test_extreme_settings_train_to_a_finite_model(bulk, keywords):
    fit = sg.fit(DATA, bulk, **SHORT_FIT_OPTIONS, **keywords)
    assert fit.history["step"][-1] == SHORT_FIT_OPTIONS["steps"]
    assert_finite(fit)


def test_an_initial_scale_that_overflows_is_named():
    with pytest.raises(NumericalError, match="initial_scale"):
        sg.fit(DATA, "scalar", **SHORT_FIT_OPTIONS, initial_scale=1e3)


def test_an_initial_scale_that_saturates_the_links_is_a_poor_fit():
    assert sg.fit(DATA, "ising", **SHORT_FIT_OPTIONS, initial_scale=1e3).status == "poor_fit"


def test_a_penalty_beyond_its_range_is_named():
    with pytest.raises(ValueError, match="field_penalty"):
        sg.fit(DATA, **SHORT_FIT_OPTIONS, field_penalty=1e300)


@pytest.mark.parametrize(
    ("sites", "periodic", "pure"),
    [
        (2, True, True),
        (3, True, True),
        (4, False, True),
        (1, False, False),
        (3, False, False),
        (2, True, False),
    ],
)
def test_tiny_chains_are_fitted(sites, periodic, pure):
    rng = np.random.default_rng(0)
    state = rng.normal(size=(2**sites, 1 if pure else 2))
    data = sg.from_state(state[:, 0] if pure else state @ state.T, periodic=periodic)
    fit = sg.fit(data, fluctuating=sites == 2 and pure, **SHORT_FIT_OPTIONS)
    assert fit.model.chain.pure == pure
    assert_finite(fit)


@pytest.mark.parametrize("regions", [["0"], ["0 2 4"]], ids=str)
def test_a_table_of_one_region_is_fitted(regions):
    fit = sg.fit(sg.from_table(regions, [0.6], 6), fluctuating=False, **SHORT_FIT_OPTIONS)
    assert_allclose(fit.model.entropy(regions).value, 0.6, rtol=0.01)


def test_the_scalar_bulk_rejects_a_mixed_ring():
    with pytest.raises(ValueError, match=r"mixed ring.*ising"):
        sg.fit(sg.ising_chain(4, inverse_temperature=1), "scalar")


@pytest.fixture(scope="module", params=BULKS)
def model(request):
    return sg.fit(DATA, request.param, **SHORT_FIT_OPTIONS).model


@pytest.mark.parametrize("value", [-1e300, -800, -30, 0, 1e-300, 30, 800, 1e300])
def test_extreme_fields(model, value):
    uniform = np.full((1, *model.generator.shape), value, float)
    for fields in uniform, np.where(np.arange(6) == 2, uniform, 0.5):
        if model.bulk == "ising" and value < 0:
            with pytest.raises(ValueError, match="negative"):
                model.propagator(fields)
        else:
            propagator = model.propagator(fields)
            assert np.isfinite(propagator).all()
            assert model.bulk != "ising" or abs(propagator).max() <= 1 + 1e-6  # a correlation of two spins


@pytest.mark.parametrize("mass_squared", [1e-300, 1e-12, 1e-8, 1e-5, 1e12, 1e300])
def test_sampling_matches_double_precision_at_extreme_masses(mass_squared):
    model = sg.fit(DATA, "scalar", **(SHORT_FIT_OPTIONS | {"steps": 0, "initial_scale": 1e-9})).model
    model = replace(model, constants=ScalarBulk.constants([1, 2], mass_squared, 1))
    try:
        purity = model.predict(sg.from_table(["0"], [1], 6), 64, allow_unphysical=True).value
    except NumericalError as error:
        # Only this kernel is singular in double precision, where rounding decides whether a pivot is zero.
        assert mass_squared == 1e-300 and "extreme" in str(error)
    else:
        assert_allclose(purity, model.propagator(model.sample())[0, 0, 1], rtol=1e-2, atol=1e-300)


def test_an_ising_bulk_of_large_entropies_keeps_its_precision():
    model = sg.fit(replace_purities(DATA.purities**30), "ising", fluctuating=False, **SHORT_FIT_OPTIONS).model
    # A purity is a sum of Boltzmann weights over domain walls, so no purity can be negative.
    regions = [r for count in range(1, 6) for r in itertools.combinations(range(6), count)]
    purities = model.purity(regions).value
    assert purities.min() > 0 and purities.max() <= 1


OVERSIZED_REQUESTS = {
    "model.purity(['0-999999999999'])": "no site",
    "model.purity([range(0, 60, 2)])": "30 intervals",
    "model.purity(['0'], samples=10**15)": "samples",
    "model.sample(10**9)": "samples",
    "model.propagator(np.broadcast_to(0.0, (10**9, *model.generator.shape)))": "fields",
    "sg.fit(sg.from_table([range(0, 60, 2)], [9], 64))": "30 intervals",
    "sg.fit(data, rings=10**9)": "rings",
    "sg.fit(data, samples=2**40)": "samples",
    "sg.fit(data, samples=2**16)": "memory",
    "sg.fit(data, width=10**9)": "width",
    "sg.fit(data, width=16, rings=32)": "width",
    "model.purity([2 * rng.choice(32, 12, replace=False) for _ in range(5000)])": "intervals",
}

MEMORY_LIMITED_SCRIPT = """
import resource, sys
import numpy as np
import statgrav as sg

data, rng = sg.from_table(["0"], [1], 64), np.random.default_rng(0)
model = sg.fit(data, "scalar", steps=0, rings=1).model
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
sys.modules["statgrav.training.static_fit"].minimize = lambda *_, **__: sys.exit(f"{call} started to train")
for call in sys.argv[1:]:
    try:
        print("accepted:", type(eval(call)))
    except (ValueError, MemoryError, SystemExit) as error:
        print("rejected:" if isinstance(error, ValueError) else "failed:", repr(error))
"""


def test_oversized_requests_are_rejected_within_2_gib_and_before_training():
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *OVERSIZED_REQUESTS],
        stdout=subprocess.PIPE,
        text=True,
        timeout=600,
    )
    outcomes = zip(OVERSIZED_REQUESTS.values(), process.stdout.splitlines(), strict=True)
    assert [line for cause, line in outcomes if not (line.startswith("rejected:") and cause in line)] == []
