"""The base classes of encoders."""

from typing import ClassVar, Self

import numpy as np

from mvcpipe.data.arrays import View, flatten_features, to_dense
from mvcpipe.methods.serialization import SerializableComponent


class Encoder(SerializableComponent):
    """Converts a view to features between which Euclidean distance is meaningful.

    A subclass implements `fit` and `transform`, and lists in `state` the attributes that `transform` reads.
    Both receive finite values: a matrix, dense or CSR, or images as samples × channels × height × width.
    They must not modify them.
    """

    linear: ClassVar[bool] = False
    """Whether the features are dense, and expressive enough for a linear classifier."""

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        """Fit on the samples that have the view."""
        return self

    def transform(self, x: View) -> View:
        """Return samples × features, dense or CSR. A row must not depend on the other rows."""
        raise NotImplementedError

    def nuisance(self, x: View) -> np.ndarray | None:
        """Return one covariate per sample that must not influence the clusters, or None."""
        return None


class ContextEncoder(Encoder):
    """The encoder of a modality that `needs_context`. It is fitted on all samples, and gives a row of zeros
    for a sample of which it has no information."""

    def __init__(self, context: np.ndarray | None = None, n_clusters: int = 2) -> None:
        """`context` holds the other views' concatenated embeddings, with one row per sample."""
        self.context, self.n_clusters = context, n_clusters


class BatchAwareEncoder(Encoder):
    """An encoder that uses the training samples' batches while it is fitted."""

    def __init__(self, batches: np.ndarray | None = None) -> None:
        self.batches = batches


class IdentityEncoder(Encoder):
    def transform(self, x: View) -> View:
        return flatten_features(x).astype(np.float32)


def find_varying_columns(x: View) -> np.ndarray:
    """Return the indices of the non-constant columns; if there are none, of the first."""
    minima, maxima = (to_dense(bound).ravel() for bound in (x.min(0), x.max(0)))
    is_varying = maxima > minima
    return np.flatnonzero(is_varying) if is_varying.any() else np.arange(1)


def take_columns(x: View, sorted_indices: np.ndarray) -> View:
    return x if len(sorted_indices) == x.shape[1] else x[:, sorted_indices]
