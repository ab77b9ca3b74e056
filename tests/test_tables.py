"""Tables as scripts, data frames and spreadsheets write them: each is read correctly or rejected by name."""

import csv
import io
import math
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statgrav as sg
from statgrav.data.dataset import EntropyData, format_csv
from statgrav.data.regions import Chain, parse_region
from statgrav.data.symmetry import Symmetry
from statgrav.utils.errors import AmbiguousInputError, StatgravError

EXACT = sg.majorana_chain(cells=6, central_charge=1)
REGIONS = [(1,), (1, 2), (1, 2, 3), (1, 3), (1, 4), (1, 2, 4), (1, 3, 5)]
RANGES = ["1", "1-2", "1-3", "1 3", "4 1", "1-2 4", "1 3 5"]
ENTROPIES = EXACT.entropy(REGIONS)
ERRORS = np.arange(2, 9) / 1000


def format_rows(template, count=None):
    """Format a row of `template` for each of the first `count` regions."""
    rows = []
    for row, region in enumerate(REGIONS[:count]):
        entropy, error = float(ENTROPIES[row]), float(ERRORS[row])
        fields = {
            "row": row,
            "text": RANGES[row],
            "list": list(region),
            "tuple": region[::-1],
            "numpy": tuple(np.array(region)),
            "from_one": [site + 1 for site in region],
            "size": len(region),
            "stop": len(region) + 1,
            "s": entropy,
            "comma": str(entropy).replace(".", ","),
            "bits": entropy / math.log(2),
            "other": 1.3 * entropy,
            "p": math.exp(-entropy),
            "error": error,
            "error_bits": error / math.log(2),
            "error_digits": round(error * 1e12),
            "relative": error / entropy,
            "percent": 100 * error / entropy,
            "p_error": error * math.exp(-entropy),
        }
        rows.append(template.format(**fields) + "\n")
    return "".join(rows)


def format_table(header, template, count=None):
    return f"{header}\n{format_rows(template, count)}"


CLEAN = format_table("region,renyi2", "{text},{s}")


@pytest.fixture
def read_text(tmp_path):
    def read(text, sites=6, **keywords):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return sg.read_csv(path, sites, **keywords)

    return read


EXACT_TABLES = {
    "clean": (CLEAN, {}),
    "entropy with its index": (CLEAN.replace("renyi2", "entropy"), {"renyi_index": 2}),
    "spreadsheet": (
        format_table("\ufeffRényi entropies, run 4;\n;\nRegion; Entropy ", "{text};{comma}\n;").replace(
            "\n", "\r\n"
        ),
        {"renyi_index": 2},
    ),
    "data frame": (format_table(",region,purity", '{row},"{tuple}",{p:.12e}'), {}),
    "data frame saved twice": (format_table(",Unnamed: 0,region,S2", "{row},{row},{text},{s}"), {}),
    "NumPy scalars": (format_table("region,renyi2", '"{numpy}",np.float64({s})'), {}),
    "complex trace": (format_table("region,purity", "{text},({p}+1e-18j)"), {}),
    "bits from one": (format_table("region\tS2", "{from_one}\t{bits}"), {"units": "bits", "first_site": 1}),
    "units in the title": (format_table("region,S2 [bits]", "{text},{bits}"), {}),
    "divided by ln 2": (format_table("region,S2/ln(2)", "{text},{bits}"), {}),
    "units in a column": (format_table("region,S2,unit", "{text},{bits},bits"), {}),
    "units in a comment": (format_table("# in bits\nregion,S2", "{text},{bits}"), {"units": "bits"}),
    "units kept by renaming": (format_table("region,y_bits", "{text},{bits}"), {"columns": "y_bits=renyi2"}),
    "unquoted commas": (format_table("region, renyi2", "{list}, {s}"), {}),
    "value first": (format_table("# renyi2,region", "{s},{list}"), {}),
    "quoted decimal commas": (format_table("region,renyi2", '{text},"{comma}"'), {}),
    "other entropies": (format_table("von_neumann,entropy,region,renyi2,note", "9,9,{text},{s},ok"), {}),
    "two entropies": (format_table("region,entropy,2nd Renyi entropy", "{text},{other},{s}"), {}),
    "entropy beside purity": (format_table("region,entropy,purity", "{text},{other},{p}"), {}),
    "another entropy's error": (format_table("region,S1,S2,dS1", "{text},{other},{s},0.1"), {}),
    "redundant columns": (format_table("region,size,L,t,alpha,S2", "{text},{size},6,0.5,2,{s}"), {}),
    "ignored by keyword": (format_table("region,S2,x", "{text},{s},{other}"), {"columns": {"x": "ignore"}}),
    "unknown titles": (format_table("where;what", "{text};{comma}"), {"columns": "where=region,what=renyi2"}),
    "no header": (format_rows("{text},{s}"), {"columns": ["region", "renyi2"]}),
    "replaced header": (format_table("Run 4\nx,y", "{text},{s}"), {"columns": "region,renyi2"}),
    "index of each row": (
        format_table("region,alpha,renyi", "{text},1,{other}\n{text},2,{s}"),
        {"renyi_index": 2},
    ),
    "comments and duplicates": (CLEAN + f"# resumed\n\n2 1,{ENTROPIES[1]}\n", {}),
    "appended runs": (format_table("region,renyi2", "{text},{s}", 3) + "\ufeff" + CLEAN, {}),
    "empty and whole": (CLEAN + "[],0\n0-5,1e-15\n", {}),
    "carriage returns": (CLEAN.replace("\n", "\r"), {}),
    "whitespace": (format_table("region S2 (bits)", "{list} {bits}"), {}),
    "aligned": (format_table("region     Renyi 2", "{text:9}  {s}"), {}),
    "Markdown": (format_table("| region | S2 |\n|---|---|", "| {text} | {s} |"), {}),
    "code fence": (f"```csv\n{CLEAN}```\n", {}),
    "multi-line note": (format_table("region,S2,note", '{text},{s},"cold\nstart"'), {}),
}


@pytest.mark.parametrize("case", EXACT_TABLES)
def test_exact_tables_give_the_same_data(read_text, case):
    text, keywords = EXACT_TABLES[case]
    data = read_text(text, **keywords)
    assert (data.regions, data.errors, data.renyi_index) == (REGIONS, None, 2)
    assert_allclose(data.entropies, ENTROPIES, rtol=1e-11)


ERROR_TITLES = ["error", "dS2", "ΔS2", "δS", "σ", "S2_err", "std(S2)", "Std. Error", "±", "uncertainty"]
NOISY_TABLES = [
    *((format_table(f"region,S2,{title}", "{text},{s},{error}"), {}) for title in ERROR_TITLES),
    (format_table("region,entropy,ΔS2", "{text},{s},{error}"), {"renyi_index": 2}),
    (format_table("region,renyi2,error (%)", "{text},{s},{percent}"), {}),
    (format_table("region,renyi2,error", "{text},{s},{percent}%"), {}),
    (format_table("region,renyi2,rel_err", "{text},{s},{relative}"), {}),
    (format_table("region,renyi2,x (%)", "{text},{s},{percent}"), {"columns": {"x (%)": "error"}}),
    (format_table("region,S2 (bits),error", "{text},{bits},{error_bits}"), {}),
    (format_table("region,purity,error", "{text},{p},{p_error}"), {}),
    (format_table("region,purity,relative error", "{text},{p},{error}"), {}),
    (format_table("region,purity,dS2", "{text},{p},{error}"), {}),
    (format_table("region,S1,err,S2,err", "{text},{other},0.1,{s},{error}"), {}),
    (format_table("region,S1,S2,S2_std,S1_std", "{text},{other},{s},{error},0.1"), {}),
    (format_table("region,renyi2", "{text},{s} ± {error}"), {}),
    (format_table("region renyi2", "{list} {s} +/- {error}"), {}),
    (format_table("region,renyi2", "{text},{s:.12f}({error_digits})"), {}),
    (
        format_table("region,renyi2,error", "{text},{s:.15E},{error:.1e}")
        .replace("E", "D")
        .replace("0e-0", "0*^-"),
        {},
    ),
]


@pytest.mark.parametrize(("text", "keywords"), NOISY_TABLES, ids=lambda value: str(value)[:40])
def test_noisy_tables_give_the_same_data(read_text, text, keywords):
    data = read_text(text, **keywords)
    assert data.regions == REGIONS
    assert_allclose([data.entropies, data.entropy_errors], [ENTROPIES, ERRORS], rtol=1e-11)


@pytest.mark.parametrize(
    ("header", "template", "keywords"),
    [
        ("# start length S2", "1.000000e+00 {size:e} {s:.18e}", {}),
        ("# start length S2", "1,{size},{s}", {}),
        ("% run 4", "  1  {size}  {s}", {"columns": "start,length,renyi2"}),
        ("first,last,S2", "1,{size},{s}", {}),
        ("start,stop,S2", "1,{stop},{s}", {"columns": {"stop": "exclusive_stop"}}),
        ("start,size,sites,S2", "2,{size},6,{s}", {"first_site": 1}),
        ("sites\tS2", "2:{stop}\t{s}", {"first_site": 1}),
        ("region\tS2", "range(1, {stop})\t{s}", {}),
    ],
)
def test_intervals_are_read_in_every_form(read_text, header, template, keywords):
    data = read_text(format_table(header, template, 3), **keywords)
    assert data.regions == REGIONS[:3]
    assert_allclose(data.entropies, ENTROPIES[:3], rtol=1e-12)


@pytest.mark.parametrize("title", ["subsystem", "site", "sites", "qubits", "A"])
def test_bare_numbers_are_sites_or_lengths_by_keyword(read_text, title):
    text = format_table(f"{title},S2", "{size},{s}", 3)
    with pytest.raises(AmbiguousInputError, match="are they sites or lengths"):
        read_text(text)
    assert read_text(text, columns={title: "single_site"}).regions == [(1,), (2,), (3,)]
    assert read_text(text, columns={title: "prefix_length"}).regions == [(0,), (0, 1), (0, 1, 2)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_windows_encodings_are_decoded(read_text, encoding):
    text = format_table("région\tRényi2", "{text}\t{s} ± {error}").replace("-", "–").replace("\n", "\r\n")
    data = read_text(text.encode(encoding))
    assert data.regions == REGIONS
    assert_allclose([data.entropies, data.entropy_errors], [ENTROPIES, ERRORS], rtol=1e-12)


@pytest.mark.parametrize("missing", ["nan", "NaN", "", "inf", "#NUM!"])
def test_a_missing_entropy_beside_a_negative_purity_is_kept(read_text, missing):
    text = format_table("region,renyi2,purity,purity_error", "{text},{s:.4f},{p:.7f},{p_error}")
    data = read_text(f"{text}0 2,{missing},-0.01,0.1\n")
    assert_allclose(data.purities, [*np.exp(-ENTROPIES), -0.01], atol=1e-7)
    assert data.errors[-1] == 0.1
    assert np.isnan(data.entropies).tolist() == [False] * 7 + [True]


@pytest.mark.parametrize(
    ("header", "template", "keywords", "expected_index"),
    [
        ("region,entropy", "{text},{s}", {"renyi_index": 1}, 1),
        ("region,von Neumann entropy", "{text},{s}", {}, 1),
        ("region,S_vN,S2", "{text},{s},{other}", {"renyi_index": 1}, 1),
        ("region,entropy,purity", "{text},{s},0.5", {"renyi_index": 1}, 1),
        ("region,renyi3", "{text},{s}", {}, 3),
        ("region,alpha,renyi", "{text},3,{s}", {}, 3),
        ("region,Renyi index,S", "{text},0.5,{s}", {}, 0.5),
        ("region,Rényi entropy (n=0.5)", "{text},{s}", {}, 0.5),
    ],
)
def test_the_renyi_index_is_read(read_text, header, template, keywords, expected_index):
    data = read_text(format_table(header, template), **keywords)
    assert data.renyi_index == expected_index
    assert_allclose(data.entropies, ENTROPIES, rtol=1e-12)
    with pytest.raises(ValueError, match="Rényi index 2"):
        data.purity([1])


@pytest.mark.parametrize(
    ("header", "template", "keywords", "message"),
    [
        ("region,entropy", "{text},{s}", {}, "renyi_index=2.*renyi_index=1"),
        ("region,renyi", "{text},{s}", {}, "does not say which entropy"),
        ("region,entropy,ΔS2", "{text},{s},{error}", {}, "does not say which entropy"),
        ("region,entropy,S_vN", "{text},{s},{other}", {}, "does not say which entropy"),
        ("region,S1,S3", "{text},{other},{s}", {}, "several Rényi indices"),
        ("region,entropy,alpha", "{text},{s},3", {"renyi_index": 2}, "column 'alpha'"),
        ("region,S2,index", "{text},{s},3", {}, "column 'index'"),
        ("region,S2,err", "# errors in %\n{text},{s},{percent}", {}, "may not be standard errors"),
        ("region,S2,variance", "{text},{s},{error}", {}, "column 'variance'"),
        ("region,S2,CI", '{text},{s},"[0.1, 0.2]"', {}, "column 'CI'"),
        ("region,S2,", "{text},{s},{error}", {}, "column 'column 3'"),
        ("region,S2,base", "{text},{s},2", {}, "column 'base'"),
        ("region,S2,note", "{text},{s},in bits", {}, "column 'note'"),
        ("region,S2,note", "{text},{comma}", {}, "column 'note'"),
        ("region,S2,size", "{text},{s},{stop}", {}, "column 'size'"),
        ("region,S2,time", "{text},{s},{row}", {}, "different states"),
        ("region,S1,S2,err", "{text},{other},{s},{error}", {}, "which value"),
        ("region,S2,purity,error", "{text},{s},{p},{error}", {}, "which value"),
        ("region,S2,dS1", "{text},{s},{error}", {}, "which value"),
        ("region,S2,renyi2", "{text},{s},{s}", {}, "the same role"),
        ("region,S2,S2.1", "{text},{s},{s}", {}, "the same role"),
        ("region,S2,dS2,S2_std", "{text},{s},{error},{error}", {}, "the same role"),
        ("region,S2/L", "{text},{s}", {}, "no column is certain"),
        ("region,S2 (10^-3)", "{text},{s}", {}, "no column is certain"),
        ("region,ΔS2", "{text},{s}", {}, "no column is certain"),
        ("x,S2", "{text},{s}", {}, "no column is certain to hold the regions"),
        ("length,S2", "{size},{s}", {}, "prefix_length"),
        ("start,end,S2", "1,{size},{s}", {}, "exclusive_stop"),
    ],
)
def test_uncertain_columns_are_listed(read_text, header, template, keywords, message):
    with pytest.raises(AmbiguousInputError, match=message) as raised:
        read_text(format_table(header, template), **keywords)
    assert "The columns are " + ", ".join(map(repr, filter(None, header.split(",")))) in str(raised.value)


@pytest.mark.parametrize(
    ("comment", "name", "default"),
    [
        ("# entropies in bits", "units", "nats"),
        ("# S2 bits", "units", "nats"),
        ("# in units of ln 2", "units", "nats"),
        ("Run 4 (log base 2)", "units", "nats"),
        ("# sites are 1-based", "first_site", 0),
        ("# Heisenberg, OBC", "periodic", True),
        ("# thermal state", "pure", True),
    ],
)
def test_a_comment_against_a_default_requires_the_keyword(read_text, comment, name, default):
    for text in (f"{comment}\n{CLEAN}", f"{CLEAN}# {comment}\n"):
        with pytest.raises(AmbiguousInputError, match=rf"line \d mentions.*{name}="):
            read_text(text)
        assert_allclose(read_text(text, **{name: default}).entropies, ENTROPIES, rtol=1e-12)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("5 6,0.8", r"line 9: there is no site 6.*do the sites count from 1\?"),
        ("03-Jan,0.8", "line 9: .*a spreadsheet has turned a range"),
        ("1/3/2026,0.8", "line 9: .*a spreadsheet has turned a range"),
        ("2026-01-03 00:00:00,0.8", "line 9: .*a spreadsheet has turned a range"),
        ("#REF!,0.8", "line 9: '#REF!' is not a site"),
        ("0:2,0.8", "line 9: .*first_site=1"),
        ("2 1,0.5", "line 3 and line 9: one region has two entropies"),
        ("0 2,-0.4", "line 9: an entropy below zero.*no error to allow it"),
        ("0 2-5,0.2", "line 2 and line 9: .*pure=False"),
        ("0-5,0.2", "line 9: .*pure=False"),
        (",0.2", "line 9: the region is empty"),
        ("0 2,", "line 9: the entropy or purity is missing"),
        ("0 2,NaN", "line 9: 'NaN' is not a finite number"),
        ("0 2,1e999", "line 9: .*not a finite number"),
        ("0 2,80%", "line 9: .*percentage"),
        ("0 2,0.8(1)", "line 2: the error is missing"),
        ("0 2,800", "line 9: .*underflows"),
        ("0,2,0.8", "line 9: there are more cells"),
        ('0 2,"0.8\n0 3,0.9', "line 9: .*is a quote left open"),
        ("# renyi2,region", "line 9: this header differs"),
        ("0 0,0.8", "line 9: site 0 occurs twice"),
        ("4-1,0.8", "line 9: the range 4-1 is descending"),
        ("0-999999999999,0.8", "line 9: there is no site 999999999999"),
    ],
)
def test_an_invalid_row_is_named(read_text, row, message):
    with pytest.raises(StatgravError, match=rf"table\.csv: {message}"):
        read_text(f"{CLEAN}{row}\n")


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        (CLEAN.replace("renyi2", "S_vN"), {"renyi_index": 2}, "no column of that index"),
        (CLEAN.replace("renyi2", "purity"), {"renyi_index": 1}, "a purity has index 2"),
        (CLEAN.replace("renyi2", "renyi2 (bits)"), {"units": "nats"}, "the file says 'bits'"),
        (CLEAN, {"sites": None}, "give sites"),
        (CLEAN, {"units": "bytes"}, "units must be"),
        (CLEAN, {"renyi_index": 0}, "renyi_index must be"),
        (CLEAN, {"columns": {"S": "renyi2"}}, "'S', which is not a column"),
        (CLEAN, {"columns": {"renyi2": "value"}}, "'value' is not one"),
        (CLEAN, {"columns": ["region", "renyi2", "error"]}, "3 roles for 2 columns"),
        (CLEAN, {"columns": 2}, "columns must be"),
        ("", {}, "not a table of entropies"),
        (bytes(range(256)) * 4, {}, "not a table of entropies"),
        ("region,renyi2\n", {}, "no data"),
        ("0 1 0.69\n0 2 0.84\n", {}, "no header.*columns='start,length,renyi2'"),
        ("Jan-03,0.69\n0,0.84\n", {"columns": "region,renyi2"}, "line 1: .*date"),
        ("0,0.69\nregion,renyi2\n0-1,0.84\n", {}, "line 1: .*above the header"),
        ("region S2 err\n0 0.69 0.1\n1 0.1\n", {}, "line 3: there are fewer cells"),
        ("region,alpha,renyi\n0,3,0.6\n", {"renyi_index": 2}, "column 'alpha' has the Rényi indices 3"),
        ("region,alpha,renyi\n0,3,0.6\n0,2,0.7\n", {}, "column 'alpha' has the Rényi indices 2, 3"),
        ("region,S2,units\n0,1,bits\n1,1,nats\n", {}, "both nats and bits"),
        ("region,S2,units\n0,1,dits\n", {}, "must say nats or bits"),
        ("start,length,S2\n0,1.5,0.6\n", {}, "line 2: 'length' must be an integer"),
        ("start,length,S2\n6,1,0.6\n", {}, r"line 2: .*count from 1\?"),
        ("start,length,S2\n5,2,0.6\n", {"periodic": False}, "line 2: .*past the last site"),
        ("first,last,S2\n5,0,0.6\n", {}, "line 2: the interval ends before it starts"),
        ("region,renyi2\n0,0.5\n", {"first_site": 1}, r"count from 0\?"),
        ("region,renyi2,purity\n0,1.000,0.500\n", {}, "line 2: the entropy and the purity disagree"),
        ("region,S2,dS2,purity_error\n0,1,0.100,0.100\n", {}, "line 2: the errors .* disagree"),
        ("region,renyi2,error\n0,0.5(1),0.1\n", {}, "line 2: there is an inline error"),
        ("region,renyi2,error\n0,0.5,0.1\n1,0.5,\n", {}, "line 3: the error is missing"),
        ("region,renyi2,error\n0,0.5,nan\n", {}, "line 2: the error is missing"),
        ("region,renyi2,error\n0,0.5,-0.1\n", {}, "line 2: an error must be"),
        ("region,renyi2,error\n0,-0.4,0.01\n", {}, "line 2: an entropy below zero"),
        ("region,renyi2\n0,0.5\n1,0.6\n", {"symmetry": "full"}, "contradict"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_invalid_table_is_rejected(read_text, text, keywords, message):
    with pytest.raises(StatgravError, match=message):
        read_text(text, **keywords)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        sg.read_csv(tmp_path / "absent.csv", 6)


def test_errors_are_in_the_units_of_their_values(read_text):
    from_file = read_text("region,renyi2,error\n0,2,0.1\n1,-0.05,0.1\n", units="bits")
    assert_allclose(from_file.errors[0], 0.25 * 0.1 * math.log(2), rtol=1e-12)
    assert from_file.purity([1]) > 1
    assert read_text("region,purity,error\n0,0.25,0.1\n").errors.tolist() == [0.1]
    from_lists = sg.from_table([[0], [1]], [2, -0.05], 6, errors=0.1, units="bits")
    assert_allclose(
        [from_lists.purities, from_lists.errors], [from_file.purities, from_file.errors], rtol=1e-12
    )


def test_the_summary_says_how_the_table_was_read(read_text):
    text = format_table("sites,S1,S2 (bits),err %,S1_err", "{from_one},1,{bits},{percent},0.1")
    data = read_text(text, first_site=1)
    expected = {
        "entropy": "Rényi index 2, in nats",
        "columns": "'sites' as region, 'S2 (bits)' as entropy, 'err %' as relative entropy error; "
        "not read: 'S1', 'S1_err'",
        "input units": "bits",
        "site order": "numbered from 1 in the input",
    }
    for derived in (data, data.select(1), *data.split(), pickle.loads(pickle.dumps(data))):
        assert expected.items() <= derived.summary().items()
    assert data.with_provenance({"columns": "other"}).digest() == data.digest()


def build_measured_data(renyi_index=2):
    """Build estimates as a few shots give them, some far outside (0, 1]."""
    chain = Chain(3, periodic=False, pure=False)
    masks, errors = chain.masks(["0", "1", "0-1", "0 2", "0-2"]), [0.1, 0, 0.3, 0.25, 1 / 3]
    return EntropyData(chain, Symmetry(4, 4), masks, [0.6, -4, 0, 5, 1], errors, renyi_index=renyi_index)


DATA_SETS = {
    "exact": sg.majorana_chain(10, 8),
    "held out": sg.majorana_chain(10, 8).split()[1].take([0, 5]),
    "thermal": sg.from_covariance(np.diag([0.5, 0.2, 0.5, 0.2])),
    "product": sg.from_covariance(np.diag([1, 0, 0]), periodic=False),
    "measured": build_measured_data(),
    "von Neumann": sg.from_table(REGIONS, ENTROPIES, 6, renyi_index=1, errors=ERRORS),
    "fractional index": build_measured_data(renyi_index=1 / 3),
}


@pytest.mark.parametrize("case", DATA_SETS)
def test_written_data_round_trip(tmp_path, case):
    data = DATA_SETS[case]
    assert sg.read_csv(data.to_csv(tmp_path / "data.csv")).digest() == data.digest()
    assert not re.search(r"nan|inf|-0\.0\b", format_csv(data))


@pytest.mark.parametrize("case", ["exact", "von Neumann"])
def test_a_data_frame_round_trips(read_text, case):
    data = DATA_SETS[case]
    frame = pd.DataFrame(data.to_dict())
    assert_allclose(frame[f"renyi{data.renyi_index}"], data.entropy(frame["region"]), rtol=1e-14)
    assert read_text(frame.to_csv(), data.sites, symmetry=data.symmetry).digest() == data.digest()


def test_stored_tables_keep_their_values_and_digests():
    fixtures = Path(__file__).with_name("fixtures")
    first = sg.read_csv(fixtures / "format-1" / "table.csv")
    assert first.digest() == "0c9435fb64553e7264a4b07cf43f0277ef1599482302e8b421ddb7a78541ac2a"
    assert format_csv(first) == (fixtures / "format-1" / "table.csv").read_text()
    second = sg.read_csv(fixtures / "table-format-2" / "table.csv")
    assert (second.renyi_index, second.chain) == (1, Chain(6, periodic=False))
    assert_allclose(
        [second.entropies, second.entropy_errors], [[0.6, 0.7, 1.1], [0.01, 0.02, 0.03]], rtol=1e-14
    )
    assert second.digest() == "d5110a850f418764018be72a60fdb672f2b1c97b7c5211ca4b1cb3bc1c0ae4b3"


def test_the_digest_depends_on_the_renyi_index():
    assert len({build_measured_data(index).digest() for index in (1, 1.0, 2, 2.0, 3)}) == 3


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        EXACT.to_csv(pipe)
        assert reader.read() == format_csv(EXACT)
    assert pipe.is_fifo()


def simulate_spreadsheet(text, delimiter):
    """Save `text` as a spreadsheet does: padded rows, and ten digits, or three in scientific notation."""

    def format_cell(cell):
        try:
            number = f"{float(cell):.2E}" if "e" in cell else f"{float(cell):.10g}"
        except ValueError:
            assert not re.match(r"[-+=@(\d]", cell), "a spreadsheet would not keep this as text"
            return cell
        return number.replace(".", ",") if delimiter == ";" else number

    table, output = list(csv.reader(text.splitlines())), io.StringIO()
    padded = ([*map(format_cell, row), *[""] * (len(table[1]) - len(row))] for row in table)
    quoting = csv.QUOTE_ALL if delimiter == "\t" else csv.QUOTE_MINIMAL
    csv.writer(output, delimiter=delimiter, quoting=quoting).writerows(padded)
    return "\ufeff" + output.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("case", DATA_SETS)
def test_written_data_survive_a_spreadsheet(read_text, case, delimiter):
    data = DATA_SETS[case]
    restored = read_text(simulate_spreadsheet(format_csv(data), delimiter), sites=None)
    assert (restored.chain, restored.symmetry, restored.regions) == (data.chain, data.symmetry, data.regions)
    assert restored.renyi_index == data.renyi_index
    assert_allclose(restored.purities, data.purities, rtol=1e-8)
    if data.errors is not None:
        assert_allclose(restored.errors, data.errors, rtol=1e-8)


@pytest.mark.parametrize(
    "keywords",
    [
        {"sites": 8},
        {"periodic": False},
        {"pure": False},
        {"units": "bits"},
        {"first_site": 1},
        {"renyi_index": 1},
    ],
)
def test_keywords_may_not_contradict_the_metadata(read_text, keywords):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))}=.*but the file says"):
        read_text(format_csv(EXACT), **keywords)


def test_a_stored_symmetry_may_only_be_lowered(read_text):
    lowered = read_text(format_csv(EXACT), symmetry="none", periodic=True)
    assert lowered.symmetry.order == 1
    with pytest.raises(ValueError, match="but the file says none"):
        read_text(format_csv(lowered), symmetry="full")


@pytest.mark.parametrize(
    ("old", "new"),
    [("table 1", "table 2"), ("table 1", "table 3"), (" pure=True", ""), ("shift=1", "shift=x")],
)
def test_damaged_or_newer_metadata_are_rejected(read_text, old, new):
    with pytest.raises(ValueError, match=r"damaged.*newer"):
        read_text(format_csv(EXACT).replace(old, new))


def test_a_title_is_escaped_in_html(read_text):
    html = read_text(format_table("region,renyi2,<script>", "{text},{s},ok"))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


@pytest.mark.parametrize(
    "text",
    [
        "-0",
        "4 -0",
        "..0",
        "01-04",
        "0011",
        "1.0",
        "[1.5]",
        "1:2:5",
        "[(0, 3), (5, 7)]",
        "[1",
        "1_0",
        "٣",
        "9" * 5000,
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_ambiguous_text_is_not_a_region(text):
    with pytest.raises(ValueError, match=r"not a site|is a date") as raised:
        parse_region(text, 100)
    assert len(str(raised.value)) < 200


def test_printed_numpy_integers_are_not_concatenated():
    assert parse_region("np.int64(5)7", 100) == (5, 7)
