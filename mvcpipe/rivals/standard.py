"""scikit-learn's Gaussian mixture and Ward linkage, on the standardised, concatenated views."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from mvcpipe.data.views import Views
from mvcpipe.methods.base import Method
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.scaling import concatenate_scaled_views
from mvcpipe.rivals.joined import fit_variable_column_scaling

MAX_FULL_COVARIANCE_COLUMNS = 100  # the cost of an iteration is quadratic in the number of columns


@dataclass(eq=False, repr=False)
class JoinedMixture(Method):
    """A Gaussian mixture on the standardised, concatenated views, which are also `embedding_`.

    The covariances are full, or diagonal if there are more than 100 columns or no more samples than columns.

    Parameters
    ----------
    max_features : int or None
        A wider view keeps only this many columns of the highest variance, and they are not standardised.
    restarts : int
        The number of initialisations.
    """

    _: KW_ONLY
    max_features: int | None = 2000
    restarts: int = 5

    allowed: ClassVar[Allowed] = {"max_features": AtLeast(1, optional=True), "restarts": AtLeast(1)}

    def _fit(self, views: Views, seed: int) -> None:
        from sklearn.mixture import GaussianMixture

        x = self.embedding_ = _standardize_views(views, self.max_features)
        is_full = x.shape[1] <= min(MAX_FULL_COVARIANCE_COLUMNS, len(x) - 1)
        mixture = GaussianMixture(
            self.k, covariance_type="full" if is_full else "diag", n_init=self.restarts, random_state=seed
        )
        self.labels_ = mixture.fit_predict(x.astype(np.float64))


@dataclass(eq=False, repr=False)
class JoinedWard(Method):
    """Ward's agglomerative clustering on the standardised, concatenated views, which are also `embedding_`.

    Parameters
    ----------
    max_features : int or None
        A wider view keeps only this many columns of the highest variance, and they are not standardised.
    """

    _: KW_ONLY
    max_features: int | None = 2000

    max_samples: ClassVar[int] = 20_000  # the pairwise distances and their copy take 3 GiB
    allowed: ClassVar[Allowed] = {"max_features": AtLeast(1, optional=True)}

    def _fit(self, views: Views, seed: int) -> None:
        from sklearn.cluster import AgglomerativeClustering

        self.embedding_ = _standardize_views(views, self.max_features)
        self.labels_ = AgglomerativeClustering(self.k, linkage="ward").fit_predict(self.embedding_)


def _standardize_views(views: Views, max_features: int | None) -> np.ndarray:
    """Return the selected columns, with a mean variance of 1 and an equal total variance per view."""
    x = concatenate_scaled_views(views, fit_variable_column_scaling(views, max_features))
    x = x[:, x.any(0)]
    return x / x.std()
