"""`mvcpipe fetch`: download a data set from the catalogue."""

from argparse import Namespace

from mvcpipe import datasets


def run_command(args: Namespace) -> None:
    print(*datasets.fetch(args.name, args.out), sep="\n")
