"""--where, and the quality metrics that it is mostly used on."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvcpipe import Dataset, InputError, read_views
from mvcpipe.io.conditions import filter_samples, parse_condition
from mvcpipe.io.quality_metrics import add_quality_metrics


@pytest.fixture
def data():
    columns = {
        "age": [20, 35, np.nan, 50],
        "cell type": ["T, CD4", "B", "B", None],
        "doublet": [True, False, False, False],
        "a<b": np.array([0.1, 0.2, 0.3, 0.4], np.float32),
    }
    x = np.arange(16.0).reshape(4, 4)
    return Dataset([x, x], ["x", "graph"], kinds=[None, "graph"], annotations=pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("conditions", "expected_rows"),
    [
        (["age<35"], [0]),
        ([" age <= 35 "], [0, 1]),
        (["age>2e1", "age!=50"], [1]),
        (["age in 20, 50"], [0, 3]),
        (["age not in [20]"], [1, 3]),
        (["cell type=T, CD4"], [0]),
        (["cell type != 'B'"], [0]),
        (["cell type in ('T, CD4', 'B')"], [0, 1, 2]),
        (["doublet==false"], [1, 2, 3]),
        (["'a<b'<=0.2"], [0, 1]),
    ],
)
def test_conditions_select_samples(data, conditions, expected_rows):
    result = filter_samples(data, list(map(parse_condition, conditions)))
    np.testing.assert_array_equal(result.views[0], data.views[0][expected_rows])
    np.testing.assert_array_equal(result.views[1], data.views[1][np.ix_(expected_rows, expected_rows)])
    assert result.samples == [str(row + 1) for row in expected_rows]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "is not a condition"),
        ("age=>3", "is not a condition"),
        ("aeg<3", "no annotation is named 'aeg'. The annotations are: 'age'"),
        ("age<10+20", "'10\\+20' is not a number"),
        ("age>20 and age<50", "Repeat --where"),
        ("age>99", "no sample meets it. Its values range from 20 to 50"),
        ("cell type>B", "needs numbers"),
        ("cell type!=b", "no sample has the value 'b'. Its values are: 'B', 'T, CD4'"),
    ],
)
def test_invalid_conditions_are_refused(data, condition, message):
    with pytest.raises(InputError, match=message):
        filter_samples(data, [parse_condition(condition)])


def test_a_feature_is_filtered_after_drop(frame_pair, write_csv_files):
    frame = frame_pair[0]
    paths = write_csv_files(frame)
    with pytest.raises(InputError, match="pass it to --drop"):
        read_views(paths, where="a>0")
    assert read_views(paths, where="a>0", drop="a").samples == list(frame.index[frame["a"] > 0])


def test_a_cluster_of_an_earlier_run_is_selected(frame_pair, write_csv_files):
    frame, _, classes = frame_pair
    earlier_labels = pd.DataFrame({"cluster": classes, "confidence": 0.9}, frame.index.rename("sample"))
    view_path, label_path = write_csv_files(frame, earlier_labels[5:])
    data = read_views(view_path, annotations=label_path, where="cluster==1")
    assert data.samples == list(frame.index[5:][classes[5:] == 1])
    assert data.labels is None


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
@pytest.mark.parametrize("gene", ["MT-CO1", "mt-Nd1", "MT.ND1", "ENSG00000198804.2", "ENSMUSG00000064351"])
def test_quality_metrics(convert, gene):
    counts = convert([[1, 0, 3], [0, 0, 0], [2, 8, np.nan], [np.nan] * 3])
    data = add_quality_metrics(Dataset([counts], ["x"], features=[[gene, "MT2A", "MTOR"]], kinds=["rna"]))
    assert list(data.annotations) == ["total_counts", "detected_genes", "mito_fraction"]
    np.testing.assert_array_equal(data.annotations, [[4, 2, 0.25], [0, 0, 0], [10, 2, 0.2], [np.nan] * 3])


def test_quality_metrics_keep_annotations_and_need_gene_names():
    annotations = pd.DataFrame({"total_counts": [7, 8]})
    data = add_quality_metrics(Dataset([np.eye(2)], ["x"], kinds=["rna"], annotations=annotations))
    assert data.annotations.to_dict("list") == {"total_counts": [7, 8], "detected_genes": [1, 1]}
    assert add_quality_metrics(Dataset([np.eye(2)], ["x"], kinds=["protein"])).annotations is None


def test_mito_fraction_without_mitochondrial_genes_raises_with_the_cause():
    counts = np.random.default_rng(0).poisson(3, (10, 2))
    data = add_quality_metrics(Dataset([counts], ["rna"], features=[["CD3E", "LYZ"]], kinds=["rna"]))
    with pytest.raises(InputError, match="no gene is named as mitochondrial"):
        filter_samples(data, [parse_condition("mito_fraction<0.1")])
