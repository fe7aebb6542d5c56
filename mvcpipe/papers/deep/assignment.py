"""The soft assignment q and the target distribution p of Deep Embedded Clustering."""

import torch
from torch import Tensor

ASSIGNMENT_BLOCK_SIZE = 8192
"""Bounds the samples × clusters × dimensions tensor of differences."""


def compute_soft_assignment(embeddings: Tensor, centroids: Tensor) -> Tensor:
    """Return q_ij ∝ 1 / (1 + ‖z_i − μ_j‖²)."""
    kernel = 1 / (1 + (embeddings[:, None] - centroids).square().sum(2))
    return kernel / kernel.sum(1, keepdim=True)


def compute_target_distribution(q: Tensor) -> Tensor:
    """Return p_ij ∝ q_ij² / Σ_i q_ij."""
    weights = q.square() / q.sum(0)
    return weights / weights.sum(1, keepdim=True)


def compute_kl_divergence(p: Tensor, q: Tensor) -> Tensor:
    """Return KL(p ‖ q) for each row."""
    return (torch.xlogy(p, p) - p * q.log()).sum(1)


def compute_assignment_in_blocks(embeddings: Tensor, centroids: Tensor) -> Tensor:
    blocks = embeddings.split(ASSIGNMENT_BLOCK_SIZE)
    return torch.cat([compute_soft_assignment(block, centroids) for block in blocks])


def compute_view_assignments(view_embeddings: list[Tensor], view_centroids: Tensor) -> Tensor:
    """Return q as views × samples × clusters."""
    return torch.stack(list(map(compute_assignment_in_blocks, view_embeddings, view_centroids, strict=True)))


def average_observed_views(values: Tensor, observed_mask: Tensor) -> Tensor:
    """Average `values` (views × samples × columns) over the views that `observed_mask` marks."""
    return (values * observed_mask[..., None]).sum(0) / observed_mask.sum(0)[:, None]
