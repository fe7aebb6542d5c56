"""`mvcpipe run`: runs Snakemake on this package's workflow."""

import re
import runpy
import sys
from argparse import Namespace
from pathlib import Path

from mvcpipe.errors import MvcpipeError

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
CORES_OPTION_PATTERN = re.compile(r"--(cores|jobs|profile)(=.*)?|-[a-zA-Z]*?[cj](\d*|all)")


def find_snakefile() -> Path:
    """Return the packaged Snakefile, or the checkout's in an editable install."""
    for path in (PACKAGE_DIRECTORY / "workflow" / "Snakefile", PACKAGE_DIRECTORY.parent / "Snakefile"):
        if path.is_file():
            return path
    raise MvcpipeError("This installation has no Snakefile. Reinstall mvcpipe.")


def build_snakemake_arguments(arguments: list[str]) -> list[str]:
    has_cores_option = any(map(CORES_OPTION_PATTERN.fullmatch, arguments))
    cores_option = [] if has_cores_option else ["--cores", "all"]
    # --snakefile takes exactly one value, so it cannot consume the targets that follow it.
    return [*cores_option, "--snakefile", str(find_snakefile()), *arguments]


def run_command(args: Namespace) -> None:
    """Run Snakemake in this process, so that it receives signals and sets the exit status on every OS."""
    sys.argv[1:] = build_snakemake_arguments(args.arguments)
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
