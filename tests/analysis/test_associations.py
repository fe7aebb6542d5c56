import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mvcpipe.analysis.associations import compute_associations
from mvcpipe.analysis.batch_names import is_batch_name

LABELS = np.arange(300) % 3
BATCH_NAMES = [
    *("batch", "Batch_ID", "seqBatch", "donor", "donor_id"),
    *("orig.ident", "rna:lane", "Plate", "sample", "site"),
]
NON_BATCH_NAMES = [
    *("cell_type", "subtype", "cms_label", "sample_type"),
    *("tumor_site", "donor_age", "msi", "batch_clusters"),
]


def compute_associations_by_name(labels=LABELS, **columns):
    associations = compute_associations(pd.DataFrame(columns), labels, 4, None)
    return {association.name: association for association in associations}


def test_associations_match_scipy_on_non_missing_values():
    rng = np.random.default_rng(0)
    ages = rng.integers(30, 60, 300) + 2.0 * LABELS
    stages = rng.integers(1, 4, 300) + (LABELS == 2) * 1.0
    ages[:20] = stages[:20] = np.nan
    associations = compute_associations_by_name(age=ages, stage=stages)
    assert list(associations) == ["stage", "age"]
    stage_test, age_test = associations.values()
    expected = stats.kruskal(*(ages[20:][LABELS[20:] == cluster] for cluster in range(3)))
    assert (age_test.statistic, age_test.p_value) == pytest.approx(tuple(expected))
    table = pd.crosstab(LABELS, stages).to_numpy()
    assert stage_test.p_value == pytest.approx(stats.chi2_contingency(table).pvalue)
    assert stage_test.effect_size == pytest.approx(stats.contingency.association(table))
    assert (stage_test.levels, stage_test.sample_count) == (["1", "2", "3", "4"], 280)
    assert stage_test.cluster_table.tolist() == [*table.tolist(), [0] * 4]


def test_small_expected_counts_use_permutation_p_value():
    labels, is_mutated = np.repeat([0, 1], [4, 36]), np.isin(np.arange(40), [0, 1, 10])
    association = compute_associations_by_name(labels, mutated=is_mutated)["mutated"]
    assert stats.chi2(1).sf(association.statistic) < 0.001  # the asymptotic p-value is far too small
    expected = stats.fisher_exact(association.cluster_table[:2]).pvalue
    assert association.p_value == pytest.approx(expected, rel=0.2)


def test_p_values_are_adjusted_across_annotations():
    rng = np.random.default_rng(0)
    columns = {f"column{i}": rng.normal(size=300) + 0.05 * i * LABELS for i in range(6)}
    associations = compute_associations_by_name(**columns).values()
    expected = stats.false_discovery_control([association.p_value for association in associations])
    assert [association.adjusted_p_value for association in associations] == pytest.approx(expected)


def test_identical_distributions_have_zero_effect_size():
    association = compute_associations_by_name(dose=np.arange(300) // 3 * 0.5)["dose"]
    assert (association.effect_size, association.p_value) == pytest.approx((0, 1), abs=1e-6)


def test_any_dtype_is_tested_except_id_and_constant_columns():
    associations = compute_associations_by_name(
        id=[f"s{i}" for i in range(300)],
        constant="a",
        empty=np.nan,
        nullable=pd.array([None, *range(299)], "Int64"),
        date=pd.to_datetime(LABELS, unit="D"),
        mixed=pd.Series(["a", 1, None] * 100),
        unused_levels=pd.Categorical.from_codes(LABELS, list("abcde")),
    )
    assert set(associations) == {"nullable", "date", "mixed", "unused_levels"}


@pytest.mark.parametrize("name", BATCH_NAMES + NON_BATCH_NAMES)
def test_batch_effect_requires_batch_name(name):
    assert is_batch_name(name) == (name in BATCH_NAMES)
    assert compute_associations_by_name(**{name: LABELS})[name].is_batch_effect == (name in BATCH_NAMES)


def test_batch_effect_requires_large_corrected_effect_size():
    rng = np.random.default_rng(0)
    weak_covariate = np.where(rng.random(300) < 0.2, LABELS, rng.integers(3, size=300))
    associations = compute_associations_by_name(
        donor=rng.integers(100, size=300),
        batch=weak_covariate,
        plate=10 * LABELS + weak_covariate * 3 + np.arange(300) % 2,
    )
    assert [name for name, association in associations.items() if association.is_batch_effect] == ["plate"]
