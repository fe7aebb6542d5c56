"""The formats of domain tools: spreadsheets, R, Cell Ranger, AnnData, GEO and long tables."""

import gzip
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mvcpipe.errors import InputError
from mvcpipe.io.convert import convert_to_views
from mvcpipe.io.read import read_like, read_views

RNG = np.random.default_rng(0)
GENE_COUNTS, ANTIBODY_COUNTS = RNG.poisson(0.4, (30, 50)), RNG.poisson(80, (30, 4))
BARCODES = ["".join(letters) + "-1" for letters in RNG.choice(list("ACGT"), (30, 16))]
FEATURE_TYPES = ["Gene Expression"] * 50 + ["Antibody Capture"] * 4
SYMBOLS = ["twin", "twin", *(f"g{i}" for i in range(2, 54))]


def test_workbook_gives_one_view_per_sheet(frame_pair, tmp_path, assert_views_equal):
    pytest.importorskip("python_calamine"), pytest.importorskip("openpyxl")
    frame_a, frame_b = (
        x.set_axis(pd.Index([f"{i:03}" for i in range(60)], name="code")) for x in frame_pair[:2]
    )
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        pd.DataFrame(["Measured in May", "by the core facility"]).to_excel(
            writer, sheet_name="Read me", index=False, header=False
        )
        frame_a.assign(Class=frame_pair[2], seen=pd.Timestamp("2024-05-01")).to_excel(
            writer, sheet_name="rna", startrow=2, startcol=1
        )
        writer.sheets["rna"]["A1"] = "Table 1"
        frame_b[::-1].T.to_excel(writer, sheet_name="lipids")
        pd.DataFrame().to_excel(writer, sheet_name="Sheet3")
    data = read_views(path)
    assert_views_equal(data, frame_a, frame_b)
    assert (data.names, data.samples, list(data.labels)) == (
        ["rna", "lipids"],
        list(frame_a.index),
        list(frame_pair[2]),
    )
    assert_views_equal(read_views(f"{path}:rna"), frame_a)
    with pytest.raises(InputError, match=r"no sheet 'dna'.*'lipids'"):
        read_views(f"{path}:dna")


@pytest.mark.parametrize("index", [False, True])
def test_parquet_files_join_by_long_integer_ids(frame_pair, tmp_path, assert_views_equal, index):
    pytest.importorskip("pyarrow")
    frame_a, frame_b, classes = frame_pair
    ids = pd.Index(10**17 + 3 * np.arange(60), name="key")
    frames = (
        frame_a.set_axis(ids).assign(label=pd.Categorical(classes)),
        frame_b.set_axis(ids)[::-1].astype("Float64"),
    )
    for name, frame in zip("ab", frames, strict=True):
        (frame if index else frame.reset_index()).to_parquet(tmp_path / f"{name}.parquet")
    data = read_views(sorted(tmp_path.iterdir()))
    assert_views_equal(data, frame_a, frame_b)
    assert (data.samples, list(data.labels)) == (list(map(str, ids)), list(classes))
    annotations = read_views(tmp_path / "a.parquet", annotations=tmp_path / "b.parquet").annotations
    np.testing.assert_array_equal(annotations[list(frame_b)], frame_b)


@pytest.mark.parametrize(("name", "classes"), [("class", "abc"), ("species", "abc"), ("outcome", "012")])
def test_arff_last_nominal_attribute_is_the_labels(tmp_path, assert_views_equal, name, classes):
    header = [
        "% made up",
        "@relation r",
        "@attribute 'leaf size' numeric",
        "@attribute hairy {0,1}",
        "@attribute soil {dry,wet}",
    ]
    rows = [f"{i / 2 if i else '?'},{i % 2},dry,{classes[i % 3]}" for i in range(12)]
    (path := tmp_path / "a.arff").write_text(
        "\n".join([*header, f"@attribute {name} {{{','.join(classes)}}}", "@data", *rows])
    )
    data = read_views(path)
    assert_views_equal(data, [[i / 2 if i else np.nan, i % 2] for i in range(12)])
    assert data.labels.tolist() == [0, 1, 2] * 4 and list(data.annotations) == ["soil", name]


def test_r_data_frames_and_lists_are_views(frame_pair, tmp_path, assert_views_equal):
    rdata = pytest.importorskip("rdata")
    frame_a, frame_b, classes = frame_pair
    with pd.option_context("future.infer_string", False):  # rdata cannot write pandas' own strings
        ids = pd.Index(list(frame_a.index), dtype=object)
        clinical = pd.DataFrame({"subtype": pd.Categorical(np.array(list("xyz"))[classes])}, ids)[::-1]
        gene, lipid = (pd.DataFrame(x.to_numpy(), ids, list(x)) for x in (frame_a, frame_b))
        omics = {"lipid": lipid[::-1].reset_index(names="id"), "gene": gene}
        rdata.write_rda(tmp_path / "all.RData", {"omics": omics, "clinic": clinical, "k": 3})
    data = read_views(tmp_path / "all.RData")
    assert_views_equal(data, frame_a, frame_b)
    assert (data.samples, list(data.labels)) == (list(frame_a.index), list(classes))
    assert_views_equal(read_views(f"{tmp_path}/all.RData:gene"), frame_a)
    rdata.write_rds(tmp_path / "list.rds", [frame_a.to_numpy(), frame_b.to_numpy().T])
    assert_views_equal(read_views(tmp_path / "list.rds"), frame_a, frame_b)


def write_cell_ranger_directory(directory, prefix="", suffix=".gz", has_feature_types=True):
    directory.mkdir()
    opener = gzip.open if suffix else open
    with opener(directory / f"{prefix}matrix.mtx{suffix}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(np.hstack([GENE_COUNTS, ANTIBODY_COUNTS]).T))
    features = [f"E{i}\t{SYMBOLS[i]}" + f"\t{FEATURE_TYPES[i]}" * has_feature_types for i in range(54)]
    for name, lines in {"barcodes": BARCODES, "features" if has_feature_types else "genes": features}.items():
        with opener(directory / f"{prefix}{name}.tsv{suffix}", "wt") as file:
            file.write("\n".join(lines) + "\n")
    return directory


def write_hdf5(path):
    x = sparse.csc_array(np.hstack([GENE_COUNTS, ANTIBODY_COUNTS]).T)
    arrays = {
        "data": x.data,
        "indices": x.indices,
        "indptr": x.indptr,
        "shape": x.shape,
        "barcodes": BARCODES,
    }
    arrays |= {
        "features/id": [f"E{i}" for i in range(54)],
        "features/name": SYMBOLS,
        "features/feature_type": FEATURE_TYPES,
    }
    with h5py.File(path, "w") as file:
        file.update({f"matrix/{key}": value for key, value in arrays.items()})
    return path


def write_h5ad(path):
    var = pd.DataFrame({"feature_types": FEATURE_TYPES}, ["twin (E0)", "twin (E1)", *SYMBOLS[2:]])
    x = sparse.csr_matrix(np.hstack([GENE_COUNTS, ANTIBODY_COUNTS]))
    pytest.importorskip("anndata").AnnData(x, pd.DataFrame(index=BARCODES), var).write_h5ad(path)
    return path


@pytest.mark.parametrize(
    "write_input",
    [
        lambda directory: write_cell_ranger_directory(directory / "out"),
        lambda directory: write_cell_ranger_directory(directory / "out", "GSM1_", "") / "GSM1_matrix.mtx",
        lambda directory: sorted(write_cell_ranger_directory(directory / "out").iterdir()),
        lambda directory: write_hdf5(directory / "a.h5"),
        lambda directory: write_h5ad(directory / "a.h5ad"),
    ],
)
def test_each_feature_type_is_a_view(tmp_path, assert_views_equal, write_input, infer_layout):
    data = read_views(paths := write_input(tmp_path))
    assert_views_equal(data, GENE_COUNTS, ANTIBODY_COUNTS)
    assert (data.names, data.samples) == (["rna", "protein"], BARCODES)
    assert data.features[0][:3] == ["twin (E0)", "twin (E1)", "g2"] and sparse.issparse(data.views[0])
    assert_views_equal(read_like(infer_layout(data), paths), GENE_COUNTS, ANTIBODY_COUNTS)
    assert_views_equal(read_like(infer_layout(read_views(paths, drop="protein")), paths), GENE_COUNTS)


def test_matrix_market_reads_without_feature_types_or_sidecar_files(tmp_path, assert_views_equal):
    assert_views_equal(
        read_views(write_cell_ranger_directory(tmp_path / "out", has_feature_types=False)),
        np.hstack([GENE_COUNTS, ANTIBODY_COUNTS]),
    )
    io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(ANTIBODY_COUNTS))
    assert_views_equal(read_views(tmp_path / "a.mtx"), ANTIBODY_COUNTS)
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n9 9 99999999999\n")
    with pytest.raises(InputError, match="limit"):
        read_views(tmp_path / "a.mtx")


def test_anndata_selector_selects_layer_raw_or_obsm(tmp_path, assert_views_equal):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    obs = pd.DataFrame({"donor": ["x", "y"] * 15}, BARCODES)
    rna = anndata.AnnData(GENE_COUNTS * 0.5, obs, layers={"counts": sparse.csr_matrix(GENE_COUNTS)})
    rna.raw = rna
    rna = rna[:, :20].copy()
    rna.obsm["tags"] = pd.DataFrame(ANTIBODY_COUNTS, BARCODES, list("abcd"))
    rna.write_h5ad(path := tmp_path / "a.h5ad")
    data = read_views([path, f"{path}:counts", f"{path}:raw", f"{path}:obsm/tags"])
    assert_views_equal(data, GENE_COUNTS[:, :20] / 2, GENE_COUNTS[:, :20], GENE_COUNTS / 2, ANTIBODY_COUNTS)
    assert data.features[3] == list("abcd") and list(data.annotations) == ["donor"]
    with pytest.raises(InputError, match=r"no matrix 'spliced'.*'counts'"):
        read_views(f"{path}:spliced")

    layer_only_adata = anndata.AnnData(
        obs=obs[[]], var=pd.DataFrame(index=list("abcd")), layers={"clr": ANTIBODY_COUNTS}
    )
    mudata.MuData({"rna": rna, "prot": layer_only_adata}).write(path := tmp_path / "a.h5mu")
    assert_views_equal(read_views(path), GENE_COUNTS[:, :20] / 2, ANTIBODY_COUNTS)
    assert_views_equal(read_views(f"{path}:counts"), GENE_COUNTS[:, :20], ANTIBODY_COUNTS)
    assert_views_equal(read_views([f"{path}:prot", f"{path}:rna/raw"]), ANTIBODY_COUNTS, GENE_COUNTS / 2)


def test_convert_to_views_does_not_copy_sparse_view():
    x = sparse.csr_array(GENE_COUNTS.astype(np.float32))
    assert np.shares_memory(convert_to_views([x]).arrays[0].data, x.data)


def test_geo_series_matrix_gives_view_and_annotations(tmp_path, assert_views_equal):
    def format_line(name, tokens):
        return "\t".join([name, *(f'"{token}"' for token in tokens)])

    ids = [f"GSM{i}" for i in range(4)]
    preamble = ['!Series_title\t"Made up"', "", format_line("!Sample_geo_accession", ids)]
    preamble += [
        format_line("!Sample_characteristics_ch1", tokens)
        for tokens in (["age: 5", "tissue: gut"] * 2, ["tissue: skin", ""] * 2)
    ]
    table = [
        format_line('"ID_REF"', ids),
        *("\t".join(map(str, [7000 + i, *row])) for i, row in enumerate(ANTIBODY_COUNTS)),
    ]
    lines = [*preamble, "!series_matrix_table_begin", *table, "!series_matrix_table_end"]
    (path := tmp_path / "GSE1_series_matrix.txt.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    data = read_views(path, labels="tissue")
    assert_views_equal(data, ANTIBODY_COUNTS.T)
    assert (data.samples, data.features[0][0], data.labels.tolist()) == (ids, "7000", [1, 0, 1, 0])
    path.write_bytes(gzip.compress("\n".join(lines[:-3]).encode()))
    with pytest.raises(InputError, match="truncated"):
        read_views(path)


@pytest.mark.parametrize(
    "column_names",
    [
        ["sample", "feature", "view", "value"],
        ["patient_id", "analyte", "assay", "concentration"],
        ["mouse", "gene", "omic", "log2"],
        ["subject", "what", "machine", "reading"],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_long_table_is_pivoted_to_views(
    frame_pair, write_csv_files, assert_views_equal, column_names, step, infer_layout
):
    frame_a, frame_b, classes = frame_pair
    frame_b = frame_b.set_axis(list("abcd"), axis=1)[3:]
    rows = [
        (i, column, view, x.at[i, column])
        for view, x in (("rna", frame_a), ("met", frame_b))
        for i in x.index
        for column in x
    ]
    long_frame = pd.DataFrame(rows, columns=column_names)
    long_frame["label"] = long_frame[column_names[0]].map(dict(zip(frame_a.index, classes, strict=True)))
    data = read_views(paths := write_csv_files(long_frame.iloc[:, ::step], index=False))
    assert_views_equal(data, frame_a, frame_b.reindex(frame_a.index))
    assert (data.names, list(data.labels)) == (["rna", "met"], list(classes))
    assert_views_equal(read_like(infer_layout(data), paths), *data.views)


def test_ambiguous_long_table_requires_option(frame_pair, write_csv_files, assert_views_equal):
    long_frame = (
        frame_pair[0].rename_axis("u").melt(ignore_index=False, var_name="v", value_name="w").reset_index()
    )
    with pytest.raises(InputError, match="--id"):
        read_views(write_csv_files(long_frame, index=False))
    assert_views_equal(read_views(write_csv_files(long_frame, index=False), id="u"), frame_pair[0])
    long_frame.columns = ["sample", "gene", "w"]
    with pytest.raises(InputError, match="two values of 'a' for the sample 's0'"):
        read_views(write_csv_files(pd.concat([long_frame, long_frame[:1]])))
    with pytest.raises(InputError, match=r"any of 'w', 'z'.*--drop"):
        read_views(write_csv_files(long_frame.assign(z=-long_frame.w), index=False))
    assert_views_equal(
        read_views(write_csv_files(long_frame.assign(z=-long_frame.w), index=False), drop="z"), frame_pair[0]
    )


def test_long_count_table_fills_unlisted_values_with_zero(write_csv_files, assert_views_equal):
    rows, columns = GENE_COUNTS.nonzero()
    data = read_views(
        write_csv_files(
            pd.DataFrame(
                {
                    "doc_id": rows,
                    "word": [f"w{column}" for column in columns],
                    "n": GENE_COUNTS[rows, columns],
                }
            ),
            index=False,
        )
    )
    assert_views_equal(data, GENE_COUNTS[:, [int(word[1:]) for word in data.features[0]]])


def test_matlab_categorical_gives_labels():
    """Written by the mat-io package. Y is b, a, c nine times, then b, a and an undefined value."""
    data = read_views(Path(__file__).with_name("categorical.mat"))
    assert data.labels.tolist() == [1, 0, 2] * 9 + [1, 0, -1]
    assert data.annotations["other"].tolist() == ["u", "v"] * 15


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [
        ("xlsx", "python_calamine", "formats"),
        ("parquet", "pyarrow", "formats"),
        ("rds", "rdata", "formats"),
        ("h5ad", "anndata", "singlecell"),
    ],
)
def test_missing_extra_error_gives_install_command(tmp_path, monkeypatch, suffix, module, extra):
    (path := tmp_path / f"a.{suffix}").write_bytes(b"damaged")
    pytest.importorskip(module)
    with pytest.raises(InputError, match=f"Cannot read .*a.{suffix}"):
        read_views(path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"uv tool install --python 3\.14 '\.\[{extra}\]'"):
        read_views(path)
