"""The one training loop: device, precision, batching, progress, checkpoints and early stopping."""

import logging
import math
import sys
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mvcpipe.errors import InputError, TrainingError
from mvcpipe.training import devices, muon
from mvcpipe.training.checkpoint import Checkpoint
from mvcpipe.training.runtime import get_runtime

logger = logging.getLogger(__name__)

Record = dict[str, Any]

ONE_CYCLE_WARM_UP = 0.15
"""The fraction of the steps before the peak of a one-cycle schedule."""


class Task(nn.Module):
    """The model and the loss that `train` optimises.

    All state that changes during training must be a parameter or a buffer, and be updated in place:
    checkpoints and CUDA graphs capture nothing else.
    """

    graphable: ClassVar[bool] = True
    """Whether a step can run as a CUDA graph. False if `loss` copies values to the host, or has dynamic
    shapes."""

    def loss(self, batch: list[Tensor], rows: Tensor) -> Tensor:
        """Return the loss of `batch`, or a vector of terms that sum to it. `rows` are the sample indices."""
        raise NotImplementedError

    def after_step(self, batch: list[Tensor], rows: Tensor) -> None:
        """Called after each optimiser step, for updates that use no gradient."""

    def expect(self, rows: Tensor) -> None:
        """Called before `refresh`, with the sample indices of the next `Schedule.turn` batches."""

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        """Update the targets, and return entries for the history.

        Called before the first step, every `Schedule.turn` steps, and after the last step. `turn` counts the
        previous calls. A non-empty string under the key 'stop' ends training, and is recorded as the reason.
        """
        return {}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the optimiser's parameter groups. A group's 'speed' multiplies the learning rate."""
        return [{"params": [parameter for parameter in self.parameters() if parameter.requires_grad]}]


@dataclass(frozen=True)
class Schedule:
    """The number of steps, the optimiser and the learning rate schedule of one call of `train`."""

    steps: int
    batch_size: int
    rate: float = 1e-3
    """The peak learning rate."""
    turn: int = 100
    """The update interval: the number of steps between two calls of `Task.refresh`."""
    weight_decay: float = 0.0
    momentum: float | None = None
    """The momentum of SGD. None selects Adam."""
    muon: bool = False
    """Whether Muon replaces Adam for the weight matrices that it suits."""
    one_cycle: bool = False
    warm_up: float = 0.0
    """The fraction of the steps over which the learning rate rises linearly from zero."""
    cool_down: float = 0.0
    """The fraction of the steps over which the learning rate decays linearly to zero."""
    shuffle: bool = True

    def compute_learning_rate(self, step: int) -> float:
        progress = (step + 0.5) / self.steps
        if self.one_cycle:
            angle = math.pi * max(progress - ONE_CYCLE_WARM_UP, 0) / (1 - ONE_CYCLE_WARM_UP)
            return self.rate * min(progress / ONE_CYCLE_WARM_UP, 0.5 + 0.5 * math.cos(angle))
        warm_up_factor = progress / self.warm_up if self.warm_up else 1
        decay_factor = (1 - progress) / self.cool_down if self.cool_down else 1
        return self.rate * min(warm_up_factor, 1, decay_factor)


def count_steps(epochs: float, sample_count: int, batch_size: int) -> int:
    return math.ceil(epochs * math.ceil(sample_count / max(batch_size, 1)))


class BatchSampler:
    """The sample indices of each step. All batches have one size: an epoch's last batch wraps around."""

    def __init__(self, sample_count: int, schedule: Schedule) -> None:
        self.sample_count, self.shuffle = sample_count, schedule.shuffle
        self.batch_size = min(schedule.batch_size, sample_count)
        self.steps_per_epoch = math.ceil(sample_count / self.batch_size)
        self.seed = int(torch.randint(2**31, ()))

    def get_indices(self, first_step: int, step_count: int) -> Tensor:
        """Return a `step_count` × `batch_size` tensor on the device."""
        first_epoch, offset = divmod(first_step, self.steps_per_epoch)
        end_epoch = math.ceil((first_step + step_count) / self.steps_per_epoch)
        indices = np.vstack([self._get_epoch_indices(epoch) for epoch in range(first_epoch, end_epoch)])
        return torch.as_tensor(indices[offset : offset + step_count], device=devices.get_device())

    def _get_epoch_indices(self, epoch: int) -> np.ndarray:
        if self.shuffle:
            order = np.random.default_rng([self.seed, epoch]).permutation(self.sample_count)
        else:
            order = np.arange(self.sample_count)
        return np.resize(order, (self.steps_per_epoch, self.batch_size))


def train(task: Task, data: list[Tensor], schedule: Schedule, name: str) -> Record:
    """Train `task` on `data`. Call it inside `devices.use_seed` for a reproducible result.

    `name` labels the progress bar and the log messages. The returned history has one array for each key
    that `Task.refresh` returns, 'step', 'loss', and the reason that training ended under 'stopped'.
    """
    if min(schedule.steps, schedule.batch_size, schedule.turn) < 1 or not schedule.rate > 0:
        raise InputError(f"{name}: steps, batch_size, turn and rate must be positive, got {schedule}.")
    trainer = _Trainer(task, data, schedule, name)
    trainer.run_schedule()
    logger.info("%s: stopped after %d batches: %s", name, trainer.step, trainer.stop_reason)
    return trainer.build_history()


class _Trainer:
    """The mutable state of one call of `train`."""

    def __init__(self, task: Task, data: list[Tensor], schedule: Schedule, name: str) -> None:
        devices.move_to_device(task)
        devices.raise_mmap_threshold()
        self.task, self.data, self.schedule, self.name = task, data, schedule, name
        self.device, self.sampler = devices.get_device(), BatchSampler(len(data[0]), schedule)
        self.optimizers = _build_optimizers(task, schedule, self.device)
        self.groups = [group for optimizer in self.optimizers for group in optimizer.param_groups]
        self.checkpoint = Checkpoint(task, self.optimizers, repr(schedule))
        # A CUDA graph reads and writes fixed addresses, so these two tensors are updated in place.
        self.batch_indices = torch.zeros(self.sampler.batch_size, dtype=torch.long, device=self.device)
        self.loss_sums: Tensor  # created by the first step, which determines the number of terms
        self.step, self.stop_reason = 0, ""
        self.records: list[Record] = []

    def run_schedule(self) -> None:
        schedule = self.schedule
        if not self._resume_from_checkpoint():
            self._refresh_task()
        self.task.train()
        use_graph = self.device.type == "cuda" and self.task.graphable
        run_step = devices.wrap_in_cuda_graph(self._run_step) if use_graph else self._run_step
        interval_indices = None
        with _create_progress_bar(self.name, schedule.steps, self.step) as progress_bar:
            while not self.stop_reason:
                offset = self.step % schedule.turn
                if interval_indices is None or offset == 0:
                    interval_indices = self.sampler.get_indices(self.step - offset, schedule.turn)
                self.batch_indices.copy_(interval_indices[offset])
                for group in self.groups:
                    group["lr"].fill_(schedule.compute_learning_rate(self.step) * group.get("speed", 1))
                run_step()
                self.step += 1
                progress_bar.update()
                if self.step % schedule.turn == 0 or self.step == schedule.steps:
                    self._refresh_task()
                    progress_bar.set_postfix(loss=float(self.records[-1]["loss"].sum()), refresh=False)
                if self.checkpoint.is_due(is_finished=bool(self.stop_reason)):
                    self._save_checkpoint()
        self.task.eval()

    def build_history(self) -> Record:
        self.records[0]["loss"] = np.full_like(self.records[-1]["loss"], np.nan)
        history = {key: np.array([record[key] for record in self.records]) for key in self.records[0]}
        return history | {"stopped": self.stop_reason}

    def _run_step(self) -> None:
        batch = [x.index_select(0, self.batch_indices) for x in self.data]
        for group in self.groups:
            for parameter in group["params"]:
                parameter.grad = None
        with devices.use_mixed_precision():
            loss_terms = torch.atleast_1d(self.task.loss(batch, self.batch_indices)).float()
        loss_terms.sum().backward()
        for optimizer in self.optimizers:
            optimizer.step()
        with torch.no_grad(), devices.use_mixed_precision():
            self.task.after_step(batch, self.batch_indices)
            if self.step:
                self.loss_sums += loss_terms
            else:
                self.loss_sums = loss_terms.detach().clone()

    def _refresh_task(self) -> None:
        """Call the task's hooks and append a record. A request to stop before the first step is ignored."""
        self.task.eval()
        with torch.no_grad():
            self.task.expect(self.sampler.get_indices(self.step, self.schedule.turn))
            record = self.task.refresh(self.data, len(self.records))
        stop_reason = record.pop("stop", "")
        if self.step:
            record["loss"] = self._pop_mean_loss()
            is_last_step = self.step == self.schedule.steps
            self.stop_reason = stop_reason or ("the schedule ended" if is_last_step else "")
        self.records.append(record | {"step": self.step})
        self.task.train()

    def _pop_mean_loss(self) -> np.ndarray:
        """Return the mean of each loss term since the last record, and reset the sums."""
        mean_loss = self.loss_sums.cpu().numpy() / (self.step - self.records[-1]["step"])
        self.loss_sums.zero_()
        if not np.isfinite(mean_loss).all():
            raise TrainingError(
                f"{self.name} diverged: the loss is not finite by batch {self.step}. "
                f"Lower the learning rate (rate={self.schedule.rate:g})."
            )
        return mean_loss

    def _resume_from_checkpoint(self) -> bool:
        """Return whether a checkpoint was loaded."""
        if not (state := self.checkpoint.load()):
            return False
        self.step, self.records, self.stop_reason = state["step"], state["records"], state["stopped"]
        (self.loss_sums,) = devices.to_tensors(state["sums"])
        logger.info("%s: resumed at batch %d", self.name, self.step)
        return True

    def _save_checkpoint(self) -> None:
        loss_sums = [self.loss_sums.cpu().numpy()]
        self.checkpoint.save(
            {"step": self.step, "records": self.records, "sums": loss_sums, "stopped": self.stop_reason}
        )


def _build_optimizers(task: Task, schedule: Schedule, device: torch.device) -> list[torch.optim.Optimizer]:
    groups, weight_decay = task.parameter_groups(), schedule.weight_decay
    muon_groups: list[muon.ParameterGroup] = []
    if schedule.muon:
        muon_groups, groups = muon.split_parameter_groups(groups, schedule.batch_size)
    for group in groups + muon_groups:
        group["lr"] = torch.tensor(schedule.rate, device=device)  # a CUDA graph would freeze a float
    if schedule.momentum is not None:
        return [torch.optim.SGD(groups, momentum=schedule.momentum, weight_decay=weight_decay, fused=True)]
    adam = torch.optim.AdamW(
        groups, eps=1e-7, weight_decay=weight_decay, fused=True, capturable=device.type == "cuda"
    )
    return [adam, muon.Muon(muon_groups, weight_decay)] if muon_groups else [adam]


def _create_progress_bar(name: str, total_steps: int, initial_step: int) -> tqdm:
    return tqdm(
        desc=name,
        total=total_steps,
        initial=initial_step,
        unit="batch",
        mininterval=0.2 if sys.stderr.isatty() else 20,  # seconds; a log file keeps every update
        maxinterval=60,
        disable=not get_runtime().progress,
    )
