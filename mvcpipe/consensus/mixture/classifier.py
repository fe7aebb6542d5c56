"""Assigns samples by a fitted mixture model."""

import numpy as np

from mvcpipe.consensus.classifiers import EmbeddingClassifier
from mvcpipe.consensus.mixture.model import ViewDensity
from mvcpipe.data.arrays import to_dense
from mvcpipe.preprocessing.embedding import ViewScores
from mvcpipe.preprocessing.table_encoding import TableEncoder


class MixtureClassifier(EmbeddingClassifier):
    """One view's log-likelihoods, in the order of `component_order`."""

    state = ("whitening_scale", "table_encoder", "density", "component_order")

    def __init__(
        self, view: ViewScores, table_encoder: TableEncoder, density: ViewDensity, component_order: np.ndarray
    ) -> None:
        super().__init__(view)
        self.table_encoder, self.density, self.component_order = table_encoder, density, component_order

    def compute_logits(self, view: ViewScores) -> np.ndarray:
        assert view.values is not None
        table = self.table_encoder.transform(to_dense(view.values), view.missing_mask)
        log_likelihoods = self.density.compute_log_likelihoods(table)[:, self.component_order]
        logits = log_likelihoods - log_likelihoods.max(1, keepdims=True)
        return (logits * view.observed_mask[:, None]).astype(np.float32)
