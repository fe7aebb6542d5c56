#!/usr/bin/env python3
"""Submits one of Snakemake's job scripts to PBS, SGE or LSF. Resource names vary by site: edit them here."""

import json
import os
import sys
from pathlib import Path

# For each scheduler: the command, and the text that replaces {gpu} for a job that needs a GPU.
COMMAND_TEMPLATES = {
    "pbs": ("qsub -V -l select=1:ncpus={threads}:mem={mem_mb}mb{gpu} -l walltime={hh_mm}:00", ":ngpus=1"),
    "sge": ("qsub -terse -V -cwd -pe smp {threads} -l h_rss={mb_per_thread}M,h_rt={hh_mm}:00{gpu}", ",gpu=1"),
    "lsf": ("bsub -n {threads} -R span[hosts=1] -M {mem_mb}MB -W {hh_mm}{gpu}", " -gpu num=1"),
}
PROPERTIES_PREFIX = "# properties = "

if (scheduler := os.environ.get("MVCPIPE_SCHEDULER")) not in COMMAND_TEMPLATES:
    sys.exit(f"Set MVCPIPE_SCHEDULER to one of: {', '.join(COMMAND_TEMPLATES)}.")
script_path = sys.argv[-1]
properties = next(
    json.loads(line.removeprefix(PROPERTIES_PREFIX))
    for line in Path(script_path).read_text().splitlines()
    if line.startswith(PROPERTIES_PREFIX)
)
thread_count, resources = properties["threads"], properties["resources"]
template, gpu_option = COMMAND_TEMPLATES[scheduler]
command = template.format(
    threads=thread_count,
    mem_mb=resources["mem_mb"],
    mb_per_thread=-(-resources["mem_mb"] // thread_count),
    hh_mm="{}:{:02}".format(*divmod(resources["runtime"], 60)),
    gpu=gpu_option if resources.get("gpu") else "",
).split()
os.execvp(command[0], [*command, script_path])
