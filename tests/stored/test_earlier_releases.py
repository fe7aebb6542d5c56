"""Backward compatibility with the files that versions before 0.3.0 wrote. Never regenerate them.

Each directory is named after a commit. It holds models, and recorded.h5 holds their predictions for the
held-out samples of views.h5.
"""

from pathlib import Path

import numpy as np
import pytest

import mvcpipe
from mvcpipe.data import archive
from mvcpipe.data.store import load_held_out_views, load_labels, load_views
from mvcpipe.evaluation.confidence import predict_with_confidence
from mvcpipe.evaluation.metrics import accuracy
from mvcpipe.evaluation.tables import score_runs

STORED_DIRECTORY = Path(__file__).parent
RELEASE_DIRECTORY = STORED_DIRECTORY / "d9ad889"
RECORDED = {
    commit: archive.load(STORED_DIRECTORY / commit / "recorded.h5", "run")
    for commit in ("d9ad889", "bd44060")
}


def score_accuracy(views_path, run_path, view=None):
    run_group = {
        "method": "",
        "dataset": "",
        "schedule": "",
        "view": view,
        "views": views_path,
        "runs": [run_path],
    }
    return list(score_runs([run_group])["acc"])


def test_version_0_1_0_files_load():
    views_path = STORED_DIRECTORY / "views-1.h5"
    predicted = mvcpipe.load(STORED_DIRECTORY / "model-1.h5").predict(load_views(views_path)[0])
    assert accuracy(load_labels(views_path)[0], predicted) == 1
    assert score_accuracy(views_path, STORED_DIRECTORY / "run-1.h5", view=1) == [100]


def test_view_and_run_files_load():
    data, n_clusters = load_views(RELEASE_DIRECTORY / "views.h5")
    assert data.names == ["images1", "images2", "vectors", "words", "counts"] and n_clusters == 3
    assert [x.shape for x in data.views] == [(60, 8, 8), (60, 8, 8), (60, 6), (60, 40), (60, 8)]
    assert np.array_equal(load_labels(RELEASE_DIRECTORY / "views.h5")[0], np.arange(60) % 3)
    assert score_accuracy(RELEASE_DIRECTORY / "views.h5", RELEASE_DIRECTORY / "run.h5") == [100]


def test_stored_pretrained_weights_initialize_fit():
    weights = archive.load(RELEASE_DIRECTORY / "weights.h5", "weights")["weights"]
    images = load_views(RELEASE_DIRECTORY / "views.h5")[0].views[:2]
    model = mvcpipe.DEMVC(3, pretrain_network="kscn", steps=2, restarts=1).fit(images, pretrained=weights)
    assert model.weights_.keys() == weights.keys()


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize(
    ("commit", "name"), [(commit, name) for commit in RECORDED for name in RECORDED[commit]]
)
def test_model_reproduces_recorded_predictions(commit, name, is_resaved, tmp_path):
    recorded, model = RECORDED[commit][name], mvcpipe.load(STORED_DIRECTORY / commit / f"{name}.h5")
    if is_resaved:
        model.save(tmp_path / "model.h5")
        model = mvcpipe.load(tmp_path / "model.h5")
    assert np.array_equal(model.labels_, recorded["labels"])
    assert hasattr(model, "predict") == ("predicted" in recorded)
    if "predicted" not in recorded:
        return
    views_path = STORED_DIRECTORY / commit / "views.h5"
    held_out_by_name = dict(
        zip(load_views(views_path)[0].names, load_held_out_views(views_path), strict=True)
    )
    held_out_views = [held_out_by_name[view] for view in recorded["views"]]
    clusters, confidence = predict_with_confidence(model, held_out_views)
    assert np.array_equal(clusters, recorded["predicted"])
    assert np.array_equal(model.predict(held_out_views), recorded["predicted"])
    np.testing.assert_allclose(confidence, recorded["confidence"], atol=1e-4)
    np.testing.assert_allclose(model.transform(held_out_views), recorded["embedding"], atol=1e-3)
    if "probabilities" in recorded:
        np.testing.assert_allclose(model.predict_proba(held_out_views), recorded["probabilities"], atol=1e-4)
