"""One ridge classifier per view, and the factorisation that fits it to any targets."""

import copy

import numpy as np
from scipy import linalg

from mvcpipe.consensus import tuning
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.numerics.kernels import compute_rbf_kernel, compute_squared_norms
from mvcpipe.preprocessing.embedding import (
    ViewScores,
    compute_whitening_scale,
    get_default_dimension,
    scale_and_normalize,
)
from mvcpipe.preprocessing.tuning import WHITENING


class EmbeddingClassifier(SerializableComponent):
    """What a model needs of each view: its embedding, and its logits for the clusters."""

    def __init__(self, view: ViewScores) -> None:
        scores = view.scores[view.observed_mask] if view.observed_mask.any() else view.scores
        self.whitening_scale = compute_whitening_scale(scores, WHITENING, get_default_dimension(len(scores)))

    def embed_view(self, view: ViewScores) -> np.ndarray:
        return scale_and_normalize(view.scores, self.whitening_scale)

    def compute_logits(self, view: ViewScores) -> np.ndarray:
        """Return samples × clusters, with zeros for samples that lack the view."""
        raise NotImplementedError


class ViewClassifier(EmbeddingClassifier):
    """Computes one view's logits: from an RBF kernel on its embedding, or without `landmarks`, linearly
    from its encoder's features."""

    state = ("whitening_scale", "landmarks", "gamma", "coef", "intercept")

    landmarks: np.ndarray | None = None
    coef: np.ndarray
    intercept: np.ndarray

    def __init__(self, view: ViewScores, landmark_rows: np.ndarray) -> None:
        """`landmark_rows` are rows of `view`, in order of preference."""
        super().__init__(view)
        observed_mask = view.observed_mask
        self.gamma = tuning.KERNEL_GAMMA if len(self.whitening_scale) > 2 else tuning.PLANAR_KERNEL_GAMMA
        if view.features is None:
            observed_first = landmark_rows[np.argsort(~observed_mask[landmark_rows], kind="stable")]
            landmark_count = min(tuning.LANDMARK_COUNT, max(1, observed_mask.sum()))
            self.landmarks = self.embed_view(view)[observed_first[:landmark_count]]

    def build_design_matrix(self, view: ViewScores) -> np.ndarray:
        if self.landmarks is not None:
            return compute_rbf_kernel(self.embed_view(view), self.landmarks, self.gamma)
        assert view.features is not None
        return view.features

    def compute_logits(self, view: ViewScores) -> np.ndarray:
        return (self.build_design_matrix(view) @ self.coef + self.intercept) * view.observed_mask[:, None]


class ConstantClassifier(EmbeddingClassifier):
    """For a view that must not influence the clusters."""

    state = ("whitening_scale", "n_clusters")

    def __init__(self, view: ViewScores, n_clusters: int) -> None:
        super().__init__(view)
        self.n_clusters = n_clusters

    def compute_logits(self, view: ViewScores) -> np.ndarray:
        return np.zeros((len(view.scores), self.n_clusters), np.float32)


class RidgeSolver:
    """The ridge regression of one classifier on the samples that have its view.

    The fitted values for targets `y` are `basis @ basis.T @ y`. It takes ownership of `view.features` and
    overwrites them, as a copy would double a fit's peak memory.
    """

    def __init__(self, view: ViewScores, landmark_rows: np.ndarray) -> None:
        self.template = classifier = ViewClassifier(view, landmark_rows)
        self.rows, self.sample_count = np.flatnonzero(view.observed_mask), len(view.observed_mask)
        design = classifier.build_design_matrix(view)
        design = design if view.observed_mask.all() else design[self.rows]
        self.design_mean = design.sum(0) / max(len(design), 1)
        design -= self.design_mean
        gram = design.T @ design
        if (landmarks := classifier.landmarks) is None:
            gram[np.diag_indices_from(gram)] += tuning.LINEAR_RIDGE
        else:
            gram += tuning.KERNEL_RIDGE * compute_rbf_kernel(landmarks, landmarks, classifier.gamma)
            # This matrix is nearly singular, and float32 rounds it by about a millionth of its trace.
            gram[np.diag_indices_from(gram)] += 2e-6 * np.trace(gram)
        self.cholesky = linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        self.basis = linalg.solve_triangular(
            self.cholesky, design.T, lower=True, overwrite_b=True, check_finite=False
        ).T
        self.leverage = compute_squared_norms(self.basis)[:, None]

    def project_targets(self, y: np.ndarray) -> np.ndarray:
        """Return `basis.T @ y`, computed in the operand order that is faster in BLAS."""
        return np.ascontiguousarray((y.T @ self.basis).T)

    def scatter_rows(self, values: np.ndarray) -> np.ndarray:
        """Expand `values`, which has one row per observed sample, with zeros for the other samples."""
        if len(self.rows) == self.sample_count:
            return values
        expanded = np.zeros((self.sample_count, values.shape[1]), values.dtype)
        expanded[self.rows] = values
        return expanded

    def build_classifier(self, basis_coef: np.ndarray, intercept: np.ndarray) -> ViewClassifier:
        classifier = copy.copy(self.template)
        classifier.coef = linalg.solve_triangular(
            self.cholesky, basis_coef, lower=True, trans="T", check_finite=False
        )
        classifier.intercept = intercept - self.design_mean @ classifier.coef
        return classifier
