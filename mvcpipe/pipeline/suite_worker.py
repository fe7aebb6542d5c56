"""A worker process that fits suite runs in sequence, so that they share one import of the libraries.

It reads `run_specs` and `config` as JSON from standard input. A failed run is stored with its error message.
"""

import json
import logging
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from mvcpipe.data import archive
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.store import load_views
from mvcpipe.errors import MvcpipeError, RefusedError
from mvcpipe.methods.registry import resolve_method
from mvcpipe.pipeline.job import EXIT_TEMPFAIL, JobContext, configure_logging, stamp_output
from mvcpipe.pipeline.protocols import apply_protocol
from mvcpipe.pipeline.runs import fit_model

logger = logging.getLogger("mvcpipe")


def fit_suite_runs(run_specs: list[dict[str, Any]], config: dict[str, Any]) -> None:
    """Fit and save each run. A spec with the key `crash` is saved as failed, without a fit.

    A collection's view file may hold only the reader's refusal, which is then saved as the run.
    """
    load_cached_views = lru_cache(1)(load_views)
    for spec in run_specs:
        refusal = archive.load(spec["views"], "views", ["refused"])
        views = None if refusal else load_cached_views(spec["views"])
        run_name = f"{spec['dataset']}, seed {spec['seed']}"
        with stamp_output(spec["output"], spec, config, show_progress=False) as job:
            try:
                if "crash" in spec:
                    run = {"failed": spec["crash"]}
                else:
                    run = _fit_run(job, *views) if views else refusal
            except RefusedError as error:
                run = {"refused": str(error)}
            except Exception as error:
                logger.error("%s failed.", run_name, exc_info=not isinstance(error, MvcpipeError))
                run = {"failed": f"{type(error).__name__}: {error}"}
            provenance = job.collect_provenance()
            archive.save(spec["output"], "run", run | {"provenance": provenance})
        outcome = run.get("failed") or run.get("refused") or f"{provenance['cpu_seconds']:.1f} s"
        logger.info("%s: %s", run_name, outcome)


def _fit_run(job: JobContext, dataset: Dataset, n_clusters: int | None) -> dict[str, Any]:
    """Return the labels and confidences in the sample order of `dataset`, undoing the protocol's shuffle."""
    spec = job.params
    method_class = resolve_method(spec["class"])
    if spec["protocol"] == "k-unknown":
        if not getattr(method_class, "chooses_k", True):
            raise RefusedError(f"{method_class.__name__} cannot choose the number of clusters.")
        n_clusters = None
    dataset, permutation = apply_protocol(dataset, spec["protocol"], spec["seed"])
    model = method_class(n_clusters=n_clusters, random_state=spec["seed"], **spec["settings"])
    job.reset_timer()
    run = fit_model(model, dataset, optional_attributes=("view_labels", "confidence"))
    if "refused" in run:
        return run
    inverse_permutation = permutation.argsort()
    return {
        key: np.asarray(values)[..., inverse_permutation] for key, values in run.items() if values is not None
    }


if __name__ == "__main__":
    configure_logging()
    try:
        fit_suite_runs(**json.load(sys.stdin))
    except MvcpipeError as error:  # a view file cannot be read, or a run file cannot be written
        logger.error("Error: %s", error)
        sys.exit(EXIT_TEMPFAIL)
    except KeyboardInterrupt:
        sys.exit(EXIT_TEMPFAIL)
