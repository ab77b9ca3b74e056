"""Files that released versions wrote, which every later version must open. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.models.monte_carlo import RandomStream, derive_stream_key
from statgrav.training.result import InterruptedFitWarning

FIXTURES = Path(__file__).with_name("fixtures")
TABLE = FIXTURES / "format-1" / "table.csv"
EXPECTED = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(FIXTURES.glob("format-*/expected.json"))
}
KEYWORDS = EXPECTED["format-3"]["checkpoint"]["keywords"]


@pytest.mark.parametrize(
    ("directory", "name"), [(f, name) for f in EXPECTED for name in EXPECTED[f]["models"]]
)
def test_a_stored_model_gives_its_stored_predictions(directory, name):
    model, expected = sg.load(FIXTURES / directory / name), EXPECTED[directory]["models"][name]
    assert (model.bulk, model.fluctuating, model.settings["seed"]) == (
        expected["bulk"],
        expected["fluctuating"],
        7,
    )
    estimate = model.purity(EXPECTED[directory]["regions"], samples=16384, seed=1)
    value, error = estimate.value, estimate.monte_carlo_error
    assert (abs(value - expected["value"]) <= 5 * np.hypot(error, expected["error"]) + 1e-9 * value).all()


def test_a_stored_table_is_the_chain_that_was_written():
    data, chain = sg.read_csv(TABLE), sg.majorana_chain(6, 4).select((1, 2))
    assert (data.chain, data.symmetry, len(data)) == (chain.chain, chain.symmetry, len(chain))
    assert_allclose(data.purities, [chain.purity(region) for region in data.regions], rtol=1e-10)


@pytest.mark.parametrize("directory", EXPECTED)
def test_a_stored_checkpoint_resumes(directory, tmp_path):
    checkpoint, expected = (
        shutil.copy(FIXTURES / directory / "checkpoint.npz", tmp_path),
        EXPECTED[directory]["checkpoint"],
    )
    fit, stored_errors = (
        sg.fit(sg.read_csv(TABLE), checkpoint=checkpoint, **expected["keywords"]),
        expected["errors"],
    )
    assert fit.history["error"][: len(stored_errors)].tolist() == stored_errors
    assert fit.history["step"][-1] == 200 and fit.history["error"][-1] < stored_errors[-1]
    assert (fit.model.generator.skip_scale > 0) == (directory not in ("format-1", "format-2"))


def test_a_finished_checkpoint_gives_its_fit_again(tmp_path):
    data, keywords = sg.read_csv(TABLE), KEYWORDS
    first, resumed = (sg.fit(data, checkpoint=tmp_path / "checkpoint.npz", **keywords) for _ in range(2))
    assert resumed.interrupted is False and np.array_equal(resumed.model.weights, first.model.weights)
    assert resumed.summary()["training MSRE"] == first.summary()["training MSRE"]


def test_a_new_checkpoint_has_the_keys_and_the_record_of_a_stored_one(tmp_path):
    path = tmp_path / "checkpoint.npz"
    with pytest.warns(InterruptedFitWarning):
        sg.fit(sg.read_csv(TABLE), checkpoint=path, callback=lambda _: True, **KEYWORDS)
    with np.load(path) as actual, np.load(FIXTURES / "format-3" / "checkpoint.npz") as expected:
        assert {key: actual[key].dtype.kind for key in actual} == {
            key: expected[key].dtype.kind for key in expected
        }
        header, expected_header = (json.loads(arrays["header"].item()) for arrays in (actual, expected))
    settings, expected_settings = header.pop("settings"), expected_header.pop("settings")
    assert header == expected_header | {"package": sg.__version__}
    assert settings.keys() >= expected_settings.keys()
    assert all(settings[key] == expected_settings[key] for key in ("asked", "given", "data"))


def test_the_random_streams_have_the_keys_of_the_first_release():
    """A stored checkpoint resumes on the same noise, and a published seed gives the same result."""
    assert {stream.name: derive_stream_key(7, stream) for stream in RandomStream} == {
        "INITIALIZATION": 1667020086016805653,
        "TRAINING": 1228064972685586270,
        "PREDICTION": 1096218844460566577,
        "FIELD_SAMPLING": 5837699016157911849,
    }
