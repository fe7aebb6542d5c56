from functools import partial
from importlib import import_module
from typing import Any

from mvcpipe.evaluation.figures.style import save_figure
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    draw_figure = import_module(job.params["module"]).draw_figure
    save_figure(partial(draw_figure, job.params["run_groups"], job.params["tables"]), snakemake.output)
