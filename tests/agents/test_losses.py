"""Losses on numbers that one can check by hand, and where their gradients go."""

import math

import numpy as np
import pytest
import torch

from ucf_agents import pretrain
from ucf_agents.finding.track import track_of
from ucf_agents.pretraining import losses
from ucf_agents.pretraining.batches import Batch, Sampler

ZC, ZU = {"encoder.stem", "encoder.controllable"}, {"encoder.stem", "encoder.uncontrollable"}
TC, TU = {"dynamics.controllable"}, {"dynamics.uncontrollable"}


def test_contrastive():
    latents, negatives = torch.tensor([[0.0, 0], [1, 1]]), torch.tensor([[3.0, 4], [1, 1]])
    latents.requires_grad_()
    loss = losses.contrastive(latents, negatives, contrast=0.2)
    assert loss.item() == pytest.approx((math.exp(-1) + 1) / 2)
    loss.backward()
    assert latents.grad[1].tolist() == [0, 0]  # equal latents, and no NaN


def test_kl():
    kl = losses.kl_from_standard_normal(torch.tensor([2.0, 0]), torch.tensor([0.0, 1]))
    assert kl.item() == pytest.approx((2 + (math.e - 2) / 2) / 2)


def test_anisotropy():
    corners = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    assert losses.anisotropy(corners + 5) == 0
    assert losses.anisotropy(corners * torch.tensor([1, 0]) + 1) == 1 / 4


def test_unexplained_by_action():
    actions = torch.eye(3)[[0, 0, 1]]
    assert losses.unexplained_by_action(torch.tensor([[1.0], [1], [-2]]), actions) < 1e-6
    assert losses.unexplained_by_action(torch.tensor([[1.0], [3], [0]]), actions) == pytest.approx(
        0.2
    )
    assert losses.unexplained_by_action(torch.zeros(3, 1), actions) == 1


def test_gradient_reversal():
    values = torch.tensor([2.0, -3.0], requires_grad=True)
    reversed_values = losses.reverse_gradient(values)
    reversed_values.square().sum().backward()
    assert (reversed_values.tolist(), values.grad.tolist()) == ([2, -3], [-4, 6])


def terms_of(data, method="ucf", **config):
    model = pretrain(data, method, steps=0, config=config, device="cpu").model.requires_grad_(True)
    model.config = model.config.changed({"updates": 100})
    passes = []

    if method == "ucf":
        heads = model.encoder.heads
        model.encoder.heads = lambda features: passes.append(heads(features)) or passes[-1]
    sampler = Sampler(data, data.spaces, np.random.default_rng(0), torch.device("cpu"))
    batch = Batch(sampler, 32, track_of(data, model.track_stride) if model.finds_agent else None)
    return model, model.losses(batch, 0), passes, batch


@pytest.mark.parametrize(
    ("config", "term", "expected"),
    [
        ({}, "controllable", ZC | TC),
        ({}, "uncontrollable", ZU | TU),
        ({}, "h1", ZC | ZU),
        ({}, "h2", ZC),
        ({"action_hint_weight": 1}, "action_hint", ZC),
        ({}, "track", ZC),
        ({"detach_uncontrollable": False}, "controllable", ZC | ZU | TC),
        ({"adversarial_weight": 1}, "adversarial", ZC | {"adversary"}),
        (
            {"adversarial_weight": 1, "adversary_moves_zu": True},
            "adversarial",
            ZC | ZU | {"adversary"},
        ),
        ({"control_loss": "inverse"}, "inverse", ZC | {"inverse"}),
        ({"spread": "reconstruction"}, "reconstruction", ZC | ZU | {"decoder"}),
    ],
)
def test_each_loss_reaches_exactly_its_parameters(maze_data, config, term, expected):
    model, terms, passes, _ = terms_of(maze_data, **config)
    terms[term].backward()
    reached = {
        ".".join(name.split(".")[: 2 if name.startswith(("encoder", "dynamics")) else 1])
        for name, parameter in model.named_parameters()
        if parameter.grad is not None and parameter.grad.any()
    }
    assert reached == expected
    assert len(passes) == 1


@pytest.mark.parametrize(
    ("spread", "expected"),
    [
        ("h1", {"h1"}),
        ("h2", {"h2"}),
        ("h1+h2", {"h1", "h2"}),
        ("reconstruction", {"reconstruction"}),
    ],
)
def test_the_spread_setting_chooses_the_terms(maze_data, spread, expected):
    _, terms, _, _ = terms_of(maze_data, spread=spread, action_hint_weight=0, contrast=0)
    assert set(terms) == expected | {"controllable", "uncontrollable", "track"}
    if spread != "reconstruction":
        assert sum(terms[name] for name in expected) == 1


def test_lc_pulls_on_the_residual_and_the_target_but_not_through_tc(maze_data):
    _, terms, [(zc, _)], _ = terms_of(maze_data)
    now, after, elsewhere = torch.autograd.grad(terms["controllable"], zc)[0].split(32)
    assert now.all()
    assert torch.equal(now, -after)
    assert not elsewhere.any()


def test_without_the_residual_lc_pulls_only_on_the_target(maze_data):
    _, terms, [(zc, _)], _ = terms_of(maze_data, residual=False)
    now, after, _ = torch.autograd.grad(terms["controllable"], zc)[0].split(32)
    assert after.all()
    assert not now.any()


def test_the_encoder_gets_the_adversarys_gradient_reversed(maze_data):
    model, terms, [(zc, zu)], _ = terms_of(
        maze_data, adversarial_weight=1, controllable_head="keypoint"
    )
    plain = (model.adversary(zc[:32]) - zu[:32].detach()).square().mean()
    wanted = [zc, model.adversary[0].weight]
    actual, unreversed = (
        torch.autograd.grad(loss, wanted) for loss in (terms["adversarial"], plain)
    )
    assert torch.allclose(actual[0], -unreversed[0])
    assert torch.allclose(actual[1], unreversed[1])


def test_h1_sees_15_values_of_zu(maze_data):
    _, terms, [(_, zu)], _ = terms_of(maze_data)
    assert 10 < torch.autograd.grad(terms["h1"], zu)[0].any(dim=0).sum() <= 15


def test_the_kl_weight_falls_by_its_factor_to_its_floor(grid_data):
    model, _, _, batch = terms_of(grid_data, "cci-vae", kl_weight=1, kl_decay=0.5, kl_floor=0.1)
    first, second, late = (model.losses(batch, update)["kl"].item() for update in (0, 1, 99))
    assert (second / first, late / first) == pytest.approx((0.5, 0.1))


def test_the_track_loss_narrows_from_covering_the_likely_cells_to_choosing_one():
    places = torch.tensor([[[0.75, 0.25]]])
    covering, choosing = torch.tensor([[[0.75, 0.25]], [[0.99, 0.01]]]).log()
    wide = losses.off_the_track(covering, places, narrowness=0)
    assert wide.item() == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))
    assert wide < losses.off_the_track(choosing, places, narrowness=0)
    narrow = losses.off_the_track(choosing, places, narrowness=1)
    assert narrow.item() == pytest.approx(-math.log(0.75 * 0.99 + 0.25 * 0.01), abs=1e-3)
    assert narrow < losses.off_the_track(covering, places, narrowness=1)
