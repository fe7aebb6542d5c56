import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvcpipe.errors import InputError
from mvcpipe.io import limits
from mvcpipe.io.formats import delimited
from mvcpipe.io.read import read_views

VALUES = np.random.default_rng(0).normal(size=(30, 3)).round(4)
IDS = [f"s{i}" for i in range(30)]
FRAME = pd.DataFrame(VALUES, pd.Index(IDS, name="id"), ["a", "b", "c"])
REFERENCE_CSV, HEADERLESS_CSV = FRAME.to_csv(), FRAME.to_csv(index=False, header=False)

VARIANTS_WITH_IDS = {
    "clean": REFERENCE_CSV,
    "semicolons": FRAME.to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "tabs": FRAME.to_csv(sep="\t"),
    "spaces": FRAME.to_csv(sep=" "),
    "padded": REFERENCE_CSV.replace(",", ", "),
    "byte-order mark": "\ufeff" + REFERENCE_CSV,
    "crlf": REFERENCE_CSV.replace("\n", "\r\n"),
    "blank rows": "\n" + REFERENCE_CSV.replace("\ns5,", "\n\n,,,\ns5,") + "\n\n",
    "title": "Samples of 2024, as measured\n\n" + REFERENCE_CSV,
    "title of header's width but one": "Samples, 2024, final\n" + REFERENCE_CSV,
    "padded title": "My samples,,,\n,,,\n" + REFERENCE_CSV,
    "headings in groups": ",Values,,\n" + REFERENCE_CSV,
    "comments": "# made by hand\n" + REFERENCE_CSV + "# end\n",
    "no header": FRAME.to_csv(header=False),
    "title and no header": "My samples\n" + FRAME.to_csv(header=False),
    "R's write.table": FRAME.to_csv(index_label=False, quoting=2),
    "R's write.csv": FRAME.to_csv(index_label="", quoting=2),
    "row numbers first": FRAME.reset_index().to_csv(),
    "IDs last": FRAME.assign(sample_id=IDS).to_csv(index=False),
    "trailing separator": REFERENCE_CSV.replace("\n", ",\n"),
    "empty first column": "," + REFERENCE_CSV.replace("\n", "\n,")[:-1],
    "line break in a heading": REFERENCE_CSV.replace(",a,", ',"a\n(mm)",'),
    "numbers as headings": FRAME.set_axis([400, 410.5, 420], axis=1).to_csv(),
    "text column": FRAME.assign(site="north, upper").to_csv(),
    "total row": REFERENCE_CSV + "Total,1,2,3\n",
    "no last line break": REFERENCE_CSV[:-1],
}
VARIANTS_WITHOUT_IDS = {
    "bare": HEADERLESS_CSV,
    "header": FRAME.to_csv(index=False),
    "header of numbers": pd.DataFrame(VALUES).to_csv(index=False),
    "semicolons": FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
    "aligned by spaces": FRAME.to_string(index=False, header=False),
    "title": "My samples\n" + HEADERLESS_CSV,
    "commented header": "# a,b,c\n" + HEADERLESS_CSV,
    "blank rows": HEADERLESS_CSV.replace("\n", "\n,,\n\n", 2),
}


@pytest.fixture
def read_text(tmp_path):
    def write_and_read_file(content, name="view.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_views(path, **options)

    return write_and_read_file


@pytest.mark.parametrize("variant", VARIANTS_WITH_IDS)
def test_dialect_with_ids_gives_reference_values(read_text, variant):
    data = read_text(VARIANTS_WITH_IDS[variant])
    np.testing.assert_array_equal(data.views[0], VALUES)
    assert data.samples == IDS


@pytest.mark.parametrize("variant", VARIANTS_WITHOUT_IDS)
def test_dialect_without_ids_gives_reference_values(read_text, variant):
    data = read_text(VARIANTS_WITHOUT_IDS[variant])
    np.testing.assert_array_equal(data.views[0], VALUES)
    assert data.samples is None


def test_gzip_file_is_decompressed(read_text):
    data = read_text(gzip.compress(REFERENCE_CSV.encode()), "rna.csv.gz")
    np.testing.assert_array_equal(data.views[0], VALUES)
    assert (data.names, data.features) == (["rna"], [["a", "b", "c"]])


def test_first_row_of_counts_is_not_a_header(read_text):
    counts = np.vstack([[0, 1, 2], np.random.default_rng(0).integers(9, size=(29, 3))])
    data = read_text(pd.DataFrame(counts).to_csv(index=False, header=False))
    np.testing.assert_array_equal(data.views[0], counts)


def test_single_column_is_a_view(read_text):
    np.testing.assert_array_equal(read_text(FRAME.a.to_csv(index=False)).views[0], VALUES[:, :1])
    np.testing.assert_array_equal(read_text(FRAME.a.to_csv()).views[0], VALUES[:, :1])


def test_booleans_are_parsed_as_numbers(read_text):
    data = read_text("id,a,b\nx,TRUE,1.5\ny,FALSE,2.5\nz,NA,3.5\n")
    np.testing.assert_array_equal(data.views[0][:, 0], [1, 0, np.nan])


@pytest.mark.parametrize("header", [True, False])
def test_ids_keep_leading_zeros(read_text, header):
    ids = [f"{7 * i:03}" for i in range(1, 31)]
    data = read_text(FRAME.set_axis(pd.Index(ids, name="code")).to_csv(header=header))
    assert data.samples == ids
    assert data.views[0].shape == (30, 3)


@given(st.lists(st.text("aNA0=+<>,;\"' é#", min_size=1).map(str.strip).filter(bool), min_size=3, unique=True))
def test_arbitrary_ids_round_trip(ids):
    frame = pd.DataFrame(
        np.arange(2.0 * len(ids)).reshape(-1, 2) / 4, pd.Index(ids, name="sample"), ["a", "b"]
    )
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(path := Path(directory, "view.csv"))
        data = read_views(path)
    assert data.samples == ids
    np.testing.assert_array_equal(data.views[0], frame)


def test_missing_values_are_counted_in_notes(read_text):
    data = read_text(REFERENCE_CSV.replace(str(VALUES[3, 0]), "").replace(str(VALUES[4, 2]), "NA"))
    assert np.argwhere(np.isnan(data.views[0])).tolist() == [[3, 0], [4, 2]]
    assert "2 missing value(s) will be imputed" in " ".join(data.notes)


@pytest.mark.parametrize("row_index", [0, 25])
@pytest.mark.parametrize(("token", "message"), [("inf", "infinite"), ("high", "'high' is not a number")])
def test_invalid_token_error_names_row_and_column(read_text, row_index, token, message):
    with pytest.raises(InputError, match=rf"view.csv, row {row_index + 2}, column 3 \(b\).*{message}"):
        read_text(REFERENCE_CSV.replace(str(VALUES[row_index, 1]), token))


def test_batches_are_concatenated_and_keep_line_numbers(read_text, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_TOKEN_COUNT", 1)
    values = np.arange(1800).reshape(600, 3) / 2
    content = pd.DataFrame(values, columns=list("abc")).to_csv(index=False)
    np.testing.assert_array_equal(read_text(content).views[0], values)
    with pytest.raises(InputError, match="row 602, column 2"):
        read_text(content + "1,x,3\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (REFERENCE_CSV[: REFERENCE_CSV.rindex(",")], "line 31: 3 fields, but other rows have 4"),
        (REFERENCE_CSV.replace("\ns9,", "\ns9,1,"), "line 11: 5 fields"),
        (REFERENCE_CSV.replace("\ns9,", "\n,"), "no ID"),
        (FRAME.assign(b="1 200").to_csv(), "'1 200' is not a number"),
        (FRAME.assign(b="5%").to_csv(), "'5%' is not a number"),
        (FRAME.assign(a=1, b="1,200", c=2).to_csv(sep="\t"), "decimal or a thousands"),
        ("", "empty"),
        ("id,a,b\n", "no rows"),
        (REFERENCE_CSV.encode("utf-32"), "UTF-8"),
    ],
    ids=lambda value: value[:20] if len(value) < 50 else "",
)
def test_malformed_file_error_names_file_and_cause(read_text, content, message):
    with pytest.raises(InputError, match=f"view.csv.*{message}"):
        read_text(content)


def test_line_over_length_limit_is_rejected(read_text, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_LENGTH", 100)
    with pytest.raises(InputError, match="limit"):
        read_text("1," * 100)


@pytest.mark.parametrize(
    "column_names",
    [[400.5, 401.5, 402.5], [4000, 3996, 3992], [1990, 1995, 2010], [301.17, 88.04, 455.29], [0.5, 1, 2]],
    ids=str,
)
def test_numeric_header_is_detected(read_text, column_names):
    data = read_text(FRAME.rename_axis("oil").set_axis(column_names, axis=1).to_csv())
    np.testing.assert_array_equal(data.views[0], VALUES)


@pytest.mark.parametrize(
    "column_names", [np.arange(12) * 2.5 + 400, np.geomspace(0.1, 3, 12).round(2)], ids=["far", "near"]
)
def test_numeric_header_is_detected_without_ids(read_text, column_names):
    values = np.tile(VALUES, 4)
    np.testing.assert_array_equal(
        read_text(pd.DataFrame(values, columns=column_names).to_csv(index=False)).views[0], values
    )


@given(
    st.integers(0, 999), st.integers(2, 14), st.sampled_from(["normal", "counts", "increasing", "outlier"])
)
def test_first_data_row_is_not_a_header(seed, width, kind):
    rng = np.random.default_rng(seed)
    x = rng.poisson(9, (30, width)) if kind == "counts" else rng.normal(size=(30, width)).round(3)
    x = np.cumsum(abs(x) + 1, 1).round(3) if kind == "increasing" else x
    x[0] += 1000 * (kind == "outlier" and width > 7)
    with tempfile.TemporaryDirectory() as directory:
        pd.DataFrame(x, IDS).to_csv(path := Path(directory, "view.csv"), header=False)
        assert read_views(path).samples == IDS


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (["900", "1.200", "24.502"], [900, 1200, 24502]),
        (["1.234.567", "1.201", "5"], [1234567, 1201, 5]),
        (["1.201,5", "3,25", "7"], [1201.5, 3.25, 7]),
        (["0.125", "1.200", "3"], [0.125, 1.2, 3]),
        (["1.5", "1.201", "3"], [1.5, 1.201, 3]),
        (["900", "1.201", "24.502"], None),
    ],
    ids=str,
)
def test_dot_thousands_separator_is_detected_or_rejected(read_text, tokens, expected):
    content = "id;income;rooms\n" + "".join(f"p{i};{token};2\n" for i, token in enumerate(tokens))
    if expected:
        assert read_text(content).views[0][:, 0].tolist() == expected
        return
    with pytest.raises(InputError, match=r"dot in '1\.201' may be a decimal or a thousands"):
        read_text(content)


@pytest.mark.parametrize("token", ["[Not Available]", "#DIV/0!", "--", "unknown"])
def test_missing_value_tokens_become_nan(read_text, token):
    assert np.argwhere(
        np.isnan(read_text(REFERENCE_CSV.replace(str(VALUES[3, 0]), token)).views[0])
    ).tolist() == [[3, 0]]
