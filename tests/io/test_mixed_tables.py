"""Categorical columns as features: `categorical=`, and tables that contain only words."""

import numpy as np
import pandas as pd
import pytest

from mvcpipe import InputError, read_like, read_views
from mvcpipe.data.schema import parse_layout
from mvcpipe.io.convert import convert_to_views

ROW_COUNT = 60
FEATURE_NAMES = ["age", "weight", "sex=F", "sex=M", "pain=1", "pain=2", "pain=10"]


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    columns = {
        "sex": rng.choice(["F", "M"], ROW_COUNT),
        "age": rng.integers(20, 80, ROW_COUNT),
        "pain": rng.choice([1, 2, 10], ROW_COUNT),
        "weight": rng.normal(70, 9, ROW_COUNT).round(1),
        "ward": rng.choice(["east", "west"], ROW_COUNT),
    }
    return pd.DataFrame(columns, pd.Index([f"s{i}" for i in range(ROW_COUNT)], name="sample"))


def encode_patients(frame):
    indicators = [frame["sex"] == "F", frame["sex"] == "M", *(frame["pain"] == level for level in (1, 2, 10))]
    return np.column_stack([frame["age"], frame["weight"], *indicators])


@pytest.mark.parametrize("has_ids", [True, False])
def test_words_and_integer_codes_share_the_view_of_numeric_columns(patients, write_csv_files, has_ids):
    data = read_views(write_csv_files(patients, index=has_ids), categorical=["sex", "pain"])
    assert (data.kinds, data.features) == (["measurements"], [FEATURE_NAMES])
    assert list(data.annotations) == ["ward"]
    np.testing.assert_array_equal(data.views[0], encode_patients(patients))


def test_missing_value_is_nan_across_its_block(patients, write_csv_files):
    patients.loc["s3", ["sex", "pain"]] = None
    x = read_views(write_csv_files(patients), categorical=["sex", "pain"]).views[0]
    assert np.argwhere(np.isnan(x)).tolist() == [[3, column] for column in range(2, 7)]


@pytest.mark.parametrize("row_count", [1, 7, ROW_COUNT])
def test_new_samples_get_the_fitted_levels(patients, write_csv_files, infer_layout, row_count):
    new_patients = patients.iloc[:row_count, ::-1].assign(visit=3)
    new_patients.loc["s0", "pain"] = 4
    training_path, new_path = write_csv_files(patients, new_patients)
    layout = infer_layout(read_views(training_path, categorical=["sex", "pain"]))
    new_data = read_like(layout, new_path)
    assert np.isnan(new_data.views[0]).sum() == 3
    assert "has not seen '4'" in " ".join(new_data.notes)

    expected = encode_patients(new_patients)
    expected[0, 4:] = layout[0]["mean"][4:]
    for source in (new_data, new_patients):
        np.testing.assert_allclose(convert_to_views(source, parse_layout(layout)).arrays[0], expected)


def test_columns_of_a_file_without_header_are_named_by_number(patients, write_csv_files, infer_layout):
    frame = patients[["age", "pain", "weight"]].assign(height=patients["weight"] + 100.25)
    paths = write_csv_files(frame, header=False, index=False)
    data = read_views(paths, categorical="column 2")
    np.testing.assert_allclose(data.views[0][:, :4], np.c_[frame.drop(columns="pain"), frame["pain"] == 1])
    np.testing.assert_array_equal(read_like(infer_layout(data), paths).views[0], data.views[0])
    np.testing.assert_allclose(read_views(paths, drop="column 2").views[0], frame.drop(columns="pain"))


def test_categorical_rows_of_a_transposed_table(patients, write_csv_files, infer_layout):
    paths = write_csv_files(patients.drop(columns="ward").iloc[:, [1, 3, 2]].T)
    data = read_views(paths, categorical="pain", orientation="columns")
    for view in (data.views[0], read_like(infer_layout(data), paths).views[0]):
        np.testing.assert_array_equal(view, np.delete(encode_patients(patients), [2, 3], axis=1))


def test_new_file_must_have_the_categorical_columns(patients, write_csv_files, infer_layout):
    training_path, new_path = write_csv_files(patients, patients.drop(columns="sex"))
    layout = infer_layout(read_views(training_path, categorical=["sex", "pain"]))
    with pytest.raises(InputError, match="lacks the column 'sex'"):
        read_like(layout, new_path)


def test_table_of_words_is_clustered_on_them(patients, write_csv_files, infer_layout):
    words = patients[["sex", "ward"]].assign(label=list("xyz") * 20, remark=patients.index + " seen")
    training_path, new_path = write_csv_files(words, words[:1])
    data = read_views(training_path)
    assert (data.kinds, data.features) == (["categorical"], [["sex=F", "sex=M", "ward=east", "ward=west"]])
    assert list(data.annotations) == ["label", "remark"]
    assert "columns of words are categorical features" in " ".join(data.notes)
    np.testing.assert_array_equal(read_like(infer_layout(data), new_path).views[0], data.views[0][:1])
    assert read_views(training_path, labels="ward").features == [["sex=F", "sex=M"]]


def test_words_beside_a_numeric_view_are_features_only_on_request(patients, write_csv_files):
    paths = write_csv_files(patients[["age", "weight"]], patients[["sex", "ward"]][::-1])
    assert read_views(paths).names == ["a"]
    data = read_views(paths, categorical="sex")
    assert data.kinds == ["measurements", "categorical"]
    np.testing.assert_array_equal(data.views[1][:, 0], patients["sex"] == "F")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": "sample"}, "'sample' has 60 distinct values in 60 rows, so it is an ID"),
        ({"categorical": "weight"}, "Remove it from --categorical"),
        ({"categorical": "gender"}, "no view file has the column 'gender'"),
        ({"categorical": "sex", "batch": "sex"}, "excludes it from the features"),
        ({"categorical": "sex", "kind": "rna"}, "has the kind rna"),
    ],
)
def test_invalid_request_is_refused(patients, write_csv_files, options, message):
    with pytest.raises(InputError, match=message):
        read_views(write_csv_files(patients), **options)
