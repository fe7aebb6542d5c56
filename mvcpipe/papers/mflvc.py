"""MFLVC: Xu, Tang, Ren, Peng, Zhu and He, "Multi-level Feature Learning for Contrastive Multi-view
Clustering", CVPR 2022."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import minmax_scale
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.views import Views
from mvcpipe.errors import RefusedError
from mvcpipe.methods.base import SoftAssigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.numerics.scaling import fit_min_max_scaling, scale_views
from mvcpipe.papers.deep.assignment import average_observed_views
from mvcpipe.papers.deep.networks import build_mlp
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train
from mvcpipe.training.weights import export_weights, restore_module

FEATURE_DIM = 128
FEATURE_TEMPERATURE, LABEL_TEMPERATURE = 0.5, 1.0


def compute_contrastive_loss(x: Tensor, y: Tensor, temperature: float) -> Tensor:
    """Return the NT-Xent loss: `x[i]` and `y[i]` are a positive pair, and all other rows are negatives."""
    with devices.use_full_precision(x):
        vectors = F.normalize(torch.cat([x, y]).float())
        logits = (vectors / temperature) @ vectors.T
        logits.diagonal().fill_(-math.inf)
        return F.cross_entropy(logits, torch.arange(len(vectors), device=x.device).roll(len(x)))


def compute_imbalance(q: Tensor) -> Tensor:
    """Return log k minus the entropy of the mean assignment, which is 0 for clusters of equal size."""
    proportions = q.mean(0).clamp_min(1e-12)
    return math.log(len(proportions)) + (proportions * proportions.log()).sum()


class MultiLevelNetwork(nn.Module):
    """An autoencoder for each view, and two linear heads that all views share."""

    def __init__(self, feature_counts: list[int], layer_sizes: Sequence[int], k: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(build_mlp([count, *layer_sizes]) for count in feature_counts)
        self.decoders = nn.ModuleList(build_mlp([*reversed(layer_sizes), count]) for count in feature_counts)
        self.feature_head = nn.Linear(layer_sizes[-1], FEATURE_DIM)
        self.label_head = nn.Linear(layer_sizes[-1], k)

    def encode_batch(self, batch: list[Tensor]) -> Tensor:
        return torch.stack([encoder(x) for encoder, x in zip(self.encoders, batch, strict=True)])

    def compute_reconstruction_loss(self, view_embeddings: Tensor, batch: list[Tensor]) -> Tensor:
        views = zip(self.decoders, view_embeddings, batch, strict=True)
        return torch.stack([F.mse_loss(decoder(z).float(), x) for decoder, z, x in views]).sum()

    def compute_outputs(self, data: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the L2-normalised features and the cluster probabilities, each views × samples × columns."""
        views = zip(self.encoders, data, strict=True)
        outputs = torch.stack(
            [evaluate_in_blocks(partial(self._apply_heads, encoder), x) for encoder, x in views]
        )
        return outputs[..., :FEATURE_DIM], outputs[..., FEATURE_DIM:]

    def _apply_heads(self, encoder: nn.Module, x: Tensor) -> Tensor:
        z = encoder(x)
        return torch.hstack([F.normalize(self.feature_head(z)), self.label_head(z).softmax(1)])


class ReconstructionTask(Task):
    def __init__(self, network: MultiLevelNetwork) -> None:
        super().__init__()
        self.network = network

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        return self.network.compute_reconstruction_loss(self.network.encode_batch(batch), batch)


class ContrastiveTask(ReconstructionTask):
    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the reconstruction term, and the contrastive terms of the features and of the labels."""
        view_embeddings = self.network.encode_batch(batch)
        feature_pairs = combinations(self.network.feature_head(view_embeddings), 2)
        label_pairs = combinations(self.network.label_head(view_embeddings).float().softmax(2), 2)
        feature_losses = [compute_contrastive_loss(x, y, FEATURE_TEMPERATURE) for x, y in feature_pairs]
        label_losses = [
            compute_contrastive_loss(p.T, q.T, LABEL_TEMPERATURE)
            + compute_imbalance(p)
            + compute_imbalance(q)
            for p, q in label_pairs
        ]
        reconstruction_loss = self.network.compute_reconstruction_loss(view_embeddings, batch)
        return torch.stack(
            [reconstruction_loss, torch.stack(feature_losses).sum(), torch.stack(label_losses).sum()]
        )


class LabelMatchingTask(ReconstructionTask):
    """Trains the label head on each view's k-means labels, permuted to best match the head's predictions."""

    targets: Tensor

    def __init__(self, network: MultiLevelNetwork, kmeans_labels: np.ndarray) -> None:
        super().__init__(network)
        self.kmeans_labels = kmeans_labels
        self.register_buffer("targets", torch.zeros(kmeans_labels.shape, dtype=torch.long))

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        logits = self.network.label_head(self.network.encode_batch(batch)).float()
        return len(batch) * F.cross_entropy(logits.flatten(0, 1), self.targets[:, rows].flatten())

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        q = self.network.compute_outputs(data)[1]
        k = q.shape[2]
        for view_index, predicted_labels in enumerate(q.argmax(2).cpu().numpy()):
            kmeans_labels = self.kmeans_labels[view_index]
            contingency = np.bincount(kmeans_labels * k + predicted_labels, minlength=k * k).reshape(k, k)
            permutation = linear_sum_assignment(contingency, maximize=True)[1]
            self.targets[view_index] = torch.tensor(permutation[kmeans_labels])
        return {"labels": q.mean(0).argmax(1).short().cpu().numpy()}


@dataclass(eq=False, repr=False)
class MFLVC(SoftAssigner):
    """Trains in three phases on the samples that have all views: reconstruction, contrastive, label matching.

    Parameters
    ----------
    widths
        The layer sizes of each encoder; the last is the embedding dimension.
    pretrain_epochs, epochs, match_epochs
        The lengths of the three phases, limited to `pretrain_steps`, `steps` and `match_steps` batches.
    batch_size, rate, one_cycle
        The batch size and Adam's learning rate in the first two phases, and whether the rate follows a
        one-cycle schedule.
    match_batch_size, match_rate
        The batch size and learning rate of the last phase, which matches the labels once per epoch.
    restarts
        The number of k-means initialisations on each view's features.
    """

    _: KW_ONLY
    widths: Sequence[int] = (256, 256, 128)
    pretrain_epochs: int = 200
    pretrain_steps: int = 300
    epochs: int = 100
    steps: int = 2000
    match_epochs: int = 50
    match_steps: int = 200
    batch_size: int = 128
    rate: float = 2e-3
    one_cycle: bool = True
    match_batch_size: int = 256
    match_rate: float = 3e-4
    restarts: int = 10

    uses_gpu: ClassVar[bool] = True
    min_views: ClassVar[int] = 2
    allowed: ClassVar[Allowed] = {
        "pretrain_epochs": AtLeast(1),
        "pretrain_steps": AtLeast(1),
        "epochs": AtLeast(1),
        "steps": AtLeast(1),
        "match_epochs": AtLeast(1),
        "match_steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "match_batch_size": AtLeast(1),
        "restarts": AtLeast(1),
        "rate": AtLeast(0.0, strict=True),
        "match_rate": AtLeast(0.0, strict=True),
        "one_cycle": (True, False),
    }

    def _fit(self, views: Views, seed: int) -> None:
        has_all_views = torch.tensor(views.present.all(1))
        if (complete_count := int(has_all_views.sum())) < self.k:
            raise RefusedError(
                f"MFLVC needs at least n_clusters={self.k} samples that have all views, not {complete_count}."
            )
        self.scaling_ = fit_min_max_scaling(views)
        data = self._build_tensors(views)
        self.features_ = [x.shape[1] for x in data]
        complete_data = data if has_all_views.all() else [x[has_all_views] for x in data]
        with devices.use_seed(seed):
            network = self._build_network()
            self._train_features(network, complete_data)
            self.history_ = self._train_label_matching(network, complete_data, seed)
        self.weights_ = export_weights(network)
        features, q = network.compute_outputs(data)
        self.embedding_, self.labels_ = (
            _average_outputs(features, views),
            _average_outputs(q, views).argmax(1),
        )
        self.view_labels_ = np.where(views.present.T, q.argmax(2).cpu().numpy(), -1)

    def _train_features(self, network: MultiLevelNetwork, data: list[Tensor]) -> None:
        for task, epochs, max_steps, phase_name in (
            (ReconstructionTask(network), self.pretrain_epochs, self.pretrain_steps, "pretraining"),
            (ContrastiveTask(network), self.epochs, self.steps, "contrasting"),
        ):
            step_count = min(max_steps, count_steps(epochs, len(data[0]), self.batch_size))
            schedule = Schedule(step_count, self.batch_size, self.rate, one_cycle=self.one_cycle)
            train(task, data, schedule, phase_name)

    def _train_label_matching(self, network: MultiLevelNetwork, data: list[Tensor], seed: int) -> Record:
        view_features = network.compute_outputs(data)[0].cpu().numpy()
        kmeans_labels = np.stack(
            [fit_kmeans(minmax_scale(features), self.k, seed, self.restarts)[0] for features in view_features]
        )
        steps_per_epoch = count_steps(1, len(data[0]), self.match_batch_size)
        step_count = min(self.match_steps, self.match_epochs * steps_per_epoch)
        schedule = Schedule(step_count, self.match_batch_size, self.match_rate, turn=steps_per_epoch)
        return train(LabelMatchingTask(network, kmeans_labels), data, schedule, "matching")

    def _transform(self, views: Views) -> np.ndarray:
        return _average_outputs(self._compute_outputs(views)[0], views)

    def _predict_proba(self, views: Views) -> np.ndarray:
        return _average_outputs(self._compute_outputs(views)[1], views)

    def _compute_outputs(self, views: Views) -> tuple[Tensor, Tensor]:
        return restore_module(self._build_network, self.weights_).compute_outputs(self._build_tensors(views))

    def _build_network(self) -> MultiLevelNetwork:
        return MultiLevelNetwork(self.features_, self.widths, self.k)

    def _build_tensors(self, views: Views) -> list[Tensor]:
        return devices.to_tensors([flatten_features(x) for x in scale_views(views, self.scaling_)])


def _average_outputs(view_outputs: Tensor, views: Views) -> np.ndarray:
    (observed_mask,) = devices.to_tensors([views.present.T.astype(np.float32)])
    return average_observed_views(view_outputs, observed_mask).cpu().numpy()
