"""Properties of any bulk, group and field, each tested against an independent reference."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import statgrav as sg
from statgrav.bulk.ising import IsingBulk
from statgrav.bulk.lattice import compute_triangles, compute_vertices
from statgrav.bulk.registry import get_bulk_types
from statgrav.bulk.scalar import ScalarBulk
from statgrav.data.dataset import EntropyData
from statgrav.data.regions import Chain
from statgrav.data.symmetry import Symmetry, list_subgroups
from statgrav.models.generator import EquivariantGenerator
from statgrav.models.purity_estimator import PurityEstimator

few_examples = settings(max_examples=25)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def chain_strategy(smallest, largest):
    return st.builds(Chain, st.integers(smallest, largest), st.booleans(), st.booleans())


@st.composite
def model_strategy(draw, sizes=(3, 8), widths=(0, 2)):
    """A model of any chain, group and bulk, with random parameters."""
    chain, rng = draw(chain_strategy(*sizes)), draw(rngs)
    bulk_types = [
        bulk_type for bulk_type in get_bulk_types().values() if bulk_type.has_horizon or not chain.horizon
    ]
    solver = draw(st.sampled_from(bulk_types))(chain.size, draw(st.integers(1, 3)), chain.horizon)
    generator = EquivariantGenerator(
        draw(st.sampled_from(list_subgroups(chain))), solver.offsets, draw(st.integers(*widths))
    )
    constants = solver.guess(1.0)[0]
    constants += rng.normal(0, 0.1, len(constants))
    return sg.Model(chain, solver, generator, constants, rng.normal(0, 0.5, generator.weight_count))


def iterate_images(field, offsets, group):
    """`field` (..., rows, L) under each element of `group`, from the angles of its points."""
    k, flips = np.arange(group.size), [False] if group.mirror is None else [False, True]
    for rotation, flip in itertools.product(range(0, group.size, group.shift), flips):
        permutations = [
            (group.mirror - k - round(2 * offset) if flip else k) + rotation for offset in offsets
        ]
        yield np.stack(
            [field[..., row, permutation % group.size] for row, permutation in enumerate(permutations)],
            axis=-2,
        )


def sum_pairings(matrix, cuts, sign):
    if not len(cuts):
        return 1.0
    first, *rest = cuts
    return sum(
        sign**i * matrix[first, other] * sum_pairings(matrix, rest[:i] + rest[i + 1 :], sign)
        for i, other in enumerate(rest)
    )


def predict_purities(chain, solver, group, constants, fields, masks):
    """The mean purities of `fields`, averaged over the whole of `group`."""
    estimator = PurityEstimator(chain, group, masks, solver.sign, budget=1e6)
    return estimator(solver.sectors(tf.constant(constants), tf.constant(fields)), 1).numpy()[:, 0]


@few_examples
@given(st.integers(2, 12), st.lists(st.sampled_from([0.0, 0.5]), min_size=1, max_size=3), rngs)
def test_the_generator_is_equivariant_under_every_group(size, offsets, rng):
    for group in list_subgroups(Chain(size)):
        generator = EquivariantGenerator(group, tuple(offsets), int(rng.integers(1, 3)))
        weights, noise = rng.normal(size=generator.weight_count), rng.normal(size=generator.shape)
        outputs = generator(
            tf.constant(weights), tf.constant(list(iterate_images(noise, offsets, group)))
        ).numpy()
        assert_allclose(outputs, list(iterate_images(outputs[0], offsets, group)), rtol=1e-9, atol=1e-11)


def compute_dense_propagator(radii, mass_squared, weyl):
    """The inverse of the whole kernel, built triangle by triangle with the hyperbolic law of cosines."""
    rings, size = weyl.shape
    (rho, theta), masses = compute_vertices(radii, size), mass_squared * np.append(np.exp(2 * weyl), 1)
    kernel = np.zeros((len(rho), len(rho)))
    for corners in compute_triangles(rings, size):
        a, b = corners, np.roll(corners, 1)
        sides = np.arccosh(
            np.cosh(rho[a]) * np.cosh(rho[b])
            - np.sinh(rho[a]) * np.sinh(rho[b]) * np.cos(theta[a] - theta[b])
        )
        half = sides.sum() / 2
        third = 4 / 3 * np.arctan(np.sqrt(np.tanh(half / 2) * np.tanh((half - sides) / 2).prod()))
        kernel[a, a] += third * masses[a]
        for x, y, side in zip(a, b, sides, strict=True):
            kernel[np.ix_([x, y], [x, y])] += third / side**2 * np.array([[1, -1], [-1, 1]])
    return np.linalg.inv(kernel)[-size - 1 : -1, -size - 1 : -1]


@few_examples
@given(st.integers(3, 14), st.integers(1, 5), rngs)
@example(101, 2, np.random.default_rng(0))  # large enough to be inverted blockwise, at two levels
def test_schur_complements_give_the_dense_inverse(size, rings, rng):
    radii, (mass_squared, beta) = np.cumsum(rng.uniform(0.2, 1.5, rings)), rng.lognormal(0, 1.5, 2)
    weyl = rng.normal(size=(1, rings, size))
    constants = tf.constant(ScalarBulk.constants(radii, mass_squared, beta))
    ((propagator, _),) = ScalarBulk(size, rings).sectors(constants, tf.constant(weyl))
    assert_allclose(propagator[0], beta * compute_dense_propagator(radii, mass_squared, weyl[0]), rtol=1e-6)


def enumerate_purities(links, masks):
    """Sum Z_A / Z_∅ over all spins. With an odd number of rows, the first ring is fixed to spin up."""
    rows, size = links.shape
    rings = (rows + 1) // 2
    spins = (np.arange(2 ** (rings * size))[:, None] >> np.arange(rings * size) & 1).reshape(-1, rings, size)
    spins = spins[~spins[:, 0].any(axis=1)] if rows % 2 else spins
    outward, sideways = links[::-2][::-1], links[-2::-2][::-1]
    energy = ((spins != np.roll(spins, 1, axis=2))[:, rings - len(sideways) :] * sideways).sum(axis=(1, 2))
    energy = energy + ((spins[:, 1:] != spins[:, :-1]) * outward[:-1]).sum(axis=(1, 2))
    sums = [np.exp(-energy - (spins[:, -1] != mask) @ outward[-1]).sum() for mask in [np.zeros(size), *masks]]
    return np.array(sums[1:]) / sums[0]


@few_examples
@given(chain_strategy(2, 5), st.integers(1, 2), rngs)
def test_pfaffians_are_the_enumerated_ising_model(chain, rings, rng):
    solver = IsingBulk(chain.size, rings, chain.horizon)
    group = list_subgroups(chain)[rng.integers(len(list_subgroups(chain)))]
    links = rng.lognormal(-0.5, 1.2, (len(solver.offsets), chain.size))
    masks = np.array(list(itertools.product([False, True], repeat=chain.sites)))
    padded = np.pad(masks, [(0, 0), (0, chain.size - chain.sites)])
    expected = np.mean(
        [enumerate_purities(image, padded) for image in iterate_images(links, solver.offsets, group)], axis=0
    )
    assert_allclose(
        predict_purities(chain, solver, group, np.zeros(0), links[None], masks), expected, rtol=1e-7
    )


@few_examples
@given(st.integers(4, 9) | st.integers(21, 26), st.sampled_from(sorted(get_bulk_types())), rngs)
def test_group_averages_are_sums_over_pairings_of_each_image(size, bulk, rng):
    chain, solver = Chain(size), get_bulk_types()[bulk](size, 2)
    shift = int(rng.choice([1, 2 - size % 2]))
    group = Symmetry(size, shift, rng.choice([None, shift - 1]))
    constants, field = solver.guess(1.0)[0], rng.uniform(0.1, 1, (len(solver.offsets), size))
    cuts = [sorted(rng.choice(size, min(count, size // 2) * 2, replace=False)) for count in (1, 2, 2, 3, 4)]
    cuts += [sorted(rng.choice(size, 4, replace=False)) for _ in range(30)]
    masks = np.array([np.isin(np.arange(size), row).cumsum() % 2 == 1 for row in cuts])
    transformed = tf.constant(list(iterate_images(field, solver.offsets, group)))
    matrices = solver.sectors(tf.constant(constants), transformed)[0][0].numpy().transpose(1, 2, 0)
    expected = [sum_pairings(matrices, row, solver.sign).mean() for row in cuts]
    assert_allclose(
        predict_purities(chain, solver, group, constants, field[None], masks), expected, rtol=1e-7
    )


@settings(max_examples=6)
@given(model_strategy(widths=(1, 1)), rngs)
def test_predictions_are_means_over_independent_fields(model, rng):
    chain, masks = model.chain, rng.random((6, model.chain.sites)) < 0.5
    estimator = PurityEstimator(
        chain, Symmetry(chain.size, chain.size, None), masks, model.solver.sign, budget=0
    )
    per_sample = estimator(
        model.solver.sectors(model.constants, tf.constant(model.sample(4096))), 4096
    ).numpy()
    value, error = model.predict(
        EntropyData(chain, model.symmetry, masks, np.ones(len(masks))), 4096, allow_unphysical=True
    )
    assert np.all(
        abs(value - per_sample.mean(axis=1))
        <= 5 * np.hypot(error, per_sample.std(axis=1) / 64) + 1e-5 * value
    )


@few_examples
@given(model_strategy())
def test_a_saved_model_is_the_same_model(model):
    with tempfile.TemporaryDirectory() as directory:
        copy = sg.load(model.save(Path(directory, "any name")))
    assert (copy.chain, copy.solver, copy.generator) == (model.chain, model.solver, model.generator)
    assert_array_equal(copy.propagator(copy.sample(2), 0), model.propagator(model.sample(2), 0))
    assert repr(copy) == repr(model)
