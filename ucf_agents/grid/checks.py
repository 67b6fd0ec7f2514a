"""Whether a gridworld is what the model takes it for."""

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.grid.model import SUBJECT, GridModel
from ucf_agents.grid.rules import likelihoods
from ucf_agents.grid.steps import Kind, Steps
from ucf_agents.grid.tiles import neighbours

USE_DDQN = "Use pretrain and DDQN, which do not assume this."

_FEWEST_CHECKED_STEPS = 100
_COMPARED_STEPS = 300


class GridWarning(UserWarning):
    """The grid model's assumptions do not hold in the data that it was fitted on."""


class NoGridError(ValueError):
    """The data shows no gridworld seen from a fixed view, so no grid model can be fitted."""


def scrolling_share(steps: Steps) -> float:
    """Of the steps that change anything, those that shift most of the picture by one cell."""
    changing = np.flatnonzero((steps.before != steps.after) & ~steps.terminated)
    chosen = changing[:: len(changing) // _COMPARED_STEPS + 1]
    now, after = (steps.tiles[rows[chosen]] for rows in (steps.before, steps.after))

    def differing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray((first != second).any(axis=3).sum(axis=(1, 2)))

    still, scrolls = differing(now, after), np.zeros(len(chosen), bool)
    for one, other in ((now, after), (after, now)):
        scrolls |= 2 * differing(one[:, 1:], other[:, :-1]) < still
        scrolls |= 2 * differing(one[:, :, 1:], other[:, :, :-1]) < still
    # On a plain floor the agent's own two cells would pass for a shift of everything.
    return float((scrolls & (still > 4)).mean())


def examine_grid(model: GridModel, steps: Steps) -> Diagnosis:
    """Read the held-out steps as the planner would, and compare them with what it expects."""
    chosen = np.flatnonzero(steps.held_out)
    if len(chosen) < _FEWEST_CHECKED_STEPS:
        too_little = "The data is too little to check it on. Collect more steps."
        return Diagnosis((too_little,), {}, subject=SUBJECT)
    frames, rows = np.unique([steps.before[chosen], steps.after[chosen]], return_inverse=True)
    before, after = rows.reshape(2, -1)
    places, poses, kinds = model.read_tiles(steps.tiles[frames])
    rules, actions, outcomes = model.rules, steps.actions[chosen], steps.outcomes[chosen]

    matches = ((places[after] - places[before])[:, None] == rules.moves).all(axis=2)
    seen = np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
    explains = likelihoods(aimed_kinds(kinds, before, places, rules.moves), outcomes, seen)
    is_expected = (explains * rules.move_chances[poses[before], actions]).any(axis=1)
    turns = rules.pose_chances[poses[before], actions, poses[after]] > 0
    is_expected &= turns | (outcomes != Kind.FREE)
    eventful = (before != after) | (outcomes != Kind.FREE) | ~is_expected

    stretches = steps.stretches[chosen]
    firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
    lasts = np.append(firsts[1:], len(chosen)) - 1
    walls = kinds == Kind.BLOCKS
    walls_changed = (walls[before[firsts]] != walls[before[lasts]]).any(axis=(1, 2))
    # A door may pass for floor that is entered only at times. But it changes when it is bumped.
    rows, columns, inside = neighbours(places[before], rules.moves, kinds.shape[1:])
    now, later = (steps.tiles[frames[each, None], rows, columns] for each in (before, after))
    has_changed = (now != later).any(axis=2) & inside
    was_tried = rules.move_chances[poses[before], actions] > 0
    bumped = (seen == 0) & ~has_changed[:, 0] & (has_changed & was_tried).any(axis=1)
    scores = {
        "unexpected_steps": float((~is_expected).sum() / max(eventful.sum(), 1)),
        "changing_maps": float((walls_changed | np.logical_or.reduceat(bumped, firsts)).mean()),
    }
    found = {
        "Tiles start or stop blocking within an episode, as with keys, doors or boxes, and the "
        f"planner takes the map to stand still. {USE_DDQN}": scores["changing_maps"] > 0.15,
        f"{scores['unexpected_steps']:.0%} of the held-out steps did not go as it expects. Either "
        "the data is too little, or an outcome depends on more than the agent's pose and the tile "
        f"that it enters, as with keys and doors. {USE_DDQN}": scores["unexpected_steps"] > 0.03,
        "It never saw a reward, so it can plan only to a goal that you give. Collect more steps or "
        "start nearer to the reward, or else use pretrain and DDQN, which explores.": (
            not rules.has_reward
        ),
    }
    problems = tuple(problem for problem, is_so in found.items() if is_so)
    return Diagnosis(problems, scores, subject=SUBJECT)


def aimed_kinds(
    kinds: np.ndarray, frames: np.ndarray, places: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """The kind of the tile that each move aims at in some frames. Beyond the edge is a wall."""
    rows, columns, inside = neighbours(places[frames], moves, kinds.shape[1:])
    return np.where(inside, kinds[frames[:, None], rows, columns], Kind.BLOCKS)
