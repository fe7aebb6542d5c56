"""Formats the suite's scores as Markdown and LaTeX, with the best label-free method in bold."""

from collections.abc import Callable

import pandas as pd

from mvcpipe.evaluation.formatting import (
    escape_latex,
    escape_markdown,
    format_latex_table,
    format_markdown_table,
)
from mvcpipe.evaluation.suite import ranks
from mvcpipe.evaluation.suite.scoring import ORACLE_SUFFIX, average_seeds, mark_oracle_methods
from mvcpipe.evaluation.suite.summary import ACC_TOLERANCE, compute_accuracy_changes, summarize_methods

METRIC_TITLES = {"acc": "ACC", "nmi": "NMI", "ari": "ARI"}
LEGEND = "In percent: mean ± standard deviation over the seeds. The best label-free method is in bold."
ORACLE_NOTE = f"{ORACLE_SUFFIX.strip()} Chosen with labels, so not a fair baseline."
DECIMALS_BY_STATISTIC = {"confidence AUC": 2, "CPU s per fit": 2}


def format_summary(scores: pd.DataFrame) -> str:
    """Return the overview and the ACC on each data set, as Markdown."""
    scores = mark_oracle_methods(scores)
    protocol = scores["protocol"].iloc[0]
    blocks = [*_format_overview(scores), f"### ACC on each data set, {protocol}", LEGEND]
    blocks += [_format_metric_table(scores, protocol, "acc"), *_format_notes(scores)]
    return "\n\n".join(blocks) + "\n"


def format_markdown(scores: pd.DataFrame, title: str) -> str:
    scores = mark_oracle_methods(scores)
    blocks = [f"# {escape_markdown(title)}", "## Summary", *_format_overview(scores)]
    blocks += ["## Each data set", LEGEND]
    for protocol in scores["protocol"].unique():
        for metric, metric_title in METRIC_TITLES.items():
            blocks += [f"### {metric_title}, {protocol}", _format_metric_table(scores, protocol, metric)]
    return "\n\n".join([*blocks, *_format_notes(scores)]) + "\n"


def format_latex(scores: pd.DataFrame, title: str) -> str:
    scores = mark_oracle_methods(scores)
    oracle_note = f" {ORACLE_NOTE}" if scores["chosen_with_labels"].notna().any() else ""
    tables = []
    for protocol in scores["protocol"].unique():
        for metric, metric_title in METRIC_TITLES.items():
            header, *body = _build_metric_rows(scores, protocol, metric, escape_latex, r"\textbf{{{}}}")
            caption = escape_latex(f"{title}: {metric_title}, {protocol}. {LEGEND}{oracle_note}")
            tables.append(format_latex_table(caption, [header], body))
    return "\n".join(tables)


def _format_overview(scores: pd.DataFrame) -> list[str]:
    """Return the Markdown blocks of the summary statistics, the protocols and the ranks."""
    columns = {}
    for name, values in summarize_methods(scores).items():
        decimals = 0 if name.startswith("sets") else DECIMALS_BY_STATISTIC.get(name, 1)
        columns[name] = values.map(_format_number, decimals=decimals)
    legend = (
        "Each figure is over the data sets that the method finished, with k given unless it says otherwise. "
        f"Behind: more than {ACC_TOLERANCE} points of ACC below the better careful baseline. "
        f"Unsteady: the seeds span more than {ACC_TOLERANCE} points."
    )
    blocks = ["### Headline figures", legend, _format_method_table(pd.DataFrame(columns))]
    return [*blocks, *_format_protocol_section(scores), *_format_rank_section(scores)]


def _format_protocol_section(scores: pd.DataFrame) -> list[str]:
    """Means are comparable only over the same data sets, so there are up to two tables.

    The first has the methods that finished every data set; the second, the data sets that all finished.
    """
    protocols = scores["protocol"].unique()
    if len(protocols) == 1:
        return []
    accuracies = pd.concat({protocol: average_seeds(scores, protocol) for protocol in protocols}, axis=1)
    is_finished = accuracies.notna().T.groupby(level=1, sort=False).all().T
    full_coverage = is_finished.loc[:, is_finished.all()]
    comparable = ranks.select_comparable(is_finished.where(is_finished))
    blocks = ["### Protocols", "Mean ACC. In brackets: the change from the complete run with the same seed."]
    for subset in [full_coverage] if full_coverage.shape == comparable.shape else [full_coverage, comparable]:
        if subset.empty:
            continue
        columns = {}
        for protocol in protocols:
            means = accuracies[protocol].loc[subset.index, subset.columns].mean()
            changes = compute_accuracy_changes(scores, protocol).loc[subset.index, subset.columns].mean()
            suffixes = changes.map(lambda change: f" ({change:+.1f})" if pd.notna(change) else "")
            columns[protocol] = means.map(_format_number) + ("" if protocol == "complete" else suffixes)
        blocks += [
            f"On the {len(subset)} data sets that these methods all finished:",
            _format_method_table(pd.DataFrame(columns)),
        ]
    return blocks


def _format_rank_section(scores: pd.DataFrame) -> list[str]:
    protocol = scores["protocol"].iloc[0]
    accuracies = ranks.select_comparable(average_seeds(scores, protocol))
    if min(accuracies.shape) < 2:
        return []
    mean_ranks = ranks.compute_mean_ranks(accuracies)
    best_method = next(
        (method for method in mean_ranks.index if not method.endswith(ORACLE_SUFFIX)), mean_ranks.index[0]
    )
    tests = ranks.compare_pairs(accuracies)
    swapped = tests.rename(columns={"method": "other", "other": "method", "wins": "losses", "losses": "wins"})
    versus_best = pd.concat([tests, swapped]).set_index(["other", "method"]).sort_index().loc[best_method]
    columns = {
        "mean rank": mean_ranks.map(_format_number, decimals=2),
        "ACC": accuracies.mean().map(_format_number),
        "wins": versus_best["wins"].map(str),
        "losses": versus_best["losses"].map(str),
        "p": versus_best["p_holm"].map("{:.2g}".format),
    }
    legend = (
        f"By ACC, on the {len(accuracies)} data sets that these methods all finished. Wins, losses and p are "
        f"against {escape_markdown(best_method)}, by Wilcoxon's signed-rank test. p has Holm's correction."
    )
    table = pd.DataFrame(columns, index=mean_ranks.index).fillna("")
    return [f"### Ranks, {protocol}", legend, _format_method_table(table)]


def _build_metric_rows(
    scores: pd.DataFrame, protocol: str, metric: str, escape_text: Callable[[str], str], bold_template: str
) -> list[list[str]]:
    """Return a header, a row per data set, and a row of means for the methods that finished every one."""
    means = average_seeds(scores, protocol, metric)
    runs = scores[scores["protocol"] == protocol]
    stds = runs.groupby(["dataset", "method"])[metric].std()
    error_statuses = runs[runs["status"] != "ok"].groupby(["dataset", "method"])["status"].first()

    def build_row(label: str, values: pd.Series, dataset: str | None) -> list[str]:
        best_value = values[[not method.endswith(ORACLE_SUFFIX) for method in values.index]].round(1).max()
        row = [escape_text(label)]
        for method, value in values.items():
            std = stds.get((dataset, method))
            text = _format_number(value) + (f" ± {std:.1f}" if pd.notna(value) and pd.notna(std) else "")
            text = escape_text(text or error_statuses.get((dataset, method), "no labels" if dataset else ""))
            is_best = round(value, 1) == best_value and not method.endswith(ORACLE_SUFFIX)
            row.append(bold_template.format(text) if is_best else text)
        return row

    dataset_rows = [build_row(dataset, values, dataset) for dataset, values in means.iterrows()]
    mean_row = build_row("mean", means.dropna(how="all").mean(skipna=False), None)
    return [["data set", *map(escape_text, means.columns)], *dataset_rows, mean_row]


def _format_metric_table(scores: pd.DataFrame, protocol: str, metric: str) -> str:
    return format_markdown_table(_build_metric_rows(scores, protocol, metric, escape_markdown, "**{}**"))


def _format_method_table(table: pd.DataFrame) -> str:
    """`table` holds strings, and is indexed by method."""
    rows = [[escape_markdown(method), *fields] for method, fields in table.iterrows()]
    return format_markdown_table([["method", *table.columns], *rows])


def _format_notes(scores: pd.DataFrame) -> list[str]:
    blocks = [ORACLE_NOTE] if scores["chosen_with_labels"].notna().any() else []
    errors = scores[scores["status"] != "ok"].groupby(["method", "status", "dataset"], sort=False)["message"]
    notes = [
        f"{method} {'failed on' if status == 'failed' else status} {dataset}: {message}"
        for (method, status, dataset), message in errors.first().items()
    ]
    if stale_methods := ", ".join(scores.loc[~scores["current"], "method"].unique()):
        notes.append(f"Kept from a run with other code, data or settings: fits of {stale_methods}.")
    if notes:
        blocks.append("\n".join(f"- {escape_markdown(note)}" for note in notes))
    return blocks


def _format_number(value: float, decimals: int = 1) -> str:
    return f"{value:.{decimals}f}" if pd.notna(value) else ""
