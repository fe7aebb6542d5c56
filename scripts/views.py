import logging
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from mvcpipe.data.store import save_views
from mvcpipe.pipeline.job import run_job

snakemake: Any

# The reader and the recipes are imported dynamically, so that a job's fingerprint covers only the one that
# it uses. `plan.build_views_job` names the same module.
with run_job(snakemake) as job:
    entry = job.params
    if "files" in entry:
        read_views = import_module("mvcpipe.io.read").read_views
        dataset, held_out = read_views(entry["files"], **entry["reading"]), None
    else:
        build_dataset = import_module("mvcpipe.data.recipes").RECIPES[entry["recipe"]]
        rng = np.random.default_rng(entry.get("seed", 0))
        dataset, held_out = build_dataset(
            Path(snakemake.config["downloads"]), rng, **entry.get("options", {})
        )
    for note in dataset.notes:
        logging.getLogger("mvcpipe").info(note)
    save_views(snakemake.output[0], dataset, held_out, entry["n_clusters"], job.collect_provenance())
