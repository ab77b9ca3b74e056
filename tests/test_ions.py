"""The ten-ion experiment of Brydges et al., Science 364, 260 (2019), where its files are at hand."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from statgrav.data.files import read_data
from statgrav.data.splitting import sample_classes
from statgrav.training.outliers import find_outliers

IONS = Path(os.environ.get("STATGRAV_IONS", Path(__file__).resolve().parents[2] / "shared" / "ions"))
pytestmark = pytest.mark.skipif(
    not IONS.is_dir(), reason="set STATGRAV_IONS to the directory of the ion data"
)

REGIONS = ["0", "0-4", "0 1 5 6", "0-9"]
PURITIES_AND_ERRORS = {
    1: ([0.754860, 0.606974, 0.376264, 0.749275], [0.010854, 0.022319, 0.011334, 0.076887]),
    5: ([0.521239, 0.148032, 0.104870, 0.712537], [0.001761, 0.005756, 0.003394, 0.051344]),
}


def get_path(milliseconds):
    return IONS / f"unitaries_10_T_{milliseconds}_flr_1.mat"


@cache
def load_data(milliseconds):
    return read_data(get_path(milliseconds), sites=10)


@pytest.mark.parametrize("milliseconds", PURITIES_AND_ERRORS)
def test_purities_and_errors_to_six_digits(milliseconds):
    data = load_data(milliseconds)
    assert data.chain.describe() == "mixed open chain of 10 sites"
    _, *found = data.readings(data.chain.masks(REGIONS))
    assert_allclose(found, PURITIES_AND_ERRORS[milliseconds], rtol=0, atol=5e-7)


def test_the_published_entropies():
    data = load_data(5)
    bits = [data.entropy(range(ions)) / np.log(2) for ions in range(1, 11)]
    published = [0.940, 1.679, 2.279, 2.404, 2.756, 2.457, 2.394, 2.090, 1.552, 0.489]
    assert_allclose(bits, published, rtol=0, atol=5e-4)


def test_the_ions_are_not_mirror_symmetric_at_five_milliseconds():
    assert load_data(5).symmetry.order == 1


def test_packed_words_ask_for_their_length():
    with pytest.raises(ValueError, match="sites="):
        read_data(get_path(5))


def test_large_regions_are_no_outliers():
    """The links describe the nearly pure whole chain badly, and its measured purity is right."""
    data = load_data(5)
    is_held_out = np.isin(data.classes, sample_classes(data.classes, len(data), seed=0)[::4])
    assert not len(find_outliers(data.take(~is_held_out)))
