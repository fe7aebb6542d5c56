"""IDEC: Guo, Gao, Liu and Yin, "Improved Deep Embedded Clustering with Local Structure Preservation",
IJCAI 2017."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.papers.dec import SelfTrained, SelfTrainingTask


class ReconstructionSelfTrainingTask(SelfTrainingTask):
    def __init__(self, network: Any, embeddings: Tensor, centroids: np.ndarray, estimator: IDEC) -> None:
        super().__init__(network, embeddings, centroids, estimator)
        self.decoder = network.decoder

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the reconstruction term and the clustering term."""
        embeddings = self.encoder(batch[0])
        reconstruction_loss = F.mse_loss(self.decoder(embeddings).float(), batch[0])
        clustering_loss = self.compute_clustering_loss(embeddings, rows)
        return torch.stack([reconstruction_loss, self.estimator.gamma * clustering_loss])


@dataclass(eq=False, repr=False)
class IDEC(SelfTrained):
    """DEC with a reconstruction loss, on DEMVC's network. See `SelfTrained` for the other parameters.

    Parameters
    ----------
    gamma
        The weight of the clustering loss, relative to the mean squared error per feature.
    """

    _: KW_ONLY
    steps: int = 1200
    gamma: float = 0.1

    allowed: ClassVar[Allowed] = {"gamma": AtLeast(0.0)}
    task_class: ClassVar[type[SelfTrainingTask]] = ReconstructionSelfTrainingTask
