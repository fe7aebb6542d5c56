"""`mvcpipe inspect`: print how the files are parsed, without fitting a model."""

from argparse import Namespace

from mvcpipe.analysis.dataset_summary import format_dataset_summary
from mvcpipe.cli.parser import get_read_options
from mvcpipe.io.read import read_views

MAX_EXAMPLES = 3
MAX_LISTED_NUMBERS = 10  # more distinct numbers are a measurement, whose range helps to choose a --where


def run_command(args: Namespace) -> None:
    dataset = read_views(args.files, **get_read_options(args))
    print(format_dataset_summary(dataset))
    print(f"\nSample IDs: {_format_examples(dataset.samples)}")
    for view_name, feature_names in zip(dataset.names, dataset.features, strict=True):
        print(f"Features of {view_name}: {_format_examples(feature_names)}")
    if dataset.annotations is None:
        return
    for column_name, column in dataset.annotations.items():
        unique_values = list(map(str, column.dropna().unique()))
        count_summary = f"{len(unique_values):,} value(s), {column.isna().sum():,} missing"
        if column.dtype.kind in "iuf" and len(unique_values) > MAX_LISTED_NUMBERS:
            values = f"from {column.min():g} to {column.max():g}, median {column.median():g}"
        else:
            values = _format_examples(unique_values)
        print(f"Annotation {column_name}: {count_summary}: {values}")


def _format_examples(values: list[str] | None) -> str:
    if not values:
        return "none"
    return ", ".join(values[:MAX_EXAMPLES]) + (", ..." if len(values) > MAX_EXAMPLES else "")
