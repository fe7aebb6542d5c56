"""Thumbnails of each cluster's representative images."""

import base64
import io
import math

import numpy as np

IMAGES_PER_CLUSTER, THUMBNAIL_SIZE = 6, 64


def build_thumbnails(
    images: np.ndarray, embedding: np.ndarray, labels: np.ndarray, clusters: list[int]
) -> dict[int, list[str]]:
    """Return, per cluster, the PNG data URIs of the images nearest to its centroid in `embedding`."""
    min_value, max_value, uris_by_cluster = float(images.min()), float(images.max()), {}
    for cluster in clusters:
        if len(rows := np.flatnonzero(labels == cluster)):
            distances = np.linalg.norm(embedding[rows] - embedding[rows].mean(0), axis=1)
            nearest_rows = rows[np.argsort(distances, kind="stable")[:IMAGES_PER_CLUSTER]]
            uris_by_cluster[cluster] = [
                _encode_png(images[row], min_value, max_value) for row in nearest_rows
            ]
    return uris_by_cluster


def _encode_png(image: np.ndarray, min_value: float, max_value: float) -> str:
    from matplotlib.image import imsave

    stride = math.ceil(max(image.shape[1:]) / THUMBNAIL_SIZE)
    thumbnail = image[:, ::stride, ::stride].astype(np.float64)
    channels = np.clip((thumbnail - min_value) / (max_value - min_value or 1), 0, 1)
    rgb = channels[:3] if len(channels) in (3, 4) else channels.mean(0, keepdims=True).repeat(3, 0)
    imsave(buffer := io.BytesIO(), np.moveaxis(rgb, 0, 2), format="png", metadata={"Software": ""})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
