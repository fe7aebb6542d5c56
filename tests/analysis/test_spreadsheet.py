import csv
import io

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mvcpipe.evaluation import spreadsheet


def write_and_parse(*chunks):
    spreadsheet.write_csv(file := io.StringIO(newline=""), chunks)
    file.seek(0)
    return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "=1", "\tx"])
def test_formulas_are_escaped(text):
    assert write_and_parse({text: [text]}) == [["'" + text]] * 2


@given(st.from_regex(r"[\w<'\"%][ -~\n\r]*", fullmatch=True))
@example("007")
@example("-5")
@example("a\r=1")
def test_non_formula_text_is_unchanged(text):
    assert write_and_parse({"sample": [text], "cluster": np.array([0])})[1] == [text, "0"]


def test_chunks_are_concatenated_under_one_header(monkeypatch):
    monkeypatch.setattr(spreadsheet, "BLOCK_SIZE", 2)
    chunk = {"n": np.arange(3), "x": np.array([0.5, np.nan, 1e-30])}
    assert write_and_parse(chunk, chunk) == [["n", "x"], *[["0", "0.5"], ["1", ""], ["2", "1e-30"]] * 2]
