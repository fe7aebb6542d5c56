"""Indexes, vector columns, encodings, merged cells and other metadata that formats provide."""

import gzip
import json
import struct
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy import io

from mvcpipe import read_views
from mvcpipe.errors import InputError
from mvcpipe.io.formats.merged_cells import read_merged_ranges
from mvcpipe.io.table import Column

X = np.random.default_rng(0).normal(size=(24, 20)).round(3)
IDS = [f"s{i}" for i in range(24)]
FRAME = pd.DataFrame(X[:, :4], pd.Index(IDS, name="id"), list("abcd"))


@pytest.mark.parametrize("index_name", ["patient_id", None])
def test_range_index_gives_the_ids(tmp_path, assert_views_equal, index_name):
    frame = FRAME.set_axis(pd.RangeIndex(1001, 1025, name=index_name))
    frame[["a", "b"]].to_parquet(tmp_path / "a.parquet")
    frame[["c", "d"]][::-1].to_parquet(tmp_path / "b.parquet")
    data = read_views([tmp_path / "a.parquet", tmp_path / "b.parquet"])
    assert_views_equal(data, X[:, :2], X[:, 2:4])
    assert data.samples[0] == "1001"


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize(
    "format_vector",
    [
        lambda row: str(row.tolist()),
        lambda row: str(list(row)),
        str,
        repr,
        lambda row: " ".join(map(str, row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
    ],
)
def test_text_column_of_vectors_is_a_view(tmp_path, assert_views_equal, separator, format_vector):
    frame = pd.DataFrame({"doc": IDS, "embedding": list(map(format_vector, X))})
    frame.to_csv(path := tmp_path / "a.csv", sep=separator, index=False)
    assert_views_equal(data := read_views(path), X)
    assert data.samples == IDS


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv", "xlsx"])
def test_vector_column_is_joined_by_id_beside_other_columns(tmp_path, assert_views_equal, suffix):
    frame = FRAME[["a", "b"]].assign(text="two words, quoted", embedding=X.tolist()).reset_index()
    frame["tokens"] = [list(range(3 + i % 7)) for i in range(24)]
    path = tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    FRAME[["c", "d"]][::-1].to_csv(tmp_path / "b.csv")
    data = read_views([tmp_path / "b.csv", path])
    assert_views_equal(data, X[::-1, 2:4], X[::-1, :2], X[::-1])
    assert list(data.annotations) == ["text", "tokens"]
    assert_views_equal(read_views(path, drop="embedding"), X[:, :2])


@pytest.mark.parametrize(
    ("text", "message"), [("[1.5, 2.5]", "row 6 is not a vector"), ("[1 2 ... 3 4]", "abbreviated")]
)
def test_incomplete_vector_is_rejected(tmp_path, assert_views_equal, text, message):
    frame = FRAME.assign(embedding=[text if i == 5 else str(row) for i, row in enumerate(X.tolist())])
    frame.to_csv(path := tmp_path / "a.csv")
    with pytest.raises(InputError, match=f"{message}.*--drop"):
        read_views(path)
    assert_views_equal(read_views(path, drop="embedding"), FRAME)


@pytest.mark.parametrize("text", ["[10, 20]", "2020 01 31", "1.2.3.4 beta", "['1', '2', '3']", "(see above)"])
def test_text_that_resembles_a_vector_is_an_annotation(tmp_path, text):
    FRAME.assign(note=text).to_parquet(path := tmp_path / "a.parquet")
    assert read_views(path).annotations.note.tolist() == [text] * 24


def test_vectors_are_joined_by_integer_ids(tmp_path, assert_views_equal):
    frame = FRAME.set_axis(pd.Index(np.arange(24) * 7 + 100, name="doc"))
    frame[[]].assign(embedding=X.astype(str).tolist()).reset_index().to_parquet(tmp_path / "a.parquet")
    frame[::-1].to_csv(tmp_path / "b.csv")
    assert_views_equal(read_views([tmp_path / "a.parquet", tmp_path / "b.csv"]), X, FRAME)


def test_dotted_dates_are_annotations(tmp_path, assert_views_equal):
    FRAME.assign(visit="13.01.2024").to_csv(tmp_path / "a.csv")
    assert_views_equal(read_views(tmp_path / "a.csv"), FRAME)


@pytest.mark.parametrize("columns", [{"site": "north", "age": range(24)}, {"site": "north", "sex": "F"}])
def test_annotations_with_the_short_header_of_r(tmp_path, columns):
    FRAME.to_csv(tmp_path / "a.csv")
    pd.DataFrame(columns, IDS).to_csv(tmp_path / "b.csv", index_label=False)
    annotations = read_views(tmp_path / "a.csv", annotations=tmp_path / "b.csv").annotations
    assert list(annotations) == list(columns) and annotations.site.tolist() == ["north"] * 24


@pytest.mark.parametrize("shape", [(12, 1, 40), (12, 40, 1), (12, 1, 1, 40)])
def test_singleton_axes_are_removed(tmp_path, assert_views_equal, shape):
    np.save(tmp_path / "a.npy", X.reshape(shape))
    assert_views_equal(read_views(tmp_path / "a.npy"), X.reshape(12, 40))


def test_single_channel_images_stay_images(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((12, 1, 8, 8)))
    assert read_views(tmp_path / "a.npy").kinds == ["images"]


def test_partitioned_parquet_is_one_table(tmp_path):
    frame = FRAME.assign(year=[2020, 2021] * 12)
    frame.to_parquet(tmp_path / "table", partition_cols=["year"])
    data = read_views(tmp_path / "table")
    np.testing.assert_array_equal(data.views[0], FRAME.loc[data.samples])
    assert data.annotations.year.tolist() == frame.year[data.samples].tolist()


def test_parquet_parts_are_read_in_natural_order(tmp_path, assert_views_equal):
    for number in range(12):
        FRAME.reset_index(drop=True)[2 * number : 2 * number + 2].to_parquet(
            tmp_path / f"part.{number}.parquet"
        )
    assert_views_equal(read_views(tmp_path), FRAME)
    FRAME[["a"]].to_parquet(tmp_path / "part.12.parquet")
    with pytest.raises(InputError, match="different columns"):
        read_views(tmp_path)


def test_directory_of_parquet_views_is_not_one_table(tmp_path):
    for name in ("view1", "view2"):
        FRAME.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(InputError, match="Name the files in it"):
        read_views(tmp_path)


def test_partitions_that_lost_their_ids_are_rejected(tmp_path):
    frame = FRAME.assign(year=[2020, 2021] * 12).set_axis(pd.RangeIndex(1, 25, name="id"))
    frame.to_parquet(tmp_path / "a", partition_cols=["year"])
    with pytest.raises(InputError, match="index=True"):
        read_views(tmp_path / "a")
    frame.to_parquet(tmp_path / "b", partition_cols=["year"], index=True)
    assert read_views(tmp_path / "b").samples[:3] == ["1", "3", "5"]


def test_json_lines_keep_ids_and_flatten_objects(tmp_path, assert_views_equal):
    lines = [json.dumps({"id": f"{i:03}", "lab": {"a": a, "b": b}}) for i, (a, b) in enumerate(X[:, :2])]
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert_views_equal(data := read_views(path), X[:, :2])
    assert (data.samples[7], data.features[0]) == ("007", ["lab.a", "lab.b"])
    path.write_bytes(gzip.compress("\n".join(lines)[:-5].encode()))
    with pytest.raises(InputError, match="line 24 is not a JSON object"):
        read_views(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_encodings(tmp_path, encoding):
    rng = np.random.default_rng(0)
    alphabet = list("äöüßéèñµ°€±" + ("" if encoding == "cp1252" else "αβ日本語ж😀"))
    for _ in range(10):
        column_names = [f"{letter}{''.join(rng.choice(alphabet, rng.integers(4)))}x" for letter in "abcd"]
        FRAME.set_axis(column_names, axis=1).to_csv(tmp_path / "a.txt", sep="\t", encoding=encoding)
        assert read_views(tmp_path / "a.txt").features[0] == column_names


@pytest.mark.parametrize("is_transposed", [False, True])
def test_merged_cells_fill_their_range(tmp_path, assert_views_equal, is_transposed):
    openpyxl = pytest.importorskip("openpyxl")
    table = FRAME.assign(batch=["x"] * 12 + ["y"] * 12)[["batch", *"abcd"]].reset_index()
    rows = [list(table), *table.to_numpy().tolist()]
    sheet = (workbook := openpyxl.Workbook()).active
    for row in [["Study results"], *(zip(*rows, strict=True) if is_transposed else rows)]:
        sheet.append(row)
    for cell_range in ["A1:F1", *(["B3:M3", "N3:Y3"] if is_transposed else ["B3:B14", "B15:B26"])]:
        sheet.merge_cells(cell_range)
    workbook.save(path := tmp_path / "a.xlsx")
    assert_views_equal(data := read_views(path, batch="batch"), FRAME)
    assert data.annotations.batch.tolist() == table.batch.tolist()


def test_opendocument_merged_ranges(tmp_path):
    content = """<a xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><t:table t:name="one">
        <t:table-row t:number-rows-repeated="2"/><t:table-row><t:table-cell t:number-columns-repeated="3"/>
        <t:table-cell t:number-rows-spanned="5"/></t:table-row></t:table></a>"""
    with ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", content)
    assert read_merged_ranges(SimpleNamespace(name="one"), path) == [((2, 3), (6, 3))]


def write_series_matrix(path):
    values_by_field = [
        ("title", [f"mouse {i}" for i in range(24)]),
        ("geo_accession", [f"GSM{i}" for i in range(24)]),
        *(("characteristics_ch1", [text] * 24) for text in ("tissue: liver", "Age:45", "male", "12:30")),
        ("characteristics_ch2", ["tissue: pool"] * 24),
    ]
    lines = ['!Series_summary\t"' + "word " * 40_000 + '"']
    lines += ["\t".join([f"!Sample_{field}", *values]) for field, values in values_by_field]
    table = FRAME.set_axis(values_by_field[1][1]).T.to_csv(sep="\t", index_label="ID_REF")
    path.write_text("\n".join([*lines, "!series_matrix_table_begin", table + "!series_matrix_table_end\n"]))
    return path


def test_every_geo_characteristic_is_an_annotation(tmp_path):
    assert read_views(write_series_matrix(tmp_path / "a.txt")).annotations.iloc[0].to_dict() == {
        "title": "mouse 0",
        "tissue": "liver",
        "Age": 45,
        "characteristics_ch1": "male",
        "characteristics_ch1.1": "12:30",
        "tissue_ch2": "pool",
    }


def test_geo_title_gives_the_ids(tmp_path):
    assert read_views(write_series_matrix(tmp_path / "a.txt"), id="title").samples[:2] == [
        "mouse 0",
        "mouse 1",
    ]


def encode_matlab_string(name):
    """Return a variable of MATLAB's class `string`: its names, then a reference into the subsystem."""

    def encode_element(type_code, content):
        return struct.pack("<II", type_code, len(content)) + content + bytes(-len(content) % 8)

    reference = encode_element(6, struct.pack("<II", 13, 0)) + encode_element(5, struct.pack("<ii", 6, 1))
    reference += encode_element(1, b"") + encode_element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    names = b"".join(encode_element(1, text) for text in (name, b"MCOS", b"string"))
    return encode_element(
        14, encode_element(6, struct.pack("<II", 17, 0)) + names + encode_element(14, reference)
    )


def test_matlab_object_does_not_hide_the_matrix(tmp_path, assert_views_equal):
    io.savemat(path := tmp_path / "a.mat", {"X": X})
    content = path.read_bytes()
    path.write_bytes(content + encode_matlab_string(b"note"))
    assert_views_equal(read_views(path), X)
    path.write_bytes(content[:128] + encode_matlab_string(b"note"))
    with pytest.raises(InputError, match="'note' has the MATLAB class 'string'"):
        read_views(path)


@pytest.mark.parametrize("id_name", ["item_id", "sku"])
@pytest.mark.parametrize("group_name", ["designer", "donor"])
def test_repeating_name_column_does_not_make_a_long_table(tmp_path, id_name, group_name):
    rng = np.random.default_rng(0)
    columns = {"name": rng.choice(list("uvwxyz"), 24), group_name: rng.choice(["Ann", "Bo", "Cy"], 24)}
    FRAME.assign(**columns).to_csv(path := tmp_path / "a.csv", index_label=id_name)
    np.testing.assert_array_equal(read_views(path, id=id_name).views[0], FRAME)


@pytest.mark.parametrize("key_name", ["source", "test"])
def test_balanced_design_with_row_ids_is_not_a_long_table(tmp_path, key_name):
    columns = {"donor": [f"d{i // 3}" for i in range(24)], key_name: list("uvw") * 8}
    FRAME.assign(**columns).to_csv(path := tmp_path / "a.csv", index_label="library_id")
    np.testing.assert_array_equal(read_views(path, id="library_id").views[0], FRAME)


@pytest.mark.parametrize("value_name", ["NPX", "signal"])
@pytest.mark.parametrize("panel_count", [1, 2])
def test_assay_table_is_pivoted_by_its_assays(tmp_path, assert_views_equal, value_name, panel_count):
    rows = [
        {"SampleID": IDS[i], "OlinkID": f"OID{j}", "Assay": f"IL{j}", "LOD": j / 8, value_name: X[i, j]}
        | {"Panel": f"panel{j * panel_count // 20}", "QC": "Warning" if (i + j) % 9 == 0 else "Pass"}
        for i, j in np.ndindex(X.shape)
    ]
    pd.DataFrame(rows).to_csv(path := tmp_path / "a.csv", index=False)
    assert_views_equal(data := read_views(path), *np.hsplit(X, panel_count))
    assert data.features[0][:2] == ["IL0", "IL1"]


@pytest.mark.parametrize(
    ("name", "level_count", "outcome"),
    [
        ("age", 40, "they are missing"),
        ("stage", 4, "the column is text"),
        ("batch", 40, "the column is text"),
    ],
)
def test_stray_text_in_a_numeric_annotation(name, level_count, outcome):
    column = Column(name, np.array([">89", *(str(i % level_count) for i in range(50))], object), is_raw=True)
    assert column.describe_stray_text() == f"1 value(s) of {name!r} are not numbers ('>89'), so {outcome}"
    expected = [np.nan, 0] if name == "age" else np.array([">89", "0"], object)
    np.testing.assert_array_equal(column.parse_values()[:2], expected)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_annotation_file_with_stray_text_stays_numeric(tmp_path, suffix):
    FRAME.to_csv(tmp_path / "a.csv")
    annotations = FRAME[[]].assign(age=[">89", *map(str, range(30, 76, 2))])
    getattr(annotations, f"to_{suffix}")(path := tmp_path / f"b.{suffix}")
    data = read_views(tmp_path / "a.csv", annotations=path)
    np.testing.assert_array_equal(data.annotations.age, [np.nan, *range(30, 76, 2)])
    assert any("'age' are not numbers ('>89')" in note for note in data.notes)
