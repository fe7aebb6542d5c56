"""Forward passes over a whole data set, in blocks of bounded size."""

from collections.abc import Callable

import torch
from torch import Tensor

from mvcpipe.training.devices import use_deterministic_math

CPU_BLOCK_BYTES, GPU_BLOCK_BYTES = 400_000, 2**24
"""The input size of one pass. The activations are some tens of times larger: near the cache size on a CPU,
and below a gigabyte on a GPU."""
MAX_CPU_BLOCK_SIZE, MAX_GPU_BLOCK_SIZE = 1024, 8192
"""In samples. This bounds memory where the hidden layers are much wider than the input."""
MIN_VECTOR_BLOCK_SIZE = 256
"""A dense layer reads all its weights for each block; this many samples amortise that cost."""


def compute_block_size(x: Tensor) -> int:
    """Return the number of samples of `x` in one forward pass."""
    block_bytes = CPU_BLOCK_BYTES if x.is_cpu else GPU_BLOCK_BYTES
    max_size = MAX_CPU_BLOCK_SIZE if x.is_cpu else MAX_GPU_BLOCK_SIZE
    min_size = MIN_VECTOR_BLOCK_SIZE if x.ndim == 2 else 1
    return min(max(block_bytes // x[0].nbytes, min_size), max_size)


@torch.no_grad()
def evaluate_in_blocks(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Return `network(x)`.

    Outside `use_mixed_precision` it runs in fp32, so that a sample's output does not depend on its block.
    """
    with use_deterministic_math():
        return torch.cat([network(block).float() for block in x.split(compute_block_size(x))])
