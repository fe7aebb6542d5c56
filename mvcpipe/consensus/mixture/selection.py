"""Fits mixture models, and decides without labels whether the best one replaces the graphs' consensus."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import build_concatenated_graph
from mvcpipe.consensus.communities import compute_assortativity, compute_mean_conductance
from mvcpipe.consensus.graphs import build_neighbour_graph
from mvcpipe.consensus.mixture.model import CovarianceType, MixtureData, MixtureFit, fit_mixture, run_em_step
from mvcpipe.consensus.training_set import TrainingSet
from mvcpipe.data.arrays import to_dense
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.numerics.labels import encode_one_hot
from mvcpipe.numerics.threads import parallel_map
from mvcpipe.preprocessing.table_encoding import TableEncoder

COVARIANCE_TYPES = get_args(CovarianceType.__value__)


@dataclass
class SelectedMixture:
    encoders: list[TableEncoder]
    """One per selected view."""
    fit: MixtureFit
    partitions: list[np.ndarray]
    """Of the coreset: all runs with the selected covariance type, and the best run of each other type."""
    is_separated: bool
    """Whether its components hardly overlap, and fit better than a single one."""


def select_mixture(training: TrainingSet, consensus: np.ndarray, k: int, seed: int) -> SelectedMixture | None:
    """Return the best mixture of the coreset, unless the views are no small tables or `consensus` is better.

    A partition scores by both families' criteria: its BIC per variable, plus its weighted assortativity
    in the nearest-neighbour graph. The first alone would prefer any split that fits non-Gaussian shapes.
    """
    if training.tables is None or k > tuning.MAX_MIXTURE_CLUSTERS:
        return None
    encoders, data = _encode_tables(training)
    variable_count = sum(encoder.variable_count for encoder in encoders)
    if not 0 < variable_count <= tuning.MAX_MIXTURE_VARIABLES:
        return None
    x = np.hstack([block for table in data.tables for block in (table.continuous, table.indicators)])
    starts = [consensus, *(fit_kmeans(x, k, seed + run, 2)[0] for run in range(tuning.MIXTURE_KMEANS_STARTS))]
    has_continuous = any(table.continuous.size for table in data.tables)
    covariance_types = COVARIANCE_TYPES if has_continuous else COVARIANCE_TYPES[:1]
    consensus_fits = [run_em_step(data, encode_one_hot(consensus, k), name) for name in covariance_types]
    min_score = max(fit.score for fit in consensus_fits) - tuning.MAX_COVARIANCE_DEFICIT * variable_count
    covariance_types = tuple(fit.covariance_type for fit in consensus_fits if fit.score >= min_score)
    graph = build_concatenated_graph(training.coreset_codes, k)

    def score_partition(fit: MixtureFit, labels: np.ndarray) -> float:
        if len(np.unique(labels)) < k:
            return -np.inf
        assortativity = compute_assortativity(graph, labels)
        return fit.score / variable_count + tuning.MIXTURE_ASSORTATIVITY_WEIGHT * assortativity

    def fit_from_all_starts(covariance_type: CovarianceType) -> list[tuple[float, MixtureFit]]:
        fits = [fit_mixture(data, encode_one_hot(labels, k), covariance_type) for labels in starts]
        return sorted(((score_partition(fit, fit.labels), fit) for fit in fits), key=lambda run: -run[0])

    best_runs, *other_runs = sorted(
        parallel_map(fit_from_all_starts, covariance_types), key=lambda runs: -runs[0][0]
    )
    best_score, best_fit = best_runs[0]
    if best_score <= max(score_partition(fit, consensus) for fit in consensus_fits):
        return None
    if _cuts_separated_clusters(data, best_fit.labels, consensus):
        return None
    single_score = max(run_em_step(data, np.ones((len(x), 1)), name).score for name in covariance_types)
    is_separated = (
        best_fit.score > single_score and best_fit.posterior.max(1).mean() > tuning.MIN_SEPARATED_POSTERIOR
    )
    partitions = [fit.labels for _, fit in (*best_runs, *(runs[0] for runs in other_runs))]
    return SelectedMixture(encoders, best_fit, partitions, bool(is_separated))


def _cuts_separated_clusters(data: MixtureData, labels: np.ndarray, consensus: np.ndarray) -> bool:
    """True if gaps in the continuous variables separate `consensus`, and `labels` cuts across its clusters.

    Gaussians fit non-convex clusters badly, so the BIC would prefer such a cut.
    """
    x = np.hstack([table.continuous for table in data.tables], dtype=np.float32)
    sizes = np.bincount(consensus)
    if x.shape[1] < 2 or sizes.min() < tuning.MIN_SPECTRAL_SIZE_RATIO * sizes.mean():
        return False
    graph = build_neighbour_graph(x, tuning.LOCAL_SCALE_NEIGHBOURS)
    max_conductance = tuning.MAX_SPECTRAL_CONDUCTANCE_RATIO * compute_mean_conductance(graph, labels)
    return compute_mean_conductance(graph, consensus) < min(max_conductance, tuning.MAX_GAP_CONDUCTANCE)


def _encode_tables(training: TrainingSet) -> tuple[list[TableEncoder], MixtureData]:
    assert training.tables is not None
    views, encoders, tables = training.tables.take(training.coreset), [], []
    for index in training.selected_views:
        x, missing_mask = to_dense(views.arrays[index]), views.missing_masks.get(index)
        rows = views.present[:, index] | ~views.present[:, index].any()
        encoders.append(TableEncoder().fit(x[rows], None if missing_mask is None else missing_mask[rows]))
        tables.append(encoders[-1].transform(x, missing_mask))
    level_variables = [encoder.level_variables for encoder in encoders]
    return encoders, MixtureData(tables, level_variables, views.present[:, training.selected_views])
