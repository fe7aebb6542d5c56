#!/usr/bin/env python3
"""Cancels jobs on PBS, SGE or LSF. Each argument is the first line that submit.py printed for a job."""

import os
import re
import sys

CANCEL_COMMANDS = {"pbs": "qdel", "sge": "qdel", "lsf": "bkill"}

if (scheduler := os.environ.get("MVCPIPE_SCHEDULER")) not in CANCEL_COMMANDS:
    sys.exit(f"Set MVCPIPE_SCHEDULER to one of: {', '.join(CANCEL_COMMANDS)}.")
# qsub prints only the job ID, but bsub prints "Job <123> is submitted to queue <normal>."
job_ids = [re.sub(r"^Job <(\d+)>.*", r"\1", line) for line in sys.argv[1:]]
os.execvp(CANCEL_COMMANDS[scheduler], [CANCEL_COMMANDS[scheduler], *job_ids])
