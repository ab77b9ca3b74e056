"""Property tests: invariants that hold for any chain, group and table."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.data.dataset import EntropyData, from_source
from statgrav.data.region_selection import select_regions
from statgrav.data.regions import Chain, format_region, parse_region, regions_of
from statgrav.data.symmetry import Symmetry, label_classes, list_subgroups

limit_examples = settings(max_examples=40)


@st.composite
def generate_chain_and_group(draw, min_sites=2, max_sites=12):
    chain = Chain(draw(st.integers(min_sites, max_sites)), draw(st.booleans()), draw(st.booleans()))
    return chain, draw(st.sampled_from(list_subgroups(chain)))


def generate_region(chain):
    return st.frozensets(st.integers(0, chain.sites - 1))


def compute_orbit(chain, group, region):
    """The class of `region`, from the definition."""
    shifts = range(0, group.size, group.shift)
    members = {frozenset((site + shift) % group.size for site in region) for shift in shifts}
    if group.mirror is not None:
        members |= {frozenset((group.mirror - 1 - site) % group.size for site in part) for part in members}
    if chain.pure:
        members |= {frozenset(range(chain.sites)) - part for part in members}
    return members


def build_gaussian_state(chain, group, seed):
    """The covariance of fermions with random hopping whose symmetry is exactly `group`.

    A site has three modes, since the entropies of two bands at half filling are always mirror symmetric.
    """
    generator, size = np.random.default_rng(seed), 3 * chain.sites
    noise = generator.normal(size=(size, size))
    permutations = [
        np.ravel(3 * permutation[:, None] + range(3))
        for permutation in group.compute_permutations(0.5)[:, : chain.sites]
    ]
    energies, modes = np.linalg.eigh(np.mean([(noise + noise.T)[np.ix_(m, m)] for m in permutations], axis=0))
    energies -= energies.mean()
    return modes * (energies < 0 if chain.pure else 1 / (1 + np.exp(energies))) @ modes.T


def compute_gaussian_entropy(covariance, region):
    rows = [3 * site + mode for site in region for mode in range(3)]
    p = np.linalg.eigvalsh(covariance[np.ix_(rows, rows)])
    return -np.log(p**2 + (1 - p) ** 2).sum()


@limit_examples
@given(generate_chain_and_group(), st.data())
def test_classes_are_orbits(chain_and_group, data):
    chain, group = chain_and_group
    first = data.draw(generate_region(chain))
    regions = [
        first,
        *compute_orbit(chain, group, first),
        *data.draw(st.lists(generate_region(chain), max_size=30)),
    ]
    labels = label_classes(chain, group, chain.masks(regions))
    assert (labels == labels[0]).tolist() == [
        region in compute_orbit(chain, group, first) for region in regions
    ]


@limit_examples
@given(generate_chain_and_group(min_sites=7), st.integers(0, 99), st.data())
def test_a_planted_group_is_detected_and_every_entropy_is_correct(chain_and_group, seed, data):
    chain, group = chain_and_group
    covariance = build_gaussian_state(chain, group, seed)
    detected = sg.from_covariance(covariance, chain.periodic, modes_per_site=3)
    assert (detected.chain, detected.symmetry) == (chain, group)
    region = data.draw(generate_region(chain))
    for image in compute_orbit(chain, group, region):
        assert_allclose(
            detected.entropy(image), compute_gaussian_entropy(covariance, region), rtol=1e-9, atol=1e-11
        )

    table = sg.from_table(
        detected.regions, -np.log(detected.purities), chain.sites, chain.periodic, chain.pure
    )
    assert table.symmetry == group
    stored_region = data.draw(st.sampled_from(detected.regions))
    for image in compute_orbit(chain, group, stored_region):
        assert_allclose(
            table.entropy(image), compute_gaussian_entropy(covariance, image), rtol=1e-9, atol=1e-11
        )


@limit_examples
@given(generate_chain_and_group(), st.booleans(), st.data())
def test_any_table_round_trips(tmp_path_factory, chain_and_group, noisy, data):
    chain, group = chain_and_group
    masks = select_regions(chain, group, 40)
    labels = label_classes(chain, group, masks)

    def draw_per_class(numbers):
        return np.take(data.draw(st.tuples(*[numbers] * len(set(labels)))), labels)

    purities = draw_per_class(st.floats(-9, 9) if noisy else st.floats(1e-300, 0.999) | st.just(1))
    written = EntropyData(chain, group, masks, purities, draw_per_class(st.floats(0, 9)) if noisy else None)
    restored = sg.read_csv(written.to_csv(tmp_path_factory.getbasetemp() / "any.csv"))
    assert restored.digest() == written.digest()


@given(st.frozensets(st.integers(0, 511)))
def test_a_region_round_trips_through_text(region):
    assert parse_region(format_region(region), 512) == tuple(sorted(region))


@given(st.text("0123456789 ,;-–.[]()/:Jan", max_size=12))
def test_text_is_parsed_or_rejected(text):
    try:
        region = parse_region(text, 40)
    except ValueError:
        return
    assert list(region) == sorted(set(region) & set(range(40)))


@limit_examples
@given(generate_chain_and_group(min_sites=6), st.floats(0.05, 0.95), st.integers(0, 99))
def test_a_split_shares_no_class(chain_and_group, fraction, seed):
    chain, group = chain_and_group
    data = sg.from_function(lambda region: 1, chain.sites, chain.periodic, chain.pure, symmetry=group)
    train, test = data.split(fraction, seed)
    assert sorted(train.regions + test.regions) == sorted(data.regions)
    assert train.symmetry == test.symmetry == group
    assert train.intervals.max() == test.intervals.min() == 2
    trained = set(map(frozenset, train.regions))
    assert not any(compute_orbit(chain, group, region) & trained for region in test.regions)
    assert abs(len(set(test.select(2).classes)) - fraction * len(set(data.select(2).classes))) <= 1
    assert data.split(fraction, seed)[1].digest() == test.digest()


@limit_examples
@given(generate_chain_and_group(max_sites=40), st.integers(1, 600))
def test_a_sample_keeps_its_limit_and_every_class_of_one_interval(chain_and_group, limit):
    chain, group = chain_and_group
    masks = select_regions(chain, group, limit)
    intervals = chain.intervals(masks)
    assert len(set(regions_of(masks))) == len(masks) <= max(limit, np.sum(intervals <= 1))
    ranges = [range(low, high) for high in range(1, chain.sites + 1) for low in range(high)]
    labels = label_classes(chain, group, np.concatenate([masks, interval_masks := chain.masks(ranges)]))
    assert set(labels[len(masks) :][chain.intervals(interval_masks) == 1]) <= set(labels[: len(masks)])


def build_hopping_ring(bonds):
    hopping = np.roll(np.diag(bonds), 1, axis=1)
    filled = np.linalg.eigh(hopping + hopping.T)[1][:, : len(bonds) // 2]
    return filled @ filled.T


@pytest.mark.parametrize("bond", [0, 17, 49])
def test_one_weak_defect_is_detected(bond):
    bonds = np.ones(50)
    assert sg.from_covariance(build_hopping_ring(bonds), max_regions=50).symmetry == Symmetry(50, 1, 0)
    bonds[bond] = 1.0005
    detected = sg.from_covariance(build_hopping_ring(bonds), max_regions=50)
    assert detected.symmetry == Symmetry(50, 50, (2 * bond + 2) % 50)
    with pytest.raises(ValueError, match="contradict"):
        sg.from_covariance(build_hopping_ring(bonds), symmetry="full")


@pytest.mark.parametrize("intervals", [2, 3])
def test_a_symmetry_of_fewer_intervals_is_not_imposed(intervals):
    chain = Chain(24)

    def source(masks):
        asymmetry = (chain.intervals(masks) == intervals) * (chain.cuts(masks) @ np.sqrt(np.arange(24)))
        return np.exp(-1 - 1e-3 * asymmetry), None

    assert from_source(source, chain, max_regions=400).symmetry.order == 1


def test_listed_regions_determine_the_group_of_a_long_chain():
    exact, regions = sg.majorana_chain(40, 1), sg.list_regions(40)
    rounded = np.round(-np.log(exact.readings(exact.chain.masks(regions)).purities), 6)
    assert sg.from_table(regions, rounded, 40).symmetry == Symmetry(40, 1, 0)


def test_agreement_without_evidence_is_no_symmetry():
    exact, regions = sg.majorana_chain(10, 1), sg.list_regions(10, symmetry="full")
    entropies = [exact.entropy(region) for region in regions]
    assert sg.from_table(regions, entropies, 10).symmetry.order == 1
    assert sg.from_table([[0], [1], [2, 3]], [0.7, 0.7, 0.9], 10).symmetry.order == 1


def test_noise_masks_neither_a_symmetry_nor_an_outlier():
    exact, generator = sg.majorana_chain(12, 1), np.random.default_rng(0)
    errors = 0.01 * exact.purities

    def detect_group_order(purities):
        return sg.from_table(exact.regions, purities=purities, errors=errors, sites=12).symmetry.order

    samples = generator.normal(exact.purities, errors, (20, len(exact)))
    assert sum(detect_group_order(sample) == 24 for sample in samples) >= 19
    samples[0, 0] = exact.purities[0] + 12 * errors[0]
    assert detect_group_order(samples[0]) <= 2


def test_a_noisy_source_keeps_each_estimate():
    generator = np.random.default_rng(0)
    data = from_source(
        lambda masks: (generator.normal(0.5 ** masks.sum(axis=1), 0.01), np.full(len(masks), 0.01)),
        Chain(8, pure=False),
    )
    assert data.symmetry == Symmetry(8, 1, 0)
    assert len(set(data.purities)) == len(data) == 2**8 - 3
    assert [data.purity(region) for region in data.regions] == data.purities.tolist()


def test_a_function_is_called_once_per_class_beyond_its_probes():
    calls = []
    data = sg.from_function(lambda region: calls.append(region) or 1.0, 16)
    assert len(data) == 120 + 1820 + 8008
    assert len(calls) <= 360 + 9 * 32 + 2
    assert max(map(len, calls)) <= 9


def test_pickled_data_are_complete_and_read_only():
    data = sg.majorana_chain(10, 1).select(1)
    copy = pickle.loads(pickle.dumps(data))
    assert (copy.digest(), copy.entropy("0 2 4 6")) == (data.digest(), data.entropy("0 2 4 6"))
    assert not any(array.flags.writeable for array in (copy.masks, copy.purities, copy.classes))
    assert pickle.loads(pickle.dumps(sg.from_function(lambda region: 1, 5))).entropy([2]) == 1


def test_a_product_state_has_exactly_no_entropy():
    angles = np.random.default_rng(0).random(5)
    orbitals = np.kron(np.eye(5), np.ones(2)) * np.ravel([np.cos(angles), np.sin(angles)], "F")
    data = sg.from_covariance(orbitals.T @ orbitals, modes_per_site=2)
    values = [*map(data.entropy, [[], range(5), *data.regions]), data.mutual_information([0], [2])]
    assert set(map(repr, values)) == {"0.0"}


@pytest.mark.parametrize(
    ("sites", "periodic", "pure"),
    [(4, True, True), (5, True, True), (4, True, False), (4, False, True), (3, False, False)],
)
def test_a_short_chain_trains_on_its_only_two_interval_class(sites, periodic, pure):
    data = sg.from_function(lambda region: 1, sites, periodic, pure)
    assert len(set(data.select(2).classes)) == 1
    train, test = data.split()
    assert train.select(2).regions == data.select(2).regions
    assert sorted(train.regions + test.regions) == sorted(data.regions)
    assert len(set(test.classes)) == 1 and min(map(len, test.regions)) > 1
    training_regions = set(map(frozenset, train.regions))
    assert not compute_orbit(data.chain, data.symmetry, test.regions[0]) & training_regions


def test_a_list_of_regions_gives_an_array():
    data, regions = sg.majorana_chain(10, 1), ["0-2", [], (0, 2, 4, 6), range(10)]
    for get_value in (data.entropy, data.purity):
        expected = [get_value(region) for region in regions]
        assert {type(value) for value in expected} == {float}
        assert get_value(regions).tolist() == get_value(iter(regions)).tolist() == expected
    assert data.entropy(np.zeros((0, 2), int)).shape == (0,)
    assert data.entropy(data.regions).tolist() == data.entropies.tolist()


def test_the_renyi_index_is_kept_by_every_derived_data_set():
    data = sg.from_function(len, 8, pure=False, units="bits", renyi_index=1)
    for derived in (data, data.select(1), *data.split(), pickle.loads(pickle.dumps(data))):
        assert (derived.renyi_index, derived.provenance["input units"]) == (1, "bits")
        assert_allclose(derived.entropies, np.log(2) * derived.masks.sum(axis=1), rtol=1e-12)
