"""Upgrades the contents of old model files. All names here are the stored ones (see `serialization`)."""

from typing import Any

import numpy as np


def upgrade_layout(layout: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Model format 1 has no kinds, and its reader ignored masks of missing views."""

    def upgrade_entry(entry: dict[str, Any]) -> dict[str, Any]:
        kind = "images" if len(entry["shape"]) > 1 else "measurements"
        return entry | {"kind": kind, "zeros_are_values": True}

    return [entry if "kind" in entry else upgrade_entry(entry) for entry in layout]


def upgrade_consensus_version_1(fitted: dict[str, Any]) -> dict[str, Any]:
    """Convert plain dicts to components. Without a calibrator, the probabilities stay the classifiers'."""
    encoders = fitted.pop("encoders_")
    view_transformers = [
        _build_component(
            "Projection",
            encoder=_upgrade_encoder(encoder),
            axes=encoder["axes"],
            offset=encoder["offset"],
            skips_empty=False,
        )
        for encoder in encoders
    ]
    classifiers = [
        _build_component(
            "Head",
            factors=np.ones(len(encoder["offset"]), np.float32),
            anchors=encoder.get("anchors"),
            sharpness=1.0,
            weights=coef,
            bias=intercept,
        )
        for encoder, (coef, intercept) in zip(encoders, fitted["heads_"], strict=True)
    ]
    return fitted | {
        "projections_": view_transformers,
        "heads_": classifiers,
        "doubt_": None,
        "correction_": None,
    }


def _upgrade_encoder(encoder: dict[str, Any]) -> dict[str, Any]:
    if "images" in encoder:
        return _build_component("Images", filters=encoder["images"], origin=encoder["origin"])
    if not encoder["prepare"]:
        return _build_component("Plain")
    if "rarity" in encoder["vectors"]:
        return _build_component("Words", **encoder["vectors"])
    return _build_component("Measurements", **encoder["vectors"], low=-np.inf, high=np.inf)


def _build_component(stored_class_name: str, **state: Any) -> dict[str, Any]:
    return {"part": stored_class_name, "version": 1, "state": state}
