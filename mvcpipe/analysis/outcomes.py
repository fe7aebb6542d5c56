"""Parses survival times and event indicators from the sample annotations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mvcpipe.errors import InputError

_MISSING_PATTERN = re.compile(
    r"|n/?a|nan|none|null|unknown|not (reported|available|applicable)|\[.*\]|[-'.?]+"
)
_EVENT_PATTERN = re.compile(
    r"1(\.0*)?(:.*)?|true|t|yes|y|dead|deceased|died|death|event|"
    r"(recur(red|rence)|relapsed?|progress(ed|ion))(/\w+)?"
)
_CENSORED_PATTERN = re.compile(
    r"0(\.0*)?(:.*)?|false|f|no|n|alive|living|censored|lost to follow.?up|"
    r"(disease|progression|recurrence|relapse|event).?free|no (event|recurrence|relapse|progression)"
)
_BOOLEAN_PATTERN = re.compile(r"[01](\.0*)?|true|false|yes|no|[tfyn]")
_INVERTED_COLUMN_NAME_PATTERN = re.compile(r"cens|cnsr|alive|living|survived", re.IGNORECASE)


@dataclass(frozen=True)
class SurvivalColumns:
    time: str
    event: str
    event_value: str | None

    @classmethod
    def parse(cls, option: str | Sequence[str]) -> SurvivalColumns:
        """Parse "TIME,EVENT" or a pair. EVENT=VALUE specifies the value that denotes an event."""
        names = option.split(",") if isinstance(option, str) else list(option)
        if len(names) != 2 or not all(names):
            raise InputError(f"--survival takes two columns, as TIME,EVENT, not {option!r}.")
        event_column, _, event_value = names[1].partition("=")
        return cls(names[0], event_column, event_value or None)

    @property
    def names(self) -> list[str]:
        return [self.time, self.event]


@dataclass
class SurvivalOutcomes:
    columns: SurvivalColumns
    rows: np.ndarray
    """The samples with a non-negative time and a non-missing event indicator."""
    times: np.ndarray
    events: np.ndarray


def parse_outcomes(annotations: pd.DataFrame | None, columns: SurvivalColumns) -> SurvivalOutcomes:
    table = pd.DataFrame() if annotations is None else annotations
    for name in columns.names:
        if name not in table:
            hint = (
                f"They are: {', '.join(map(str, table))}." if table.size else "Pass them with --annotations."
            )
            raise InputError(f"--survival: {name!r} is not among the annotations. {hint}")
    times, events = (
        _parse_times(table[columns.time]),
        _parse_events(table[columns.event], columns.event_value),
    )
    rows = np.flatnonzero(np.isfinite(times) & (times >= 0) & ~np.isnan(events))
    if not len(rows):
        raise InputError(f"--survival: no sample has both {columns.time!r} and {columns.event!r}.")
    return SurvivalOutcomes(columns, rows, times[rows], events[rows] == 1)


def _normalize_tokens(column: pd.Series) -> pd.Series:
    """Return lower-case strings, with NA for those that match `_MISSING_PATTERN`."""
    tokens = column.astype("string").str.strip().str.lower()
    missing_tokens = [token for token in tokens.dropna().unique() if _MISSING_PATTERN.fullmatch(token)]
    return tokens.mask(tokens.isin(missing_tokens))


def _parse_times(column: pd.Series) -> np.ndarray:
    tokens = _normalize_tokens(column)
    times = pd.to_numeric(tokens, errors="coerce")
    if len(invalid_tokens := tokens[times.isna()].dropna()):
        raise InputError(
            f"--survival: the time {column.name!r} must be numeric, but has {invalid_tokens.iloc[0]!r}."
        )
    return times.to_numpy(float, na_value=np.nan)


def _parse_events(column: pd.Series, event_value: str | None) -> np.ndarray:
    """Return 1, 0 or NaN per sample. An ambiguous coding, such as 1 and 2, requires `event_value`."""
    tokens = _normalize_tokens(column).str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    levels = sorted(tokens.dropna().unique())
    if event_value is not None:
        is_event_by_level = {level: level == event_value.strip().lower() for level in levels}
        is_ambiguous = not any(is_event_by_level.values())
    else:
        is_event_by_level = {level: bool(_EVENT_PATTERN.fullmatch(level)) for level in levels}
        is_ambiguous = not all(
            is_event_by_level[level] or _CENSORED_PATTERN.fullmatch(level) for level in levels
        )
        if _INVERTED_COLUMN_NAME_PATTERN.search(str(column.name)):
            is_ambiguous |= any(map(_BOOLEAN_PATTERN.fullmatch, levels))
    if is_ambiguous:
        raise InputError(
            f"--survival: cannot infer which value of {column.name!r} denotes an event. It has "
            f"{', '.join(levels[:6])}. Specify the value, as in --survival TIME,{column.name}=VALUE."
        )
    return tokens.map(is_event_by_level).to_numpy(float, na_value=np.nan)
