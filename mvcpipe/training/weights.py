"""Converts between a module's state dict and the NumPy arrays that files store."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from mvcpipe.training import devices


def export_weights(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_weights(module: nn.Module, weights: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def restore_module[Module: nn.Module](
    build_module: Callable[[], Module], weights: dict[str, np.ndarray]
) -> Module:
    """Return `build_module()` with `weights` loaded, on the device and in evaluation mode."""
    with devices.use_seed(0):  # weight initialisation must not advance the caller's RNG
        module = build_module()
    load_weights(module, weights)
    devices.move_to_device(module)
    return module.eval()
