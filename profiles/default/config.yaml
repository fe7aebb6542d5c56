# Loaded on every invocation, so it sets no core or GPU count.
# Each job's params include a fingerprint of its code, which replaces Snakemake's own code trigger.
rerun-triggers: [mtime, params, input, software-env]
rerun-incomplete: true
scheduler: greedy
