import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvcpipe import analyse
from mvcpipe.analysis import diagnostics, embedding_2d, markers, result_summary
from mvcpipe.analysis.report import images, plots
from mvcpipe.analysis.report.page import render_report
from mvcpipe.data.dataset import Dataset


@pytest.fixture(autouse=True)
def small_landmark_count(monkeypatch):
    monkeypatch.setitem(embedding_2d.LANDMARK_COUNTS, "tsne", 30)


def analyse_and_render(data, k=3, **options):
    study = analyse(data, k, **{"method": "kmeans", "settings": {"restarts": 2}, "refits": 0} | options)
    return study, render_report(study)


def parse_elements(html):
    elements, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed(html)
    return elements


def extract_section(html, name):
    return re.search(rf'<section id="{name}">.*?</section>', html, re.DOTALL)[0]


def build_clinical_table(true_labels, prefix="kind"):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            prefix: [f"{prefix}{label}" for label in true_labels],
            "age": np.where(true_labels == 0, np.nan, rng.normal(60, 9, len(true_labels))),
            f"{prefix} time": rng.exponential(1 + 3 * true_labels),
            f"{prefix} event": rng.random(len(true_labels)) < 0.8,
        }
    )


def test_report_has_every_section_and_no_external_resources(blobs):
    (first_view, second_view), true_labels = blobs()
    pixels = 80 * true_labels[:, None, None, None] + np.random.default_rng(0).integers(9, size=(300, 5, 7, 3))
    data = Dataset(
        [first_view, sparse.csr_array(second_view), np.uint8(pixels)], list("abc"), labels=true_labels
    )
    data.annotations = build_clinical_table(true_labels)
    study, html = analyse_and_render(data, [3, 2, 5], survival="kind time,kind event", refits=None)
    elements = parse_elements(html)
    assert {attributes["id"] for tag, attributes in elements if tag == "section"} == {
        *("map", "sizes", "views", "sankey", "survival", "markers", "images", "annotations"),
        *("scores", "stability", "low-confidence", "inputs"),
    }
    urls = [
        value for _, attributes in elements for key, value in attributes.items() if key in ("src", "href")
    ]
    assert len(urls) == 3 * images.IMAGES_PER_CLUSTER and all(
        url.startswith("data:image/png") for url in urls
    )
    assert "<script" not in html and "url(" not in html
    assert not re.search(r"\bnan\b", re.sub(r'src=".*?"', "", html))
    assert re.findall("<label.*?>(.*?)<", html) == ["k = 3", "k = 2", "k = 5", "confidence", "kind", "age"]
    assert study.diagnostics.subsample_scores["acc"] == study.diagnostics.baseline_scores["acc"] == 100
    assert [refit.ari for refit in study.diagnostics.refits] == [1]
    assert "The clustering is firm." in html and "optimistic" in extract_section(html, "markers")
    assert study.survival.p < 1e-6


def test_user_text_is_escaped_in_html_and_csv(blobs, tmp_path):
    (first_view, _), true_labels = blobs()
    injection_payload = '="><marquee>x</marquee>'
    data = Dataset(
        [first_view],
        [injection_payload],
        [f"{injection_payload}{i}" for i in range(300)],
        [[injection_payload] * 20],
        notes=[injection_payload],
    )
    data.annotations = build_clinical_table(true_labels, injection_payload).rename(
        columns={f"{injection_payload} event": "<marquee>"}
    )
    study, html = analyse_and_render(data, survival=(f"{injection_payload} time", "<marquee>"))
    assert "marquee" not in {tag for tag, _ in parse_elements(html)}
    assert "&lt;marquee&gt;x" in html
    for path in study.save(tmp_path):
        if path.suffix == ".csv":
            csv_values = pd.read_csv(path, dtype=str).fillna("").to_numpy().ravel()
            assert {value[0] for value in csv_values if "marquee" in value} == {"'"}


def test_noise_view_has_zero_ari(blobs):
    (first_view, second_view), _ = blobs()
    noise = np.random.default_rng(0).normal(size=(300, 30))
    second_view[:60] = np.nan
    views = analyse_and_render([first_view, second_view, noise])[0].diagnostics.view_agreements
    assert [view.ari for view in views] == pytest.approx([1, 1, 0], abs=0.05)
    assert [view.observed_fraction for view in views] == [1, 0.8, 1]


def test_large_dataset_with_graph_is_subsampled_and_reported(blobs, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_SAMPLES", 100)
    monkeypatch.setattr(diagnostics, "MAX_COLUMNS", 10)
    monkeypatch.setattr(markers, "MAX_SAMPLES", 200)
    (first_view, _), true_labels = blobs(sizes=(300, 200, 100))
    adjacency = sparse.csr_array(
        (true_labels[:, None] == true_labels) & (np.random.default_rng(0).random((600, 600)) < 0.05)
    )
    study, html = analyse_and_render(
        Dataset([first_view, adjacency * 1.0], ["a", "links"], kinds=[None, "graph"]), refits=1
    )
    assert study.diagnostics.subsample_size < 130 and extract_section(html, "map").count("<circle") < 40
    assert (
        f"a random subset of {study.diagnostics.subsample_size} samples" in html
        and "on 200 random samples" in html
    )
    assert sorted(study.sizes) == [100, 200, 300] and study.diagnostics.stability == 1
    assert set(study.markers.view) == {"a"} and np.isfinite(study.map).all()


def build_unsorted_csr(x):
    x = sparse.csr_array(x[:, ::-1])
    return sparse.csr_array((x.data, x.shape[1] - 1 - x.indices, x.indptr), x.shape)


@pytest.mark.parametrize(
    "convert_view", [np.ndarray.tolist, sparse.csc_matrix, sparse.coo_array, pd.DataFrame, build_unsorted_csr]
)
def test_markers_are_independent_of_matrix_format(blobs, convert_view):
    (first_view, second_view), _ = blobs(sizes=(20, 20, 20))
    first_view[first_view < 0] = 0
    actual, expected = (
        analyse_and_render([x, second_view])[0].markers.drop(columns="feature")
        for x in (convert_view(first_view), first_view)
    )
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("sample_count", [2, 3, 7])
def test_report_renders_few_samples_without_nan(sample_count):
    html = analyse_and_render([np.arange(sample_count)[:, None] ** 2], k=2)[1]
    assert extract_section(html, "map").count("<circle") == sample_count
    assert not re.search(r"\bnan\b", html)


@pytest.mark.parametrize(
    ("structure", "refit_ari", "verdict"),
    [
        ({"found": True, "verdict": "firm"}, None, "firm"),
        ({"found": True, "verdict": "firm"}, 0.5, "one of several"),
        ({"found": True, "verdict": "one of several"}, 1.0, "one of several"),
        ({"found": False, "verdict": "absent"}, 1.0, "absent"),
        ({"found": True}, None, "untested"),
    ],
)
def test_verdict_is_minimum_of_model_verdict_and_refit_stability(structure, refit_ari, verdict):
    study = analyse_and_render([np.arange(9)[:, None] ** 2], k=2)[0]
    study.diagnostics.structure = structure | {"reason": ""}
    study.diagnostics.refits = [] if refit_ari is None else [diagnostics.Refit(seed=1, ari=refit_ari)]
    assert result_summary.VERDICT_HEADLINES[verdict] in str(study) and result_summary.VERDICT_HEADLINES[
        verdict
    ] in render_report(study)


def test_summary_and_report_list_all_supported_k():
    study = analyse_and_render([np.arange(9)[:, None] ** 2])[0]
    scores = np.array([0.8, 0.9, 0.1, 0.85])
    study.model.k_evidence_ = {"k": np.arange(2, 6), "score": scores, "measure": "m", "supported": [3, 5, 2]}
    line, html = "Well supported: k = 2, 3, 5. Compare them with -k 3,2,5.", render_report(study)
    assert line in str(study) and line in html and html.count('class="supported"') == 2


def test_sankey_links_of_nested_clusters_do_not_cross():
    fine_labels = np.random.default_rng(0).integers(6, size=600)
    diagram = plots.build_sankey_diagram({6: fine_labels, 2: fine_labels % 2}, primary_k=6)
    top_offsets, bottom_offsets, widths = np.array(
        [[link["top"], link["bottom"], link["width"]] for link in diagram["links"]]
    ).T
    assert len(top_offsets) == 6 and (top_offsets.argsort() == bottom_offsets.argsort()).all()
    assert widths.sum() == pytest.approx(1 - plots.NODE_GAP_FRACTION)


@pytest.mark.parametrize("feature_count", [2, 8, 100])
@pytest.mark.parametrize("sample_count", [40, 300])
def test_structure_is_detected_in_blobs_but_not_in_noise(blobs, feature_count, sample_count):
    rng = np.random.default_rng(1)
    assert diagnostics.assess_structure_after_pca(
        blobs(sizes=[sample_count // 3] * 3, widths=[feature_count], spread=12)[0][0], 3
    )["found"]
    for noise in (
        rng.normal(size=(sample_count, feature_count)),
        rng.random((sample_count, feature_count)),
        rng.exponential(size=(sample_count, feature_count)),
    ):
        assert not diagnostics.assess_structure_after_pca(noise, 3)["found"]
    assert not diagnostics.assess_structure_after_pca(
        rng.normal(size=(sample_count, feature_count)) @ rng.normal(size=(feature_count, feature_count)), 3
    )["found"]


def test_structure_is_detected_when_k_exceeds_half_the_subsample_size(blobs, monkeypatch):
    monkeypatch.setattr("mvcpipe.numerics.structure.MAX_SAMPLES", 20)
    assert diagnostics.assess_structure_after_pca(blobs(sizes=[10] * 12, widths=[8], spread=12)[0][0], 12)[
        "found"
    ]
