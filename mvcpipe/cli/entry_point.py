"""Dispatches to a command's module, which is imported only when it runs, so that `--help` is fast."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from mvcpipe.cli.console import (
    escape_unencodable_output,
    ignore_broken_pipe,
    log_to_stderr,
    use_thread_lock_in_tqdm,
)
from mvcpipe.cli.parser import build_parser
from mvcpipe.errors import MvcpipeError

EXIT_SUCCESS, EXIT_FAILURE = 0, 1
EXIT_SIGINT, EXIT_SIGPIPE = 130, 141  # 128 + the signal number, as in a shell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Without `argv`, the command owns the process."""
    escape_unencodable_output()
    args = _parse_arguments(list(sys.argv[1:] if argv is None else argv))
    is_snakemake = args.command == "run"  # Snakemake manages its own streams and locks
    try:
        if argv is None and not is_snakemake:
            use_thread_lock_in_tqdm()
        command_module = import_module(f"mvcpipe.cli.{args.command}")
        with nullcontext() if is_snakemake else ignore_broken_pipe(), log_to_stderr():
            command_module.run_command(args)
    except KeyboardInterrupt:
        print("\nmvcpipe: interrupted.", file=sys.stderr)
        return EXIT_SIGINT
    except BrokenPipeError:
        return EXIT_SIGPIPE
    except (MvcpipeError, MemoryError, OSError) as error:
        message = f"Out of memory. {error}" if isinstance(error, MemoryError) else error
        print(f"mvcpipe: error: {message}", file=sys.stderr)
        return EXIT_FAILURE
    return EXIT_SUCCESS


def _parse_arguments(arguments: list[str]) -> Namespace:
    """Pass the arguments of `run` through unparsed, unless the first one requests help."""
    if arguments[:1] == ["run"] and arguments[1:2] not in (["-h"], ["--help"]):
        return Namespace(command="run", arguments=arguments[1:])
    parser = build_parser()
    args = parser.parse_args(arguments)
    if "files" in args and not (args.files or args.sample_sheet):
        parser.error(f"{args.command} requires FILE or --sample-sheet")
    return args
