from typing import Any

from mvcpipe.evaluation.formatting import format_csv
from mvcpipe.evaluation.suite import pages, ranks, scoring
from mvcpipe.files import write_text
from mvcpipe.pipeline.job import run_job

snakemake: Any

with run_job(snakemake) as job:
    params = job.params
    run_specs = scoring.load_run_specs(params["manifests"])
    scores = scoring.score_suite_runs(run_specs, params["best_view"], params["grids"])
    contents = [
        format_csv(scores),
        pages.format_markdown(scores, params["title"]),
        pages.format_summary(scores),
        pages.format_latex(scores, params["title"]),
        format_csv(ranks.compare_pairs_by_protocol(scores), decimals=8),
    ]
    for output_path, content in zip(snakemake.output, contents, strict=True):
        write_text(output_path, content)
    scoring.log_failure_count(scores, snakemake.output[1])
