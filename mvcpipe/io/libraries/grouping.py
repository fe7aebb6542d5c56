"""Assigns the tables to libraries and views, from a sample sheet or by comparing them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from mvcpipe.errors import InputError
from mvcpipe.io.inference import orientation
from mvcpipe.io.inference.draft import TableDraft, list_views
from mvcpipe.io.libraries.comparison import (
    MAX_CHANCE_OVERLAP,
    MIN_OVERLAP,
    Axis,
    Comparator,
    Comparison,
    Relation,
    is_graph,
)
from mvcpipe.io.messages import ORIENTATION_HINT, join_names
from mvcpipe.io.sample_sheet import SampleSheet, get_view_name
from mvcpipe.io.table import format_default_name

_COMBINE_HINT = (
    "Pass --combine samples to concatenate different samples, "
    "or --combine views to join measurements of the same samples (in Python: combine=)."
)
_MESSAGE_BY_RELATION = {
    Relation.FEATURE_SUBSET: "share no ID, and one has only a small part of the other's features. To "
    "concatenate them on their common features, pass --combine samples. If another column contains the IDs, "
    "name it with --id.",
    Relation.SAME_AXES: "have the same features, and their {ids} agree too, as for plates or for repeated "
    f"measures. {_COMBINE_HINT}",
    Relation.UNKNOWN_AXIS: "have the same {axis}, which may be features or samples. If they are features, "
    "pass --combine samples --orientation {other_axis}. If they are samples, pass --combine views "
    "--orientation {axis}.",
    Relation.GENERIC_FEATURES: "have the same generic headings, and share no ID. If they are different "
    "samples with the same features, pass --combine samples. If another column contains the IDs, name it "
    "with --id. If the samples are the columns, pass --orientation columns.",
}


@dataclass(eq=False)
class Library:
    """The tables of one set of samples."""

    path: str
    drafts: list[TableDraft] = field(default_factory=list)
    name: str = ""
    ids: list[str] = field(default_factory=list)
    """The IDs in its files."""


@dataclass(eq=False)
class ViewGroup:
    """The tables that are concatenated to one view, in the order of their libraries."""

    drafts: list[TableDraft]
    name: str | None = None
    feature_axes: list[Axis] = field(default_factory=list)
    """Those that comparing the tables revealed, starting with the first table's."""


type Grouping = tuple[list[Library], list[ViewGroup]]


def group_by_sheet(drafts: list[TableDraft], sheet: SampleSheet, comparator: Comparator) -> Grouping:
    libraries, drafts_by_path = [], _group_by_path(drafts)
    views_by_key: dict[tuple[str, str | None], list[TableDraft]] = defaultdict(list)
    for row, paths in enumerate(zip(*sheet.view_paths.values(), strict=True)):
        library = Library(next(filter(None, paths)))
        for heading, path in zip(sheet.view_paths, paths, strict=True):
            library.drafts += drafts_by_path[path]
            views = list_views(drafts_by_path[path])
            for view in views:
                views_by_key[heading, view.name if len(views) > 1 else None].append(view)
        if sheet.annotation_paths:
            library.drafts += drafts_by_path[sheet.annotation_paths[row]]
        libraries.append(library)
    groups = [
        ViewGroup(views, table_name or get_view_name(heading))
        for (heading, table_name), views in views_by_key.items()
    ]
    for group in groups:
        _orient_group(group, comparator)
    return libraries, groups


def group_by_comparison(drafts: list[TableDraft], comparator: Comparator, is_explicit: bool) -> Grouping:
    """Return no library if the tables are views. `is_explicit` means that the user passed combine=samples."""
    groups = _find_groups(list_views(drafts), comparator, is_explicit)
    drafts_by_path = _group_by_path(drafts)
    grouped_views = [view for group in groups for view in group.drafts]
    if groups:
        paths = {view.table.input_path for view in grouped_views}
    else:
        paths = {view.table.input_path for view in list_views(drafts) if is_explicit}
    libraries = [
        library
        for path, file_drafts in drafts_by_path.items()
        if path in paths
        for library in _split_file(path, file_drafts, groups)
    ]
    if len(libraries) < 2:
        return [], []
    groups += _group_remaining_views(libraries, grouped_views)
    for group in groups:
        _orient_group(group, comparator)
    groups.sort(key=lambda group: drafts.index(group.drafts[0]))
    return _merge_libraries(libraries, groups), groups


def group_text_tables(drafts: list[TableDraft], is_explicit: bool) -> Grouping:
    """Tables without numeric columns are libraries if all have mostly the same headings."""
    tables = [draft for draft in drafts if draft.is_tabular]
    heading_sets = [set(table.annotation_names) for table in tables]
    has_same_headings = len(set.intersection(*heading_sets)) > MIN_OVERLAP * max(map(len, heading_sets))
    has_header = format_default_name(1) not in heading_sets[0]
    if not (is_explicit or (has_same_headings and has_header)):
        return [], []
    for left, right in combinations([Axis(table, is_rows=False) for table in tables], 2):
        if left.may_share_samples(right) and not is_explicit:
            raise _create_ambiguity_error(Comparison(Relation.SAME_AXES, left, right))
    return [Library(table.table.input_path, [table]) for table in tables], []


def find_library(ids: list[str], libraries: list[Library], source: str) -> Library | None:
    """Return the one library that `ids` belong to, or None if they belong to none or span several."""
    id_set = set(ids)
    overlaps = {library: len(id_set.intersection(library.ids)) / len(id_set) for library in libraries}
    candidates = [library for library in libraries if overlaps[library] > MAX_CHANCE_OVERLAP]
    if len(candidates) > 1:
        candidates = [library for library in candidates if set(library.ids) == id_set] or candidates
    if len(candidates) == 1:
        other_ids = {sample_id for other in libraries for sample_id in other.ids} - set(candidates[0].ids)
        return None if id_set & other_ids else candidates[0]
    matched_counts = Counter(sample_id for library in candidates for sample_id in id_set & set(library.ids))
    if sum(count > 1 for count in matched_counts.values()) > MAX_CHANCE_OVERLAP * len(id_set):
        raise InputError(
            f"Cannot infer which library {source} describes, as its IDs are in each of "
            f"{join_names([library.path for library in candidates])}. List each library's files in one row "
            "of a --sample-sheet, with one column per view and its sample metadata in a column 'annotations'."
        )
    return None


def _group_by_path(drafts: list[TableDraft]) -> dict[str, list[TableDraft]]:
    drafts_by_path = defaultdict(list)
    for draft in drafts:
        drafts_by_path[draft.table.input_path].append(draft)
    return drafts_by_path


def _find_groups(views: list[TableDraft], comparator: Comparator, is_explicit: bool) -> list[ViewGroup]:
    """Return the groups of two or more tables with the same features."""
    groups: list[ViewGroup] = []
    for view in views:
        candidates = sorted(groups, key=lambda group: group.drafts[0].name != view.name)
        if not any(_try_add_view(group, view, comparator, is_explicit) for group in candidates):
            groups.append(ViewGroup([view]))
    return [group for group in groups if len(group.drafts) > 1]


def _try_add_view(group: ViewGroup, view: TableDraft, comparator: Comparator, is_explicit: bool) -> bool:
    comparison = comparator.compare_views(group.drafts[0], view)
    if comparison.relation is Relation.LIBRARIES:
        axis = comparison.right_axis
        for other_axis in group.feature_axes[1:]:
            if axis.other_names and axis.may_share_samples(other_axis):
                comparison = Comparison(Relation.SAME_AXES, other_axis, axis)
        group.feature_axes = [*(group.feature_axes or [comparison.left_axis]), axis]

    relation = comparison.relation
    is_same_file = comparison.left_axis.view.table.input_path == view.table.input_path
    if relation is Relation.VIEWS or (is_same_file and relation is not Relation.LIBRARIES):
        return False
    if relation is not Relation.LIBRARIES and not is_explicit:
        raise _create_ambiguity_error(comparison)
    group.drafts.append(view)
    return True


def _create_ambiguity_error(comparison: Comparison) -> InputError:
    left, right = comparison.left_axis, comparison.right_axis
    axis_name, other_axis_name = ("rows", "columns") if left.is_rows else ("columns", "rows")
    message = _MESSAGE_BY_RELATION[comparison.relation].format(
        ids="IDs" if left.other_names and right.other_names else "sample counts",
        axis=axis_name,
        other_axis=other_axis_name,
    )
    return InputError(f"{left.view.source} and {right.view.source} {message}")


def _split_file(path: str, drafts: list[TableDraft], groups: list[ViewGroup]) -> list[Library]:
    """A file is one library, unless several of its tables, such as sheets, are in one group."""
    if all(sum(draft in group.drafts for draft in drafts) < 2 for group in groups):
        return [Library(path, drafts)]
    return [
        Library(draft.source, [draft]) for draft in drafts if any(draft in group.drafts for group in groups)
    ]


def _group_remaining_views(libraries: list[Library], grouped_views: list[TableDraft]) -> list[ViewGroup]:
    """Views that no feature names match are matched by their names within the files."""
    views_by_name: dict[str | None, list[TableDraft]] = defaultdict(list)
    for library in libraries:
        views = list_views(library.drafts)
        for view in views:
            if view not in grouped_views:
                views_by_name[view.name if len(views) > 1 else None].append(view)
    return [ViewGroup(views) for views in views_by_name.values()]


def _orient_group(group: ViewGroup, comparator: Comparator) -> None:
    """Put the samples in the rows. The first table determines the feature axis of the others."""
    first_view, *other_views = group.drafts
    explicit_transpositions = comparator.explicit_transpositions
    comparisons = (comparator.compare_views(first_view, view) for view in other_views)
    uninformative_relations = (Relation.VIEWS, Relation.SAME_AXES)
    if match := next((entry for entry in comparisons if entry.relation not in uninformative_relations), None):
        orientation.set_orientations({first_view: match.left_axis.is_rows})
    else:
        is_explicit = first_view in explicit_transpositions
        transpositions = {first_view: explicit_transpositions[first_view]} if is_explicit else {}
        orientation.infer_orientations([first_view], transpositions)
    features = Axis(first_view, is_rows=False)
    for view in other_views:
        axis = max(
            comparator.list_axes(view),
            key=lambda axis: (
                0 if features.is_generic else features.count_shared_names(axis),
                view.shape[0 if axis.is_rows else -1] == first_view.shape[-1],
                axis.is_rows == first_view.transpose,
            ),
        )
        shared_count = len(features.name_set & axis.name_set)
        min_size = min(len(features.name_set), len(axis.name_set))
        if not features.is_generic and shared_count <= MIN_OVERLAP * min_size:
            raise InputError(
                f"{first_view.source} and {view.source} cannot be libraries of one view, as they share only "
                f"{shared_count:,} of the {len(features.name_set):,} features of the first. Give each "
                f"feature exactly the same name in both. A file may be transposed. {ORIENTATION_HINT}"
            )
        orientation.set_orientations({view: axis.is_rows})
    for view in group.drafts:
        if is_graph(view):
            raise InputError(f"{view.source} is a graph, so it cannot be concatenated with other libraries.")


def _merge_libraries(files: list[Library], groups: list[ViewGroup]) -> list[Library]:
    """Merge the files that are different views of the same samples."""
    libraries: list[Library] = []
    for file in files:
        view = list_views(file.drafts)[0]
        file.ids = view.row_names or []
        own_groups = [group for group in groups if not set(group.drafts).isdisjoint(file.drafts)]
        earlier_drafts = {draft for group in own_groups for draft in group.drafts}
        candidates = [library for library in libraries if earlier_drafts.isdisjoint(library.drafts)]
        if candidates and not file.ids:
            raise InputError(
                f"Cannot infer which library {view.source} belongs to, as it has no IDs. "
                "List each library's files in one row of a --sample-sheet, with one column per view."
            )
        library = find_library(file.ids, candidates, view.source) if candidates else None
        if library and len(set(file.ids) & set(library.ids)) > MIN_OVERLAP * len(file.ids):
            library.drafts += file.drafts
        else:
            libraries.append(file)
    return libraries
