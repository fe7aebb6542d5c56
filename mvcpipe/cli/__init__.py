"""The command line. `mvcpipe.cli:main` is the console script, so this package exports that one name."""

from mvcpipe.cli.entry_point import main

__all__ = ["main"]
