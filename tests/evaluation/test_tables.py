from pathlib import Path

import numpy as np

from mvcpipe.data import archive
from mvcpipe.evaluation.formatting import format_latex, format_markdown
from mvcpipe.evaluation.tables import aggregate_seeds, load_published_scores, score_runs

PUBLISHED_SCORES_PATH = Path(__file__).parents[2] / "config" / "published.csv"


def test_table_aggregates_seeds_and_escapes_method_names(tmp_path):
    archive.save(tmp_path / "views.h5", "views", {"labels": np.array([0, 0, 1, 1]), "fresh_labels": None})
    for seed, labels in enumerate(np.array([[1, 1, 0, 0], [0, 1, 0, 1]])):
        run = {
            "labels": labels,
            "view_labels": np.array([[0, 0, 0, 1]]),
            "provenance": {"seed": seed, "seconds": 1, "cpu_seconds": 1, "pretraining": {"seconds": 2}},
            "empty_clusters": 0,
        }
        archive.save(tmp_path / f"{seed}.h5", "run", run)
    run_group = {
        "dataset": "mnist-usps-published",
        "schedule": "short",
        "views": tmp_path / "views.h5",
        "runs": sorted(tmp_path.glob("?.h5")),
    }
    seed_scores = score_runs(
        [run_group | {"method": "DEMVC", "view": None}, run_group | {"method": "a|b_c", "view": 1}]
    )
    table = aggregate_seeds(
        seed_scores, load_published_scores(PUBLISHED_SCORES_PATH, "table3"), detailed=True
    )
    assert list(seed_scores["acc"]) == [100, 50, 75, 75]
    assert list(table.loc[0, ["worst_acc", "seconds", "seeds", "published_ari"]]) == [50, 3, 2, 99.63]
    assert "| DEMVC | 75.00 ± 35.36 [99.83] |" in format_markdown(table, "")
    assert r"| a\|b\_c | 75.00 ± 0.00 |" in format_markdown(table, "")
    assert r"a$|$b\_c & 75.00 $\pm$ 0.00 &" in format_latex(table, "")
