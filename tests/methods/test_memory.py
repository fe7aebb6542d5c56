import os
import subprocess
import sys
import tracemalloc

import numpy as np
from scipy import sparse

from mvcpipe.numerics.subspace import compute_top_eigenpairs
from mvcpipe.preprocessing.encoders.graph import GraphEncoder
from mvcpipe.preprocessing.tuning import MAX_EDGES_PER_NODE

MEMORY_LIMITED_SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
import numpy as np
from mvcpipe import ConsensusMVC
from mvcpipe.evaluation.metrics import accuracy
rng = np.random.default_rng(0)
classes = rng.integers(3, size=100_000)
views = [rng.normal(0, 4, (3, 16))[classes] + rng.normal(size=(100_000, 16)) for _ in range(2)]
print(accuracy(classes, ConsensusMVC(3).fit_predict(views)))
"""


def test_consensus_fits_100_000_samples_within_4_gib():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    assert float(subprocess.check_output([sys.executable, "-c", MEMORY_LIMITED_SCRIPT], env=environment)) == 1


def test_top_eigenpairs_allocate_no_square_matrix():
    scales = np.r_[9, 4, np.ones(19_998)].astype(np.float32)[:, None]
    tracemalloc.start()
    eigenvalues = compute_top_eigenpairs(
        lambda vectors: scales * vectors, len(scales), 2, np.random.default_rng(0), iteration_count=12
    )[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(eigenvalues, [9, 4], rtol=1e-3)
    assert peak_bytes < 2**24


def test_graph_encoder_does_not_densify_sparse_rows():
    node_count, rng = 200_000, np.random.default_rng(0)
    weights = rng.random((100, 2 * MAX_EDGES_PER_NODE))
    neighbour_indices = np.sort(
        [rng.choice(node_count, 2 * MAX_EDGES_PER_NODE, replace=False) for _ in weights]
    )
    rows = sparse.csr_array(
        (weights.ravel(), neighbour_indices.ravel(), 2 * MAX_EDGES_PER_NODE * np.arange(101)),
        (100, node_count),
    )
    encoder = GraphEncoder()
    encoder.is_distance_matrix, encoder.node_embeddings = (
        False,
        np.arange(node_count, dtype=np.float32)[:, None],
    )
    tracemalloc.start()
    embeddings = encoder.transform(rows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    top_weights = weights * (weights > np.median(weights, 1, keepdims=True))
    np.testing.assert_allclose(embeddings[:, 0], np.average(neighbour_indices, 1, top_weights), rtol=1e-5)
    assert peak_bytes < 2**24
