"""Muon: momentum that is orthogonalised before each step (Jordan et al., 2024).

`torch.optim.Muon` accepts only matrices, always computes in bf16, and processes one at a time. This
implementation flattens convolution kernels, follows the runtime's precision, and batches weights by shape.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from mvcpipe.training import devices

MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5
"""Jordan's quintic iteration, which maps singular values to between 0.7 and 1.2."""
ADAM_UPDATE_RMS = 0.2
"""Updates are scaled to the typical RMS of Adam's, so that both optimisers share one learning rate."""
WIDE_LAYER_LR_MULTIPLIER = 0.25
"""Under Adam, the units of wide dense layers die at Muon's learning rate."""

type ParameterGroup = dict[str, Any]


def split_parameter_groups(
    groups: list[ParameterGroup], batch_size: int
) -> tuple[list[ParameterGroup], list[ParameterGroup]]:
    """Return the non-empty groups for Muon, and those for Adam.

    Adam gets the 1-D parameters and the groups whose key 'adam' is true. It also gets a dense layer whose
    smaller dimension exceeds 2 × `batch_size`, as orthogonalising it costs many times the rest of the step.
    """
    muon_groups, adam_groups = [], []
    for group in groups:
        muon_parameters, adam_parameters, wide_parameters = [], [], []
        for parameter in group["params"]:
            if parameter.ndim < 2 or group.get("adam"):
                adam_parameters.append(parameter)
            elif parameter.ndim == 2 and min(parameter.shape) > 2 * batch_size:
                wide_parameters.append(parameter)
            else:
                muon_parameters.append(parameter)
        muon_groups.append(group | {"params": muon_parameters})
        adam_groups += [
            group | {"params": adam_parameters},
            group | {"params": wide_parameters, "speed": group.get("speed", 1) * WIDE_LAYER_LR_MULTIPLIER},
        ]
    return _drop_empty_groups(muon_groups), _drop_empty_groups(adam_groups)


def _drop_empty_groups(groups: list[ParameterGroup]) -> list[ParameterGroup]:
    return [group for group in groups if group["params"]]


def orthogonalize_matrices(x: Tensor) -> Tensor:
    """Move the singular values of each matrix in the batch `x` close to 1. It requires rows ≤ columns."""
    x = x * torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp_min(1e-12).reciprocal()
    x = x.bfloat16() if devices.is_bf16_enabled() else x
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


def _view_as_matrix(weight: Tensor) -> Tensor:
    """Return a 2-D view with rows ≤ columns. A convolution kernel must be channels-last."""
    matrix = weight.movedim(1, -1).view(len(weight), -1)
    return matrix if len(matrix) <= matrix.shape[1] else matrix.T


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[ParameterGroup], weight_decay: float = 0.0) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters_by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameters_by_shape[_view_as_matrix(parameter).shape].append(parameter)
            for shape, parameters in parameters_by_shape.items():
                updates = orthogonalize_matrices(torch.stack(self._apply_nesterov_momentum(parameters)))
                updates *= group["lr"] * (ADAM_UPDATE_RMS * shape[1] ** 0.5)
                if weight_decay := group["weight_decay"]:
                    torch._foreach_mul_(parameters, 1 - group["lr"] * weight_decay)
                torch._foreach_sub_(list(map(_view_as_matrix, parameters)), updates.unbind())

    def _apply_nesterov_momentum(self, parameters: list[Any]) -> list[Tensor]:
        """Update the momentum buffers, and return the Nesterov directions as matrices."""
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        momentum_buffers = [self.state[parameter]["momentum"] for parameter in parameters]
        gradients = [parameter.grad for parameter in parameters]
        torch._foreach_lerp_(momentum_buffers, gradients, 1 - MOMENTUM)
        torch._foreach_lerp_(gradients, momentum_buffers, MOMENTUM)
        return [_view_as_matrix(gradient) for gradient in gradients]
