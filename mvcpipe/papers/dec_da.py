"""DEC-DA: Guo, Zhu, Liu and Yin, "Deep Embedded Clustering with Data Augmentation", ACML 2018."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.papers.dec import SelfTrained, SelfTrainingTask
from mvcpipe.papers.deep.augment import warp_images


class AugmentedSelfTrainingTask(SelfTrainingTask):
    """Fits the assignments of augmented images to the targets of the original images."""

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        x, estimator = batch[0], self.estimator
        if x.ndim == 2:
            return super().loss(batch, rows)
        with torch.no_grad():
            target_embeddings = self.encoder(x) if estimator.target == "batch" else None
        augmented_images = warp_images(x, estimator.shift, math.radians(estimator.degrees))
        return self.compute_clustering_loss(self.encoder(augmented_images), rows, target_embeddings)


@dataclass(eq=False, repr=False)
class DECDA(SelfTrained):
    """The convolutional variant of DEC-DA with DEC's loss. See `SelfTrained` for the other parameters.

    Parameters
    ----------
    shift, degrees
        The maximum translation, as a fraction of the image size, and the maximum rotation during
        fine-tuning. Vector views are not augmented.
    """

    _: KW_ONLY
    pretrain_corruption: str = "warp"
    pretrain_epochs: int = 25
    pretrain_steps: int | None = 3500
    target: str = "all"
    steps: int = 1800
    turn: int = 140
    shift: float = 0.1
    degrees: float = 10.0

    allowed: ClassVar[Allowed] = {"shift": AtLeast(0.0), "degrees": AtLeast(0.0)}
    task_class: ClassVar[type[SelfTrainingTask]] = AugmentedSelfTrainingTask
