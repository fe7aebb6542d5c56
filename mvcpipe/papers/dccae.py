"""DCCAE: Wang, Arora, Livescu and Bilmes, "On Deep Multi-View Representation Learning", ICML 2015."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.papers.dcca import DCCA, CorrelationTask


class CorrelationReconstructionTask(CorrelationTask):
    def __init__(self, encoders: nn.ModuleList, estimator: DCCAE) -> None:
        super().__init__(encoders, estimator)
        self.decoders = estimator._build_networks(is_decoder=True)

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the correlation term and the reconstruction term."""
        view_embeddings = self.encode_batch(batch)
        squared_error = sum(
            F.mse_loss(decoder(z).float(), x, reduction="sum")
            for decoder, z, x in zip(self.decoders, view_embeddings, batch, strict=True)
        )
        reconstruction_weight = self.estimator.reconstruction / len(rows)
        correlation_loss = self.compute_correlation_loss(view_embeddings)
        return torch.stack([correlation_loss, reconstruction_weight * squared_error])


@dataclass(eq=False, repr=False)
class DCCAE(DCCA):
    """DCCA with a decoder for each view. See `DCCA` for the other parameters.

    Parameters
    ----------
    reconstruction
        The weight of a sample's squared reconstruction error. A large weight makes the embeddings retain
        view-specific noise.
    """

    _: KW_ONLY
    steps: int = 1200
    reconstruction: float = 1e-3

    allowed: ClassVar[Allowed] = {"reconstruction": AtLeast(0.0)}
    task_class: ClassVar[type[CorrelationTask]] = CorrelationReconstructionTask
