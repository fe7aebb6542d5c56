from pathlib import Path

import yaml

from mvcpipe import ConsensusMVC


def test_ablation_leaves_out_each_refiner_and_base_clusterer():
    config = yaml.safe_load((Path(__file__).parents[2] / "config/ablation.yaml").read_text())
    defaults = ConsensusMVC().get_params()
    expected_settings = [
        {setting: [name for name in defaults[setting] if name != omitted_name]}
        for setting in ("refiners", "proposals")
        for omitted_name in defaults[setting]
    ]
    assert [entry["settings"] for entry in config["methods"].values()] == expected_settings
    assert config["suite"]["ablation"] == ["consensus", *config["methods"]]
