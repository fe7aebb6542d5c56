"""The interface of a refiner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mvcpipe.consensus.classifiers import RidgeSolver
from mvcpipe.consensus.codes import Codes
from mvcpipe.consensus.ensemble import Ensemble
from mvcpipe.data.modality import Modality


@dataclass
class Refiner:
    """Proposes an alternative to the consensus, which replaces it if it passes the refiner's own test."""

    codes: Codes
    """Of the coreset."""
    ensemble: Ensemble
    k: int
    seed: int
    modalities: Sequence[Modality]
    """Of the selected views."""
    solvers: Sequence[RidgeSolver] = ()
    """The selected views' solvers, if `uses_classifiers`."""
    coreset_labels: np.ndarray | None = None
    """The refined consensus, if `uses_classifiers`."""

    uses_classifiers: ClassVar[bool] = False
    """If True, it refines the labels of the whole training set; otherwise, and earlier, the coreset's."""

    def get_max_steps(self, labels: np.ndarray) -> int:
        """Return 0 if the refiner does not apply."""
        raise NotImplementedError

    def propose_labels(self, labels: np.ndarray) -> np.ndarray | None:
        raise NotImplementedError

    def is_improvement(self, candidate: np.ndarray, labels: np.ndarray) -> bool:
        raise NotImplementedError

    def refine_labels(self, labels: np.ndarray) -> np.ndarray:
        for _ in range(self.get_max_steps(labels)):
            candidate = self.propose_labels(labels)
            if candidate is None or not self.is_improvement(candidate, labels):
                break
            labels = candidate
        return labels
