"""The encoder for images. It imports PyTorch only when it runs."""

from typing import Self

import numpy as np

from mvcpipe.data.arrays import View
from mvcpipe.preprocessing.encoders.base import Encoder


class PatchFeatureEncoder(Encoder):
    """The responses to typical patches (see `patches`), centred, in rows of norm 1."""

    state = ("filters", "feature_mean")
    linear = True

    def fit(self, x: View, rng: np.random.Generator) -> Self:
        from mvcpipe.preprocessing.encoders import patches

        self.filters = patches.fit_filters(x, rng)
        subsample = x[rng.permutation(x.shape[0])[:500]]
        self.feature_mean = patches.extract_features(subsample, self.filters).mean(0)
        return self

    def transform(self, x: View) -> View:
        from mvcpipe.preprocessing.encoders import patches

        features = patches.extract_features(x, self.filters)
        features -= self.feature_mean  # in place, as these are the largest arrays of a fit
        features /= np.sqrt(np.einsum("ij,ij->i", features, features) + 1e-20)[:, None]
        return features
