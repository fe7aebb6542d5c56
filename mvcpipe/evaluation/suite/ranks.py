"""Mean ranks, and significance tests between methods (Demšar 2006). `accuracies` is data sets × methods."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from mvcpipe.evaluation.suite.scoring import average_seeds, mark_oracle_methods

SIGNIFICANCE_LEVEL = 0.05
_TEST_COLUMNS = ["method", "other", "rank", "other_rank", "sets", "wins", "losses", "p"]


def select_comparable(accuracies: pd.DataFrame) -> pd.DataFrame:
    """Drop the methods that finished under half of the data sets, then the data sets with a missing score."""
    accuracies = accuracies.dropna(how="all")
    return accuracies.loc[:, accuracies.notna().mean() >= 0.5].dropna()


def compute_mean_ranks(accuracies: pd.DataFrame) -> pd.Series:
    """Return each method's mean rank in ascending order. Rank 1 is the best."""
    return accuracies.round(6).rank(axis=1, ascending=False).mean().sort_values(kind="stable")


def compute_critical_difference(accuracies: pd.DataFrame) -> float:
    """Return the difference in mean rank above which Nemenyi's test rejects at `SIGNIFICANCE_LEVEL`."""
    dataset_count, method_count = accuracies.shape
    quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, method_count, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(method_count * (method_count + 1) / (6 * dataset_count)))


def compare_pairs(accuracies: pd.DataFrame) -> pd.DataFrame:
    """Run Wilcoxon's signed-rank test on each pair of methods, with Holm's correction over the pairs."""
    mean_ranks = compute_mean_ranks(accuracies)
    rows = []
    for pair in combinations(mean_ranks.index if len(accuracies) else [], 2):
        differences = (accuracies[pair[0]] - accuracies[pair[1]]).round(6)
        p_value = stats.wilcoxon(differences).pvalue if differences.any() and len(differences) > 1 else 1.0
        win_count, loss_count = sum(differences > 0), sum(differences < 0)
        rows.append((*pair, *mean_ranks[list(pair)], len(differences), win_count, loss_count, p_value))
    tests = pd.DataFrame(rows, columns=_TEST_COLUMNS)
    sorted_p_values = tests["p"].astype(float).sort_values()
    return tests.assign(p_holm=(sorted_p_values * np.arange(len(tests), 0, -1)).cummax().clip(upper=1))


def compare_pairs_by_protocol(scores: pd.DataFrame) -> pd.DataFrame:
    scores = mark_oracle_methods(scores)
    tests = {
        protocol: compare_pairs(select_comparable(average_seeds(scores, protocol)))
        for protocol in scores["protocol"].unique()
    }
    return pd.concat(tests, names=["protocol"]).reset_index(level=0)
