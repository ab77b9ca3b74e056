"""The reports stand alone and say what their numbers show, and the full reproduction meets its targets."""

import base64
import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial, partialmethod
from unittest.mock import Mock
from xml.etree.ElementTree import parse

import numpy as np
import pytest
from matplotlib.image import imread

import statgrav as sg
from statgrav.cli.main import main
from statgrav.data.fermion_examples import build_hopping_covariance
from statgrav.experiments import findings
from statgrav.experiments.claims import evaluate_claims

# On one, two and three intervals: about twice the errors that the README and docs/results.md give.
MAX_FLUCTUATING_MSRE = [2e-5, 1.1e-4, 7e-3]
MAX_PHONE_IMAGE_WIDTH = 500  # pixels; scaled to a screen of 390, labels of 10 pt are then 10 px high
METRIC_FIGURES = {"metric", "metric_profile"}
BULK_FIGURES = METRIC_FIGURES | {"geometry", "locality", "correlation", "spectrum", "action"}


def read_report(directory):
    """The text of the report in `directory`, and the names of its figures, once it proves self-contained."""
    document = parse(directory / "report.html").getroot()
    assert not [tag for tag in document.iter() if tag.tag in ("script", "link") or "href" in tag.attrib]
    sources = [image.get("src").removeprefix("data:image/png;base64,") for image in document.iter("img")]
    figures = {path.stem: path.read_bytes() for path in directory.glob("figures/*.png")}
    assert sorted(map(base64.b64decode, sources)) == sorted(figures.values())
    for picture in document.iter("picture"):
        first = picture[0].get("srcset") or picture[0].get("src")  # the image that a phone displays
        assert imread(io.BytesIO(base64.b64decode(first.partition(",")[2]))).shape[1] <= MAX_PHONE_IMAGE_WIDTH
    text = " ".join("".join(document.find("body").itertext()).split())
    assert not {"nan", "inf"} & set(text.lower().replace(",", " ").split())
    return text, set(figures)


def test_reproduce_meets_its_targets(tmp_path, capfd):
    assert (main(["reproduce", "--out", str(tmp_path)]), capfd.readouterr().err) == (0, "")
    numbers = json.loads((tmp_path / "numbers.json").read_text())
    assert (numbers["cells"], numbers["central_charge"]) == (16, 8) and numbers["samples"] >= 500_000
    one, two, fluctuating = (
        np.array([*numbers["models"][name]["msre"].values()])
        for name in ("static-one", "static-two", "fluctuating")
    )
    assert one[0] <= 1e-5 and (one[1:] > 1e-2).all()
    assert (fluctuating <= MAX_FLUCTUATING_MSRE).all(), fluctuating
    assert fluctuating[2] < min(one[2], two[2])

    train, test = sg.majorana_chain(16, 8).split()
    assert sg.load(tmp_path / "models/fluctuating.npz").settings["data"] == train.digest()
    assert sg.load(tmp_path / "models/static-two.npz").score(test) == pytest.approx({2: two[1], 3: two[2]})
    text, figures = read_report(tmp_path)
    assert figures == BULK_FIGURES | {"prediction", "information", "training"}
    assert all(f"Fig. {number}." in text for number in range(5, 10))
    assert text.index("The metric.") < text.index("mean field") and "entanglement links" in text
    assert numbers["metric"]["central_charge"]["value"] == pytest.approx(8, rel=0.05)
    assert "several intervals better than a static one" in text


def test_full_adds_the_claims(tmp_path, monkeypatch):
    monkeypatch.setattr(sg.Model, "score", partialmethod(sg.Model.score, samples=1024))
    with ThreadPoolExecutor(1) as pool:
        run = Mock(
            wraps=partial(findings.run_findings, seeds=1, charges=(8,), size_factors=(1,), executor=pool)
        )
        monkeypatch.setattr(findings, "run_findings", run)
        small = ["--cells", "8", "--steps", "0", "--samples", "1024"]
        assert main(["reproduce", "--full", *small, "--out", str(tmp_path)]) == 0
    assert run.call_args.kwargs == {"cells": 8, "steps": 0, "samples": 1024}
    text, figures = read_report(tmp_path)
    assert figures > {"seeds", "mass", "losses"}
    rows = evaluate_claims(json.loads((tmp_path / "numbers.json").read_text())["findings"])
    assert all(row["claim"] in text and row["reference"] in text for row in rows)
    assert f"{sum(row['holds'] for row in rows)} of these {len(rows)} claims hold" in text


def test_metric_reports_each_file(tmp_path):
    chains = {
        "$c^$ <1>.csv": sg.majorana_chain(24, 1, renyi_index=1, max_regions=1),
        "thermal.csv": sg.from_covariance(
            build_hopping_covariance(np.ones(20), temperature=1), max_regions=1
        ),
    }
    files = [str(data.to_csv(tmp_path / name)) for name, data in chains.items()]
    assert main(["metric", *files, "--out", str(tmp_path)]) == 0
    vacuum, thermal = json.loads((tmp_path / "numbers.json").read_text())["metrics"]
    assert vacuum["central_charge"]["value"] == pytest.approx(1, rel=0.05) and vacuum["horizon_area"] is None
    assert thermal["horizon_area"]["value"] == pytest.approx(chains["thermal.csv"].entropy("0-19"), rel=0.05)
    text, figures = read_report(tmp_path)
    assert figures == METRIC_FIGURES and all(name in text for name in chains) and "different Rényi" in text
    assert main(["metric", files[0], "--out", str(tmp_path)]) == 1, "another run needs --overwrite"


def test_a_few_regions_under_an_awkward_name(tmp_path, capsys):
    file = tmp_path / "<i>$a^$ & 'é'.csv"
    file.write_text("region,renyi2\n0,0.5\n0-1,0.6\n0 3,0.9\n")
    assert (
        main(["fit", str(file), "--sites", "6", "--static", "--bulk", "ising", "--out", str(tmp_path)]) == 0
    )
    assert "every region was trained on" in capsys.readouterr().out
    text, figures = read_report(tmp_path)
    assert f"The geometry of {file.name}" in text and "nothing here tests a prediction" in text
    assert "The data are too few to test the model" in text
    assert figures == METRIC_FIGURES | {"prediction", "geometry", "training"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode file names")
def test_a_file_name_that_is_not_utf8_gets_its_report(tmp_path):
    file = sg.majorana_chain(6, 1).to_csv(tmp_path / os.fsdecode(b"caf\xe9.csv"))
    assert (
        main(["fit", str(file), "--static", "--bulk", "ising", "--steps", "5", "--out", str(tmp_path)]) == 0
    )
    assert r"The geometry of caf\xe9.csv" in read_report(tmp_path)[0]


def test_noisy_data_with_signed_purities(tmp_path):
    exact = sg.majorana_chain(cells=6, central_charge=2)
    purities = np.random.default_rng(0).normal(exact.purities, 0.03)
    purities[-2:] = 0, -0.01
    data = sg.from_table(exact.regions, sites=6, purities=purities, errors=0.03, pure=False, symmetry="none")
    file = data.to_csv(tmp_path / "noisy.csv")
    assert (
        main(["fit", str(file), "--steps", "40", "--samples", "16", "--rings", "2", "--out", str(tmp_path)])
        == 0
    )
    text, figures = read_report(tmp_path)
    assert "the noise of the data alone" in text and "with a horizon" in text
    assert figures == BULK_FIGURES | {"prediction", "training"}
