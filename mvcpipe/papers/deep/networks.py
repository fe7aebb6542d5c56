"""The autoencoders of the DEC family: convolutional for images, dense for vectors."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn

from mvcpipe.papers.deep.convolutions import ConvGeometry, Downsample, ToImage, Upsample
from mvcpipe.training.devices import to_channels_last

DENSE_HIDDEN_SIZES = (500, 500, 2000)
"""The hidden layer sizes of the DEC paper's encoder."""


class Autoencoder(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the embeddings and the reconstruction, in fp32."""
        embeddings = self.encoder(x)
        return embeddings.float(), self.decoder(embeddings).float()


def apply_glorot_init[Module: nn.Module](module: Module) -> Module:
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        else:
            nn.init.xavier_uniform_(parameter)
    return module


def build_mlp(layer_sizes: Sequence[int], activation: Callable[[], nn.Module] | None = None) -> nn.Sequential:
    """Return linear layers with `activation` (by default ReLU) after each but the last."""
    layers: list[nn.Module] = []
    for in_features, out_features in pairwise(layer_sizes):
        layers += [
            nn.Linear(in_features, out_features),
            activation() if activation else nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers[:-1])


def build_dense_autoencoder(shape: Sequence[int], latent_dim: int = 10) -> Autoencoder:
    layer_sizes = [math.prod(shape), *DENSE_HIDDEN_SIZES, latent_dim]
    return Autoencoder(
        nn.Sequential(nn.Flatten(), *build_mlp(layer_sizes)),
        nn.Sequential(*build_mlp(layer_sizes[::-1]), nn.Unflatten(1, tuple(shape))),
    )


def build_conv_autoencoder(
    shape: Sequence[int],
    latent_dim: int | None = 10,
    filter_counts: Sequence[int] = (32, 64, 128),
    kernel_sizes: Sequence[int] = (5, 5, 3),
    valid_last_layer: bool = True,
) -> Autoencoder:
    """Return an encoder of stride-2 convolutions with a symmetric decoder.

    If `latent_dim` is None, the embedding is the flattened last feature map. If `valid_last_layer`, the last
    convolution has no padding along an axis where it covers every pixel without it (7 → 3).
    """
    channel_counts, size = [shape[0], *filter_counts], tuple(shape[1:])
    encoder_layers: list[nn.Module] = [ChannelsLast()]
    decoder_layers: list[nn.Module] = []  # from the output to the input
    for depth, kernel_size in enumerate(kernel_sizes):
        is_valid_mode = valid_last_layer and depth == len(kernel_sizes) - 1
        padding = tuple(
            0 if is_valid_mode and length % 2 and length >= kernel_size else kernel_size // 2
            for length in size
        )
        in_channels, out_channels = channel_counts[depth : depth + 2]
        geometry = ConvGeometry(size, kernel_size, padding)
        encoder_layers += [Downsample(in_channels, out_channels, geometry), nn.ReLU(inplace=True)]
        decoder_layers.append((Upsample if depth else ToImage)(out_channels, in_channels, geometry))
        size = geometry.output_size
    encoder_layers.append(FlattenChannelsLast())
    decoder_layers.append(UnflattenChannelsLast(size))
    if latent_dim:
        feature_count = filter_counts[-1] * math.prod(size)
        encoder_layers.append(nn.Linear(feature_count, latent_dim))
        decoder_layers += [nn.ReLU(inplace=True), nn.Linear(latent_dim, feature_count)]
    return Autoencoder(nn.Sequential(*encoder_layers), nn.Sequential(*reversed(decoder_layers)))


class ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return to_channels_last(x)


class FlattenChannelsLast(nn.Module):
    """Flattens a channels-last feature map without a copy."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class UnflattenChannelsLast(nn.Module):
    def __init__(self, size: Sequence[int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)
