import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

from mvcpipe import InputError
from mvcpipe.methods.registry import resolve_method
from mvcpipe.papers.autoencoding import Autoencoding
from mvcpipe.pipeline.config import validate_config
from mvcpipe.pipeline.declarations import compute_builtin_metadata, load_builtin_metadata
from mvcpipe.pipeline.gpus import acquire_device
from mvcpipe.pipeline.plan import create_job_graph

ROOT_DIRECTORY = Path(__file__).parents[2]
CONFIG_DIRECTORY = ROOT_DIRECTORY / "config"


def load_config(overrides=None):
    config = yaml.safe_load((CONFIG_DIRECTORY / "config.yaml").read_text())
    update_config(config, yaml.safe_load((CONFIG_DIRECTORY / "reproduction.yaml").read_text()))
    update_config(config, overrides or {})
    return validate_config(config, CONFIG_DIRECTORY / "schema.yaml")


@pytest.mark.parametrize("config_name", ["config", "paper", "demo"])
def test_bundled_configs_use_valid_settings(config_name):
    config = load_config(yaml.safe_load((CONFIG_DIRECTORY / f"{config_name}.yaml").read_text()))
    for entry in config["methods"].values():
        settings = entry.get("settings", {}) | config["pretrainings"].get(entry.get("pretraining"), {})
        assert settings.keys() <= resolve_method(entry["class"])().get_params().keys()


def test_pretraining_config_matches_estimator_defaults():
    config = load_config()
    for entry in config["methods"].values():
        if "pretraining" in entry:
            pretraining_params = Autoencoding(**config["pretrainings"][entry["pretraining"]]).get_params()
            assert pretraining_params.items() <= resolve_method(entry["class"])().get_params().items(), entry


def test_validate_config_parses_numeric_strings_but_not_names():
    overrides = {
        "seeds": ["1"],
        "schedule": "2",
        "methods": {"dec": {"settings": {"rate": "1e-3", "target": "all"}}},
    }
    config = load_config(overrides)
    assert (config["seeds"], config["schedule"]) == ([1], "2")
    assert config["methods"]["dec"]["settings"] == {"rate": 0.001, "target": "all"}


@pytest.mark.parametrize(
    ("suite_config", "expected_hint"),
    [
        ({"protocols": ["missing50"]}, "missing-50"),
        ({"datasets": ["Scene15"]}, "Scene-15"),
        ({"keep": ["sfn"]}, "snf"),
    ],
)
def test_validate_config_suggests_closest_suite_name(suite_config, expected_hint):
    with pytest.raises(InputError, match=expected_hint):
        load_config({"suite": suite_config})


def test_stored_metadata_matches_builtin_classes():
    assert load_builtin_metadata() == compute_builtin_metadata(), (
        "Run python -m mvcpipe.pipeline.declarations"
    )


def test_plan_module_imports_no_numeric_library():
    source = "import sys, mvcpipe.pipeline.plan; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("rule", "wildcards", "expected_stamp_count"),
    [
        ("pretrain", {"schedule": "short", "pretraining": "conv"}, 2),
        ("fit", {"schedule": "short", "method": "dcca"}, 2),
        ("fit", {"schedule": "any", "method": "careful-kmeans"}, 1),
    ],
)
def test_precision_changes_stamps_of_training_jobs_only(rule, wildcards, expected_stamp_count):
    graphs = [create_job_graph(load_config({"precision": name}), ROOT_DIRECTORY) for name in ("auto", "fp32")]
    stamps = {graph.get_job(rule, dataset="mnist-2v", seed=0, **wildcards).stamp for graph in graphs}
    assert len(stamps) == expected_stamp_count


def test_table_job_has_one_row_per_grid_point():
    table = {"title": "t", "datasets": ["NGs"], "rows": {"SNF": {"method": "snf"}}}
    grid = {"rounds": [5, 10], "width": ["0.3"]}
    config = load_config({"tables": {"t": table}, "methods": {"snf": {"grid": grid}}})
    job = create_job_graph(config, ROOT_DIRECTORY).get_job("table", table="t")
    row_labels = [group["method"] for group in job.params["run_groups"]]
    assert row_labels == ["SNF (rounds=5, width=0.3)", "SNF (rounds=10, width=0.3)"]
    assert job.dependencies[-1].params["settings"] == {"rounds": 10, "width": 0.3}


def test_views_stamp_depends_on_every_input_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ranger").mkdir()
    paths = [tmp_path / name for name in ("cells.h5ad", "ranger/matrix.mtx", "about.csv", "truth.csv")]
    entry = {"files": ["cells.h5ad:counts", "ranger"], "annotations": "about.csv", "labels": "truth.csv"}
    config = load_config({"datasets": {"custom": entry | {"n_clusters": 2}}})
    for path in paths:
        path.touch()
    stamps = set()
    for path in paths:
        path.write_text("changed")
        stamps.add(create_job_graph(config, ROOT_DIRECTORY).get_job("views", dataset="custom").stamp)
    assert len(stamps) == len(paths)


def test_acquire_device_prefers_idle_devices(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", os.fspath(tmp_path))
    devices = ["3", "5"]
    with acquire_device(devices, 2) as first_device:
        with acquire_device(devices, 2) as second_device, acquire_device(devices, 2) as third_device:
            assert [first_device, second_device, third_device] == ["3", "5", "3"]
        with acquire_device(devices, 1) as released_device:
            assert released_device == "5"
