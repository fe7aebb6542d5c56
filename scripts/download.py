from typing import Any

from mvcpipe.data.download import download_file
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    source, file_name = snakemake.wildcards.source, snakemake.wildcards.file
    urls = [base_url + file_name for base_url in snakemake.config["sources"][source]["addresses"]]
    mirror_directory = snakemake.config["mirror"]
    download_file(f"{source}/{file_name}", urls, job.params["sha256"], snakemake.output[0], mirror_directory)
