"""Selects the encoder of each view."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mvcpipe.data import modality
from mvcpipe.data.arrays import View
from mvcpipe.data.modality import MODALITIES, Modality
from mvcpipe.data.modality_inference import MAX_SPARSE_DENSITY, MIN_WIDE_FEATURE_COUNT
from mvcpipe.data.schema import ViewSchema
from mvcpipe.errors import InputError
from mvcpipe.preprocessing.encoders.base import BatchAwareEncoder, ContextEncoder, Encoder
from mvcpipe.preprocessing.encoders.counts import ClrEncoder, LogNormalizeEncoder, LsiEncoder, TfidfEncoder
from mvcpipe.preprocessing.encoders.graph import GraphEncoder
from mvcpipe.preprocessing.encoders.images import PatchFeatureEncoder
from mvcpipe.preprocessing.encoders.numeric import NumericEncoder
from mvcpipe.preprocessing.encoders.transformer import TransformerEncoder

ENCODERS: dict[Modality, type[Encoder]] = {
    modality.MEASUREMENTS: NumericEncoder,
    modality.WORDS: TfidfEncoder,
    modality.RNA: LogNormalizeEncoder,
    modality.PROTEIN: ClrEncoder,
    modality.ATAC: LsiEncoder,
    modality.IMAGES: PatchFeatureEncoder,
}
CONTEXT_ENCODERS: dict[Modality, type[ContextEncoder]] = {modality.GRAPH: GraphEncoder}


def create_default_encoder(view_modality: Modality, x: View, batches: np.ndarray | None) -> Encoder:
    """A modality without an entry in `ENCODERS`, such as binary, gets tf-idf if `x` is wide and sparse."""
    if cls := ENCODERS.get(view_modality):
        return cls(batches) if issubclass(cls, BatchAwareEncoder) else cls()
    is_wide = x.shape[1] >= MIN_WIDE_FEATURE_COUNT
    is_sparse = is_wide and (x != 0).sum() < MAX_SPARSE_DENSITY * np.prod(x.shape)
    return TfidfEncoder() if is_sparse else NumericEncoder()


def create_context_encoder(view_modality: Modality, context: np.ndarray | None, n_clusters: int) -> Encoder:
    return CONTEXT_ENCODERS[view_modality](context, n_clusters)


def copy_user_encoders(encoders: Mapping[str, Any], schemas: Sequence[ViewSchema]) -> list[Encoder | None]:
    """Return per view a copy of the entry of `encoders` for its name, else for its kind, else None."""
    view_names = [schema.name for schema in schemas]
    adapted = {}
    for key, encoder in encoders.items():
        if key not in (*view_names, *MODALITIES):
            raise InputError(f"encoders: {key!r} is neither a view ({', '.join(view_names)}) nor a kind.")
        if isinstance(encoder, type) or not (hasattr(encoder, "fit") and hasattr(encoder, "transform")):
            raise InputError(
                f"encoders: {key!r} needs an instance of mvcpipe.Encoder or a scikit-learn transformer, "
                f"not {encoder!r}."
            )
        adapted[key] = encoder if isinstance(encoder, Encoder) else TransformerEncoder(encoder)
    return [copy.deepcopy(adapted.get(schema.name, adapted.get(schema.kind))) for schema in schemas]
