from typing import Any

from mvcpipe.data import archive
from mvcpipe.data.store import load_held_out_views, load_views
from mvcpipe.errors import InputError
from mvcpipe.methods.registry import resolve_method
from mvcpipe.pipeline.job import run_job
from mvcpipe.pipeline.runs import collect_predictions, fit_model

snakemake: Any

with run_job(snakemake) as job:
    views_path, *weights_paths, _rerun_sentinel = snakemake.input
    dataset, n_clusters = load_views(views_path)
    pretraining = archive.load(weights_paths[0], "weights") if weights_paths else {}
    params = job.params
    try:
        method_class = resolve_method(params["class"])
        model = method_class(n_clusters=n_clusters, random_state=params["seed"], **params["settings"])
    except TypeError as error:
        raise InputError(f"{params['class']} does not accept these settings: {error}.") from None
    job.reset_timer()
    run = fit_model(model, dataset, pretraining.get("weights"))
    run["provenance"] = job.collect_provenance() | {"pretraining": pretraining.get("provenance")}
    if "labels" in run:
        run |= collect_predictions(model, dataset, load_held_out_views(views_path))
    archive.save(snakemake.output[0], "run", run)
