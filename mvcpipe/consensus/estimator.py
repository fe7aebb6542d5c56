"""The default method. docs/consensus.md explains it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from tqdm import tqdm

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import BASE_CLUSTERER_NAMES, BaseClusterer, get_display_name
from mvcpipe.consensus.calibration import ConfidenceCalibrator
from mvcpipe.consensus.classifiers import EmbeddingClassifier
from mvcpipe.consensus.k_selection import KSelector
from mvcpipe.consensus.levels import build_nested_levels
from mvcpipe.consensus.partitioner import REFINERS, ClusteringResult, Partitioner
from mvcpipe.consensus.sampling import draw_stratified_order
from mvcpipe.consensus.training_set import TrainingSet, build_training_set
from mvcpipe.consensus.view_weights import ViewWeights, parse_view_weights
from mvcpipe.data.views import Views
from mvcpipe.errors import InputError
from mvcpipe.methods.base import SoftAssigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.methods.migration import upgrade_consensus_version_1
from mvcpipe.numerics.labels import compute_mutual_information
from mvcpipe.numerics.structure import assess_structure
from mvcpipe.preprocessing.batch_correction import HarmonyCorrector
from mvcpipe.preprocessing.embedding import ViewScores
from mvcpipe.preprocessing.encoders.base import IdentityEncoder
from mvcpipe.preprocessing.encoders.selection import copy_user_encoders
from mvcpipe.preprocessing.transform import map_blocks, transform_rows, transform_views
from mvcpipe.training.runtime import get_runtime


@dataclass(eq=False, repr=False)
class ConsensusMVC(SoftAssigner):
    """Computes the consensus of an ensemble of base clusterers, and trains one classifier per view on it.

    Parameters
    ----------
    n_clusters : int or None
        None selects it.
    extra_clusters : sequence of int
        Further numbers of clusters, which share the preprocessing. `predict` uses `n_clusters`.
    encoders : dict or None
        An `Encoder` or a scikit-learn transformer per view name or kind, as in ``{"rna": MyEncoder()}``.
    proposals : sequence of str or callable
        The base clusterers: names from `mvcpipe.PROPOSALS`, or functions ``(codes, k) -> labels``.
    refiners : sequence of str
        Which of "split-merge", "modularity", "spectral" and "cross-view" may correct the consensus.
    view_weights : sequence of float, dict or None
        Each view's weight in the base clusterers' input, in view order or by name. A view of weight 0 has no
        influence on the clusters. None learns the weights.
    fit_samples : int or None
        Fit on about this many samples, and assign the rest. None is 10,000, or up to 75,000 with images,
        whose classifiers have more parameters.
    prepare : bool
        False clusters the values as they are, with no encoder.
    rounds : int
        The maximum number of self-training iterations of the classifiers. 0 keeps the consensus.
    mixing : bool
        Whether each classifier learns which clusters its view confuses (matrix scaling).
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    labels_ : ndarray
        Each sample's cluster. Clusters are numbered by descending size.
    confidence_ : ndarray
        The fraction of base partitions that put the sample, or similar samples, in that cluster.
    embedding_ : ndarray
        Samples × up to 32 principal components of the concatenated views.
    extra_labels_ : ndarray
        One row of labels for each of `extra_clusters`.
    levels_ : dict
        If k was selected: {k: labels} of up to three nested partitions, coarse to fine. One is `labels_`.
    view_labels_ : ndarray
        Views × samples: the prediction of each view's classifier, or -1 where the view is missing.
    view_weights_ : ndarray
        Each view's fraction of the views' mutual information with the clusters.
    structure_ : dict
        `verdict` is "firm", "one of several" or "absent"; also `found` and `reason`.
    k_evidence_ : dict or None
        If k was selected: each `k` evaluated, its `score`, the `measure`, and all well `supported` k.
    proposal_ : str
        The base clusterer whose partition is nearest to the result.
    refiners_ : list of str
        The refiners that changed the consensus.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    extra_clusters: Sequence[int] = ()
    encoders: Mapping[str, Any] | None = None
    proposals: Sequence[str | BaseClusterer] = BASE_CLUSTERER_NAMES
    refiners: Sequence[str] = tuple(REFINERS)
    view_weights: ViewWeights | None = None
    fit_samples: int | None = None
    prepare: bool = True
    rounds: int = 8
    mixing: bool = True

    chooses_k: ClassVar[bool] = True
    corrects_batches: ClassVar[bool] = True
    state_version: ClassVar[int] = 3
    allowed: ClassVar[Allowed] = {"fit_samples": AtLeast(2, optional=True), "rounds": AtLeast(0)}

    def _fit(self, views: Views, seed: int) -> None:
        self._check_sequence_parameters(views.n)
        with tqdm(desc="clustering", total=4, unit="stage", disable=not get_runtime().progress) as progress:
            training = self._build_training_set(views, seed)
            progress.update()
            self.k_evidence_, level_partitions = None, list[np.ndarray]()
            if self.n_clusters is None:
                selector = KSelector(
                    training.reweight_views(tuning.DEFAULT_REFERENCE_K, seed), self.proposals, seed
                )
                self.n_clusters_, self.k_evidence_, level_partitions = selector.select_k()
            progress.update()
            training = training.reweight_views(self.k, seed)
            partitioner = Partitioner(training, self.proposals, self.refiners, self.rounds, self.mixing, seed)
            results = [partitioner.fit_partition(k) for k in (self.k, *self.extra_clusters)]
            self._set_prediction_attributes(training, results[0])
            support = self._calibrate_confidence(training, results[0], seed)
            if self.structure_["found"]:
                results += map(partitioner.extend_partition, level_partitions)
            progress.update()
            labels = self._label_samples(views, training, results, support)
            self.labels_, self.extra_labels_ = labels[0], labels[1 : 1 + len(self.extra_clusters)]
            self.level_labels_ = labels[:0]
            if self.n_clusters is None:
                levels = build_nested_levels(
                    labels[0], labels[1 + len(self.extra_clusters) :], self.embedding_
                )
                self.level_labels_ = np.stack(list(levels.values()))
            progress.update()

    @property
    def levels_(self) -> dict[int, np.ndarray]:
        # A model file has only string keys, so the levels are stored as the rows of one array.
        return {int(labels.max()) + 1: labels for labels in self.level_labels_}

    def _check_sequence_parameters(self, sample_count: int) -> None:
        if not self.proposals or not all(callable(p) or p in BASE_CLUSTERER_NAMES for p in self.proposals):
            raise InputError(
                f"ConsensusMVC: proposals must be functions or some of {BASE_CLUSTERER_NAMES}, "
                f"not {self.proposals!r}."
            )
        if not set(self.refiners) <= set(REFINERS):
            raise InputError(
                f"ConsensusMVC: refiners must be some of {tuple(REFINERS)}, not {self.refiners!r}."
            )
        max_k = min(sample_count, self.fit_samples or sample_count)
        for k in (self.k, *self.extra_clusters):
            if not isinstance(k, Integral) or not 2 <= k <= max_k:
                raise InputError(f"Cannot make {k} clusters from {max_k} samples (see fit_samples).")

    def _build_training_set(self, views: Views, seed: int) -> TrainingSet:
        encoders = copy_user_encoders(self.encoders or {}, self.view_schemas)
        if not self.prepare:
            encoders = [encoder or IdentityEncoder() for encoder in encoders]
        view_names = [schema.name for schema in self.view_schemas]
        weights = None if self.view_weights is None else parse_view_weights(self.view_weights, view_names)
        max_k = max([self.k, *self.extra_clusters])
        return build_training_set(views, encoders, view_names, weights, self.fit_samples, max_k, seed)

    def _set_prediction_attributes(self, training: TrainingSet, result: ClusteringResult) -> None:
        self.view_transformers_, self.batch_corrector_ = training.transformers, training.batch_corrector
        self.view_classifiers_, self.class_log_prior_ = result.classifiers, result.log_prior
        self.proposal_, self.refiners_ = result.nearest_clusterer, result.applied_refiners
        self.view_weights_ = _compute_view_importances(training.views, result)
        x = self._concatenate_embeddings([view.take(training.coreset) for view in training.views])
        self.embedding_components_ = np.linalg.eigh(x.T @ x)[1][:, ::-1][
            :, : tuning.OUTPUT_EMBEDDING_DIM
        ].copy()

    def _calibrate_confidence(self, training: TrainingSet, result: ClusteringResult, seed: int) -> np.ndarray:
        """Set `structure_` and `calibrator_`. Return the coreset's support: 1 / k without structure."""
        codes = training.coreset_codes
        scores = codes.concatenate_views(codes.view_scores)
        structure = {"found": True}
        if not result.is_separated:
            structure = assess_structure(scores, self.k, seed, result.labels[training.coreset])
        self.structure_ = _classify_stability(structure, result.support)
        support = result.support if structure["found"] else np.full_like(result.support, 1 / self.k)
        logits = result.log_prior + result.view_logits[:, training.coreset].sum(0)
        self.calibrator_: ConfidenceCalibrator | None = ConfidenceCalibrator().fit(logits, support)
        return support

    def _label_samples(
        self, views: Views, training: TrainingSet, results: list[ClusteringResult], support: np.ndarray
    ) -> np.ndarray:
        """Set the per-sample attributes of `results[0]`. Return results × samples of labels."""
        labels = np.empty((len(results), views.n), np.int64)
        self.confidence_ = np.empty(views.n)
        self.view_labels_ = np.empty((len(self.view_classifiers_), views.n), np.int16)
        self.embedding_ = np.empty((views.n, self.embedding_components_.shape[1]), np.float32)

        def record_outputs(rows: np.ndarray, scores: list[ViewScores], view_logits: np.ndarray) -> None:
            probabilities = self._compute_probabilities(view_logits)
            observed_mask = np.array([view.observed_mask for view in scores])
            view_labels = (self.class_log_prior_ + view_logits).argmax(2)
            self.confidence_[rows] = probabilities[np.arange(len(rows)), labels[0, rows]]
            self.view_labels_[:, rows] = np.where(observed_mask, view_labels, -1)
            self.embedding_[rows] = self._concatenate_embeddings(scores) @ self.embedding_components_

        def assign_block(rows: np.ndarray, scores: list[ViewScores]) -> None:
            logits_by_k = [_compute_view_logits(result.classifiers, scores) for result in results]
            for index, (result, view_logits) in enumerate(zip(results, logits_by_k, strict=True)):
                labels[index, rows] = (result.log_prior + view_logits.sum(0)).argmax(1)
            record_outputs(rows, scores, logits_by_k[0])

        labels[:, training.rows] = [result.labels for result in results]
        record_outputs(training.rows, training.views, results[0].view_logits)
        coreset_rows = training.rows[training.coreset]
        self.confidence_[coreset_rows] = (self.confidence_[coreset_rows] + support) / 2
        needs_prediction = np.ones(views.n, bool)
        needs_prediction[training.rows] = False
        for missing_mask in views.missing_masks.values():  # their training values were random draws
            needs_prediction |= missing_mask.any(1)
        self._map_score_blocks(assign_block, views, np.flatnonzero(needs_prediction))
        return labels

    def _predict_proba(self, views: Views) -> np.ndarray:
        def predict_block(_: np.ndarray, scores: list[ViewScores]) -> np.ndarray:
            return self._compute_probabilities(_compute_view_logits(self.view_classifiers_, scores))

        return np.concatenate(self._map_score_blocks(predict_block, views, np.arange(views.n)))

    def _transform(self, views: Views) -> np.ndarray:
        def embed_block(_: np.ndarray, scores: list[ViewScores]) -> np.ndarray:
            return self._concatenate_embeddings(scores) @ self.embedding_components_

        return np.concatenate(self._map_score_blocks(embed_block, views, np.arange(views.n)))

    def _map_score_blocks(
        self, function: Callable[[np.ndarray, list[ViewScores]], Any], views: Views, rows: np.ndarray
    ) -> list[Any]:
        """Call `function(block, scores)` for each block of `rows`, with its batch-corrected scores."""
        batches = np.full(views.n, "") if views.batches is None else views.batches
        corrector = self._extend_batch_corrector(views, batches, rows)

        def process_block(block: np.ndarray) -> Any:
            scores = transform_views(self.view_transformers_, views.take(block))
            return function(block, corrector.transform(scores, batches[block]) if corrector else scores)

        return map_blocks(process_block, views, rows)

    def _extend_batch_corrector(
        self, views: Views, batches: np.ndarray, rows: np.ndarray
    ) -> HarmonyCorrector | None:
        """Extend the fitted corrector to the new batches of `rows`. Samples without a batch form one."""
        corrector = self.batch_corrector_
        if corrector is None or not len(new_rows := rows[~np.isin(batches[rows], corrector.batch_names)]):
            return corrector
        batch_indices = np.unique(batches[new_rows], return_inverse=True)[1]
        order = draw_stratified_order(batch_indices, np.random.default_rng(0))
        subsample = np.sort(new_rows[order[: max(tuning.OUTLIER_POOL_SIZE, batch_indices.max() + 1)]])
        scores = transform_rows(self.view_transformers_, views, subsample)
        return corrector.extend_to_batches(scores, batches[subsample])

    def _concatenate_embeddings(self, views: list[ViewScores]) -> np.ndarray:
        weights = np.sqrt(len(views) * self.view_weights_).astype(np.float32)
        embeddings = [
            classifier.embed_view(view) * weight
            for classifier, view, weight in zip(self.view_classifiers_, views, weights, strict=True)
        ]
        observed_counts = np.maximum(sum(view.observed_mask[:, None] for view in views), 1)
        return np.hstack(embeddings) / np.sqrt(observed_counts, dtype=np.float32)

    def _compute_probabilities(self, view_logits: np.ndarray) -> np.ndarray:
        logits = self.class_log_prior_ + view_logits.sum(0)
        if self.calibrator_ is None:
            return softmax(logits.astype(np.float64), 1)
        return self.calibrator_.predict_proba(logits)

    def _get_saved_parameters(self) -> dict[str, Any]:
        """A file holds no code. The user's objects are saved as names, so that a refit asks for them."""
        encoders = {key: get_display_name(encoder) for key, encoder in (self.encoders or {}).items()}
        proposals = list(map(get_display_name, self.proposals))
        return super()._get_saved_parameters() | {"encoders": encoders or None, "proposals": proposals}

    @classmethod
    def _migrate(
        cls, version: int, parameters: dict[str, Any], fitted: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        fitted = upgrade_consensus_version_1(fitted) if version == 1 else fitted
        return parameters, fitted | {"level_labels_": np.empty((0, len(fitted["labels_"])), np.int64)}


def _compute_view_logits(classifiers: list[EmbeddingClassifier], views: list[ViewScores]) -> np.ndarray:
    """Return views × samples × clusters."""
    pairs = zip(classifiers, views, strict=True)
    return np.stack([classifier.compute_logits(view) for classifier, view in pairs])


def _compute_view_importances(views: list[ViewScores], result: ClusteringResult) -> np.ndarray:
    informations = np.zeros(len(views))
    for index, view in enumerate(views):
        if (mask := view.observed_mask).any():
            view_labels = (result.view_logits[index] + result.log_prior)[mask].argmax(1)
            informations[index] = compute_mutual_information(view_labels, result.labels[mask])
    importances = np.maximum(informations, 0) + 1e-9
    return importances / importances.sum()


def _classify_stability(structure: dict[str, Any], support: np.ndarray) -> dict[str, Any]:
    if not structure["found"]:
        return structure | {"verdict": "absent"}
    return {
        "found": True,
        "verdict": "firm" if support.mean() >= tuning.MIN_FIRM_SUPPORT else "one of several",
        "reason": f"The base clusterers agree with {support.mean():.0%} of the assignments, on average.",
    }
