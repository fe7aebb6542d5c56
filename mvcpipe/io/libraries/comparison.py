"""Decides whether two tables are libraries of one view, or two views of the same samples.

Tables that have the same names on one axis are libraries if those names are features.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import product

import numpy as np

from mvcpipe.data.arrays import to_dense
from mvcpipe.io.id_matching import compute_overlap
from mvcpipe.io.inference import names, orientation
from mvcpipe.io.inference.draft import TableDraft

MAX_CHANCE_OVERLAP = 0.1
"""Two libraries of 20,000 cells share 3% of their barcodes, as these come from a list of 737,280."""
MIN_OVERLAP = 0.5
"""Above this fraction of shared names, two axes are mostly the same."""
_MIN_SIZE_RATIO = 0.25  # gene lists vary by a factor of two; a shorter list is another assay's panel
_NEAR_EQUALITY_OVERLAP = 0.8  # with fewer shared names, only equal means show that two panels are one assay
_MIN_CONCORDANCE = 0.8  # feature means reach 0.9 across libraries; sample means differ in scale across views
_MIN_CONCORDANCE_LENGTH = 4  # fewer means agree by chance
_MAX_COMPARED_NAMES = 500  # enough to estimate the concordance to within a few percent
_PUNCTUATION_TO_DOT = str.maketrans(" _-/:", ".....")
_BARCODE_PATTERN = re.compile(r"[ACGT]{12,}-\d+")
_NUMBERED_SAMPLE_PATTERN = re.compile(r"(?i)(p|s|pt|rep)[ _.-]?\d+")


class Relation(Enum):
    VIEWS = auto()
    LIBRARIES = auto()
    SAME_AXES = auto()
    """Both the features and the IDs agree, as for plates and for repeated measures."""
    UNKNOWN_AXIS = auto()
    """One axis agrees, and it may be the features or the samples."""
    FEATURE_SUBSET = auto()
    """The IDs differ, and one table has a small part of the other's features."""
    GENERIC_FEATURES = auto()
    """The IDs differ, and only the width and generic headings agree."""


@dataclass(eq=False)
class Axis:
    """The rows or the columns of a table, as its candidate features."""

    view: TableDraft
    is_rows: bool

    @cached_property
    def names(self) -> list[str]:
        return (self.view.row_names if self.is_rows else self.view.column_names) or []

    @cached_property
    def other_names(self) -> list[str]:
        return (self.view.column_names if self.is_rows else self.view.row_names) or []

    @cached_property
    def name_set(self) -> set[str]:
        """Only the first feature type counts, as each library has its own ATAC peaks."""
        if not self.is_rows and (types := self.view.table.feature_types):
            return {name for name, entry in zip(self.names, types, strict=False) if entry == types[0]}
        return set(self.names)

    @cached_property
    def is_generic(self) -> bool:
        """True if the names identify nothing: they enumerate the axis, or are mostly one placeholder."""
        return 2 * len(set(self.names)) <= len(self.names) or names.are_generic_names(self.names)

    @cached_property
    def other_name_set(self) -> set[str]:
        return set(self.other_names)

    @property
    def other_length(self) -> int:
        return self.view.shape[1 if self.is_rows else 0]

    def get_opposite(self) -> Axis:
        return Axis(self.view, not self.is_rows)

    @cached_property
    def keys(self) -> set[str]:
        """`name_set`, ignoring case and punctuation."""
        return set("\n".join(self.name_set).casefold().translate(_PUNCTUATION_TO_DOT).splitlines())

    def count_shared_names(self, other: Axis) -> int:
        return len(self.keys & other.keys)

    def has_nested_names(self, other: Axis) -> bool:
        """True if most names of the shorter axis are in the longer one."""
        return self.count_shared_names(other) > MIN_OVERLAP * min(len(self.keys), len(other.keys))

    def has_same_names(self, other: Axis) -> bool:
        min_size, max_size = sorted([len(self.keys), len(other.keys)])
        return self.count_shared_names(other) > max(MIN_OVERLAP * min_size, _MIN_SIZE_RATIO * max_size)

    def may_share_samples(self, other: Axis) -> bool:
        """True if more IDs are equal than by chance; or, without IDs, if the sample counts are."""
        if not (self.other_names and other.other_names):
            return self.other_length == other.other_length
        min_size = min(len(self.other_name_set), len(other.other_name_set))
        return len(self.other_name_set & other.other_name_set) > MAX_CHANCE_OVERLAP * min_size


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    left_axis: Axis
    """With `right_axis`, the axes whose names agree. They are the features of libraries."""
    right_axis: Axis


class Comparator:
    """Holds the evidence that is common to all pairs of tables."""

    def __init__(
        self,
        explicit_transpositions: orientation.Transpositions,
        known_ids: Sequence[list[str]],
        fitted_features: Sequence[list[str]] | None,
    ) -> None:
        """`known_ids` are the IDs of the metadata tables, and `fitted_features` those of a model's views."""
        self.explicit_transpositions = explicit_transpositions
        self.known_ids = [ids for ids in known_ids if not names.are_generic_names(ids)]
        self.fitted_features = fitted_features
        self._axes: dict[TableDraft, list[Axis]] = {}

    def list_axes(self, view: TableDraft) -> list[Axis]:
        """Return the axes that may be the features, the columns first."""
        if view not in self._axes:
            transpose = self.explicit_transpositions.get(view)
            self._axes[view] = [
                Axis(view, is_rows) for is_rows in (False, True) if transpose in (None, is_rows)
            ]
        return self._axes[view]

    def compare_views(self, left: TableDraft, right: TableDraft) -> Comparison:
        if all(view.is_matrix and not is_graph(view) for view in (left, right)):
            for left_axis, right_axis in product(self.list_axes(left), self.list_axes(right)):
                if left_axis.has_nested_names(right_axis):
                    relation = self._compare_axes(left_axis, right_axis)
                    if relation is not Relation.VIEWS:
                        return Comparison(relation, left_axis, right_axis)
        return Comparison(Relation.VIEWS, Axis(left, is_rows=False), Axis(right, is_rows=False))

    def _compare_axes(self, left: Axis, right: Axis) -> Relation:
        """Most names of the shorter of `left` and `right` are in both."""
        has_ids = bool(left.other_names and right.other_names)
        is_generic = left.is_generic or right.is_generic
        if is_generic and (left.is_rows or not has_ids or left.names != right.names):
            return Relation.VIEWS
        if has_ids and left.may_share_samples(right):
            return Relation.VIEWS if is_generic else self._compare_same_axes(left, right)
        are_features = self._infer_are_features(left, right)
        if are_features is False:
            return Relation.VIEWS
        may_share_samples = _have_reformatted_ids(left, right) if has_ids else left.may_share_samples(right)
        if is_generic:
            return Relation.VIEWS if may_share_samples else Relation.GENERIC_FEATURES
        if may_share_samples:
            return self._compare_same_axes(left, right)
        if not are_features:
            return Relation.UNKNOWN_AXIS
        if left.has_same_names(right):
            return Relation.LIBRARIES
        return Relation.FEATURE_SUBSET if has_ids else Relation.VIEWS

    def _compare_same_axes(self, left: Axis, right: Axis) -> Relation:
        """The samples may be the same too. Two assays with some feature names in common are still views."""
        axes, opposite_axes = (left, right), (left.get_opposite(), right.get_opposite())
        for features, ids in ((axes, opposite_axes), (opposite_axes, axes)):
            if self._are_same_features(*features, have_same_ids=_are_nearly_equal(*ids)):
                return Relation.SAME_AXES
        return Relation.VIEWS

    def _are_same_features(self, left: Axis, right: Axis, have_same_ids: bool) -> bool:
        has_generic_headings = names.are_generic_names(left.view.column_names or [])
        if has_generic_headings or left.is_generic or not left.has_same_names(right):
            return False
        if (transpose := self.explicit_transpositions.get(left.view)) is not None:
            may_be_features = are_features = transpose == left.is_rows
        else:
            may_be_features = _score_feature_axis(left) >= 0
            has_telling_names = names.are_feature_names(left.names) or names.are_sample_names(
                left.other_names
            )
            are_features = has_telling_names or not (left.is_rows or right.is_rows)
        if _are_nearly_equal(left, right) and (have_same_ids or (may_be_features and are_features)):
            return True
        return may_be_features and _are_means_concordant(left, right)

    def _infer_are_features(self, left: Axis, right: Axis) -> bool | None:
        """Decide whether the shared axis is the features. Return None if both readings are plausible."""
        if self.fitted_features is not None and not left.is_generic:
            return any(
                compute_overlap(left.names, features) > MIN_OVERLAP for features in self.fitted_features
            )
        if any(axis.view in self.explicit_transpositions for axis in (left, right)):
            return True
        if name_score := _score_feature_axis(left) + _score_feature_axis(right):
            return name_score > 0
        for ids in self.known_ids:
            if not left.is_generic and compute_overlap(left.names, ids) > MIN_OVERLAP:
                return False
            if left.other_names and compute_overlap(left.other_names, ids) > MIN_OVERLAP:
                return True
        if _are_numbered_samples(left.names) != _are_numbered_samples(left.other_names):
            return _are_numbered_samples(left.other_names)

        resemble_ids = left.is_generic or names.are_plausible_ids(left.names)
        if left.is_rows or right.is_rows:  # rows are the samples, unless both names and values disagree
            has_id_columns = names.are_plausible_ids(left.other_names)
            return (
                None if has_id_columns and not resemble_ids and _are_means_concordant(left, right) else False
            )
        is_tall = all(axis.other_length > len(axis.names) for axis in (left, right))
        vote_count = (not resemble_ids) + is_tall + _are_means_concordant(left, right)
        return None if vote_count == 1 else vote_count > 1


def is_graph(view: TableDraft) -> bool:
    row_names, column_names = view.row_names or [], view.column_names or []
    is_square = len(row_names) == len(column_names) > 0
    return view.columns_are_samples or (is_square and set(row_names) == set(column_names))


def _have_reformatted_ids(left: Axis, right: Axis) -> bool:
    """True if the IDs match as a join would match them, such as 'P-1' and 'P.1'. Barcodes match exactly."""
    if all(_BARCODE_PATTERN.fullmatch(axis.other_names[0]) for axis in (left, right)):
        return False
    return compute_overlap(left.other_names, right.other_names) > MAX_CHANCE_OVERLAP


def _are_nearly_equal(left: Axis, right: Axis) -> bool:
    max_size = max(len(left.keys), len(right.keys))
    return left.count_shared_names(right) > _NEAR_EQUALITY_OVERLAP * max_size


def _score_feature_axis(axis: Axis) -> int:
    """Positive if the names in the table suggest that `axis` is the features."""
    score = orientation.score_orientation(axis.view)
    score += names.are_axes_swapped(axis.view.row_names, axis.view.column_names) and not score
    return score if axis.is_rows else -score


def _are_numbered_samples(axis_names: list[str]) -> bool:
    return bool(axis_names) and all(map(_NUMBERED_SAMPLE_PATTERN.fullmatch, axis_names))


def _are_means_concordant(left: Axis, right: Axis) -> bool:
    """True if each shared name has about the same mean in both tables, by Lin's concordance coefficient."""
    shared_names = sorted(left.name_set & right.name_set)
    if len(shared_names) < _MIN_CONCORDANCE_LENGTH:
        return False
    shared_names = shared_names[:: 1 + len(shared_names) // _MAX_COMPARED_NAMES]
    means = np.array([_compute_means(axis, shared_names) for axis in (left, right)])
    means = np.arcsinh(means[:, np.isfinite(means).all(0)])  # so that the largest means do not decide alone
    if means.shape[1] < _MIN_CONCORDANCE_LENGTH:
        return False
    covariance = np.cov(means, bias=True)
    squared_shift = np.diff(means.mean(1))[0] ** 2
    return bool(2 * covariance[0, 1] > _MIN_CONCORDANCE * (covariance.trace() + squared_shift))


def _compute_means(axis: Axis, selected_names: list[str]) -> np.ndarray:
    index_by_name = {name: index for index, name in enumerate(axis.names)}
    indices = [index_by_name[name] for name in selected_names]
    if axis.is_rows:
        x = to_dense(axis.view.select_values()[indices]).T
    else:
        x = to_dense(axis.view.select_values(indices))
    return np.ma.masked_invalid(x).mean(0, dtype=np.float64).filled(np.nan)
