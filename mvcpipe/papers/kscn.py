"""k-SCN: Zhang, Ji, Harandi, Hartley and Reid, "Scalable Deep k-Subspace Clustering", ACCV 2018."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.views import Views
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows
from mvcpipe.papers.autoencoding import Autoencoding, encode_views
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train

MAX_INIT_ITERATIONS = 40


def compute_residuals(embeddings: Tensor, bases: Tensor) -> Tensor:
    """Return the squared distances to the subspaces, as samples × clusters.

    `bases` is clusters × embedding dimension × subspace dimension.
    """
    with devices.use_full_precision(embeddings):
        squared_norms = embeddings.square().sum(1, keepdim=True)
        return squared_norms - torch.einsum("nd,kdp->nkp", embeddings, bases).square().sum(2)


def update_bases(
    bases: Tensor, embeddings: Tensor, labels: Tensor, residuals: Tensor, trim_fraction: float
) -> None:
    """Fit each basis in place to its cluster, without the `trim_fraction` of members of largest residual.

    A basis is unchanged if fewer members remain than its dimension.
    """
    dimension = bases.shape[2]
    for cluster, basis in enumerate(bases):
        (member_indices,) = torch.where(labels == cluster)
        inlier_count = len(member_indices) - int(trim_fraction * len(member_indices))
        inlier_indices = member_indices[residuals[member_indices].argsort(stable=True)[:inlier_count]]
        if inlier_count >= dimension:
            z = devices.to_float64(embeddings[inlier_indices])
            basis.copy_(torch.linalg.eigh(z.T @ z).eigenvectors[:, -dimension:].float())


class SubspaceTask(Task):
    codes: Tensor
    """The embeddings of all samples, at the last call of `refresh`."""
    bases: Tensor

    def __init__(self, network: Any, embeddings: Tensor, bases: Tensor, estimator: KSCN) -> None:
        super().__init__()
        self.network, self.estimator = network, estimator
        self.register_buffer("codes", embeddings)
        self.register_buffer("bases", bases)

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the reconstruction term and the subspace term."""
        embeddings, reconstruction = self.network(batch[0])
        reconstruction_loss = F.mse_loss(reconstruction, batch[0], reduction="sum") / len(rows)
        subspace_loss = compute_residuals(embeddings, self.bases).amin(1).mean()
        return torch.stack([reconstruction_loss, self.estimator.weight * subspace_loss])

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        if turn:
            self.codes.copy_(evaluate_in_blocks(self.network.encoder, data[0]))
        residuals, labels = compute_residuals(self.codes, self.bases).min(1)
        if residuals.isfinite().all():  # `train` reports divergence
            update_bases(self.bases, self.codes, labels, residuals, self.estimator.trim)
        return {"labels": compute_residuals(self.codes, self.bases).argmin(1).short().cpu().numpy()}


@dataclass(eq=False, repr=False)
class KSCN(Autoencoding):
    """Models each cluster as a linear subspace of the embeddings, refitted once per epoch.

    Parameters
    ----------
    dimension
        The dimension of each subspace; at most a quarter of the embedding dimension.
    weight
        The weight of an embedding's squared distance to its subspace, relative to a sample's squared
        reconstruction error.
    trim
        The fraction of a cluster, by largest residual, that is excluded when its subspace is fitted.
    restarts
        The number of k-subspaces initialisations on the pretrained embeddings.
    epochs, steps, batch_size, rate
        Adam runs for `epochs`, but at most `steps` batches, at the learning rate `rate`.
    """

    _: KW_ONLY
    pretrain_network: str = "kscn"
    pretrain_steps: int | None = 3000
    dimension: int = 7
    weight: float = 0.1
    trim: float = 0.1
    restarts: int = 10
    epochs: int = 50
    steps: int = 800
    batch_size: int = 64
    rate: float = 1e-3

    max_views: ClassVar[int] = 1
    allowed: ClassVar[Allowed] = {
        "dimension": AtLeast(1),
        "weight": AtLeast(0.0),
        "trim": AtLeast(0.0, below=1),
        "restarts": AtLeast(1),
        "epochs": AtLeast(1),
        "steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "rate": AtLeast(0.0, strict=True),
    }

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        (embeddings,) = encode_views(networks, data)
        task = SubspaceTask(networks[0], embeddings, self._initialize_bases(embeddings, seed), self)
        steps_per_epoch = count_steps(1, views.n, self.batch_size)
        step_count = min(self.steps, self.epochs * steps_per_epoch)
        schedule = Schedule(step_count, self.batch_size, self.rate, turn=steps_per_epoch)
        self.history_ = train(task, data, schedule, "fine-tuning")
        self.bases_, self.embedding_ = task.bases.cpu().numpy(), task.codes.cpu().numpy()
        self.labels_ = self.history_["labels"][-1]

    def _initialize_bases(self, embeddings: Tensor, seed: int) -> Tensor:
        """Return the best of `restarts` runs of k-subspaces, each from k-means on the unit vectors."""
        directions = normalize_rows(embeddings.cpu().numpy())
        runs = []
        for run_seed in np.random.default_rng(seed).integers(2**31, size=self.restarts):
            labels = fit_kmeans(directions, self.k, int(run_seed), 1)[0].astype(np.int64)
            runs.append(self._fit_k_subspaces(embeddings, *devices.to_tensors([labels])))
        return min(runs, key=lambda run: run[0])[1]

    def _fit_k_subspaces(self, embeddings: Tensor, labels: Tensor) -> tuple[float, Tensor]:
        """Return the total residual and the bases that k-subspaces reaches from `labels`."""
        latent_dim = embeddings.shape[1]
        shape = (self.k, latent_dim, min(self.dimension, latent_dim // 4))
        bases = torch.linalg.qr(torch.randn(shape, device=embeddings.device)).Q.contiguous()
        residuals = embeddings.new_zeros(len(embeddings))
        for iteration in range(MAX_INIT_ITERATIONS):
            update_bases(bases, embeddings, labels, residuals, self.trim if iteration else 0)
            previous_labels = labels
            residuals, labels = compute_residuals(embeddings, bases).min(1)
            if labels.equal(previous_labels):
                break
        return float(residuals.sum()), bases

    def _predict(self, views: Views) -> np.ndarray:
        (embeddings,) = self._compute_embeddings(views)
        (bases,) = devices.to_tensors([self.bases_])
        return compute_residuals(embeddings, bases).argmin(1).cpu().numpy()
