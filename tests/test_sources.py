"""States, matrix product states, shots and files: properties, invalid input and limits."""

import collections
import functools
import io
import itertools
import math
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import expm_multiply

import statgrav as sg
from statgrav.data.examples import ground_state, ising_hamiltonian, xxz_hamiltonian
from statgrav.data.files import READERS, read_data
from statgrav.data.measurements import simulate_shots
from statgrav.utils.errors import (
    AmbiguousInputError,
    InvalidDataError,
    LimitExceededError,
    MissingRegionError,
)
from statgrav.utils.io import UnreadableVariable, _load_mat, read_mat, read_npz

few_examples = settings(max_examples=25)
seeds = st.integers(0, 2**32)
site_dims = st.lists(st.integers(2, 3), min_size=2, max_size=5)


def sample_complex_normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def list_all_masks(sites):
    return np.array(list(itertools.product([False, True], repeat=sites)))


def compute_all_purities(data):
    return data.readings(list_all_masks(data.sites)).purities


def create_random_mps(seed, bonds):
    return [
        sample_complex_normal([seed, site], left, 2, right)
        for site, (left, right) in enumerate(itertools.pairwise(bonds))
    ]


def contract_to_vector(tensors):
    block = tensors[0]
    for tensor in tensors[1:]:
        block = np.tensordot(block, tensor, 1)
    return np.trace(block, axis1=0, axis2=-1).ravel()


# States


@few_examples
@given(site_dims, seeds, st.data())
def test_permuting_the_sites_permutes_the_purities(dims, seed, draws):
    order = draws.draw(st.permutations(range(len(dims))))
    psi, masks = sample_complex_normal(seed, *dims), list_all_masks(len(dims))
    moved = sg.from_state(psi.transpose(order).ravel(), dims=np.take(dims, order))
    expected = compute_all_purities(sg.from_state(psi.ravel(), dims=dims))
    assert_allclose(moved.readings(masks[:, order]).purities, expected, rtol=1e-10)


@few_examples
@given(site_dims, seeds)
def test_a_mixed_region_is_like_its_complement_in_a_purification(dims, seed):
    psi, masks = sample_complex_normal(seed, math.prod(dims), 3), list_all_masks(len(dims))
    mixed, pure = sg.from_state(psi @ psi.conj().T, dims=dims), sg.from_state(psi.ravel(), dims=[*dims, 3])
    complements = ~np.pad(masks, ((0, 0), (0, 1)))
    assert not mixed.chain.pure
    assert_allclose(compute_all_purities(mixed), pure.readings(complements).purities, rtol=1e-10)


@few_examples
@given(seeds, st.sampled_from([2, 4]))
def test_mixed_fermions_have_the_purities_of_their_covariance(seed, states):
    modes = 6
    lower, sign = np.array([[0, 1], [0, 0]]), np.diag([1, -1])
    annihilators = [np.eye(1)] * modes
    for site in range(modes):
        factors = [lower if mode == site else sign if site < mode else np.eye(2) for mode in range(modes)]
        annihilators = [
            np.kron(product, factor) for product, factor in zip(annihilators, factors, strict=True)
        ]
    c, hopping = np.array(annihilators), sample_complex_normal(seed, modes, modes) / 4
    energies, basis = np.linalg.eigh(
        np.einsum("ij,iba,jbc->ac", hopping + hopping.conj().T, c, c, optimize=True)
    )
    rho = (basis * np.exp(-energies)) @ basis.conj().T
    covariance = np.einsum("iba,jbc,ca->ij", c, c, rho / np.trace(rho), optimize=True)
    expected = sg.from_covariance(covariance, modes_per_site=states // 2)
    assert_allclose(
        compute_all_purities(sg.from_state(rho, dims=states, fermionic=True)),
        compute_all_purities(expected),
        rtol=1e-9,
    )


@pytest.mark.parametrize("scale", [5e-310, 1e-200, 1e200, 1e307])
def test_the_norm_does_not_matter(scale):
    psi = sample_complex_normal(0, 8, 2) / 3
    for state in (psi.ravel(), psi @ psi.conj().T):
        assert_allclose(
            compute_all_purities(sg.from_state(scale * state)),
            compute_all_purities(sg.from_state(state)),
            rtol=1e-9,
        )


def test_other_forms_of_a_pure_state():
    psi = sample_complex_normal(0, 16)
    rho, expected = np.outer(psi, psi.conj()), compute_all_purities(sg.from_state(psi))
    for form in (psi.tolist(), psi[None], rho.T, scipy.sparse.csr_array(rho), rho.astype(np.complex64)):
        data = sg.from_state(form)
        assert data.chain.pure
        assert_allclose(compute_all_purities(data), expected, rtol=1e-5)


def test_a_product_state_has_no_entropy():
    data = sg.from_state(np.kron(np.kron([0.3, 0.8j], [1, 1]), [2, -1]))
    assert [data.entropy(region) for region in ([], [0], [0, 2], [0, 1, 2])] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("state", "options", "cause"),
    [
        (np.zeros(4), {}, "zero"),
        ([1, 0, 0, np.nan], {}, "NaN"),
        ("psi.npy", {}, "array of numbers"),
        (None, {}, "array of numbers"),
        ([], {}, "0 entries"),
        ([1], {}, "sites"),
        (np.ones(6), {}, "dims="),
        (np.ones(8), {"dims": [2, 3]}, "dims="),
        (np.ones(8), {"dims": 1}, "dims must be"),
        (np.ones((4, 2)), {}, "shape"),
        (np.triu(np.ones((4, 4))), {}, "Hermitian"),
        (-np.eye(4), {}, "negative"),
        (np.ones(9), {"dims": 3, "fermionic": True}, "2, 4, 8"),
        (np.ones((4, 4)) + np.eye(4), {"fermionic": True}, "even and odd"),
        (np.broadcast_to(1.0, 2**40), {}, "67,108,864"),
        (scipy.sparse.eye_array(2**16), {}, "67,108,864"),
    ],
)
def test_invalid_states_are_rejected(state, options, cause):
    with pytest.raises(ValueError, match=cause):
        sg.from_state(state, **options)


@pytest.mark.parametrize("renyi_index", [0.5, 1, 3, 50])
def test_renyi_entropies_equal_those_of_the_reduced_density_matrix(renyi_index):
    psi = sample_complex_normal(0, 2, 3, 2, 4)
    psi /= np.linalg.norm(psi)
    reduced = np.einsum("abcd,ebfd->acef", psi, psi.conj()).reshape(4, 4)
    if renyi_index == 1:
        expected = -np.trace(reduced @ scipy.linalg.logm(reduced)).real
    else:
        expected = np.log(np.trace(scipy.linalg.fractional_matrix_power(reduced, renyi_index)).real) / (
            1 - renyi_index
        )
    matrix = psi.reshape(12, 4)
    for data in (
        sg.from_state(psi, renyi_index=renyi_index),
        sg.from_state(matrix @ matrix.conj().T, dims=[2, 3, 2], renyi_index=renyi_index),
    ):
        assert data.renyi_index == renyi_index
        assert_allclose(data.entropy([0, 2]), expected, rtol=1e-10)
    assert sg.from_state(np.kron([0.6, 0.8], [1, 1j]), renyi_index=renyi_index).entropy([0]) == 0


def test_single_precision_error_is_accepted_and_a_real_defect_is_reported():
    rho = RHO.astype(np.complex64)
    rho[0, 1] += 2e-6
    assert_allclose(sg.from_state(rho).purities, sg.from_state(RHO).purities, rtol=1e-4)
    with pytest.raises(InvalidDataError, match=r"-0\.002 at trace 1"):
        sg.from_state(np.diag([0.5, 0.3, 0.202, -0.002]))


# Covariances


@functools.cache
def build_paired_state(inverse_temperature):
    "Build a Gibbs state of 6 modes with random hopping and pairing, and their annihilation operators."
    lower, sign = np.array([[0, 1], [0, 0]]), np.diag([1, -1])
    c = np.array([functools.reduce(np.kron, [sign] * j + [lower] + [np.eye(2)] * (5 - j)) for j in range(6)])
    hopping, pairing = sample_complex_normal(0, 2, 6, 6)
    h = np.einsum("ij,iab,jbc->ac", hopping, c.mT, c, optimize=True)
    h += np.einsum("ij,iab,jbc->ac", pairing, c, c, optimize=True)
    energies, states = np.linalg.eigh(h + h.conj().T)
    weights = np.exp(-inverse_temperature * (energies - energies[0]))
    return states * (weights / weights.sum()) @ states.conj().T, c


def compute_covariance(form, inverse_temperature=1e3):
    "Compute the covariance of `build_paired_state` in one of several conventions."
    rho, c = build_paired_state(inverse_temperature)
    first, second = (c, c.mT) if "nambu" in form else (c + c.mT, 1j * (c.mT - c))
    operators = np.stack([first, second], axis=0 if "blocks" in form else 1).reshape(12, 64, 64)
    products = np.einsum("iba,jbc,ca->ij", operators.conj(), operators, rho, optimize=True)
    products /= 2 if "half" in form else 1
    return -products.imag if "majorana" in form else products


@pytest.mark.parametrize("renyi_index", [1, 2])
@pytest.mark.parametrize("inverse_temperature", [0.5, 1e3])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("nambu blocks", {"nambu": True}),
        ("nambu", {"nambu": True}),
        ("majorana", {"majorana": True}),
        ("majorana half blocks", {"majorana": True, "majorana_square": 0.5, "operator_order": "blocks"}),
        ("products half", {"majorana": True}),
    ],
)
def test_every_covariance_convention_gives_the_many_body_entropies(
    form, options, inverse_temperature, renyi_index
):
    expected = sg.from_state(
        build_paired_state(inverse_temperature)[0], fermionic=True, renyi_index=renyi_index
    )
    data = sg.from_covariance(
        compute_covariance(form, inverse_temperature), renyi_index=renyi_index, **options
    )
    assert data.chain == expected.chain
    assert_allclose(data.entropies, expected.entropies, atol=1e-9)


def test_spin_blocks_are_read_by_keyword():
    modes = np.array([0, 2, 4, 1, 3, 5])
    rows = np.concatenate([modes, modes + 6])
    covariance = compute_covariance("nambu blocks")[np.ix_(rows, rows)]
    data = sg.from_covariance(covariance, nambu=True, modes_per_site=2, mode_order="blocks")
    assert_allclose(data.purities, sg.from_state(build_paired_state(1e3)[0], dims=4, fermionic=True).purities)
    assert data.provenance["site order"] == "site 0 is rows 0, 3, 6, 9"


def test_a_singlet_nambu_matrix_is_read_as_two_modes_on_a_site():
    hopping = -np.eye(5, k=1) - np.eye(5, k=-1) - 0.3 * np.eye(5)
    modes = np.linalg.eigh(np.block([[hopping, 0.5 * np.eye(5)], [0.5 * np.eye(5), -hopping]])).eigenvectors[
        :, :5
    ]
    with pytest.raises(AmbiguousInputError, match="modes_per_site=2, mode_order='blocks'"):
        sg.from_covariance(modes @ modes.T)
    data = sg.from_covariance(modes @ modes.T, nambu=False, modes_per_site=2, mode_order="blocks")
    p = np.linalg.eigvalsh(modes[[1, 6]] @ modes[[1, 6]].T)
    assert_allclose(data.purity([1]), np.prod(p**2 + (1 - p) ** 2), rtol=1e-12)


@pytest.mark.parametrize(
    ("form", "options", "cause"),
    [
        ("nambu blocks", {}, "nambu=True"),
        ("nambu", {}, "nambu=True"),
        ("products half", {}, "majorana=True"),
        ("majorana half", {"majorana": True}, "majorana_square=0.5"),
        ("majorana", {"majorana": True, "majorana_square": 0.5}, "not -2 to 2"),
        ("majorana", {}, "majorana=True"),
        ("nambu", {"nambu": True, "operator_order": "blocks"}, "not a Nambu matrix"),
        ("nambu", {"nambu": True, "majorana": True}, "either"),
        ("nambu", {"operator_order": "blocks"}, "needs majorana=True or nambu=True"),
        ("nambu", {"nambu": True, "mode_order": "blocks"}, "needs modes_per_site="),
    ],
)
def test_a_covariance_with_a_missing_or_wrong_keyword_is_rejected(form, options, cause):
    with pytest.raises(ValueError, match=cause):
        sg.from_covariance(compute_covariance(form), **options)


def test_number_conserving_states_are_not_mistaken_for_nambu_matrices():
    hopping = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
    filled, evolution = np.linalg.eigh(hopping).eigenvectors[:, :5], scipy.linalg.expm(0.7j * hopping)
    neel, domain_wall = np.diag([1, 0] * 5), np.diag([1] * 5 + [0] * 5)
    quenches = [evolution @ initial @ evolution.conj().T for initial in (neel, domain_wall)]
    rainbow = (np.eye(10) + np.eye(10)[::-1]) / 2
    for covariance in (filled @ filled.T, neel, domain_wall, *quenches, rainbow, np.eye(10) / 2):
        assert sg.from_covariance(covariance, max_regions=1).sites == 10


@pytest.mark.parametrize("decimals", [5, 6])
def test_a_rounded_pure_covariance_is_pure(decimals):
    hopping = np.roll(np.eye(50), 1, 0)
    filled = np.linalg.eigh(hopping + hopping.T).eigenvectors[:, :25]
    for matrix, options in [
        (filled @ filled.T, {}),
        (COVARIANCE, {}),
        (compute_covariance("majorana"), {"majorana": True}),
    ]:
        data, expected = (
            sg.from_covariance(form, max_regions=1, **options) for form in (matrix.round(decimals), matrix)
        )
        assert data.chain.pure
        assert_allclose(data.purities, expected.readings(data.masks).purities, rtol=1e-3)
    assert not sg.from_covariance((0.999 * COVARIANCE + 0.0005 * np.eye(8)).round(decimals)).chain.pure


# Example chains


@pytest.mark.parametrize("renyi_index", [1, 3])
@pytest.mark.parametrize("periodic", [False, True])
def test_one_interval_of_the_ising_chain_equals_the_majorana_chain(periodic, renyi_index):
    options = {"periodic": periodic, "renyi_index": renyi_index, "max_regions": 1}
    spins, fermions = sg.ising_chain(8, **options), sg.majorana_chain(8, 0.5, **options)
    regions = [range(length) for length in range(1, 8)] + [range(2, 5)]
    assert_allclose(spins.entropy(regions), fermions.entropy(regions), rtol=1e-8)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sg.xxz_chain(7), "degenerate"),
        (lambda: sg.xxz_chain(8, -2), "degenerate"),
        (lambda: sg.xxz_chain(4, coupling=0), "degenerate"),
        (lambda: sg.xxz_chain(2, coupling=[1, -1]), "degenerate"),
        (lambda: sg.ising_chain(5, 0, coupling=-1), "degenerate"),
        (lambda: sg.ising_chain(6, [1, 2]), "one for each site"),
        (lambda: sg.ising_chain(6, coupling=[1] * 6, periodic=False), "5 of them"),
        (lambda: sg.ising_chain(6, np.inf), "infinity"),
        (lambda: sg.ising_chain(6, inverse_temperature=-1), "inverse_temperature"),
        (lambda: sg.ising_chain(40), "from 2 to 22"),
        (lambda: sg.xxz_chain(16, inverse_temperature=1), "from 2 to 13"),
    ],
)
def test_invalid_or_degenerate_chains_are_rejected(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.parametrize("sites", [2, 3, 8])
@pytest.mark.parametrize("field", [-0.7, 0.4, 3])
def test_the_ising_ground_state_is_that_of_the_dense_matrix(sites, field):
    psi = np.linalg.eigh(ising_hamiltonian(sites, field).toarray()).eigenvectors[:, 0]
    assert_allclose(sg.ising_chain(sites, field).purities, sg.from_state(psi).purities, rtol=1e-8)


def test_limits_of_the_example_chains():
    assert_allclose(sg.ising_chain(8, 0).purities, 0.5, rtol=1e-12)
    assert_allclose(sg.ising_chain(6, 1e90).purities, 1, rtol=1e-12)
    assert_allclose(sg.xxz_chain(6, coupling=1e-30).purities, sg.xxz_chain(6).purities, rtol=1e-9)
    assert_allclose(sg.xxz_chain(6, inverse_temperature=1e50).purities, sg.xxz_chain(6).purities, rtol=1e-9)
    assert_allclose(sg.xxz_chain(5, inverse_temperature=1e50).purity(range(5)), 1 / 4, rtol=1e-12)
    assert_allclose(sg.ising_chain(4, inverse_temperature=0).purity([0, 2, 3]), 1 / 8, rtol=1e-12)


def test_example_chains_are_repeatable_and_show_their_symmetry():
    assert sg.xxz_chain(10, 0.5).digest() == sg.xxz_chain(10, 0.5).digest()
    assert sg.xxz_chain(10, coupling=[1.2, 0.8] * 5).symmetry.shift == 2
    assert sg.ising_chain(10, np.random.default_rng(0).uniform(0.5, 1.5, 10)).symmetry.order == 1


# Matrix product states


@few_examples
@given(seeds, st.lists(st.integers(1, 3), min_size=1, max_size=9), st.integers(1, 2), st.data())
def test_an_mps_has_the_purities_of_its_vector(seed, bonds, closing, draws):
    tensors = create_random_mps(seed, [closing, *bonds, closing])
    tensors = [tensor.real if draws.draw(st.booleans()) else tensor for tensor in tensors]
    expected = compute_all_purities(sg.from_state(contract_to_vector(tensors)))
    assert_allclose(compute_all_purities(sg.from_mps(tensors, periodic=closing > 1)), expected, rtol=1e-9)


def test_the_gauge_and_the_norm_of_a_long_mps_do_not_matter():
    tensors = create_random_mps(0, [1, *[3] * 39, 1])
    gauges = [
        np.eye(1),
        *(sample_complex_normal(bond, 3, 3) * [1e-20, 1, 1e20] for bond in range(39)),
        np.eye(1),
    ]
    gauged = [
        1e100 * np.einsum("ab,bsc,cd->asd", np.linalg.inv(left), tensor, right)
        for tensor, (left, right) in zip(tensors, itertools.pairwise(gauges), strict=True)
    ]
    first, second = (sg.from_mps(mps, max_regions=1000) for mps in (tensors, gauged))
    assert_allclose(first.purities, second.purities, rtol=1e-8)


def test_a_short_mps_may_have_large_bonds():
    tensors = create_random_mps(0, [1, 2, 4, 8, 16, 32, 64, 128, 64, 32, 16, 8, 4, 2, 1])
    expected = sg.from_state(contract_to_vector(tensors), periodic=False, max_regions=150)
    assert_allclose(sg.from_mps(tensors, max_regions=150).purities, expected.purities, rtol=1e-9)


def convert_to_mps(psi):
    "Factorize the vector `psi` of qubits into tensors, without truncation."
    tensors, remainder = [], psi.reshape(1, -1)
    while remainder.shape[1] > 1:
        isometry, remainder = np.linalg.qr(remainder.reshape(2 * len(remainder), -1))
        tensors.append(isometry.reshape(-1, 2, isometry.shape[1]))
    return tensors


@functools.cache
def compute_test_state(name):
    "Compute a state of 12 qubits, and whether its chain is periodic."
    if name == "quench":
        neel = np.eye(1, 2**12, int("01" * 6, 2))[0]
        return expm_multiply(-0.5j * xxz_hamiltonian(12, 0.5, periodic=False), neel), False
    coupling = [1.05, 0.95] * 6 if name == "dimerized ring" else 1
    return ground_state(xxz_hamiltonian(12, coupling=coupling, periodic="ring" in name)), "ring" in name


@pytest.mark.filterwarnings("ignore:the MPS is truncated")
@pytest.mark.parametrize("max_bond", [1, 4, 8])
@pytest.mark.parametrize("name", ["chain", "ring", "dimerized ring", "quench"])
def test_truncation_errors_cover_the_exact_purities(name, max_bond):
    psi, periodic = compute_test_state(name)
    data = sg.from_mps(convert_to_mps(psi), periodic=periodic, max_bond=max_bond, max_regions=300)
    exact = sg.from_state(psi, periodic=periodic, max_regions=1)
    assert (np.abs(data.purities - exact.readings(data.masks).purities) <= data.errors).all()
    is_testable = not periodic or max_bond == 8
    assert data.symmetry == exact.symmetry if is_testable else data.symmetry.order == 1
    assert f"bond dimension {max_bond}, discarded weight" in repr(data)


def test_truncation_preserves_mutual_information_and_single_cuts():
    psi, _ = compute_test_state("chain")
    data, exact = (
        sg.from_mps(convert_to_mps(psi), max_bond=8, max_regions=1),
        sg.from_state(psi, periodic=False, max_regions=1),
    )
    assert np.median(data.errors / data.purities) < 0.003
    assert_allclose(data.mutual_information([2], [9]), exact.mutual_information([2], [9]), rtol=0.01)
    assert_allclose(data.entropy(range(5)), exact.entropy(range(5)), rtol=1e-12)


def test_a_small_or_short_mps_is_exact():
    for tensors in (create_random_mps(0, [1, *[3] * 29, 1]), convert_to_mps(compute_test_state("ring")[0])):
        data = sg.from_mps(tensors, max_bond=500, max_regions=1)
        assert data.errors is None
        assert data.provenance["truncation"] == "none"


def test_a_bond_dimension_of_a_thousand_needs_no_keyword():
    "Two sites of dimension 1,000 share a known Schmidt spectrum, between chains of product states."
    weights, product = 0.4 ** np.arange(1000), [np.ones((1, 2, 1))] * 4
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 1000))).Q
    data = sg.from_mps([*product, (np.diag(weights**0.5) @ rotation)[None], rotation.T[..., None], *product])
    assert "bond dimension 1,000" in repr(data)
    _, purities, errors = data.readings(data.chain.masks([[4], [2, 5, 7], [4, 5]]))
    assert (np.abs(purities - [0.6 / 1.4, 0.6 / 1.4, 1]) <= errors).all()
    assert errors.max() < 1e-3


def test_a_state_that_is_too_entangled_warns_and_has_large_errors():
    tensors = [tensor.real for tensor in create_random_mps(0, [1, *[100] * 29, 1])]
    with pytest.raises(LimitExceededError, match="the limit is 64"):
        sg.from_mps(tensors, tolerance=1e-6)
    with pytest.warns(RuntimeWarning, match="inaccurate"):
        data = sg.from_mps(tensors, max_bond=4, max_regions=1)
    _, purities, errors = data.readings(data.chain.masks([[15], range(15)]))
    assert errors[0] > 0.5
    assert errors[1] <= 1e-3 * purities[1]


def test_a_full_transfer_cache_changes_no_purity(monkeypatch):
    tensors = create_random_mps(0, [1, *[6] * 27, 1])
    with pytest.warns(RuntimeWarning):
        expected = sg.from_mps(tensors, max_bond=3, max_regions=450)
        monkeypatch.setattr("statgrav.data.mps_truncation.MAX_CACHE_BYTES", 10_000)
        assert sg.from_mps(tensors, max_bond=3, max_regions=450).digest() == expected.digest()


def test_a_folded_ring_is_unfolded():
    psi = sample_complex_normal(0, *[2] * 7)
    tensors, expected = convert_to_mps(psi.transpose(0, 6, 1, 5, 2, 4, 3)), sg.from_state(psi)
    for site_order in ("folded", [0, 6, 1, 5, 2, 4, 3]):
        data = sg.from_mps(tensors, periodic=True, site_order=site_order)
        assert_allclose(compute_all_purities(data), compute_all_purities(expected), rtol=1e-10)


@pytest.mark.parametrize(("sites", "closing"), [(5, 1), (4, 2), (12, 1)])
def test_a_purification_has_the_purities_of_its_sites(sites, closing):
    bonds = [closing, *[2] * (sites - 1), closing]
    tensors = [
        sample_complex_normal(site, left, 2, 2, right)
        for site, (left, right) in enumerate(itertools.pairwise(bonds))
    ]
    data = sg.from_mps(tensors, purified=True, periodic=closing > 1, max_regions=100)
    split = [
        part
        for tensor in tensors
        for part in (
            np.eye(2 * len(tensor)).reshape(len(tensor), 2, -1),
            tensor.reshape(-1, 2, tensor.shape[-1]),
        )
    ]
    with_ancillas = sg.from_mps(split, periodic=closing > 1, max_regions=1)
    assert not data.chain.pure
    assert data.errors is None
    assert_allclose(
        data.purities, with_ancillas.readings(np.kron(data.masks, [1, 0]) > 0).purities, rtol=1e-9
    )


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ([], "from 2 to 512"),
        ([np.ones((1, 2, 1))] * 600, "from 2 to 512"),
        ("tensors", "list of tensors"),
        (np.ones(16), "tensor 0 must be an array"),
        ([np.ones((1, 2, 3)), np.ones((2, 2, 1))], "bonds that match"),
        ([np.ones((2, 2, 2))] * 3, "periodic=True"),
        ([np.ones((1, 2, 1)), np.full((1, 2, 1), np.inf)], "tensor 1 holds NaN or infinity"),
        ([np.array([[[1, 0], [1, 0]]]), np.array([[0, 0], [1, 1]])], "zero"),
        ([np.ones((1, 2, 2, 1))] * 3, "purified=True"),
    ],
)
def test_invalid_mps_are_rejected(tensors, cause):
    with pytest.raises(ValueError, match=cause):
        sg.from_mps(tensors)


# Measurements


def simulate_product_shadows(seed, count, each, qubits):
    "Shadows of |00…0⟩."
    random = np.random.default_rng(seed)
    bases = random.integers(3, size=(count, qubits))
    return random.integers(2, size=(count, each, qubits)) * (bases != 2)[:, None], bases


def convert_to_counts(outcomes):
    keys = [["".join(map(str, shot[::-1])) for shot in setting] for setting in outcomes]
    return [{key: setting.count(key) for key in setting} for setting in keys]


@pytest.mark.parametrize("shadows", [False, True])
def test_every_form_of_shots_gives_the_same_data(shadows):
    outcomes, bases = simulate_product_shadows(0, 30, 7, 4)
    forms = (
        outcomes + 1,
        1 - 2 * outcomes,
        outcomes == 0,
        outcomes @ [8, 4, 2, 1],
        convert_to_counts(outcomes),
    )
    expected = sg.from_measurements(outcomes, bases=bases if shadows else None)
    for form in forms:
        data = sg.from_measurements(form, bases=bases if shadows else None, sites=4)
        assert_allclose([data.purities, data.errors], [expected.purities, expected.errors], rtol=1e-10)


def test_settings_may_differ_in_their_number_of_shots():
    data = sg.from_measurements([{"0": 2}, {"0": 2, "1": 1}])
    assert_allclose(data.purity([0]), (2 + (2 - 1 - 1) / 3) / 2, rtol=1e-12)


@pytest.mark.parametrize(("shadows", "each"), [(False, 10), (True, 1), (True, 10)])
def test_estimates_are_unbiased_and_their_errors_are_calibrated(shadows, each):
    runs = []
    for seed in range(150):
        outcomes, bases = simulate_product_shadows(seed, 400, each, 2)
        data = sg.from_measurements(outcomes, bases=bases if shadows else None, symmetry="none")
        runs.append(np.ravel(data.readings(np.ones((1, 2), bool))[1:]))
    purities, errors = np.transpose(runs)
    assert abs(purities.mean() - 1) < 4 * purities.std() / np.sqrt(len(runs))
    assert_allclose(np.sqrt(np.mean(errors**2)), purities.std(), rtol=0.2)


def measure_in_pauli_bases(psi, bases, shot_count, seed):
    "Sample outcomes (settings, shots, qubits) of the vector `psi` in `bases`."
    rotations = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.sqrt(2) * np.eye(2)])
    amplitudes = np.broadcast_to(psi, (len(bases), len(psi)))
    for column in bases.T:
        amplitudes = (rotations[column] @ amplitudes.reshape(len(bases), 2, -1)).mT
    cumulative = np.cumsum(np.abs(amplitudes.reshape(len(bases), -1)) ** 2, axis=1)
    draws = np.random.default_rng(seed).random((len(bases), shot_count, 1)) * cumulative[:, None, -1:]
    return (draws > cumulative[:, None]).sum(axis=-1)[..., None] >> np.arange(bases.shape[1])[::-1] & 1


def list_pauli_settings(qubit_count):
    return np.array(list(itertools.product(range(3), repeat=qubit_count)))


BELL = np.array([1, 0, 0, 1])
DESIGNS = {  # the number of shots in a setting, and the bases of three qubits
    "complete": (40, lambda rng: list_pauli_settings(3)),
    "complete, a row for each shot": (
        1,
        lambda rng: rng.permutation(np.tile(list_pauli_settings(3), (20, 1))),
    ),
    "complete, once": (1, lambda rng: list_pauli_settings(3)),
    "complete, unequal": (1, lambda rng: np.repeat(list_pauli_settings(3), rng.integers(5, 80, 27), axis=0)),
    "overlapping tomography": (40, lambda rng: list_pauli_settings(2)[:, [0, 1, 0]]),
    "biased": (1, lambda rng: rng.choice(3, size=(1500, 3), p=[0.2, 0.2, 0.6])),
    "repeated": (1, lambda rng: np.repeat(rng.integers(3, size=(24, 3)), 30, axis=0)),
    "without replacement": (30, lambda rng: rng.permutation(list_pauli_settings(3))[:20]),
}


@pytest.mark.parametrize("psi", [np.kron(BELL, [1, 0]), sample_complex_normal(1, 8)], ids=["Bell", "random"])
@pytest.mark.parametrize("design", DESIGNS)
def test_every_pauli_design_is_unbiased_and_its_errors_are_calibrated(design, psi):
    (shot_count, draw_bases), rng, runs = DESIGNS[design], np.random.default_rng(0), []
    for seed in range(80):
        bases = draw_bases(rng)
        outcomes = measure_in_pauli_bases(psi, bases, shot_count, seed)
        data = sg.from_measurements(outcomes, bases=bases, symmetry="none", max_regions=1)
        runs.append(np.ravel(data.readings(data.chain.masks([[0, 1]]))[1:]))
    purities, errors = np.transpose(runs)
    assert abs(purities.mean() - sg.from_state(psi).purity([0, 1])) < 4 * purities.std() / np.sqrt(len(runs))
    # The jackknife over a random subset has no finite-population correction.
    upper = 3.5 if design in ("repeated", "without replacement") else 1.6
    assert 0.75 < np.sqrt(np.mean(errors**2)) / purities.std() < upper


def test_a_bell_pair_in_all_nine_settings_is_pure():
    bases = list_pauli_settings(2)
    data = sg.from_measurements(measure_in_pauli_bases(BELL, bases, 10_000, 0), bases=bases)
    _, (purity,), (error,) = data.readings(data.chain.masks([[0, 1]]))
    assert abs(purity - 1) < 4 * error < 1e-3
    assert data.provenance["design"] == "all 9 Pauli settings"


def test_a_few_random_settings_do_not_claim_a_small_error():
    bases = np.array([[0, 0], [0, 1], [2, 1], [1, 1], [2, 1]])
    data = sg.from_measurements(measure_in_pauli_bases(BELL, bases, 10_000, 0), bases=bases)
    _, (purity,), (error,) = data.readings(data.chain.masks([[0, 1]]))
    assert abs(purity - 1) < 2 * error


def test_a_region_that_chosen_bases_do_not_cover_is_not_estimated():
    bases = np.repeat(np.arange(3)[:, None], 2, axis=1)
    data = sg.from_measurements(measure_in_pauli_bases(BELL, bases, 1000, 0), bases=bases)
    assert sorted(data.regions) == [(0,), (1,)]
    with pytest.raises(MissingRegionError, match="9 Pauli settings"):
        data.purity([0, 1])
    bases = np.random.default_rng(0).integers(2, size=(500, 2))
    with pytest.raises(InvalidDataError, match="not drawn uniformly"):
        sg.from_measurements(measure_in_pauli_bases(BELL, bases, 1, 1), bases=bases)


def test_unphysical_purities_are_rejected_with_their_cause():
    unrotated = measure_in_pauli_bases(BELL, np.full((1000, 2), 2), 100, 1)
    for outcomes, options, cause in [
        (unrotated, {}, "not rotated at random"),
        (unrotated[:2], {}, "not rotated at random"),
        (
            unrotated,
            {"bases": np.random.default_rng(0).integers(3, size=(1000, 2))},
            "not rotated into the listed bases",
        ),
        (np.zeros((30, 100, 2)), {}, r"sites \[0-1\] never changes"),
    ]:
        with pytest.raises(InvalidDataError, match=f"every state has one from .*{cause}"):
            sg.from_measurements(outcomes, **options)


@pytest.mark.parametrize(("setting_count", "shot_count"), [(3, 2), (10, 5), (10, 300), (200, 2)])
def test_valid_shots_of_a_pure_state_are_not_rejected(setting_count, shot_count):
    for seed in range(10):
        assert len(sg.from_measurements(simulate_shots(np.eye(16)[0], setting_count, shot_count, seed))) == 15


def test_strings_hexadecimal_keys_and_unequal_shots():
    outcomes, bases = simulate_product_shadows(0, 30, 7, 4)
    ragged = [setting[: 3 + index % 5] for index, setting in enumerate(outcomes)]
    expected, counts = sg.from_measurements(ragged, bases=bases), convert_to_counts(ragged)
    labels = ["".join("XYZ"[basis] for basis in row) for row in bases]
    qiskit_labels = [label[::-1] for label in labels]
    for form, options in [
        ([setting @ [8, 4, 2, 1] for setting in ragged], {"sites": 4, "bases": labels}),
        ([setting @ [1, 2, 4, 8] for setting in ragged], {"sites": 4, "bases": bases, "bit_order": "little"}),
        (counts, {"bases": qiskit_labels}),
        (
            [{hex(int(key, 2)): count for key, count in setting.items()} for setting in counts],
            {"bases": bases},
        ),
        (
            [{key[::-1]: count for key, count in setting.items()} for setting in counts],
            {"bases": labels, "bit_order": "big"},
        ),
        ([collections.Counter(map(tuple, setting)) for setting in ragged], {"bases": labels}),
        (
            [["".join(map(str, shot[::-1])) for shot in setting] for setting in ragged],
            {"bases": qiskit_labels},
        ),
    ]:
        data = sg.from_measurements(form, **options)
        assert_allclose([data.purities, data.errors], [expected.purities, expected.errors], rtol=1e-10)
    strings = ["".join(map(str, shot)) for shot in outcomes[:, 0]]  # as mitiq returns them
    expected = sg.from_measurements(outcomes[:, 0], bases=bases).digest()
    assert (
        sg.from_measurements(strings, bases=labels).digest()
        == sg.from_measurements((strings, labels)).digest()
        == expected
    )


def test_a_long_chain_holds_only_regions_that_it_can_estimate():
    outcomes, bases = simulate_product_shadows(0, 200, 20, 40)
    for options, limit in (({}, 20), ({"bases": bases}, 14)):
        data = sg.from_measurements(outcomes, **options)
        assert 3 <= data.masks.sum(axis=1).max() <= 6
        assert set(data.intervals) == {1, 2, 3}
        assert np.median(np.abs(data.purities - 1) / data.errors) < 2
        with pytest.raises(ValueError, match=f"it has 30 qubits, and the limit is {limit}"):
            data.entropy(range(30))


def test_a_symmetry_needs_precise_shots():
    uniform = ground_state(xxz_hamiltonian(6, periodic=False))
    asymmetric = ground_state(xxz_hamiltonian(6, coupling=[1, 3, 1, 1, 1], periodic=False))
    assert sg.from_measurements(simulate_shots(uniform, 500, 100)).symmetry.order == 2
    assert sg.from_measurements(simulate_shots(uniform, 10, 5)).symmetry.order == 1
    assert sg.from_measurements(simulate_shots(uniform, 100, 5), symmetry="full").symmetry.order == 2
    shots = simulate_shots(asymmetric, 500, 100)
    assert sg.from_measurements(shots).symmetry.order == 1
    with pytest.raises(ValueError, match="contradict"):
        sg.from_measurements(shots, symmetry="full")


@pytest.mark.parametrize(
    ("outcomes", "options", "cause"),
    [
        (np.arange(24).reshape(2, 3, 4), {}, "two labels"),
        (np.zeros((5, 1, 3)), {}, "two shots"),
        (np.zeros((5, 3)), {}, "sites="),
        (np.zeros((0, 3, 2)), {}, "0 entries"),
        (np.zeros((5, 3, 2)), {"sites": 3}, "those of 2 qubits"),
        (np.zeros((2, 2, 600)), {}, "from 1 to 512"),
        (np.full((5, 3, 2), np.nan), {}, "NaN"),
        ([[0, 1.5]], {"sites": 2}, "integers from 0 to 3"),
        ([[0, -1, 2]], {"sites": 2}, "integers from 0 to 3"),
        ([["00", "11"]], {"sites": 2}, "one setting"),
        (np.eye(200, 3), {"sites": 3}, "one setting"),
        (np.eye(200, 3) + 1, {"sites": 3}, "one setting"),
        (np.eye(200, 3)[None], {}, "one setting"),
        (["010", "110"], {}, "needs bases="),
        (["010", "110"], {"bases": ["XIZ", "XZZ"]}, "one of them I"),
        ([{"0x4": 3}] * 2, {"sites": 2}, "more bits than sites=2"),
        ([{"0": 3}, {"0": 0}], {}, "setting 1 has no shots"),
        ([{"0": 3}] * 2, {"bit_order": "last"}, "bit_order must be"),
        ([[0.0, 1.0]], {"sites": 60}, "from 1 to 53"),
        ({"00": 3}, {}, "one dictionary for each setting"),
        ([{"00": 3}, {"1": 3}], {}, "one length"),
        ([{"012": 3}], {}, "strings of 0 and 1"),
        ([{"00": 3}, {}], {}, "not empty"),
        (np.zeros((1, 3)), {"bases": np.zeros((1, 3))}, "two settings"),
        (np.zeros((5, 2, 3)), {"bases": np.zeros((5, 4))}, "for the bases"),
        (np.zeros((2, 2)), {"bases": [[0, 1], [2, 3]]}, "three labels"),
        (np.broadcast_to(0, (10**6, 10**6, 10)), {}, "1,073,741,824"),
    ],
)
def test_invalid_measurements_are_rejected(outcomes, options, cause):
    with pytest.raises(ValueError, match=cause):
        sg.from_measurements(outcomes, **options)


def test_a_copy_in_another_process_can_still_compute_regions():
    tensors = create_random_mps(0, [1, *[2] * 8, 1])
    for data in (
        sg.from_mps(tensors),
        sg.from_state(contract_to_vector(tensors)),
        sg.from_measurements(simulate_shots(np.ones(2**9), 3, 5)),
        sg.from_mps(convert_to_mps(compute_test_state("chain")[0]), max_bond=6, max_regions=1),
    ):
        assert pickle.loads(pickle.dumps(data)).purity([1, 3, 5, 7]) == data.purity([1, 3, 5, 7])


# Files

PSI = sample_complex_normal(0, 16)
RHO = np.outer(PSI, PSI.conj()) / np.vdot(PSI, PSI) / 2 + np.eye(16) / 32
ORBITALS = np.linalg.qr(sample_complex_normal(0, 8, 3)).Q
COVARIANCE = ORBITALS @ ORBITALS.conj().T
GAMMA = np.kron(np.roll(np.eye(2), 1, 0), np.kron(np.eye(2), [[0, 1], [-1, 0]]))
TENSORS = create_random_mps(0, [1, *[2] * 11, 1])
RING = sample_complex_normal(0, 5, 2, 2, 2)
OUTCOMES, BASES = simulate_product_shadows(0, 20, 20, 3)


def save_arrays(path, arrays):
    if path.suffix == ".mat":
        scipy.io.savemat(path, arrays, do_compression=True)
    else:
        np.savez(path, **arrays)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize(
    ("arrays", "options", "expected"),
    [
        ({"psi": PSI, "energy": -1.0, "note": "run 4"}, {}, lambda: sg.from_state(PSI)),
        ({"psi": PSI, "phi": PSI[::2]}, {"variable": "phi"}, lambda: sg.from_state(PSI[::2])),
        ({"psi": PSI}, {"dims": 4, "periodic": False}, lambda: sg.from_state(PSI, dims=4, periodic=False)),
        ({"rho": RHO}, {}, lambda: sg.from_state(RHO)),
        ({"rho": 3 * RHO}, {"sites": 4, "pure": False}, lambda: sg.from_state(RHO)),
        ({"c": RHO[:4, :4]}, {"kind": "covariance"}, lambda: sg.from_covariance(RHO[:4, :4])),
        ({"c": COVARIANCE}, {"units": "nats", "first_site": 0}, lambda: sg.from_covariance(COVARIANCE)),
        ({"gamma": GAMMA}, {}, lambda: sg.from_covariance(GAMMA, majorana=True)),
        ({f"A{site + 1}": tensor for site, tensor in enumerate(TENSORS)}, {}, lambda: sg.from_mps(TENSORS)),
        ({"psi": PSI[:8].reshape(2, 2, 2)}, {"kind": "state"}, lambda: sg.from_state(PSI[:8])),
        ({"psi": PSI.reshape(2, 2, 2, 2)}, {"kind": "state"}, lambda: sg.from_state(PSI)),
        ({"psi": PSI, "bases": BASES}, {"renyi_index": 1}, lambda: sg.from_state(PSI, renyi_index=1)),
        ({"c": np.zeros((6, 6))}, {"kind": "covariance"}, lambda: sg.from_covariance(np.diag([1, 0] * 3))),
        ({"gamma": GAMMA / 2}, {"majorana_square": 0.5}, lambda: sg.from_covariance(GAMMA, majorana=True)),
        ({"ring": RING}, {"periodic": True}, lambda: sg.from_mps(RING, periodic=True)),
        (
            {"measurement_results": OUTCOMES + 1, "unitaries": RING},
            {},
            lambda: sg.from_measurements(OUTCOMES),
        ),
        ({"words": OUTCOMES @ [4, 2, 1]}, {"sites": 3}, lambda: sg.from_measurements(OUTCOMES)),
        ({"outcomes": OUTCOMES, "bases": BASES}, {}, lambda: sg.from_measurements(OUTCOMES, bases=BASES)),
        (
            {"bits": OUTCOMES[:, 0], "recipes": BASES},
            {"sites": 3},
            lambda: sg.from_measurements(OUTCOMES[:, 0], bases=BASES),
        ),
    ],
)
def test_a_file_gives_what_its_arrays_give(tmp_path, monkeypatch, suffix, arrays, options, expected):
    monkeypatch.setitem(READERS, ".mat", _load_mat)  # saves a process for each case
    data, direct = read_data(save_arrays(tmp_path / f"data{suffix}", arrays), **options), expected()
    assert data.chain == direct.chain
    assert_array_equal(data.masks, direct.masks)
    assert_allclose(data.purities, direct.purities, rtol=1e-10)


def test_tables_single_arrays_and_matlab_cells(tmp_path):
    state = sg.from_state(PSI)
    np.save(tmp_path / "psi.npy", PSI)
    assert read_data(tmp_path / "psi.npy").digest() == state.digest()
    assert read_data(state.to_csv(tmp_path / "table.dat"), renyi_index=2).digest() == state.digest()
    assert read_data(state.to_csv(tmp_path / "TABLE.CSV")).digest() == state.digest()
    assert read_data(state.to_csv(tmp_path / "table.out"), kind="table").digest() == state.digest()
    with pytest.raises(ValueError, match="dims= does not apply"):
        read_data(tmp_path / "TABLE.CSV", dims=2)
    with pytest.raises(ValueError, match="kind='table'"):
        read_data(tmp_path / "table.out")

    cells = np.fromiter([*TENSORS[:-1], TENSORS[-1][..., 0]], object)  # MATLAB drops a last axis of length 1
    data = read_data(save_arrays(tmp_path / "mps.mat", {"mps": cells}))
    assert_allclose(data.purities, sg.from_mps(TENSORS).purities, rtol=1e-10)


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({}, {}, "no array"),
        ({"psi": PSI, "phi": PSI}, {}, "variable="),
        ({"run1": OUTCOMES, "run2": OUTCOMES}, {}, "variable="),
        ({"psi": PSI}, {"variable": "phi"}, "one of 'psi'"),
        ({"psi": PSI}, {"kind": "vector"}, "kind must be"),
        ({"psi": PSI}, {"units": "bits"}, "units= does not apply"),
        ({"psi": PSI}, {"majorana": True}, "majorana= does not apply"),
        ({"psi": PSI}, {"sites": 5}, "ring of 4 sites"),
        ({"rho": RHO}, {"pure": True}, "mixed ring"),
        ({"rho": 3 * RHO}, {}, "kind="),
        ({"rho": np.eye(9) / 9}, {}, "kind="),
        ({"x": sample_complex_normal(0, 5, 3)}, {}, "not a state, a covariance"),
        ({"x": sample_complex_normal(0, 4, 4)}, {"sites": 2}, "Hermitian"),
        ({f"A{site}": TENSORS[site] for site in (0, 1, 3, 11)}, {}, "missing"),
        ({"x": np.array([{"00": 5, "11": 5}] * 2 + [list(range(20))], object)}, {}, "pickled"),
        ({"rho": scipy.sparse.eye_array(8), "energies": np.arange(8.0)}, {}, "variable="),
        ({"psi": PSI[:8].reshape(2, 2, 2)}, {}, "kind='state' or kind='shots'"),
        ({"psi": PSI.reshape(2, 2, 2, 2)}, {}, "kind='state' or kind='mps'"),
        ({"outcomes": OUTCOMES}, {"renyi_index": 1}, "only the Rényi index 2"),
    ],
)
def test_ambiguous_or_invalid_files_are_rejected(tmp_path, arrays, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_data(save_arrays(tmp_path / "data.npz", arrays), **options)


def test_a_sparse_or_nested_rival_is_never_skipped(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".mat", _load_mat)
    for name, variables in [
        ("rho", {"rho": scipy.sparse.csc_array(RHO)}),
        ("run.rho", {"run": {"rho": RHO, "h": 1}}),
    ]:
        path = save_arrays(tmp_path / "data.mat", variables | {"energies": np.arange(8.0)})
        with pytest.raises(AmbiguousInputError, match=f"'{name}' .*variable="):
            read_data(path)
        data = read_data(path, variable=name)
        assert_allclose(data.purities, sg.from_state(RHO).purities, rtol=1e-10)
        assert f"array: '{name}' (16, 16)" in repr(data)


def test_pickled_metadata_does_not_block_an_npz_file(tmp_path):
    expected = sg.from_state(PSI).digest()
    assert read_data(save_arrays(tmp_path / "data.npz", {"psi": PSI, "seed": None})).digest() == expected
    path = save_arrays(tmp_path / "data.npz", {"psi": PSI, "run": {"phi": PSI}})
    assert read_data(path, variable="psi").digest() == expected
    scipy.sparse.save_npz(path, scipy.sparse.csr_array(RHO))
    assert_allclose(read_data(path).purities, sg.from_state(RHO).purities, rtol=1e-10)


def test_a_matlab_mps_with_bonds_of_one(tmp_path):
    tensors = create_random_mps(0, [1, 2, 1, 2, 1])
    cells = np.fromiter([tensor[..., 0] if tensor.shape[2] == 1 else tensor for tensor in tensors], object)
    data = read_data(save_arrays(tmp_path / "mps.mat", {"mps": cells}))
    assert_allclose(
        data.purities, sg.from_state(contract_to_vector(tensors), periodic=False).purities, rtol=1e-10
    )


def test_a_script_without_a_main_guard_reads_a_matlab_file(tmp_path):
    path = save_arrays(tmp_path / "data.mat", {"psi": PSI})
    (script := tmp_path / "script.py").write_text(
        f"import statgrav\nprint(statgrav.read_data({str(path)!r}).sites)"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, ["4"], "")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat"])
def test_missing_empty_foreign_and_huge_files(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    with pytest.raises(ValueError, match="No such file"):
        read_data(path)
    for content in (b"", b"region,renyi2\n" * 20, pickle.dumps([1, 0, 0, 1])):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"cannot read .*data"):
            read_data(path)
    with path.open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(ValueError, match="limit is 1 GiB"):
        read_data(path)


def test_sizes_are_checked_before_anything_is_allocated(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)})
    (tmp_path / "overstated.npy").write_bytes(header.getvalue())
    for name, stated in (("overstated.npz", 128), ("large.npz", 2**31 - 2)):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("psi.npy", header.getvalue())
            archive.getinfo("psi.npy").file_size = stated
    for name in ("overstated.npy", "overstated.npz", "large.npz"):
        with pytest.raises(ValueError, match="declares" if "overstated" in name else "limit is 1 GiB"):
            read_data(tmp_path / name)


def test_any_corrupt_byte_is_harmless_or_a_value_error(tmp_path):
    np.savez_compressed(path := tmp_path / "data.npz", psi=PSI[:2])
    content = path.read_bytes()
    for index in range(len(content)):
        path.write_bytes(content[:index] + b"\xee" + content[index + 1 :])
        try:
            arrays = read_npz(path)
        except ValueError as error:
            assert "cannot read" in str(error)
        else:
            assert all(np.array_equal(array, PSI[:2]) for array in arrays.values())


@pytest.mark.parametrize("compressed", [False, True])
def test_a_truncated_matlab_file_is_rejected(tmp_path, monkeypatch, compressed):
    monkeypatch.setitem(READERS, ".mat", _load_mat)  # saves a process for each size
    scipy.io.savemat(path := tmp_path / "data.mat", {"psi": PSI[:2]}, do_compression=compressed)
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(ValueError, match=r"cannot read|no array"):
            read_data(path)


@pytest.mark.parametrize("number_type", [0, 8, 11])
def test_a_matlab_file_that_crashes_scipy(tmp_path, number_type):
    scipy.io.savemat(path := tmp_path / "data.mat", {"psi": np.arange(8.0)})
    content = bytearray(path.read_bytes())
    assert content[176] == 9  # the code of float64
    content[176] = number_type
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"cannot read .*data\.mat"):
        read_data(path)


def test_a_matlab_file_in_the_newer_format_says_what_is_read(tmp_path):
    (path := tmp_path / "data.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    with pytest.raises(ValueError, match=r"as a MATLAB -v7 file: .*v7\.3"):
        read_data(path)


@pytest.mark.parametrize("name", ["testmatlabstring_7_WIN64", "testfunc_7.4_GLNX86", "some_functions"])
def test_matlab_functions_are_skipped_and_objects_are_reported(name):
    "MATLAB itself wrote these samples, which come with SciPy."
    arrays = read_mat(Path(scipy.io.matlab.__file__).parent / "tests" / "data" / f"{name}.mat")
    expected = {"some_functions": {"a", "b", "c"}, "testmatlabstring_7_WIN64": {"matstring1", "matstring2"}}
    assert arrays.keys() == expected.get(name, set())
    assert all(isinstance(value, UnreadableVariable) == ("string" in name) for value in arrays.values())


def test_reading_a_file_imports_no_heavy_library(tmp_path):
    script = (
        "import sys; from statgrav.data.files import read_data; read_data(sys.argv[1]);"
        "print(*sys.modules.keys() & 'tensorflow matplotlib scipy qutip qiskit quimb tenpy'.split())"
    )
    path = save_arrays(tmp_path / "data.npz", {"psi": PSI})
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == ""
