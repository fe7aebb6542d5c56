"""NCSC: Zhang, Ji, Harandi, Huang and Li, "Neural Collaborative Subspace Clustering", ICML 2019."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.views import Views
from mvcpipe.methods.base import SoftAssigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.papers.autoencoding import Autoencoding, encode_views
from mvcpipe.papers.deep.networks import build_mlp
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Record, Schedule, Task, count_steps, train
from mvcpipe.training.weights import export_weights, restore_module

INITIAL_POSITIVE_THRESHOLD, POSITIVE_THRESHOLD = 0.7, 0.9
"""A pair is positive above this subspace affinity: in the classifier's phase, and in joint training."""
NEGATIVE_THRESHOLD = 0.1
"""A pair is negative below this classifier affinity."""
PARTITION_COUNT = 3
"""With a single partition into blocks, no chain of pairs would connect two blocks."""
MAX_BLOCKS = 4
"""This many blocks give more pairs than the classifier trains on, so larger data is subsampled."""
MAX_PAIRS_PER_SAMPLE = 48
CLASSIFIER_HIDDEN_SIZE, CLASSIFIER_BATCH_SIZE = 128, 256
EPSILON = 1e-6


def solve_self_expression(embeddings: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Return the C with zero diagonal that minimises ‖C‖² + λ‖Z − CZ‖², and λ.

    1/λ is `ridge` times the sum of the embeddings' squared deviations from their mean. Each row of C is a
    leave-one-out ridge regression.
    """
    penalty = ridge * (embeddings - embeddings.mean(0)).square().sum().clamp_min(EPSILON)
    z = devices.to_float64(embeddings)
    regularized_gram = z.T @ z + penalty.to(z.device) * torch.eye(z.shape[1], device=z.device)
    inverse = torch.linalg.inv_ex(regularized_gram).inverse
    hat_matrix = (z @ inverse).float().to(embeddings.device) @ embeddings.T
    return (hat_matrix / (1 - hat_matrix.diagonal()[:, None])).fill_diagonal_(0), 1 / penalty


def compute_subspace_affinity(coefficients: Tensor) -> Tensor:
    magnitudes = coefficients.abs()
    affinity = (magnitudes + magnitudes.T) / (2 * magnitudes.amax(1, keepdim=True) + 1e-12)
    return affinity.clamp(max=1).fill_diagonal_(1)


def compute_classifier_affinity(q: Tensor) -> Tensor:
    normalized_q = F.normalize(q)
    return (normalized_q @ normalized_q.T).clamp(max=1)


def find_positive_pairs(embeddings: Tensor, block_size: int, ridge: float) -> tuple[Tensor, Tensor]:
    """Return the index pairs of high subspace affinity within random blocks, and their affinities."""
    permutations = [torch.randperm(len(embeddings), device=embeddings.device) for _ in range(PARTITION_COUNT)]
    sampled_indices = permutations[0][: MAX_BLOCKS * block_size]
    block_count = math.ceil(len(sampled_indices) / block_size)
    pairs, weights = [], []
    for permutation in permutations:
        for block_indices in permutation[torch.isin(permutation, sampled_indices)].tensor_split(block_count):
            affinity = compute_subspace_affinity(solve_self_expression(embeddings[block_indices], ridge)[0])
            top_affinities, neighbours = affinity.topk(min(MAX_PAIRS_PER_SAMPLE, len(block_indices)))
            i, rank = torch.where(top_affinities > INITIAL_POSITIVE_THRESHOLD)
            pairs.append(torch.stack([block_indices[i], block_indices[neighbours[i, rank]]], 1))
            weights.append(top_affinities[i, rank])
    return torch.cat(pairs), torch.cat(weights)


class Classifier(nn.Module):
    """Maps embeddings to cluster probabilities. `reference_embeddings` set the inputs' mean and scale."""

    shift: Tensor
    scale: Tensor

    def __init__(self, reference_embeddings: Tensor, k: int) -> None:
        super().__init__()
        layer_sizes = [reference_embeddings.shape[1], CLASSIFIER_HIDDEN_SIZE, k]
        self.layers = build_mlp(layer_sizes).insert(2, nn.Dropout(0.5))
        self.register_buffer("shift", reference_embeddings.mean(0))
        deviations = reference_embeddings - self.shift
        self.register_buffer("scale", deviations.square().mean().sqrt().clamp_min(EPSILON))

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.layers((embeddings - self.shift) / self.scale).float().softmax(-1)


def compute_positive_pair_loss(positive_affinities: Tensor, weights: Tensor, affinity: Tensor) -> Tensor:
    """Return a loss that raises `positive_affinities` and lowers the mean of the matrix `affinity`.

    Without the second term, the optimum is a single cluster.
    """
    attraction = -(weights * positive_affinities.clamp_min(EPSILON).log()).sum() / weights.sum()
    return attraction + affinity.mean().log()


class ClassifierTask(Task):
    """Trains only the classifier, on fixed positive pairs. A batch holds index pairs and their weights."""

    def __init__(self, classifier: Classifier, embeddings: Tensor) -> None:
        super().__init__()
        self.classifier, self.embeddings = classifier, embeddings

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        pairs, weights = batch
        q = self.classifier(self.embeddings[pairs.T.flatten()])
        with devices.use_full_precision(q):
            affinity = compute_classifier_affinity(q)[: len(pairs), len(pairs) :]
            return compute_positive_pair_loss(affinity.diagonal(), weights, affinity)


class CollaborativeTask(Task):
    """The subspace affinity and the classifier affinity supervise each other on their confident pairs."""

    graphable: ClassVar[bool] = False

    def __init__(self, network: Any, classifier: Classifier, estimator: NCSC) -> None:
        super().__init__()
        self.network, self.classifier, self.estimator = network, classifier, estimator

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the self-expression, reconstruction, positive-pair and negative-pair terms, per sample."""
        embeddings = self.network.encoder(batch[0]).float()
        q = self.classifier(embeddings)
        with devices.use_full_precision(embeddings):
            coefficients, residual_weight = solve_self_expression(embeddings, self.estimator.ridge)
            self_expressed = coefficients @ embeddings
            subspace_affinity = compute_subspace_affinity(coefficients)
            classifier_affinity = compute_classifier_affinity(q)
        expression_loss = (
            coefficients.square().sum() + residual_weight * (embeddings - self_expressed).square().sum()
        )
        reconstruction = self.network.decoder(self_expressed).float()
        reconstruction_loss = F.mse_loss(reconstruction, batch[0], reduction="sum") / 2
        pair_losses = _compute_collaborative_losses(subspace_affinity, classifier_affinity)
        autoencoder_losses = torch.stack([expression_loss, reconstruction_loss])
        return torch.cat([autoencoder_losses, self.estimator.weight * pair_losses]) / len(rows)

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        q = evaluate_in_blocks(nn.Sequential(self.network.encoder, self.classifier), data[0])
        return {"labels": q.argmax(1).short().cpu().numpy()}

    def parameter_groups(self) -> list[dict[str, Any]]:
        autoencoder_group = {"params": list(self.network.parameters()), "speed": 0.01}
        return [autoencoder_group, {"params": list(self.classifier.parameters())}]


def _compute_collaborative_losses(subspace_affinity: Tensor, classifier_affinity: Tensor) -> Tensor:
    """Return the loss on positive pairs, and that on negative pairs, scaled to the same number of pairs."""
    is_positive = subspace_affinity > POSITIVE_THRESHOLD
    is_negative = classifier_affinity < NEGATIVE_THRESHOLD
    positive_weights = subspace_affinity.detach()[is_positive]
    positive_loss = positive_weights.sum() * compute_positive_pair_loss(
        classifier_affinity[is_positive], positive_weights, classifier_affinity
    )
    negative_weights = is_negative * (1 - classifier_affinity.detach())
    negative_loss = -(negative_weights * (1 - subspace_affinity).clamp_min(EPSILON).log()).sum()
    return torch.stack([positive_loss, is_positive.sum() / is_negative.sum().clamp_min(1) * negative_loss])


@dataclass(eq=False, repr=False)
class NCSC(Autoencoding, SoftAssigner):
    """Trains a classifier on the self-expression of the embeddings, then jointly with the autoencoder.

    Parameters
    ----------
    ridge
        The penalty on the coefficients C, as a fraction of the sum of the embeddings' squared deviations
        from their mean.
    block, classifier_steps
        The number of samples in each block in which the initial positive pairs are found, and the number of
        steps for which the classifier trains on these pairs.
    epochs, steps, batch_size
        Joint training runs for `epochs`, but at most `steps` batches.
    rate
        Adam's learning rate for the classifier in joint training. The autoencoder's is 0.01 × `rate`, and
        the classifier's first phase peaks at 10 × `rate`.
    weight
        The weight of the pair losses, relative to the self-expression and reconstruction losses.
    """

    _: KW_ONLY
    pretrain_network: str = "ncsc"
    pretrain_steps: int | None = 3000
    ridge: float = 0.02
    block: int = 5000
    classifier_steps: int = 3000
    epochs: int = 50
    steps: int = 80
    batch_size: int = 1000
    rate: float = 1e-3
    weight: float = 1.0

    max_views: ClassVar[int] = 1
    allowed: ClassVar[Allowed] = {
        "ridge": AtLeast(0.0, strict=True),
        "block": AtLeast(2),
        "classifier_steps": AtLeast(1),
        "epochs": AtLeast(1),
        "steps": AtLeast(1),
        "batch_size": AtLeast(1),
        "rate": AtLeast(0.0, strict=True),
        "weight": AtLeast(0.0),
    }

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        classifier = self._fit_classifier(encode_views(networks, data)[0])
        step_count = min(self.steps, count_steps(self.epochs, views.n, self.batch_size))
        update_interval = max(20, count_steps(1, views.n, self.batch_size))
        schedule = Schedule(step_count, self.batch_size, self.rate, update_interval)
        self.history_ = train(CollaborativeTask(networks[0], classifier, self), data, schedule, "fine-tuning")
        self.classifier_ = export_weights(classifier)
        self.labels_, self.embedding_ = (
            self.history_["labels"][-1],
            encode_views(networks, data)[0].cpu().numpy(),
        )

    def _fit_classifier(self, embeddings: Tensor) -> Classifier:
        classifier = Classifier(embeddings, self.k)
        pairs, weights = find_positive_pairs(embeddings, self.block, self.ridge)
        schedule = Schedule(self.classifier_steps, CLASSIFIER_BATCH_SIZE, 10 * self.rate, one_cycle=True)
        train(ClassifierTask(classifier, embeddings), [pairs, weights], schedule, "classifying")
        return classifier

    def _predict_proba(self, views: Views) -> np.ndarray:
        (embeddings,) = self._compute_embeddings(views)
        classifier = restore_module(lambda: Classifier(embeddings[:1], self.k), self.classifier_)
        return evaluate_in_blocks(classifier, embeddings).cpu().numpy()
