import contextlib
import copy
import sys

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from ucf_agents.core.optimiser import Optimiser


def first_step(matrix_rate):
    """The step of a matrix whose gradient is ten times as long in one direction as in the rest."""
    layer = nn.Linear(20, 20, bias=False)
    nn.init.zeros_(layer.weight)
    rotation = torch.linalg.qr(torch.randn(20, 20, generator=torch.manual_seed(0)))[0]
    gradient = rotation * torch.tensor([10.0] + [1.0] * 19)
    optimiser = Optimiser([(layer, 0.1)], matrix_rate, for_muon=layer.parameters())
    optimiser.step((layer.weight * gradient).sum(), rate_factor=0.5)
    return layer.weight.detach(), gradient


def test_adams_first_step_is_the_rate_against_the_sign_of_the_gradient():
    step, gradient = first_step(matrix_rate=0)
    assert torch.allclose(step, -0.05 * gradient.sign(), atol=1e-4)


def test_a_matrix_steps_about_equally_far_in_every_direction():
    step, gradient = first_step(matrix_rate=2)
    lengths = torch.linalg.svdvals(step)
    assert 0.6 < lengths.min() <= lengths.max() < 1.3
    assert (step * gradient).sum() < 0


@pytest.mark.parametrize("shape", [(3, 5), (4, 4)])
def test_a_matrix_stored_by_columns_learns_resumes_and_is_copied_like_any_other(shape):
    inputs = torch.randn(8, shape[0], generator=torch.manual_seed(0))
    by_rows = nn.Linear(*shape)
    by_columns = copy.deepcopy(by_rows)
    by_columns.weight.data = by_columns.weight.data.T.contiguous().T
    plain, turned = (Optimiser([(layer, 0.1)]) for layer in (by_rows, by_columns))

    def step_both():
        plain.step(by_rows(inputs).square().sum())
        turned.step(by_columns(inputs).square().sum())
        torch.testing.assert_close(by_columns.weight, by_rows.weight)
        torch.testing.assert_close(turned.state(), plain.state())

    step_both()
    turned = Optimiser([(by_columns, 0.1)])
    turned.restore(copy.deepcopy(plain.state()))
    step_both()
    by_columns, turned = copy.deepcopy((by_columns, turned))
    step_both()


def is_subnormal(values):
    return bool(((values != 0) & (values.abs() < torch.finfo(torch.float32).tiny)).any())


class WatchingProducts(TorchDispatchMode):
    met_subnormals = False

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        if operation in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            self.met_subnormals |= any(map(is_subnormal, (*arguments, result)))
        return result


@pytest.mark.parametrize("matrix_rate", [0, 0.01])
@pytest.mark.parametrize("faded_gradient", [0, 1e-21])
def test_the_momentum_of_a_dead_unit_never_becomes_subnormal(matrix_rate, faded_gradient):
    layer = nn.Linear(20, 20, bias=False)
    optimiser = Optimiser([(layer, 1e-3)], matrix_rate, for_muon=layer.parameters())
    gradient = torch.randn(20, 20, generator=torch.manual_seed(0))
    gradient[0] = faded_gradient
    for step in range(1000):
        with WatchingProducts() if step % 20 == 0 else contextlib.nullcontext() as products:
            optimiser.step((layer.weight * gradient).sum())
        gradient[:5] = faded_gradient
        kept = optimiser.state()
        moments = [kept["matrix0"]] if matrix_rate else kept["0"].values()
        assert not any(map(is_subnormal, moments))
        assert not (products and products.met_subnormals)
    assert sys.float_info.min / 2 > 0  # the processor was not switched to flush them
