"""Transforms one view from its values to principal component scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.data.arrays import View
from mvcpipe.errors import InputError
from mvcpipe.methods.serialization import SerializableComponent
from mvcpipe.preprocessing import tuning
from mvcpipe.preprocessing.embedding import ViewScores, fit_pca
from mvcpipe.preprocessing.encoders.base import ContextEncoder, Encoder
from mvcpipe.preprocessing.value_imputation import CopulaImputer


class ViewPCA(SerializableComponent):
    """A fitted imputer and encoder, and the principal components of its features."""

    state = ("imputer", "encoder", "components", "projected_mean", "mask_empty_rows")
    version = 2

    def __init__(self, imputer: CopulaImputer | None, encoder: Encoder) -> None:
        self.imputer, self.encoder, self.mask_empty_rows = imputer, encoder, True

    @classmethod
    def upgrade(cls, version: int, state: dict[str, Any]) -> dict[str, Any]:
        return state | {"imputer": None}

    def fit_transform(self, x: View, observed_mask: np.ndarray, rng: np.random.Generator) -> ViewScores:
        """`x` is imputed already."""
        features = self._encode_view(x)
        observed_mask = self._mask_empty_rows(features, observed_mask)
        use_all_rows = observed_mask.all() or not observed_mask.any()
        self.components, self.projected_mean = fit_pca(
            features if use_all_rows else features[observed_mask], rng
        )
        if (nuisance := self.encoder.nuisance(x)) is not None:
            keep_mask = _find_uncorrelated_columns(features @ self.components - self.projected_mean, nuisance)
            self.components = self.components[:, keep_mask]
            self.projected_mean = self.projected_mean[keep_mask]
        return self._project_features(features, observed_mask)

    def transform(self, x: View, observed_mask: np.ndarray, missing_mask: np.ndarray | None) -> ViewScores:
        if self.imputer and missing_mask is not None:
            x = self.imputer.transform(x, missing_mask)
        features = self._encode_view(x)
        scores = self._project_features(features, self._mask_empty_rows(features, observed_mask))
        return replace(scores, values=x, missing_mask=missing_mask)

    def _encode_view(self, x: View) -> View:
        output = self.encoder.transform(x)
        convert = sparse.csr_array if sparse.issparse(output) else np.asarray
        features = convert(output, dtype=np.float32)
        if features.ndim != 2 or features.shape[0] != x.shape[0]:
            raise InputError(
                f"{type(self.encoder).__name__} gave the shape {features.shape} for {x.shape[0]} samples."
            )
        return features

    def _mask_empty_rows(self, features: View, observed_mask: np.ndarray) -> np.ndarray:
        """Treat a document without terms, or a node without edges, as missing. Such rows are no cluster."""
        if self.mask_empty_rows and not isinstance(features, np.ndarray):
            return observed_mask & (np.diff(features.indptr) > 0)
        return observed_mask & features.any(1) if isinstance(self.encoder, ContextEncoder) else observed_mask

    def _project_features(self, features: View, observed_mask: np.ndarray) -> ViewScores:
        scores = (features @ self.components - self.projected_mean) * observed_mask[:, None]
        return ViewScores(scores, observed_mask, features if self.encoder.linear else None)


def _find_uncorrelated_columns(scores: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Return the mask of the columns that correlate little with `nuisance`; if there are none, of all."""
    centred = nuisance - nuisance.mean()
    norm_products = np.linalg.norm(scores, axis=0) * np.linalg.norm(centred)
    is_uncorrelated = abs(centred @ scores) <= tuning.MAX_NUISANCE_CORRELATION * norm_products
    return is_uncorrelated | ~is_uncorrelated.any()
