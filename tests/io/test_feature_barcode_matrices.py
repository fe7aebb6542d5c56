"""Cell Ranger's feature types and unfiltered matrices, and the sidecars of Matrix Market files."""

import h5py
import numpy as np
import pytest
from scipy import io, sparse

from mvcpipe import read_views
from mvcpipe.errors import InputError

COUNTS = np.random.default_rng(0).poisson(2, (30, 40))
BARCODES = [f"cell{i}" for i in range(30)]
GENES = [f"g{i}" for i in range(40)]


def write_hdf5(path, x, feature_types, **feature_columns):
    matrix, feature_names = sparse.csc_array(x.T), GENES[: x.shape[1]]
    arrays = {key: getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    arrays["barcodes"] = np.array([f"cell{i}" for i in range(len(x))], "S")
    columns = {"id": feature_names, "name": feature_names, "feature_type": feature_types} | feature_columns
    arrays |= {f"features/{key}": np.array(values, "S") for key, values in columns.items()}
    with h5py.File(path, "w") as file:
        for key, values in arrays.items():
            file[f"matrix/{key}"] = values
    return path


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n")


def test_selector_reads_one_feature_type(tmp_path, assert_views_equal):
    feature_types = ["Gene Expression"] * 30 + ["CRISPR Guide Capture"] * 4 + ["Antibody Capture"] * 6
    path = write_hdf5(tmp_path / "a.h5", COUNTS, feature_types, hashtag=[""] * 38 + ["True"] * 2)
    assert_views_equal(read_views(f"{path}:crispr_guide_capture"), COUNTS[:, 30:34])
    assert_views_equal(read_views(f"{path}:protein"), COUNTS[:, 34:38])
    assert_views_equal(read_views(f"{path}:Multiplexing Capture"), COUNTS[:, 38:])
    with pytest.raises(InputError, match=r"no feature type 'atac'. It has 'gene_expression', 'crispr_guide"):
        read_views(f"{path}:atac")


@pytest.mark.parametrize("ambient_rate", [0.01, 1])
def test_unfiltered_matrix_is_rejected_unless_selected(tmp_path, ambient_rate):
    empty_barcodes = np.random.default_rng(0).poisson(ambient_rate, (600, 40))
    path = write_hdf5(tmp_path / "a.h5", np.vstack([COUNTS * 20, empty_barcodes]), ["Gene Expression"] * 40)
    with pytest.raises(InputError, match=r"600 of its 630 barcodes.*filtered_feature_bc_matrix") as error:
        read_views(path)
    assert len(read_views(str(error.value).split()[-1].removesuffix("."))) == 630


@pytest.mark.parametrize("depth", [0.2, 5])
def test_cells_of_varying_depth_are_not_empty_barcodes(tmp_path, depth):
    rng = np.random.default_rng(0)
    x = rng.poisson(depth * rng.lognormal(0, 1, (600, 1)), (600, 40))
    assert len(read_views(write_hdf5(tmp_path / "a.h5", x, ["Gene Expression"] * 40))) == 600


@pytest.mark.parametrize("is_transposed", [True, False])
@pytest.mark.parametrize(
    ("matrix_name", "barcode_name", "feature_name"),
    [
        ("GSM1_ctrl_matrix.mtx", "GSM1_ctrl_barcodes.tsv", "GSM1_ctrl_genes.tsv"),
        ("GSM1_matrix_ctrl.mtx", "GSM1_barcodes_ctrl.tsv", "GSM1_features_ctrl.tsv"),
        ("GSM1_2.1.mtx", "GSM1_barcodes.tsv", "GSE9_batch2.genes.tsv"),
        ("cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt"),
        ("E-MTAB-1.mtx", "E-MTAB-1.mtx_cols", "E-MTAB-1.mtx_rows"),
    ],
)
def test_sidecars_name_both_axes(
    tmp_path, assert_views_equal, is_transposed, matrix_name, barcode_name, feature_name
):
    io.mmwrite(tmp_path / matrix_name, sparse.coo_array(COUNTS.T if is_transposed else COUNTS))
    write_lines(tmp_path / barcode_name, BARCODES)
    write_lines(tmp_path / feature_name, GENES)
    glob_paths = list(tmp_path.iterdir())
    write_lines(tmp_path / "GSM2_barcodes.tsv", BARCODES[::-1])
    for paths in (tmp_path, glob_paths):
        assert_views_equal(data := read_views(paths), COUNTS)
        assert (data.samples, data.features[0]) == (BARCODES, GENES)


def test_peak_matrix_and_barcodes_without_features(tmp_path):
    io.mmwrite(path := tmp_path / "matrix.mtx", sparse.coo_array(COUNTS.T))
    write_lines(tmp_path / "barcodes.csv", ["barcode", *BARCODES])
    assert read_views(path).samples == BARCODES
    write_lines(tmp_path / "peaks.bed", [f"chr1\t{i}00\t{i}50" for i in range(1, 41)])
    data = read_views(tmp_path)
    assert (data.samples, data.features[0][0]) == (BARCODES, "chr1:100-150")
    write_lines(tmp_path / "barcodes.csv", BARCODES[:20])
    with pytest.raises(InputError, match=r"barcodes\.csv has 20 names"):
        read_views(path)


def test_numeric_table_is_not_a_sidecar(tmp_path, assert_views_equal):
    io.mmwrite(tmp_path / "graph.mtx", sparse.coo_array(COUNTS @ COUNTS.T))
    np.savetxt(tmp_path / "features.csv", COUNTS, delimiter=",")
    assert_views_equal(
        read_views([tmp_path / "graph.mtx", tmp_path / "features.csv"]), COUNTS @ COUNTS.T, COUNTS
    )
