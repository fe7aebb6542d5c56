"""DCCA: Andrew, Arora, Bilmes and Livescu, "Deep Canonical Correlation Analysis", ICML 2013."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.arrays import flatten_features
from mvcpipe.data.views import Views
from mvcpipe.errors import RefusedError, TrainingError
from mvcpipe.methods.base import Assigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import find_nearest_centroid, fit_kmeans
from mvcpipe.numerics.scaling import fit_min_max_scaling, scale_views
from mvcpipe.papers.deep.assignment import average_observed_views
from mvcpipe.papers.deep.networks import apply_glorot_init, build_mlp
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Schedule, Task, count_steps, train
from mvcpipe.training.weights import export_weights, restore_module

ACTIVATIONS = {"relu": None, "sigmoid": nn.Sigmoid}


def whiten_views(view_embeddings: Sequence[Tensor], ridge: float) -> tuple[Tensor, Tensor]:
    """Return each view's Cholesky whitening matrix, and the whitened cross-covariance (the paper's T)."""
    z = devices.to_float64(torch.stack(list(view_embeddings)))
    z = (z - z.mean(1, keepdim=True)) / (z.shape[1] - 1) ** 0.5
    identity = torch.eye(z.shape[2], dtype=z.dtype, device=z.device)
    cholesky_factors = torch.linalg.cholesky(z.mT @ z + ridge * identity)
    whitening = torch.linalg.solve_triangular(cholesky_factors, identity, upper=False).mT
    return whitening, whitening[0].T @ (z[0].T @ z[1]) @ whitening[1]


def compute_total_correlation(
    view_embeddings: Sequence[Tensor], ridge: float, squared: bool = False
) -> Tensor:
    """Return the sum of the canonical correlations, or of their squares if `squared`."""
    cross_covariance = whiten_views(view_embeddings, ridge)[1]
    terms = cross_covariance.square() if squared else torch.linalg.svdvals(cross_covariance)
    return terms.sum().float().to(view_embeddings[0].device)


def fit_linear_cca(view_embeddings: Sequence[Tensor], ridge: float) -> Tensor:
    """Return each view's projection from centred embeddings to canonical variates.

    Each variate is weighted by its correlation. Otherwise k-means would split clusters along noise variates.
    """
    whitening, cross_covariance = whiten_views(view_embeddings, ridge)
    left_vectors, correlations, right_vectors = torch.linalg.svd(cross_covariance)
    return (whitening @ torch.stack([left_vectors, right_vectors.T]) * correlations).float()


class CorrelationTask(Task):
    graphable: ClassVar[bool] = False

    def __init__(self, encoders: nn.ModuleList, estimator: Any) -> None:
        super().__init__()
        self.encoders, self.estimator = encoders, estimator

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        return self.compute_correlation_loss(self.encode_batch(batch))

    def compute_correlation_loss(self, view_embeddings: list[Tensor]) -> Tensor:
        return -compute_total_correlation(view_embeddings, self.estimator.ridge, self.estimator.squared)

    def encode_batch(self, batch: list[Tensor]) -> list[Tensor]:
        noisy_batch = [F.dropout(x, self.estimator.dropout) for x in batch]
        return [encoder(x) for encoder, x in zip(self.encoders, noisy_batch, strict=True)]


@dataclass(eq=False, repr=False)
class DCCA(Assigner):
    """Deep CCA, then k-means on the canonical variates, averaged over each sample's observed views.

    Inputs are centred, and scaled to a range of 1.

    Parameters
    ----------
    widths, activation, batch_norm
        The hidden layer sizes of each encoder, their activation, and whether they have batch normalisation.
    code
        The output dimension of each encoder; None for 1.5 × `n_clusters`. k-means uses the
        `n_clusters` - 1 variates of highest correlation.
    dropout
        The dropout probability of the inputs.
    ridge
        Added to the diagonal of each covariance matrix.
    squared
        Whether to maximise the sum of the squared correlations, as cca-zoo does, instead of the paper's sum
        of the correlations.
    epochs, steps, batch_size
        Training runs for `epochs`, but at most `steps` batches, on the samples that have both views.
    rate, weight_decay, one_cycle
        AdamW's learning rate and weight decay, and whether the rate follows a one-cycle schedule.
    restarts
        The number of k-means initialisations.
    """

    _: KW_ONLY
    widths: Sequence[int] = (256, 256)
    activation: str = "relu"
    batch_norm: bool = True
    code: int | None = None
    dropout: float = 0.1
    ridge: float = 1e-4
    squared: bool = False
    epochs: int = 20
    steps: int = 2200
    batch_size: int = 512
    rate: float = 2e-3
    weight_decay: float = 1e-5
    one_cycle: bool = True
    restarts: int = 10

    uses_gpu: ClassVar[bool] = True
    state_version: ClassVar[int] = 2
    """Version 1 files lack `squared`; those models were trained with its default."""
    min_views: ClassVar[int] = 2
    max_views: ClassVar[int] = 2
    allowed: ClassVar[Allowed] = {
        "activation": tuple(ACTIVATIONS),
        "batch_norm": (True, False),
        "code": AtLeast(1, optional=True),
        "dropout": AtLeast(0.0, below=1),
        "ridge": AtLeast(0.0),
        "squared": (True, False),
        "epochs": AtLeast(1),
        "steps": AtLeast(1),
        "batch_size": AtLeast(2),
        "rate": AtLeast(0.0, strict=True),
        "weight_decay": AtLeast(0.0),
        "one_cycle": (True, False),
        "restarts": AtLeast(1),
    }
    task_class: ClassVar[type[CorrelationTask]] = CorrelationTask

    def _fit(self, views: Views, seed: int) -> None:
        class_name, is_paired = type(self).__name__, torch.tensor(views.present.all(1))
        if (paired_count := int(is_paired.sum())) < self.k:
            raise RefusedError(
                f"{class_name} needs at least n_clusters={self.k} samples that have both views, "
                f"not {paired_count}."
            )
        self.scaling_ = fit_min_max_scaling(views)
        for scaling, x in zip(self.scaling_, views.arrays, strict=True):
            scaling["shift"] = np.asarray(x.mean(0, dtype=np.float64))
        data = self._build_tensors(views)
        self.features_ = [x.shape[1] for x in data]
        paired_data = data if is_paired.all() else [x[is_paired] for x in data]
        schedule = self._build_schedule(paired_count)
        try:
            with devices.use_seed(seed):
                encoders = self._build_networks()
                self.history_ = train(self.task_class(encoders, self), paired_data, schedule, "training")
            view_embeddings = _encode_views(encoders, data)
            projections = fit_linear_cca(list(view_embeddings[:, is_paired]), self.ridge)
        except torch.linalg.LinAlgError:
            raise TrainingError(
                f"{class_name} diverged. Lower rate={self.rate:g}, or raise ridge={self.ridge:g}."
            ) from None
        self.projections_ = projections[..., : self.k - 1].cpu().numpy()
        self.weights_ = export_weights(encoders)
        self.means_ = view_embeddings[:, is_paired].mean(1).cpu().numpy()
        self.embedding_ = self._compute_variates(view_embeddings, views)
        self.centres_ = fit_kmeans(self.embedding_, self.k, seed, self.restarts)[1]
        self.labels_ = find_nearest_centroid(self.embedding_, self.centres_)

    def _transform(self, views: Views) -> np.ndarray:
        encoders = restore_module(self._build_networks, self.weights_)
        return self._compute_variates(_encode_views(encoders, self._build_tensors(views)), views)

    def _predict(self, views: Views) -> np.ndarray:
        return find_nearest_centroid(self._transform(views), self.centres_)

    def _compute_variates(self, view_embeddings: Tensor, views: Views) -> np.ndarray:
        means, projections, observed_mask = devices.to_tensors(
            [self.means_, self.projections_, views.present.T]
        )
        view_variates = (view_embeddings - means[:, None]) @ projections
        return average_observed_views(view_variates, observed_mask.float()).cpu().numpy()

    def _build_schedule(self, sample_count: int) -> Schedule:
        step_count = min(self.steps, count_steps(self.epochs, sample_count, self.batch_size))
        return Schedule(
            step_count, self.batch_size, self.rate, weight_decay=self.weight_decay, one_cycle=self.one_cycle
        )

    def _build_tensors(self, views: Views) -> list[Tensor]:
        return devices.to_tensors([flatten_features(x) for x in scale_views(views, self.scaling_)])

    def _build_networks(self, is_decoder: bool = False) -> nn.ModuleList:
        """Return an untrained encoder for each view, or a symmetric decoder if `is_decoder`."""
        latent_dim = self.code or 3 * self.k // 2
        networks = nn.ModuleList()
        for feature_count in self.features_:
            layer_sizes = [feature_count, *self.widths, latent_dim]
            mlp: Any = build_mlp(
                layer_sizes[::-1] if is_decoder else layer_sizes, ACTIVATIONS[self.activation]
            )
            if self.batch_norm:
                for i in reversed(range(1, len(mlp), 2)):  # before each activation
                    mlp.insert(i, nn.BatchNorm1d(mlp[i - 1].out_features, affine=False))
            networks.append(mlp)
        return apply_glorot_init(networks)


def _encode_views(encoders: nn.ModuleList, data: list[Tensor]) -> Tensor:
    return torch.stack([evaluate_in_blocks(encoder, x) for encoder, x in zip(encoders, data, strict=True)])
