"""Lookahead by equations 8 and 9 of Kooi et al., one tree level of a whole batch at a time.

    Q⁰ = Q        Qᵈ(z, a) = P(z, a) + Γ(z, a) · max Qᵈ⁻¹(z′, a′)        value = Q⁰ + … + Qᴰ

The roots try every action. Below them, the max is over the `breadth` best actions by Q.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ucf_agents.core.world_model import WorldModel

MERGE_ABOVE = 64
"""Once a root could have more nodes than this in one level, nodes that look alike are merged."""


class _Level(NamedTuple):
    """Each tensor is (nodes, tried actions). `children` are rows of the next level."""

    actions: Tensor
    q_values: Tensor
    rewards: Tensor
    discounts: Tensor
    children: Tensor


class Result(NamedTuple):
    values: Tensor
    """(roots, actions)"""
    actions: Tensor
    """(roots, depth), along the best path."""
    latents: Tensor
    """(roots, depth + 1, n), from the root on."""
    discounts: Tensor
    """(roots, depth)"""


def search(model: WorldModel, roots: Tensor, depth: int, breadth: int) -> Result:
    nodes, levels, leaf_values = _expand(model, roots, depth, breadth)
    if not levels:
        nothing = roots[:, :0]
        return Result(leaf_values, nothing.long(), roots[:, None], nothing)

    # `best[node, d]` is that node's max Qᵈ, for every d that the levels below it allow.
    best, totals = leaf_values.amax(dim=1, keepdim=True), []
    for level in reversed(levels):
        deeper = level.rewards[..., None] + level.discounts[..., None] * best[level.children]
        by_depth = torch.cat([level.q_values[..., None], deeper], dim=2)
        best = by_depth.amax(dim=1)
        totals.append(by_depth.sum(dim=2))

    at = torch.arange(len(roots), device=roots.device)
    actions, latents, discounts = [], [roots], []
    for level, total, below in zip(levels, reversed(totals), nodes[1:], strict=True):
        choice = total[at].argmax(dim=1)
        actions.append(level.actions[at, choice])
        discounts.append(level.discounts[at, choice])
        at = level.children[at, choice]
        latents.append(below[at])
    return Result(totals[-1], *(torch.stack(each, 1) for each in (actions, latents, discounts)))


def _expand(
    model: WorldModel, roots: Tensor, depth: int, breadth: int
) -> tuple[list[Tensor], list[_Level], Tensor]:
    nodes, levels = [roots], []
    owners = torch.arange(len(roots), device=roots.device)
    q_values = model.q_values(roots)
    tried = torch.arange(q_values.shape[1], device=roots.device).expand_as(q_values)
    widest, resolution = 1, getattr(model, "resolution", None)
    for _ in range(depth):
        rows = torch.arange(len(tried), device=roots.device)[:, None]
        after, rewards, discounts = (each[rows, tried] for each in model.imagine(nodes[-1]))
        after, owners = after.flatten(0, 1), owners.repeat_interleave(tried.shape[1])
        children = torch.arange(len(after), device=roots.device)
        widest *= tried.shape[1]
        if resolution is not None and widest > MERGE_ABOVE:
            kept, children = _merge(after, owners, resolution)
            after, owners = after[kept], owners[kept]
        levels.append(
            _Level(tried, q_values[rows, tried], rewards, discounts, children.view_as(tried))
        )
        nodes.append(after)
        q_values = model.q_values(after)
        tried = q_values.topk(min(breadth, q_values.shape[1]), dim=1).indices
    return nodes, levels, q_values


def _merge(latents: Tensor, owners: Tensor, resolution: Tensor) -> tuple[Tensor, Tensor]:
    """The first of each set of a root's nodes that round alike, and each node's set."""
    cells = torch.cat([(latents / resolution).round().long(), owners[:, None]], dim=1).cpu()
    multipliers = torch.randint(2**62, cells.shape[1:], generator=torch.Generator().manual_seed(0))
    keys, sets = (cells * multipliers).sum(dim=1).unique(return_inverse=True)
    first = torch.full_like(keys, len(sets)).scatter_reduce(
        0, sets, torch.arange(len(sets)), "amin"
    )
    return first.to(latents.device), sets.to(latents.device)
