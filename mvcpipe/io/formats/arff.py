"""Weka's ARFF files."""

import io
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mvcpipe.errors import InputError
from mvcpipe.io.formats.data_frame import parse_data_frame
from mvcpipe.io.formats.request import ParseRequest
from mvcpipe.io.formats.text_file import open_lines
from mvcpipe.io.inference import names
from mvcpipe.io.table import Table


def parse_arff(path: Path, request: ParseRequest) -> list[Table]:
    """By Weka's convention, the last attribute is the class if it is nominal."""
    from scipy.io import arff

    with open_lines(path) as lines:
        content = io.StringIO("".join(lines))
    try:
        records, attributes = arff.loadarff(content)
    except NotImplementedError:
        raise InputError(f"{path} has string attributes, which cannot be read. Save it as CSV.") from None
    frame = pd.DataFrame(records)
    for name, attribute_type in zip(attributes.names(), attributes.types(), strict=True):
        if attribute_type == "nominal":
            frame[name] = frame[name].str.decode("utf-8")
    last_name = attributes.names()[-1]
    has_other_role = (
        any(map(names.is_label, attributes.names())) or names.is_id(last_name) or names.is_batch(last_name)
    )
    if attributes.types()[-1] != "nominal" or has_other_role:
        return [parse_data_frame(frame, request.name, str(path), request.text_columns)]
    table = parse_data_frame(frame, request.name, str(path), request.text_columns | {last_name})
    *annotations, class_column = table.annotations
    return [replace(table, annotations=[*annotations, replace(class_column, is_label=True)])]
