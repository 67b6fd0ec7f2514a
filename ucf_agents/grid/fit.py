"""Learning a gridworld's rules from a dataset."""

import contextlib
import dataclasses
from collections.abc import Sequence

import numpy as np

from ucf_agents.core.compute import generator, seeded
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.transitions import Transitions, require_data
from ucf_agents.grid.checks import (
    USE_DDQN,
    Fit,
    GridWarning,
    NoGridError,
    examine,
    require_fixed_view,
)
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.rules.evidence import gather_evidence
from ucf_agents.grid.rules.learning import (
    learn_rules,
    learn_rules_of_kinds,
    settle_carrying,
    without_idle_carrying,
)
from ucf_agents.grid.rules.moves import learn_moves
from ucf_agents.grid.rules.rulebook import SAME, Rulebook
from ucf_agents.grid.rules.testing import bumped_tiles, changed_walls, self_changes
from ucf_agents.grid.seeing.lattice import Lattice, find_lattice
from ucf_agents.grid.seeing.locating import agent_cells
from ucf_agents.grid.seeing.network import FIRST_KIND
from ucf_agents.grid.seeing.palette import MOST_LOOKS, find_palette
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.sightings import UNKNOWN, Sightings, commonest
from ucf_agents.grid.seeing.symbols import Meanings, find_meanings
from ucf_agents.grid.seeing.training import TileTrainer
from ucf_agents.grid.steps import Steps

_STEPS_AN_UPDATE = 20
_FEWEST_UPDATES = 300
_MOST_UPDATES = 5000
_FEWEST_MOVES = 20
_FEW_LOOKS = 16
_GROUND_ABOVE = 0.1  # the share of the tiles that the agent stands on

_NOTHING_MOVES = f"Nothing that the actions change moves from cell to cell. {USE_DDQN}"


def fit_grid_model(
    data: Transitions, seed: int = 0, *, cell: float | None = None, updates: int | None = None
) -> GridModel:
    """Learn a gridworld's rules from pixels, actions, rewards and end flags.

    It finds the cells, the agent, its poses, and what each action does to each tile. It checks the
    rules on a seventh of the steps, and raises a `GridWarning` for each problem. Data with no
    lattice, or with a view that scrolls, raises `NoGridError`.

    Args:
        data: Anybody's play in a gridworld that is seen whole and from a fixed view.
        seed: The seed of the networks.
        cell: The side of a cell in pixels, if it is not to be found from the data.
        updates: The updates of the two small networks that are needed where tiles never repeat.
            By default they grow with the data.
    """
    require_data(data)
    model = fitted_model(data, seed, GridConfig(cell=cell, updates=updates))
    model.diagnosis.warn(GridWarning)
    return model


def fitted_model(data: Transitions, seed: int, config: GridConfig) -> GridModel:
    checked_rewards(data.rewards, len(data))
    lattice = require_lattice([data], config.cell)
    spaces = data.spaces.scaled_to(data.frames)
    tiles, frame_numbers = lattice.distinct_tiles(data.frames, spaces)
    steps = Steps(data, frame_numbers)

    def by_network() -> GridModel:
        require_fixed_view(steps, tiles)
        usual = min(max(len(data) // _STEPS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
        rng = generator(seed, "grid")
        with seeded(rng):
            fit = _fit_by_network(data, steps, tiles, spaces, lattice, config.updates or usual, rng)
        return checked_model(fit, data)

    palette = find_palette([tiles], spaces)
    if palette:
        palette, looks = palette.along(tiles, spaces)
    if not palette or len(palette.looks) > MOST_LOOKS:
        return by_network()
    of_looks = _with_looks(data, looks[frame_numbers])
    require_fixed_view(Steps(of_looks), of_looks.frames[..., None])
    meanings = find_meanings(palette, of_looks)
    model = checked_model(fit_to_looks(meanings, of_looks, spaces, lattice), data)
    # Where cells are not whole pixels, a larger map would show each sprite in yet other ways. And
    # the network is less upset by things that wander over tiles, textures and stacked frames.
    is_varied = len(palette.looks) > _FEW_LOOKS or palette.is_noisy
    is_fragile = is_varied and not lattice.cell.is_integer()
    is_cluttered = meanings.restless or palette.is_noisy or len(spaces.shape) == 4
    if is_fragile or (is_cluttered and not model.diagnosis.ok):
        with contextlib.suppress(NoGridError):
            other = by_network()
            # Noisy looks that come and go are more likely a texture than things.
            is_texture = palette.is_noisy and bool(meanings.restless)
            return other if other.diagnosis.ok or is_texture else model
    return model


def checked_model(fit: Fit, data: Transitions) -> GridModel:
    rulebook = dataclasses.replace(fit.rulebook, rules=without_idle_carrying(fit.rulebook.rules))
    return GridModel(fit.reader, rulebook, data.env_id, data.recipe, examine(fit))


def require_lattice(datasets: Sequence[Transitions], cell: float | None) -> Lattice:
    lattice = find_lattice(datasets, cell)
    if lattice is None:
        raise NoGridError(
            "What changes between frames lies on no lattice, as when the agent moves smoothly, the "
            "view scrolls or the noise is as strong as the picture. If there are cells, give their "
            f"side in pixels as cell. {USE_DDQN}"
        )
    grids = np.array([lattice.grid(data.spaces) for data in datasets])
    if grids.min() < 1 or grids.max() < 2:
        raise NoGridError(f"The images are too small for cells of {lattice.cell:g} pixels.")
    return lattice


def _with_looks(data: Transitions, looks: np.ndarray) -> Transitions:
    """The same steps, in whose frames a pixel is the look of a cell."""
    spaces = Spaces(looks.shape[1:], data.spaces.actions, data.spaces.first_action)
    return dataclasses.replace(data, frames=looks, spaces=spaces)


def fit_to_looks(meanings: Meanings, data: Transitions, spaces: Spaces, lattice: Lattice) -> Fit:
    """The frames of `data` hold the look of each cell, and `spaces` are those of the pixels."""
    judge = meanings.judge
    seen = meanings.sightings
    steps = Steps(data)
    grounds, _ = seen.grounds(steps)
    if (seen.shifts(steps).any(axis=1) & ~steps.terminated).sum() < _FEWEST_MOVES:
        raise NoGridError(_NOTHING_MOVES)
    stood_on = np.bincount(grounds[grounds != UNKNOWN])
    floor = int(stood_on.argmax())
    agent_tiles = judge.agent_tiles
    look_grounds = commonest(seen.looks[steps.before], grounds, np.full(len(agent_tiles), floor))
    moves, look_poses, attempts = learn_moves(seen, steps, agent_tiles, sees_changes=True)
    reader = Reader(spaces, lattice, judge, look_poses, look_grounds, meanings.margins)

    evidence = gather_evidence(seen, steps, moves, attempts, look_grounds, judge.symbol_count)
    usual_grounds = np.flatnonzero(stood_on > _GROUND_ABOVE * stood_on.sum())
    carrying = settle_carrying(evidence, set(usual_grounds.tolist()))

    def rulebook(chosen: np.ndarray) -> Rulebook:
        rules = learn_rules(evidence, carrying, chosen)
        return Rulebook(moves, rules, steps.usual_reward, judge.symbol_count)

    from_all = rulebook(np.ones(len(steps), bool))
    changes = self_changes(from_all, seen, evidence)
    return Fit(
        reader, from_all, rulebook(~steps.held_out), seen, evidence, changes, meanings.restless
    )


def _fit_by_network(
    data: Transitions,
    steps: Steps,
    tiles: np.ndarray,
    spaces: Spaces,
    lattice: Lattice,
    updates: int,
    rng: np.random.Generator,
) -> Fit:
    places = agent_cells(data, steps, tiles, spaces, lattice, updates, rng)
    trainer = TileTrainer(steps, tiles, places, spaces, rng)
    if len(trainer.moving_steps) < _FEWEST_MOVES:
        raise NoGridError(_NOTHING_MOVES)
    judge = trainer.train(lattice, updates)

    # From here on the frames are read as the planner will read them.
    judged = judge.judge(tiles, spaces)
    cells = judged.agent_scores.reshape(len(tiles), -1).argmax(axis=1)
    places = np.stack(np.divmod(cells, tiles.shape[2]), axis=1)
    looks = judged.agent_looks[np.arange(len(tiles)), *places.T].astype(np.int64)
    seen = Sightings(judged.symbols, places, looks)
    moves, look_poses, attempts = learn_moves(seen, steps, judge.agent_tiles, sees_changes=False)
    look_grounds = np.full(len(look_poses), FIRST_KIND)
    reader = Reader(spaces, lattice, judge, look_poses, look_grounds)

    evidence = gather_evidence(seen, steps, moves, attempts, look_grounds, judge.symbol_count)
    unchanged = np.full(len(steps), SAME)
    evidence = evidence._replace(new_ahead=unchanged, new_beyond=unchanged)
    rulebook = Rulebook(moves, learn_rules_of_kinds(steps), steps.usual_reward, judge.symbol_count)
    changes = changed_walls(rulebook, seen, evidence) | bumped_tiles(rulebook, seen, steps, tiles)
    return Fit(reader, rulebook, rulebook, seen, evidence, changes)
