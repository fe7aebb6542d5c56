"""Regenerates the manual's tables from the workflow's outputs: `python docs/tables.py results`.

A table is delimited by `<!-- table: NAME -->` and `<!-- end -->`, and is unchanged if its output is missing.
The workflow's figures replace those of the same name in `img/`.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from mvcpipe.evaluation.formatting import format_markdown_table

TABLE_BLOCK_PATTERN = re.compile(r"(?s)(<!-- table: (\S+) -->\n).*?(<!-- end -->)")


def format_frame(table: pd.DataFrame, index_name: str) -> str:
    rows = table.fillna("").astype(str).reset_index().to_numpy().tolist()
    return format_markdown_table([[index_name, *table.columns], *rows])


def format_numbers(column: pd.Series, decimals: int = 2) -> pd.Series:
    return column.map(lambda value: "" if pd.isna(value) else f"{value:.{decimals}f}")


def format_with_published(scores: pd.DataFrame, metric: str) -> pd.Series:
    published_scores = format_numbers(scores[f"published_{metric}"])
    return format_numbers(scores[metric]) + published_scores.map(lambda text: text and f" [{text}]")


def build_method_table(table_name: str, extra_metrics: list[str], results_directory: Path) -> str:
    scores = pd.read_csv(results_directory / f"{table_name}.csv")
    columns = [
        format_with_published(scores, "acc"),
        *(format_numbers(scores[name]) for name in extra_metrics),
    ]
    scores["text"] = (
        pd.concat(columns, axis=1).agg(" / ".join, axis=1).where(scores["seeds"] > 0, "too large")
    )
    table = scores.pivot(index="method", columns="dataset", values="text")
    return format_frame(table.loc[scores["method"].unique(), scores["dataset"].unique()], "Method")


def build_image_table(results_directory: Path) -> str:
    scores = pd.read_csv(results_directory / "images.csv", index_col=["method", "dataset"])
    consensus_scores = scores.loc["consensus"]
    columns = {
        "ACC": format_numbers(consensus_scores["acc"]),
        "NMI": format_numbers(consensus_scores["nmi"]),
        "Held-out": format_numbers(consensus_scores["fresh_acc"]),
        "CPU seconds": format_numbers(consensus_scores["cpu_seconds"], 0),
        "Careful k-means ACC": format_numbers(scores.loc["careful k-means", "acc"]),
    }
    return format_frame(pd.DataFrame(columns, consensus_scores.index), "Data set")


def build_k_selection_table(results_directory: Path) -> str:
    scores = pd.read_csv(results_directory / "suite.csv")
    scores = scores.query("protocol == 'k-unknown' and seed == 0 and status == 'ok'")
    scores["text"] = format_numbers(scores["k"], 0) + " / " + format_numbers(scores["ari"], 1)
    table = scores.pivot(index="dataset", columns="method", values="text")
    table.insert(0, "Classes", format_numbers(scores.groupby("dataset")["true_k"].first(), 0))
    columns = ["Classes", "consensus", "careful-kmeans", "careful-spectral"]
    return format_frame(table.loc[scores["dataset"].unique(), columns], "Data set")


def build_hub_table(results_directory: Path) -> str:
    scores = pd.read_csv(results_directory / "hub_dec.csv")
    means = scores.groupby("method", sort=False)[["acc", "iterations"]].mean()
    columns = {
        "ACC": format_numbers(means["acc"]),
        "Iterations, start included": format_numbers(means["iterations"], 1),
    }
    return format_frame(pd.DataFrame(columns), "Method")


def extract_ablation_table(results_directory: Path) -> str:
    """Return the first table of the ablation's summary."""
    return re.findall(r"(?m)(?:^\|.*\n)+", (results_directory / "suite_ablation.summary.md").read_text())[0]


TABLE_BUILDERS: dict[str, Callable[[Path], str]] = {
    "table3": partial(build_method_table, "table3", ["nmi", "ari"]),
    "one-view": partial(build_method_table, "one_view", ["nmi"]),
    "two-views": partial(build_method_table, "two_views", ["nmi"]),
    "images": build_image_table,
    "suite": lambda results_directory: (results_directory / "suite.summary.md").read_text(),
    "applied": lambda results_directory: (results_directory / "collections/applied/summary.md").read_text(),
    "chosen-k": build_k_selection_table,
    "ablation": extract_ablation_table,
    "hub": build_hub_table,
}


def regenerate_tables(page_text: str, results_directory: Path) -> str:
    def replace_block(match: re.Match[str]) -> str:
        start_marker, table_name, end_marker = match.groups()
        try:
            return f"{start_marker}\n{TABLE_BUILDERS[table_name](results_directory).strip()}\n\n{end_marker}"
        except FileNotFoundError as error:
            print(f"Skipped the table {table_name}: {error.filename} does not exist.")
            return match[0]

    return TABLE_BLOCK_PATTERN.sub(replace_block, page_text)


if __name__ == "__main__":
    docs_directory, results_directory = Path(__file__).parent, Path(sys.argv[1])
    for page_path in docs_directory.glob("*.md"):
        page_path.write_text(regenerate_tables(page_path.read_text(), results_directory))
    for figure_path in results_directory.glob("figures/*.png"):
        if (image_path := docs_directory / "img" / figure_path.name).exists():
            figure_path.copy(image_path)
