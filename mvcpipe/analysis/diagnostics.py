"""Label-free and supervised diagnostics: cluster structure, stability, view agreement and a baseline."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from mvcpipe.analysis.subsampling import subsample_rows, take_samples
from mvcpipe.data.arrays import View, flatten_features
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.views import Views
from mvcpipe.errors import MvcpipeError
from mvcpipe.evaluation.metrics import compute_scores
from mvcpipe.numerics.kernels import compute_squared_distances
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.numerics.labels import compute_ari, compute_contingency_table
from mvcpipe.numerics.scaling import fit_standard_scaling, scale_views
from mvcpipe.numerics.structure import MAX_COMPONENTS, assess_structure
from mvcpipe.rivals.codes import fit_pca_embeddings
from mvcpipe.rivals.k_selection import SILHOUETTE_SAMPLES, compute_silhouette

logger = logging.getLogger(__name__)

MAX_SAMPLES, MAX_COLUMNS = 5000, 4096  # bound the run time to a few seconds, whatever the data's size
MIN_STABLE_ARI = 0.8  # at this ARI, a refit finds nearly the same clusters


@dataclass
class ViewAgreement:
    name: str
    observed_fraction: float
    """The fraction of all samples that have the view."""
    ari: float | None
    """Between the clustering of the view alone and the result. None for fewer than two samples."""
    weight: float | None


@dataclass
class Refit:
    """A fit with another seed: its agreement with the result, or its error message."""

    seed: int
    ari: float | None = None
    jaccard_indices: np.ndarray | None = None
    """Per cluster of the result: the Jaccard index with its best match in the refit."""
    error: str | None = None


@dataclass
class Diagnostics:
    subsample_size: int
    structure: dict[str, Any]
    """The model's `structure_`, or the result of `assess_structure`."""
    view_agreements: list[ViewAgreement]
    has_view_labels: bool
    """Whether `view_agreements` use the model's `view_labels_` instead of k-means on each view."""
    refits: list[Refit]
    subsample_scores: dict[str, float]
    baseline_scores: dict[str, float]
    supervised_scores: dict[str, float]
    """Against the ground-truth labels, over all samples."""

    @property
    def stability(self) -> float | None:
        """The mean ARI of the successful refits."""
        ari_values = [refit.ari for refit in self.refits if refit.ari is not None]
        return float(np.mean(ari_values)) if ari_values else None

    @property
    def verdict(self) -> str:
        """One of "firm", "one of several", "absent" and "untested" (structure, but no stability test)."""
        if not self.structure["found"]:
            return "absent"
        if self.stability is None:
            return self.structure.get("verdict", "untested")
        return self.structure.get("verdict", "firm") if self.stability >= MIN_STABLE_ARI else "one of several"


def compute_diagnostics(model: Any, dataset: Dataset, views: Views, refit_count: int | None) -> Diagnostics:
    """`model` was fitted on `dataset`, whose validated form is `views`. Only scores use `dataset.labels`."""
    rows = subsample_rows(model.labels_, MAX_SAMPLES)
    labels, true_labels = model.labels_[rows], None if dataset.labels is None else dataset.labels[rows]
    subsample = views if len(rows) == len(dataset) else views.take(rows)
    subsample = replace(subsample, arrays=[_limit_columns(x) for x in subsample.arrays])
    structure = getattr(model, "structure_", None)
    structure = structure or assess_structure_after_pca(_standardize_and_concatenate(subsample), model.k)
    if refit_count is None:
        is_slow = hasattr(model, "history_") or any(modality.is_image for modality in views.modalities)
        refit_count = 0 if "verdict" in structure else 1 if is_slow else 2
    view_embeddings = fit_pca_embeddings(subsample, 0)[0]
    has_view_labels = np.shape(getattr(model, "view_labels_", ())) == views.present.T.shape

    def compute_view_agreement(view_index: int) -> ViewAgreement:
        observed_mask = subsample.present[:, view_index]
        if has_view_labels:
            view_labels = model.view_labels_[view_index][rows[observed_mask]]
        else:
            view_labels = _fit_kmeans_labels(view_embeddings[view_index][observed_mask], model.k, n_init=3)
        return ViewAgreement(
            name=dataset.names[view_index],
            observed_fraction=views.present[:, view_index].mean(),
            ari=compute_ari(labels[observed_mask], view_labels) if observed_mask.sum() > 1 else None,
            weight=model.view_weights_[view_index] if hasattr(model, "view_weights_") else None,
        )

    joint_embedding = np.hstack(view_embeddings)
    baseline_labels = _fit_kmeans_labels(joint_embedding, model.k, n_init=10)
    scores, baseline_scores = _score_partitions(joint_embedding, [labels, baseline_labels], true_labels)
    return Diagnostics(
        subsample_size=len(rows),
        structure=structure,
        view_agreements=[compute_view_agreement(index) for index in range(len(view_embeddings))],
        has_view_labels=has_view_labels,
        refits=_run_refits(model, take_samples(dataset, rows), labels, refit_count) if refit_count else [],
        subsample_scores=scores,
        baseline_scores=baseline_scores,
        supervised_scores={} if dataset.labels is None else compute_scores(dataset.labels, model.labels_),
    )


def assess_structure_after_pca(x: np.ndarray, k: int) -> dict[str, Any]:
    """For models without `structure_`. A randomised PCA bounds the cost for wide `x`."""
    if x.shape[1] > MAX_COMPONENTS:
        from sklearn.decomposition import PCA

        x = PCA(min(MAX_COMPONENTS, len(x)), random_state=0).fit_transform(x)
    return assess_structure(x, k, 0)


def _standardize_and_concatenate(views: Views) -> np.ndarray:
    return np.hstack([flatten_features(x) for x in scale_views(views, fit_standard_scaling(views))])


def _limit_columns(x: View) -> View:
    """Keep the `MAX_COLUMNS` columns of highest variance, or downsample images to about that size."""
    feature_count = math.prod(x.shape[1:])
    if feature_count <= MAX_COLUMNS:
        return x
    if x.ndim > 2:
        stride = math.ceil(math.sqrt(feature_count / MAX_COLUMNS))
        return x[:, :, ::stride, ::stride]
    if sparse.issparse(x):
        x = x.astype(np.float32)
    variance = (x * x).mean(0) - x.mean(0) ** 2 if sparse.issparse(x) else x.var(0, dtype=np.float64)
    return x[:, np.sort(np.argsort(-variance, kind="stable")[:MAX_COLUMNS])]


def _fit_kmeans_labels(x: np.ndarray, k: int, n_init: int) -> np.ndarray:
    return fit_kmeans(x, min(k, len(x)), 0, n_init)[0] if len(x) else np.empty(0, int)


def _score_partitions(
    x: np.ndarray, partitions: list[np.ndarray], true_labels: np.ndarray | None
) -> list[dict[str, float]]:
    rows = np.random.default_rng(0).permutation(len(x))[:SILHOUETTE_SAMPLES]
    distances = np.sqrt(compute_squared_distances(x[rows], x[rows]))
    np.fill_diagonal(distances, 0)  # remove rounding error
    scores = [{"silhouette": compute_silhouette(distances, labels[rows])} for labels in partitions]
    if true_labels is not None and (true_labels >= 0).any():
        for partition_scores, labels in zip(scores, partitions, strict=True):
            partition_scores |= compute_scores(true_labels, labels)
    return scores


def _run_refits(model: Any, dataset: Dataset, labels: np.ndarray, refit_count: int) -> list[Refit]:
    """Fit clones of `model` on `dataset` with the next seeds, and compare each with `labels`."""
    estimator = clone(model).set_params(n_clusters=model.k)
    if "extra_clusters" in estimator.get_params():
        estimator.set_params(extra_clusters=())
    refits = []
    for seed_offset in range(1, refit_count + 1):
        seed = ((model.random_state or 0) + seed_offset) % 2**32
        logger.info(
            "Testing stability: refit %d of %d, on %s samples.", seed_offset, refit_count, f"{len(dataset):,}"
        )
        try:
            refit_labels = estimator.set_params(random_state=seed).fit(dataset).labels_
        except MvcpipeError as error:
            refits.append(Refit(seed, error=str(error)))
            continue
        jaccard_indices = _compute_best_jaccard(labels, refit_labels, model.k)
        refits.append(Refit(seed, compute_ari(labels, refit_labels), jaccard_indices))
    return refits


def _compute_best_jaccard(labels: np.ndarray, refit_labels: np.ndarray, k: int) -> np.ndarray:
    intersections = compute_contingency_table(labels, refit_labels)
    unions = intersections.sum(1, keepdims=True) + intersections.sum(0) - intersections
    return np.pad((intersections / np.maximum(unions, 1)).max(1), (0, k - len(intersections)))
