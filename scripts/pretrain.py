from typing import Any

from mvcpipe.data import archive
from mvcpipe.data.store import load_views
from mvcpipe.papers.autoencoding import Autoencoding
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    dataset, _ = load_views(snakemake.input[0])
    pretrainer = Autoencoding(2, random_state=job.params["seed"], **job.params["settings"])
    weights = pretrainer.pretrain(dataset)
    archive.save(snakemake.output[0], "weights", {"weights": weights, "provenance": job.collect_provenance()})
