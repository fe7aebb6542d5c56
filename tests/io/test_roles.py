"""Which axis holds the samples, and which columns are features."""

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mvcpipe.data import store
from mvcpipe.data.schema import infer_schemas
from mvcpipe.errors import InputError
from mvcpipe.io.convert import convert_to_views
from mvcpipe.io.read import read_like, read_views

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(30, (40, 12))
SAMPLES = [f"{group}_{i}" for group in ("dry", "wet") for i in range(6)]
GENE_PREFIXES = "ABI BAZ CHD DOK EYA FUT GAB HEY ING JPH KIF LIG MAL NEK OAS PAK RAD SIX TET UBR"
UNCOMMON_GENES = [f"{prefix}{i}" for i in (1, 2) for prefix in GENE_PREFIXES.split()]
FEATURE_NAMES = {
    "human": [*UNCOMMON_GENES[:34], "ZNF12", "SLC2A1", "RPL7", "C1orf43", "TMEM9", "KRT8"],
    "mouse": [name.title() for name in [*UNCOMMON_GENES[:35], "ACTB", "CD4", "SOX2", "TRP53", "COL1A1"]],
    "ensembl": [f"ENSG{i * 37:011}" for i in range(40)],
    "probes": [f"{1000 + 7 * i}_s_at" for i in range(40)],
    "cpgs": [f"cg{i * 991:08}" for i in range(40)],
}


@pytest.mark.parametrize("index_name", ["", "sample", "id", "rownames"])
@pytest.mark.parametrize("features", FEATURE_NAMES)
def test_feature_names_in_rows_transpose_for_any_index_name(
    write_csv_files, assert_views_equal, index_name, features
):
    data = read_views(
        write_csv_files(pd.DataFrame(COUNTS, pd.Index(FEATURE_NAMES[features], name=index_name), SAMPLES))
    )
    assert_views_equal(data, COUNTS.T)
    assert (data.samples, data.features) == (SAMPLES, [FEATURE_NAMES[features]])


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (UNCOMMON_GENES, SAMPLES),
        (
            [f"{name.lower()}ine" for name in map("".join, RNG.choice(list("abcdefg"), (40, 6)))],
            [f"P{i}" for i in range(12)],
        ),
    ],
)
@pytest.mark.parametrize("index_name", ["", "sample"])
def test_swapped_axis_names_require_orientation_or_labels(
    write_csv_files, assert_views_equal, rows, columns, index_name
):
    view, label_path = write_csv_files(
        pd.DataFrame(COUNTS, pd.Index(rows, name=index_name), columns),
        pd.Series([0, 1] * 6, columns, name="label"),
    )
    with pytest.raises(InputError, match="--orientation"):
        read_views(view)
    assert_views_equal(read_views(view, orientation="rows"), COUNTS)
    assert_views_equal(read_views(view, labels=label_path), COUNTS.T)


@pytest.mark.parametrize(
    "columns", [[f"Q{i}" for i in range(1, 13)], list("abcdefghijkl"), FEATURE_NAMES["human"][-12:]]
)
def test_samples_named_like_gene_symbols_are_not_transposed(write_csv_files, assert_views_equal, columns):
    assert_views_equal(read_views(write_csv_files(pd.DataFrame(COUNTS, UNCOMMON_GENES, columns))), COUNTS)


@pytest.mark.parametrize("width", [6, 9])
@pytest.mark.parametrize("step", [1, -1])
def test_many_shared_ids_outweigh_few_shared_column_names(write_csv_files, assert_views_equal, width, step):
    ids, names = [f"k{i}" for i in range(410)], list("abcdefghi")
    frame_a, frame_b = (
        pd.DataFrame(RNG.random((410, width)).round(2), ids, names[:width]),
        pd.DataFrame(RNG.random((410, 6)).round(2), ids, names[:6]),
    )
    data = read_views(write_csv_files(*[frame_a, frame_b.T][::step]), combine="views")
    assert_views_equal(data, *[frame_a, frame_b][::step])


@pytest.mark.parametrize(
    "metadata",
    [
        {
            "Chr": "chr1;chr1",
            "Start": ["5", "5;90", "7", "8"] * 10,
            "End": 99,
            "Strand": "+",
            "Length": range(40),
        },
        {"chromosome": [*range(1, 40), "X"], "start_position": 5, "end_position": 9},
        {"Entrez_Gene_Id": range(100, 140)},
        {"description": "kinase", "gene_length": 900, "GC content": 0.4},
    ],
    ids=lambda metadata: next(iter(metadata)),
)
def test_feature_metadata_columns_are_not_samples(
    write_csv_files, assert_views_equal, metadata, infer_layout
):
    index = pd.Index(UNCOMMON_GENES, name="Geneid")
    frame = pd.concat([pd.DataFrame(metadata, index), pd.DataFrame(COUNTS, index, SAMPLES)], axis=1)
    data = read_views(write_csv_files(frame, sep="\t"))
    assert_views_equal(data, COUNTS.T)
    assert_views_equal(read_like(infer_layout(data), write_csv_files(frame, sep="\t")), COUNTS.T)


def test_metadata_names_are_features_without_transposition(frame_pair, write_csv_files, assert_views_equal):
    frame = frame_pair[0].set_axis(["length", "width", "mass", "start", "end"], axis=1)
    assert_views_equal(read_views(write_csv_files(frame)), frame)


@pytest.mark.parametrize("shape", [(12, 12, 3, 60), (9, 14, 1, 20), (8, 8, 30), (28, 28, 10)])
def test_matlab_image_stack_is_transposed(tmp_path, assert_views_equal, shape):
    io.savemat(tmp_path / "a.mat", {"images": (images := RNG.integers(256, size=shape, dtype=np.uint8))})
    assert_views_equal(read_views(tmp_path / "a.mat"), np.moveaxis(images, -1, 0))


@pytest.mark.parametrize(("name", "shape"), [("a.mat", (9, 14, 60)), ("a.npy", (12, 12, 60))])
def test_ambiguous_image_stack_requires_orientation(tmp_path, assert_views_equal, name, shape):
    images, path = RNG.random(shape), tmp_path / name
    io.savemat(path, {"images": images}) if name == "a.mat" else np.save(path, images)
    with pytest.raises(InputError, match="--orientation"):
        read_views(path)
    assert_views_equal(read_views(path, orientation="columns"), np.moveaxis(images, -1, 0))
    assert_views_equal(read_views(path, orientation="rows"), images)


@pytest.mark.parametrize("name", ["batch", "Batch_ID", "plate", "sequencing_run", "site"])
@pytest.mark.parametrize("is_in_both_files", [False, True])
def test_batch_column_is_annotation_and_not_labels(
    frame_pair, write_csv_files, assert_views_equal, name, is_in_both_files, infer_layout
):
    frame_a, frame_b, _ = frame_pair
    batch = {name: np.arange(60) % 2}
    paths = write_csv_files(frame_a.assign(**batch), frame_b.assign(**batch) if is_in_both_files else frame_b)
    data = read_views(paths, batch=name)
    assert_views_equal(data, frame_a, frame_b)
    assert_views_equal(read_views(paths), frame_a, frame_b)
    assert data.labels is None and list(data.annotations) == [name]
    new_data = read_like(infer_layout(data), paths, batch=name)
    assert convert_to_views(new_data, infer_schemas(data)).batches.tolist() == ["0", "1"] * 30


def test_shared_covariates_are_annotations(frame_pair, write_csv_files, assert_views_equal):
    frame_a, frame_b, _ = frame_pair
    for shared_columns in (
        {"sex": np.arange(60) % 2},
        {"age": RNG.integers(20, 80, 60), "smoker": np.arange(60) % 2},
    ):
        data = read_views(write_csv_files(frame_a.assign(**shared_columns), frame_b.assign(**shared_columns)))
        assert_views_equal(data, frame_a, frame_b)
        assert data.labels is None and list(data.annotations) == list(shared_columns)


def test_dropped_columns_become_annotations_in_read_views_and_read_like(
    frame_pair, write_csv_files, assert_views_equal, infer_layout
):
    frame_a, frame_b, _ = frame_pair
    paths = write_csv_files(frame_a.assign(bmi=[">30", *np.linspace(20, 30, 59)], months=0.5), frame_b.T)
    data = read_views(paths, drop=["bmi", "months", "g"])
    assert_views_equal(data, frame_a, frame_b.drop(columns="g"))
    assert list(data.annotations) == ["bmi", "months", "g"]
    assert_views_equal(read_like(infer_layout(data), paths), frame_a, frame_b.drop(columns="g"))
    assert_views_equal(
        read_views(write_csv_files(frame_a, frame_b), drop="b:f"), frame_a, frame_b.drop(columns="f")
    )
    with pytest.raises(InputError, match="No column or view is named 'height'"):
        read_views(write_csv_files(frame_a, frame_b), drop="height")


@pytest.mark.parametrize(
    "build_columns",
    [
        lambda y: {"diagnosis": y},
        lambda y: {"Diagnosis": np.where(np.arange(60) < 5, 0, y)},
        lambda y: {f"diagnosis_{class_name}": (y == i) * 1 for i, class_name in enumerate("xyz")},
        lambda y: {f"label{i}": (y == i) * 1 for i in range(3)},
    ],
)
def test_columns_named_like_labels_are_not_features(
    frame_pair, write_csv_files, assert_views_equal, build_columns
):
    frame_a, frame_b, classes = frame_pair
    *views, label_path = write_csv_files(
        frame_a.assign(**build_columns(classes)), frame_b, pd.Series(classes, frame_a.index, name="diagnosis")
    )
    data = read_views(views, labels=label_path)
    assert_views_equal(data, frame_a, frame_b)
    np.testing.assert_array_equal(data.labels, classes)


@pytest.mark.parametrize(
    "build_label_copy",
    [
        lambda y: {"dx": y},
        lambda y: {"dx": np.array([7.5, -1, 2])[y]},
        lambda y: {"dx": np.where(np.arange(60) % 9, y, np.nan)},
        lambda y: {"is_x": (y == 0) * 1, "is_y": (y == 1) * 1},
    ],
)
def test_label_copy_is_rejected_until_dropped(
    frame_pair, write_csv_files, assert_views_equal, build_label_copy
):
    frame_a, frame_b, classes = frame_pair
    paths = write_csv_files(frame_a.assign(**build_label_copy(classes)), frame_b.assign(label=classes))
    with pytest.raises(
        InputError, match=f"a.csv.*copy of the labels.*--drop '{next(iter(build_label_copy(classes)))}'"
    ):
        read_views(paths)
    assert_views_equal(read_views(paths, drop=list(build_label_copy(classes))), frame_a, frame_b)


@pytest.mark.parametrize("convert_matrix", [np.asarray, sparse.csc_array])
def test_label_copy_in_matrix_is_dropped_by_default_name(
    frame_pair, tmp_path, assert_views_equal, convert_matrix, infer_layout
):
    frame_a, frame_b, classes = frame_pair
    io.savemat(
        path := tmp_path / "a.mat",
        {"A": convert_matrix(np.insert(frame_a, 2, classes, 1)), "B": frame_b.to_numpy(), "gt": classes},
    )
    with pytest.raises(InputError, match="--drop 'A:column 3'"):
        read_views(path)
    data = read_views(path, drop="A:column 3")
    assert_views_equal(data, frame_a, frame_b)
    assert_views_equal(read_like(infer_layout(data), path), frame_a, frame_b)
    assert_views_equal(read_like(infer_layout(read_views(path, drop="A")), path), frame_b)


def test_class_marker_and_chance_match_stay_features(frame_pair, write_csv_files):
    frame_a, _, classes = frame_pair
    assert read_views(write_csv_files(frame_a.assign(marker=(classes == 0) * 1, label=classes))).views[
        0
    ].shape == (60, 6)
    small_frame = frame_a[:8].assign(gene=[0, 1] * 4, label=[0, 1] * 4)
    assert read_views(write_csv_files(small_frame)).views[0].shape == (8, 6)


@pytest.mark.parametrize("name", ["Y", "labels", "T"])
@pytest.mark.parametrize("convert_matrix", [lambda x: x, lambda x: 2 * x - 1, np.transpose, sparse.csc_array])
def test_one_hot_variable_is_not_a_view(frame_pair, tmp_path, assert_views_equal, name, convert_matrix):
    frame_a, frame_b, classes = frame_pair
    io.savemat(
        tmp_path / "a.mat",
        {"X1": frame_a.to_numpy(), "X2": frame_b.to_numpy(), name: convert_matrix(np.eye(3)[classes])},
    )
    data = read_views(tmp_path / "a.mat", labels="T" if name == "T" else None)
    assert_views_equal(data, frame_a, frame_b)
    np.testing.assert_array_equal(data.labels, classes)


@pytest.mark.parametrize(
    "build_masks",
    [
        lambda observed_mask: {"mask": observed_mask},
        lambda observed_mask: {"MissingStatus": ~observed_mask.T},
        lambda observed_mask: {"W": observed_mask * 1.0},
        lambda observed_mask: {"mask1": observed_mask[:, 0], "mask2": observed_mask[:, 1]},
    ],
)
@pytest.mark.parametrize("convert_matrix", [np.asarray, np.transpose, sparse.csr_array])
def test_masked_blank_rows_are_missing(tmp_path, build_masks, convert_matrix):
    observed_mask = np.array([[True, True], [True, False], [False, True], [True, True]] * 10)
    views = [COUNTS[:, :5] % 2 * observed_mask[:, :1], COUNTS[:, 5:] % 2 * observed_mask[:, 1:]]
    io.savemat(
        tmp_path / "a.mat",
        {"X1": convert_matrix(views[0]), "X2": convert_matrix(views[1])} | build_masks(observed_mask),
    )
    data = read_views(tmp_path / "a.mat")
    np.testing.assert_array_equal(convert_to_views(data).present, observed_mask)


def test_unmasked_zero_rows_are_missing_only_in_continuous_view(frame_pair, tmp_path):
    observed_mask = np.arange(60) % 5 > 0
    counts = RNG.poisson(1, (60, 6)) * observed_mask[:, None]
    np.savez(
        tmp_path / "a.npz",
        **{
            "a": frame_pair[0],
            "b": frame_pair[1] * observed_mask[:, None],
            "c": counts,
            "mask": np.eye(3)[np.arange(60) % 3],
        },
    )
    data = read_views(tmp_path / "a.npz")
    present = convert_to_views(data).present
    assert present[:, [0, 2]].all() and np.array_equal(present[:, 1], observed_mask)


def test_missing_sparse_counts_are_imputed_with_zero():
    counts = RNG.poisson(0.3, (100, 80)).astype(float)
    incomplete_counts = np.where(RNG.random(counts.shape) < 0.05, np.nan, counts)
    for x in (incomplete_counts, sparse.csr_array(incomplete_counts)):
        imputed = convert_to_views([x]).arrays[0]
        assert (
            sparse.issparse(imputed) == sparse.issparse(x)
            and (imputed != np.nan_to_num(incomplete_counts)).sum() == 0
        )


def test_categorical_columns_are_features_only_on_request(
    frame_pair, write_csv_files, assert_views_equal, infer_layout
):
    frame_a, frame_b, classes = frame_pair
    clinical = frame_b[["f"]].assign(
        sex=["F", "M", "NA"] * 20, grade=[1, 3] * 30, note=frame_b.index + "!", label=classes
    )
    paths = write_csv_files(frame_a, clinical)
    assert list(read_views(paths).annotations) == ["sex", "note", "label"]
    data = read_views(paths, kind=["auto", "categorical"])
    assert data.names == ["a", "b", "b_categories"] and data.kinds[2] == "categorical"
    assert data.features[2] == ["sex=F", "sex=M", "grade=1", "grade=3"]
    np.testing.assert_array_equal(data.views[2][:3], [[1, 0, 1, 0], [0, 1, 0, 1], [np.nan, np.nan, 1, 0]])
    assert_views_equal(read_like(infer_layout(data), paths), *data.views)
    new_data = read_like(
        infer_layout(data), write_csv_files(frame_a[:2], clinical[:2].assign(sex=["M", "X"]).iloc[:, ::-1])
    )
    assert_views_equal(new_data, frame_a[:2], frame_b[["f"]][:2], [[0, 1, 1, 0], [0, 0, 0, 1]])
    assert "has not seen 'X'" in " ".join(new_data.notes)


@pytest.mark.parametrize("tokens", [["y", "n", "n"], [1, 2, 2]])
@pytest.mark.parametrize("header", [False, True])
def test_table_of_categorical_columns_is_one_view(
    write_csv_files, assert_views_equal, tokens, header, infer_layout
):
    paths = write_csv_files(
        pd.DataFrame({"u": tokens * 10, "v": tokens[::-1] * 10}), index=False, header=header
    )
    data = read_views(paths, kind="categorical")
    assert data.views[0].shape == (30, 4) and data.views[0].sum() == 60
    assert_views_equal(read_like(infer_layout(data), paths), *data.views)


def test_kind_option_is_validated_against_views(frame_pair, write_csv_files):
    paths = write_csv_files(*frame_pair[:2])
    assert read_views(paths, kind=["protein", None]).kinds == ["protein", "measurements"]
    for kind, message in [
        ("text", "not 'text'"),
        (["rna"] * 3, r"each of the 2 views \(a, b\)"),
        ("graph", "samples × samples"),
        ("images", "cannot be images"),
        ("categorical", "no column with few distinct values"),
    ]:
        with pytest.raises(InputError, match=message):
            read_views(paths, kind=kind)


def test_view_store_loads_kinds_and_batch_without_other_annotations(frame_pair, write_csv_files, tmp_path):
    frame_a, frame_b, classes = frame_pair
    data = read_views(
        write_csv_files(frame_a.assign(lab=["x", "y"] * 30, label=classes), frame_b),
        kind="protein",
        batch="lab",
    )
    store.save_views(path := tmp_path / "views.h5", data, None, 3, {})
    loaded_data = store.load_views(path)[0]
    assert (loaded_data.kinds, loaded_data.batch, loaded_data.labels) == (["protein"] * 2, "lab", None)
    assert loaded_data.annotations.to_dict("list") == {"lab": ["x", "y"] * 30}
    reread_data = read_views(path)
    assert reread_data.kinds == data.kinds and reread_data.annotations["label"].tolist() == list(classes)


def test_count_columns_named_like_ids_are_features(write_csv_files, assert_views_equal):
    frame = pd.DataFrame(COUNTS[:, :3] % 4, UNCOMMON_GENES, ["cases", "cells", "name"])
    assert_views_equal(read_views(write_csv_files(frame)), frame)


@pytest.mark.parametrize("encode_labels", [lambda y: y[None], lambda y: np.eye(3, dtype=int)[y]])
def test_label_file_may_be_one_row_or_one_hot(frame_pair, write_csv_files, encode_labels):
    (label_path,) = write_csv_files(
        pd.DataFrame(encode_labels(frame_pair[2])), names="k", index=False, header=False
    )
    np.testing.assert_array_equal(
        read_views(write_csv_files(frame_pair[0]), labels=label_path).labels, frame_pair[2]
    )


@pytest.mark.parametrize("class_values", [(0, 1), (-1, 1), (False, True)])
@pytest.mark.parametrize("name", ["label", "sick"])
@pytest.mark.parametrize("index", [False, True])
def test_binary_label_column_is_not_one_hot(frame_pair, write_csv_files, class_values, name, index):
    classes = (np.arange(60) % 3 > 0) * 1
    (label_path,) = write_csv_files(
        pd.Series(np.array(class_values)[classes], frame_pair[0].index, name=name), names="k", index=index
    )
    np.testing.assert_array_equal(
        read_views(write_csv_files(frame_pair[0]), labels=label_path).labels, classes
    )
