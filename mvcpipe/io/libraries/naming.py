"""Names the libraries and their concatenated views, and makes the sample IDs unique."""

import re
from collections import Counter
from pathlib import Path

from mvcpipe.io.inference import names
from mvcpipe.io.libraries.comparison import MAX_CHANCE_OVERLAP
from mvcpipe.io.libraries.grouping import Library, ViewGroup

SOURCE_COLUMN = "source"
"""The annotation that names each sample's library."""
_DEFAULT_VIEW_NAME = "data"
_SUFFIX_PATTERN = re.compile(r"\.[A-Za-z]\w*(\.(gz|bz2|xz))?(?=:|$)")


def name_libraries(paths: list[str]) -> list[str]:
    """Return each file's name without its suffix; or, if those repeat, the path components that differ."""
    components = [_split_path(path) for path in paths]
    library_names = [parts[-1] for parts in components]
    if len(set(library_names)) < len(paths):
        common_parts = set(components[0]).intersection(*components)
        library_names = ["_".join(part for part in parts if part not in common_parts) for parts in components]
    if len(set(library_names)) == len(paths) and all(library_names):
        return library_names
    return [f"{parts[-1]}_{number}" for number, parts in enumerate(components, 1)]


def name_view(group: ViewGroup) -> str:
    """Without a name from the sheet, use the assay, or the words that all its tables' names contain."""
    first_name, *other_names = table_names = [draft.name for draft in group.drafts]
    if group.name or len(set(table_names)) == 1:
        return group.name or first_name
    other_words = [_split_words(name) for name in other_names]
    common_words = [word for word in _split_words(first_name) if all(word in words for words in other_words)]
    table = group.drafts[0].table
    assay = names.get_assay(table.feature_types[0]) if table.feature_types else table.assay
    return assay or "_".join(common_words) or _DEFAULT_VIEW_NAME


def make_ids_unique(libraries: list[Library]) -> dict[Library, dict[str, str]]:
    """Map each ID that is in several libraries to one with the library's name as a suffix."""
    counts = Counter(sample_id for library in libraries for sample_id in set(library.ids))
    return {
        library: {
            sample_id: f"{sample_id}_{library.name}" for sample_id in library.ids if counts[sample_id] > 1
        }
        for library in libraries
    }


def build_id_aliases(new_ids: dict[Library, dict[str, str]]) -> dict[str, str]:
    """Map the IDs that other programs give to concatenated samples, such as 'ctrl_AAAC-1', to ours."""
    aliases: dict[str, str] = {}
    for number, (library, new_id_by_id) in enumerate(new_ids.items(), 1):
        # If the IDs are mostly shared, another order of the files would pair the wrong samples.
        is_number_safe = len(new_id_by_id) <= MAX_CHANCE_OVERLAP * len(library.ids)
        for sample_id in library.ids:
            variants = [
                f"{library.name}_{sample_id}",
                f"{sample_id}_{library.name}",
                f"{sample_id}-{library.name}",
            ]
            variants += [f"{sample_id}_{number}"] * is_number_safe
            aliases |= dict.fromkeys(variants, new_id_by_id.get(sample_id, sample_id))
    return aliases


def _split_path(path: str) -> list[str]:
    *directories, file_name = Path(path).absolute().parts
    return [*directories, file_name if Path(path).is_dir() else _SUFFIX_PATTERN.sub("", file_name)]


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name)
