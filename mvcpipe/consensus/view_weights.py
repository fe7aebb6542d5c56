"""Learns how much each view counts in the base clusterers' input."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from mvcpipe.consensus import tuning
from mvcpipe.consensus.base_clusterers import build_concatenated_graph
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.communities import compute_modularity, partition_graph
from mvcpipe.errors import InputError
from mvcpipe.numerics.threads import parallel_map

type ViewWeights = Sequence[float] | Mapping[str, float]


def parse_view_weights(view_weights: ViewWeights, view_names: Sequence[str]) -> np.ndarray:
    """Return the user's weights in the order of `view_names`. A view that a dict omits has the weight 1."""
    names = ", ".join(view_names)
    if isinstance(view_weights, Mapping):
        if unknown_names := [name for name in view_weights if name not in view_names]:
            raise InputError(f"view_weights: {unknown_names[0]!r} is not a view. The views are: {names}.")
        view_weights = [view_weights.get(name, 1) for name in view_names]
    is_valid = np.shape(view_weights) == (len(view_names),) and all(
        isinstance(weight, Real) and 0 <= weight < np.inf for weight in view_weights
    )
    if not is_valid or not any(view_weights):
        raise InputError(
            f"view_weights needs one non-negative number per view ({names}), not all 0; not {view_weights!r}."
        )
    return np.array(view_weights, float)


def learn_view_weights(view_scores: Sequence[np.ndarray], k: int, seed: int) -> np.ndarray:
    """Return weights of mean 1. Each entry of `view_scores` holds samples that have the view.

    A weight grows with the view's excess modularity over Gaussian data of the same covariance. It is divided
    by the embedding's top eigenvalue, as in multiple factor analysis, or a narrow view would dominate.
    """

    def compute_weight(scores: np.ndarray) -> float:
        scores = scores[: max(tuning.K_SELECTION_SIZE, tuning.K_SELECTION_SIZE_PER_CLUSTER * k)]
        if len(scores) < 2 * k:
            return np.nan
        rng = np.random.default_rng(seed)
        null_scores = rng.standard_normal(scores.shape, np.float32) * scores.std(0)
        codes, null_codes = (
            Codes([x], np.ones((len(x), 1), bool), np.ones(1)) for x in (scores, null_scores)
        )
        modularity, null_modularity = (_compute_best_modularity(x, k, rng) for x in (codes, null_codes))
        excess = (modularity - null_modularity) / max(1 - 1 / k - null_modularity, 1e-3)
        top_eigenvalue = np.linalg.eigvalsh(np.atleast_2d(np.cov(codes.joined.T)))[-1] + 1e-9
        return (max(excess, tuning.MIN_EXCESS_MODULARITY) / top_eigenvalue) ** tuning.VIEW_WEIGHT_EXPONENT

    weights = np.array(parallel_map(compute_weight, view_scores))
    if np.isnan(weights).all() or np.nanmax(weights) < tuning.MIN_VIEW_WEIGHT_RATIO * np.nanmin(weights):
        return np.ones(len(weights))
    return np.nan_to_num(weights / np.nanmean(weights), nan=1)


def _compute_best_modularity(codes: Codes, k: int, rng: np.random.Generator) -> float:
    graph = build_concatenated_graph(codes, k)
    labels, _ = partition_graph(graph, k, codes.joined, rng, tuning.get_initial_resolution(k))
    return compute_modularity(graph, labels)
