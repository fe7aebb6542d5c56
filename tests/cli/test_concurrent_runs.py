import subprocess
import sys

import numpy as np

from mvcpipe import analyse
from mvcpipe.analysis.output import OUTPUT_FILES


def test_second_run_is_refused_while_first_is_fitting(blobs, tmp_path):
    np.savez(tmp_path / "views.npz", *blobs((10, 10, 10))[0])
    command = [sys.executable, "-m", "mvcpipe", "cluster", tmp_path / "views.npz", "-o", tmp_path / "out"]
    second_runs = []

    def start_second_run(message):
        if "Clustering with" in message:
            second_runs.append(subprocess.run([*command, "--overwrite"], capture_output=True, text=True))

    analyse(tmp_path / "views.npz", 3, out=tmp_path / "out", method="kmeans", refits=0, say=start_second_run)
    (second_run,) = second_runs
    assert (second_run.returncode, second_run.stdout) == (1, "")
    assert "Another run is writing to" in second_run.stderr and "Traceback" not in second_run.stderr
    assert {path.name for path in (tmp_path / "out").iterdir()} == set(OUTPUT_FILES)
