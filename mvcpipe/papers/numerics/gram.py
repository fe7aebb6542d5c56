"""Gram matrices in float64."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def accumulate_gram_matrix(row_blocks: Iterable[np.ndarray]) -> Any:
    """Return XᵀX for the X that `row_blocks` stack to. Only one block at a time is converted to float64."""
    float64_blocks = (block.astype(np.float64) for block in row_blocks)
    return sum(block.T @ block for block in float64_blocks)
