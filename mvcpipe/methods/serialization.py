"""Converts a model's fitted attributes to and from the plain values of a model file."""

from collections.abc import Mapping
from typing import Any, ClassVar

from mvcpipe.errors import InputError

_TFIDF_ATTRIBUTES = {"feature_indices": "columns", "column_scale": "unit", "idf": "rarity"}

STORED_NAMES: dict[str, tuple[str, dict[str, str]]] = {
    "ConsensusMVC": (
        "ConsensusMVC",
        {
            "view_transformers_": "projections_",
            "batch_corrector_": "correction_",
            "view_classifiers_": "heads_",
            "class_log_prior_": "prior_",
            "calibrator_": "doubt_",
            "embedding_components_": "axes_",
        },
    ),
    "ConfidenceCalibrator": ("Doubt", {}),
    "ViewClassifier": (
        "Head",
        {
            "whitening_scale": "factors",
            "landmarks": "anchors",
            "gamma": "sharpness",
            "coef": "weights",
            "intercept": "bias",
        },
    ),
    "HarmonyCorrector": (
        "Correction",
        {
            "batch_names": "names",
            "cluster_proportions": "shares",
            "batch_centroids": "means",
            "batch_offsets": "shifts",
            "reference_centroids": "targets",
        },
    ),
    "ViewPCA": (
        "Projection",
        {"components": "axes", "projected_mean": "offset", "mask_empty_rows": "skips_empty"},
    ),
    "IdentityEncoder": ("Plain", {}),
    "TfidfEncoder": ("Words", _TFIDF_ATTRIBUTES),
    "LsiEncoder": ("Peaks", _TFIDF_ATTRIBUTES),
    "LogNormalizeEncoder": (
        "Transcripts",
        {"target_sum": "total", "hvg_indices": "columns", "gene_scale": "weights"},
    ),
    "ClrEncoder": ("Proteins", {"feature_indices": "columns", "inverse_std": "weights"}),
    "NumericEncoder": (
        "Measurements",
        {
            "feature_indices": "columns",
            "apply_sqrt": "root",
            "clip_min": "low",
            "clip_max": "high",
            "scale": "spread",
        },
    ),
    "PatchFeatureEncoder": ("Images", {"feature_mean": "origin"}),
    "GraphEncoder": ("Links", {"is_distance_matrix": "distances", "node_embeddings": "profiles"}),
}
"""Built-in class name -> (its name in files, {attribute: its name in files}). Other names are stored as is.

Names in files never change. To rename a class or attribute, edit only the key here.
"""


class SerializableComponent:
    """A fitted object that prediction needs. Only the attributes in `state` are saved.

    They hold None, numbers, strings, arrays, CSR matrices, or lists and dicts of these. A file names the
    class, and opens only once that class is defined: opening a file imports no code of the user's.
    """

    state: ClassVar[tuple[str, ...]] = ()
    version: ClassVar[int] = 1
    """Increment it when `state` changes, and implement `upgrade`."""

    _class_by_stored_name: ClassVar[dict[str, type[SerializableComponent]]] = {}

    def __init_subclass__(cls) -> None:
        SerializableComponent._class_by_stored_name[_get_stored_class_name(cls)] = cls

    @classmethod
    def upgrade(cls, version: int, state: dict[str, Any]) -> dict[str, Any]:
        """Convert the `state` of an earlier `version` to the current one."""
        return state


def serialize_attributes(cls: type, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `attributes` of an instance of `cls` as plain values under their stored names."""
    stored_names = _get_stored_attribute_names(cls)
    return {stored_names.get(name, name): _serialize_value(value) for name, value in attributes.items()}


def deserialize_attributes(cls: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `serialize_attributes`."""
    names = {stored_name: name for name, stored_name in _get_stored_attribute_names(cls).items()}
    return {names.get(name, name): _deserialize_value(value) for name, value in stored.items()}


def _get_stored_class_name(cls: type) -> str:
    """The name has no module, so that a class can move between modules."""
    if not cls.__module__.startswith("mvcpipe."):
        return f"user.{cls.__name__}"
    return STORED_NAMES[cls.__name__][0] if cls.__name__ in STORED_NAMES else cls.__name__


def _get_stored_attribute_names(cls: type) -> dict[str, str]:
    """A user's subclass of a built-in class inherits its table."""
    for base in cls.__mro__:
        if base.__module__.startswith("mvcpipe.") and base.__name__ in STORED_NAMES:
            return STORED_NAMES[base.__name__][1]
    return {}


def _serialize_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_serialize_value(item) for item in value]
    if not isinstance(value, SerializableComponent):
        return value
    state = serialize_attributes(type(value), {name: getattr(value, name) for name in value.state})
    return {"part": _get_stored_class_name(type(value)), "version": value.version, "state": state}


def _deserialize_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_deserialize_value(item) for item in value]
    if not isinstance(value, dict) or value.keys() != {"part", "version", "state"}:
        return value
    cls = SerializableComponent._class_by_stored_name.get(value["part"])
    if cls is None:
        class_name = value["part"].removeprefix("user.")
        raise InputError(f"The model needs the class {class_name}. Import it, then load.")
    if value["version"] > cls.version:
        raise InputError(f"The model holds a later version of {cls.__name__}. Upgrade to open it.")
    state = deserialize_attributes(cls, value["state"])
    if value["version"] < cls.version:
        state = cls.upgrade(value["version"], state)
    component = cls.__new__(cls)
    for name in cls.state:
        setattr(component, name, state[name])
    return component
