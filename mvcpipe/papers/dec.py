"""DEC: Xie, Girshick and Farhadi, "Unsupervised Deep Embedding for Clustering Analysis", ICML 2016.

This is the deep method. The linear Discriminative Embedded Clustering is in `hub_dec`.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mvcpipe.data.views import Views
from mvcpipe.methods.base import SoftAssigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.papers.autoencoding import Autoencoding, encode_views
from mvcpipe.papers.deep.assignment import (
    compute_assignment_in_blocks,
    compute_kl_divergence,
    compute_soft_assignment,
    compute_target_distribution,
)
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train


class SelfTrainingTask(Task):
    """Fits the encoder and the centroids to a sharpened copy of their own soft assignment."""

    codes: Tensor
    """The embeddings of all samples, at the last target update."""
    targets: Tensor
    labels: Tensor

    def __init__(self, network: Any, embeddings: Tensor, centroids: np.ndarray, estimator: Any) -> None:
        super().__init__()
        self.encoder, self.estimator = network.encoder, estimator
        self.centres = nn.Parameter(torch.tensor(centroids, dtype=torch.float32))
        self.register_buffer("codes", embeddings)
        self.register_buffer("targets", torch.zeros(len(embeddings), len(centroids)))
        self.register_buffer("labels", torch.full((len(embeddings),), -1))

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        return self.compute_clustering_loss(self.encoder(batch[0]), rows)

    def compute_clustering_loss(
        self, embeddings: Tensor, sample_indices: Tensor, target_embeddings: Tensor | None = None
    ) -> Tensor:
        """With `target="batch"`, the target comes from `target_embeddings`, or else from `embeddings`."""
        q = target_q = compute_soft_assignment(embeddings.float(), self.centres)
        if self.estimator.target == "all":
            return compute_kl_divergence(self.targets[sample_indices], q).mean()
        if target_embeddings is not None:
            target_q = compute_soft_assignment(target_embeddings.float(), self.centres)
        return compute_kl_divergence(compute_target_distribution(target_q.detach()), q).mean()

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        if turn:
            self.codes.copy_(evaluate_in_blocks(self.encoder, data[0]))
        q = compute_assignment_in_blocks(self.codes, self.centres)
        changed_fraction = float((q.argmax(1) != self.labels).float().mean())
        self.targets.copy_(compute_target_distribution(q))
        self.labels.copy_(q.argmax(1))
        record: Record = {"labels": self.labels.short().cpu().numpy()}
        if changed_fraction < self.estimator.tolerance:
            record["stop"] = f"a turn changed {changed_fraction:.2%} of the labels"
        return record


@dataclass(eq=False, repr=False)
class SelfTrained(Autoencoding, SoftAssigner):
    """The base class of DEC, IDEC and DEC-DA.

    Parameters
    ----------
    restarts
        The number of k-means initialisations on the pretrained embeddings.
    target
        'all' computes the target distribution from all samples every `turn` steps, as the papers do. 'batch'
        computes it from each batch, which converges further in a short schedule.
    steps, batch_size, turn
        The maximum number of steps, the batch size, and the number of steps between target updates. Each
        update encodes all samples, so with `target="batch"` the interval is at least half an epoch.
    rate, momentum
        The learning rate, and the momentum of SGD. `momentum=None` selects Adam.
    tolerance
        Stop once less than this fraction of the labels changes between two updates. 0 runs all steps.
    """

    _: KW_ONLY
    restarts: int = 20
    target: str = "batch"
    steps: int = 3000
    batch_size: int = 64
    turn: int = 300
    rate: float = 1e-3
    momentum: float | None = None
    tolerance: float = 1e-3

    max_views: ClassVar[int] = 1
    allowed: ClassVar[Allowed] = {
        "restarts": AtLeast(1),
        "target": ("batch", "all"),
        "steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "turn": AtLeast(1),
        "rate": AtLeast(0.0, strict=True),
        "momentum": AtLeast(0.0, below=1, optional=True),
        "tolerance": AtLeast(0.0),
    }
    task_class: ClassVar[type[SelfTrainingTask]] = SelfTrainingTask

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        (embeddings,) = encode_views(networks, data)
        centroids = fit_kmeans(embeddings.cpu().numpy(), self.k, seed, self.restarts)[1]
        task = self.task_class(networks[0], embeddings, centroids, self)
        update_interval = self.turn
        if self.target == "batch":
            update_interval = max(self.turn, count_steps(0.5, views.n, self.batch_size))
        schedule = Schedule(self.steps, self.batch_size, self.rate, update_interval, momentum=self.momentum)
        self.history_ = train(task, data, schedule, "fine-tuning")
        self.centres_ = task.centres.detach().cpu().numpy()
        self.labels_, self.embedding_ = task.labels.cpu().numpy(), task.codes.cpu().numpy()

    def _predict_proba(self, views: Views) -> np.ndarray:
        (embeddings,) = self._compute_embeddings(views)
        (centroids,) = devices.to_tensors([self.centres_])
        return compute_assignment_in_blocks(embeddings, centroids).cpu().numpy()


@dataclass(eq=False, repr=False)
class DensePretraining(Autoencoding):
    """The dense denoising autoencoder of DEC and DCN. Its batch size lets Muon handle the wide layers."""

    _: KW_ONLY
    pretrain_network: str = "dense"
    pretrain_corruption: str = "dropout"
    pretrain_epochs: int = 100
    pretrain_steps: int | None = 600
    pretrain_batch_size: int = 256


@dataclass(eq=False, repr=False)
class DEC(DensePretraining, SelfTrained):
    """Deep Embedded Clustering. See `SelfTrained` for the parameters.

    Only the encoder is fine-tuned, so the decoder that `reconstruct` uses does not match it.
    """

    _: KW_ONLY
    steps: int = 1500
    rate: float = 0.01
    momentum: float | None = 0.9
