"""The names of the output files, the checks on their paths, and CSV output."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from mvcpipe.analysis.tables import Table
from mvcpipe.errors import InputError
from mvcpipe.evaluation.spreadsheet import write_csv
from mvcpipe.files import StrPath, lock_directory
from mvcpipe.io.paths import split_selector

MODEL_FILE = "model.h5"
OUTPUT_FILES = (
    *("labels.csv", "markers.csv", "associations.csv", "map.csv"),
    *("embedding.npy", MODEL_FILE, "settings.json", "report.html"),
)
FIXED_POINT_FORMAT = "%.4f"  # for confidence and coordinates
STATISTIC_FORMAT = "%.5g"


def check_output_paths(output_paths: Sequence[Path], input_paths: Sequence[StrPath], overwrite: bool) -> None:
    """Raise `InputError` if a path must not or cannot be written. Call this before fitting."""
    existing_inputs = [path for path, _ in map(split_selector, input_paths) if path.exists()]
    for path in output_paths:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file, so it cannot be replaced. Choose another -o.")
        if path.exists() and any(map(path.samefile, existing_inputs)):
            raise InputError(f"{path} is an input, so it will not be replaced. Choose another -o.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another -o, or pass --overwrite to replace it.")
        ancestor = next(parent for parent in path.absolute().parents if parent.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write {path}: {ancestor} is not a writable directory.")


@contextmanager
def reserve_output_directory(
    directory: StrPath | None, input_paths: Sequence[StrPath], overwrite: bool
) -> Iterator[None]:
    """Check the paths of `OUTPUT_FILES`, and lock `directory` against other runs. None reserves nothing."""
    if directory is not None:
        check_output_paths([Path(directory, name) for name in OUTPUT_FILES], input_paths, overwrite)
    with nullcontext() if directory is None else lock_directory(Path(directory)):
        yield


def write_table(path: Path, chunks: Iterable[Table], float_format: str = STATISTIC_FORMAT) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, chunks, float_format)
