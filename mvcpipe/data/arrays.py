"""The array types of a view, and operations that work on all of them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mvcpipe.errors import InputError

type View = np.ndarray | sparse.csr_array
"""Samples × features (dense or CSR), or images with the samples first.

A sample that lacks the view has a row of NaN; in a sparse view, one stored NaN and nothing else.
"""

MAX_CHANNELS = 4


class _NonNumericError(InputError, TypeError):
    """scikit-learn's estimator checks expect a TypeError for non-numeric values."""


def convert_to_view(x: Any, name: str) -> View:
    """Return `x` as an array or CSR matrix of real numbers. It is copied only if it is neither."""
    try:
        x = sparse.csr_array(x) if sparse.issparse(x) else np.asarray(x)
        if x.dtype.kind not in "biuf":
            if x.dtype.kind == "c":
                raise TypeError("Complex data not supported")
            x = np.where(np.equal(x.astype(str), "<NA>"), np.nan, x.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        error_type = _NonNumericError if isinstance(error, TypeError) else InputError
        raise error_type(f"{name} must hold only real numbers: {error}.") from None
    if x.ndim == 2 and not x.shape[1]:
        raise InputError(f"{name} has 0 feature(s) (shape={x.shape}) while a minimum of 1 is required.")
    if not 2 <= x.ndim <= 4 or 0 in x.shape:
        raise InputError(
            f"{name} has shape {x.shape}. Reshape your data to samples × features, or a stack of images."
        )
    return x


def to_dense(x: View) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()


def get_stored_values(x: View) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.data


def flatten_features(x: View) -> View:
    return x if x.ndim == 2 else x.reshape(x.shape[0], math.prod(x.shape[1:]))


def move_channels_first(images: np.ndarray) -> np.ndarray:
    """Return `images` as samples × channels × height × width."""
    if images.ndim == 3:
        return images[:, None]
    return np.moveaxis(images, 3, 1) if is_channels_last(images.shape[1:]) else images


def is_channels_last(image_shape: Sequence[int]) -> bool:
    """True if the last axis is shorter than the first, or equal to it and at most `MAX_CHANNELS`."""
    if len(image_shape) != 3:
        return False
    first_size, _, last_size = image_shape
    return last_size < first_size or last_size == first_size <= MAX_CHANNELS


def take_columns_or_zeros(x: View, column_indices: np.ndarray) -> View:
    """Return `x[:, column_indices]`, with a column of zeros for each index of -1."""
    selected = x[:, column_indices]
    is_absent = column_indices < 0
    if isinstance(selected, np.ndarray):
        selected[:, is_absent] = 0
    elif is_absent.any():
        selected.data[is_absent[selected.indices] & ~np.isnan(selected.data)] = 0
        selected.eliminate_zeros()
    return selected
