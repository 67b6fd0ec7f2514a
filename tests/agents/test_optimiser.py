import torch
from torch import nn

from ucf_agents.core.optimiser import Optimiser


def first_step(matrix_rate):
    """The step of a matrix whose gradient is ten times as long in one direction as in the rest."""
    layer = nn.Linear(20, 20, bias=False)
    nn.init.zeros_(layer.weight)
    rotation = torch.linalg.qr(torch.randn(20, 20, generator=torch.manual_seed(0)))[0]
    gradient = rotation * torch.tensor([10.0] + [1.0] * 19)
    Optimiser([(layer, 0.1)], matrix_rate).step((layer.weight * gradient).sum(), rate_factor=0.5)
    return layer.weight.detach(), gradient


def test_adams_first_step_is_the_rate_against_the_sign_of_the_gradient():
    step, gradient = first_step(matrix_rate=0)
    assert torch.allclose(step, -0.05 * gradient.sign(), atol=1e-4)


def test_a_matrix_steps_about_equally_far_in_every_direction():
    step, gradient = first_step(matrix_rate=2)
    lengths = torch.linalg.svdvals(step)
    assert 0.6 < lengths.min() <= lengths.max() < 1.3
    assert (step * gradient).sum() < 0
