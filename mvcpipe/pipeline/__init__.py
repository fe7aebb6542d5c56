"""Support for the Snakemake workflow: config validation, job planning, code fingerprints and GPU slots."""
