"""Several libraries: when files are concatenated, when they stay views, and when they are refused."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from mvcpipe import InputError, read_like, read_views
from mvcpipe.io.convert import convert_to_dataset

GENES = [f"ENSG{number:011}" for number in range(80)]
MARKERS = ["CD3", "CD4", "CD8", "CD14", "CD19", "CD56"]
WELLS = [f"{row}{column}" for row in "ABCD" for column in range(1, 7)]


def make_ids(prefix, count, start=0):
    return [f"{prefix}{number:03}" for number in range(start, start + count)]


def make_frame(ids, features, seed=0, index_name="sample", are_counts=False):
    """Each feature has a mean of its own, which does not depend on `seed`."""
    means = np.random.default_rng(99).gamma(0.7, 4, len(features))
    rng, shape = np.random.default_rng(seed), (len(ids), len(features))
    values = rng.negative_binomial(1, 1 / (1 + means), shape) if are_counts else rng.normal(means, 1, shape)
    return pd.DataFrame(values.round(2), pd.Index(ids, name=index_name), features)


def make_barcodes(count, seed):
    return ["".join(bases) + "-1" for bases in np.random.default_rng(seed).choice(list("ACGT"), (count, 16))]


def write_cell_ranger(directory, frame, feature_types=None):
    directory.mkdir(parents=True)
    io.mmwrite(directory / "matrix.mtx", sparse.coo_array(frame.to_numpy().T))
    (directory / "barcodes.tsv").write_text("\n".join(frame.index))
    types = feature_types or ["Gene Expression"] * frame.shape[1]
    lines = [f"{name}\t{name}\t{entry}" for name, entry in zip(frame.columns, types, strict=True)]
    (directory / "features.tsv").write_text("\n".join(lines))
    return directory


@pytest.mark.parametrize("seed", range(24))
def test_a_split_table_is_restored(seed, write_csv_files, assert_views_equal):
    rng = np.random.default_rng(seed)
    features = [GENES, MARKERS, ["height", "weight", "pulse", "glucose", "urea"]][seed % 3]
    index_name = rng.choice(["sample", "id", ""])
    frame = make_frame(make_ids(rng.choice(["L", "P", "cell"]), 90), features, seed, index_name)
    first_end, second_end = rng.integers(20, 40), rng.integers(50, 70)
    parts = [frame[:first_end], frame[first_end:second_end].iloc[:, ::-1], frame[second_end:]]
    expected_sources = np.repeat(list("abc"), list(map(len, parts))).tolist()
    if features is GENES:
        parts = [part.T if rng.random() < 0.5 else part for part in parts]

    data = read_views(write_csv_files(*parts, sep=rng.choice([",", "\t", ";"])))

    assert_views_equal(data, frame)
    assert (data.samples, data.features) == (list(frame.index), [features])
    assert data.annotations["source"].tolist() == expected_sources


def test_libraries_keep_their_common_genes_and_get_unique_ids(tmp_path, assert_views_equal):
    barcodes = make_barcodes(59, 0)
    first = make_frame(barcodes[:30], GENES[:75], 1, are_counts=True)
    second = make_frame(barcodes[29:], GENES[:2:-1], 2, are_counts=True)
    paths = [
        write_cell_ranger(tmp_path / name / "outs", x) for name, x in (("ctrl", first), ("stim", second))
    ]

    data = read_views(paths, batch="source")

    assert_views_equal(data, pd.concat([first, second])[GENES[3:75]])
    assert data.samples == [*barcodes[:29], f"{barcodes[29]}_ctrl", f"{barcodes[29]}_stim", *barcodes[30:]]
    assert (data.kinds, data.batch) == (["rna"], "source")
    assert any("kept the 72 features" in note and "dropped 8" in note for note in data.notes)


def test_multimodal_libraries_keep_their_views(tmp_path, assert_views_equal):
    types = ["Gene Expression"] * len(GENES) + ["Antibody Capture"] * len(MARKERS)
    frames = [make_frame(make_barcodes(30, seed), GENES + MARKERS, seed, are_counts=True) for seed in (1, 2)]
    paths = [write_cell_ranger(tmp_path / name, x, types) for name, x in zip("ab", frames, strict=True)]

    data = read_views(paths)

    assert data.names == ["rna", "protein"]
    assert_views_equal(data, pd.concat(frames)[GENES], pd.concat(frames)[MARKERS])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_files_are_paired_across_views_by_their_ids(order, tmp_path, assert_views_equal):
    genes, markers = make_frame(make_ids("c", 50), GENES), make_frame(make_ids("c", 50), MARKERS)
    frames = {
        "a_genes": genes[:20],
        "a_adt": markers[:20][::-1],
        "b_genes": genes[20:],
        "b_adt": markers[20:],
    }
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv")

    data = read_views([tmp_path / f"{list(frames)[index]}.csv" for index in order])

    assert_views_equal(data, genes, markers)
    assert data.annotations["source"].nunique() == 2


def test_anndata_libraries_keep_their_obs(tmp_path):
    anndata = pytest.importorskip("anndata")
    for seed, obs in enumerate([{"age": 30, "cell_type": "B"}, {"cell_type": "T"}]):
        frame = make_frame(WELLS, GENES, seed, are_counts=True)
        anndata.AnnData(frame, pd.DataFrame(obs, frame.index)).write(tmp_path / f"{seed}.h5ad")

    data = read_views(sorted(tmp_path.iterdir()), combine="samples")

    assert data.labels.tolist() == [0] * 24 + [1] * 24
    np.testing.assert_array_equal(data.annotations["age"], [30] * 24 + [np.nan] * 24)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("second_ids", [WELLS, WELLS[:16], [well.lower() for well in WELLS]])
def test_same_features_and_ids_need_combine(transpose, second_ids, write_csv_files, assert_views_equal):
    frames = [make_frame(WELLS, GENES, 1), make_frame(second_ids, GENES, 2)]
    paths = write_csv_files(*(frame.T if transpose else frame for frame in frames))

    with pytest.raises(InputError, match=r"a\.csv and .*b\.csv .*--combine samples.*--combine views"):
        read_views(paths)
    assert_views_equal(read_views(paths, combine="samples"), pd.concat(frames))
    assert [x.shape for x in read_views(paths, combine="views").views] == [(24, 80)] * 2


def test_a_shared_id_list_is_found_among_later_files(write_csv_files):
    frames = [make_frame(ids, GENES, seed) for seed, ids in enumerate([make_ids("k", 20), WELLS, WELLS])]
    with pytest.raises(InputError, match=r"b\.csv and .*c\.csv have the same features"):
        read_views(write_csv_files(*frames))


def test_files_without_ids_need_combine_only_if_their_lengths_agree(write_csv_files, assert_views_equal):
    frame = make_frame(make_ids("c", 60), MARKERS)
    assert_views_equal(read_views(write_csv_files(frame[:25], frame[25:], index=False)), frame)
    paths = write_csv_files(frame[:30], frame[30:], index=False)
    with pytest.raises(InputError, match="sample counts agree"):
        read_views(paths)
    assert read_views(paths, combine="samples").samples[29:31] == ["30_a", "1_b"]


@pytest.mark.parametrize("headings", [list(range(6)), [f"V{number}" for number in range(1, 7)]])
@pytest.mark.parametrize("index", [True, False])
def test_generic_headings_stay_views(headings, index, write_csv_files, assert_views_equal):
    frames = [make_frame(make_ids("c", 30), headings, seed) for seed in (1, 2)]
    assert_views_equal(read_views(write_csv_files(*frames, index=index)), *frames)


@pytest.mark.parametrize("width", [6, 100])
def test_generic_headings_with_other_ids_need_combine(width, write_csv_files, assert_views_equal):
    frame = make_frame(make_ids("c", 60), list(range(width)), index_name="id")
    paths = write_csv_files(frame[:30], frame[30:])
    with pytest.raises(InputError, match=r"generic headings.*--combine samples"):
        read_views(paths)
    assert_views_equal(read_views(paths, combine="samples"), frame)


def test_arrays_are_concatenated_on_request(tmp_path, assert_views_equal):
    x = np.random.default_rng(0).normal(size=(50, 4))
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    np.save(paths[0], x[:20])
    np.save(paths[1], x[20:])
    assert_views_equal(read_views(paths, combine="samples"), x)
    np.save(paths[1], x[20:, :3])
    with pytest.raises(InputError, match="same number of features"):
        read_views(paths, combine="samples")


@pytest.mark.parametrize(
    ("ids", "first_features", "second_features"),
    [
        (make_ids("S", 12), make_ids("a", 40), make_ids("b", 30)),
        (make_ids("AB", 50), make_ids("a", 8), make_ids("b", 6)),
        (make_ids("AB", 12), GENES, [f"hsa-mir-{number}" for number in range(30)]),
    ],
)
def test_transposed_views_stay_views(
    ids, first_features, second_features, write_csv_files, assert_views_equal
):
    frames = [make_frame(ids, first_features, 1, "id"), make_frame(ids, second_features, 2, "id")]
    assert_views_equal(read_views(write_csv_files(*(frame.T for frame in frames))), *frames)


def test_assays_with_some_common_names_stay_views(write_csv_files, assert_views_equal):
    frames = [make_frame(WELLS, GENES[:30], 1), make_frame(WELLS, GENES[10:40], 2)]
    assert_views_equal(read_views(write_csv_files(*frames)), *frames)


def test_a_panel_of_other_samples_needs_combine(write_csv_files, assert_views_equal):
    frame = make_frame(make_ids("k", 30), GENES)
    paths = write_csv_files(frame[:15], frame[15:][GENES[:10]])
    with pytest.raises(InputError, match=r"small part of the other's features.*--combine samples"):
        read_views(paths)
    assert_views_equal(read_views(paths, combine="samples"), frame[GENES[:10]])


def test_respelled_features_are_refused_instead_of_transposed(write_csv_files):
    frame = make_frame(make_ids("k", 80), MARKERS)
    with pytest.raises(InputError, match="exactly the same name"):
        read_views(write_csv_files(frame[:40], frame[40:].rename(columns=str.lower)))


def test_sheets_of_a_workbook_are_libraries(tmp_path, assert_views_equal):
    pytest.importorskip("openpyxl")
    frame = make_frame(make_ids("k", 40), MARKERS)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
        frame[:20].to_excel(writer, sheet_name="north")
        frame[20:].to_excel(writer, sheet_name="south")
    data = read_views(tmp_path / "book.xlsx")
    assert_views_equal(data, frame)
    assert data.annotations["source"].unique().tolist() == ["book:north", "book:south"]


def test_categorical_columns_get_the_levels_of_all_files(write_csv_files, infer_layout):
    frame = make_frame(make_ids("k", 40), MARKERS).assign(stage=np.repeat([1, 2, 2, 3], 10))
    paths = write_csv_files(frame[:20], frame[20:])
    data = read_views(paths, categorical="stage")
    assert data.features == [[*MARKERS, "stage=1", "stage=2", "stage=3"]]
    np.testing.assert_array_equal(read_like(infer_layout(data), paths).views[0], data.views[0])


def test_placeholder_headings_stay_views(write_csv_files, assert_views_equal):
    frames = [make_frame(WELLS, ["x"] * 6, seed) for seed in (1, 2)]
    assert_views_equal(read_views(write_csv_files(*frames, index=False)), *frames)


def test_plates_with_different_gene_lists_need_combine(write_csv_files):
    frames = [make_frame(WELLS, GENES, 1), make_frame(WELLS, GENES, 2)[GENES[:35]]]
    with pytest.raises(InputError, match="--combine samples"):
        read_views(write_csv_files(*(frame.T for frame in frames)))


def test_a_panel_of_the_same_samples_stays_a_view(write_csv_files, assert_views_equal):
    frames = [make_frame(WELLS, GENES, 1), make_frame(WELLS, GENES[:10], 2)]
    assert_views_equal(read_views(write_csv_files(*frames)), *frames)


def test_an_axis_without_evidence_is_refused_with_working_advice(write_csv_files):
    rng = np.random.default_rng(0)
    frames = [pd.DataFrame(rng.normal(size=(40, 8)), make_ids(name, 40), make_ids("m", 8)) for name in "ab"]
    paths = write_csv_files(*frames)
    with pytest.raises(InputError, match="may be features or samples") as error:
        read_views(paths)
    advice = re.findall(r"--combine (\w+) --orientation (\w+)", str(error.value))
    results = [read_views(paths, combine=combine, orientation=axis) for combine, axis in advice]
    assert [[x.shape for x in data.views] for data in results] == [[(80, 8)], [(8, 40), (8, 40)]]


def test_counts_and_transformed_values_are_refused(write_csv_files):
    counts = make_frame(make_ids("c", 200), GENES, are_counts=True)
    paths = write_csv_files(counts[:100], np.log1p(counts[100:]))
    with pytest.raises(InputError, match=r"contains counts, but .*b.csv contains transformed"):
        read_views(paths)
    assert len(read_views(paths, kind="measurements")) == 200


def test_text_tables_get_the_levels_of_all_files(write_csv_files):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame(
            rng.choice(levels, (20, 3)), pd.Index(make_ids(name, 20), name="id"), ["tax", "aid", "oil"]
        )
        for name, levels in (("a", ["yes", "no"]), ("b", ["yes", "abstain"]))
    ]
    data = read_views(write_csv_files(*frames))
    assert [x.shape for x in data.views] == [(40, 9)]


def test_annotation_files_follow_renamed_ids(tmp_path, write_csv_files):
    plate_ids = [WELLS[:20], WELLS[2:]]
    paths = write_csv_files(*(make_frame(ids, GENES, seed) for seed, ids in enumerate(plate_ids)))
    metadata = [pd.DataFrame({"dose": np.arange(len(ids)) + 100 * i}, ids) for i, ids in enumerate(plate_ids)]
    metadata_paths = write_csv_files(*metadata[::-1], names="yz", index_label="sample")

    data = read_views(paths, combine="samples", annotations=metadata_paths)
    assert data.annotations["dose"].tolist() == [*range(20), *range(100, 122)]

    pd.DataFrame({"dose": 1}, WELLS).to_csv(tmp_path / "layout.csv", index_label="sample")
    with pytest.raises(InputError, match=r"which library .*layout.csv describes.*--sample-sheet"):
        read_views(paths, combine="samples", annotations=tmp_path / "layout.csv")


def test_new_libraries_are_read_like_the_fitted_ones(write_csv_files, infer_layout, assert_views_equal):
    frame = make_frame(make_ids("c", 60), MARKERS)
    paths = write_csv_files(frame[:20], frame[20:45].iloc[:, ::-1].T, frame[45:])
    layout = infer_layout(read_views(paths[0]))

    assert_views_equal(read_like(layout, paths, where="source!=a"), frame[20:])
    assert read_like(layout, paths[2], batch="source").annotations["source"].unique().tolist() == ["c"]


def test_a_model_of_repeated_measures_reads_views(write_csv_files, infer_layout, assert_views_equal):
    frames = [make_frame(WELLS, MARKERS, seed) for seed in (1, 2)]
    paths = write_csv_files(*frames)
    assert_views_equal(read_like(infer_layout(read_views(paths, combine="views")), paths), *frames)


@pytest.fixture
def study_directory(tmp_path):
    """Two plates with the same wells, each in a directory with two views and its metadata."""
    for seed, name in enumerate(["ctrl", "stim"]):
        (tmp_path / name).mkdir()
        make_frame(WELLS, GENES, seed).T.to_csv(tmp_path / name / "genes.csv")
        make_frame(WELLS, MARKERS, seed)[::-1].to_csv(tmp_path / name / "markers.csv")
        pd.DataFrame({"size": np.arange(24) + 100 * seed}, WELLS).to_csv(tmp_path / name / "wells.csv")
    return tmp_path


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_a_sample_sheet_gives_views_and_annotations(
    separator, study_directory, infer_layout, assert_views_equal
):
    sheet = study_directory / "samples.csv"
    rows = [
        "sample,genes,markers_file,annotations,donor,dose,date",
        "ctrl,ctrl/genes.csv,ctrl/markers.csv,ctrl/wells.csv,007,0,1/2/2026",
        "stim,stim/genes.csv,stim/markers.csv,stim/wells.csv,008,2.5,3/2/2026",
    ]
    sheet.write_text("\n".join(rows).replace(",", separator))

    data = read_views(sample_sheet=sheet, batch=["donor", "date"])

    expected = [pd.concat(make_frame(WELLS, names, seed) for seed in (0, 1)) for names in (GENES, MARKERS)]
    assert_views_equal(data, *expected)
    assert data.names == ["genes", "markers"]
    assert data.annotations.loc["A2_stim"].to_dict() == {
        **{"source": "stim", "sample": "stim", "donor": "008", "dose": 2.5, "date": "3/2/2026"},
        **{"size": 101, "date+donor": "3/2/2026+008"},
    }
    assert_views_equal(read_like(infer_layout(data), sample_sheet=sheet), *expected)


def test_a_library_may_lack_a_view(study_directory):
    sheet = study_directory / "samples.csv"
    sheet.write_text("source,genes,markers\nx,ctrl/genes.csv,\ny,stim/genes.csv,stim/markers.csv\n")
    data = read_views(sample_sheet=sheet)
    assert np.isnan(data.views[1]).all(1).tolist() == [True] * 24 + [False] * 24
    assert data.samples[24] == "A1_y"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a header"),
        ("donor,lane\nA,1\n", "no column of files"),
        ("genes\nctrl/genes.csv\nother/genes.csv\n", "other/genes.csv does not exist"),
        ("file\nctrl/genes.csv\nctrl/genes.csv\n", "more than once"),
        ("file,donor\nctrl/genes.csv,A\n,B\n", "library 2 has no file"),
        ("file,donor\nctrl/genes.csv\n", "has 1 field"),
        ("file\nctrl/genes.csv\nctrl/markers.csv\n", "cannot be libraries of one view"),
    ],
)
def test_an_invalid_sample_sheet_is_refused(content, message, study_directory):
    (study_directory / "samples.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_views(sample_sheet=study_directory / "samples.csv")


def test_data_frames_are_joined_by_their_named_index(frame_pair):
    first, second = (frame.set_axis(pd.RangeIndex(100, 160, name="patient_id")) for frame in frame_pair[:2])
    data = convert_to_dataset([first, second[::-1]])
    np.testing.assert_array_equal(data.views[1], second)
    assert data.samples[0] == "100"
