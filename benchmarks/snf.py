"""`consensus` against SNF on the suite's data sets of under 3,000 samples: `python -m benchmarks.snf`.

Two SNF implementations run on the baselines' PCA embeddings: the package snfpy, and mvcpipe's.
The time is CPU time, from views to labels. See requirements-peers.txt for the environment.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import snf
from sklearn.cluster import spectral_clustering
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from mvcpipe import SNF, ConsensusMVC, datasets
from mvcpipe.data.dataset import Dataset
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.io.convert import convert_to_views
from mvcpipe.pipeline.protocols import apply_protocol
from mvcpipe.rivals.codes import fit_pca_embeddings

SAMPLE_COUNT_LIMIT = 3000

# snfpy 0.2.2 passes this function a keyword that scikit-learn has removed.
snf.compute.check_array = lambda x, force_all_finite=True, **options: check_array(x, **options)


def cluster_with_snfpy(data: Dataset, k: int) -> np.ndarray:
    embeddings = fit_pca_embeddings(convert_to_views(data), 0)[0]
    fused_affinity = snf.snf(snf.make_affinity(embeddings, normalize=False))
    return spectral_clustering(fused_affinity, n_clusters=k, random_state=0)


METHODS: dict[str, Callable[[Dataset, int], np.ndarray]] = {
    "consensus": lambda data, k: ConsensusMVC(k).fit_predict(data),
    "mvcpipe SNF": lambda data, k: SNF(k).fit_predict(data),
    "snfpy": cluster_with_snfpy,
}

if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    threadpool_limits(1)
    rows = []
    for name, entry in datasets.catalogue().items():
        if not entry.get("suite", True) or len(original_data := datasets.load(name)) >= SAMPLE_COUNT_LIMIT:
            continue
        data, order = apply_protocol(original_data, "complete", 0)
        classes = np.asarray(original_data.labels)[order]
        for method_name, fit_predict in METHODS.items():
            start_time = time.process_time()
            labels = fit_predict(data, entry["n_clusters"])
            seconds = time.process_time() - start_time
            rows.append((name, method_name, seconds, 100 * accuracy(classes, labels)))
    table = pd.DataFrame(rows, columns=["set", "method", "seconds", "ACC"])
    table = table.pivot(index="set", columns="method")
    print(table.round(1), table["seconds"].sum().round(1), table["ACC"].mean().round(1), sep="\n\n")
