"""The base class of the methods that start from one pretrained autoencoder per view."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from mvcpipe.data.arrays import is_channels_last
from mvcpipe.data.views import Views
from mvcpipe.errors import InputError
from mvcpipe.methods.base import Assigner
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.scaling import fit_min_max_scaling, scale_views
from mvcpipe.papers.deep.augment import warp_images
from mvcpipe.papers.deep.networks import (
    Autoencoder,
    apply_glorot_init,
    build_conv_autoencoder,
    build_dense_autoencoder,
)
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks
from mvcpipe.training.loop import Schedule, Task, count_steps, train
from mvcpipe.training.weights import export_weights, restore_module

Weights = dict[str, np.ndarray]

_FULLY_CONVOLUTIONAL = {"latent_dim": None, "kernel_sizes": (5, 3, 3), "valid_last_layer": False}
CONV_ARCHITECTURES: dict[str, dict[str, Any]] = {
    "conv": {},
    "kscn": _FULLY_CONVOLUTIONAL | {"filter_counts": (20, 10, 5)},
    "ncsc": _FULLY_CONVOLUTIONAL | {"filter_counts": (10, 20, 30)},
}
"""The arguments of `build_conv_autoencoder`, for each convolutional value of `pretrain_network`."""

OPTIMIZERS = ("muon", "adam")
POSITIVE = AtLeast(0.0, strict=True)


def augment_batch(x: Tensor) -> Tensor:
    """Translate images by up to a tenth of their size and rotate them by up to 10°. Vectors are unchanged."""
    return warp_images(x, max_shift=0.1, max_angle=np.pi / 18) if x.ndim > 2 else x


class PretrainingTask(Task):
    def __init__(self, networks: nn.ModuleList, corruption: str) -> None:
        super().__init__()
        self.networks, self.corruption = networks, corruption

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        total_loss = batch[0].new_zeros(())
        for network, x in zip(self.networks, batch, strict=True):
            target = augment_batch(x) if self.corruption == "warp" else x
            network_input = F.dropout(x, 0.2) if self.corruption == "dropout" else target
            total_loss = total_loss + F.mse_loss(network(network_input)[1], target)
        return total_loss


@dataclass(eq=False, repr=False)
class Autoencoding(Assigner):
    """Pretrains one autoencoder per view. Views are scaled to [0, 1]; vector views get the dense network.

    Pretraining runs for `pretrain_epochs`, but at most `pretrain_steps` batches (None for no limit).
    `pretrain_optimiser` is 'muon', whose learning rate warms up to `pretrain_rate` and decays to zero, or the
    papers' 'adam', at a constant rate. Pretraining depends only on the `pretrain_` parameters and the seed,
    so several methods can share its weights.
    """

    _: KW_ONLY
    pretrain_network: str = "conv"
    pretrain_corruption: str = "none"
    pretrain_epochs: int = 20
    pretrain_steps: int | None = 2400
    pretrain_batch_size: int = 64
    pretrain_optimiser: str = "muon"
    pretrain_rate: float = 4e-3

    uses_gpu: ClassVar[bool] = True
    state_version: ClassVar[int] = 2
    implied: ClassVar[dict[str, Any]] = {"pretrain_optimiser": "adam", "pretrain_rate": 1e-3}
    """The values with which version 1 models were trained, for the parameters that their files lack."""
    allowed: ClassVar[Allowed] = {
        "pretrain_network": ("dense", "dense-glorot", *CONV_ARCHITECTURES),
        "pretrain_corruption": ("none", "dropout", "warp"),
        "pretrain_epochs": AtLeast(1),
        "pretrain_steps": AtLeast(1, optional=True),
        "pretrain_batch_size": AtLeast(1),
        "pretrain_optimiser": OPTIMIZERS,
        "pretrain_rate": POSITIVE,
    }

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        """Train `networks` in place, and set the fitted attributes that `_predict` needs."""
        raise NotImplementedError

    def pretrain(self, views: Any) -> Weights:
        """Return weights with which `fit(views, pretrained=...)` gives the same result as `fit(views)`."""
        clone = type(self)(**self.get_params())
        validated_views = clone._validate_input(views)
        data = devices.to_tensors(scale_views(validated_views, fit_min_max_scaling(validated_views)))
        return clone._pretrain_networks(data, clone._draw_seed())

    def fit(
        self, views: Any, y: None = None, pretrained: Weights | None = None, *, batch: Any = None
    ) -> Self:
        self._pretrained_weights = pretrained
        try:
            return super().fit(views, batch=batch)
        finally:
            del self._pretrained_weights

    def reconstruct(self, views: Any) -> list[np.ndarray]:
        """Return each view's reconstruction by its autoencoder, in the shape and units of the input."""
        data, reconstructions = self._build_tensors(self._validate_new_samples(views)), []
        for network, x, schema, scaling in zip(
            self._restore_networks(self.weights_), data, self.view_schemas, self.scaling_, strict=True
        ):
            scaled = evaluate_in_blocks(nn.Sequential(network.encoder, network.decoder), x).cpu().numpy()
            y = scaled / np.where(scaling["scale"] > 0, scaling["scale"], np.inf) + scaling["shift"]
            y = np.moveaxis(y, 1, 3) if is_channels_last(schema.shape) else y
            reconstructions.append(y.reshape(len(y), *schema.shape))
        return reconstructions

    @classmethod
    def _migrate(
        cls, version: int, settings: dict[str, Any], fitted: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        return cls.implied | settings, fitted

    def _fit(self, views: Views, seed: int) -> None:
        self.scaling_ = fit_min_max_scaling(views)
        self.shapes_ = [list(x.shape[1:]) for x in views.arrays]
        data = self._build_tensors(views)
        networks = self._restore_networks(self._pretrained_weights or self._pretrain_networks(data, seed))
        with devices.use_seed(seed + 1):
            self._fine_tune(networks, data, views, seed)
        self.weights_ = export_weights(networks)

    def _transform(self, views: Views) -> np.ndarray:
        return np.hstack([z.cpu().numpy() for z in self._compute_embeddings(views)])

    def _compute_embeddings(self, views: Views) -> list[Tensor]:
        return encode_views(self._restore_networks(self.weights_), self._build_tensors(views))

    def _build_tensors(self, views: Views) -> list[Tensor]:
        return devices.to_tensors(scale_views(views, self.scaling_))

    def _pretrain_networks(self, data: list[Tensor], seed: int) -> Weights:
        step_count = count_steps(self.pretrain_epochs, len(data[0]), self.pretrain_batch_size)
        step_count = min(step_count, self.pretrain_steps or step_count)
        schedule = Schedule(step_count, self.pretrain_batch_size, self.pretrain_rate)
        if self.pretrain_optimiser == "muon":
            schedule = replace(schedule, muon=True, warm_up=0.03, cool_down=0.97)
        with devices.use_seed(seed):
            networks = nn.ModuleList(self._build_network(x.shape[1:]) for x in data)
            train(PretrainingTask(networks, self.pretrain_corruption), data, schedule, "pretraining")
        return export_weights(networks)

    def _build_network(self, shape: Sequence[int]) -> Autoencoder:
        if self.pretrain_network in CONV_ARCHITECTURES and len(shape) > 1:
            architecture = CONV_ARCHITECTURES[self.pretrain_network]
            return apply_glorot_init(build_conv_autoencoder(shape, **architecture))
        network = build_dense_autoencoder(shape)
        return network if self.pretrain_network == "dense" else apply_glorot_init(network)

    def _restore_networks(self, weights: Weights) -> Any:
        try:
            return restore_module(lambda: nn.ModuleList(map(self._build_network, self.shapes_)), weights)
        except RuntimeError:
            raise InputError(
                f"The pretrained weights do not match pretrain_network={self.pretrain_network!r} "
                f"for views with shapes {self.shapes_}."
            ) from None


def encode_views(networks: Any, data: list[Tensor]) -> list[Tensor]:
    """Return the embeddings of each view."""
    return [evaluate_in_blocks(network.encoder, x) for network, x in zip(networks, data, strict=True)]
