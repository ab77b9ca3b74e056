"""A small run of the study behind the paper's claims."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partialmethod

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.experiments.claims import evaluate_claims
from statgrav.experiments.findings import run_findings
from statgrav.experiments.model_comparison import compute_masses
from statgrav.show.findings_figures import plot_findings

OPTIONS = {"cells": 8, "seeds": 1, "steps": 30, "charges": (7, 8), "size_factors": (1,), "samples": 4096}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("study")
    with ThreadPoolExecutor(1) as executor, pytest.MonkeyPatch.context() as patch:
        # On the default number of samples, scoring would take longer than these fits.
        patch.setattr(sg.Model, "score", partialmethod(sg.Model.score, samples=4096))
        findings = run_findings(output_directory, executor=executor, **OPTIONS)
    return output_directory, json.loads(json.dumps(findings, allow_nan=False))


def get_claim_verdict(findings, words):
    [row] = [row for row in evaluate_claims(findings) if words in row["claim"]]
    return row["holds"]


def check_saved_models(output_directory, findings):
    saved = [sg.load(path) for path in output_directory.glob("fluctuating/models/*.npz")]
    reported = [point["fits"][0]["bare"] ** 2 for point in findings["mass"]]
    assert_allclose(sorted(model.mass_squared for model in saved), reported, rtol=1e-12)
    assert findings["ensemble"][0]["msre"] == findings["mass"][-1]["fits"][0]["msre"]
    assert findings["ensemble"][0]["msre"]["2"] < findings["reference"]["msre"]["2"]


def check_reference_masses(findings):
    """The reference is the start of the fit of any seed."""
    point = findings["mass"][0]
    start = sg.fit(sg.majorana_chain(8, point["central_charge"]).split()[0], "scalar", seed=3, steps=0).model
    assert point["reference"] == pytest.approx(compute_masses(start), rel=1e-6)


def check_claims_follow_the_numbers(findings):
    findings = copy.deepcopy(findings)
    [fit], [free_fit], ising = findings["ensemble"], findings["free_tripartite"], findings["exponents"][1]
    for decay in fit["decays"]:
        decay |= {"verdict": "local", "rate": 0.8, "quality": 0.99}
    for point in findings["mass"]:
        point["reference"]["bare"] = 0.9 * point["static"]
        point["fits"][0]["bare"] = 1.1 * point["static"]
    free_fit["tripartite"], findings["reference"]["tripartite"] = (
        {"value": -1e-3, "error": 1e-4},
        {"value": 0, "error": 1},
    )
    ising["fits"][0]["value"] = 0.27
    names = "throughout the bulk", "same on every ring", "bare mass", "can be negative", "Ising"
    assert all(get_claim_verdict(findings, words) for words in names)
    for decay in findings["reference"]["decays"]:
        decay["verdict"] = "local"
    fit["decays"][0]["rate"] = 0.3
    findings["mass"][0]["fits"][0]["bare"] *= 0.9
    free_fit["tripartite"]["error"] = 1e-3
    ising["fits"][0]["value"] = 1.0
    assert not any(get_claim_verdict(findings, words) for words in names)


def test_study(study):
    """One test, so that the study runs in one worker only."""
    output_directory, findings = study
    check_saved_models(output_directory, findings)
    check_reference_masses(findings)
    check_claims_follow_the_numbers(findings)
    for figure in plot_findings(findings).values():
        FigureCanvasAgg(figure).draw()
    with pytest.raises(ValueError, match="different run"):
        run_findings(output_directory, **OPTIONS | {"steps": 31})
