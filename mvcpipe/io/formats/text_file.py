"""Opens text files, compressed or not, and splits their lines into tokens."""

import bz2
import csv
import gzip
import io
import lzma
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from charset_normalizer import from_bytes

from mvcpipe.errors import InputError
from mvcpipe.io import limits

OPENER_BY_SUFFIX: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference, as cp1252 decodes nearly any bytes
_INSPECTED_BYTE_COUNT = 2**22  # decoded in milliseconds, and more than most spreadsheets export


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in OPENER_BY_SUFFIX else path


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    open_file = OPENER_BY_SUFFIX.get(path.suffix.lower(), open)
    with open_file(path, "rb") as file:
        encoding = _detect_encoding(file)
        file.seek(0)
        with io.TextIOWrapper(file, encoding) as text_file:
            yield _read_lines(text_file, str(path))


def split_lines(lines: Iterable[str], separator: str) -> Any:
    """Return a `csv.reader`."""
    csv.field_size_limit(limits.MAX_LINE_LENGTH)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _detect_encoding(file: BinaryIO) -> str:
    content = bytearray(file.read(_INSPECTED_BYTE_COUNT))
    while not content[-1:].isascii() and (next_bytes := file.read(2)):  # completes the last character
        content += next_bytes
    # A table is not prose, so no threshold on its plausibility as prose applies.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
    return "utf_8_sig" if encoding == "utf_8" else encoding


def _read_lines(file: TextIO, source: str) -> Iterator[str]:
    while line := file.readline(limits.MAX_LINE_LENGTH):
        if len(line) == limits.MAX_LINE_LENGTH:
            raise InputError(f"{source} has a line that exceeds the limit of {len(line):,} characters.")
        if "\0" in line:
            raise InputError(
                f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or give it its "
                "format's suffix."
            )
        yield line
