"""The modalities of views, called kinds in the public API. Code tests their traits, never their names."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from mvcpipe.data.arrays import View, convert_to_view


@dataclass(frozen=True)
class Modality:
    """What a view's values are, and how they may be treated."""

    name: str
    _: KW_ONLY
    columns_are_samples: bool = False
    """The matrix is square, and its columns are the training samples."""
    needs_context: bool = False
    """Its encoder is fitted on all samples, after the other views, and is given their embeddings."""
    supports_markers: bool = True
    """Its columns are features that can be compared between clusters."""
    supports_zero_fill: bool = True
    """Its missing values may be imputed as zeros, if the view is sparse counts."""
    is_tabular: bool = False
    """Each column is a variable of its own, so a mixture model may read a narrow view directly."""
    has_near_duplicates: bool = False
    """Small groups of almost equal samples are usual, and are no clusters of their own."""
    is_image: bool = False
    """Each sample is an array of two or three dimensions."""
    is_one_hot: bool = False
    """Its columns are the levels of categorical variables."""
    normalization: Literal["total", "total_if_counts", "clr"] | None = None
    """How marker tests remove a sample's total count."""
    featurize: Callable[[Any], Any] | None = None
    """Converts raw input to an array with one row per sample. It runs before any cast to numbers."""

    def convert(self, raw_view: Any, view_name: str) -> View:
        return convert_to_view(self.featurize(raw_view) if self.featurize else raw_view, view_name)


MEASUREMENTS = Modality("measurements", is_tabular=True)
WORDS = Modality("words", has_near_duplicates=True, normalization="total_if_counts")
RNA = Modality("rna", normalization="total")
PROTEIN = Modality("protein", normalization="clr")
ATAC = Modality("atac", normalization="total")
BINARY = Modality("binary", has_near_duplicates=True, is_tabular=True)
CATEGORICAL = Modality("categorical", is_tabular=True, is_one_hot=True, supports_zero_fill=False)
GRAPH = Modality("graph", columns_are_samples=True, needs_context=True, supports_markers=False)
IMAGES = Modality("images", is_image=True, supports_markers=False, supports_zero_fill=False)

MODALITIES = {
    modality.name: modality
    for modality in (MEASUREMENTS, WORDS, RNA, PROTEIN, ATAC, BINARY, CATEGORICAL, GRAPH, IMAGES)
}
