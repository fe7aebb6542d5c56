"""DEMVC: Xu, Ren, Li, Pan, Zhu and Xu, "Deep Embedded Multi-view Clustering with Collaborative Training"."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.views import Views
from mvcpipe.methods.base import SoftAssigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.papers.autoencoding import OPTIMIZERS, POSITIVE, Autoencoding, encode_views
from mvcpipe.papers.deep.assignment import (
    average_observed_views,
    compute_kl_divergence,
    compute_soft_assignment,
    compute_target_distribution,
    compute_view_assignments,
)
from mvcpipe.papers.deep.reseeding import Reassignment, propose_reassignments
from mvcpipe.training import devices
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train

MIN_UPDATE_INTERVAL = 30
"""Even on small data, a view needs this many steps to learn another view's target."""
RESEED_PERIOD, RESEED_END_FRACTION = 3, 0.7
"""Reseeding runs at every third target update, in the first 70% of them: a new cluster needs a few updates
to converge."""


class CollaborativeTask(Task):
    """Each view reconstructs its input and fits a target distribution: the referred view's, or its own."""

    targets: Tensor
    present: Tensor
    """Views × samples: 1 where the view is observed."""
    labels: Tensor

    def __init__(
        self,
        networks: nn.ModuleList,
        centroids: np.ndarray,
        observed_mask: np.ndarray,
        estimator: DEMVC,
        update_count: int = 0,
    ) -> None:
        super().__init__()
        self.networks, self.estimator, self.update_count = networks, estimator, update_count
        self.is_collaborative = estimator.target == "referred" and len(networks) > 1
        self.active_indices: Tensor | slice = slice(None)
        self.centres = nn.Parameter(torch.tensor(centroids, dtype=torch.float32))
        self.register_buffer("present", torch.tensor(observed_mask.T, dtype=torch.float32))
        self.register_buffer("targets", torch.zeros(*self.present.shape, centroids.shape[1]))
        self.register_buffer("labels", torch.full(self.present.shape, -1))

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the reconstruction term and the clustering term, each summed over the views."""
        view_losses = []
        for view_index, (network, x) in enumerate(zip(self.networks, batch, strict=True)):
            embeddings, reconstruction = network(x)
            squared_errors = F.mse_loss(reconstruction, x, reduction="none").flatten(1).mean(1)
            q = compute_soft_assignment(embeddings, self.centres[view_index])
            divergences = compute_kl_divergence(self.targets[view_index, rows], q)
            sample_losses = torch.stack([squared_errors, self.estimator.gamma * divergences])
            view_losses.append((sample_losses * self.present[view_index, rows]).mean(1))
        return torch.stack(view_losses).sum(0)

    def parameter_groups(self) -> list[dict[str, Any]]:
        # Weight decay would collapse the centroids.
        centroid_group = {"params": [self.centres], "adam": True, "weight_decay": 0.0}
        return [{"params": list(self.networks.parameters())}, centroid_group]

    def expect(self, rows: Tensor) -> None:
        """If the next interval draws fewer than half of the samples, compute targets only for those."""
        self.active_indices = rows.unique() if 2 * rows.numel() < self.present.shape[1] else slice(None)

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        with devices.use_mixed_precision():
            view_embeddings = encode_views(self.networks, [x[self.active_indices] for x in data])
        q = compute_view_assignments(view_embeddings, self.centres)
        observed_mask = self.present[:, self.active_indices]
        labels = average_observed_views(q, observed_mask).argmax(1)
        view_labels = torch.where(observed_mask.bool(), q.argmax(2), -1)
        record = self._record_labels(labels, view_labels)
        targets = self._compute_targets(q, observed_mask, turn)
        reassignments = self._propose_reassignments(view_embeddings, labels, view_labels, turn)
        record["reseeded"] = len(reassignments) if turn % RESEED_PERIOD == 0 else 0
        for reassignment in reassignments[: record["reseeded"]]:
            self._apply_reassignment(reassignment, view_embeddings, targets)
        self.targets[:, self.active_indices] = targets
        converged_fraction = record["agreement" if self.is_collaborative else "settled"]
        threshold = self.estimator.stop_at
        if threshold is not None and converged_fraction >= threshold and not reassignments:
            criterion = "the views agree" if self.is_collaborative else "a turn kept the labels"
            record["stop"] = f"{criterion} on {converged_fraction:.1%} of the samples"
        return record

    def _compute_targets(self, q: Tensor, observed_mask: Tensor, update_index: int) -> Tensor:
        """Where a sample lacks the source view, its mean assignment over the observed views replaces it."""
        imputed_q = torch.where(observed_mask[..., None].bool(), q, average_observed_views(q, observed_mask))
        view_count = len(q)
        source_views = (
            [update_index % view_count] * view_count if self.is_collaborative else range(view_count)
        )
        return torch.stack([compute_target_distribution(imputed_q[source]) for source in source_views])

    def _record_labels(self, labels: Tensor, view_labels: Tensor) -> Record:
        is_unanimous = ((view_labels == view_labels.amax(0)) | (view_labels < 0)).all(0)
        is_unchanged = (view_labels == self.labels[:, self.active_indices]).all(0)
        self.labels[:, self.active_indices] = view_labels
        return {
            "agreement": float(is_unanimous.float().mean()),
            "settled": float(is_unchanged.float().mean()),
            "labels": self._scatter_labels(labels),
            "view_labels": self._scatter_labels(view_labels),
        }

    def _scatter_labels(self, active_labels: Tensor) -> np.ndarray:
        """Return labels for all samples, with -1 outside `active_indices`."""
        all_labels = active_labels.new_full((*active_labels.shape[:-1], self.present.shape[1]), -1)
        all_labels[..., self.active_indices] = active_labels
        return all_labels.short().cpu().numpy()

    def _propose_reassignments(
        self, view_embeddings: list[Tensor], labels: Tensor, view_labels: Tensor, update_index: int
    ) -> list[Reassignment]:
        is_in_window = 0 < update_index <= RESEED_END_FRACTION * self.update_count
        if not (self.estimator.reseed and self.is_collaborative and is_in_window):
            return []
        arrays, k = [z.cpu().numpy() for z in view_embeddings], self.centres.shape[1]
        return propose_reassignments(arrays, view_labels.cpu().numpy(), labels.cpu().numpy(), k)

    def _apply_reassignment(
        self, reassignment: Reassignment, view_embeddings: list[Tensor], targets: Tensor
    ) -> None:
        """Set the two centroids to the means of the two halves, and give each half one-hot `targets`.

        The centroids start close together, so under the usual targets one would absorb the other's samples.
        """
        targets[..., reassignment.target_cluster] = 0
        targets /= targets.sum(2, keepdim=True).clamp_min(1e-12)
        for cluster, members in (
            (reassignment.source_cluster, reassignment.kept_indices),
            (reassignment.target_cluster, reassignment.moved_indices),
        ):
            (member_indices,) = devices.to_tensors([members])
            self.centres[:, cluster] = torch.stack([z[member_indices].mean(0) for z in view_embeddings])
            targets[:, member_indices] = 0
            targets[:, member_indices, cluster] = 1


@dataclass(eq=False, repr=False)
class DEMVC(Autoencoding, SoftAssigner):
    """Deep Embedded Multi-view Clustering.

    The paper's ablations are parameters: Coo is `centres="own"`, and IDEC adds `target="own"`.

    Parameters
    ----------
    centres
        'shared' copies the first view's initial centroids to all views; 'own' initialises each view's
        separately.
    target
        'referred' trains all views on one view's target distribution, cycling through the views; 'own'
        trains each view on its own.
    init, restarts
        'kmeans' or 'hpkm', and its number of initialisations on the pretrained embeddings.
    steps, batch_size, turn
        The maximum number of steps, the batch size, and the number of steps between target updates.
    epochs
        On small data, `steps` and `turn` shrink in proportion to this many epochs, but `turn` not below 30.
        None disables this.
    stop_at
        Stop once the views agree on this fraction of the samples. With `target="own"` or one view, stop once
        this fraction keeps its labels between two target updates. None runs all steps.
    gamma
        The weight of the clustering loss, relative to the mean squared error per pixel.
    optimiser, rate
        'muon', whose learning rate decays to zero over the second half of the steps, or the paper's 'adam',
        at a constant rate.
    decay
        Muon's weight decay, as the product weight decay × `rate` × steps, so that the total shrinkage is
        independent of the schedule's length. It keeps the views from memorising each other's errors.
    reseed
        Whether to reseed a near-empty cluster by splitting one that holds two groups. This step is not in
        the paper; see `deep.reseeding`.
    """

    _: KW_ONLY
    centres: str = "shared"
    target: str = "referred"
    init: str = "kmeans"
    restarts: int = 100
    epochs: int | None = 20
    steps: int = 5000
    batch_size: int = 64
    turn: int = 200
    stop_at: float | None = 0.995
    gamma: float = 0.1
    optimiser: str = "muon"
    rate: float = 2e-3
    decay: float = 2.4
    reseed: bool = True

    state_version: ClassVar[int] = 3
    implied: ClassVar[dict[str, Any]] = Autoencoding.implied | {
        "optimiser": "adam",
        "rate": 1e-3,
        "reseed": False,
    }
    allowed: ClassVar[Allowed] = {
        "centres": ("shared", "own"),
        "target": ("referred", "own"),
        "init": ("kmeans", "hpkm"),
        "restarts": AtLeast(1),
        "epochs": AtLeast(1, optional=True),
        "steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "turn": AtLeast(1),
        "stop_at": AtLeast(0.0, optional=True),
        "gamma": AtLeast(0.0),
        "optimiser": OPTIMIZERS,
        "rate": POSITIVE,
        "decay": AtLeast(0.0),
        "reseed": (True, False),
    }

    @classmethod
    def _migrate(
        cls, version: int, settings: dict[str, Any], fitted: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Models of versions 1 and 2 were trained without weight decay."""
        return super()._migrate(version, settings | {"decay": 0.0}, fitted)

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        centroids = self._initialize_centroids(networks, data, views, seed)
        schedule = self._build_schedule(views.n)
        task = CollaborativeTask(networks, centroids, views.present, self, schedule.steps // schedule.turn)
        self.history_ = train(task, data, schedule, "fine-tuning")
        self.centres_ = task.centres.detach().cpu().numpy()
        # `refresh` encodes in the training precision. Encode again in fp32, to match `predict`.
        view_embeddings = encode_views(networks, data)
        q = compute_view_assignments(view_embeddings, task.centres.detach())
        self.labels_ = average_observed_views(q, task.present).argmax(1).cpu().numpy()
        self.view_labels_ = np.where(views.present.T, q.argmax(2).short().cpu().numpy(), -1)
        self.embedding_ = torch.hstack(view_embeddings).cpu().numpy()

    def _build_schedule(self, sample_count: int) -> Schedule:
        update_interval = self.turn
        if self.epochs:
            scale_factor = count_steps(self.epochs, sample_count, self.batch_size) / self.steps
            update_interval = min(self.turn, max(math.ceil(scale_factor * self.turn), MIN_UPDATE_INTERVAL))
        step_count = math.ceil(self.steps * update_interval / self.turn)
        schedule = Schedule(step_count, self.batch_size, self.rate, update_interval)
        if self.optimiser == "adam":
            return schedule
        return replace(schedule, muon=True, cool_down=0.5, weight_decay=self.decay / (self.rate * step_count))

    def _initialize_centroids(
        self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int
    ) -> np.ndarray:
        """Return views × clusters × dimensions."""
        source_count = len(data) if self.centres == "own" else 1
        centroids = [
            self._fit_centroids(z.cpu().numpy()[views.present[:, view_index]], seed)
            for view_index, z in enumerate(encode_views(networks[:source_count], data[:source_count]))
        ]
        return np.stack(centroids * (len(data) // source_count))

    def _fit_centroids(self, embeddings: np.ndarray, seed: int) -> np.ndarray:
        if self.init == "kmeans":
            return fit_kmeans(embeddings, self.k, seed, self.restarts)[1]
        from mvcpipe.papers.numerics.hubness import fit_hpkm

        return fit_hpkm(embeddings, self.k, seed, self.restarts)[1]

    def _predict_proba(self, views: Views) -> np.ndarray:
        centroids, observed_mask = devices.to_tensors([self.centres_, views.present.T])
        q = compute_view_assignments(self._compute_embeddings(views), centroids)
        return average_observed_views(q, observed_mask.float()).cpu().numpy()
