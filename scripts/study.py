from pathlib import Path
from typing import Any

from mvcpipe.analysis.api import analyse
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    output_directory = Path(snakemake.output[0]).parent
    analyse(job.params["files"], out=output_directory, overwrite=True, **job.params["options"])
