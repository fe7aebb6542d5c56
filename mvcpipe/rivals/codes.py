"""The PCA baselines' preprocessing: TF-IDF or standardisation, PCA and L2 normalisation, per view."""

from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View, flatten_features, to_dense
from mvcpipe.data.views import Views
from mvcpipe.numerics.counts import compute_idf, divide_rows_in_place
from mvcpipe.numerics.kmeans import normalize_rows
from mvcpipe.numerics.subspace import compute_top_eigenpairs

MAX_COMPONENTS = 64
SUBSPACE_ITERATIONS = 4  # scikit-learn's randomised PCA uses 4 to 7

type Preprocessor = dict[str, Any]
"""Either `idf`, or `shift` and `scale`; and the weighted columns' `mean` and principal `axes`."""


def careful_features(views: Views, seed: int = 0) -> np.ndarray:
    """Return the concatenated per-view PCA embeddings, which `CarefulKMeans` and `CarefulSpectral` cluster.

    Parameters
    ----------
    views : Views
        Validated views. Their modalities and batches are ignored.
    seed : int
        The seed of the randomised PCA.

    Returns
    -------
    numpy.ndarray
        One row per sample, and at most 64 columns per view. They are zero where a sample's view is missing.
    """
    return np.hstack(fit_pca_embeddings(views, seed)[0])


def fit_pca_embeddings(views: Views, seed: int) -> tuple[list[np.ndarray], list[Preprocessor]]:
    """Return each view's embedding, and the preprocessors with which `embed_views` embeds new samples."""
    rng, embeddings, preprocessors = np.random.default_rng(seed), [], []
    for view, observed_mask in zip(views.arrays, views.present.T, strict=True):
        x = _select_observed_rows(view, observed_mask)
        preprocessor = _fit_weighting(x)
        x_weighted = _apply_weighting(x, preprocessor)
        preprocessor |= _fit_pca(x_weighted, rng)
        embeddings.append(_project_rows(x_weighted, observed_mask, preprocessor))
        preprocessors.append(preprocessor)
    return embeddings, preprocessors


def embed_views(views: Views, preprocessors: list[Preprocessor]) -> list[np.ndarray]:
    embeddings = []
    for view, observed_mask, preprocessor in zip(views.arrays, views.present.T, preprocessors, strict=True):
        x_weighted = _apply_weighting(_select_observed_rows(view, observed_mask), preprocessor)
        embeddings.append(_project_rows(x_weighted, observed_mask, preprocessor))
    return embeddings


def _select_observed_rows(view: View, observed_mask: np.ndarray) -> View:
    return flatten_features(view if observed_mask.all() else view[observed_mask])


def _fit_weighting(x: View) -> Preprocessor:
    """Fit TF-IDF if `x` is non-negative and more than half zeros, and standardisation otherwise."""
    row_count, column_count = x.shape
    nonzero_counts = np.asarray((x != 0).sum(0))
    is_mostly_zero = 2 * nonzero_counts.sum() < row_count * column_count
    if is_mostly_zero and x.min() >= 0:
        return {"idf": compute_idf(nonzero_counts, row_count).astype(np.float32)}
    if is_mostly_zero and sparse.issparse(x):  # a shift would densify `x`; the PCA centres it implicitly
        x = x.astype(np.float64)
        shift, std = np.zeros(column_count), np.sqrt(np.maximum((x * x).mean(0) - x.mean(0) ** 2, 0))
    else:
        x = to_dense(x)
        shift, std = x.mean(0, dtype=np.float64), x.std(0, dtype=np.float64)
    has_variance = (to_dense(x.max(0)) > to_dense(x.min(0))) & (std > 0)
    return {"shift": shift, "scale": np.divide(1, std, out=np.zeros(column_count), where=has_variance)}


def _apply_weighting(x: View, preprocessor: Preprocessor) -> View:
    if "idf" in preprocessor:
        tfidf = sparse.csr_array(x, dtype=np.float32, copy=True)
        tfidf.data = np.log1p(np.maximum(tfidf.data, 0)) * preprocessor["idf"][tfidf.indices]
        row_norms = np.sqrt((tfidf * tfidf).sum(1))
        divide_rows_in_place(tfidf, np.maximum(row_norms, 1e-12))
        return tfidf
    if sparse.issparse(x) and not preprocessor["shift"].any():
        return sparse.csr_array(x * preprocessor["scale"], dtype=np.float32)
    return ((to_dense(x) - preprocessor["shift"]) * preprocessor["scale"]).astype(np.float32)


def _fit_pca(x: View, rng: np.random.Generator) -> Preprocessor:
    mean = np.asarray(x.mean(0, dtype=np.float64), np.float32)

    def multiply_scatter(basis: np.ndarray) -> np.ndarray:
        return x.T @ (x @ basis - mean @ basis)

    component_count = min(MAX_COMPONENTS, *x.shape)
    axes = compute_top_eigenpairs(multiply_scatter, x.shape[1], component_count, rng, SUBSPACE_ITERATIONS)[1]
    return {"mean": mean, "axes": axes}


def _project_rows(x: View, observed_mask: np.ndarray, preprocessor: Preprocessor) -> np.ndarray:
    """Return the L2-normalised PCA scores of `x` in the rows of `observed_mask`, and zeros in the others."""
    axes = preprocessor["axes"]
    embedding = np.zeros((len(observed_mask), axes.shape[1]), np.float32)
    embedding[observed_mask] = normalize_rows(x @ axes - preprocessor["mean"] @ axes)
    return embedding
