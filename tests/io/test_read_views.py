import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvcpipe.data.dataset import Dataset
from mvcpipe.errors import InputError
from mvcpipe.io.convert import convert_to_views
from mvcpipe.io.read import read_like, read_views

IDS = [f"s{i}" for i in range(300)]
NO_NAMES = {"index": False, "header": False}


@pytest.fixture
def omics_frames(blobs):
    (view_a, view_b), classes = blobs()
    frames = [
        pd.DataFrame(x.round(4), IDS).add_prefix(prefix) for x, prefix in ((view_a, "gene"), (view_b, "cd"))
    ]
    return *frames, classes


@pytest.mark.parametrize(
    "ids", [IDS, [f"{i:03}" for i in range(300)], [str(1000 + 7 * i) for i in range(300)]]
)
@pytest.mark.parametrize("column_name", ["", "id", "person"])
def test_files_are_joined_by_id(omics_frames, assert_views_equal, write_csv_files, ids, column_name):
    frame_a, frame_b = (frame.set_axis(pd.Index(ids, name=column_name)) for frame in omics_frames[:2])
    data = read_views(write_csv_files(frame_a, frame_b.sample(frac=1, random_state=0)))
    assert data.samples == ids
    assert_views_equal(data, frame_a, frame_b)


def test_shuffled_row_numbers_are_joined_as_ids(omics_frames, assert_views_equal, write_csv_files):
    frame_a, frame_b = (frame.set_axis(pd.RangeIndex(300, name="person")) for frame in omics_frames[:2])
    assert_views_equal(
        read_views(write_csv_files(frame_a, frame_b.sample(frac=1, random_state=0))), frame_a, frame_b
    )


@pytest.mark.parametrize("has_same_columns", [False, True])
def test_ids_absent_from_one_file_get_missing_view(
    omics_frames, assert_views_equal, write_csv_files, has_same_columns
):
    frame_a, frame_b = omics_frames[0], omics_frames[0] + 0 if has_same_columns else omics_frames[1]
    data = read_views(write_csv_files(frame_a, frame_b[50:]), combine="views" if has_same_columns else None)
    assert_views_equal(data, frame_a, frame_b[50:].reindex(IDS))
    assert "50 of 300 samples have a missing view: b for 50." in data.notes


@pytest.mark.parametrize("options", [{}, {"index": False}, NO_NAMES, NO_NAMES | {"na_rep": "NaN"}])
def test_nan_rows_are_a_missing_view(omics_frames, write_csv_files, options):
    frame_a, frame_b, _ = omics_frames
    frame_b.iloc[[0, 7, 299]] = np.nan
    data = read_views(write_csv_files(frame_a, frame_b, **options))
    assert np.flatnonzero(~convert_to_views(data).present[:, 1]).tolist() == [0, 7, 299]


def test_sample_without_values_is_excluded_with_note(omics_frames, assert_views_equal, write_csv_files):
    frame_a, frame_b, _ = omics_frames
    frame_a.iloc[7] = frame_b.iloc[7] = np.nan
    data = read_views(write_csv_files(frame_a, frame_b))
    assert_views_equal(data, frame_a.dropna(), frame_b.dropna())
    assert "Excluded, with no value in any view: s7." in data.notes


def test_alignment_errors_name_the_files(omics_frames, write_csv_files):
    frame_a, frame_b, _ = omics_frames
    for frames, options, message in [
        ((frame_a, frame_b.rename({"s5": "s4"})), {}, r"b\.csv repeats the ID 's4'"),
        ((frame_a, frame_b[:290]), NO_NAMES, r"a\.csv has 300, .*b\.csv has 290"),
        ((frame_a, frame_a[:290]), {"index": False}, r"a\.csv has 300, .*b\.csv has 290"),
        ((frame_a, frame_a[:290]), NO_NAMES, r"a\.csv has 300, .*b\.csv has 290"),
        (
            (frame_a, frame_b.add_prefix("t", axis=0)),
            {},
            r"a\.csv shares no ID with .*b\.csv.*'s0' and 'ts0'",
        ),
        ((frame_a, frame_a.iloc[:, :15].add_prefix("t", axis=0)), {}, "shares no ID"),
        ((frame_a, frame_a.add_prefix("t", axis=0)), {}, "shares no ID"),
    ]:
        with pytest.raises(InputError, match=message):
            read_views(write_csv_files(*frames, **options), combine="views")


@pytest.mark.parametrize("options", [{}, NO_NAMES])
@pytest.mark.parametrize("transpose_flags", [(True, True), (True, False), (False, True)])
def test_features_by_samples_table_is_transposed(
    omics_frames, assert_views_equal, write_csv_files, options, transpose_flags
):
    data = read_views(
        write_csv_files(
            *(x.T if transpose else x for x, transpose in zip(omics_frames, transpose_flags, strict=False)),
            **options,
        )
    )
    assert_views_equal(data, *omics_frames[:2])
    assert data.samples == (None if options else IDS)


def test_shared_ids_transpose_tall_files(omics_frames, assert_views_equal, write_csv_files):
    frame_a, frame_b = omics_frames[0][:6], omics_frames[1][:6]
    assert_views_equal(read_views(write_csv_files(frame_a.T, frame_b[::-1].T)), frame_a, frame_b)


def test_ambiguous_orientation_requires_option(omics_frames, assert_views_equal, write_csv_files):
    paths = write_csv_files(omics_frames[0].T, **NO_NAMES)
    with pytest.raises(InputError, match="--orientation"):
        read_views(paths)
    assert_views_equal(read_views(paths, orientation="columns"), omics_frames[0])
    assert_views_equal(read_views(paths, orientation="rows"), omics_frames[0].T)
    with pytest.raises(InputError, match="rows, columns or auto"):
        read_views(paths, orientation="sideways")


@pytest.mark.parametrize("name", ["label", "Class", "true_label", "cellType", "y"])
@pytest.mark.parametrize("is_first", [False, True])
def test_label_column_is_not_a_feature(omics_frames, assert_views_equal, write_csv_files, name, is_first):
    frame_a, frame_b, classes = omics_frames
    labelled_frame = frame_a.copy()
    labelled_frame.insert(0 if is_first else 20, name, classes + 1)
    data = read_views(write_csv_files(labelled_frame, frame_b, index=False))
    assert_views_equal(data, frame_a, frame_b)
    np.testing.assert_array_equal(data.labels, classes)
    assert any(name in note and "not a feature" in note for note in data.notes)


@pytest.mark.parametrize("options", [{}, NO_NAMES])
def test_integer_column_shared_by_all_views_is_the_labels(
    omics_frames, assert_views_equal, write_csv_files, options
):
    frame_a, frame_b, classes = omics_frames
    data = read_views(
        write_csv_files(frame_a.assign(group=classes), frame_b.assign(group=classes), **options)
    )
    assert_views_equal(data, frame_a, frame_b)
    np.testing.assert_array_equal(data.labels, classes)


def test_labels_option_selects_column(omics_frames, assert_views_equal, write_csv_files):
    frame_a, frame_b, classes = omics_frames
    paths = write_csv_files(frame_a.assign(batch=classes, tissue=np.array(list("xyz"))[2 - classes]), frame_b)
    data = read_views(paths, labels="batch")
    assert_views_equal(data, frame_a, frame_b)
    np.testing.assert_array_equal(data.labels, classes)
    np.testing.assert_array_equal(read_views(paths, labels="tissue").labels, 2 - classes)
    with pytest.raises(InputError, match=r"'organ'.*Known: tissue"):
        read_views(paths, labels="organ")


@pytest.mark.parametrize("use_text_labels", [False, True])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_labels_option_reads_file(omics_frames, write_csv_files, use_text_labels, index, header):
    frame_a, frame_b, classes = omics_frames
    column = pd.Series(
        np.array(["B cell", "NK", "T cell"])[classes] if use_text_labels else classes, IDS, name="kind"
    )
    (path,) = write_csv_files(column[:9:-1] if index else column, names="k", index=index, header=header)
    expected = np.where(np.arange(300) < 10 * index, -1, classes)
    np.testing.assert_array_equal(read_views(write_csv_files(frame_a, frame_b), labels=path).labels, expected)


def test_label_file_among_view_paths_is_not_a_view(omics_frames, assert_views_equal, write_csv_files):
    frame_a, frame_b, classes = omics_frames
    for name, is_explicit in (("labels", False), ("known", True)):
        paths = write_csv_files(frame_a, frame_b, pd.Series(classes), names=["a", "b", name], **NO_NAMES)
        data = read_views(paths, labels=paths[2] if is_explicit else None)
        assert_views_equal(data, frame_a, frame_b)
        np.testing.assert_array_equal(data.labels, classes)


def test_read_like_reads_one_sample_from_npz(omics_frames, assert_views_equal, tmp_path, infer_layout):
    frame_a, frame_b, _ = omics_frames
    np.savez(tmp_path / "new.npz", frame_a[:1], frame_b[:1])
    assert_views_equal(
        read_like(infer_layout(Dataset([frame_a, frame_b], ["view1", "view2"])), [tmp_path / "new.npz"]),
        frame_a[:1],
        frame_b[:1],
    )


def test_label_count_mismatch_is_rejected(omics_frames, write_csv_files, tmp_path):
    np.save(tmp_path / "known.npy", omics_frames[2][:299])
    with pytest.raises(InputError, match=r"known\.npy has 299 labels, but there are 300"):
        read_views(write_csv_files(*omics_frames[:2]), labels=tmp_path / "known.npy")


@pytest.mark.parametrize("options", [{}, NO_NAMES])
@pytest.mark.parametrize("row_count", [1, 2, 20, 30])
def test_read_like_matches_files_to_schemas(
    omics_frames, assert_views_equal, write_csv_files, options, row_count, infer_layout
):
    frame_a, frame_b, classes = omics_frames
    layout = infer_layout(
        read_views(write_csv_files(frame_a.assign(group=classes), frame_b.assign(group=classes), **options))
    )
    frame_a, frame_b, new_classes = frame_a[:row_count], frame_b[:row_count], classes[:row_count]
    assert_views_equal(
        read_like(
            layout,
            write_csv_files(
                frame_a.assign(group=new_classes), frame_b.assign(group=new_classes), names="xy", **options
            ),
        ),
        frame_a,
        frame_b,
    )
    assert_views_equal(
        read_like(layout, write_csv_files(frame_b, frame_a, names="xy", **options)), frame_a, frame_b
    )
    assert_views_equal(
        read_like(layout, write_csv_files(frame_a, frame_b.T, names="xy", **options)), frame_a, frame_b
    )
    assert_views_equal(read_like(layout, write_csv_files(frame_b, names="x", **options)), None, frame_b)


def test_read_like_requires_placeholder_for_ambiguous_view(
    omics_frames, assert_views_equal, write_csv_files, infer_layout
):
    frame_b = omics_frames[1]
    layout, new_paths = (
        infer_layout(read_views(write_csv_files(frame_b, frame_b + 1, **NO_NAMES))),
        write_csv_files(frame_b, names="x", **NO_NAMES),
    )
    with pytest.raises(InputError, match="with - for each view"):
        read_like(layout, new_paths)
    assert_views_equal(read_like(layout, [None, *new_paths]), None, frame_b)


def test_reader_imports_neither_torch_nor_sklearn():
    code = "import sys, mvcpipe.io.read; print({'torch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.shared
@pytest.mark.parametrize(
    ("pattern", "sample_count", "widths", "class_count"),
    [
        ("Handwritten.mat", 2000, [216, 76, 64, 6, 240, 47], 10),
        ("mfeat-*.csv", 2000, [76, 64], 10),
        ("mfeat-kar.csv", 2000, [64], 10),
        ("BBCSport_sparse.mat", 544, [3183, 3203], 5),
        ("BBCSport_v73.mat", 544, [3183, 3203], 5),
        ("NGs.mat", 500, [2000] * 3, 5),
        ("NGs_Per0.5.mat", 500, [2000] * 3, 5),
        ("100leaves.mat", 1600, [64] * 3, 100),
        ("Scene-15.mat", 4485, [20, 59, 40], 15),
        ("BDGP.mat", 2500, [1750, 79], 5),
        ("COREAD_*.csv", 121, [100, 500, 200], 2),
        ("citeseq_demo.h5mu", 500, [2000, 10], 15),
    ],
)
def test_real_files_have_expected_shapes(shared, pattern, sample_count, widths, class_count):
    labels = "rna_annotations" if "citeseq" in pattern else None
    data = read_views(sorted((shared / "real").glob(pattern)), labels=labels)
    assert [x.shape for x in data.views] == [(sample_count, width) for width in widths]
    assert data.labels.max() + 1 == class_count
    assert sparse.issparse(data.views[0]) == ("sparse" in pattern or "citeseq" in pattern)
