"""Clusters a training set for each k: the ensemble, its consensus, the refiners, and the classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mvcpipe.consensus.base_clusterers import MIXTURE_NAME, BaseClusterer, list_ensemble_members
from mvcpipe.consensus.classifiers import ConstantClassifier, EmbeddingClassifier, RidgeSolver
from mvcpipe.consensus.ensemble import (
    BasePartitions,
    Ensemble,
    compute_consensus,
    compute_support,
    generate_ensemble,
)
from mvcpipe.consensus.mixture.classifier import MixtureClassifier
from mvcpipe.consensus.mixture.selection import SelectedMixture, select_mixture
from mvcpipe.consensus.refinement.base import Refiner
from mvcpipe.consensus.refinement.cross_view import CrossViewRefiner
from mvcpipe.consensus.refinement.modularity import ModularityRefiner
from mvcpipe.consensus.refinement.spectral import SpectralRefiner
from mvcpipe.consensus.refinement.split_merge import SplitMergeRefiner
from mvcpipe.consensus.sampling import draw_stratified_order
from mvcpipe.consensus.self_training import run_self_training
from mvcpipe.consensus.training_set import TrainingSet
from mvcpipe.numerics.labels import compute_ari, encode_one_hot, rank_clusters_by_size
from mvcpipe.numerics.threads import parallel_map

REFINERS: dict[str, type[Refiner]] = {
    "split-merge": SplitMergeRefiner,
    "modularity": ModularityRefiner,
    "spectral": SpectralRefiner,
    "cross-view": CrossViewRefiner,
}


@dataclass(frozen=True)
class ClusteringResult:
    labels: np.ndarray
    """Of the training set's rows."""
    classifiers: list[EmbeddingClassifier]
    log_prior: np.ndarray
    view_logits: np.ndarray
    """Views × rows × clusters: each classifier's leave-one-out logits."""
    support: np.ndarray
    """Per sample of the coreset, the fraction of base partitions that agree with its label."""
    nearest_clusterer: str
    applied_refiners: list[str]
    is_separated: bool = False
    """Whether the model itself is evidence of cluster structure."""


@dataclass
class _Consensus:
    k: int
    ensemble: Ensemble
    labels: np.ndarray
    applied_refiners: list[str] = field(default_factory=list)


@dataclass
class Partitioner:
    training: TrainingSet
    clusterers: Sequence[str | BaseClusterer]
    refiner_names: Sequence[str]
    max_iter: int
    matrix_scaling: bool
    seed: int

    def __post_init__(self) -> None:
        self._solvers: dict[int, RidgeSolver] = {}

    def fit_partition(self, k: int) -> ClusteringResult:
        consensus = self._build_consensus(k)
        if MIXTURE_NAME in self.clusterers and (
            mixture := select_mixture(self.training, consensus.labels, k, self.seed)
        ):
            return self._build_mixture_result(mixture, k)
        labels = self.training.extend_labels(consensus.labels)
        solvers = self._get_solvers(consensus.labels)
        if self.max_iter:
            labels = self._apply_refiners(
                consensus, labels, [solvers[i] for i in self.training.selected_views]
            )
        return self._train_classifiers(consensus, labels)

    def extend_partition(self, labels: np.ndarray) -> ClusteringResult:
        """Train classifiers on `labels`, which cover the first samples of the coreset."""
        labels = self.training.extend_labels(labels)
        coreset_labels = labels[self.training.coreset]
        consensus = _Consensus(labels.max() + 1, [BasePartitions("", [coreset_labels])], coreset_labels)
        return self._train_classifiers(consensus, labels)

    def _build_consensus(self, k: int) -> _Consensus:
        ensemble = generate_ensemble(
            self.training.coreset_codes, k, list_ensemble_members(self.clusterers), self.seed
        )
        consensus = _Consensus(k, ensemble, compute_consensus(ensemble, k))
        consensus.labels = self._apply_refiners(consensus, consensus.labels)
        return consensus

    def _apply_refiners(
        self, consensus: _Consensus, labels: np.ndarray, solvers: Sequence[RidgeSolver] = ()
    ) -> np.ndarray:
        """Apply the refiners that use classifiers if `solvers` is given, and otherwise the others."""
        codes = self.training.coreset_codes
        modalities = [self.training.modalities[index] for index in self.training.selected_views]
        for name in self.refiner_names:
            if (cls := REFINERS[name]).uses_classifiers == bool(solvers):
                refiner = cls(
                    codes, consensus.ensemble, consensus.k, self.seed, modalities, solvers, consensus.labels
                )
                if (refined := refiner.refine_labels(labels)) is not labels:
                    consensus.applied_refiners.append(name)
                labels = refined
        return labels

    def _get_solvers(self, coreset_labels: np.ndarray) -> dict[int, RidgeSolver]:
        """By view index. All k share them, so their landmarks are stratified by the first call's labels."""
        if not self._solvers:
            order = draw_stratified_order(coreset_labels, np.random.default_rng(self.seed))
            landmark_rows, views = self.training.coreset[order], self.training.views
            indices = np.flatnonzero(self.training.view_weights).tolist()
            map_views = map if any(view.features is not None for view in views) else parallel_map
            solvers = map_views(lambda index: RidgeSolver(views[index], landmark_rows), indices)
            self._solvers = dict(zip(indices, solvers, strict=True))
        return self._solvers

    def _train_classifiers(self, consensus: _Consensus, labels: np.ndarray) -> ClusteringResult:
        k, solvers = consensus.k, self._get_solvers(consensus.labels)
        labels = rank_clusters_by_size(labels, k)[labels]
        targets = encode_one_hot(labels, k)
        posterior = run_self_training(list(solvers.values()), targets, self.max_iter, self.matrix_scaling)
        classifiers: list[EmbeddingClassifier] = [ConstantClassifier(view, k) for view in self.training.views]
        view_logits = np.zeros((len(classifiers), len(labels), k), np.float32)
        view_logits[list(solvers)], logits = posterior.view_logits, posterior.log_prior
        for (index, solver), (coef, intercept) in zip(solvers.items(), posterior.parameters, strict=True):
            classifiers[index] = solver.build_classifier(coef, intercept)
            logits = logits + solver.scatter_rows(solver.basis @ coef + intercept)
        labels = logits.argmax(1) if self.max_iter else labels
        coreset_labels = labels[self.training.coreset]
        nearest = max(
            consensus.ensemble, key=lambda member: compute_ari(member.partitions[0], coreset_labels)
        )
        return ClusteringResult(
            labels=labels,
            classifiers=classifiers,
            log_prior=posterior.log_prior,
            view_logits=view_logits,
            support=compute_support(consensus.ensemble, coreset_labels),
            nearest_clusterer=nearest.name,
            applied_refiners=consensus.applied_refiners,
        )

    def _build_mixture_result(self, mixture: SelectedMixture, k: int) -> ClusteringResult:
        """The mixture itself assigns samples. A sample's support is the runs' agreement × its posterior."""
        training, tables = self.training, self.training.tables
        assert tables is not None
        order = rank_clusters_by_size(mixture.fit.labels, k).argsort()
        classifiers: list[EmbeddingClassifier] = [ConstantClassifier(view, k) for view in training.views]
        view_logits = np.zeros((len(classifiers), len(training.rows), k), np.float32)
        for index, encoder, density in zip(
            training.selected_views, mixture.encoders, mixture.fit.densities, strict=True
        ):
            view = replace(
                training.views[index],
                values=tables.arrays[index],
                missing_mask=tables.missing_masks.get(index),
            )
            classifiers[index] = MixtureClassifier(view, encoder, density, order)
            view_logits[index] = classifiers[index].compute_logits(view)
        log_prior = mixture.fit.log_prior[order]
        labels = (log_prior + view_logits.sum(0)).argmax(1)
        ensemble = [BasePartitions(MIXTURE_NAME, [partition]) for partition in mixture.partitions]
        support = compute_support(ensemble, labels[training.coreset]) * mixture.fit.posterior.max(1)
        return ClusteringResult(
            labels, classifiers, log_prior, view_logits, support, MIXTURE_NAME, [], mixture.is_separated
        )
