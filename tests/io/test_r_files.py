"""R files, serialized here because rdata's writer cannot produce most attributes."""

import struct

import numpy as np
import pytest
from scipy import sparse

from mvcpipe import read_views
from mvcpipe.errors import InputError

pytest.importorskip("rdata")

IDS = [f"S{i:02}" for i in range(12)]
X = np.random.default_rng(0).normal(size=(12, 3)).round(2)
CLASSES = np.arange(12) // 4
NA_INTEGER, NULL = -(2**31), struct.pack(">i", 254)


def encode_node(type_code, body, attributes):
    flags = type_code | bool(attributes) << 9 | ("class" in attributes) << 8
    return struct.pack(">i", flags) + body + (encode_pairlist(attributes) if attributes else b"")


def encode_string(text):
    if text is None:
        return struct.pack(">ii", 9, -1)
    return struct.pack(">ii", 9 | 8 << 12, len(text.encode())) + text.encode()


def encode_pairlist(items):
    pairs = (struct.pack(">ii", 2 | 1 << 10, 1) + encode_string(key) + encode(x) for key, x in items.items())
    return b"".join(pairs) + NULL


def encode(value, attributes=None):
    """Serialize an array, a list of strings, a tuple as a list, or a dict as a named list."""
    attributes = attributes or {}
    if value is None or isinstance(value, bytes):
        return value or NULL
    if isinstance(value, dict):
        return encode(tuple(value.values()), {"names": list(value)} | attributes)
    if isinstance(value, (tuple, list)):
        type_code, encode_item = (19, encode) if isinstance(value, tuple) else (16, encode_string)
        body = struct.pack(">i", len(value)) + b"".join(map(encode_item, value))
        return encode_node(type_code, body, attributes)
    type_code, dtype = (14, ">f8") if value.dtype.kind == "f" else (13, ">i4")
    attributes = attributes | ({"dim": np.array(value.shape)} if value.ndim > 1 else {})
    return encode_node(
        type_code, struct.pack(">i", value.size) + value.astype(dtype).tobytes("F"), attributes
    )


def encode_frame(columns, names, ids=IDS):
    return encode(tuple(columns), {"names": list(names), "class": ["data.frame"], "row.names": ids})


def encode_factor(codes, levels=("a", "b", "c"), **attributes):
    return encode(codes + 1, {"levels": list(levels), "class": ["factor"]} | attributes)


@pytest.fixture
def write_r_file(tmp_path):
    def write_variables(**variables):
        header = b"RDX2\nX\n" + struct.pack(">iii", 2, 0x40400, 0x20300)
        (path := tmp_path / "a.rda").write_bytes(header + encode_pairlist(variables))
        return path

    return write_variables


@pytest.mark.parametrize("label_type", ["factor", "character", "integer"])
def test_named_labels_are_joined_by_name(write_r_file, label_type):
    order = np.random.default_rng(1).permutation(12)
    names = {"names": [IDS[i] for i in order]}
    labels = {
        "factor": encode_factor(CLASSES[order], **names),
        "character": encode(["abc"[i] for i in CLASSES[order]], names),
        "integer": encode(CLASSES[order], names),
    }[label_type]
    data = read_views(write_r_file(x=encode(X, {"dimnames": (IDS, list("uvw"))}), y=labels))
    assert (data.samples, data.labels.tolist()) == (IDS, CLASSES.tolist())


def test_data_frame_columns_keep_their_classes_and_duplicates(write_r_file):
    columns = {
        "f1": X[:, 0],
        "f2": encode(X[:, 1:2], {"scaled:center": np.zeros(1)}),
        "visit": encode(np.arange(12.0) + 19000, {"class": ["Date"]}),
        "scan": encode(np.arange(12.0) * 60, {"class": ["POSIXct", "POSIXt"]}),
        "sex": encode_factor(CLASSES, ["F", "M", None]),
        "os": encode(np.ones((12, 2)), {"class": ["Surv"], "dimnames": (None, ["time", "status"])}),
    }
    function = struct.pack(">ii", 3 | 1 << 10, 253) + NULL + NULL
    frame = encode_frame([*columns.values(), X[:, 2]], [*columns, "f1"])
    data = read_views(write_r_file(d=frame, f=function))
    np.testing.assert_array_equal(data.views[0], X)
    assert list(data.annotations) == ["visit", "scan", "sex", "os.time", "os.status"]
    assert data.annotations.iloc[1].tolist() == ["2022-01-09", "1970-01-01 00:01:00", "F", 1, 1]
    assert data.annotations.sex.isna().tolist() == (CLASSES == 2).tolist()


def test_missing_integers_and_automatic_row_names(write_r_file):
    integers = np.array([NA_INTEGER, *CLASSES[1:] * 3])
    data = read_views(write_r_file(d=encode_frame([X[:, 0], integers], "uv", np.array([NA_INTEGER, -12]))))
    np.testing.assert_array_equal(data.views[0][:, 1], [np.nan, *integers[1:]])
    assert data.samples is None


@pytest.mark.parametrize("class_name", ["dgCMatrix", "dgRMatrix", "dgTMatrix", "dsCMatrix", "ngCMatrix"])
def test_sparse_matrix_classes(write_r_file, assert_views_equal, class_name):
    x = np.random.default_rng(0).poisson(1.0, (12, 12)).astype(float)
    x = {"ds": x + x.T, "ng": np.sign(x)}.get(class_name[:2], x)
    stored = sparse.coo_array(np.triu(x) if class_name[1] == "s" else x)
    csc, csr = stored.tocsc(), stored.tocsr()
    slots = {
        "C": {"i": csc.indices, "p": csc.indptr, "x": csc.data},
        "R": {"j": csr.indices, "p": csr.indptr, "x": csr.data},
        "T": {"i": stored.row, "j": stored.col, "x": stored.data},
    }[class_name[2]]
    if class_name[0] == "n":
        del slots["x"]
    slots |= {
        "Dim": np.array(x.shape),
        "Dimnames": encode({"cell": IDS, "gene": None}),
        "class": [class_name],
    }
    data = read_views(write_r_file(m=encode_node(25, b"", slots)), orientation="rows")
    assert_views_equal(data, x)
    assert data.samples == IDS


def test_contingency_table_is_a_matrix(write_r_file, assert_views_equal):
    counts = np.random.default_rng(0).poisson(3, (12, 3))
    dimnames = encode((IDS, list("uvw")), {"names": ["", ""]})
    assert_views_equal(
        read_views(write_r_file(t=encode(counts, {"dimnames": dimnames, "class": ["table"]}))), counts
    )


@pytest.mark.parametrize("selector", ["study/train", "train", "study/train/mrna"])
def test_labels_come_from_the_selected_sublist(write_r_file, selector):
    study = {
        "test": {"mrna": X[::-1], "subtype": encode_factor(np.arange(12) % 3)},
        "train": {"mrna": X, "subtype": encode_factor(CLASSES)},
    }
    data = read_views(f"{write_r_file(study=study)}:{selector}")
    np.testing.assert_array_equal(data.views[0], X)
    assert data.labels.tolist() == CLASSES.tolist()


def test_s4_object_is_named_by_its_class(write_r_file):
    s4_object = encode_node(25, b"", {"assays": X, "class": ["Seurat"]})
    with pytest.raises(InputError, match="'cells' has the R class 'Seurat'"):
        read_views(write_r_file(cells=s4_object, k=np.array([3])))
    assert "not used: cells (class Seurat)" in read_views(write_r_file(cells=s4_object, x=X)).notes[0]
