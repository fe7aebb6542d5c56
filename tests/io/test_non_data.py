"""Columns and rows that are statistics, totals, IDs or metadata, and similar ones that are data."""

import numpy as np
import pandas as pd
import pytest

from mvcpipe import InputError, read_like, read_views

GENES = [f"{family}{number}" for family in ("RPL", "ZNF", "SLC", "KRT") for number in range(1, 21)]
SAMPLES = [f"liver_{number:02}" for number in range(24)]
NAMES = [f"{first}{second}" for first in ("Al", "Bo", "Cy", "Di") for second in "abcdef"]


@pytest.fixture
def counts():
    """Genes × samples."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(4, 1.5, (len(GENES), 1)) * rng.lognormal(0, 0.5, (len(GENES), len(SAMPLES)))
    return pd.DataFrame(rng.poisson(means), pd.Index(GENES, name="gene"), SAMPLES)


STATISTICS = {
    "probability": lambda frame, rng: rng.random(len(frame)).round(4),
    "small count": lambda frame, rng: rng.integers(1, 30, len(frame)),
    "coordinate": lambda frame, rng: rng.integers(10**6, 10**8, len(frame)),
    "sum": lambda frame, rng: frame.sum(axis=1),
    "rounded mean": lambda frame, rng: frame.mean(axis=1).round(),
    "maximum": lambda frame, rng: frame.max(axis=1),
}


@pytest.mark.parametrize("sample_names", [SAMPLES, NAMES])
@pytest.mark.parametrize("column_index", [0, len(SAMPLES)])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_statistic_is_not_a_sample(
    counts, write_csv_files, infer_layout, statistic, column_index, sample_names
):
    frame = counts.set_axis(sample_names, axis=1)
    frame.insert(column_index, "zeta", STATISTICS[statistic](counts, np.random.default_rng(1)))
    training_path, new_path = write_csv_files(frame, frame[["zeta", sample_names[0]]])
    data = read_views(training_path)
    assert data.samples == sample_names
    assert read_like(infer_layout(data), new_path).samples == sample_names[:1]


@pytest.mark.parametrize("sample_names", [SAMPLES, ["pool", *SAMPLES[1:]], NAMES])
def test_shallow_or_oddly_named_sample_is_a_sample(counts, write_csv_files, sample_names):
    counts.iloc[:, 0] //= 20
    assert read_views(write_csv_files(counts.set_axis(sample_names, axis=1))).samples == sample_names


SAMPLE_VALUES = {
    "mutations": lambda counts, rng: rng.integers(0, 2, counts.shape),
    "genotypes": lambda counts, rng: rng.binomial(2, 0.9, counts.shape),
    "sparse counts": lambda counts, rng: rng.poisson(counts / 500),
    "one deep library": lambda counts, rng: counts.to_numpy() * np.where(np.arange(24) == 12, 1000, 1),
    "unequal depths": lambda counts, rng: rng.poisson(counts * rng.lognormal(0, 1, 24)),
    "logarithms": lambda counts, rng: np.log1p(counts.to_numpy()).round(2),
    "ratios": lambda counts, rng: rng.normal(0, rng.lognormal(0, 0.5, 24), counts.shape),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case_name", SAMPLE_VALUES)
def test_samples_without_a_series_of_names_are_all_kept(counts, write_csv_files, case_name, seed):
    x = SAMPLE_VALUES[case_name](counts, np.random.default_rng(seed))
    assert read_views(write_csv_files(pd.DataFrame(x, counts.index, NAMES))).samples == NAMES


@pytest.mark.parametrize("template", ["{}.mzML Peak area", "{}"])
def test_compounds_with_masses_are_features(counts, write_csv_files, template):
    rng = np.random.default_rng(0)
    frame = (counts * 1000.5).rename(columns=template.format).set_axis(pd.RangeIndex(1, 81, name="row ID"))
    frame.insert(0, "row retention time", rng.uniform(1, 9, 80))
    frame.insert(0, "row m/z", rng.uniform(100, 900, 80))
    assert read_views(write_csv_files(frame)).samples == list(map(template.format, SAMPLES))


def test_compounds_with_unfamiliar_sample_names_need_the_orientation(counts, write_csv_files):
    frame = counts.set_axis(NAMES, axis=1).set_axis([f"M{i}" for i in range(80)])
    paths = write_csv_files(frame.assign(mass=np.linspace(90, 900, 80), RT=2.5).iloc[:, ::-1].iloc[:, :12])
    with pytest.raises(InputError, match="--orientation columns"):
        read_views(paths)
    assert read_views(paths, orientation="columns").samples == NAMES[:-11:-1]


def test_maxquant_table_gives_its_normalised_intensities(counts, tmp_path):
    proteins = [f"P{10000 + 37 * i}" for i in range(78)] + ["REV__Q12345", "CON__P02768"]
    intensities = (counts * 1e5).set_axis(pd.Index(proteins, name="Protein IDs"))
    frame = pd.concat(
        [
            pd.DataFrame({"Gene names": GENES, "Peptides": 7, "Score": 31.5}, intensities.index),
            (intensities % 7).add_prefix("Peptides "),
            intensities.sum(axis=1).rename("Intensity"),
            (intensities * 1.5).add_prefix("Intensity "),
            intensities.add_prefix("LFQ intensity "),
        ],
        axis=1,
    ).assign(Reverse=[""] * 78 + ["+", ""], id=range(80))
    frame.to_csv(tmp_path / "proteinGroups.txt", sep="\t")
    pd.DataFrame({"sample": SAMPLES, "diet": list("ab") * 12})[::-1].to_csv(
        tmp_path / "diet.csv", index=False
    )
    data = read_views(tmp_path / "proteinGroups.txt", annotations=tmp_path / "diet.csv")
    np.testing.assert_array_equal(data.views[0], intensities[:78].T)
    assert data.features == [proteins[:78]]
    assert list(data.annotations["diet"]) == list("ab") * 12


def test_intensities_of_markers_are_features(write_csv_files):
    columns = [f"CD{number} intensity" for number in (3, 4, 8, 19)] + ["Cell area"]
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(50, 5)), columns=columns)
    assert read_views(write_csv_files(frame, index=False)).features == [columns]


SUMMARY_ROWS = {
    "__no_feature": lambda frame: frame.max() * 3,
    "__not_aligned": lambda frame: frame.min() * 0,
    "N_unmapped": lambda frame: frame.max() * 3,
    "unassigned reads": lambda frame: frame.max() * 3,
    "ALL": lambda frame: frame.sum(),
}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("row_name", SUMMARY_ROWS)
def test_summary_row_is_not_a_gene(counts, write_csv_files, infer_layout, row_name, is_first):
    summary = SUMMARY_ROWS[row_name](counts).to_frame(row_name).T
    frame = pd.concat([summary, counts] if is_first else [counts, summary])
    training_path, new_path = write_csv_files(frame, frame.iloc[:, :2])
    data = read_views(training_path)
    assert data.features == [GENES]
    assert f"not a feature: {row_name!r}" in " ".join(data.notes)
    np.testing.assert_array_equal(read_like(infer_layout(data), new_path).views[0], counts.T[:2])


def test_abundant_gene_and_transgene_are_genes(counts, write_csv_files):
    counts.loc["eGFP"], counts.loc["ALB"] = counts.iloc[0], counts.max() * 9
    assert read_views(write_csv_files(counts)).features == [[*GENES, "eGFP", "ALB"]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_transposed", [False, True])
def test_infinity_is_rejected_instead_of_excluded(counts, tmp_path, is_transposed):
    frame = counts.astype(float).set_axis(NAMES, axis=1)
    frame.iloc[0, 0] = np.inf
    (frame if is_transposed else frame.T).to_parquet(tmp_path / "counts.parquet")
    with pytest.raises(InputError, match="infinite"):
        read_views(tmp_path / "counts.parquet")


def test_total_row_is_not_a_sample(counts, write_csv_files):
    frame = counts.T
    frame.loc["Summe"] = frame.sum()
    assert read_views(write_csv_files(frame.rename_axis("sample"))).samples == SAMPLES


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fov", np.arange(100) % 4),
        ("ROI", 1 + np.arange(100) % 4),
        ("tile", np.arange(100) // 25),
        ("Area", 50 + np.arange(100) % 17),
        ("x_centroid", np.linspace(0, 1, 100)),
    ],
)
def test_cell_metadata_beside_counts_is_an_annotation(write_csv_files, infer_layout, name, values):
    frame = pd.DataFrame(np.random.default_rng(0).poisson(1, (100, len(GENES))), columns=GENES)
    frame.insert(0, name, values)
    training_path, new_path = write_csv_files(frame, frame[:3], index=False)
    data = read_views(training_path)
    assert (data.features, data.annotations.columns[0]) == ([GENES], name)
    assert read_like(infer_layout(data), new_path).features == [GENES]


def make_scores(**leading_columns):
    scores = np.random.default_rng(1).normal(size=(100, 3))
    return pd.DataFrame({**leading_columns, **{f"PC{i + 1}": scores[:, i] for i in range(3)}})


INTEGER_IDS = {
    "IID": lambda rng: rng.choice(10**7, 100, replace=False),
    "PTID": lambda rng: rng.choice(10**4, 100, replace=False),
    "kunde": lambda rng: 10**6 + rng.choice(10**6, 100, replace=False),
    "respondent": lambda rng: 10**4 + np.sort(rng.choice(10**4, 100, replace=False)),
    "animal": lambda rng: rng.choice(150, 100, replace=False),
}


@pytest.mark.parametrize("name", INTEGER_IDS)
def test_integer_id_is_the_id(write_csv_files, infer_layout, name):
    ids = INTEGER_IDS[name](np.random.default_rng(0))
    frame = make_scores(**{name: ids})
    training_path, new_path = write_csv_files(frame, frame[:2], index=False)
    data = read_views(training_path)
    assert (data.samples, data.features) == (list(map(str, ids)), [["PC1", "PC2", "PC3"]])
    assert read_like(infer_layout(data), new_path).samples == data.samples[:2]


def test_fitted_feature_is_not_the_id_of_new_samples(write_csv_files, infer_layout):
    ages = np.arange(100) % 50 + 20
    training_path, new_path = write_csv_files(
        make_scores(age=ages), make_scores(age=ages)[np.arange(100) % 7 > 0][:40], index=False
    )
    new_data = read_like(infer_layout(read_views(training_path)), new_path)
    np.testing.assert_array_equal(new_data.views[0][:, 0], ages[np.arange(100) % 7 > 0][:40])


def test_family_and_individual_ids_are_not_features(write_csv_files):
    ids = INTEGER_IDS["IID"](np.random.default_rng(0))
    data = read_views(write_csv_files(make_scores(**{"#FID": np.arange(100) // 4, "IID": ids}), index=False))
    assert (data.samples, data.features) == (list(map(str, ids)), [["PC1", "PC2", "PC3"]])


@pytest.mark.parametrize(("name", "mean"), [("income", 10.5), ("price", 12.6), ("population", 15)])
def test_distinct_integer_measurement_is_a_feature(write_csv_files, name, mean):
    values = np.random.default_rng(0).lognormal(mean, 0.4, 100).round()
    assert read_views(write_csv_files(make_scores(**{name: values}), index=False)).features[0][0] == name


@pytest.mark.parametrize(("shared_feature_count", "shared_id_count"), [(5, 96), (3, 40), (12, 120)])
def test_many_shared_ids_outweigh_few_shared_features(write_csv_files, shared_feature_count, shared_id_count):
    ids = pd.Index([f"{i:04}" for i in range(120)], name="Probe")
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(120, 20)), ids, [f"size {i}" for i in range(20)]
    )
    other_frame = frame.iloc[:shared_id_count, :shared_feature_count].T + 1
    data = read_views(write_csv_files(frame, other_frame))
    assert [x.shape for x in data.views] == [(120, 20), (120, shared_feature_count)]
