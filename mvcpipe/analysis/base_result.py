"""The data of an analysis. The summary, the report and the writers read it, and `Study` calls them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mvcpipe.analysis.associations import Association
from mvcpipe.analysis.diagnostics import Diagnostics
from mvcpipe.analysis.markers import ViewMarkers
from mvcpipe.analysis.survival import Survival
from mvcpipe.data.dataset import Dataset


@dataclass(eq=False, repr=False)
class AnalysisResult:
    """The base class of `Study`, which documents the public attributes."""

    data: Dataset
    model: Any
    levels: dict[int, np.ndarray]
    confidence: np.ndarray
    map: np.ndarray
    view_markers: list[ViewMarkers]
    association_tests: list[Association]
    survival: Survival | None
    diagnostics: Diagnostics
    settings: dict[str, Any]
    input_paths: list[str]

    @property
    def clusters(self) -> np.ndarray:
        return self.model.labels_

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.clusters, minlength=self.model.k)
