from typing import Any

from mvcpipe.evaluation.formatting import format_csv, format_hub_markdown
from mvcpipe.evaluation.tables import score_hub_runs
from mvcpipe.files import write_text
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    table = score_hub_runs(dict(job.params["files"]))
    write_text(snakemake.output[0], format_csv(table))
    write_text(snakemake.output[1], format_hub_markdown(table))
