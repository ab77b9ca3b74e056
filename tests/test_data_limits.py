"""The data layer rejects invalid arguments and oversized input by name, and before it allocates memory."""

import itertools
import tracemalloc

import numpy as np
import pytest

import statgrav as sg
from statgrav.data.regions import MAX_REGIONS, MAX_SITES, Chain
from statgrav.data.symmetry import Symmetry
from statgrav.data.table_layout import MAX_BYTES

DATA = sg.majorana_chain(8, 1)


def assert_rejected_without_allocating(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DATA.entropy("0-999999999999"), "no site 999999999999"),
        (lambda: DATA.entropy(range(10**12)), "no site 8"),
        (lambda: DATA.entropy(itertools.repeat(3)), "site 3 occurs twice"),
        (lambda: DATA.entropy(np.broadcast_to(3, 10**12)), "site 3 occurs twice"),
        (lambda: DATA.entropy([10**30]), f"no site {10**30}"),
        (lambda: sg.majorana_chain(10**9), "cells must be .* to 512"),
        (lambda: sg.majorana_chain(8, max_regions=10**9), "max_regions must be"),
        (lambda: sg.list_regions(MAX_SITES + 1), "sites must be .* to 512"),
        (lambda: sg.from_function(len, 10**9), "sites must be"),
        (lambda: sg.from_table([[0]], [1], 10**12), "sites must be"),
        (lambda: sg.from_table(itertools.repeat([0]), [1], 8), f"up to {MAX_REGIONS:,} regions"),
        (lambda: sg.from_covariance(np.broadcast_to(0.5, (10**5, 10**5))), "entries"),
    ],
)
def test_input_past_a_limit_is_rejected(call, message):
    assert_rejected_without_allocating(call, message)


def test_an_oversized_file_is_rejected(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert_rejected_without_allocating(lambda: sg.read_csv(path, 8), "up to 128 MiB")
    path.write_text("region,renyi2\n" + "0,1\n" * (MAX_REGIONS + 2000))
    assert_rejected_without_allocating(lambda: sg.read_csv(path, 8), f"{MAX_REGIONS:,} regions")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DATA.entropy([1, 1]), "site 1 occurs twice"),
        (lambda: DATA.entropy(np.arange(8) < 3), "site True is not"),
        (lambda: sg.from_table(["1-3 3"], [1], 8, first_site=1), "site 3 occurs twice"),
        (lambda: sg.from_table([[3, 1, 3]], [1], 8, first_site=1), "site 3 occurs twice"),
        (lambda: DATA.entropy([-1]), "no site -1"),
        (lambda: DATA.entropy([1.5]), r"site 1\.5 is not"),
        (lambda: DATA.entropy([True, False]), "site True is not"),
        (lambda: DATA.entropy(3), "a region is a list of sites"),
        (lambda: DATA.tripartite_information([0], [2], [2, 3]), "site 2: .*overlap"),
        (lambda: DATA.select((5, 6)), r"no region has intervals in \[5, 6\]"),
        (lambda: DATA.take([len(DATA)]), "rows must select"),
        (lambda: DATA.take(DATA.intervals > 9), "no data"),
        (lambda: DATA.split(1.5), "test_fraction must be"),
        (lambda: DATA.split(float("nan")), "test_fraction must be"),
        (lambda: DATA.split(seed=-1), "seed must be"),
        (lambda: DATA.select(1).split(), "nothing to test on"),
        (lambda: DATA.select(3).split(), "nothing to train on"),
        (lambda: sg.majorana_chain(8, 0), "central_charge must be"),
        (lambda: sg.majorana_chain(16, 1000), "underflows"),
        (lambda: sg.majorana_chain(8, symmetry="all"), "symmetry must be"),
        (lambda: sg.majorana_chain(8, symmetry=Symmetry(6, 1)), "cannot have"),
        (lambda: Symmetry(8, 3), "shift must divide"),
        (lambda: Chain(8, periodic="no"), "periodic must be True or False"),
        (lambda: sg.from_table([], [], 8), "no data"),
        (lambda: sg.from_table("0-3", [1], 8), "a list of regions"),
        (lambda: sg.from_table([[0], [1]], [1], 8), "one number for each of 2 regions"),
        (lambda: sg.from_table([[0]], ["1"], 8), "must be real numbers"),
        (lambda: sg.from_table([[0]], [np.inf], 8), r"entry 0, region \[0\]: .*not a finite"),
        (lambda: sg.from_table([[0]], [800], 8, errors=1), "underflows"),
        (lambda: sg.from_table([[0]], [1], 8, purities=[1]), "either entropies or purities"),
        (lambda: sg.from_table([[0]], [1], 8).entropy([1]), r"region \[1\] is not in the data set"),
        (lambda: sg.from_table([[0]], sites=8, purities=[0.5], renyi_index=1), "Rényi index 2"),
        (lambda: sg.from_table([[0]], [1], 8, renyi_index="1"), "renyi_index must be"),
        (lambda: DATA.entropy([[0], 1]), "a region is a list of sites"),
        (lambda: sg.from_function(None, 8), "must be a function"),
        (lambda: sg.from_function(lambda region: None, 8), r"region \[0-2\]: the entropy must be"),
        (lambda: sg.from_function(lambda region: np.nan, 8), r"region \[0-2\]: the entropy must be"),
        (lambda: sg.from_function(lambda region: -1, 8), "below zero"),
        (lambda: sg.from_function(len, 1), "at least two sites"),
        (lambda: sg.from_covariance(np.ones((2, 3))), "square"),
        (lambda: sg.from_covariance(np.full((2, 2), np.nan)), "NaN"),
        (lambda: sg.from_covariance([[0.5, 0.1], [0.3, 0.5]]), "Hermitian"),
        (lambda: sg.from_covariance([[0, 1], [-1, 0]]), "majorana=True"),
        (lambda: sg.from_covariance(np.ones((4, 4)), majorana=True), "antisymmetric"),
        (lambda: sg.from_covariance([[0, 2], [-2, 0]], majorana=True), "from -1 to 1"),
        (lambda: sg.from_covariance(np.zeros((3, 3)), majorana=True), "3 rows"),
        (lambda: sg.from_covariance(np.eye(MAX_SITES + 1)), "sites must be"),
    ],
)
def test_an_invalid_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_longest_chain_computes_any_region():
    data = sg.from_function(lambda region: np.sqrt(min(len(region), 512 - len(region))), 512, max_regions=400)
    assert (len(data), data.symmetry.order) == (400, 1024)
    assert data.entropy(range(0, 200, 2)) == pytest.approx(10, rel=1e-12)
