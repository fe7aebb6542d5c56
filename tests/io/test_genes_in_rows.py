import numpy as np
import pandas as pd
import pytest

from mvcpipe import InputError, read_like, read_views

SAMPLES = [f"P{i}" for i in range(1, 13)]
SUBTYPES = ["LumA", "Basal", "Her2"] * 4
VALUES = np.random.default_rng(0).normal(size=(40, 12)).round(2)
ENTREZ_IDS = np.random.default_rng(0).choice(30_000, 40, replace=False) + 1


def build_gene_frame(index_name="gene", ids=None, column_names=SAMPLES):
    ids = [f"g{i}" for i in range(40)] if ids is None else ids
    return pd.DataFrame(VALUES, pd.Index(ids, name=index_name), column_names)


def insert_text_row(frame, name="subtype", tokens=SUBTYPES, row_index=0):
    row = pd.DataFrame([tokens], [name], frame.columns)
    return pd.concat([frame.iloc[:row_index], row, frame.iloc[row_index:]]).rename_axis(frame.index.name)


@pytest.mark.parametrize("row_index", [0, 17, 40])
@pytest.mark.parametrize(
    "frame",
    [
        build_gene_frame(),
        build_gene_frame(""),
        build_gene_frame("Entrez_Gene_Id", ENTREZ_IDS),
        build_gene_frame("gene", ENTREZ_IDS),
    ],
)
def test_text_row_becomes_annotation(write_csv_files, assert_views_equal, frame, row_index):
    data = read_views(write_csv_files(insert_text_row(frame, row_index=row_index)))
    assert_views_equal(data, VALUES.T)
    assert data.samples == SAMPLES
    assert data.annotations["subtype"].tolist() == SUBTYPES
    assert data.labels.tolist() == [2, 0, 1] * 4


def test_text_rows_are_aligned_with_samples(write_csv_files, assert_views_equal, infer_layout):
    sites = ["Oslo", "Lima"] * 6
    frame = insert_text_row(
        insert_text_row(build_gene_frame(), "response", ["NA", *SUBTYPES[1:]]), "clinic", sites
    )
    frame.insert(0, "Length", ["", "", *range(500, 580, 2)])
    paths = write_csv_files(build_gene_frame().T.rename_axis("sample")[::-1].add_prefix("m"), frame)
    data = read_views(paths, labels="response", batch="clinic")
    assert_views_equal(data, VALUES.T[::-1], VALUES.T[::-1])
    assert data.annotations[data.batch].tolist() == sites[::-1]
    assert data.labels.tolist() == [-1, 0, 1, *[2, 0, 1] * 3][::-1]
    assert_views_equal(read_like(infer_layout(data), paths), *data.views)


@pytest.mark.parametrize("name", ["unit", "class"])
def test_text_row_among_sample_rows_is_rejected(write_csv_files, name):
    paths = write_csv_files(
        insert_text_row(build_gene_frame("id", column_names=list("abcdefghijkl")), name, ["mg"] * 12)
    )
    with pytest.raises(InputError, match=rf"'{name}' is a row of text.*--orientation columns.*delete it"):
        read_views(paths)
    assert read_views(paths, orientation="columns").annotations[name].tolist() == ["mg"] * 12


@pytest.mark.parametrize("tokens", [SAMPLES[::-1], ["<LOD"] * 11 + [0.5], ["5%"] * 12])
def test_repeated_header_or_invalid_numbers_are_not_annotations(write_csv_files, tokens):
    with pytest.raises(InputError, match=r"row 19, column 2 \(P1\).*is not a number"):
        read_views(write_csv_files(insert_text_row(build_gene_frame(), "g99", tokens, row_index=17)))


@pytest.mark.parametrize("index_name", ["gene", "GeneID", "gene_id", "entrez", "ENTREZID", "Entrez_Gene_Id"])
def test_numeric_gene_ids_with_gene_index_name_are_transposed(
    write_csv_files, assert_views_equal, index_name
):
    data = read_views(write_csv_files(build_gene_frame(index_name, ENTREZ_IDS)))
    assert_views_equal(data, VALUES.T)
    assert (data.samples, data.features) == (SAMPLES, [list(map(str, ENTREZ_IDS))])


@pytest.mark.parametrize("file_count", [1, 2])
@pytest.mark.parametrize("index_name", ["", "id", "sample"])
def test_numeric_gene_ids_with_other_index_name_require_orientation(write_csv_files, index_name, file_count):
    paths = write_csv_files(*[build_gene_frame(index_name, ENTREZ_IDS)] * file_count)
    with pytest.raises(InputError, match="--orientation columns"):
        read_views(paths, combine="views")
    assert read_views(paths, combine="views", orientation="columns").samples == SAMPLES


@pytest.mark.parametrize(
    ("ids", "column_names"),
    [(range(1, 41), SAMPLES), (range(1001, 1400, 10), SAMPLES), (ENTREZ_IDS, list("abcdefghijkl"))],
)
def test_numbered_samples_are_not_transposed(write_csv_files, assert_views_equal, ids, column_names):
    assert_views_equal(read_views(write_csv_files(build_gene_frame("id", ids, column_names))), VALUES)
