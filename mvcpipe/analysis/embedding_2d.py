"""The 2-D embedding. A subsample of landmarks is embedded, and the other samples are interpolated."""

from importlib.util import find_spec

import numpy as np

from mvcpipe.analysis.subsampling import group_rows_by_cluster, subsample_rows
from mvcpipe.analysis.tsne import MAX_LINEAR_SAMPLES, compute_tsne
from mvcpipe.errors import InputError, format_missing_extra

DISPLAY_NAMES = {"tsne": "t-SNE", "umap": "UMAP"}
LANDMARK_COUNTS = {"tsne": 1500, "umap": 30_000}  # about one second, and about 30 seconds
MIN_LANDMARKS_PER_CLUSTER = 3
NEIGHBOUR_COUNT = 4
DISTANCES_PER_BLOCK = 2**18


def check_embedding_method(method_name: str) -> None:
    if method_name not in DISPLAY_NAMES:
        raise InputError(f"map must be {' or '.join(DISPLAY_NAMES)}, not {method_name!r}.")
    if method_name == "umap" and not find_spec("umap"):
        raise InputError(format_missing_extra("--map umap requires umap-learn", "umap"))


def select_landmarks(labels: np.ndarray, method_name: str) -> np.ndarray:
    return subsample_rows(labels, LANDMARK_COUNTS[method_name], MIN_LANDMARKS_PER_CLUSTER)


def compute_embedding_2d(embedding: np.ndarray, labels: np.ndarray, method_name: str) -> np.ndarray:
    landmark_rows = select_landmarks(labels, method_name)
    use_umap = method_name == "umap" and len(landmark_rows) > MAX_LINEAR_SAMPLES
    points = np.full((len(labels), 2), np.nan, np.float32)
    points[landmark_rows] = (_compute_umap if use_umap else compute_tsne)(embedding[landmark_rows])
    for cluster_rows in group_rows_by_cluster(labels):
        is_query = np.isnan(points[cluster_rows, 0])
        if not is_query.any():
            continue
        reference_rows, query_rows = cluster_rows[~is_query], cluster_rows[is_query]
        centroid = embedding[reference_rows].mean(0)  # centring limits float32 cancellation in distances
        landmarks, landmark_points = embedding[reference_rows] - centroid, points[reference_rows]
        block_size = 1 + DISTANCES_PER_BLOCK // len(reference_rows)
        for block_rows in np.split(query_rows, range(block_size, len(query_rows), block_size)):
            queries = embedding[block_rows] - centroid
            points[block_rows] = _interpolate_points(queries, landmarks, landmark_points)
    return points


def _compute_umap(x: np.ndarray) -> np.ndarray:
    from umap import UMAP

    scanpy_defaults = {"n_neighbors": min(15, len(x) - 1), "min_dist": 0.5, "compatibility_layout": True}
    return UMAP(random_state=0, n_jobs=1, **scanpy_defaults).fit_transform(x)


def _interpolate_points(x: np.ndarray, landmarks: np.ndarray, landmark_points: np.ndarray) -> np.ndarray:
    """Return the mean of the nearest landmarks' points, weighted by inverse squared distance."""
    neighbour_indices, squared_distances = _find_nearest_landmarks(x, landmarks)
    neighbour_points = landmark_points[neighbour_indices]
    # Down-weight neighbours that are far from the nearest one in 2-D, or the mean would fall between them.
    bandwidth = 0.02 * np.ptp(landmark_points, axis=0).max() ** 2 + 1e-30
    scaled_offsets = ((neighbour_points - neighbour_points[0]) ** 2).sum(2) / bandwidth
    weights = np.exp(-scaled_offsets) / squared_distances
    return np.einsum("ai,aij->ij", weights / weights.sum(0), neighbour_points)


def _find_nearest_landmarks(x: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return indices and positive squared distances, both as neighbours × rows of `x`."""
    # A row's own norm does not affect its order of landmarks, so it is added only to the selected entries.
    partial_distances, squared_norms = x @ (-2 * landmarks.T), np.einsum("ij,ij->i", x, x)
    partial_distances += (landmarks * landmarks).sum(1)
    rows, indices, squared_distances = np.arange(len(x)), [], []
    for _ in range(min(NEIGHBOUR_COUNT, len(landmarks))):  # for so few neighbours, faster than argpartition
        nearest = partial_distances.argmin(1)
        indices.append(nearest)
        squared_distances.append(np.maximum(partial_distances[rows, nearest] + squared_norms, 0))
        partial_distances[rows, nearest] = np.inf
    return np.array(indices), np.array(squared_distances, np.float64) + 1e-30
