"""Lookahead by equations 8 and 9 of Kooi et al., one tree level of a whole batch at a time.

    Q⁰ = Q        Qᵈ(z, a) = P(z, a) + Γ(z, a) · max Qᵈ⁻¹(z′, a′)        value = Q⁰ + … + Qᴰ

The roots try every action. Below them, the max is over the `breadth` best actions by Q.
"""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ucf_agents.core.world_model import WorldModel

MERGE_ABOVE = 64
"""Once a root could have more nodes than this in one level, nodes that look alike are merged."""


class _Level(NamedTuple):
    """Each tensor but the last is (nodes, tried actions). `children` are rows of the last."""

    actions: Tensor
    q_values: Tensor
    rewards: Tensor
    discounts: Tensor
    children: Tensor
    next_latents: Tensor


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
    levels, leaf_q_values = _expand(model, roots, depth, breadth)
    if not levels:
        nothing = roots[:, :0]
        return Result(leaf_q_values, nothing.long(), roots[:, None], nothing)
    values = _back_up(levels, leaf_q_values)
    return Result(values[0], *_best_path(roots, levels, values))


def _expand(
    model: WorldModel, roots: Tensor, depth: int, breadth: int
) -> tuple[list[_Level], Tensor]:
    """The levels of the tree from the top down, and the Q-values of its leaves."""
    levels = []
    nodes = roots
    root_of_node = torch.arange(len(roots), device=roots.device)
    q_values = model.q_values(nodes)
    actions = torch.arange(q_values.shape[1], device=roots.device).expand_as(q_values)
    resolution = getattr(model, "resolution", None)
    most_nodes_a_root = 1
    for _ in range(depth):
        tried = (torch.arange(len(nodes), device=roots.device)[:, None], actions)
        next_latents, rewards, discounts = (each[tried] for each in model.imagine(nodes))
        nodes = rearrange(next_latents, "node action latent -> (node action) latent")
        root_of_node = root_of_node.repeat_interleave(actions.shape[1])
        children = torch.arange(len(nodes), device=roots.device)
        most_nodes_a_root *= actions.shape[1]
        if resolution is not None and most_nodes_a_root > MERGE_ABOVE:
            kept, children = _merge(nodes, root_of_node, resolution)
            nodes = nodes[kept]
            root_of_node = root_of_node[kept]
        children = children.view_as(actions)
        levels.append(_Level(actions, q_values[tried], rewards, discounts, children, nodes))
        q_values = model.q_values(nodes)
        actions = q_values.topk(min(breadth, q_values.shape[1]), dim=1).indices
    return levels, q_values


def _back_up(levels: list[_Level], leaf_q_values: Tensor) -> list[Tensor]:
    """For each level, the sum of Qᵈ over every d that the levels below allow: (nodes, actions)."""
    values: list[Tensor] = []
    best_by_depth = leaf_q_values.amax(dim=1, keepdim=True)  # (nodes, depths)
    for level in reversed(levels):
        of_children = best_by_depth[level.children]
        looking_ahead = level.rewards[..., None] + level.discounts[..., None] * of_children
        q_by_depth = torch.cat([level.q_values[..., None], looking_ahead], dim=2)
        best_by_depth = q_by_depth.amax(dim=1)
        values.insert(0, q_by_depth.sum(dim=2))
    return values


def _best_path(
    roots: Tensor, levels: list[_Level], values: list[Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    node = torch.arange(len(roots), device=roots.device)
    actions = []
    latents = [roots]
    discounts = []
    for level, level_values in zip(levels, values, strict=True):
        best = level_values[node].argmax(dim=1)
        actions.append(level.actions[node, best])
        discounts.append(level.discounts[node, best])
        node = level.children[node, best]
        latents.append(level.next_latents[node])
    return torch.stack(actions, dim=1), torch.stack(latents, dim=1), torch.stack(discounts, dim=1)


def _merge(latents: Tensor, root_of_node: Tensor, resolution: Tensor) -> tuple[Tensor, Tensor]:
    """The first of each group of a root's nodes that round alike, and each node's group."""
    rounded = (latents / resolution).round().long()
    identity = torch.cat([rounded, root_of_node[:, None]], dim=1).cpu()
    fixed_seed = torch.Generator().manual_seed(0)
    hashes = (identity * torch.randint(2**62, identity.shape[1:], generator=fixed_seed)).sum(dim=1)
    distinct, groups = hashes.unique(return_inverse=True)
    nodes = torch.arange(len(groups))
    firsts = torch.full_like(distinct, len(nodes)).scatter_reduce(0, groups, nodes, "amin")
    return firsts.to(latents.device), groups.to(latents.device)
