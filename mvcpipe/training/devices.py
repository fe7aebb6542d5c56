"""Device selection, floating-point precision, RNG state and CUDA graphs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from mvcpipe.errors import InputError
from mvcpipe.training.runtime import get_runtime

GRAPH_WARM_UP_STEPS = 3
"""Eager steps before a CUDA graph is captured. They allocate the optimiser state and the workspaces."""


def get_device() -> torch.device:
    availability_checks = {
        "cuda": torch.cuda.is_available,
        "mps": torch.mps.is_available,
        "cpu": lambda: True,
    }
    device_name = get_runtime().device
    if device_name == "auto":
        return torch.device(
            next(name for name, is_available in availability_checks.items() if is_available())
        )
    device = torch.device(device_name)
    is_available = availability_checks[device.type]
    if not is_available() or (device.index or 0) >= torch.get_device_module(device).device_count():
        raise InputError(f"device={device_name!r} is not available: PyTorch finds no such GPU.")
    return device


def is_bf16_enabled() -> bool:
    """`precision="auto"` requires hardware support, as emulated bf16 is several times slower than fp32."""
    if (precision := get_runtime().precision) != "auto":
        return precision == "bf16"
    if (device_type := get_device().type) == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def use_mixed_precision() -> AbstractContextManager[object]:
    return torch.autocast(get_device().type, torch.bfloat16, enabled=is_bf16_enabled(), cache_enabled=False)


def use_full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Disable autocast on the device of `x`, for loss terms that need more precision than bf16 has."""
    return torch.autocast(x.device.type, enabled=False)


def to_float64(x: Tensor) -> Tensor:
    """Apple's MPS has no fp64, so an MPS tensor also moves to the CPU."""
    return (x.cpu() if x.is_mps else x).double()


@contextmanager
def use_deterministic_math() -> Iterator[None]:
    """Make cuDNN deterministic, and prevent the rounding of fp32 to TF32 or bf16."""
    backends = torch.backends
    operators = backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul  # type: ignore[attr-defined]
    flags: list[tuple[object, str, object]] = [(operator, "fp32_precision", "ieee") for operator in operators]
    flags += [(backends.cudnn, "deterministic", True), (backends.cudnn, "benchmark", False)]
    previous_flags = [(backend, name, getattr(backend, name)) for backend, name, _ in flags]
    try:
        for flag in flags:
            setattr(*flag)
        yield
    finally:
        for flag in previous_flags:
            setattr(*flag)


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Make a block reproducible, and restore the caller's RNG states on exit."""
    previous_states = [(generator, generator.get_state()) for generator in get_generators()]
    try:
        for generator in get_generators():
            generator.manual_seed(seed)
        with use_deterministic_math():
            yield
    finally:
        for generator, state in previous_states:
            generator.set_state(state)


def get_generators() -> list[torch.Generator]:
    """Return the default generator of the CPU, followed by that of the GPU in use, if any."""
    if (device := get_device()).type == "cpu":
        return [torch.default_generator]
    if device.type == "mps":
        return [torch.default_generator, torch.mps._get_default_mps_generator()]
    device_index = torch.cuda.current_device() if device.index is None else device.index
    torch.cuda.init()
    return [torch.default_generator, torch.cuda.default_generators[device_index]]


def to_tensors(arrays: Sequence[np.ndarray]) -> list[Tensor]:
    return [torch.as_tensor(x if x.flags.writeable else x.copy(), device=get_device()) for x in arrays]


def move_to_device(module: nn.Module) -> None:
    module.to(get_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def raise_mmap_threshold() -> None:
    """Allocate and free almost 32 MiB without touching it, which raises glibc's dynamic mmap threshold.

    glibc then reuses freed activations. Otherwise each step page-faults on memory that the last one unmapped.
    """
    np.empty(2**25 - 2**16, np.uint8)


def to_channels_last(x: Tensor) -> Tensor:
    # A one-channel tensor is contiguous in both layouts; only `copy` gives it channels-last strides, which
    # select the fast convolution.
    return x.to(memory_format=torch.channels_last, copy=True)  # type: ignore[call-overload]


def wrap_in_cuda_graph(run_step: Callable[[], None]) -> Callable[[], None]:
    """Return a function that calls `run_step` eagerly `GRAPH_WARM_UP_STEPS` times, then as a CUDA graph."""
    graph, side_stream, call_count = torch.cuda.CUDAGraph(), torch.cuda.Stream(get_device()), 0

    def run_graph_step() -> None:
        nonlocal call_count
        call_count += 1
        with torch.cuda.device(get_device()):
            if call_count <= GRAPH_WARM_UP_STEPS:
                side_stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side_stream):
                    run_step()
                torch.cuda.current_stream().wait_stream(side_stream)
                return
            if call_count == GRAPH_WARM_UP_STEPS + 1:
                with torch.cuda.graph(graph, stream=side_stream):
                    run_step()
            graph.replay()

    return run_graph_step
