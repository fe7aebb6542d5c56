"""Saves and resumes one phase of a fit: one call of the training loop.

Each phase has its own file, which is kept when the phase ends, so that a resumed fit skips the finished
phases.
"""

import logging
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from mvcpipe.data import archive
from mvcpipe.errors import InputError
from mvcpipe.training import devices
from mvcpipe.training.runtime import get_runtime
from mvcpipe.training.weights import export_weights, load_weights

logger = logging.getLogger(__name__)


class Checkpoint:
    def __init__(self, task: nn.Module, optimizers: list[Optimizer], schedule_key: str) -> None:
        """A checkpoint file is resumed only if its `schedule_key` and its `Runtime.stamp` both match."""
        self.task, self.optimizers, self.runtime = task, optimizers, get_runtime()
        self.cache_key = f"{self.runtime.stamp} {schedule_key}"
        directory = self.runtime.checkpoints
        self.path = directory and directory / f"phase{next(self.runtime.phase_counter)}.h5"
        self.last_save_time = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        """Restore the weights, optimiser states and RNG states, and return the loop state.

        Return None if the file is missing or corrupt, or has another cache key.
        """
        if not self.path or not self.path.exists():
            return None
        try:
            content = archive.load(self.path, "checkpoint")
        except InputError:
            logger.warning("The checkpoint %s is corrupt; restarting this phase.", self.path)
            return None
        if content["stamp"] != self.cache_key:
            logger.info("The checkpoint %s is for other parameters, data or code; restarting.", self.path)
            return None
        load_weights(self.task, content["weights"])
        for (optimizer, parameter), state in zip(self._iter_parameters(), content["optimiser"], strict=True):
            optimizer.state[parameter] = _deserialize_optimizer_state(state, parameter)
        for generator, state in zip(devices.get_generators(), content["random"], strict=False):
            generator.set_state(torch.tensor(state))
        return content["loop"]

    def is_due(self, is_finished: bool) -> bool:
        elapsed_seconds = time.monotonic() - self.last_save_time
        return bool(self.path) and (is_finished or elapsed_seconds >= self.runtime.checkpoint_seconds)

    def save(self, loop_state: dict[str, Any]) -> None:
        assert self.path
        states = [optimizer.state.get(parameter, {}) for optimizer, parameter in self._iter_parameters()]
        content = {
            "stamp": self.cache_key,
            "weights": export_weights(self.task),
            "optimiser": [{name: value.cpu().numpy() for name, value in state.items()} for state in states],
            "random": [generator.get_state().numpy() for generator in devices.get_generators()],
            "loop": loop_state,
        }
        archive.save(self.path, "checkpoint", content)
        self.last_save_time = time.monotonic()

    def _iter_parameters(self) -> Iterator[tuple[Optimizer, Tensor]]:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                yield from ((optimizer, parameter) for parameter in group["params"])


def _deserialize_optimizer_state(state: dict[str, np.ndarray], parameter: Tensor) -> dict[str, Tensor]:
    """Fused optimisers require each moment to have the memory layout of `parameter`."""
    return {
        name: torch.tensor(value, device=parameter.device)
        if name == "step"
        else torch.empty_like(parameter).copy_(torch.tensor(value))
        for name, value in state.items()
    }
