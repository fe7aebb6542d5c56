import numpy as np
import pytest
import torch

from mvcpipe import DEMVC, runtime
from mvcpipe.data import recipes
from mvcpipe.methods.registry import resolve_method
from mvcpipe.papers.deep.networks import build_conv_autoencoder
from mvcpipe.training import devices
from mvcpipe.training.inference import evaluate_in_blocks

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:.*clusters empty")]

SHORT_SCHEDULE = {"pretrain_steps": 20, "steps": 20, "classifier_steps": 20, "match_steps": 10, "restarts": 1}


@pytest.fixture(scope="module")
def digit_views():
    return recipes.build_digits(None, np.random.default_rng(0))[0].views


@pytest.mark.parametrize(
    "method_name", ["demvc", "dec", "idec", "dcn", "dec-da", "kscn", "ncsc", "dcca", "dccae", "mflvc"]
)
def test_cuda_fit_is_reproducible_and_cpu_transform_matches(digit_views, method_name):
    model = resolve_method(method_name)(10)
    model.set_params(**{key: value for key, value in SHORT_SCHEDULE.items() if key in model.get_params()})
    views = digit_views[: model.max_views]
    with runtime(device="cuda"):
        expected = model.fit(views).embedding_
        assert np.array_equal(model.fit(views).embedding_, expected)
    with runtime(device="cpu"):
        np.testing.assert_allclose(model.transform(views), expected, atol=1e-4 * np.abs(expected).max())


def test_cuda_graph_loss_matches_cpu_loss(digit_views):
    losses = []
    for device in ("cpu", "cuda"):
        with runtime(device=device, precision="fp32"):
            model = DEMVC(10, pretrain_steps=40, steps=20, turn=10).fit(digit_views)
        losses.append(model.history_["loss"][1:, 0])
    np.testing.assert_allclose(*losses, rtol=0.05)


def test_resumed_fit_equals_uninterrupted_fit(digit_views, tmp_path):
    model = DEMVC(10, pretrain_corruption="warp", pretrain_steps=20, steps=20, turn=10, restarts=1)
    expected = model.fit(digit_views).embedding_
    for _ in range(2):
        with runtime(checkpoints=tmp_path):
            assert np.array_equal(model.fit(digit_views).embedding_, expected)


def test_evaluate_in_blocks_bounds_memory_on_large_images():
    network, x = build_conv_autoencoder((3, 224, 224)), torch.rand(2000, 3, 224, 224, device="cuda")
    devices.move_to_device(network)
    torch.cuda.reset_peak_memory_stats()
    baseline_bytes = torch.cuda.memory_allocated()
    evaluate_in_blocks(network.encoder, x)
    assert torch.cuda.max_memory_allocated() - baseline_bytes < 2**30
