"""Formats result tables as CSV, Markdown and LaTeX. Rows are methods; published scores are in brackets."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from mvcpipe.evaluation.spreadsheet import escape_formula

LEGEND = "In percent; published figures are in brackets."
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "[": "{[}",  # at the start of a row, it would open the optional argument of the preceding line break
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}


class _PivotedTable(NamedTuple):
    """Escaped text. A row has the method, each metric for each data set, and the seed count."""

    datasets: list[str]
    metrics: list[str]
    rows: list[list[str]]
    notes: list[str]


def format_csv(table: pd.DataFrame, decimals: int = 3) -> str:
    escaped_columns = {
        name: column.map(lambda value: escape_formula(value) if isinstance(value, str) else value)
        for name, column in table.items()
        if column.dtype.kind == "O"
    }
    return table.assign(**escaped_columns).round(decimals).to_csv(index=False, lineterminator="\n")


def format_markdown(table: pd.DataFrame, title: str, note: str = "") -> str:
    datasets, metrics, rows, notes = _pivot_table(table, note, escape_markdown)
    header = ["method", *(f"{dataset} {metric}" for dataset in datasets for metric in metrics), "seeds"]
    caption = f"**{escape_markdown(title)}.** {LEGEND}"
    return "\n\n".join([caption, format_markdown_table([header, *rows]), *notes]) + "\n"


def format_markdown_table(rows: list[list[str]]) -> str:
    """`rows` holds escaped text, and starts with the header."""
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" + "|--:" * (len(rows[0]) - 1) + "|", *lines[1:]])


def format_latex(table: pd.DataFrame, title: str, note: str = "") -> str:
    datasets, metrics, rows, notes = _pivot_table(table, note, escape_latex)
    dataset_header = ["", *(rf"\multicolumn{{{len(metrics)}}}{{c}}{{{name}}}" for name in datasets), ""]
    metric_header = ["Method", *metrics * len(datasets), "Seeds"]
    caption = " ".join([f"{escape_latex(title)}.", LEGEND, *notes])
    return format_latex_table(caption, [dataset_header, metric_header], rows)


def format_latex_table(caption: str, header_rows: list[list[str]], body_rows: list[list[str]]) -> str:
    """All arguments hold escaped text. A table that is wider than the page is scaled down."""
    header_lines, body_lines = (
        [" & ".join(row) + r" \\" for row in rows] for rows in (header_rows, body_rows)
    )
    lines = [
        "% Needs the packages booktabs and graphicx.",
        rf"\begin{{table*}}\centering\caption{{{caption}}}",
        r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
        r"\begin{tabular}{l" + "r" * (len(header_rows[-1]) - 1) + "}",
        *(r"\toprule", *header_lines, r"\midrule", *body_lines, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def format_hub_markdown(table: pd.DataFrame) -> str:
    blocks = []
    for metric, title in (("acc", "ACC in percent"), ("iterations", "Iterations")):
        rows = [["data set", "hubness", *table["method"].unique()]]
        for dataset, dataset_rows in table.groupby("dataset", sort=False):
            values = [dataset_rows["skewness"].iloc[0], *dataset_rows[metric]]
            rows.append([escape_markdown(str(dataset)), *(f"{value:.1f}" for value in values)])
        blocks += [f"**{title}**, mean of {table['seeds'].max()} seeds.", format_markdown_table(rows)]
    return "\n\n".join(blocks) + "\n"


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_<>|&!]|\](?=[(\[:])", r"\\\g<0>", " ".join(text.split()))


def escape_latex(text: str) -> str:
    return re.sub(r"[\\~^±†\[<>|&%$#_{}]", lambda match: _LATEX_ESCAPES.get(match[0], "\\" + match[0]), text)


def _pivot_table(table: pd.DataFrame, note: str, escape_text: Callable[[str], str]) -> _PivotedTable:
    """As in the DEMVC paper, include ARI only if most of the methods have a published ARI."""
    has_published_ari = table.groupby("method")["published_ari"].count() > 0
    metrics = ["acc", "nmi", "ari"] if has_published_ari.mean() > 0.5 else ["acc", "nmi"]
    datasets = list(table["dataset"].unique())
    rows, notes = [], [escape_text(note)] if note else []
    for method, method_rows in table.groupby("method", sort=False):
        row = [str(method)]
        records_by_dataset = method_rows.set_index("dataset").to_dict("index")
        for dataset in datasets:
            record = records_by_dataset.get(dataset)
            row += [_format_score(record, metric) if record else "" for metric in metrics]
            if record and not record["seeds"]:
                notes.append(escape_text(f"{method} on {dataset} was {record['schedule']}"))
        seed_counts = sorted(set(method_rows["seeds"]) - {0})
        rows.append([escape_text(text) for text in (*row, ", ".join(map(str, seed_counts)))])
    return _PivotedTable(
        list(map(escape_text, datasets)), [metric.upper() for metric in metrics], rows, notes
    )


def _format_score(record: dict, metric: str) -> str:
    mean, std, published_score = record[metric], record[f"{metric}_sd"], record[f"published_{metric}"]
    text = f"{mean:.2f}" if pd.notna(mean) else "no labels" if record["seeds"] else "refused"
    if pd.notna(std):
        text += f" ± {std:.2f}"
    if pd.notna(published_score):
        text += f" [{published_score:.2f}]"
    return text
