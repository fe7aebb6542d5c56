"""Writes an analysis to its output directory, atomically."""

import json
import platform
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mvcpipe import __version__
from mvcpipe.analysis import tables
from mvcpipe.analysis.base_result import AnalysisResult
from mvcpipe.analysis.output import (
    FIXED_POINT_FORMAT,
    MODEL_FILE,
    OUTPUT_FILES,
    check_output_paths,
    write_table,
)
from mvcpipe.analysis.write_back import (
    WRITE_BACK_FILES,
    check_write_back,
    get_write_back_name,
    write_container,
)
from mvcpipe.data.dataset import Dataset
from mvcpipe.files import write_files_atomically
from mvcpipe.training.runtime import get_runtime

RECORDED_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "h5py", "torch")


def collect_run_settings(model: Any, dataset: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """Return the content of settings.json."""
    libraries = (*RECORDED_LIBRARIES, "umap-learn") if options["map"] == "umap" else RECORDED_LIBRARIES
    versions = {"mvcpipe": __version__, "python": platform.python_version()}
    return options | {
        "views": dataset.names,
        "kinds": dataset.kinds,
        "batch": dataset.batch,
        "settings": model.get_params(deep=False),
        "clusters": model.k,
        "device": get_runtime().device,
        "versions": versions | {library: version(library) for library in libraries},
    }


def export_result(
    result: AnalysisResult, output_directory: Path, overwrite: bool, write_back: bool
) -> list[Path]:
    """Write all output files or none, and return their paths."""
    file_names = list(OUTPUT_FILES)
    if write_back:
        check_write_back(output_directory)
        file_names.append(get_write_back_name(result.settings["files"], result.data))
    output_paths = [output_directory / name for name in file_names]
    check_output_paths(output_paths, result.input_paths, overwrite)
    with write_files_atomically(output_paths) as temporary_paths:
        _write_output_files(result, dict(zip(file_names, temporary_paths, strict=True)))
        if write_back:
            write_container(result, temporary_paths[-1])
    for stale_path in (output_directory / name for name in WRITE_BACK_FILES if name not in file_names):
        if stale_path.exists():
            warnings.warn(
                f"{stale_path} is from an earlier run, and does not hold these clusters.", stacklevel=3
            )
    return output_paths


def _write_output_files(result: AnalysisResult, path_by_name: dict[str, Path]) -> None:
    from mvcpipe.analysis.report.page import render_report  # imports Jinja

    label_table = tables.build_label_table(
        result.data.samples, result.clusters, result.confidence, result.levels
    )
    association_table = tables.build_association_table(result.association_tests, result.survival)
    coordinate_table = tables.build_coordinate_table(result.data.samples, result.map)
    write_table(path_by_name["labels.csv"], [label_table], FIXED_POINT_FORMAT)
    write_table(path_by_name["markers.csv"], tables.iterate_marker_tables(result.view_markers))
    write_table(path_by_name["associations.csv"], [association_table])
    write_table(path_by_name["map.csv"], [coordinate_table], FIXED_POINT_FORMAT)
    np.save(path_by_name["embedding.npy"], result.model.embedding_)
    result.model.save(path_by_name[MODEL_FILE])
    path_by_name["settings.json"].write_text(json.dumps(result.settings, indent=2, default=str) + "\n")
    path_by_name["report.html"].write_text(render_report(result), encoding="utf-8", errors="replace")
