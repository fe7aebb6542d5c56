"""Min-max and standard scaling of views, for the methods that have no preprocessing of their own."""

import numpy as np

from mvcpipe.data.arrays import View, flatten_features, to_dense
from mvcpipe.data.views import Views
from mvcpipe.errors import RefusedError

MAX_DENSE_VALUES = 2**30
"""4 GiB in float32."""

Scaling = list[dict[str, np.ndarray]]
"""Each view's `shift` and `scale`."""


def fit_min_max_scaling(views: Views) -> Scaling:
    """Map each column to [0, 1]. All pixels of an image view share one range, which preserves contrast."""
    _check_dense_size(views)
    scaling = []
    for x in views.arrays:
        bounds = (to_dense(x.min(0)), to_dense(x.max(0))) if x.ndim == 2 else (x.min(), x.max())
        minimum, maximum = (np.asarray(bound, np.float64) for bound in bounds)
        scaling.append({"shift": minimum, "scale": _invert_positive(maximum - minimum)})
    return scaling


def fit_standard_scaling(views: Views) -> Scaling:
    """Standardise each column, and scale each view to total variance 1. An image's pixels share one scale."""
    _check_dense_size(views)
    scaling = []
    blocks = [slice(start, start + 4096) for start in range(0, views.n, 4096)]
    for view in views.arrays:
        x, shape = flatten_features(view), view.shape[1:]
        first_row = to_dense(x[:1]).astype(np.float64)[0]  # as an offset, it gives constants an exact mean
        mean = first_row + sum((to_dense(x[rows]) - first_row).sum(0) for rows in blocks) / views.n
        variance = sum(((to_dense(x[rows]) - mean) ** 2).sum(0) for rows in blocks) / views.n
        if view.ndim == 2:
            total_variance = variance * np.count_nonzero(variance)
        else:
            total_variance = np.full_like(mean, np.sum(variance))
        scale = _invert_positive(np.asarray(np.sqrt(total_variance)))
        scaling.append({"shift": mean.reshape(shape), "scale": scale.reshape(shape)})
    return scaling


def scale_views(views: Views, scaling: Scaling) -> list[np.ndarray]:
    """Return dense float32 copies of `views`, with `scaling` applied."""
    _check_dense_size(views)
    return [_scale_view(x, **parameters) for x, parameters in zip(views.arrays, scaling, strict=True)]


def concatenate_scaled_views(views: Views, scaling: Scaling) -> np.ndarray:
    matrices = [flatten_features(x) for x in scale_views(views, scaling)]
    return matrices[0] if len(matrices) == 1 else np.hstack(matrices)


def _scale_view(x: View, shift: np.ndarray, scale: np.ndarray) -> np.ndarray:
    result = np.empty(x.shape, np.float32)
    for start in range(0, len(result), 1024):
        result[start : start + 1024] = (to_dense(x[start : start + 1024]) - shift) * scale
    return result


def _invert_positive(values: np.ndarray) -> np.ndarray:
    """Return 1 / `values` where they are positive, and 0 elsewhere."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _check_dense_size(views: Views) -> None:
    value_count = sum(int(np.prod(x.shape)) for x in views.arrays)
    if value_count > MAX_DENSE_VALUES:
        raise RefusedError(
            f"This method needs dense data: at most {MAX_DENSE_VALUES:,} values, not {value_count:,}."
        )
