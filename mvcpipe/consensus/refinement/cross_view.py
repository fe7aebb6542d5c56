"""For views that share only the class, such as two photographs of one species.

Given the right clusters, such views are conditionally independent. What they predict of each other is then
the class, which is stronger evidence than any majority of base clusterers.
"""

from collections.abc import Sequence

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.consensus.classifiers import RidgeSolver
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.ensemble import is_unanimous
from mvcpipe.consensus.refinement.base import Refiner
from mvcpipe.consensus.self_training import run_self_training
from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows, sum_by_cluster
from mvcpipe.numerics.labels import compute_mutual_information, encode_one_hot
from mvcpipe.numerics.subspace import compute_top_eigenpairs
from mvcpipe.numerics.threads import parallel_map
from mvcpipe.preprocessing.embedding import decorrelate_columns


class CrossViewRefiner(Refiner):
    """k-means on the directions that all classifiers can predict, if the views agree on it better."""

    uses_classifiers = True

    def get_max_steps(self, labels: np.ndarray) -> int:
        assert self.coreset_labels is not None
        partitions = [self.coreset_labels, *(member.partitions[0] for member in self.ensemble)]
        return int(not is_unanimous(self.ensemble) and are_conditionally_independent(self.codes, partitions))

    def propose_labels(self, labels: np.ndarray) -> np.ndarray:
        def sum_fitted_values(y: np.ndarray) -> np.ndarray:
            def fit_view(solver: RidgeSolver) -> np.ndarray:
                return solver.scatter_rows(solver.basis @ solver.project_targets(y[solver.rows]))

            first, *others = parallel_map(fit_view, self.solvers)
            return sum(others, first)

        rng = np.random.default_rng(self.seed)
        embedding = compute_top_eigenpairs(sum_fitted_values, len(labels), self.k - 1, rng, 12)[1]
        return fit_kmeans(normalize_rows(embedding), self.k, self.seed, 5)[0]

    def is_improvement(self, candidate: np.ndarray, labels: np.ndarray) -> bool:
        threshold = max(
            tuning.MIN_MI_GAIN * self._compute_cross_view_information(labels),
            tuning.MIN_MI_ENTROPY_RATIO * compute_mutual_information(candidate, candidate),
        )
        return self._compute_cross_view_information(candidate) > threshold

    def _compute_cross_view_information(self, labels: np.ndarray) -> float:
        """Return the mean mutual information between each view's prediction and the other views'."""
        posterior = run_self_training(self.solvers, encode_one_hot(labels, self.k), 2, matrix_scaling=False)
        view_counts = np.bincount(
            np.concatenate([solver.rows for solver in self.solvers]), minlength=len(labels)
        )
        informations = []
        for solver, view_logits in zip(self.solvers, posterior.view_logits, strict=True):
            rows = solver.rows[view_counts[solver.rows] > 1]
            view_labels = (view_logits + posterior.log_prior)[rows].argmax(1)
            other_labels = (posterior.logits - view_logits)[rows].argmax(1)
            informations.append(compute_mutual_information(view_labels, other_labels))
        return float(np.mean(informations))


def are_conditionally_independent(codes: Codes, partitions: Sequence[np.ndarray]) -> bool:
    """True if the views are correlated, but hardly at all within the clusters of one of `partitions`."""
    is_complete = codes.present.all(1)
    if len(codes) < 2 or is_complete.sum() < tuning.MIN_CROSS_VIEW_SAMPLES:
        return False
    views = [decorrelate_columns(x[is_complete], ridge=0.1) for x in codes]
    x, view_indices = np.hstack(views), np.repeat(np.arange(len(views)), [x.shape[1] for x in views])
    is_cross_view, gram = view_indices[:, None] != view_indices, x.T @ x

    def compute_dependence(labels: np.ndarray) -> float:
        """Sum the squared within-cluster covariances between views, less their null expectation."""
        sizes = np.maximum(np.bincount(labels), 1)
        sums = sum_by_cluster(x, labels, len(sizes))
        scatter = gram - sums.T @ (sums / sizes[:, None])
        expected = np.outer(scatter.diagonal(), scatter.diagonal()) / max(len(x) - len(sizes), 1)
        return float((scatter**2 - expected)[is_cross_view].sum())

    total = compute_dependence(np.zeros(len(x), np.intp))
    residual = min(compute_dependence(labels[is_complete]) for labels in partitions)
    return total > tuning.MIN_VIEW_DEPENDENCE and residual < tuning.MAX_RESIDUAL_DEPENDENCE * total
