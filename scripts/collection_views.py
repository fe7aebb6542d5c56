import io
import logging
from contextlib import redirect_stderr
from typing import Any

from mvcpipe.cli.parser import build_parser, get_read_options
from mvcpipe.data import archive
from mvcpipe.data.store import save_views
from mvcpipe.errors import InputError
from mvcpipe.io.read import read_views
from mvcpipe.pipeline.collection_sheet import resolve_labels, resolve_path
from mvcpipe.pipeline.job import run_job

snakemake: Any

logger = logging.getLogger("mvcpipe")


def parse_read_options(row: dict[str, Any]) -> dict[str, Any]:
    """Parse a sheet row's options as `mvcpipe inspect` does, and resolve their paths."""
    with redirect_stderr(io.StringIO()) as usage_error:
        try:
            args = build_parser().parse_args(["inspect", "FILE", *row["options"]])
        except SystemExit:
            raise InputError(usage_error.getvalue().partition("error: ")[2].strip()) from None
    if stray_arguments := args.files[1:]:
        raise InputError(f"unrecognized arguments: {' '.join(stray_arguments)}")
    options = get_read_options(args)
    if "annotations" in options:
        options["annotations"] = [resolve_path(name, row["directories"]) for name in options["annotations"]]
    has_labels = "labels" in options
    options["labels"] = resolve_labels(options["labels"], row["directories"]) if has_labels else row["labels"]
    return options


with run_job(snakemake) as job:
    row = job.params
    try:
        dataset = read_views(row["files"], **parse_read_options(row))
    except InputError as error:
        logger.warning("Refused: %s", error)
        archive.save(
            snakemake.output[0], "views", {"refused": str(error), "labels": None, "fresh_labels": None}
        )
    else:
        if dataset.labels is None:
            raise InputError(
                f"{row['name']} has no labels. Add {row['directories'][0]}/truth.csv, or name a file or a "
                "column in the sheet's column `labels`."
            )
        for note in dataset.notes:
            logger.info(note)
        save_views(snakemake.output[0], dataset, None, row["n_clusters"], job.collect_provenance())
