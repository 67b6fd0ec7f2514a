"""Lookahead by equations 8 and 9 of Kooi et al., one level of a whole batch at a time.

    Q⁰ = Q        Qᵈ(z, a) = P(z, a) + Γ(z, a) · max Qᵈ⁻¹(z′, a′)        value = Q⁰ + … + Qᴰ

The roots try every action. Below them, the max is over the `breadth` best actions by Q. A large
search keeps a transposition table: latents that round alike are one node, which is expanded once.
Where few places can be reached, as in a maze, depth then costs little.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ucf_agents.core.world_model import WorldModel

MERGE_ABOVE = 64
"""Nodes are merged if a root could have more than this in one level."""

_ENDED_BELOW = 0.1  # a discount


class _Graph(NamedTuple):
    """Each tensor but the first is (nodes, actions). The roots are the first nodes."""

    latents: Tensor
    q_values: Tensor
    rewards: Tensor
    """Where an action was not tried, this is −∞, or at a leaf its Q-value."""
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
    graph = _expand(model, roots, depth, breadth)
    sums = [graph.q_values]
    q_values = graph.q_values
    for _ in range(depth):
        q_values = graph.rewards + graph.discounts * q_values.amax(dim=1)[graph.children]
        sums.append(sums[-1] + q_values)

    node = torch.arange(len(roots), device=roots.device)
    actions = roots.new_empty((len(roots), depth), dtype=torch.long)
    nodes = [node]
    for step in range(depth):
        actions[:, step] = sums[depth - step][nodes[-1]].argmax(dim=1)
        nodes.append(graph.children[nodes[-1], actions[:, step]])
    path = torch.stack(nodes, dim=1)
    return Result(
        sums[-1][node], actions, graph.latents[path], graph.discounts[path[:, :-1], actions]
    )


def _expand(model: WorldModel, roots: Tensor, depth: int, breadth: int) -> _Graph:
    latents = roots
    q_values = model.q_values(roots)
    count = q_values.shape[1]
    resolution = getattr(model, "resolution", None)
    is_large = depth and count * breadth ** (depth - 1) > MERGE_ABOVE
    table = _Table(roots, resolution) if is_large and resolution is not None else None
    most_nodes = getattr(model, "most_nodes", None)
    owners = torch.arange(len(roots), device=roots.device)
    is_open = torch.ones_like(owners, dtype=torch.bool)
    levels: list[_Graph] = []
    total = 0
    while True:
        numbers = torch.arange(total, total + len(latents), device=roots.device)
        total += len(latents)
        stay = numbers[:, None].repeat(1, count)
        level = _Graph(latents, q_values, q_values.clone(), torch.zeros_like(q_values), stay)
        levels.append(level)
        if table and most_nodes:
            is_open &= table.sizes[owners] < most_nodes
        if len(levels) > depth or not is_open.any():
            return _Graph(*map(torch.cat, zip(*levels, strict=True)))

        rows = is_open.nonzero()
        actions = q_values[is_open].topk(breadth if len(levels) > 1 else count, dim=1).indices
        tried = (torch.arange(len(rows), device=roots.device)[:, None], actions)
        after, rewards, discounts = (each[tried] for each in model.imagine(latents[is_open]))
        latents = after.flatten(0, 1)
        owners = owners[is_open].repeat_interleave(actions.shape[1])
        children = torch.arange(total, total + len(latents), device=roots.device)
        is_open = torch.ones_like(owners, dtype=torch.bool)
        if table:
            goes_on = discounts.flatten() > _ENDED_BELOW
            new, children = table.add(latents, owners, goes_on)
            latents, owners, is_open = latents[new], owners[new], goes_on[new]
        level.rewards[rows] = -torch.inf
        level.rewards[rows, actions] = rewards.to(q_values)
        level.discounts[rows, actions] = discounts.to(q_values)
        level.children[rows, actions] = children.view_as(actions)
        q_values = model.q_values(latents) if len(latents) else q_values[:0]


class _Table:
    """The hash of each node so far, in the order of their numbers."""

    def __init__(self, roots: Tensor, resolution: Tensor) -> None:
        self._resolution = resolution
        fixed_seed = torch.Generator().manual_seed(0)
        self._factors = torch.randint(2**62, (roots.shape[1] + 2,), generator=fixed_seed)
        owners = torch.arange(len(roots), device=roots.device)
        self._hashes = self._hashed(roots, owners, torch.ones_like(owners))
        self.sizes = torch.ones_like(owners)

    def add(self, latents: Tensor, owners: Tensor, goes_on: Tensor) -> tuple[Tensor, Tensor]:
        """The rows that are new nodes, and the number of each row's node."""
        known = len(self._hashes)
        hashes = torch.cat([self._hashes, self._hashed(latents, owners, goes_on)])
        distinct, groups = hashes.unique(return_inverse=True)
        places = torch.arange(len(hashes))
        firsts = torch.full_like(distinct, len(hashes)).scatter_reduce(0, groups, places, "amin")
        is_kept = firsts[groups] == places
        self._hashes = hashes[is_kept]
        numbers = (is_kept.cumsum(0) - 1)[firsts[groups[known:]]]
        new = is_kept[known:].nonzero()[:, 0].to(latents.device)
        self.sizes += owners[new].bincount(minlength=len(self.sizes))
        return new, numbers.to(latents.device)

    def _hashed(self, latents: Tensor, owners: Tensor, goes_on: Tensor) -> Tensor:
        rounded = (latents / self._resolution).round().long()
        identity = torch.cat([rounded, owners[:, None], goes_on[:, None]], dim=1).cpu()
        return (identity * self._factors).sum(dim=1)
