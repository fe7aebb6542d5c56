"""COMIC+SC: Peng, Huang, Lv, Zhu and Zhou, "COMIC: Multi-view Clustering Without Parameter Selection",
ICML 2019, on the embeddings of denoising autoencoders, followed by spectral clustering.
"""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor, nn

from mvcpipe.data.views import Views
from mvcpipe.methods.bounds import Allowed, AtLeast
from mvcpipe.numerics.kmeans import fit_kmeans, normalize_rows
from mvcpipe.numerics.spectral import build_knn_graph, compute_graph_spectrum
from mvcpipe.papers.autoencoding import encode_views
from mvcpipe.papers.dec import DensePretraining
from mvcpipe.papers.numerics.connection_graph import ConnectionGraph


@dataclass(eq=False, repr=False)
class COMIC(DensePretraining):
    """COMIC on autoencoder embeddings, followed by spectral clustering.

    `embedding_` holds the concatenated autoencoder embeddings, in which `predict` takes the label of the
    nearest training sample. `representation_` is the learned Z, concatenated over the views. `components_`
    is COMIC's own partition, which ignores `n_clusters`.

    Parameters
    ----------
    n_neighbours
        The number of neighbours, in the views' graphs and in the spectral clustering.
    agreement
        The paper's γ: the penalty on differences between the views' connection strengths.
    max_rounds, tolerance
        Optimisation stops after `max_rounds` iterations, or once the loss changes by less than `tolerance`.
    spare_vectors
        The number of eigenvectors beyond `n_clusters`, as one elongated cluster can occupy two.
    """

    _: KW_ONLY
    pretrain_network: str = "dense-glorot"
    pretrain_steps: int | None = 1000
    pretrain_batch_size: int = 64
    pretrain_optimiser: str = "adam"
    pretrain_rate: float = 1e-3
    n_neighbours: int = 10
    agreement: float = 1.0
    max_rounds: int = 100
    tolerance: float = 1e-6
    spare_vectors: int = 1

    max_samples: ClassVar[int] = 100_000
    allowed: ClassVar[Allowed] = {
        "n_neighbours": AtLeast(1),
        "agreement": AtLeast(0.0),
        "max_rounds": AtLeast(1),
        "tolerance": AtLeast(0.0),
        "spare_vectors": AtLeast(0),
    }

    def _fine_tune(self, networks: nn.ModuleList, data: list[Tensor], views: Views, seed: int) -> None:
        embeddings = [z.cpu().numpy() for z in encode_views(networks, data)]
        graph = ConnectionGraph([normalize_rows(z.astype(np.float64)) for z in embeddings], self.n_neighbours)
        losses = [np.inf]
        for iterate in graph.generate_iterates(self.agreement, np.random.default_rng(seed)):
            losses.append(iterate.loss)
            if abs(losses[-1] - losses[-2]) < self.tolerance or len(losses) > self.max_rounds:
                break
        self.embedding_ = np.hstack(embeddings)
        self.representation_ = np.hstack(iterate.representations).astype(np.float32)
        self.components_ = graph.find_components(iterate.representations)
        self.history_ = {"loss": np.array(losses[1:])}

        knn_graph = build_knn_graph(self.representation_, self.n_neighbours)
        eigenvectors = compute_graph_spectrum(knn_graph, min(self.k + self.spare_vectors, views.n), seed)[1]
        self.labels_ = fit_kmeans(normalize_rows(eigenvectors), self.k, seed)[0]

    def _predict(self, views: Views) -> np.ndarray:
        return self.labels_[pairwise_distances_argmin(self._transform(views), self.embedding_)]
