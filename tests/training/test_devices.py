import pytest
import torch

from mvcpipe import InputError, runtime
from mvcpipe.training import devices
from mvcpipe.training.inference import compute_block_size


@pytest.mark.parametrize(
    ("has_cuda", "has_mps", "expected_type"),
    [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")],
)
def test_get_device_prefers_an_available_gpu(monkeypatch, has_cuda, has_mps, expected_type):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    monkeypatch.setattr(torch.mps, "is_available", lambda: has_mps)
    assert devices.get_device().type == expected_type


@pytest.mark.parametrize(
    ("option", "value"), [("precision", "fp16"), ("device", "gpu"), ("device", "cuda:99")]
)
def test_runtime_error_names_the_invalid_option_and_value(option, value):
    with pytest.raises(InputError, match=f"{option}.*{value}"), runtime(**{option: value}):
        devices.get_device()


def test_use_seed_sets_deterministic_flags_and_restores_flags_and_rng_state(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "benchmark", True)

    def get_flags():
        return cudnn.conv.fp32_precision, cudnn.deterministic, cudnn.benchmark

    rng_state = torch.get_rng_state()
    with devices.use_seed(0):
        torch.rand(3)
        assert get_flags() == ("ieee", True, False)
    assert get_flags() == ("tf32", False, True) and cudnn.allow_tf32
    assert torch.get_rng_state().equal(rng_state)


@pytest.mark.parametrize(
    ("shape", "expected_size"),
    [((1, 28, 28), 5349), ((3, 224, 224), 27), ((3, 4096, 4096), 1), ((10,), 8192)],
)
def test_gpu_block_size_is_bounded_by_input_bytes(shape, expected_size):
    assert compute_block_size(torch.empty(10_000, *shape, device="meta")) == expected_size
