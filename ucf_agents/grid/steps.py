"""The steps of a dataset as the grid fit uses them, and which of them are held out."""

import copy
import enum

import numpy as np

from ucf_agents.data.transitions import Transitions

_STRETCH_STEPS = 200
_HELD_OUT_ONE_IN = 7
_EVENTS_BELOW = 0.2
_FREE_EVENTS_BELOW = 0.03


class Kind(enum.IntEnum):
    """What a tile does to an agent that tries to enter it."""

    FREE = 0
    BLOCKS = 1
    REWARDS = 2
    ENDS = 3
    COSTS = 4


class Steps:
    """Each array has a row for each step. `before` and `after` are the numbers of its frames."""

    def __init__(self, data: Transitions, frame_numbers: np.ndarray | None = None) -> None:
        """`frame_numbers` renumbers the frames, where those that repeat are stored once."""
        numbers = np.arange(len(data.frames)) if frame_numbers is None else frame_numbers
        self.before = numbers[data.frame_index]
        self.after = numbers[data.frame_index + 1]
        self.actions = data.spaces.action_indices(data.actions)
        self.action_count = data.spaces.actions
        self.durations = np.ones(len(data), np.int64)
        """How many steps of the env each one lasted."""
        self.weights = np.ones(len(data))
        """How much each counts towards the chances of outcomes."""
        self._set_payoffs(data.rewards, data.terminated)

        lengths = data.episode_lengths
        step_in_episode = np.arange(len(data)) - (lengths.cumsum() - lengths).repeat(lengths)
        self.clocks = step_in_episode
        self.starts = step_in_episode == 0
        self.episodes = self.starts.cumsum()
        """Clips from one episode have the same number here."""
        # A stretch is an episode, or a part of a long one.
        opens_stretch = step_in_episode % _STRETCH_STEPS == 0
        self.stretches = opens_stretch.cumsum() - 1
        self.firsts = np.flatnonzero(opens_stretch)
        self.lasts = np.append(self.firsts[1:], len(data)) - 1
        self.held_out = _held_out(self.stretches, self.is_win)

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def is_fair(self) -> np.ndarray:
        """Whether each step is there whatever came of it, and was not kept for its outcome."""
        return np.asarray(self.weights == 1)

    def with_payoffs(self, rewards: np.ndarray, terminated: np.ndarray) -> "Steps":
        steps = copy.copy(self)
        Steps._set_payoffs(steps, rewards, terminated)
        return steps

    def split(self, extra: np.ndarray, frames: np.ndarray, actions: np.ndarray) -> "Steps":
        """With so many `extra` moves after each step's first, from these frames, by these actions.

        The last move of a step has its payoff and its duration.
        """
        parents = np.arange(len(self)).repeat(extra + 1)
        steps = copy.copy(self)
        for name, values in vars(self).items():
            if name not in ("firsts", "lasts") and isinstance(values, np.ndarray):
                setattr(steps, name, values[parents])
        is_later = np.diff(parents, prepend=-1) == 0
        is_last = ~np.roll(is_later, -1)
        steps.before[is_later] = steps.after[~is_last] = frames
        steps.actions[is_later] = actions
        steps.starts &= ~is_later
        steps.durations *= is_last
        rewards = np.where(is_last, self.rewards[parents], self.usual_reward)
        return steps.with_payoffs(rewards, self.terminated[parents] & is_last)

    def _set_payoffs(self, rewards: np.ndarray, terminated: np.ndarray) -> None:
        self.rewards = rewards
        self.terminated = terminated
        self.usual_reward = float(np.median(rewards))
        is_usual = np.isclose(rewards, self.usual_reward)
        self.is_gain = ~is_usual & (rewards > self.usual_reward)
        self.is_win = _wins(rewards, terminated, self.usual_reward)
        # What comes with many of the steps, as a shaped reward does, is no event.
        gains, costs = (
            each & (each.mean() < _EVENTS_BELOW)
            for each in (self.is_gain & ~terminated, ~is_usual & ~self.is_gain)
        )
        # Where a bump costs and a move is free, moves may be the rarer steps.
        gains &= (rewards > 0) | (gains.mean() < _FREE_EVENTS_BELOW)
        self.kinds = np.select(
            [self.is_win | gains, terminated, costs], [Kind.REWARDS, Kind.ENDS, Kind.COSTS]
        )


def _wins(rewards: np.ndarray, endings: np.ndarray, usual_reward: float) -> np.ndarray:
    """The endings worth planning for. All others are losses."""
    is_usual = np.isclose(rewards, usual_reward)
    paid = endings & (rewards > max(usual_reward, 0)) & ~is_usual
    if paid.any() or usual_reward >= 0 or not endings.any():
        return np.asarray(paid)
    # Every step costs and no ending pays, so the agent is after the cheapest ending.
    cheapest = rewards[endings].max()
    is_no_dearer = is_usual | (rewards > usual_reward)
    return np.asarray(endings & np.isclose(rewards, cheapest) & is_no_dearer)


def _held_out(stretches: np.ndarray, is_win: np.ndarray) -> np.ndarray:
    """Wins may be rare, so the stretches that have one are shared out on their own."""
    has_win = np.bincount(stretches, is_win) > 0
    second_win_and_on = has_win.cumsum() % _HELD_OUT_ONE_IN == 2
    others = (~has_win).cumsum() % _HELD_OUT_ONE_IN == 0
    return np.where(has_win, second_win_and_on, others)[stretches]
