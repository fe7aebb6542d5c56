from typing import Any

from mvcpipe.evaluation import formatting, tables
from mvcpipe.files import write_text
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    params = job.params
    seed_scores = tables.score_runs(params["run_groups"])
    published_scores = tables.load_published_scores(snakemake.config["published"], params["table"])
    table = tables.aggregate_seeds(seed_scores, published_scores, params["detailed"])
    contents = [
        formatting.format_csv(table),
        formatting.format_csv(seed_scores),
        formatting.format_markdown(table, params["title"], params["note"]),
        formatting.format_latex(table, params["title"], params["note"]),
    ]
    for output_path, content in zip(snakemake.output, contents, strict=True):
        write_text(output_path, content)
