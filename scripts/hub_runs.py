from typing import Any

from mvcpipe.data import archive
from mvcpipe.data.store import load_views
from mvcpipe.evaluation.hub_experiment import compare
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    dataset, n_clusters = load_views(snakemake.input[0])
    comparison = compare(dataset, n_clusters or 0, job.params["seeds"], **job.params["settings"])
    archive.save(snakemake.output[0], "run", comparison | {"provenance": job.collect_provenance()})
