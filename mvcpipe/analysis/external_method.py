"""Adapts a user's class that only has `fit` and `labels_` to the interface that an analysis needs."""

import inspect
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from mvcpipe.data.views import Views
from mvcpipe.errors import InputError, MvcpipeError
from mvcpipe.methods.base import Method
from mvcpipe.rivals.codes import fit_pca_embeddings


@dataclass(eq=False, repr=False)
class ExternalMethod(Method):
    """Fits `estimator_class(n_clusters=..., random_state=..., **settings)` as the workflow does.

    If the class sets no `embedding_`, the views' principal components are the embedding.
    """

    _: KW_ONLY
    estimator_class: Any = None
    settings: dict[str, Any] | None = None

    chooses_k: ClassVar[bool] = True

    def check_signature(self) -> None:
        try:
            inspect.signature(self.estimator_class).bind(**self._get_arguments(0))
        except TypeError as error:
            raise InputError(
                f"Cannot construct {self.estimator_class.__name__} with n_clusters, random_state and the "
                f"values of --set: {error}."
            ) from None

    def _get_arguments(self, seed: int) -> dict[str, Any]:
        return {"n_clusters": self.n_clusters, "random_state": seed, **(self.settings or {})}

    def _validate_input(self, data: Any) -> Views:
        name = self.estimator_class.__name__
        if data.batch:
            raise InputError(f"{name} cannot remove batch effects. Use the method consensus, or no batch.")
        self._raw_views = data.views  # the class handles missing values itself
        return super()._validate_input(data)

    def _fit(self, views: Views, seed: int) -> None:
        name = self.estimator_class.__name__
        try:
            estimator = self.estimator_class(**self._get_arguments(seed))
            estimator.fit(self._raw_views)
        except (TypeError, ValueError) as error:
            if self.n_clusters is not None or isinstance(error, MvcpipeError):
                raise
            raise InputError(f"{name} failed with n_clusters=None. Specify it with -k. ({error})") from error
        finally:
            del self._raw_views
        if (shape := np.asarray(getattr(estimator, "labels_", None)).shape) != (views.n,):
            raise InputError(f"{name}.labels_ has shape {shape}; expected ({views.n},).")

        classes, class_indices = np.unique(estimator.labels_, return_inverse=True)
        self.n_clusters_ = max(self.n_clusters or 0, len(classes))
        are_cluster_indices = np.isin(classes, range(self.n_clusters_)).all()
        self.labels_ = estimator.labels_ if are_cluster_indices else class_indices
        embedding = getattr(estimator, "embedding_", None)
        self.embedding_ = np.hstack(fit_pca_embeddings(views, 0)[0]) if embedding is None else embedding
        for attribute in ("confidence_", "view_labels_"):
            if (value := getattr(estimator, attribute, None)) is not None:
                setattr(self, attribute, np.asarray(value))

    def _get_saved_parameters(self) -> dict[str, Any]:
        class_path = f"{self.estimator_class.__module__}.{self.estimator_class.__qualname__}"
        return self.get_params(deep=False) | {"estimator_class": class_path}
