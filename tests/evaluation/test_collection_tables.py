import pandas as pd

from mvcpipe.evaluation.suite.collection import annotate_scores, format_page, summarize_groups

ARI_BY_SEED = {
    ("a", "ours"): [50, 70],
    ("a", "first peer"): [70, 70],  # ahead by exactly the tolerance
    ("a", "second peer"): [10, 10],
    ("b", "ours"): [80, None],
    ("b", "first peer"): [None, None],
    ("b", "second peer"): [51, 51],
    ("c", "ours"): [-20, -20],  # no peer has a result, so it is not behind
    ("c", "first peer"): [None, None],
    ("c", "second peer"): [None, None],
}


def build_scores():
    rows = [
        {"dataset": dataset, "method": method, "seed": seed, "ari": ari, "acc": ari and 90, "current": True}
        | ({"status": "ok"} if ari else {"status": "refused", "message": "too <large>"})
        for (dataset, method), values in ARI_BY_SEED.items()
        for seed, ari in enumerate(values)
    ]
    scores = pd.DataFrame(rows).assign(protocol="unchanged", chosen_with_labels=None)
    return annotate_scores(scores, {"a": "x", "b": "x", "c": "y"}, ["first peer", "second peer"])


def test_group_summary_scores_refusals_as_zero_and_counts_sets_behind():
    summary = summarize_groups(build_scores()).set_index(["method", "group"]).loc["ours"]
    assert summary.round(1).to_dict("index") == {
        "x": {"sets": 2, "ari": 50, "acc": 67.5, "sets_behind": 1, "sets_finished": 1},
        "y": {"sets": 1, "ari": -20, "acc": 90, "sets_behind": 0, "sets_finished": 1},
        "all sets": {"sets": 3, "ari": 26.7, "acc": 75, "sets_behind": 1, "sets_finished": 2},
    }


def test_page_shows_groups_seeds_and_messages():
    page = format_page(build_scores(), "mine")
    assert "| x (2) | 50.0 / 67.5 | 35.0 / 45.0 | 30.5 / 90.0 |" in page
    assert "| b, seed 1 | refused | refused | 51.0 |" in page
    assert r"- first peer, second peer refused on c: too \<large\>" in page
