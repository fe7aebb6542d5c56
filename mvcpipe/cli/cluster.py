"""`mvcpipe cluster`: calls `analyse` with the command-line options."""

import json
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from mvcpipe.analysis.api import analyse
from mvcpipe.cli.parser import get_read_options
from mvcpipe.training.runtime import runtime

FORWARDED_OPTION_NAMES = (
    *("out", "overwrite", "write_back", "method", "view_weights"),
    *("seed", "survival", "map", "refits"),
)


def run_command(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in FORWARDED_OPTION_NAMES} | get_read_options(args)
    hyperparameters = dict(map(_parse_hyperparameter, args.set))
    if "." in args.method:  # as in the workflow, a user's module may be in the working directory
        sys.path.append(str(Path.cwd()))
    with runtime(progress=True, device=args.device):
        analyse(args.files, args.k, settings=hyperparameters, say=partial(print, flush=True), **options)


def _parse_hyperparameter(assignment: str) -> tuple[str, Any]:
    """Parse NAME=VALUE. A value that is not valid JSON is a string."""
    name, _, value_text = assignment.partition("=")
    try:
        return name, json.loads(value_text)
    except ValueError:
        return name, value_text
