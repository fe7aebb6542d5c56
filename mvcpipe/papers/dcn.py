"""DCN: Yang, Fu, Sidiropoulos and Hong, "Towards K-means-friendly Spaces: Simultaneous Deep Learning and
Clustering", ICML 2017."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.views import Views
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import MAX_ITERATIONS, find_nearest_centroid, fit_kmeans
from mvcpipe.numerics.partition import Partition
from mvcpipe.papers.autoencoding import encode_views
from mvcpipe.papers.dec import DensePretraining
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train

INITIAL_SAMPLE_COUNT = 100
"""The pseudo-count of samples behind each initial centroid, which damps the first online updates."""


def _refine_centroids(embeddings: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Run Lloyd's algorithm from `centroids` until no label changes."""
    mean = embeddings.mean(0)
    partition = Partition(embeddings - mean, len(centroids))
    partition.assign(centroids - mean)
    for _ in range(MAX_ITERATIONS):
        if not partition.assign(partition.compute_centroids()):
            break
    return (partition.prototypes + mean).astype(np.float32)


class JointKMeansTask(Task):
    """Alternates gradient steps on the autoencoder with online k-means on its embeddings."""

    codes: Tensor
    """The embeddings of all samples, at the last call of `refresh`."""
    centres: Tensor
    counts: Tensor
    labels: Tensor

    def __init__(self, network: Any, embeddings: Tensor, centroids: np.ndarray, beta: float) -> None:
        super().__init__()
        self.network, self.beta = network, beta
        self.register_buffer("codes", embeddings)
        self.register_buffer("centres", torch.tensor(centroids, dtype=torch.float32))
        self.register_buffer("counts", torch.full((len(centroids), 1), INITIAL_SAMPLE_COUNT))
        self.register_buffer("labels", torch.zeros(len(embeddings), dtype=torch.long))

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the reconstruction term and the clustering term."""
        embeddings, reconstruction = self.network(batch[0])
        squared_error = F.mse_loss(reconstruction, batch[0], reduction="sum")
        inertia = F.mse_loss(embeddings, self.centres[self.labels[rows]], reduction="sum")
        return torch.stack([squared_error, self.beta * inertia]) / len(rows)

    def after_step(self, batch: list[Tensor], rows: Tensor) -> None:
        """Online k-means. Its per-sample steps of size 1/count are a running mean, so they are batched."""
        embeddings = self.network.encoder(batch[0]).float()
        with devices.use_full_precision(embeddings):
            labels = (embeddings[:, None] - self.centres).square().sum(2).argmin(1)
            membership = labels == torch.arange(len(self.centres), device=embeddings.device)[:, None]
            batch_counts = membership.sum(1, keepdim=True)
            self.labels[rows] = labels
            self.counts += batch_counts
            self.centres += (membership.float() @ embeddings - batch_counts * self.centres) / self.counts

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        """Run k-means on all samples, from the current centroids."""
        if turn:
            self.codes.copy_(evaluate_in_blocks(self.network.encoder, data[0]))
        embeddings, centroids = self.codes.cpu().numpy(), self.centres.cpu().numpy()
        if turn and np.isfinite(embeddings).all():  # `train` reports divergence
            centroids = _refine_centroids(embeddings, centroids)
        labels = find_nearest_centroid(embeddings, centroids)
        self.centres.copy_(torch.tensor(centroids))
        self.labels.copy_(torch.tensor(labels))
        return {"labels": labels.astype(np.int16)}


@dataclass(eq=False, repr=False)
class DCN(DensePretraining):
    """The Deep Clustering Network.

    Parameters
    ----------
    restarts
        The number of k-means initialisations on the pretrained embeddings.
    epochs, steps, batch_size
        Fine-tuning runs for `epochs`, but at most `steps` batches.
    turn
        The number of steps between two runs of k-means on all samples; at least half an epoch.
    rate, momentum
        The learning rate, and the momentum of SGD. `momentum=None` selects Adam.
    beta
        The weight of an embedding's squared distance to its centroid, relative to a sample's squared
        reconstruction error.
    """

    _: KW_ONLY
    restarts: int = 10
    epochs: int = 50
    steps: int = 1800
    batch_size: int = 64
    turn: int = 200
    rate: float = 1e-3
    momentum: float | None = None
    beta: float = 1.0

    max_views: ClassVar[int] = 1
    allowed: ClassVar[Allowed] = {
        "restarts": AtLeast(1),
        "epochs": AtLeast(1),
        "steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "turn": AtLeast(1),
        "rate": AtLeast(0.0, strict=True),
        "momentum": AtLeast(0.0, below=1, optional=True),
        "beta": AtLeast(0.0),
    }

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        (embeddings,) = encode_views(networks, data)
        centroids = fit_kmeans(embeddings.cpu().numpy(), self.k, seed, self.restarts)[1]
        task = JointKMeansTask(networks[0], embeddings, centroids, self.beta)
        step_count = min(self.steps, count_steps(self.epochs, views.n, self.batch_size))
        update_interval = max(self.turn, count_steps(0.5, views.n, self.batch_size))
        schedule = Schedule(step_count, self.batch_size, self.rate, update_interval, momentum=self.momentum)
        self.history_ = train(task, data, schedule, "fine-tuning")
        self.centres_ = task.centres.cpu().numpy()
        self.labels_, self.embedding_ = task.labels.cpu().numpy(), task.codes.cpu().numpy()

    def _predict(self, views: Views) -> np.ndarray:
        return find_nearest_centroid(self._transform(views), self.centres_)
