"""The commands and their options. This module imports no numerical library."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from mvcpipe import __version__
from mvcpipe.methods.registry import METHODS

SUMMARY_AND_EXAMPLE_BY_COMMAND = {
    "cluster": (
        "Cluster your files, and write the cluster labels, markers, a model and a report.",
        "rna.csv protein.csv -k 8 -o out/",
    ),
    "inspect": ("Print how your files are parsed, without fitting a model.", "rna.csv protein.csv"),
    "predict": (
        "Assign new samples to a fitted model's clusters.",
        "out/ new_rna.csv new_protein.csv -o new.csv",
    ),
    "fetch": ("Download a data set from the catalogue.", "COREAD"),
    "run": ("Run the benchmark workflow in the current directory.", "results/table3.csv --cores 4"),
}
READ_OPTION_NAMES = (
    *("sample_sheet", "combine", "where", "labels", "orientation", "annotations"),
    *("id", "drop", "categorical", "kind", "batch"),
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="mvcpipe", description="Cluster samples that have several views.")
    parser.add_argument("--version", action="version", version=f"mvcpipe {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    cluster_parser, inspect_parser, predict_parser, fetch_parser, run_parser = (
        subparsers.add_parser(
            name, help=summary, description=summary, epilog=f"example: mvcpipe {name} {example}"
        )
        for name, (summary, example) in SUMMARY_AND_EXAMPLE_BY_COMMAND.items()
    )
    for subparser in (cluster_parser, inspect_parser):
        subparser.add_argument(
            "files", nargs="*", metavar="FILE", help="one per view or library, or one with several"
        )
    _add_cluster_options(cluster_parser)
    _add_predict_options(predict_parser)
    for subparser in (cluster_parser, predict_parser):
        subparser.add_argument("--overwrite", action="store_true", help="replace existing output files")
        subparser.add_argument(
            "--device",
            type=_parse_device,
            default="auto",
            help="cpu, mps, cuda or cuda:N (default: a GPU if available)",
        )
    for subparser in (cluster_parser, inspect_parser, predict_parser):
        _add_read_options(subparser, has_fitted_model=subparser is predict_parser)

    fetch_parser.add_argument("name", metavar="NAME", help="an unknown name lists the valid ones")
    fetch_parser.add_argument(
        "-o", "--out", default=".", metavar="DIRECTORY", help="the parent of NAME/ (default: .)"
    )
    run_parser.add_argument(
        "arguments", nargs="*", metavar="TARGET", help="files or rules, then Snakemake's options"
    )
    return parser


def get_read_options(args: Namespace) -> dict[str, Any]:
    """Return the options of `read_views` that the command line sets."""
    return {name: value for name in READ_OPTION_NAMES if (value := getattr(args, name, None)) is not None}


def _add_cluster_options(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "-k",
        type=_parse_cluster_counts,
        help="number of clusters; in 8,12,20 the first is the primary one (default: selected from the data)",
    )
    add_argument(
        "-o", "--out", type=Path, default="out", metavar="DIRECTORY", help="output directory (default: out)"
    )
    add_argument(
        "--survival",
        metavar="TIME,EVENT",
        help="two annotations, for Kaplan-Meier curves and a log-rank test",
    )
    add_argument("--map", choices=("tsne", "umap"), default="tsne", help="2-D embedding (default: tsne)")
    add_argument(
        "--write-back", action="store_true", help="also write the data with its clusters, as .h5mu or .h5ad"
    )
    add_argument(
        "--method", default="consensus", help=f"{', '.join(METHODS)}, or MODULE.CLASS (default: consensus)"
    )
    add_argument(
        "--view-weights",
        type=_parse_view_weights,
        metavar="WEIGHTS",
        help="in view order, as in 2,1, or by name, as in rna=2,protein=1 (default: learned)",
    )
    add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a hyperparameter; repeatable"
    )
    add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    add_argument(
        "--refits",
        type=int,
        metavar="N",
        help="refits that test stability (default: 0 for consensus, or 1-2)",
    )


def _add_predict_options(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "model", type=Path, metavar="MODEL", help="an output directory of `cluster`, or a model file"
    )
    add_argument("files", nargs="*", metavar="FILE", help="the new samples' views; - denotes a missing view")
    add_argument("-o", "--out", type=Path, metavar="CSV", help="output file (default: standard output)")


def _add_read_options(parser: ArgumentParser, has_fitted_model: bool) -> None:
    add_argument = parser.add_argument_group("reading the files").add_argument
    add_argument("--annotations", action="append", metavar="FILE", help="sample metadata table; repeatable")
    add_argument(
        "--sample-sheet", metavar="CSV", help="instead of FILE: each library's files and annotations"
    )
    add_argument(
        "--combine",
        choices=("samples", "views"),
        help="whether files with the same features are different samples, or views of the same samples",
    )
    add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="keep the samples that meet it, as in 'mito_fraction<0.1' or 'cluster in 0,2'; repeatable",
    )
    add_argument(
        "--batch", action="append", metavar="COLUMN", help="an annotation for batch correction; repeatable"
    )
    add_argument("--id", action="append", metavar="COLUMN", help="the column of sample IDs; repeatable")
    add_argument(
        "--orientation",
        type=_split_at_commas,
        metavar="{rows,columns}",
        help="the sample axis; per view, as in rows,columns",
    )
    if has_fitted_model:  # its view schemas fix the modalities and the features
        return
    add_argument("--kind", type=_split_at_commas, help="each view's modality, as in rna,protein; or auto")
    add_argument(
        "--drop", action="extend", nargs="+", metavar="COLUMN", help="columns to exclude as features"
    )
    add_argument(
        "--categorical",
        action="extend",
        nargs="+",
        metavar="COLUMN",
        help="columns of text or integer codes that are categorical features",
    )
    add_argument("--labels", help="ground-truth labels, for scoring only: a file, a column or an annotation")


def _parse_cluster_counts(text: str) -> list[int]:
    try:
        return [int(token) for token in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"expected comma-separated integers, not {text!r}") from None


def _parse_view_weights(text: str) -> list[float] | dict[str, float]:
    try:
        if "=" not in text:
            return [float(token) for token in text.split(",")]
        assignments = [token.rsplit("=", 1) for token in text.split(",")]
        return {name.strip(): float(value) for name, value in assignments}
    except ValueError:
        raise ArgumentTypeError(f"expected weights such as 2,1 or rna=2,protein=1, not {text!r}") from None


def _split_at_commas(text: str) -> list[str]:
    return text.split(",")


def _parse_device(name: str) -> str:
    from mvcpipe.training.runtime import Runtime

    try:
        return Runtime(device=name).device
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
