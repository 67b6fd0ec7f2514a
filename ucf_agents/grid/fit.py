"""Learning a gridworld's rules from a dataset."""

import numpy as np

from ucf_agents.core.compute import generator, seeded
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.transitions import Transitions, require_data
from ucf_agents.grid.checks import (
    USE_DDQN,
    GridWarning,
    NoGridError,
    examine_grid,
    scrolling_share,
)
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.lattice import find_lattice
from ucf_agents.grid.locating import agent_cells
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.poses import find_looks, merge_looks, nearest_looks
from ucf_agents.grid.rules import (
    Rules,
    counted,
    likeliest_moves,
    likelihoods,
    observed_moves,
    of_rewards,
    without_noise,
)
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.grid.tiles import TileTrainer, judge, neighbours

_STEPS_AN_UPDATE, _FEWEST_UPDATES, _MOST_UPDATES = 20, 300, 5000
_FEWEST_MOVES = 20
_SCROLLS_ABOVE = 0.1


def fit_grid_model(
    data: Transitions, seed: int = 0, *, cell: float | None = None, updates: int | None = None
) -> GridModel:
    """Learn a gridworld's rules from pixels, actions, rewards and end flags.

    It finds the cells, the agent, its poses, what each action does and what each tile does. Then it
    checks itself on a seventh of the data that it did not fit, and raises a `GridWarning` for each
    problem. Data with no lattice, or with a view that scrolls, raises `NoGridError`.

    Args:
        data: Random play in a gridworld that is seen whole and from a fixed view.
        seed: The seed of the networks.
        cell: The side of a cell in pixels, if it is not to be found from the data.
        updates: The updates of each of two small networks. By default they grow with the data.
    """
    require_data(data)
    checked_rewards(data.rewards, len(data))
    config = GridConfig(cell=cell, updates=updates)
    usual = min(max(len(data) // _STEPS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
    steps, rng = _on_a_lattice(data, config.cell), generator(seed, "grid")
    with seeded(rng):
        model = _fit(data, steps, config.updates or usual, rng)
    model.diagnosis = examine_grid(model, steps)
    model.diagnosis.warn(GridWarning)
    return model


def _on_a_lattice(data: Transitions, cell: float | None) -> Steps:
    spaces = data.spaces.scaled_to(data.frames)
    if (lattice := find_lattice(data, cell)) is None:
        raise NoGridError(
            "What changes between frames lies on no lattice, as when the agent moves smoothly or "
            f"the view scrolls. If there are cells, give their side in pixels as cell. {USE_DDQN}"
        )
    if min(grid := lattice.grid(spaces)) < 1 or max(grid) < 2:
        raise NoGridError(f"The images are too small for cells of {lattice.cell:g} pixels.")
    steps = Steps(data, spaces, lattice)
    if ((steps.before != steps.after) & ~steps.terminated & ~steps.held_out).sum() < _FEWEST_MOVES:
        raise NoGridError("Hardly any step changes the picture. Collect more, with random actions.")
    if scrolling_share(steps) > _SCROLLS_ABOVE:
        raise NoGridError(
            "The view scrolls with the agent, and the grid model needs the whole map from a fixed "
            f"view. In MiniGrid, RGBImgObsWrapper gives one. {USE_DDQN}"
        )
    return steps


def _fit(data: Transitions, steps: Steps, updates: int, rng: np.random.Generator) -> GridModel:
    places = agent_cells(data, steps, updates, rng)
    moves, seen = observed_moves(steps, places)
    if (moved := ~steps.held_out & (seen > 0)).sum() < _FEWEST_MOVES:
        raise NoGridError(f"Nothing that the actions change moves from cell to cell. {USE_DDQN}")
    agent_tiles = steps.tiles[np.arange(len(places)), *places.T]
    looks = find_looks(agent_tiles[steps.before[moved]], rng)
    look = nearest_looks(agent_tiles, looks)

    # Until the walls are known, the moves that were made stand in for the moves that were tried.
    cases, size = (look[steps.before], steps.actions), (len(looks), steps.spaces.actions)
    made = counted((*size, len(moves)), moved, *cases, seen)
    idle = np.eye(len(moves))[0]
    guessed = without_noise(made + without_noise(made.sum(axis=0), 0 * idle), idle)
    network = TileTrainer(steps, places, moves, seen, guessed[cases]).train(updates, rng)

    rows, columns, inside = neighbours(places[steps.before], moves, steps.tiles.shape[1:3])
    _, kinds = judge(network, steps.tiles[steps.before[:, None], rows, columns], steps.spaces)
    kinds = np.where(inside, kinds, Kind.BLOCKS) * (1 - idle)
    explains = likelihoods(kinds, steps.outcomes, seen)
    patterns, pattern = np.unique(explains, axis=0, return_inverse=True)
    explained = ~steps.held_out & explains.any(axis=1)
    counts = counted((*size, len(patterns)), explained, *cases, pattern.ravel())

    look_poses = merge_looks(looks, counts, patterns)
    of_looks, poses = np.eye(count := look_poses.max() + 1)[look_poses], look_poses[look]
    tried, _ = likeliest_moves(np.tensordot(of_looks.T, counts, 1), patterns)
    turning = (poses[steps.before], steps.actions, poses[steps.after])
    turns = counted((count, size[1], count), explained & (seen >= 0), *turning)
    chances = without_noise(tried, idle), without_noise(turns, np.eye(count)[:, None])
    rules = Rules._make((moves, *chances, *of_rewards(steps)))
    learned = (steps.spaces, steps.lattice, network, looks, look_poses, rules)
    return GridModel(*learned, data.env_id, data.recipe, Diagnosis((), {}))
