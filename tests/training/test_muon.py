import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mvcpipe import runtime
from mvcpipe.training import muon


@given(row_count=st.integers(1, 20), extra_columns=st.integers(20, 60), scale=st.sampled_from([1e-6, 1, 1e6]))
def test_orthogonalization_moves_singular_values_near_one(row_count, extra_columns, scale):
    generator = torch.Generator().manual_seed(0)
    x = scale * torch.randn(2, row_count, row_count + extra_columns, generator=generator)
    with runtime(precision="fp32"):
        singular_values = torch.linalg.svdvals(muon.orthogonalize_matrices(x))
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25


@pytest.mark.parametrize("shape", [(6, 40), (40, 6), (6, 2, 3, 3)])
def test_step_matches_pytorch_muon_on_the_flattened_weight(shape):
    torch.manual_seed(0)
    memory_format = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    actual = nn.Parameter(torch.zeros(shape).contiguous(memory_format=memory_format))
    expected = nn.Parameter(torch.zeros(shape).flatten(1))
    optimizers = [
        muon.Muon([{"params": [actual], "lr": torch.tensor(0.1)}]),
        torch.optim.Muon([expected], lr=0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(3, *shape):
        actual.grad, expected.grad = torch.empty_like(actual).copy_(gradient), gradient.flatten(1)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(actual.flatten(1), expected, atol=0.01, rtol=0)
    assert actual.abs().max() > 0.05


def test_split_assigns_vectors_wide_layers_and_flagged_groups_to_adam():
    shapes = [(99, 9, 3, 3), (4, 99), (99, 99), (9,), (2, 3, 4)]
    kernel, narrow_weight, wide_weight, bias, centroids = map(torch.zeros, shapes)
    groups = [{"params": [kernel, narrow_weight, wide_weight, bias]}, {"params": [centroids], "adam": True}]
    muon_shapes, adam_shapes = (
        [[parameter.shape for parameter in group["params"]] for group in optimizer_groups]
        for optimizer_groups in muon.split_parameter_groups(groups, 8)
    )
    assert muon_shapes == [[kernel.shape, narrow_weight.shape]]
    assert adam_shapes == [[bias.shape], [wide_weight.shape], [centroids.shape]]
