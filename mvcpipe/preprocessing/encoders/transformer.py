"""Adapts a scikit-learn transformer to the `Encoder` interface."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from mvcpipe.data.arrays import View, flatten_features
from mvcpipe.methods.sklearn_state import decode_state, encode_state
from mvcpipe.preprocessing.encoders.base import Encoder


class TransformerEncoder(Encoder):
    """Fits a clone of `transformer`. Images reach it as flat rows."""

    state = ("transformer_state",)

    def __init__(self, transformer: Any) -> None:
        self.transformer = clone(transformer, safe=False)

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        parameters = self.transformer.get_params() if hasattr(self.transformer, "get_params") else {}
        for name, value in parameters.items():
            if name.endswith("random_state") and value is None:
                self.transformer.set_params(**{name: int(rng.integers(2**31))})
        self.transformer.fit(flatten_features(x).copy())  # with `copy=False`, it would modify its input
        return self

    def transform(self, x: View) -> View:
        return self.transformer.transform(flatten_features(x).copy())

    @property
    def transformer_state(self) -> list[Any]:
        return encode_state(self.transformer)

    @transformer_state.setter
    def transformer_state(self, encoded: list[Any]) -> None:
        self.transformer = decode_state(encoded)
