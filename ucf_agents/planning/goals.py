"""A breadth-first search in zc, with zu held still, for the way to where a goal frame has zc.

It needs no reward. Two imagined latents are one place if they are closer than half a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

MAX_PLACES = 1024
"""The most places that the search visits from one observation."""

Imagine = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From latents to the next zc, (batch, actions, zc), and whether the episode then ends."""

_SAME_PLACE_BELOW = 0.5  # in steps
_FAR_AWAY = 1e9


class Paths(NamedTuple):
    """After its length, a path stays where it is."""

    actions: Tensor
    """(roots, steps)"""
    places: Tensor
    """The zc from the root on, (roots, steps + 1, zc)."""
    lengths: Tensor
    arrives: Tensor
    """Whether each path ends at its goal. If not, it ends at the nearest place that was found."""


def same_place_below(zc: Tensor, next_zc: Tensor) -> Tensor:
    """For each root, from the longest step that it can take."""
    return _SAME_PLACE_BELOW * (next_zc - zc[:, None]).norm(dim=2).amax(dim=1)


def is_near_any(zc: Tensor, others: Tensor, radius: Tensor) -> Tensor:
    """`zc` is (batch, n), `others` is (batch, any number, n), and `radius` is (batch,)."""
    return ((others - zc[:, None]).norm(dim=2) <= radius[:, None]).any(dim=1)


def paths_to(imagine: Imagine, roots: Tensor, goals: Tensor, avoided: Tensor) -> Paths:
    """`goals` is a zc for each root, and `avoided` is (roots, any number, zc)."""
    count, size = goals.shape
    every_root = torch.arange(count, device=roots.device)
    first_steps, _ = imagine(roots)
    radius = same_place_below(roots[:, :size], first_steps)
    tree = _Tree(roots[:, :size])
    arrives = is_near_any(roots[:, :size], goals[:, None], radius)

    # The frontier lists its places by their root and their number in that root's tree.
    owners = every_root[~arrives]
    numbers = torch.zeros_like(owners)
    while len(owners):
        next_zc, ends = imagine(torch.cat([tree.places[owners, numbers], roots[owners, size:]], 1))
        reached = []
        for action in range(next_zc.shape[1]):
            zc = next_zc[:, action]
            is_goal = is_near_any(zc, goals[owners, None], radius[owners])
            is_new = ~is_near_any(zc, tree.known(owners), radius[owners])
            is_allowed = ~is_near_any(zc, avoided[owners], radius[owners])
            is_kept = is_new & is_allowed & (is_goal | ~ends[:, action])
            reached.append(tree.add(owners[is_kept], zc[is_kept], numbers[is_kept], action))
            arrives[owners[is_kept & is_goal]] = True
        owners, numbers = torch.cat(reached, dim=1)
        order = owners.argsort(stable=True)
        order = order[~arrives[owners[order]]]
        owners = owners[order]
        numbers = numbers[order]

    nearest = (tree.places - goals[:, None]).norm(dim=2).argmin(dim=1)
    staying = (first_steps - roots[:, None, :size]).norm(dim=2).argmin(dim=1)
    return Paths(*tree.paths_to(nearest, staying), arrives)


class _Tree:
    """For each root, the places that were reached, and the place and action that led to each."""

    def __init__(self, starts: Tensor) -> None:
        count, size = starts.shape
        self.places = starts.new_full((count, MAX_PLACES, size), _FAR_AWAY)
        self.places[:, 0] = starts
        self._parents = torch.zeros(count, MAX_PLACES, dtype=torch.long, device=starts.device)
        self._actions = torch.zeros_like(self._parents)
        self._depths = torch.zeros_like(self._parents)
        self._counts = torch.ones_like(self._parents[:, 0])

    def known(self, owners: Tensor) -> Tensor:
        return self.places[owners, : int(self._counts.max())]

    def add(self, owners: Tensor, places: Tensor, parents: Tensor, action: int) -> Tensor:
        """`owners` must be sorted. It returns the owners and numbers of those that had room."""
        rank = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
        numbers = self._counts[owners] + rank
        has_room = numbers < MAX_PLACES
        at = (owners[has_room], numbers[has_room])
        self.places[at] = places[has_room]
        self._parents[at] = parents[has_room]
        self._actions[at] = action
        self._depths[at] = self._depths[at[0], parents[has_room]] + 1
        self._counts += at[0].bincount(minlength=len(self._counts))
        return torch.stack(at)

    def paths_to(self, lasts: Tensor, staying: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        roots = torch.arange(len(lasts), device=lasts.device)
        lengths = self._depths[roots, lasts]
        steps = max(int(lengths.max()), 1)
        actions = staying[:, None].repeat(1, steps)
        places = self.places[roots, lasts][:, None].repeat(1, steps + 1, 1)
        numbers = lasts
        for step in reversed(range(steps)):
            is_on_path = lengths > step
            actions[is_on_path, step] = self._actions[roots, numbers][is_on_path]
            numbers = torch.where(is_on_path, self._parents[roots, numbers], numbers)
            places[:, step] = self.places[roots, numbers]
        return actions, places, lengths
