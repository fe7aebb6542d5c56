"""Validates an estimator's hyperparameters and the size of its input."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from mvcpipe.errors import InputError, RefusedError


@dataclass(frozen=True)
class AtLeast:
    """The interval from `low` up to `below`. If `low` is an int, it contains only integers."""

    low: float
    _: KW_ONLY
    below: float = math.inf
    """The exclusive upper bound."""
    strict: bool = False
    """Whether `low` is excluded."""
    optional: bool = False
    """Whether None is also valid."""

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, Integral if isinstance(self.low, int) else Real):
            return self.optional and value is None
        return self.low <= float(value) < self.below and not (self.strict and value == self.low)

    def __str__(self) -> str:
        type_name = "an integer" if isinstance(self.low, int) else "a number"
        lower_bound = f"{'above' if self.strict else 'of at least'} {self.low:g}"
        upper_bound = f" and below {self.below:g}" if self.below < math.inf else ""
        return f"{type_name} {lower_bound}{upper_bound}"


type Allowed = dict[str, AtLeast | tuple[Any, ...]]
"""Each hyperparameter's constraint: an interval, or a tuple of the valid values."""


def validate_hyperparameters(estimator: object) -> None:
    """Validate hyperparameters against `allowed` of the class and its bases. A subclass's entry overrides."""
    constraints: Allowed = {}
    for cls in reversed(type(estimator).__mro__):
        constraints |= vars(cls).get("allowed", {})
    for name, constraint in constraints.items():
        if (value := getattr(estimator, name)) not in constraint:
            expected = f"one of {constraint}" if isinstance(constraint, tuple) else constraint
            raise InputError(f"{type(estimator).__name__}: {name} must be {expected}, not {value!r}.")


def check_size_limit(estimator: object, limit: int, size: int, quantity: str) -> None:
    """Raise `RefusedError` if `size` exceeds `limit`. `quantity` says what `size` counts."""
    if size > limit:
        raise RefusedError(
            f"{type(estimator).__name__} takes at most {limit:,} for {quantity}, not {size:,}."
        )
