import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from mvcpipe.data.modality import MODALITIES
from mvcpipe.data.modality_inference import infer_modality

SAMPLE_COUNT = 200
SEEDS = range(4)


def make_counts(rng, feature_count, mean_scale=2.0, sample_count=SAMPLE_COUNT):
    """Overdispersed counts, whose features differ in abundance and whose samples differ in depth."""
    means = mean_scale * rng.lognormal(0, 1, feature_count) * rng.lognormal(0, 0.4, (sample_count, 1))
    return rng.poisson(means * rng.gamma(1.5, 1 / 1.5, means.shape))


def make_antibody_counts(rng, sample_count=SAMPLE_COUNT):
    """14 antibodies, each of which marks one of two cell types and is background in the other."""
    is_positive = np.arange(14) % 2 == rng.integers(2, size=(sample_count, 1))
    return make_counts(rng, 14, 50, sample_count) * np.where(is_positive, 30, 1)


def make_estimated_counts(rng):
    counts = make_counts(rng, 300, 30)
    return np.where(rng.random(counts.shape) < 0.3, (counts * rng.random(counts.shape)).round(3), counts)


def make_clinical_table(rng):
    """Age, blood pressures, pulse, cholesterol, platelets, grade, sex, and one skewed enzyme."""
    normal_columns = rng.normal((60, 130, 80, 70, 200, 250), (10, 15, 8, 9, 30, 50), (SAMPLE_COUNT, 6))
    return np.c_[
        normal_columns,
        rng.integers(1, 5, SAMPLE_COUNT),
        rng.integers(2, size=SAMPLE_COUNT),
        rng.lognormal(6, 1, SAMPLE_COUNT),
    ].round()


def make_distance_matrix(rng):
    points = rng.normal(size=(SAMPLE_COUNT, 3))
    return cdist(points, points)


def make_knn_graph(rng, min_rank=1):
    """A directed graph. With `min_rank` 0, each node has a self-loop."""
    ranks = make_distance_matrix(rng).argsort(1).argsort(1)
    return (min_rank <= ranks) & (ranks <= 5)


def make_weighted_graph(rng):
    return make_knn_graph(rng) * rng.random((SAMPLE_COUNT, SAMPLE_COUNT))


TABLE_CASES = {
    "real numbers": ("measurements", "", lambda rng: rng.normal(size=(SAMPLE_COUNT, 40))),
    "clinical table": ("measurements", "", make_clinical_table),
    "grades": ("measurements", "", lambda rng: rng.integers(0, 4, (SAMPLE_COUNT, 34))),
    "marks out of 100": ("measurements", "", lambda rng: rng.binomial(100, 0.7, (SAMPLE_COUNT, 12))),
    "pixels": (
        "measurements",
        "",
        lambda rng: rng.normal(0, 200, (SAMPLE_COUNT, 256)).clip(0, 255).astype(np.uint8),
    ),
    "few counts": ("measurements", "", lambda rng: make_counts(rng, 4, 50)),
    "narrow, mostly zero": (
        "measurements",
        "",
        lambda rng: rng.random((SAMPLE_COUNT, 9)) * (rng.random((SAMPLE_COUNT, 9)) < 0.05),
    ),
    "logged counts": ("measurements", "rna", lambda rng: np.log1p(make_counts(rng, 300))),
    "scaled counts": (
        "measurements",
        "rna",
        lambda rng: make_counts(rng, 300) * rng.random((SAMPLE_COUNT, 1)),
    ),
    "copy number calls": ("measurements", "rna", lambda rng: rng.integers(-2, 3, (SAMPLE_COUNT, 300))),
    "rounded logs": (
        "measurements",
        "rna",
        lambda rng: rng.normal(8, 2, (SAMPLE_COUNT, 300)).clip(0).round(),
    ),
    "word counts": ("words", "", lambda rng: make_counts(rng, 500, 0.02)),
    "weighted words": ("words", "", lambda rng: make_counts(rng, 500, 0.02) * rng.random(500)),
    "many counts": ("rna", "", lambda rng: make_counts(rng, 300)),
    "very many counts": ("rna", "", lambda rng: make_counts(rng, 1500)),
    "sparse genes": ("rna", "Gene Expression", lambda rng: make_counts(rng, 500, 0.02)),
    "estimated counts": ("rna", "", make_estimated_counts),
    "transcripts per million": ("rna", "rna", lambda rng: make_counts(rng, 300, 90) * rng.random(300)),
    "a panel": ("protein", "", make_antibody_counts),
    "a named panel": ("protein", "pbmc_adt", lambda rng: make_counts(rng, 14, 50)),
    "visits": ("measurements", "", lambda rng: make_counts(rng, 14, 50)),
    "rna inside a word": ("measurements", "maternal", lambda rng: make_counts(rng, 14, 50)),
    "peak inside a word": ("words", "speaker", lambda rng: make_counts(rng, 500, 0.02)),
    "peak as an ordinary word": ("measurements", "peak_hours", lambda rng: make_counts(rng, 14, 50)),
    "a large panel": ("protein", "Antibody Capture", lambda rng: make_counts(rng, 150, 50)),
    "fragments": ("atac", "Peaks", lambda rng: make_counts(rng, 500, 0.02)),
    "binary peaks": ("atac", "atac", lambda rng: rng.random((SAMPLE_COUNT, 500)) < 0.03),
    "dense booleans": ("binary", "", lambda rng: rng.random((SAMPLE_COUNT, 12)) < 0.5),
    "sparse booleans": ("binary", "", lambda rng: rng.random((SAMPLE_COUNT, 500)) < 0.03),
}
GRAPH_CASES = {
    "distances": make_distance_matrix,
    "similarities": lambda rng: np.exp(-make_distance_matrix(rng)),
    "correlations with rounding noise": lambda rng: (
        np.corrcoef(rng.normal(size=(SAMPLE_COUNT, 9))) * rng.normal(1, 1e-8, SAMPLE_COUNT)
    ),
    "dense edges": lambda rng: make_distance_matrix(rng) < 2,
    "directed": make_knn_graph,
    "directed, with loops": lambda rng: make_knn_graph(rng, 0),
    "directed and weighted": make_weighted_graph,
}


def test_cases_cover_every_inferable_modality():
    assert {expected_kind for expected_kind, _, _ in TABLE_CASES.values()} | {"graph", "images"} == set(
        MODALITIES
    ) - {"categorical"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case_name", TABLE_CASES)
def test_inference_is_invariant_to_storage_format_and_order(case_name, seed):
    expected_kind, view_name, make_view = TABLE_CASES[case_name]
    x = make_view(rng := np.random.default_rng(seed))
    shuffled = rng.permutation(rng.permutation(x), axis=1)
    variants = [x, sparse.csr_array(x), x.astype(np.float32), np.asfortranarray(x), shuffled]
    assert [infer_modality(variant, view_name) for variant in variants] == [expected_kind] * len(variants)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case_name", TABLE_CASES)
def test_inference_is_invariant_to_missing_values_and_absent_samples(case_name, seed):
    expected_kind, view_name, make_view = TABLE_CASES[case_name]
    x = make_view(rng := np.random.default_rng(seed)).astype(float)
    with_missing = np.where(rng.random(x.shape) < 0.3, np.nan, x)
    absent_rows = np.full((9 * SAMPLE_COUNT, x.shape[1]), np.nan)
    sparse_absent_rows = (
        sparse.eye_array(1, x.shape[1], format="csr")[np.zeros(9 * SAMPLE_COUNT, int)] * np.nan
    )
    variants = [
        with_missing,
        sparse.csr_array(with_missing),
        np.r_[absent_rows, x],
        sparse.vstack([sparse_absent_rows, x], format="csr"),
    ]
    assert [infer_modality(variant, view_name) for variant in variants] == [expected_kind] * len(variants)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case_name", GRAPH_CASES)
def test_inference_detects_graphs(case_name, seed):
    x = GRAPH_CASES[case_name](rng := np.random.default_rng(seed))
    order = rng.permutation(SAMPLE_COUNT)
    with_absent_rows = np.where(rng.random((SAMPLE_COUNT, 1)) < 0.2, np.nan, x)
    variants = [x, sparse.csr_array(x), x[order][:, order], with_absent_rows]
    assert [infer_modality(variant) for variant in variants] == ["graph"] * len(variants)


def test_square_table_is_not_inferred_as_graph():
    rng = np.random.default_rng(0)
    assert infer_modality(rng.normal(size=(SAMPLE_COUNT, SAMPLE_COUNT))) == "measurements"
    assert infer_modality(make_counts(rng, SAMPLE_COUNT)) == "rna"
    assert infer_modality(rng.random((SAMPLE_COUNT, SAMPLE_COUNT)) < 0.05) == "binary"
    assert infer_modality(make_distance_matrix(rng)[:5, :5]) == "measurements"


def test_inference_subsamples_rows_from_entire_view():
    x = make_antibody_counts(np.random.default_rng(0), sample_count=9000).astype(float)
    assert infer_modality(x) == "protein"
    x[6000:] += 0.5
    assert infer_modality(x) == infer_modality(x[::-1]) == "measurements"


@pytest.mark.parametrize("shape", [(SAMPLE_COUNT, 8, 8), (SAMPLE_COUNT, 8, 8, 3)])
def test_inference_detects_images(shape):
    assert infer_modality(np.zeros(shape, np.uint8)) == "images"


@pytest.mark.parametrize(
    ("view_name", "feature_template", "expected_kind"),
    [
        ("scRNA", "", "rna"),
        ("bulkRNAseq2", "", "rna"),
        ("journal", "Item{}", "words"),
        ("adt", "", "protein"),
        ("protocol", "", "words"),
        ("view1", "ENSG0000000{}", "rna"),
        ("view1", "CD{}_TotalSeqB", "protein"),
        ("view1", "chr1:1000{}-20000", "atac"),
        ("atac", "ENSG0000000{}", "atac"),
    ],
)
def test_view_and_feature_names_determine_assay_of_counts(view_name, feature_template, expected_kind):
    x = make_counts(np.random.default_rng(0), 500, 0.02)
    assert infer_modality(x, view_name, [feature_template.format(i) for i in range(500)]) == expected_kind


@pytest.mark.parametrize("seed", SEEDS)
def test_normalized_sparse_view_is_not_inferred_as_counts(seed):
    x = np.log1p(make_counts(np.random.default_rng(seed), 500, 0.02))
    assert infer_modality(sparse.csr_array(x), "rna") not in ("rna", "protein", "atac")


@pytest.mark.parametrize("value", [np.nan, 0, 7])
@pytest.mark.parametrize("shape", [(1, 1), (20, 8), (20, 20)])
def test_constant_view_is_not_inferred_as_counts(value, shape):
    assert infer_modality(np.full(shape, value), "rna") not in ("rna", "protein", "atac")
