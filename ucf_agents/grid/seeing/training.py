"""Training the tile network: to see the agent, and what a tile does to an agent that enters."""

import numpy as np
import torch
from scipy.cluster.vq import kmeans
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from ucf_agents.core.optimiser import minimise
from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.network import FIRST_KIND, NetworkClassifier, as_inputs, tile_network
from ucf_agents.grid.seeing.reader import as_levels, nearest
from ucf_agents.grid.seeing.sightings import SHIFTS, UNKNOWN, Sightings
from ucf_agents.grid.seeing.symbols import SymbolTable
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.rules.form import OUTSIDE

_LEARNING_RATE = 5e-3
_FRAMES_A_BATCH = 6
_STEPS_A_BATCH = 128
_MISREAD = 1e-3
_RAREST_MOVE = 0.02
_WIDENING_FROM = 0.3
_WIDENING_WEIGHT = 0.1
_SEEING_WEIGHT = 0.5
_MOST_PROTOTYPES = 16
_SAMPLED_TILES = 2000
_CHANGES_ABOVE = 0.15  # the share of the stretches

_CHANGING_MAP = (
    "Tiles start or stop blocking within an episode, as with keys, doors or boxes. Where tiles "
    "never repeat, the model can learn only a map that stands still. Turn off any backgrounds or "
    "textures."
)


class TileTrainer:
    def __init__(
        self,
        steps: Steps,
        tiles: np.ndarray,
        places: np.ndarray,
        spaces: Spaces,
        rng: np.random.Generator,
    ) -> None:
        """`tiles` and the agent's `places` have a row for each of the steps' frames."""
        self._steps = steps
        self._tiles = tiles
        self._places = places
        self._spaces = spaces
        self._rng = rng
        self._moves, self._made = _observed_moves(steps, places)
        self.moving_steps = np.flatnonzero(~steps.held_out & (self._made > 0))

    def symbol_table(self, classifier: NetworkClassifier) -> SymbolTable:
        """The frames as the planner will read them. A misread tile would pass for a change."""
        classified = classifier.classify(self._tiles, self._spaces)
        cells = classified.agent_scores.reshape(len(self._tiles), -1).argmax(axis=1)
        places = np.stack(np.divmod(cells, self._tiles.shape[2]), axis=1)
        prototypes = classified.agent_prototypes[np.arange(len(places)), *places.T].astype(np.int64)
        seen = Sightings(
            classified.symbols, np.full_like(classified.symbols, OUTSIDE), places, prototypes
        )
        changes = self._has_changed_walls(seen) | self._has_bumped_tiles(seen)
        return SymbolTable(
            classifier, seen, problems=(_CHANGING_MAP,) * int(changes.mean() > _CHANGES_ABOVE)
        )

    def _has_changed_walls(self, seen: Sightings) -> np.ndarray:
        """For each stretch, whether it ends with other walls than it began with."""
        steps = self._steps
        firsts, lasts = steps.before[steps.firsts], steps.before[steps.lasts]
        wall = FIRST_KIND + Kind.BLOCKS
        differs = (seen.maps[firsts] == wall) != (seen.maps[lasts] == wall)
        for frames in (firsts, lasts):
            differs[np.arange(len(frames)), *seen.places[frames].T] = False
        return np.asarray(differs.any(axis=(1, 2)))

    def _has_bumped_tiles(self, seen: Sightings) -> np.ndarray:
        """For each stretch, whether a tile beside the agent changes while the agent's own does not.

        A network may take a door for floor that is entered only at times, but its pixels tell.
        """
        steps = self._steps
        places = seen.places[steps.before]
        aimed = (places[:, None] + self._moves).clip(0, np.subtract(self._tiles.shape[1:3], 1))
        now = self._tiles[steps.before[:, None], aimed[..., 0], aimed[..., 1]]
        after = self._tiles[steps.after[:, None], aimed[..., 0], aimed[..., 1]]
        has_changed = (now != after).any(axis=2)
        is_bump = has_changed.any(axis=1) & ~has_changed[:, 0] & (steps.kinds == Kind.FREE)
        is_bump &= np.isin(steps.actions, steps.actions[self.moving_steps])
        return np.bincount(steps.stretches, is_bump) > 0

    def train(self, lattice: Lattice, updates: int) -> NetworkClassifier:
        steps = self._steps
        agent_tiles = self._tiles[np.arange(len(self._places)), *self._places.T]
        agent_tiles = as_levels(agent_tiles, self._spaces)
        prototypes = self._typical(agent_tiles[steps.before[self.moving_steps]])
        chances = self._guessed_chances(
            nearest(agent_tiles, prototypes)[0][steps.before], len(prototypes)
        )

        is_usable = ~steps.held_out & (chances[:, 0] < 1)
        is_usable &= (self._made != UNKNOWN) | (steps.kinds != Kind.FREE)
        chances[:, 0] += _RAREST_MOVE  # any action may come to nothing
        # Rare outcomes are drawn more often than they happen.
        cases = np.where(self._made == 0, Kind.BLOCKS, steps.kinds)
        weights = is_usable / np.bincount(cases, is_usable).clip(1)[cases] ** 0.6
        ladder = weights.cumsum()
        has_reward = bool((is_usable & (steps.kinds == Kind.REWARDS)).any())
        is_located = ~steps.held_out & ((self._made != UNKNOWN) | steps.terminated)
        frames = np.unique(steps.before[is_located])
        network = tile_network(self._tiles.shape[3], lattice)

        def loss(update: int) -> Tensor:
            widens = has_reward and update > _WIDENING_FROM * updates
            seeing = self._frame_loss(network, self._rng.choice(frames, _FRAMES_A_BATCH), widens)
            drawn = self._rng.random(_STEPS_A_BATCH) * ladder[-1]
            chosen = ladder.searchsorted(drawn, side="right")
            return seeing + self._kind_loss(network, chosen, chances[chosen])

        minimise(loss, network, _LEARNING_RATE, updates)
        return NetworkClassifier(network.requires_grad_(False), prototypes)

    def _typical(self, agent_tiles: np.ndarray) -> np.ndarray:
        """A few prototypes of the agent. There may be more of them than there are poses."""
        sample = self._rng.permutation(agent_tiles)[:_SAMPLED_TILES]
        distinct = np.unique(sample, axis=0)
        if len(distinct) <= _MOST_PROTOTYPES:
            return distinct
        return np.asarray(kmeans(sample, _MOST_PROTOTYPES, 1, rng=self._rng)[0])

    def _guessed_chances(self, prototypes: np.ndarray, prototype_count: int) -> np.ndarray:
        """Until the walls are known, the moves that were made stand in for the tried ones."""
        actions = self._steps.actions
        moving = self.moving_steps
        made = np.zeros((prototype_count, self._steps.action_count, len(self._moves)))
        np.add.at(made, (prototypes[moving], actions[moving], self._made[moving]), 1)
        made += _common_shares(made.sum(axis=0))
        made[..., 0] = ~made.any(axis=2)
        return np.asarray(_common_shares(made)[prototypes, actions], np.float32)

    def _frame_loss(self, network: nn.Module, frames: np.ndarray, widens: bool) -> Tensor:
        outputs = network(as_inputs(self._tiles[frames], self._spaces)).flatten(1, 2)
        cells = torch.as_tensor(self._places[frames] @ [self._tiles.shape[2], 1])
        scores = outputs[..., 0]
        own = scores.gather(1, cells[:, None])
        others = scores.scatter(1, cells[:, None], 0)
        # This makes zero the line between the agent and all other tiles.
        off_the_line = softplus(-own).mean() + others.logsumexp(dim=1).mean()
        loss = cross_entropy(scores, cells) + _SEEING_WEIGHT * off_the_line
        if not widens:
            return loss
        # Random play reaches the reward in few levels, but sees it in most. So a frame's best
        # candidate is taken for one more example, unless it is too unlikely to be one.
        rewarding = outputs[..., 1:].softmax(dim=2)[..., Kind.REWARDS]
        best_candidate = rewarding.scatter(1, cells[:, None], 0).amax(dim=1)
        return loss - _WIDENING_WEIGHT * (best_candidate + _MISREAD).log().mean()

    def _kind_loss(self, network: nn.Module, chosen: np.ndarray, chances: np.ndarray) -> Tensor:
        """The likelihood of each step's outcome, summed over the moves that it may have tried."""
        aimed = self._places[self._steps.before[chosen], None] + self._moves
        on_grid = aimed.clip(0, np.subtract(self._tiles.shape[1:3], 1))
        frames = self._frames_to_read(chosen, on_grid)
        tiles = self._tiles[frames, on_grid[..., 0], on_grid[..., 1]]
        kinds = network(as_inputs(tiles, self._spaces))[..., 1:].softmax(dim=2)

        free, wall = torch.eye(len(Kind))[[Kind.FREE, Kind.BLOCKS]]
        is_inside = torch.as_tensor((aimed == on_grid).all(axis=2, keepdims=True))
        kinds = torch.where(is_inside, kinds, wall)
        kinds = torch.cat([free.expand(len(chosen), 1, -1), kinds[:, 1:]], dim=1)
        of_each_move = (kinds * torch.as_tensor(self._explains(chosen))).sum(dim=2)
        likelihood = (torch.as_tensor(chances) * of_each_move).sum(dim=1)
        return -(likelihood + _MISREAD).log().mean()

    def _frames_to_read(self, chosen: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The map stands still, so a cell may be read from any frame of its episode.

        That teaches tiles that are never entered, such as a tile outside the agent's lit view.
        """
        steps = self._steps
        stretch = steps.stretches[chosen]
        other = steps.before[self._rng.integers(steps.firsts[stretch], steps.lasts[stretch] + 1)]
        is_covered = (cells == self._places[other, None]).all(axis=2)
        may_vanish = (steps.kinds[chosen] != Kind.FREE) & ~steps.terminated[chosen]
        needs_own = is_covered | may_vanish[:, None]
        return np.where(needs_own, steps.before[chosen, None], other[:, None])

    def _explains(self, chosen: np.ndarray) -> np.ndarray:
        """Whether a move into each kind would lead to what happened, (steps, moves, kinds)."""
        made = self._made[chosen, None]
        happened = self._steps.kinds[chosen]
        explains = np.zeros((len(chosen), len(self._moves), len(Kind)), bool)
        explains[np.arange(len(chosen)), :, happened] = True
        explains[..., Kind.FREE] = made == np.arange(len(self._moves))
        explains[..., Kind.BLOCKS] = made == 0
        return explains


def _observed_moves(steps: Steps, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moves that occur, and for each step its row of those.

    That is UNKNOWN after a jump, and after a reward or an end, which may put the agent anywhere.
    """
    shifts = places[steps.after] - places[steps.before]
    matches = (shifts[:, None] == SHIFTS).all(axis=2) & (steps.kinds == Kind.FREE)[:, None]
    counts = matches[~steps.held_out].sum(axis=0)
    occurs = counts > _RAREST_MOVE / 2 * counts[1:].sum()
    occurs[0] = True
    matches = matches[:, occurs]
    return SHIFTS[occurs], np.where(matches.any(axis=1), matches.argmax(axis=1), UNKNOWN)


def _common_shares(counts: np.ndarray) -> np.ndarray:
    """Shares along the last axis, in which what is rare enough to be a misreading has none."""
    kept = counts * (counts >= _RAREST_MOVE * counts.sum(axis=-1, keepdims=True))
    return np.asarray(kept / kept.sum(axis=-1, keepdims=True).clip(1e-9))
