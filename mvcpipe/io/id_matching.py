"""Matches IDs across files, including those that another program has reformatted."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from mvcpipe.errors import InputError

_TCGA_PATTERN = re.compile(r"tcga\.\w\w\.\w{4}(\.\d\d|$)")
_TCGA_PATIENT_LENGTH, _TCGA_SAMPLE_LENGTH, _TCGA_VIAL_LENGTH = 12, 15, 16


def normalize_id(raw_id: str) -> str:
    """Return a key invariant to R's make.names, spreadsheets and case: 'X007-a' and '7.A' have the same."""
    key = re.sub(r"[\W_]+", ".", raw_id.casefold())
    if key.startswith("tcga."):
        return key
    return re.sub(r"^x(?=\d)0*(?=\d)|(?<!\d)0+(?=\d)", "", re.sub(r"^(\d+)\.0$", r"\1", key))


def compute_overlap(left_ids: list[str], right_ids: list[str]) -> float:
    """Return the fraction of the smaller set's IDs that match one in the other, exactly or normalised."""
    if left_ids == right_ids:
        return 1.0
    left_set, right_set = set(left_ids), set(right_ids)
    min_size, max_size = sorted([len(left_set), len(right_set)])
    match_count = len(left_set & right_set)
    if 2 * match_count <= min_size and max_size < 4 * min_size:
        for left_keys, right_keys in _generate_keys(list(left_set), list(right_set)):
            match_count = max(match_count, len(set(left_keys) & set(right_keys)))
    return match_count / min_size


def match_ids(ids: list[str], target_ids: list[str], sources: str, is_one_to_one: bool = True) -> np.ndarray:
    """Return the index of each of `ids` in `target_ids`, or -1. Exact matches take precedence."""
    indexer = pd.Index(target_ids, dtype=object).get_indexer(pd.Index(ids, dtype=object))
    if (indexer >= 0).all() or (indexer >= 0).sum() == len(target_ids):
        return indexer
    for keys, target_keys in _generate_keys(ids, target_ids):
        unmatched_indices = np.flatnonzero(indexer < 0)
        unmatched_targets = np.setdiff1d(np.arange(len(target_ids)), indexer)
        target_by_key = {target_keys[j]: j for j in unmatched_targets}
        key_counts = Counter(keys[i] for i in unmatched_indices)
        target_key_counts = Counter(target_keys[j] for j in unmatched_targets)
        for i in unmatched_indices:
            if (j := target_by_key.get(keys[i])) is None:
                continue
            if target_key_counts[keys[i]] > 1 or (is_one_to_one and key_counts[keys[i]] > 1):
                raise InputError(
                    f"{sources} format their IDs differently, and the match of {ids[i]!r} with "
                    f"{target_ids[j]!r} is not unique. Give each sample one ID, identical in both."
                )
            indexer[i] = j
    return indexer


def _generate_keys(left_ids: list[str], right_ids: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield match keys for both lists, from the strictest normalisation to the loosest."""
    left_keys, right_keys = list(map(normalize_id, left_ids)), list(map(normalize_id, right_ids))
    yield left_keys, right_keys
    if all(map(_TCGA_PATTERN.match, left_keys[:50] + right_keys[:50])):
        # A tumour and its normal tissue have the same patient prefix: use it only if a list has no more.
        has_sample_part = all(max(map(len, keys)) >= _TCGA_SAMPLE_LENGTH for keys in (left_keys, right_keys))
        lengths = (_TCGA_VIAL_LENGTH, _TCGA_SAMPLE_LENGTH) if has_sample_part else (_TCGA_PATIENT_LENGTH,)
        for length in lengths:
            yield [key[:length] for key in left_keys], [key[:length] for key in right_keys]
        return
    # Strip one list at a time: suffixes in both, such as '_tumour' and '_normal', distinguish samples.
    strippers = (_strip_common_suffix, _strip_common_words, _strip_lane, _strip_file_path)
    for strip_ids, is_left in product(strippers, (True, False)):
        ids = left_ids if is_left else right_ids
        if (stripped_ids := strip_ids(ids)) != ids:
            keys = list(map(normalize_id, stripped_ids))
            yield (keys, right_keys) if is_left else (left_keys, keys)


def _strip_common_suffix(ids: list[str]) -> list[str]:
    """Remove a suffix that starts with a separator and is common to all `ids`."""
    common_suffix = os.path.commonprefix([raw_id[::-1] for raw_id in ids])[::-1]  # noqa: RUF071
    match = re.search(r"[\W_].*", common_suffix) if len(ids) > 1 else None
    return [raw_id.removesuffix(match[0]) for raw_id in ids] if match else ids


def _strip_common_words(ids: list[str]) -> list[str]:
    """Remove the leading words that are common to all `ids`, such as 'LFQ intensity '."""
    common_prefix = os.path.commonprefix(ids) if len(ids) > 1 else ""  # noqa: RUF071
    stripped_ids = [raw_id[common_prefix.rfind(" ") + 1 :] for raw_id in ids]
    return ids if all(map(str.isdigit, stripped_ids)) else stripped_ids  # any enumeration matches numbers


def _strip_lane(ids: list[str]) -> list[str]:
    return [re.sub(r"(?<=[ACGT]{8})[-._]\d+$", "", raw_id) for raw_id in ids]


def _strip_file_path(ids: list[str]) -> list[str]:
    """Read counters such as featureCounts name a sample's column by the path of its file."""
    pattern = r"(?i)^(?:.*[/\\])?([^./\\]+)\.(?:.*\.)?(?:bam|sam|cram|cel|raw|mzml|d)(?:\.gz)?$"
    return [re.sub(pattern, r"\1", raw_id) for raw_id in ids]
