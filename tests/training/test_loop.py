import math
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mvcpipe import DEMVC, InputError, TrainingError, runtime
from mvcpipe.training import devices
from mvcpipe.training.checkpoint import Checkpoint
from mvcpipe.training.loop import Schedule, Task, train


class RegressionTask(Task):
    def __init__(self, stop_reason="", loss_scale=1.0):
        super().__init__()
        self.layer, self.stop_reason, self.loss_scale = torch.nn.Linear(3, 1), stop_reason, loss_scale
        self.recorded_batches = []

    def loss(self, batch, rows):
        self.recorded_batches.append(rows.tolist())
        noisy_input = batch[0] + 0.1 * torch.randn_like(batch[0])
        return self.loss_scale * (self.layer(noisy_input) - 1).square().mean()

    def refresh(self, data, turn):
        return {"stop": self.stop_reason}


def train_regression(sample_count=10, step_count=12, batch_size=4, **task_options):
    with runtime(device="cpu"), devices.use_seed(0):
        task, schedule = RegressionTask(**task_options), Schedule(step_count, batch_size, turn=5)
        return task, train(task, [torch.randn(sample_count, 3)], schedule, "test")


@given(sample_count=st.integers(1, 300), batch_size=st.integers(1, 256))
def test_epoch_covers_every_sample_in_equal_batches(sample_count, batch_size):
    task, _ = train_regression(sample_count, math.ceil(sample_count / batch_size), batch_size)
    assert {index for indices in task.recorded_batches for index in indices} == set(range(sample_count))
    assert {len(indices) for indices in task.recorded_batches} == {min(sample_count, batch_size)}


def test_train_ignores_stop_before_the_first_step():
    _, history = train_regression(stop_reason="done")
    assert (list(history["step"]), history["stopped"]) == ([0, 5], "done")


def test_train_raises_on_non_finite_loss():
    with pytest.raises(TrainingError, match="diverged"):
        train_regression(loss_scale=float("nan"))


def test_train_rejects_zero_steps():
    with pytest.raises(InputError, match="must be positive"):
        train_regression(step_count=0)


def run_until_interrupt(monkeypatch, save_count, run_fit):
    """Call `run_fit`, and interrupt it after it has saved `save_count` checkpoints."""
    original_save, call_counter = Checkpoint.save, count(1)

    def save_and_interrupt(self, loop_state):
        original_save(self, loop_state)
        if next(call_counter) == save_count:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_interrupt)
        run_fit()


@pytest.mark.parametrize("save_count", [2, 4, 7])
def test_resumed_fit_equals_uninterrupted_fit(tmp_path, monkeypatch, caplog, save_count):
    views = list(np.random.default_rng(0).random((2, 40, 8, 8)))
    model = DEMVC(3, pretrain_steps=4, steps=6, turn=2, restarts=1, stop_at=None)

    def fit_model(**runtime_options):
        with runtime(device="cpu", checkpoint_seconds=0, **runtime_options):
            return dict(vars(model.fit(views)))

    expected = fit_model()
    run_until_interrupt(monkeypatch, save_count, lambda: fit_model(checkpoints=tmp_path))
    with caplog.at_level("INFO"):
        np.testing.assert_equal(fit_model(checkpoints=tmp_path), expected)
    assert "resumed" in caplog.text


@pytest.mark.parametrize("defect", ["stale", "corrupt"])
def test_stale_or_corrupt_checkpoint_is_ignored(tmp_path, monkeypatch, defect):
    with runtime(checkpoints=tmp_path, checkpoint_seconds=0, stamp="old"):
        run_until_interrupt(monkeypatch, 3, train_regression)
    if defect == "corrupt":
        (tmp_path / "phase0.h5").write_bytes(b"not HDF5")
    with runtime(checkpoints=tmp_path, stamp="new" if defect == "stale" else "old"):
        assert len(train_regression()[0].recorded_batches) == 12


def test_bf16_loss_approximates_fp32_loss():
    views = list(np.random.default_rng(0).random((2, 16, 8, 8)))
    model, losses = DEMVC(2, pretrain_steps=3, steps=3, restarts=1), []
    for precision in ("fp32", "bf16"):
        with runtime(precision=precision):
            losses.append(model.fit(views).history_["loss"][-1].sum())
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.1)


def test_bf16_loss_is_accumulated_in_fp32():
    class ConstantLossTask(RegressionTask):
        def loss(self, batch, rows):
            return 0 * self.layer(batch[0]).sum() + 1

    with runtime(device="cpu", precision="bf16"):
        history = train(ConstantLossTask(), [torch.ones(4, 3)], Schedule(300, 4, turn=300), "test")
    assert history["loss"][-1] == 1  # a bf16 sum of ones saturates at 256


def test_learning_rate_warms_up_plateaus_and_decays():
    schedule = Schedule(10, 1, rate=2, warm_up=0.2, cool_down=0.4)
    learning_rates = [schedule.compute_learning_rate(step) for step in range(10)]
    np.testing.assert_allclose(learning_rates, [0.5, 1.5, 2, 2, 2, 2, 1.75, 1.25, 0.75, 0.25])
