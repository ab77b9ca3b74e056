"""The paper's algorithm as written: a dense inverse, 512 independent samples, random regions and Adam.

For a fair comparison, it runs in graph mode and uses statgrav's lattice and static starting point. Its
generator is the paper's network without a skip connection, from random orthogonal weights.
Run this file to tune its learning rate.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import tensorflow as tf

import statgrav as sg
from statgrav.bulk.lattice import build_regge_lattice, compute_triangles

SAMPLES, REGIONS, RINGS, INITIAL_SCALE = 512, 64, 4, 0.3
LEARNING_RATE = 0.02  # the best on two intervals, of rates from 0.005 to 0.04; 0.1 diverges


def build_laplacians(size):
    "Build the graph Laplacians of the edges of each ring and each band, for `size` cuts."
    count = RINGS * size + 1
    ring = np.append(np.repeat(np.arange(RINGS), size), -1)
    laplacians = np.zeros((2, RINGS, count, count), np.float32)
    faces = compute_triangles(RINGS, size)
    for x, y in {tuple(sorted(pair)) for a, b, c in faces for pair in ((a, b), (b, c), (c, a))}:
        strength = 2 if y == count - 1 else 1  # a spoke is two edges of a band whose inner ring is a point
        laplacian = laplacians[int(ring[x] != ring[y]), max(ring[x], ring[y])]
        laplacian[np.ix_([x, y], [x, y])] += strength * np.array([[1, -1], [-1, 1]])
    return laplacians


def compute_dense_propagator(constants, weyl, laplacians):
    size = weyl.shape[-1]
    mass_squared, beta, gaps = tf.split(tf.exp(tf.cast(constants, tf.float64)), [1, 1, RINGS])
    area, ring_stiffness, band_stiffness, centre = (
        tf.cast(x, tf.float32) for x in build_regge_lattice(tf.cumsum(gaps), size)
    )
    areas = tf.pad(tf.reshape(area[:, None] * tf.exp(2 * weyl), (-1, RINGS * size)), [[0, 0], [0, 1]])
    areas += centre * tf.one_hot(RINGS * size, RINGS * size + 1)
    kinetic = tf.tensordot(tf.stack([ring_stiffness, band_stiffness]), laplacians, 2)
    inverse = tf.linalg.inv(kinetic + tf.linalg.diag(tf.cast(mass_squared, tf.float32) * areas))
    return tf.cast(beta, tf.float32) * inverse[:, -size - 1 : -1, -size - 1 : -1]


def train_baseline(train, seconds, rate=LEARNING_RATE, seed=0, fractions=(1,)):
    "Train on `train` with a cosine decay of `rate`, and return the models at `fractions` of `seconds`."
    start_time = time.monotonic()
    initial = sg.fit(train, "scalar", seed=seed, steps=0, rings=RINGS, progress=False).model
    size, laplacians = train.sites, build_laplacians(train.sites)
    generator = replace(initial.generator, skip_scale=0.0)
    bias = initial.generator.split_weights(initial.weights).bias
    random_weights = generator.initialize_weights(bias, INITIAL_SCALE, np.random.default_rng(seed))
    constants, weights = (tf.Variable(x, dtype=tf.float32) for x in (initial.constants, random_weights))
    fields = initial.sample(4)
    dense = compute_dense_propagator(constants, fields.astype(np.float32), laplacians)
    np.testing.assert_allclose(dense, initial.propagator(fields), rtol=1e-2)
    optimizer = tf.keras.optimizers.Adam(rate, global_clipnorm=1.0)
    optimizer.build([constants, weights])
    groups = [train.select(count) for count in (1, 2)]
    cuts = [np.nonzero(train.chain.cuts(group.masks))[1].reshape(len(group), -1) for group in groups]

    @tf.function(autograph=False)
    def run_step():
        with tf.GradientTape() as tape:
            weyl = generator(weights, tf.random.normal((SAMPLES, RINGS, size)))
            flat = tf.transpose(
                tf.reshape(compute_dense_propagator(constants, weyl, laplacians), (SAMPLES, -1))
            )
            loss = 0
            for group, table in zip(groups, cuts, strict=True):
                rows = tf.random.uniform([REGIONS], 0, len(group), tf.int32)
                cut_columns = tf.unstack(tf.gather(table, rows), axis=1)

                def gather_entry(i, j, cut_columns=cut_columns):
                    return tf.gather(flat, cut_columns[i] * size + cut_columns[j])

                wick = (
                    gather_entry(0, 1)
                    if len(cut_columns) == 2
                    else gather_entry(0, 1) * gather_entry(2, 3)
                    + gather_entry(0, 2) * gather_entry(1, 3)
                    + gather_entry(0, 3) * gather_entry(1, 2)
                )
                expected = tf.gather(group.purities.astype(np.float32), rows)
                loss += tf.reduce_mean(tf.square(tf.reduce_mean(wick, axis=1) / expected - 1))
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, [constants, weights]))
        optimizer.apply(list(gradients), [constants, weights])

    tf.random.set_seed(seed)
    models = []
    for fraction in fractions:
        while (progress := (time.monotonic() - start_time) / seconds) < fraction:
            optimizer.learning_rate.assign(rate * (1 + np.cos(np.pi * progress)) / 2)
            run_step()
        values = (x.numpy().astype(float) for x in (constants, weights))
        models.append(sg.Model(initial.chain, initial.solver, generator, *values))
    return models


if __name__ == "__main__":
    train, test = sg.majorana_chain(16, 8).split()
    seconds, *rates = map(float, sys.argv[1:] or [200, 0.005, 0.01, 0.02, 0.04])
    for rate in rates:
        [model] = train_baseline(train, seconds, rate)
        print(f"rate {rate}:", model.score(train.select(1)) | model.score(test), flush=True)
