import numpy as np
import pandas as pd
import pytest

from mvcpipe.data import archive
from mvcpipe.evaluation.figures import missing as missing_figure
from mvcpipe.evaluation.figures import ranks as rank_figure
from mvcpipe.evaluation.figures.style import save_figure
from mvcpipe.evaluation.formatting import format_csv
from mvcpipe.evaluation.metrics import METRICS
from mvcpipe.evaluation.suite import pages, ranks, scoring
from mvcpipe.evaluation.suite.summary import summarize_methods


def test_score_suite_runs_selects_best_view_and_grid_point(tmp_path):
    archive.save(tmp_path / "v.h5", "views", {"labels": np.array([0, 0, 1, 1, -1]), "fresh_labels": None})
    correct_labels, incorrect_labels = np.array([1, 1, 0, 0, 0]), np.array([0, 0, 0, 1, 2])
    runs = {
        "g (a=1)": {"labels": incorrect_labels, "confidence": np.array([0.9, 0.5, 0.7, 0.9, 0])},
        "g (a=2)": {"labels": correct_labels},
        "single": {"labels": incorrect_labels, "view_labels": np.stack([incorrect_labels, correct_labels])},
        "limited": {"refused": "Too many."},
    }
    run_specs = []
    for method, run in runs.items():
        archive.save(tmp_path / method, "run", run | {"provenance": {"stamp": "s", "cpu_seconds": 2}})
        spec = {"dataset": "d", "method": method, "protocol": "complete", "seed": 0, "stamp": "s"}
        run_specs.append(spec | {"views": tmp_path / "v.h5", "output": tmp_path / method})
    scores = scoring.score_suite_runs(run_specs, ["single"], {"g": ["g (a=1)", "g (a=2)"]}).set_index(
        "method"
    )
    expected_rows = {
        "g (a=1)": {"acc": 75, "k": 3, "true_k": 2, "confidence": 75, "confidence_auc": 0.667},
        "single": {"acc": 100, "chosen_with_labels": "view 2"},
        "g (best of grid)": {"acc": 100, "chosen_with_labels": "g (a=2)", "cpu_seconds": 4},
        "limited": {"status": "refused", "message": "Too many."},
    }
    for method, expected in expected_rows.items():
        assert dict(scores.loc[method, list(expected)]) == expected


@pytest.fixture
def scores():
    """Scores on 8 data sets. `ours` beats the baseline by 5 on all but one, and `limited` refuses one."""
    rows = []
    for protocol, penalty in {"complete": 0, "k-unknown": 10, "missing-50": 4}.items():
        for dataset_index, dataset in enumerate(["NA", "a|b_c", *"cdefgh"]):
            offsets = {"ours": 5 if dataset_index else -5, "careful-kmeans": 0, "oracle": 20, "limited": -9}
            for method, offset in offsets.items():
                for seed in range(2 if protocol == "complete" else 1):
                    seed_offset = 4 * seed if (method, dataset_index) == ("ours", 1) else 0
                    row = {"status": "ok", "k": 10 + dataset_index, "true_k": 10, "cpu_seconds": 1.0}
                    row |= dict.fromkeys(METRICS, 50 + dataset_index + offset - penalty + seed_offset)
                    row |= {"confidence": 60, "confidence_auc": 0.75} if method == "ours" else {}
                    row |= {"chosen_with_labels": "view 1"} if method == "oracle" else {}
                    if (method, dataset_index) == ("limited", 7):
                        row = {"status": "refused", "message": "Too many."}
                    rows.append(
                        {"dataset": dataset, "method": method, "protocol": protocol, "seed": seed} | row
                    )
    return pd.DataFrame(rows).assign(current=True)


def test_summarize_methods_matches_expected_statistics(scores):
    accuracies = np.array([45, 58, 57, 58, 59, 60, 61, 62])
    assert dict(summarize_methods(scores).loc["ours"]) == {
        "sets": 8,
        "ACC": accuracies.mean(),
        "ARI": accuracies.mean(),
        "sets behind": 1,
        "sets unsteady": 1,
        "ARI, k unknown": 47.25,
        "sets with k near": 3,
        "confidence gap": abs(accuracies - 60).mean(),
        "confidence AUC": 0.75,
        "CPU s per fit": 1,
    }


def test_pages_mark_best_scores_oracles_and_refusals(scores):
    page = pages.format_markdown(scores, "T")
    assert "| data set | ours | careful-kmeans | oracle † | limited |" in page
    assert r"| a\|b\_c | **58.0 ± 2.8** | 51.0 ± 0.0 | 71.0 ± 0.0 | 42.0 ± 0.0 |" in page
    assert "| 77.0 ± 0.0 | refused |" in page and "| mean | **57.5** | 53.5 | 73.5 |  |" in page
    assert "| ours | 57.5 | 47.2 (-10.0) | 53.2 (-4.0) |" in page and "On the 7 data sets" in page
    assert "limited refused h: Too many." in page
    assert r"a$|$b\_c & \textbf{58.0 $\pm$ 2.8} &" in pages.format_latex(scores, "T")


def test_mean_ranks_and_p_values_match_expected_values(scores):
    accuracies = ranks.select_comparable(scoring.average_seeds(scores, "complete"))
    assert dict(ranks.compute_mean_ranks(accuracies)) == pytest.approx(
        {"oracle": 1, "ours": 15 / 7, "careful-kmeans": 20 / 7, "limited": 4}
    )
    tests = ranks.compare_pairs(accuracies).set_index(["method", "other"])
    assert list(tests.loc[("oracle", "ours"), ["wins", "p", "p_holm"]]) == pytest.approx(
        [7, 2 / 128, 12 / 128]
    )


def test_critical_difference_matches_demsar_example():
    accuracies = pd.DataFrame(np.zeros((14, 4)))  # 4 methods on 14 data sets
    assert ranks.compute_critical_difference(accuracies) == pytest.approx(1.25, abs=0.005)


def test_find_cliques_returns_maximal_groups():
    assert rank_figure.find_cliques(np.array([1, 1.5, 2.4, 2.5, 4]), 1) == [(1, 1.5), (1.5, 2.5)]


def test_suite_figures_plot_expected_values(scores, tmp_path):
    (tmp_path / "suite.csv").write_text(format_csv(scores))
    curves = missing_figure.draw_figure([], [tmp_path / "suite.csv"]).axes[0].lines
    assert curves[1].get_xydata().tolist() == [[0, 53], [50, 49]]
    figure = rank_figure.draw_figure([], [tmp_path / "suite.csv"])
    assert figure.axes[0].texts[0].get_text() == "oracle †  1.00"
    save_figure(lambda: figure, [tmp_path / "ranks.png"])


@pytest.mark.parametrize(
    "query", ["method == 'ours'", "dataset == 'h'", "status != 'ok'", "protocol != 'complete'"]
)
def test_pages_accept_any_subset_of_scores(scores, query):
    subset = scores.query(query)
    assert "| data set |" in pages.format_summary(subset) and r"\toprule" in pages.format_latex(subset, "T")
    assert "p_holm" in ranks.compare_pairs_by_protocol(subset)
