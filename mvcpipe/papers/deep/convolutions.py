"""Stride-2 convolutions and their transposes, on channels-last feature maps.

Both layers consist of three operations: the convolution, its transpose and the weight gradient. On a CPU, in
bf16 and on small maps, PyTorch runs the last two at under half the throughput of its matrix products. So on
a CPU they are computed as matrix products (im2col and col2im), for a block of images at a time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from mvcpipe.training.devices import to_channels_last

STRIDE = 2
PATCH_BLOCK_ELEMENTS = 640_000
"""The size of one block's patch matrix: about the cache size of a core."""
MAX_IMAGE_CHANNELS = 4
"""With at most this many channels, the rows of a patch are too short to gather efficiently."""


@dataclass(frozen=True)
class ConvGeometry:
    """The geometry of a convolution from a high-resolution map to a low-resolution one."""

    input_size: tuple[int, ...]
    """The height and width of the high-resolution map."""
    kernel_size: int
    padding: tuple[int, ...]

    @property
    def output_size(self) -> tuple[int, ...]:
        """The height and width of the low-resolution map."""
        axes = zip(self.input_size, self.padding, strict=True)
        return tuple((length + 2 * padding - self.kernel_size) // STRIDE + 1 for length, padding in axes)

    def apply_convolution(self, high_res: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.conv2d(high_res, weight, bias, STRIDE, self.padding)

    def apply_transpose(self, low_res: Tensor, weight: Tensor) -> Tensor:
        if not low_res.is_cpu:
            output_padding = [1 - length % STRIDE for length in self.input_size]
            return F.conv_transpose2d(low_res, weight, None, STRIDE, self.padding, output_padding)
        if self.kernel_size == 5 and self.padding == (2, 2) and weight.shape[1] <= MAX_IMAGE_CHANNELS:
            return self._transpose_by_pixel_shuffle(low_res, weight)
        weight_matrix = weight.permute(0, 2, 3, 1).flatten(1)
        pixel_blocks = [
            self._scatter_patches(_flatten_pixels(block) @ weight_matrix, len(block))
            for block in low_res.split(self._compute_block_size(weight))
        ]
        return _unflatten_pixels(torch.cat(pixel_blocks), self.input_size)

    def compute_weight_gradient(self, high_res: Tensor, low_res: Tensor, weight: Tensor) -> Tensor:
        """One of `high_res` and `low_res` is the layer's input, and the other its output gradient."""
        # oneDNN's AVX-512 bf16 kernel reads uninitialised memory if a channels-last input is narrower than
        # the stride: the kernel columns of the stride phase without pixels get arbitrary gradients.
        is_onednn_safe = self.input_size[1] >= STRIDE or high_res.dtype != torch.bfloat16
        if not low_res.is_cpu or (weight.shape[1] <= MAX_IMAGE_CHANNELS and is_onednn_safe):
            return conv2d_weight(to_channels_last(high_res), weight.shape, low_res, STRIDE, self.padding)
        block_size, gradient = self._compute_block_size(weight), torch.zeros(len(weight), weight[0].numel())
        for high_block, low_block in zip(high_res.split(block_size), low_res.split(block_size), strict=True):
            gradient += (_flatten_pixels(low_block).T @ self._gather_patches(high_block)).float()
        return _unflatten_pixels(gradient, weight.shape[2:], len(weight))

    def _compute_block_size(self, weight: Tensor) -> int:
        return max(1, PATCH_BLOCK_ELEMENTS // (math.prod(self.output_size) * weight[0].numel()))

    def _gather_patches(self, high_res: Tensor) -> Tensor:
        """im2col: return one matrix row for each patch. Each pixel row of a patch is contiguous in memory."""
        channel_count, (pad_y, pad_x) = high_res.shape[1], self.padding
        padded = F.pad(high_res.permute(0, 2, 3, 1), (0, 0, pad_x, pad_x, pad_y, pad_y))
        segments = padded.flatten().unfold(0, self.kernel_size * channel_count, channel_count)
        patch_rows = segments.index_select(0, _compute_patch_row_offsets(self, len(high_res)))
        return patch_rows.view(-1, self.kernel_size**2 * channel_count)

    def _scatter_patches(self, patches: Tensor, image_count: int) -> Tensor:
        """col2im: return one matrix row for each pixel, with the sum of the kernel taps that cover it."""
        tap_indices, pixel_offsets = _group_taps_by_pixel(self, image_count)
        taps = patches.view(len(patches) * self.kernel_size**2, -1)
        return F.embedding_bag(tap_indices, taps, pixel_offsets, mode="sum")

    def _transpose_by_pixel_shuffle(self, low_res: Tensor, weight: Tensor) -> Tensor:
        """Compute a 5×5 transpose as a 3×3 convolution and a pixel shuffle: faster for few channels."""
        taps = F.pad(weight, (0, 1, 0, 1)).unflatten(3, (3, 2)).unflatten(2, (3, 2)).flip(2, 4)
        phase_weight = to_channels_last(taps.permute(1, 3, 5, 0, 2, 4).flatten(0, 2))
        phases = F.conv2d(low_res, phase_weight, None, 1, 1)
        height, width = self.input_size
        return F.pixel_shuffle(phases.contiguous(), STRIDE)[..., :height, :width]


def _to_autocast_dtype(x: Tensor) -> Tensor:
    return x.bfloat16() if torch.is_autocast_enabled("cpu") else x


def _flatten_pixels(feature_maps: Tensor) -> Tensor:
    """Return a pixels × channels matrix."""
    return feature_maps.permute(0, 2, 3, 1).flatten(0, 2)


def _unflatten_pixels(pixels: Tensor, size: Sequence[int], image_count: int | None = None) -> Tensor:
    return pixels.view(image_count or len(pixels) // math.prod(size), *size, -1).permute(0, 3, 1, 2)


def _build_pixel_indices(geometry: ConvGeometry, image_count: int) -> Tensor:
    """Return the flat index of each pixel of the padded input, with -1 for the padding."""
    pad_y, pad_x = geometry.padding
    pixel_count = image_count * math.prod(geometry.input_size)
    pixel_indices = torch.arange(pixel_count).view(image_count, *geometry.input_size)
    return F.pad(pixel_indices, (pad_x, pad_x, pad_y, pad_y), value=-1)


def _unfold_patches(x: Tensor, kernel_size: int) -> Tensor:
    return x.unfold(1, kernel_size, STRIDE).unfold(2, kernel_size, STRIDE)


@lru_cache(maxsize=32)
def _compute_patch_row_offsets(geometry: ConvGeometry, image_count: int) -> Tensor:
    """Return the offset in the padded input, in pixels, at which each row of each patch starts."""
    padded = _build_pixel_indices(geometry, image_count)
    offsets = torch.arange(padded.numel()).view_as(padded)
    return _unfold_patches(offsets, geometry.kernel_size)[..., 0].flatten()


@lru_cache(maxsize=32)
def _group_taps_by_pixel(geometry: ConvGeometry, image_count: int) -> tuple[Tensor, Tensor]:
    """Return the tap indices of all patches, sorted by pixel, and the offset of each pixel's first tap."""
    patches = _unfold_patches(_build_pixel_indices(geometry, image_count), geometry.kernel_size)
    pixel_indices, tap_indices = patches.flatten().sort(stable=True)
    is_in_bounds = pixel_indices >= 0
    pixel_count = image_count * math.prod(geometry.input_size)
    pixel_offsets = torch.searchsorted(pixel_indices[is_in_bounds], torch.arange(pixel_count))
    return tap_indices[is_in_bounds].int(), pixel_offsets.int()


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, geometry: ConvGeometry) -> Tensor:
        weight = weight.to(x.dtype)
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        return geometry.apply_convolution(x, weight, bias.to(x.dtype))

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        (x, weight), geometry = ctx.saved_tensors, ctx.geometry
        input_gradient = (
            geometry.apply_transpose(output_gradient, weight) if ctx.needs_input_grad[0] else None
        )
        weight_gradient = geometry.compute_weight_gradient(x, output_gradient, weight)
        return input_gradient, weight_gradient, _flatten_pixels(output_gradient).sum(0), None


class _TransposedConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, geometry: ConvGeometry) -> Tensor:
        weight = weight.to(x.dtype)
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        return geometry.apply_transpose(x, weight)

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), geometry = ctx.saved_tensors, ctx.geometry
        if output_gradient.shape[1] <= MAX_IMAGE_CHANNELS:
            output_gradient = to_channels_last(output_gradient)
        input_gradient = geometry.apply_convolution(output_gradient, weight)
        return input_gradient, geometry.compute_weight_gradient(output_gradient, x, weight), None


class Downsample(nn.Conv2d):
    """A stride-2 convolution."""

    def __init__(self, in_channels: int, out_channels: int, geometry: ConvGeometry) -> None:
        pad_y, pad_x = geometry.padding
        super().__init__(in_channels, out_channels, geometry.kernel_size, STRIDE, (pad_y, pad_x))
        self.geometry = geometry

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return super().forward(x)
        return _Convolution.apply(_to_autocast_dtype(x), self.weight, self.bias, self.geometry)


class Upsample(nn.Module):
    """A stride-2 transposed convolution followed by ReLU. Adding the bias separately is faster."""

    def __init__(self, in_channels: int, out_channels: int, geometry: ConvGeometry) -> None:
        super().__init__()
        kernel_size = geometry.kernel_size
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels, kernel_size, kernel_size))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.geometry = geometry
        nn.init.xavier_uniform_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        y = self._apply_weight(x)
        return (y + self.bias.to(y.dtype)[:, None, None]).relu_()

    def _apply_weight(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return self.geometry.apply_transpose(x, self.weight)
        return _TransposedConvolution.apply(_to_autocast_dtype(x), self.weight, self.geometry)


class ToImage(Upsample):
    """The decoder's last transposed convolution. It has no activation, and its output is fp32."""

    def forward(self, x: Tensor) -> Tensor:
        return self._apply_weight(x) + self.bias[:, None, None]
