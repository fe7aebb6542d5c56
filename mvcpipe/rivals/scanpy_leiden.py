"""scanpy's standard path for single-cell counts, with Harmony. It needs scanpy, igraph and harmonypy."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from importlib.util import find_spec
from typing import ClassVar

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View
from mvcpipe.data.views import Views
from mvcpipe.errors import InputError, RefusedError
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast

REQUIRED_PACKAGES = ("scanpy", "igraph", "harmonypy")
COUNTS_PER_CELL = 10_000  # this and the next are the values of scanpy's PBMC tutorial
MAX_Z_SCORE = 10
MIN_RESOLUTION, MAX_RESOLUTION = 1e-3, 1e2  # from the connected components to clusters of a few cells
BISECTION_STEPS = 16  # they narrow that range to 0.02%


@dataclass(eq=False, repr=False)
class ScanpyLeiden(Method):
    """scanpy's path for one view of counts: highly variable genes, scaling, PCA, Harmony and Leiden.

    With batches, the genes are selected within each, and harmonypy corrects the components. The resolution
    is searched by bisection; if none gives `n_clusters`, the nearest number of clusters is used.

    Parameters
    ----------
    max_features : int
        The number of highly variable genes.
    n_components : int
        The number of principal components.
    n_neighbours : int
        The number of neighbours per cell.
    """

    _: KW_ONLY
    max_features: int = 2000
    n_components: int = 30
    n_neighbours: int = 15

    max_views: ClassVar[int] = 1
    corrects_batches: ClassVar[bool] = True
    allowed: ClassVar[Allowed] = dict.fromkeys(("max_features", "n_components", "n_neighbours"), AtLeast(2))

    def _fit(self, views: Views, seed: int) -> None:
        if views.modalities[0].normalization != "total" or views.arrays[0].min() < 0:
            raise RefusedError("ScanpyLeiden takes only single-cell counts.")
        if missing_packages := [name for name in REQUIRED_PACKAGES if not find_spec(name)]:
            raise InputError(f"ScanpyLeiden needs the packages {', '.join(missing_packages)}. Install them.")
        x = self._compute_components(views.arrays[0], views.batches, seed)
        self.embedding_ = x if views.batches is None else run_harmony(x, views.batches, seed)
        self.labels_ = fit_leiden(self.embedding_, self.k, self.n_neighbours, seed)
        self.n_clusters_ = int(self.labels_.max()) + 1

    def _compute_components(self, counts: View, batches: np.ndarray | None, seed: int) -> np.ndarray:
        import scanpy as sc

        data = sc.AnnData(sparse.csr_matrix(counts, dtype=np.float32, copy=True))
        batch_column = None
        if batches is not None:
            batch_column = "obs.batch"
            data.obs["batch"] = batches
            data.strings_to_categoricals()
        sc.pp.normalize_total(data, target_sum=COUNTS_PER_CELL)
        sc.pp.log1p(data)
        sc.pp.highly_variable_genes(data, n_top_genes=self.max_features, batch=batch_column)
        x = sc.pp.scale(data.X[:, data.var["highly_variable"].to_numpy()].toarray(), max_value=MAX_Z_SCORE)
        return sc.pp.pca(x, min(self.n_components, min(x.shape) - 1), rng=seed)


def run_harmony(x: np.ndarray, batches: np.ndarray, seed: int) -> np.ndarray:
    """Return `x` as harmonypy corrects it with its defaults, on one thread."""
    import harmonypy

    return harmonypy.run_harmony(
        x, {"batch": batches}, "batch", verbose=False, random_state=seed, ncores=1
    ).Z_corr


def fit_leiden(x: np.ndarray, k: int, neighbour_count: int, seed: int) -> np.ndarray:
    """Return the labels of scanpy's Leiden on the neighbour graph of `x`, with about `k` clusters."""
    import scanpy as sc

    data = sc.AnnData(x)
    sc.pp.neighbors(data, neighbour_count, use="X", rng=seed)

    def cluster_at_resolution(resolution: float) -> np.ndarray:
        sc.tl.leiden(data, resolution=resolution, flavor="igraph", n_iterations=2, rng=seed)
        return data.obs["leiden"].cat.codes.to_numpy(np.int64)

    return search_resolution(cluster_at_resolution, k)


def search_resolution(cluster_at_resolution: Callable[[float], np.ndarray], k: int) -> np.ndarray:
    """Bisect the resolution on a log scale. Return the first labels whose cluster count is nearest to `k`."""
    lower_bound, upper_bound = MIN_RESOLUTION, MAX_RESOLUTION
    labels_by_count: dict[int, np.ndarray] = {}
    for _ in range(BISECTION_STEPS):
        resolution = (lower_bound * upper_bound) ** 0.5
        labels = cluster_at_resolution(resolution)
        cluster_count = len(np.unique(labels))
        labels_by_count.setdefault(cluster_count, labels)
        if cluster_count == k:
            break
        lower_bound, upper_bound = (
            (resolution, upper_bound) if cluster_count < k else (lower_bound, resolution)
        )
    return labels_by_count[min(labels_by_count, key=lambda count: abs(count - k))]
