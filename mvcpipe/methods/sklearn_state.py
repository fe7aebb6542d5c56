"""Converts a fitted scikit-learn estimator to and from plain values, as unpickling could run code.

The only callables that a file can name are NumPy's ufuncs and dtypes, and estimator classes that belong to
scikit-learn or are imported already.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator

from mvcpipe.errors import InputError

_SEQUENCE_TYPES = {"list": list, "tuple": tuple}


def encode_state(value: Any) -> list[Any]:
    """Return `[type tag, *contents]`, in which the contents are plain values."""
    match value:
        case np.ndarray() if value.dtype.kind in "OU":
            return ["objects", list(value.shape), encode_state(value.ravel().tolist())]
        case np.number() | np.bool():
            return ["scalar", np.asarray(value)]
        case None | int() | float() | str() | np.ndarray():
            return ["plain", value]
        case list() | tuple() if type(value).__name__ in _SEQUENCE_TYPES:
            return [type(value).__name__, *map(encode_state, value)]
        case dict():
            return ["dict", *map(encode_state, value.items())]
        case slice():
            return ["slice", value.start, value.stop, value.step]
        case np.random.RandomState():
            return ["plain", None]  # only `fit` draws from it
        case np.ufunc(__name__=name) if vars(np).get(name) is value:
            return ["ufunc", name]
        case BaseEstimator():
            return ["estimator", type(value).__module__, type(value).__name__, encode_state(vars(value))]
    if sparse.issparse(value):
        return ["plain", sparse.csr_array(value)]
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return ["dtype", np.dtype(value).str]
    raise InputError(
        f"Cannot save a transformer that holds a {type(value).__name__}, as a model file holds no code. "
        "Subclass mvcpipe.Encoder, and list the attributes to save in `state`."
    )


def decode_state(encoded: list[Any]) -> Any:
    """The inverse of `encode_state`."""
    match encoded:
        case ["plain", value]:
            return value
        case ["scalar", array]:
            return array[()]
        case ["objects", shape, items]:
            return np.fromiter(decode_state(items), object).reshape(shape)
        case ["list" | "tuple" as tag, *items]:
            return _SEQUENCE_TYPES[tag](map(decode_state, items))
        case ["dict", *items]:
            return dict(map(decode_state, items))
        case ["slice", *bounds]:
            return slice(*bounds)
        case ["dtype", code]:
            return np.dtype(code)
        case ["ufunc", name] if isinstance(vars(np).get(name), np.ufunc):
            return vars(np)[name]
        case ["estimator", module_name, class_name, attributes]:
            estimator = object.__new__(_find_estimator_class(module_name, class_name))
            vars(estimator).update(decode_state(attributes))
            return estimator
    raise InputError(f"The model holds an invalid transformer state: {encoded[:2]}.")


def _find_estimator_class(module_name: str, class_name: str) -> type[BaseEstimator]:
    match module_name.split("."):
        case ["sklearn", subpackage, *_] if subpackage in sklearn._submodules:
            import_module(f"sklearn.{subpackage}")
    cls = getattr(sys.modules.get(module_name), "__dict__", {}).get(class_name)
    if not (isinstance(cls, type) and issubclass(cls, BaseEstimator)):
        raise InputError(f"The model needs the estimator {module_name}.{class_name}. Import it, then load.")
    return cls
