"""Image features from two convolutional layers whose filters are k-means centroids of whitened patches.

After Coates and Ng, "Learning Feature Representations with K-means" (2012). No gradient is needed.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mvcpipe.training import devices

MAX_IMAGE_SIZE = 32
"""Larger images are downscaled, as the filters are small."""
POOLING_GRID_SIZE = 5
FIRST_LAYER_FILTERS = 20
MAX_PATCHES = 30_000


@devices.use_deterministic_math()
def fit_filters(images: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    """Return the pixels' minimum ("low") and standard deviation ("spread"), and each layer's parameters.

    The keys are stored in model files. More samples support more features, so they widen the second layer.
    """
    subsample = images[rng.permutation(len(images))[:400]].astype(np.float64)
    filters: dict[str, Any] = {"low": float(subsample.min()), "spread": float(subsample.std()) or 1.0}
    pixels = _scale_pixels(subsample, filters)
    filters["first"] = _fit_layer(pixels, 5, FIRST_LAYER_FILTERS, rng, centre_each_patch=True)
    feature_maps = _apply_first_layer(pixels, devices.to_tensors(filters["first"]))
    filter_count = int(np.clip(len(images) // 50, 32, 192))
    filters["second"] = _fit_layer(feature_maps, 3, filter_count, rng, centre_each_patch=False)
    return filters


@devices.use_deterministic_math()
def extract_features(images: np.ndarray, filters: dict[str, Any]) -> np.ndarray:
    first_layer, (weight, bias) = devices.to_tensors(filters["first"]), devices.to_tensors(filters["second"])
    weight = weight.contiguous(memory_format=torch.channels_last)
    block_size = 2048 if weight.is_cuda else 16 * torch.get_num_threads()
    height, width = _apply_first_layer(_scale_pixels(images[:1], filters), first_layer).shape[2:]
    pooling = torch.kron(_build_pooling_windows(height), _build_pooling_windows(width)).to(weight.device)
    # One output array: small results allocated between the blocks' large maps would fragment the heap.
    features = np.empty((len(images), len(pooling) * len(weight)), np.float32)
    for start in range(0, len(images), block_size):
        block = slice(start, start + block_size)
        feature_maps = _apply_first_layer(_scale_pixels(images[block], filters), first_layer)
        feature_maps = F.conv2d(feature_maps, weight, bias, padding=1).relu_()
        pooled = pooling @ feature_maps.permute(0, 2, 3, 1).flatten(1, 2)
        features[block] = pooled.sqrt_().flatten(1).cpu().numpy()
    return features


def _scale_pixels(images: np.ndarray, filters: dict[str, Any]) -> Tensor:
    (pixels,) = devices.to_tensors([((images - filters["low"]) / filters["spread"]).astype(np.float32)])
    if (size_ratio := max(pixels.shape[2:]) / MAX_IMAGE_SIZE) > 1:
        output_size = [max(1, round(size / size_ratio)) for size in pixels.shape[2:]]
        pixels = F.interpolate(pixels, output_size, mode="area")
    return devices.to_channels_last(pixels)


def _apply_first_layer(pixels: Tensor, parameters: list[Tensor]) -> Tensor:
    """The filters ignore a patch's brightness, so the pooled pixels are appended as further channels."""
    weight, bias = parameters
    responses = F.avg_pool2d(F.conv2d(pixels, weight, bias, padding=2).relu_(), 2, ceil_mode=True).sqrt_()
    feature_maps = torch.cat([responses, F.avg_pool2d(pixels, 2, ceil_mode=True)], 1)
    return feature_maps.contiguous(memory_format=torch.channels_last)


def _fit_layer(
    x: Tensor, kernel_size: int, filter_count: int, rng: np.random.Generator, centre_each_patch: bool
) -> list[np.ndarray]:
    """Return the weight and bias from three iterations of spherical k-means on whitened patches."""
    patches = _sample_patches(x, kernel_size, rng)
    dimension = patches.shape[1]
    centring = np.eye(dimension, dtype=np.float32) - np.float32(centre_each_patch / dimension)
    mean = patches.mean(0) * (not centre_each_patch)
    patches = patches @ centring - mean
    variances, components = np.linalg.eigh(patches.T @ patches / len(patches))
    # Whitening must not amplify pixel noise, whose level shows in the smallest eigenvalues.
    ridge = 0.1 * variances.mean() + 4 * np.quantile(abs(variances), 0.1) + 1e-9
    whitening = components * (abs(variances) + ridge) ** -0.5 @ components.T
    patches = patches @ whitening
    norms = np.linalg.norm(patches, axis=1).astype(np.float64) + 1e-9
    unit_patches = (patches / norms[:, None]).astype(np.float32)
    filters = unit_patches[rng.choice(len(patches), filter_count, p=norms / norms.sum())]
    for _ in range(3):
        responses = patches @ filters.T
        top_responses = np.where(responses == responses.max(1, keepdims=True), responses, 0)
        filters = filters + top_responses.T @ unit_patches
        filters /= np.linalg.norm(filters, axis=1, keepdims=True) + 1e-9
    filters = filters @ whitening / ((patches @ filters.T).std() + 1e-9)
    bias = np.zeros(filter_count, np.float32) if centre_each_patch else 0.3 - filters @ mean
    return [(filters @ centring).reshape(filter_count, -1, kernel_size, kernel_size), bias]


def _sample_patches(x: Tensor, kernel_size: int, rng: np.random.Generator) -> np.ndarray:
    padded = F.pad(x.cpu(), [kernel_size // 2] * 4)
    windows = padded.unfold(2, kernel_size, 1).unfold(3, kernel_size, 1).movedim(1, 3).numpy()
    grid_shape = windows.shape[:3]
    patches = windows[np.unravel_index(rng.permutation(np.prod(grid_shape))[:MAX_PATCHES], grid_shape)]
    return patches.reshape(len(patches), -1)


def _build_pooling_windows(size: int) -> Tensor:
    """Return overlapping Gaussian windows along an axis of length `size`, as rows that sum to 1."""
    window_count = min(POOLING_GRID_SIZE, size)
    centres = (torch.arange(window_count) + 0.5) * size / window_count - 0.5
    return (-0.5 * ((torch.arange(size) - centres[:, None]) * window_count / size / 0.42).square()).softmax(1)
