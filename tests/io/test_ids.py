"""Inference of the ID column, and matching of IDs across files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvcpipe.errors import InputError
from mvcpipe.io.id_matching import match_ids
from mvcpipe.io.read import read_like, read_views

ROW_INDICES = range(60)
WELLS = [f"{row}{column}" for row in "ABCDE" for column in range(1, 13)]
BARCODES = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (60, 16))]


def shuffle_rows(frame):
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("position_name", "values"),
    [
        ("well", WELLS),
        ("Well ID", WELLS),
        ("location", WELLS),
        ("position", [f"pos{i}" for i in ROW_INDICES]),
        ("", list(ROW_INDICES)),
        ("", np.random.default_rng(0).permutation(90)[:60]),
        ("Unnamed: 0", list(ROW_INDICES)),
        ("index", list(ROW_INDICES)),
        ("No", [i + 1 for i in ROW_INDICES]),
    ],
)
@pytest.mark.parametrize("column_name", ["sample_id", "Patient", "accession"])
def test_position_column_is_not_selected_as_id(
    frame_pair, write_csv_files, assert_views_equal, position_name, values, column_name
):
    frame_a, frame_b = (
        x.rename_axis(column_name).reset_index().set_axis(pd.Index(values, name=position_name))
        for x in (frame_pair[0], shuffle_rows(frame_pair[1]))
    )
    data = read_views(write_csv_files(frame_a, frame_b))
    assert data.samples == list(frame_pair[0].index)
    assert_views_equal(data, *frame_pair[:2])


@pytest.mark.parametrize("ids", [[f"k{i}" for i in ROW_INDICES], [500 + 7 * i for i in ROW_INDICES]])
def test_last_column_shared_between_files_is_the_id(frame_pair, write_csv_files, assert_views_equal, ids):
    frame_a, frame_b, _ = frame_pair
    assert_views_equal(
        read_views(
            write_csv_files(frame_a.assign(key=ids), shuffle_rows(frame_b.assign(key=ids)), index=False)
        ),
        frame_a,
        frame_b,
    )


def test_conflicting_id_columns_require_id_option(frame_pair, write_csv_files, assert_views_equal):
    frame_a, frame_b = (
        x.rename_axis("animal").reset_index().set_axis(pd.Index([f"t{i}" for i in ROW_INDICES], name="tube"))
        for x in (frame_pair[0], shuffle_rows(frame_pair[1]))
    )
    with pytest.raises(InputError, match=r"'tube' and 'animal'.*--id"):
        read_views(write_csv_files(frame_a, frame_b))
    data = read_views(write_csv_files(frame_a, frame_b), id="animal")
    assert_views_equal(data, *frame_pair[:2])
    assert list(data.annotations["tube"]) == list(frame_a.index)
    with pytest.raises(InputError, match="No table has the ID column 'mouse'"):
        read_views(write_csv_files(frame_a, frame_b), id="mouse")


@pytest.mark.parametrize(
    ("left_ids", "right_ids"),
    [
        (
            [f"P-{i}" if i % 3 else f"P{i}" for i in ROW_INDICES],
            [f"P.{i}" if i % 3 else f"P{i}" for i in ROW_INDICES],
        ),
        ([f"{i}_a b" for i in ROW_INDICES], [f"X{i}_a.b" for i in ROW_INDICES]),
        ([f"{71 + i:03}" for i in ROW_INDICES], [str(71 + i) for i in ROW_INDICES]),
        ([f"S{i:03}" for i in ROW_INDICES], [f"s{i}" for i in ROW_INDICES]),
        ([str(100 + 3 * i) for i in ROW_INDICES], [f"{100 + 3 * i}.0" for i in ROW_INDICES]),
        (BARCODES, [f"{barcode}-1" for barcode in BARCODES]),
        ([f"{barcode}-1" for barcode in BARCODES], [f"{barcode}.1" for barcode in BARCODES]),
        ([f"{barcode}-{1 + i % 2}" for i, barcode in enumerate(BARCODES)], BARCODES),
        ([f"m{i}" for i in ROW_INDICES], [f"/data/m{i}.sorted.bam" for i in ROW_INDICES]),
        (
            [f"TCGA-A2-{i:04}-01A-11R-A00Z-07" for i in ROW_INDICES],
            [f"TCGA-A2-{i:04}-01B-21D-A011-05" for i in ROW_INDICES],
        ),
        ([f"TCGA-A2-{i:04}" for i in ROW_INDICES], [f"tcga.a2.{i:04}.01a" for i in ROW_INDICES]),
        (
            [f"TCGA-A2-{i // 2:04}-{i % 2}1A-11R" for i in ROW_INDICES],
            [f"TCGA-A2-{i // 2:04}-{i % 2}1" for i in ROW_INDICES],
        ),
    ],
    ids=lambda ids: ids[1],
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_reformatted_ids_are_joined_with_note(
    frame_pair, write_csv_files, assert_views_equal, left_ids, right_ids, is_transposed
):
    frame_a, frame_b = (
        frame_pair[0].set_axis(pd.Index(left_ids, name="id")),
        shuffle_rows(frame_pair[1].set_axis(pd.Index(right_ids, name="id"))),
    )
    data = read_views(write_csv_files(frame_a, frame_b.T if is_transposed else frame_b))
    assert data.samples == left_ids and "after normalisation" in " ".join(data.notes)
    assert_views_equal(data, *frame_pair[:2])


@pytest.mark.parametrize(
    ("left_ids", "right_ids", "message"),
    [
        ([f"{barcode}-1" for barcode in BARCODES], [f"{barcode}-2" for barcode in BARCODES], "shares no ID"),
        ([f"p{i}_tumour" for i in ROW_INDICES], [f"p{i}_normal" for i in ROW_INDICES], "shares no ID"),
        (
            [f"TCGA-A2-{i:04}-01A" for i in ROW_INDICES],
            [f"TCGA-A2-{i:04}-11A" for i in ROW_INDICES],
            "shares no ID",
        ),
        (
            [f"TCGA-A2-{i:04}" for i in ROW_INDICES],
            [f"TCGA-A2-{i // 2:04}-{i % 2}1A" for i in ROW_INDICES],
            "is not unique",
        ),
        (BARCODES, [f"{BARCODES[i // 2]}-{1 + i % 2}" for i in ROW_INDICES], "is not unique"),
    ],
)
def test_ambiguous_or_distinct_ids_are_not_joined(frame_pair, write_csv_files, left_ids, right_ids, message):
    with pytest.raises(InputError, match=message):
        read_views(write_csv_files(frame_pair[0].set_axis(left_ids), frame_pair[1].set_axis(right_ids)))


@given(st.lists(st.text("aA0-. 1", min_size=1, max_size=4), unique=True, min_size=1), st.data())
def test_match_ids_prefers_exact_matches(target_ids, data):
    ids = data.draw(st.permutations(target_ids))[: data.draw(st.integers(1, len(target_ids)))]
    assert [target_ids[i] for i in match_ids(ids, target_ids, "")] == ids


@pytest.mark.parametrize("column_name", ["key", "id", ""])
@pytest.mark.parametrize("file_count", [1, 2])
def test_long_integer_ids_keep_all_digits(
    frame_pair, write_csv_files, assert_views_equal, column_name, file_count
):
    ids = pd.Index([str(10**17 + 3 * i) for i in ROW_INDICES], name=column_name)
    data = read_views(
        write_csv_files(
            *[frame_pair[0].set_axis(ids), shuffle_rows(frame_pair[1].set_axis(ids))][:file_count]
        )
    )
    assert data.samples == list(ids)
    assert_views_equal(data, *frame_pair[:file_count])


def test_annotations_are_joined_by_id(frame_pair, write_csv_files, assert_views_equal):
    frame_a, frame_b, classes = frame_pair
    clinical = pd.DataFrame(
        {"age": [f"{40 + i}" for i in ROW_INDICES], "group": np.array(list("xyz"))[classes]}, frame_a.index
    )
    clinical = clinical.assign(centre=["007", "010"] * 30, stage=[1, 2, ">2"] * 20).rename(index=str.upper)
    clinical.loc["S5", "age"], clinical.loc["S99"] = "[Not Available]", ["1", "x", "007", 1]
    *views, table = write_csv_files(frame_a, frame_b, shuffle_rows(clinical[1:]))
    data = read_views(views, annotations=table, labels="group")
    assert_views_equal(data, frame_a, frame_b)
    assert list(data.annotations.index) == data.samples and data.labels.tolist() == [-1, *classes[1:]]
    np.testing.assert_array_equal(
        data.annotations["age"], [np.nan if i in (0, 5) else 40 + i for i in ROW_INDICES]
    )
    assert data.annotations.loc["s2", ["centre", "stage"]].tolist() == ["007", ">2"]
    assert "it has 59 of the 60 samples" in " ".join(data.notes)
    with pytest.raises(InputError, match="'centre' is known for 59 of 60"):
        read_views(views, annotations=table, batch="centre")


def test_patient_annotations_are_broadcast_to_samples(frame_pair, write_csv_files, tmp_path):
    (view,) = write_csv_files(frame_pair[0].set_axis([f"TCGA-A2-{i // 2:04}-{i % 2}1A" for i in ROW_INDICES]))
    rows = [f"u{i}\tTCGA-A2-{i:04}\t{i}" for i in range(30)]
    comments = ["#Other\tPatient Identifier\tAge", "#STRING\tSTRING\tNUMBER", "#1\t1\t1"]
    (table := tmp_path / "clinic.txt").write_text("\n".join([*comments, "UUID\tPATIENT_ID\tAGE", *rows]))
    assert read_views(view, annotations=table).annotations["AGE"].tolist() == [i // 2 for i in ROW_INDICES]


def test_annotation_numbers_use_detected_number_format(frame_pair, write_csv_files, tmp_path):
    (table := tmp_path / "about.csv").write_text("id;income;change\ns0;1.200,5;−3\ns1;900;0,5\n", "utf-8")
    annotations = read_views(write_csv_files(frame_pair[0]), annotations=table).annotations
    assert annotations[:2].to_numpy().tolist() == [[1200.5, -3], [900, 0.5]]


def test_misaligned_annotations_are_rejected(frame_pair, write_csv_files):
    frame_a, frame_b, _ = frame_pair
    for table, message in [
        (frame_b.add_prefix("t", axis=0), "share no ID"),
        (frame_b.rename({"s1": "s2"}), "repeats the ID 's2'"),
    ]:
        view, path = write_csv_files(frame_a, table)
        with pytest.raises(InputError, match=message):
            read_views(view, annotations=path)


@pytest.mark.parametrize(
    "ids",
    [[f"s{i}" for i in ROW_INDICES], [f"{i}-x" for i in ROW_INDICES], [100 + 3 * i for i in ROW_INDICES]],
)
def test_graph_columns_are_aligned_with_rows(frame_pair, write_csv_files, assert_views_equal, ids):
    frame_a = frame_pair[0].set_axis(ids)
    graph = pd.DataFrame(np.random.default_rng(0).integers(1, 9, (60, 60)), ids, ids)
    shuffled_graph = graph.iloc[:2:-1, 3:].sample(frac=1, axis=1, random_state=0)
    data = read_views(
        write_csv_files(
            frame_a,
            shuffled_graph.rename(
                columns=lambda name: f"X{name}".replace("-", ".") if "-" in str(name) else name
            ),
        )
    )
    expected = np.array(graph, float)
    expected[:, :3], expected[:3] = 0, np.nan
    assert_views_equal(data, frame_a, expected)
    assert data.kinds[1] == "graph" and data.features[1] == data.samples


@pytest.mark.parametrize("header", [False, True])
def test_read_like_orders_graph_columns_as_fitted(
    frame_pair, write_csv_files, assert_views_equal, header, infer_layout
):
    frame_a, edges = frame_pair[0], np.random.default_rng(0).random((60, 60)).round(2)
    graph = pd.DataFrame(edges + edges.T, frame_a.index, frame_a.index).round(2)
    paths = [*write_csv_files(frame_a), *write_csv_files(graph.iloc[::-1, ::-1], names="g", header=header)]
    layout = infer_layout(read_views(paths))
    assert_views_equal(read_like(layout, paths), frame_a, graph)
    new_paths = write_csv_files(
        frame_a[:2].add_prefix("n", axis=0), graph.iloc[:2, ::-1].add_prefix("n", axis=0)
    )
    assert_views_equal(read_like(layout, new_paths), frame_a[:2], graph[:2])


def test_annotation_file_among_view_paths_is_not_a_view(frame_pair, write_csv_files, assert_views_equal):
    frame_a, frame_b, classes = frame_pair
    annotations = pd.DataFrame({"days": np.arange(60)[::-1] * 3, "group": classes}, frame_a.index)
    for table in (
        *write_csv_files(annotations, names="k", index=False),
        *write_csv_files(annotations[::-1], names="m"),
    ):
        data = read_views([*write_csv_files(frame_a, frame_b), table], annotations=table, labels="group")
        assert_views_equal(data, frame_a, frame_b)
        assert data.annotations["days"].equals(annotations["days"].rename_axis(None))
