from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from mvcpipe.papers.deep import convolutions
from mvcpipe.papers.deep.augment import warp_images
from mvcpipe.papers.deep.convolutions import ConvGeometry, Downsample, ToImage
from mvcpipe.papers.deep.networks import build_conv_autoencoder, build_dense_autoencoder

IMAGE_SHAPES = st.tuples(st.integers(1, 4), st.integers(1, 33), st.integers(1, 33))


def get_weight_shapes(module):
    return [tuple(parameter.shape) for parameter in module.parameters() if parameter.ndim > 1]


def test_layer_sizes_match_the_papers():
    conv_shapes = get_weight_shapes(build_conv_autoencoder((1, 28, 28)).encoder)
    assert conv_shapes == [(32, 1, 5, 5), (64, 32, 5, 5), (128, 64, 3, 3), (10, 128 * 3 * 3)]
    dense_sizes = [shape[0] for shape in get_weight_shapes(build_dense_autoencoder((7,)))]
    assert dense_sizes == [500, 500, 2000, 10, 2000, 500, 500, 7]


@given(IMAGE_SHAPES)
def test_reconstruction_has_the_input_shape(shape):
    embeddings, reconstruction = build_conv_autoencoder(shape)(torch.zeros(2, *shape))
    assert (embeddings.shape, reconstruction.shape) == ((2, 10), (2, *shape))


@pytest.mark.parametrize("use_bf16", [False, True])
@given(
    size=IMAGE_SHAPES.map(lambda shape: shape[1:]),
    channel_count=st.sampled_from([1, 3, 8]),
    kernel_size=st.sampled_from([3, 5]),
    is_padded=st.booleans(),
)
def test_convolution_outputs_and_gradients_match_pytorch(
    use_bf16, size, channel_count, kernel_size, is_padded
):
    torch.manual_seed(0)
    padding = tuple(
        0 if not is_padded and length % 2 and length >= kernel_size else kernel_size // 2 for length in size
    )
    geometry, output_padding = ConvGeometry(size, kernel_size, padding), [1 - length % 2 for length in size]
    for layer, input_shape, apply_reference in (
        (Downsample(channel_count, 6, geometry), (channel_count, *size), lambda *x: F.conv2d(*x, 2, padding)),
        (
            ToImage(6, channel_count, geometry),
            (6, *geometry.output_size),
            lambda *x: F.conv_transpose2d(*x, 2, padding, output_padding),
        ),
    ):
        layer.bias.data.normal_()
        inputs = [torch.randn(5, *input_shape, requires_grad=True), layer.weight, layer.bias]
        reference_output = apply_reference(*inputs)
        output_gradient = torch.randn(reference_output.shape)
        with patch.object(convolutions, "PATCH_BLOCK_ELEMENTS", 20_000):  # several blocks, the last partial
            with torch.autocast("cpu", torch.bfloat16, enabled=use_bf16):
                output = layer(inputs[0]).float()
            results = [
                [y, *torch.autograd.grad(y, inputs, output_gradient)] for y in (output, reference_output)
            ]
        for actual, expected in zip(*results, strict=True):
            tolerance = (0.03 if use_bf16 else 1e-4) * expected.abs().max().item()
            torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("parameter_name", ["max_shift", "max_angle"])
def test_warp_images_is_the_identity_only_without_shift_and_angle(parameter_name):
    torch.manual_seed(0)
    x = torch.rand(4, 2, 9, 12)
    torch.testing.assert_close(warp_images(x), x)
    assert not torch.allclose(warp_images(x, **{parameter_name: 0.2}), x, atol=0.05)


def free_nan_tensors():
    """Leave NaN in freed heap blocks of many sizes, so that a read of uninitialised memory is detected."""
    tensors = [torch.full((base << shift,), torch.nan) for shift in range(2, 15) for base in (2, 3) * 3]
    tensors.clear()


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (7, 1), (1, 2), (1, 7), (2, 2), (3, 2)], ids=str)
@pytest.mark.parametrize("kernel_size", [3, 5])
@pytest.mark.parametrize("layer_class", [Downsample, ToImage])
def test_bf16_gradients_on_tiny_images_contain_no_uninitialized_memory(layer_class, kernel_size, size):
    torch.manual_seed(0)
    geometry = ConvGeometry(size, kernel_size, (kernel_size // 2,) * 2)
    for channel_count in (1, 2, 3, 4, 8):
        if layer_class is Downsample:
            layer, x = Downsample(channel_count, 6, geometry), torch.randn(5, channel_count, *size)
        else:
            layer, x = ToImage(6, channel_count, geometry), torch.randn(5, 6, *geometry.output_size)
        inputs = [x.requires_grad_(), layer.weight]
        expected_gradients = torch.autograd.grad(layer(x).square().sum(), inputs)
        for _ in range(3):
            with torch.autocast("cpu", torch.bfloat16):
                loss = layer(x).float().square().sum()
            free_nan_tensors()
            for actual, expected in zip(torch.autograd.grad(loss, inputs), expected_gradients, strict=True):
                torch.testing.assert_close(actual, expected, rtol=0, atol=0.03 * expected.abs().max().item())
