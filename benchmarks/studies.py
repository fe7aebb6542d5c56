"""Time and memory of whole studies through each interface, at a typical size and at ten times that:
`python -m benchmarks.studies [--only CASE ...] 2> log`."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import synthetic_inputs
from benchmarks.processes import measure_command, run_in_subprocess
from benchmarks.synthetic_inputs import Options

MVCPIPE_COMMAND = [sys.executable, "-m", "mvcpipe"]
write_cite_seq = partial(synthetic_inputs.write_cells, rna=10_000, prot=100)
STUDIES: dict[str, tuple[int, Callable[[Path, int], Options], Options]] = {
    "cohort": (500, synthetic_inputs.write_cohort, {"k": [synthetic_inputs.CLASS_COUNT]}),
    "cohort-choosing-k": (500, synthetic_inputs.write_cohort, {}),
    "cite": (5000, write_cite_seq, {"k": [12, 8, 20], "write_back": True}),
    "multiome": (3000, partial(synthetic_inputs.write_cells, rna=10_000, atac=50_000), {"k": [12]}),
    "network": (3000, synthetic_inputs.write_network, {"k": [synthetic_inputs.CLASS_COUNT]}),
}
"""The typical sample count, the function that writes the files, and extra options of `analyse`."""
TABLE_ROW_COUNT = 2000

type Commands = Iterator[tuple[str, list[str]]]


def generate_study_commands(name: str, directory: Path, scale: int) -> Commands:
    sample_count, write_files, extra_options = STUDIES[name]
    options = run_in_subprocess(write_files, directory, scale * sample_count) | extra_options
    (directory / "study.yaml").write_text(json.dumps({"studies": {name: options}}))
    files = options.pop("files")
    script = f"import mvcpipe; mvcpipe.analyse({files}, out='api', **{options})"
    yield "Python", [sys.executable, "-c", script]
    yield "command", [*MVCPIPE_COMMAND, "cluster", *files, *_format_flags(options)]
    yield "workflow", [*MVCPIPE_COMMAND, "run", "studies", "--configfile", "study.yaml"]
    predict_flags = _format_flags({key: options[key] for key in ("annotations", "batch") if key in options})
    yield "predict", [*MVCPIPE_COMMAND, "predict", "out", *files, *predict_flags, "-o", "predicted.csv"]
    fitted_labels, predicted_labels = (
        pd.read_csv(directory / file_name)["cluster"] for file_name in ("out/labels.csv", "predicted.csv")
    )
    agreement = (fitted_labels == predicted_labels).mean()
    print(f"  {fitted_labels.nunique()} clusters; predict reproduces {agreement:.1%}", flush=True)


def generate_inspect_commands(directory: Path, scale: int) -> Commands:
    for file_name in run_in_subprocess(synthetic_inputs.write_formats, directory, scale * TABLE_ROW_COUNT):
        yield f"inspect {file_name}", [*MVCPIPE_COMMAND, "inspect", file_name]


def _format_flags(options: Options) -> Iterator[str]:
    for key, value in options.items():
        yield "-k" if key == "k" else "--" + key.replace("_", "-")
        if value is not True:
            yield ",".join(map(str, value)) if key == "k" else value


CASES = {name: partial(generate_study_commands, name) for name in STUDIES} | {
    "formats": generate_inspect_commands
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    for case in parser.parse_args().only:
        for scale in (1, 10):
            print(f"{case}, {scale}x", flush=True)
            with tempfile.TemporaryDirectory() as temporary_directory:
                for description, command in CASES[case](Path(temporary_directory), scale):
                    wall_seconds, cpu_seconds, peak_gib = measure_command(command, Path(temporary_directory))
                    times = f"{wall_seconds:6.1f} s {cpu_seconds:6.1f} CPU-s"
                    print(f"  {description:<26}{times} {peak_gib:5.2f} GiB", flush=True)
