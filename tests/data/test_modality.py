"""A modality with a `featurize` step, whose raw input is not numeric."""

import numpy as np
import pytest

import mvcpipe
from mvcpipe import Dataset, InputError
from mvcpipe.data.modality import MODALITIES, Modality
from mvcpipe.evaluation.metrics import accuracy

BASES = "ACGT"
CLASSES = np.arange(90) % 3


def compute_base_frequencies(sequences):
    """Return one row per sequence. A sequence of None gives a row of NaN."""
    return [
        [sequence.count(base) / len(sequence) if sequence else np.nan for base in BASES]
        for sequence in sequences
    ]


def make_sequences(seed):
    """Return strings of unequal length, in which one base per class is enriched."""
    rng = np.random.default_rng(seed)
    probabilities = 0.1 + 0.6 * np.eye(4)
    return [
        "".join(rng.choice(list(BASES), rng.integers(80, 120), p=probabilities[label])) for label in CLASSES
    ]


def make_dataset(sequences):
    return Dataset([sequences], ["reads"], kinds=["dna"])


@pytest.fixture(autouse=True)
def dna_modality(monkeypatch):
    monkeypatch.setitem(MODALITIES, "dna", Modality("dna", featurize=compute_base_frequencies))


@pytest.mark.parametrize("estimator_name", ["ConsensusMVC", "JoinedKMeans"])
@pytest.mark.parametrize(
    "convert_sequences",
    [list, np.array, lambda sequences: [list(sequence) for sequence in sequences]],
    ids=["strings", "string array", "ragged lists"],
)
def test_fit_and_predict_featurize_raw_input(estimator_name, convert_sequences):
    data, held_out = (make_dataset(convert_sequences(make_sequences(seed))) for seed in (0, 1))
    model = getattr(mvcpipe, estimator_name)(3).fit(data)
    assert len(data) == 90 and accuracy(CLASSES, model.labels_) == 1
    assert [(schema.kind, schema.shape) for schema in model.view_schemas] == [("dna", [4])]
    np.testing.assert_array_equal(model.predict(held_out), model.labels_)


def test_predict_featurizes_list_of_views_by_fitted_kinds():
    numeric_view = 5 * np.eye(3)[CLASSES] + np.random.default_rng(0).normal(0, 0.3, (90, 3))
    sequences = [None, *make_sequences(0)[1:]]
    data = Dataset([numeric_view, sequences], ["levels", "reads"], kinds=[None, "dna"])
    model = mvcpipe.ConsensusMVC(3).fit(data)
    assert accuracy(CLASSES, model.labels_) == 1
    np.testing.assert_array_equal(model.predict([None, make_sequences(1)]), model.labels_)


def test_saved_model_requires_its_modality_to_be_registered(tmp_path, monkeypatch):
    data = make_dataset(make_sequences(0))
    mvcpipe.JoinedKMeans(3).fit(data).save(tmp_path / "model.h5")
    model = mvcpipe.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(model.predict(data), model.labels_)
    monkeypatch.delitem(MODALITIES, "dna")
    with pytest.raises(InputError, match="reads has the kind 'dna', which is not in MODALITIES"):
        model.predict(data)


@pytest.mark.parametrize(
    ("kind", "message"), [(None, "reads must hold only real numbers"), ("rnaseq", "dna; not 'rnaseq'")]
)
def test_fit_rejects_raw_input_without_registered_kind(kind, message):
    with pytest.raises(InputError, match=message):
        mvcpipe.JoinedKMeans(3).fit(Dataset([make_sequences(0)], ["reads"], kinds=[kind]))
