"""The estimators' base classes: input validation, seeding, result validation, saving and loading.

Hyperparameters are dataclass fields. Fitted attributes end in `_` and hold plain values (see `data.archive`)
or serializable components, so an estimator needs no code of its own to be saved.
"""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mvcpipe import __version__
from mvcpipe.data import archive
from mvcpipe.data.arrays import flatten_features, to_dense
from mvcpipe.data.dataset import Dataset
from mvcpipe.data.schema import ViewSchema, build_layout, infer_schemas, parse_layout
from mvcpipe.data.views import Views
from mvcpipe.errors import InputError, RefusedError, TrainingError
from mvcpipe.files import StrPath
from mvcpipe.io.convert import convert_to_dataset, convert_to_views
from mvcpipe.methods.bounds import Allowed, validate_hyperparameters
from mvcpipe.methods.migration import upgrade_layout
from mvcpipe.methods.serialization import deserialize_attributes, serialize_attributes


@dataclass(eq=False, repr=False)
class Method(ClusterMixin, BaseEstimator):
    """A clusterer over a list of views.

    `_fit` sets `labels_` and `embedding_`. It may set `view_labels_` (views × samples: each view's own
    assignment) and `history_` (a dict of arrays with one entry per iteration).

    Parameters
    ----------
    n_clusters : int or None
        None selects it, if the class sets `chooses_k`.
    random_state : int, RandomState or None
        The seed. None draws a random one.

    Attributes
    ----------
    labels_ : ndarray
        Each sample's cluster, from 0.
    embedding_ : ndarray
        One row per sample.
    layout_ : list of dict
        Each view's name, kind, shape and columns. `read_like` takes it.
    n_clusters_, seed_ : int
        Those that the fit used.
    """

    n_clusters: int | None = 8
    _: KW_ONLY
    random_state: int | np.random.RandomState | None = 0

    chooses_k: ClassVar[bool] = False
    """Whether `n_clusters` may be None. `_fit` then sets `n_clusters_`."""
    min_views: ClassVar[int] = 1
    max_views: ClassVar[int] = 64
    max_samples: ClassVar[int] = 20_000_000
    """Data beyond this, or outside `min_views` and `max_views`, is refused."""
    allowed: ClassVar[Allowed] = {}
    """Each hyperparameter's interval or allowed values. A subclass adds to its bases' tables."""
    uses_gpu: ClassVar[bool] = False
    """Whether the workflow gives its jobs a GPU."""
    corrects_batches: ClassVar[bool] = False
    """Whether `_fit` removes the effect of `views.batches`. If not, a batch is refused."""
    state_version: ClassVar[int] = 1
    """Saved with the model. If parameters or fitted attributes change, increment it and add `_migrate`."""

    def _fit(self, views: Views, seed: int) -> None:
        raise NotImplementedError

    def fit(self, views: Any, y: Any = None, *, batch: Any = None) -> Self:
        """Cluster the samples.

        Parameters
        ----------
        views : list of arrays, sparse matrices or data frames; Dataset; AnnData or MuData
            One row per sample. A data frame's labels, batches, IDs and text are not features.
        y : ignored
        batch : str or array, optional
            Each sample's batch, or the column that holds it. Its effect is removed.
        """
        self._clear_fitted_attributes()
        try:
            data = convert_to_dataset(views, batch)
            for note in () if isinstance(views, Dataset) else data.notes:
                warnings.warn(note, stacklevel=2)
            validated = self._validate_input(data)
            self.seed_ = self._draw_seed()
            self._fit(validated, self.seed_)
            self._check_result()
        except BaseException:
            self._clear_fitted_attributes()
            raise
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def view_schemas(self) -> list[ViewSchema]:
        """The entries of `layout_`, as typed objects."""
        return parse_layout(self.layout_)

    @property
    def n_features_in_(self) -> int:
        """The number of features in all views together."""
        return sum(math.prod(schema.shape) for schema in self.view_schemas)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if every view has them."""
        if not all(schema.columns for schema in self.view_schemas):
            raise AttributeError("A view has no feature names.")
        return np.array([name for schema in self.view_schemas for name in schema.columns or ()], object)

    @property
    def k(self) -> int:
        """The number of clusters: as given, or as chosen while fitting."""
        return int(self.n_clusters_)

    def save(self, path: StrPath) -> None:
        """Write the fitted model as an HDF5 file of plain values."""
        check_is_fitted(self, "labels_")
        parameters = self._get_saved_parameters()
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = self.seed_
        content = {
            "method": type(self).__name__,
            "mvcpipe": __version__,
            "state_version": self.state_version,
            "settings": parameters,
            "fitted": serialize_attributes(type(self), self._get_fitted_attributes()),
        }
        archive.save(path, "model", content)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open a model of this class that `save` wrote, in this version or an earlier one."""
        stored = archive.load(path, "model")
        if stored["method"] != cls.__name__:
            raise InputError(f"{path} holds a {stored['method']}, not a {cls.__name__}.")
        version, parameters, fitted = stored.get("state_version", 1), stored["settings"], stored["fitted"]
        if version > cls.state_version:
            raise InputError(f"{path} holds a later {cls.__name__}. Upgrade mvcpipe to open it.")
        fitted["layout_"] = upgrade_layout(fitted["layout_"])
        if version < cls.state_version:
            parameters, fitted = cls._migrate(version, parameters, fitted)
        try:
            attributes = deserialize_attributes(cls, fitted)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        model = cls(**parameters)
        model.__dict__.update({name: value for name, value in attributes.items() if name.endswith("_")})
        return model

    @classmethod
    def _migrate(
        cls, version: int, parameters: dict[str, Any], fitted: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Upgrade the stored parameters and fitted attributes of an earlier `state_version`."""
        return parameters, fitted

    def _get_saved_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _get_fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _clear_fitted_attributes(self) -> None:
        for name in self._get_fitted_attributes():
            delattr(self, name)

    def _draw_seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if not isinstance(self.random_state, Integral) or not 0 <= self.random_state < 2**32:
            raise InputError(
                f"The seed must be a whole number from 0 to 2^32 - 1, not {self.random_state!r}."
            )
        return int(self.random_state)

    def _validate_input(self, data: Any) -> Views:
        name = type(self).__name__
        validate_hyperparameters(self)
        data = convert_to_dataset(data)
        if data.batch and not self.corrects_batches:
            raise RefusedError(f"{name} cannot remove batch effects. Use the method consensus, or no batch.")
        self.layout_ = build_layout(infer_schemas(data))
        views = convert_to_views(data, self.view_schemas)
        if not (is_observed := views.present.any(0)).all():
            raise InputError(f"{self.view_schemas[is_observed.argmin()].name} has no values.")
        if not self.min_views <= (view_count := len(views.arrays)) <= self.max_views:
            bound = (
                f"at least {self.min_views}" if view_count < self.min_views else f"at most {self.max_views}"
            )
            raise RefusedError(f"{name} takes {bound} views, not {view_count}.")
        if views.n > self.max_samples:
            raise RefusedError(f"{name} takes at most {self.max_samples:,} samples, not {views.n:,}.")
        if views.n == 1:
            raise InputError("Cannot make clusters from 1 sample.")
        k = self.n_clusters
        if k is None and self.chooses_k:
            k = 2
        if not isinstance(k, Integral) or k < 2:
            raise InputError(f"The number of clusters must be a whole number of at least 2, not {k}.")
        if k > views.n:
            raise InputError(f"Cannot make {k} clusters from {views.n} samples.")
        if (distinct_count := _count_distinct_rows(views, int(k))) < k:
            raise InputError(f"Cannot make {k} clusters: the data has only {distinct_count} distinct rows.")
        self.n_clusters_: int = int(k)
        return views

    def _check_result(self) -> None:
        name = type(self).__name__
        self.labels_: np.ndarray = np.asarray(self.labels_, np.int64)
        self.embedding_: np.ndarray = np.asarray(self.embedding_, np.float32)
        if not np.isfinite(self.embedding_).all():
            raise TrainingError(f"{name} diverged: its embedding is not finite.")
        self.empty_clusters_ = self.k - len(np.unique(self.labels_))
        if self.empty_clusters_:
            warnings.warn(f"{name} left {self.empty_clusters_} of {self.k} clusters empty.", stacklevel=3)


@dataclass(eq=False, repr=False)
class Assigner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Method):
    """A method that also assigns new samples. In `views`, None stands for a view that they lack."""

    def _transform(self, views: Views) -> np.ndarray:
        raise NotImplementedError

    def _predict(self, views: Views) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def transform(self, views: Any) -> np.ndarray:
        """New samples in the space of `embedding_`."""
        return self._transform(self._validate_new_samples(views)).astype(np.float32, copy=False)

    def fit_transform(self, views: Any, y: Any = None, **options: Any) -> np.ndarray:
        """Fit, and return `embedding_`."""
        return self.fit(views, **options).embedding_

    def predict(self, views: Any) -> np.ndarray:
        """Each new sample's cluster. `views` is like that of `fit`, in the same order."""
        return self._predict(self._validate_new_samples(views)).astype(np.int64, copy=False)

    def _validate_new_samples(self, data: Any) -> Views:
        check_is_fitted(self, "labels_")
        schema, *other_schemas = self.view_schemas
        if isinstance(data, np.ndarray) and not other_schemas and data.ndim == 2 == len(schema.shape) + 1:
            width, name = data.shape[1], type(self).__name__
            if width != self.n_features_in_:  # in scikit-learn's words
                expected = f"{self.n_features_in_} features as input, for {schema.name}"
                raise InputError(f"X has {width} features, but {name} is expecting {expected}.")
        return convert_to_views(data, self.view_schemas)

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])


@dataclass(eq=False, repr=False)
class SoftAssigner(Assigner):
    """A method that gives each sample a probability for each cluster."""

    def _predict_proba(self, views: Views) -> np.ndarray:
        raise NotImplementedError

    def _predict(self, views: Views) -> np.ndarray:
        return self._predict_proba(views).argmax(1)

    def predict_proba(self, views: Any) -> np.ndarray:
        """Samples × clusters; each row adds up to 1."""
        return self._predict_proba(self._validate_new_samples(views))


def _count_distinct_rows(views: Views, limit: int) -> int:
    """Stop counting once `limit` is reached."""
    row_hashes: set[int] = set()
    for start in range(0, views.n, 64):
        arrays = views.take(slice(start, start + 64)).arrays
        block = np.hstack([to_dense(flatten_features(x)) for x in arrays]) + 0.0  # -0.0 becomes 0.0
        row_hashes.update(hash(row.tobytes()) for row in block)
        if len(row_hashes) >= limit:
            break
    return len(row_hashes)
