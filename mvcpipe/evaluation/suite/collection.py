"""The tables of a collection: mean scores by group and by data set, and deficits to the best peer."""

from collections.abc import Collection, Mapping

import pandas as pd

from mvcpipe.evaluation.formatting import escape_markdown, format_markdown_table
from mvcpipe.evaluation.metrics import METRICS

ARI_TOLERANCE = 10
"""In percentage points. A larger deficit to the best peer counts in `sets_behind`."""
TOTAL_ROW = "all sets"
LEGEND = (
    "In percent, with k given. A data set's score is the mean over its seeds, and a refused or failed run "
    "scores 0."
)


def annotate_scores(scores: pd.DataFrame, groups: Mapping[str, str], peers: Collection[str]) -> pd.DataFrame:
    """Add the columns `group` and `peer` to the result of `score_suite_runs`. Unfinished runs score 0."""
    scores = scores.drop(columns=["protocol", "chosen_with_labels"]).fillna(dict.fromkeys(METRICS, 0))
    scores.insert(1, "group", scores["dataset"].map(groups))
    scores.insert(3, "peer", scores["method"].isin(peers))
    return scores


def average_by_dataset(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row per data set and method. `deficit` is the best peer's ARI minus the method's."""
    runs = scores.assign(finished=scores["status"] == "ok")
    groups = runs.groupby(["dataset", "group", "method", "peer"], sort=False, as_index=False)
    means = groups[["ari", "acc", "finished"]].mean()
    is_reference = means["peer"] & (means["finished"] > 0)
    best_peer_ari = means["ari"].where(is_reference).groupby(means["dataset"]).transform("max")
    return means.assign(best_peer_ari=best_peer_ari, deficit=best_peer_ari - means["ari"])


def summarize_groups(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row per group and method, followed by the rows of `TOTAL_ROW`."""
    means = average_by_dataset(scores)
    means["is_behind"] = means["deficit"].round(6) > ARI_TOLERANCE
    summaries = [
        rows.groupby(["group", "method"], sort=False, as_index=False).agg(
            sets=("dataset", "size"),
            ari=("ari", "mean"),
            acc=("acc", "mean"),
            sets_behind=("is_behind", "sum"),
            sets_finished=("finished", lambda fractions: (fractions == 1).sum()),
        )
        for rows in (means, means.assign(group=TOTAL_ROW))
    ]
    return pd.concat(summaries, ignore_index=True)


def format_summary(scores: pd.DataFrame) -> str:
    """Return the Markdown sections by group and by data set, and the messages of the unfinished runs."""
    summary, means = summarize_groups(scores), average_by_dataset(scores)
    summary["ARI / ACC"] = _format_score_pairs(summary, summary["sets_finished"] > 0)
    summary["group"] += " (" + summary["sets"].astype(str) + ")"
    means["ARI / ACC"] = _format_score_pairs(means, means["finished"] > 0)
    blocks = ["### ARI / ACC by group", LEGEND, _format_pivot(summary, "group", "ARI / ACC")]
    if scores["peer"].any():
        peer_names = escape_markdown(", ".join(scores.loc[scores["peer"], "method"].unique()))
        blocks += [
            "### Sets behind their best peer",
            f"By more than {ARI_TOLERANCE} points of ARI. The peers are {peer_names}.",
            _format_pivot(summary, "group", "sets_behind"),
        ]
    blocks += [
        "### ARI / ACC by data set",
        _format_pivot(means, "dataset", "ARI / ACC"),
        _format_notes(scores),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def format_page(scores: pd.DataFrame, title: str) -> str:
    """Return the summary, followed by the ARI of every seed."""
    seed_scores = scores.assign(run=scores["dataset"] + ", seed " + scores["seed"].astype(str))
    seed_scores["text"] = scores["ari"].map("{:.1f}".format).where(scores["status"] == "ok", scores["status"])
    seed_table = _format_pivot(seed_scores, "run", "text")
    return f"## {escape_markdown(title)}\n\n{format_summary(scores)}\n### ARI by seed\n\n{seed_table}\n"


def _format_score_pairs(means: pd.DataFrame, has_result: pd.Series) -> pd.Series:
    pairs = means["ari"].map("{:.1f}".format) + " / " + means["acc"].map("{:.1f}".format)
    return pairs.where(has_result, "0 (no result)")


def _format_pivot(table: pd.DataFrame, row_column: str, value_column: str) -> str:
    """Return a Markdown table with a column per method, in order of first appearance."""
    pivoted = table.pivot(index=row_column, columns="method", values=value_column)
    pivoted = pivoted.loc[table[row_column].unique(), table["method"].unique()]
    rows = [[row_column, *pivoted.columns], *pivoted.itertuples()]
    return format_markdown_table([[escape_markdown(str(value)) for value in row] for row in rows])


def _format_notes(scores: pd.DataFrame) -> str:
    """List each distinct error message once, with the methods and data sets that gave it."""
    notes = []
    for (status, message), rows in scores.groupby(["status", "message"], sort=False):
        for methods, datasets in _group_datasets_by_methods(rows):
            notes.append(f"{methods} {status} on {datasets}: {message}")
    if stale_methods := ", ".join(scores.loc[~scores["current"], "method"].unique()):
        notes.append(f"Kept from a run with other code, data or settings: {stale_methods}.")
    return "\n".join(f"- {escape_markdown(note)}" for note in notes)


def _group_datasets_by_methods(runs: pd.DataFrame) -> list[tuple[str, str]]:
    methods_by_dataset = runs.groupby("dataset", sort=False)["method"].unique().map(", ".join)
    return [
        (str(methods), ", ".join(datasets.index))
        for methods, datasets in methods_by_dataset.groupby(methods_by_dataset, sort=False)
    ]
