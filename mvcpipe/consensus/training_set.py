"""The preprocessed samples of a fit, which every k shares."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvcpipe.consensus import sampling, tuning
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.view_weights import learn_view_weights
from mvcpipe.data.modality import Modality
from mvcpipe.data.views import Views
from mvcpipe.preprocessing.batch_correction import HarmonyCorrector
from mvcpipe.preprocessing.embedding import ViewScores, concatenate_samples
from mvcpipe.preprocessing.encoders.base import Encoder
from mvcpipe.preprocessing.transform import fit_view_transformers, impute_training_views, transform_rows
from mvcpipe.preprocessing.view_pca import ViewPCA
from mvcpipe.preprocessing.view_selection import select_views

logger = logging.getLogger(__name__)


@dataclass
class TrainingSet:
    modalities: list[Modality]
    transformers: list[ViewPCA]
    batch_corrector: HarmonyCorrector | None
    rows: np.ndarray
    """The samples on which the classifiers are trained."""
    views: list[ViewScores]
    """The batch-corrected scores of `rows`."""
    coreset: np.ndarray
    """Indices into `rows` of the samples that the base clusterers partition, in random order."""
    selected_views: list[int]
    """The indices of the views that the base clusterers receive."""
    view_weights: np.ndarray
    """Of all views. One of weight 0 gets no classifier."""
    learned_views: list[int]
    """The indices of the views whose weights `reweight_views` learns."""
    tables: Views | None
    """The imputed values of `rows`, if a mixture model can read the selected views."""

    @cached_property
    def coreset_codes(self) -> Codes:
        return self.build_codes(self.coreset)

    @cached_property
    def embedding(self) -> np.ndarray:
        """The concatenated embeddings of all `rows`."""
        return self.build_codes(np.arange(len(self.rows))).joined

    def reweight_views(self, k: int, seed: int) -> TrainingSet:
        """Return a copy with the view weights that suit `k` clusters."""
        if len(self.learned_views) < 2:
            return self
        views, weights = (
            [self.views[index].take(self.coreset) for index in self.learned_views],
            self.view_weights.copy(),
        )
        weights[self.learned_views] = learn_view_weights(
            [view.scores[view.observed_mask] for view in views], k, seed
        )
        return replace(self, view_weights=weights)

    def extend_labels(self, labels: np.ndarray) -> np.ndarray:
        """Give each of `rows` the label of its nearest sample in `coreset[: len(labels)]`."""
        labelled, all_indices = self.coreset[: len(labels)], np.arange(len(self.rows))
        extended = np.empty(len(self.rows), np.intp)
        extended[labelled] = labels
        if len(remaining := np.setdiff1d(all_indices, labelled)):
            nearest = sampling.find_nearest_rows(self.embedding[remaining], self.embedding[labelled])
            extended[remaining] = labels[nearest]
        return extended

    def build_codes(self, indices: np.ndarray) -> Codes:
        views = [self.views[index].take(indices) for index in self.selected_views]
        observed_mask = np.column_stack([view.observed_mask for view in views])
        return Codes([view.scores for view in views], observed_mask, self.view_weights[self.selected_views])


def build_training_set(
    views: Views,
    user_encoders: Sequence[Encoder | None],
    view_names: Sequence[str],
    user_weights: np.ndarray | None,
    size: int | None,
    max_k: int,
    seed: int,
) -> TrainingSet:
    """Sample about `size` rows, and preprocess them for up to `max_k` clusters."""
    rng = np.random.default_rng(seed)
    rows = sampling.sample_training_rows(views, size, max_k, rng)
    transformers, scores, weights = fit_view_transformers(views, rows, user_encoders, view_names, max_k, seed)
    coreset = rng.permutation(len(rows))[: sampling.get_coreset_size(max_k)]
    if len(coreset) < views.n:
        outlier_count = int(tuning.OUTLIER_FRACTION * len(coreset))
        rows, scores, outliers = _add_outliers(views, rows, transformers, scores, outlier_count, rng)
        coreset = rng.permutation(np.union1d(coreset, outliers))
    corrector = None
    if views.batches is not None and len(np.unique(views.batches)) > 1:
        corrector = HarmonyCorrector().fit(scores, views.batches[rows], seed)
        scores = corrector.transform(scores, views.batches[rows])
    learned_views: list[int] = []
    if user_weights is not None:
        selected_views, weights = np.flatnonzero(user_weights).tolist(), user_weights
    else:
        selected_views = select_views([view.take(coreset) for view in scores], seed)
        for index in sorted(set(range(len(view_names))) - set(selected_views)):
            logger.info(
                "%s is uncorrelated with the other views' clusters, so it is left out of them.",
                view_names[index],
            )
        learned_views = [index for index in selected_views if not views.modalities[index].needs_context]
    tables = None
    # A mixture's likelihood has neither batch effects nor view weights.
    has_equal_weights = not np.ptp(weights[selected_views])
    if corrector is None and has_equal_weights and _are_small_tables(views, selected_views, user_encoders):
        tables = impute_training_views(views.take(rows), seed)[0]
    return TrainingSet(
        views.modalities,
        transformers,
        corrector,
        rows,
        scores,
        coreset,
        selected_views,
        weights,
        learned_views,
        tables,
    )


def _are_small_tables(views: Views, indices: list[int], user_encoders: Sequence[Encoder | None]) -> bool:
    are_tables = all(views.modalities[i].is_tabular and user_encoders[i] is None for i in indices)
    return are_tables and sum(views.arrays[i].shape[1] for i in indices) <= tuning.MAX_MIXTURE_COLUMNS


def _add_outliers(
    views: Views,
    rows: np.ndarray,
    transformers: list[ViewPCA],
    scores: list[ViewScores],
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[ViewScores], np.ndarray]:
    """Find `count` outliers in a larger pool. Return `rows` and `scores` with them, and their indices there.

    With linear classifiers, whose features are costly, the pool is only `rows`.
    """
    other_rows = rng.permutation(np.setdiff1d(np.arange(views.n), rows, assume_unique=True))
    other_rows = np.sort(other_rows[: tuning.OUTLIER_POOL_SIZE])
    if not len(other_rows) or any(view.features is not None for view in scores):
        return rows, scores, sampling.find_outliers(scores, count, rng)
    other_scores = transform_rows(transformers, views, other_rows)
    pool = [concatenate_samples(pair) for pair in zip(scores, other_scores, strict=True)]
    outliers = sampling.find_outliers(pool, count, rng)
    indices = np.union1d(np.arange(len(rows)), outliers)
    pool_rows = np.r_[rows, other_rows]
    return pool_rows[indices], [view.take(indices) for view in pool], indices.searchsorted(outliers)
