"""DEC, IDEC, DCN and DCCA against ClustPy's and cca-zoo's: `python -m benchmarks.peers VIEWS_DIR`.

The time is CPU time on one thread, from arrays to labels. It excludes pretraining, which is shared.
Both libraries first run equal epochs with the same network, initial weights, loss, optimiser and batch size.
The peer's accuracy is then the target. Each library's time to it is that of its shortest fit that reaches it.
See requirements-peers.txt for the environment.
"""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from lightning.pytorch import Trainer
from sklearn.utils import _array_api
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from mvcpipe.data.store import load_labels, load_views
from mvcpipe.errors import MvcpipeError
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.numerics.kmeans import fit_kmeans
from mvcpipe.papers.autoencoding import Weights
from mvcpipe.papers.dcca import DCCA
from mvcpipe.papers.dcn import DCN
from mvcpipe.papers.dec import DEC
from mvcpipe.papers.deep.networks import DENSE_HIDDEN_SIZES
from mvcpipe.papers.idec import IDEC
from mvcpipe.training import devices
from mvcpipe.training.loop import count_steps
from mvcpipe.training.runtime import runtime

# ClustPy imports torchvision for its ResNets and augmentations. Neither is used here.
sys.modules.update(
    dict.fromkeys(["torchvision", "torchvision.models", "torchvision.models._api"], MagicMock())
)
# cca-zoo 4.0 imports this function by a name that scikit-learn has removed.
_array_api.device = _array_api.array_device

from cca_zoo import deep, linear  # noqa: E402
from clustpy import deep as clustpy  # noqa: E402
from clustpy.deep.neural_networks import FeedforwardAutoencoder  # noqa: E402

PRETRAIN_STEPS, BATCH_SIZE = 600, 64
EPOCHS, DCCA_EPOCHS = 3, 10

type FitPredict = Callable[[int], np.ndarray]
"""Trains for a number of epochs, and returns the labels."""


def measure_fit(fit_predict: FitPredict, epochs: int, classes: np.ndarray) -> tuple[float, float]:
    """Return CPU seconds and ACC."""
    start_time = time.process_time()
    with redirect_stdout(sys.stderr):
        labels = fit_predict(epochs)
    return time.process_time() - start_time, 100 * accuracy(classes, labels)


def compare_libraries(
    method_name: str, classes: np.ndarray, fit_peer: FitPredict, fit_mvcpipe: FitPredict, epochs: int
) -> None:
    peer_seconds, target_score = measure_fit(fit_peer, epochs, classes)
    mvcpipe_seconds, score = measure_fit(fit_mvcpipe, epochs, classes)
    print(
        f"{method_name}, {epochs} epochs: peer {peer_seconds:.1f} s, ACC {target_score:.2f}; "
        f"mvcpipe {mvcpipe_seconds:.1f} s, ACC {score:.2f}; {peer_seconds / mvcpipe_seconds:.2f}x"
    )
    peer_time = measure_time_to_score(target_score, fit_peer, range(1, epochs), classes) or peer_seconds
    mvcpipe_time = measure_time_to_score(target_score, fit_mvcpipe, range(1, 2 * epochs + 1), classes)
    summary = "not reached"
    if mvcpipe_time:
        summary = f"{mvcpipe_time:.1f} s against {peer_time:.1f} s, {peer_time / mvcpipe_time:.2f}x"
    print(f"{method_name} to ACC {target_score:.2f}: {summary}", flush=True)


def measure_time_to_score(
    target_score: float, fit_predict: FitPredict, epoch_counts: Iterable[int], classes: np.ndarray
) -> float | None:
    """Return the CPU seconds of the shortest fit that reaches `target_score`, or None."""
    fits = (measure_fit(fit_predict, epochs, classes) for epochs in epoch_counts)
    return next((seconds for seconds, score in fits if score >= target_score), None)


def load_scaled_views(path: Path) -> tuple[list[np.ndarray], int, np.ndarray]:
    """Return the views as vectors in [0, 1], the number of clusters and the classes."""
    (data, k), classes = load_views(path), load_labels(path)[0]
    assert k is not None and classes is not None
    views = [np.asarray(x, np.float32).reshape(len(classes), -1) for x in data.views]
    # Columns, not images, span [0, 1], so that mvcpipe's min-max scaling is the identity.
    return [(x - x.min(0)) / np.maximum(np.ptp(x, 0), 1e-12) for x in views], k, classes


def copy_weights(parameters: Iterable[nn.Parameter], weights: Weights) -> None:
    for parameter, value in zip(parameters, weights.values(), strict=True):
        parameter.data.copy_(torch.tensor(value))


def cluster_with_clustpy(estimator: Any, x: np.ndarray, weights: Weights, epochs: int) -> np.ndarray:
    network = FeedforwardAutoencoder([x.shape[1], *DENSE_HIDDEN_SIZES, 10], activation_fn=nn.ReLU)
    copy_weights(network.parameters(), weights)
    network.fitted = True
    uses_sgd = estimator.momentum is not None
    common_params = {
        "n_clusters": estimator.n_clusters,
        "batch_size": BATCH_SIZE,
        "clustering_epochs": epochs,
        "optimizer_class": torch.optim.SGD if uses_sgd else torch.optim.Adam,
        "clustering_optimizer_params": {"lr": estimator.rate}
        | ({"momentum": estimator.momentum} if uses_sgd else {}),
        "initial_clustering_params": {"n_init": estimator.restarts, "random_state": 0},
        "neural_network": network,
        "device": "cpu",
        "random_state": 0,
    }
    if isinstance(estimator, DCN):
        return clustpy.DCN(clustering_loss_weight=2 * estimator.beta, **common_params).fit(x).dcn_labels_
    if isinstance(estimator, IDEC):
        peer_model = clustpy.IDEC(
            ssl_loss_fn=F.mse_loss, clustering_loss_weight=estimator.gamma, **common_params
        )
        return peer_model.fit(x).dec_labels_
    return clustpy.DEC(**common_params).fit(x).dec_labels_


def cluster_with_mvcpipe(model: Any, views: list[np.ndarray], weights: Weights, epochs: int) -> np.ndarray:
    steps = count_steps(epochs, len(views[0]), BATCH_SIZE)
    return model.set_params(steps=steps, turn=steps).fit(views, pretrained=weights).labels_


def compare_with_clustpy(path: Path) -> None:
    views, k, classes = load_scaled_views(path)
    pretraining_params = {"pretrain_steps": PRETRAIN_STEPS, "pretrain_batch_size": BATCH_SIZE}
    weights = DEC(k, **pretraining_params).pretrain(views)  # type: ignore[arg-type]
    for method in DEC, IDEC, DCN:
        model = method(k, batch_size=BATCH_SIZE)
        fit_mvcpipe = partial(cluster_with_mvcpipe, model, views, weights)
        fit_peer = partial(cluster_with_clustpy, model, views[0], weights)
        compare_libraries(method.__name__, classes, fit_peer, fit_mvcpipe, EPOCHS)


def cluster_with_cca_zoo(estimator: DCCA, views: list[np.ndarray], epochs: int) -> np.ndarray:
    """`estimator` must be fitted: its seed then reproduces its initial weights."""
    with devices.use_seed(0):
        model = deep.DCCA(estimator.k, list(estimator._build_networks()), estimator.rate, estimator.ridge)
        loader = DataLoader(deep.MultiviewDataset(views), estimator.batch_size, shuffle=True)
        quiet_options = dict.fromkeys(
            ["enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
        )
        Trainer(max_epochs=epochs, accelerator="cpu", logger=False, **quiet_options).fit(model, loader)
    with torch.no_grad():
        embeddings = [z.numpy() for z in model.eval()([torch.as_tensor(x) for x in views])]
    variates = linear.CCA(n_components=estimator.k - 1).fit(embeddings).transform(embeddings)
    return fit_kmeans(np.mean(variates, 0), estimator.k, 0, estimator.restarts)[0]


def compare_with_cca_zoo(path: Path) -> None:
    views, k, classes = load_scaled_views(path)
    views = [x - x.mean(0) for x in views]
    model = DCCA(
        k, code=k, batch_size=256, dropout=0, rate=1e-3, weight_decay=0, one_cycle=False, squared=True
    )

    def fit_mvcpipe(epochs: int) -> np.ndarray:
        return model.set_params(epochs=epochs).fit_predict(views)

    fit_peer = partial(cluster_with_cca_zoo, model, views)
    for fit_predict in fit_mvcpipe, fit_peer:
        fit_predict(1)  # A warm-up run keeps imports out of the times.
    compare_libraries("DCCA", classes, fit_peer, fit_mvcpipe, DCCA_EPOCHS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path, help="a directory with mnist-1v.h5 and mnist-usps.h5")
    views_directory = parser.parse_args().views
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    try:
        with runtime(device="cpu"):
            compare_with_clustpy(views_directory / "mnist-1v.h5")
            compare_with_cca_zoo(views_directory / "mnist-usps.h5")
    except MvcpipeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
