"""JSON Lines: one object per sample. A nested object gives columns named like `parent.key`."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from mvcpipe.errors import InputError
from mvcpipe.io.formats.data_frame import parse_stored_frame
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import open_lines
from mvcpipe.io.table import Table


def parse_json_lines(path: Path, request: ParseRequest) -> list[Table]:
    with open_lines(path) as lines:
        records = [
            _parse_record(line, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()
        ]
    return parse_stored_frame(pd.json_normalize(records), str(path), request)


def _parse_record(line: str, location: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{location} is not a JSON object: {error.msg}. The file may be truncated."
        ) from None
    if isinstance(record, list):
        return {"vector": record}
    if not isinstance(record, dict):
        raise InputError(f"{location} is not a JSON object or array.")
    return record
