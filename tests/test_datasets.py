import hashlib
import re

import numpy as np
import pytest

import mvcpipe
from mvcpipe.datasets import catalogue


def test_catalogue_entries_have_pinned_url_checksums_and_credit():
    assert sum(entry.get("suite", True) for entry in catalogue().values()) == 28
    for entry in catalogue().values():
        assert re.fullmatch(r"https://.*/[0-9a-f]{40}/(.*/)?", entry["address"])
        assert all(re.fullmatch("[0-9a-f]{64}", sha256) for sha256 in entry["files"].values())
        assert entry["topic"] and entry["credit"] and entry["n_clusters"] >= 2


def test_load_reuses_cached_files_and_refetches_corrupt_ones(tmp_path, monkeypatch):
    (tmp_path / "mirror/custom").mkdir(parents=True)
    contents = {"x.csv": "a,b\n1.5,2\n3,4.5\n5,6\n", "y.csv": "label\nu\nv\nu\n"}
    for file_name, content in contents.items():
        (tmp_path / "mirror/custom" / file_name).write_text(content)
    checksums = {
        file_name: hashlib.sha256(content.encode()).hexdigest() for file_name, content in contents.items()
    }
    monkeypatch.setitem(catalogue(), "custom", {"address": "unused/", "files": checksums, "labels": "y.csv"})
    monkeypatch.setenv("MVCPIPE_MIRROR", str(tmp_path / "mirror"))
    view_path, _ = mvcpipe.datasets.fetch("custom", tmp_path)
    view_path.write_text("truncated")
    (tmp_path / "mirror/custom/y.csv").unlink()
    data = mvcpipe.datasets.load("custom", tmp_path)
    assert [x.shape for x in data.views] == [(3, 2)] and list(data.labels) == [0, 1, 0]


def test_load_lists_valid_names_for_unknown_name():
    with pytest.raises(mvcpipe.InputError, match="Scene-15"):
        mvcpipe.datasets.load("scene15")


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "sample_count", "view_count"), [("Scene-15", 4485, 3), ("COREAD", 121, 3), ("nutrimouse", 40, 2)]
)
def test_real_dataset_has_expected_size(name, sample_count, view_count, shared, tmp_path):
    data = mvcpipe.datasets.load(name, tmp_path, mirror=shared / "raw")
    assert (len(data), len(data.views)) == (sample_count, view_count)
    assert len(np.unique(data.labels)) == catalogue()[name]["n_clusters"]
