"""Times a DEMVC step on two views of 256 images, against plain PyTorch: `python -m benchmarks.step`.

The two implementations are interleaved, so that both run under the same machine load. Each time is a
median. On one CPU thread it is CPU time.
"""

import time

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks import clock, plain_demvc
from mvcpipe.papers.deep.networks import build_conv_autoencoder
from mvcpipe.papers.demvc import DEMVC, CollaborativeTask
from mvcpipe.training import devices
from mvcpipe.training.loop import Record, Schedule, train
from mvcpipe.training.runtime import runtime

SAMPLE_COUNT, BATCH_SIZE, INTERVAL_COUNT = 2560, 256, 9


def read_timer() -> float:
    is_single_thread = devices.get_device().type == "cpu" and torch.get_num_threads() == 1
    return time.process_time() if is_single_thread else clock.get_wall_time()


class InterleavedTask(CollaborativeTask):
    """Runs `step_count` baseline steps in each call of `refresh`. The targets are computed only once."""

    def __init__(self, views: list[Tensor], step_count: int) -> None:
        networks = nn.ModuleList(build_conv_autoencoder((1, 28, 28)) for _ in views)
        centroids = np.random.default_rng(0).normal(size=(2, 10, 10))
        super().__init__(networks, centroids, np.ones((SAMPLE_COUNT, 2)), DEMVC())
        self.run_baseline_step = plain_demvc.build_step_function(views, devices.get_device())
        self.step_count = step_count

    def refresh(self, data: list[Tensor], turn: int) -> Record:
        if not turn:
            super().refresh(data, turn)
        start_time = read_timer()
        with torch.enable_grad():
            for _ in range(self.step_count):
                self.run_baseline_step()
        return {"baseline_start": start_time, "baseline_end": read_timer()}


def run_benchmark(optimizer_name: str) -> None:
    device = devices.get_device()
    step_count = 2 if device.type == "cpu" else 50
    with devices.use_seed(0):
        views = list(torch.rand(2, SAMPLE_COUNT, 1, 28, 28))
        schedule = Schedule(
            INTERVAL_COUNT * step_count, BATCH_SIZE, turn=step_count, muon=optimizer_name == "Muon"
        )
        history = train(InterleavedTask(views, step_count), [x.to(device) for x in views], schedule, "steps")
    start_times, end_times = history["baseline_start"], history["baseline_end"]
    step_ms = 1e3 * np.median(start_times[1:] - end_times[:-1]) / step_count
    baseline_ms = 1e3 * np.median(end_times - start_times) / step_count
    precision = "bf16" if devices.is_bf16_enabled() else "fp32"
    timings = f"{step_ms:.1f} ms; plain {baseline_ms:.1f} ms; {baseline_ms / step_ms:.2f}x"
    print(f"{precision}, {optimizer_name}: {timings}", flush=True)


if __name__ == "__main__":
    print(f"{devices.get_device()}, {torch.get_num_threads()} threads")
    if devices.is_bf16_enabled():
        run_benchmark("Adam")
        run_benchmark("Muon")
    with runtime(precision="fp32"):
        run_benchmark("Adam")
