from typing import Any

from mvcpipe.evaluation.formatting import format_csv
from mvcpipe.evaluation.suite import collection, scoring
from mvcpipe.files import write_text
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    params = job.params
    scores = scoring.score_suite_runs(scoring.load_run_specs(params["manifests"]), [], {})
    scores = collection.annotate_scores(scores, params["groups"], params["peers"])
    contents = [
        format_csv(scores),
        format_csv(collection.summarize_groups(scores)),
        collection.format_page(scores, params["title"]),
        collection.format_summary(scores),
    ]
    for output_path, content in zip(snakemake.output, contents, strict=True):
        write_text(output_path, content)
    scoring.log_failure_count(scores, snakemake.output[2])
