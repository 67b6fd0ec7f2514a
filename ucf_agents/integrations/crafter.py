"""Crafter behind Gymnasium's interface, as "ucf_agents.integrations.crafter:Crafter-v1"."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

try:
    import crafter
except ImportError as error:
    raise ImportError('Crafter is not installed. Run pip install ".[crafter]".') from error

__all__ = ["achievement_rates", "crafter_score"]

_SIDE = 64
_RENDERED_SIDE = 576


class _RepeatableGame(crafter.Env):
    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        """Crafter picks the creature to remove out of a set, whose order no seed decides."""
        super()._balance_chunk(chunk, sorted(objs, key=lambda each: tuple(each.pos)))


class CrafterEnv(gym.Env):
    """A death terminates an episode, and the limit of `length` steps truncates it."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, length: int = 10_000) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (_SIDE, _SIDE, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(crafter.constants.actions))
        self._length = length
        self._game: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._game is None:  # the game takes a seed only when it is made
            own_seed = int(self.np_random.integers(2**31 - 1))
            self._game = _RepeatableGame(length=self._length, seed=own_seed)
        self._frame = np.ascontiguousarray(self._game.reset())
        return self._frame, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        frame, reward, is_over, info = self._game.step(int(action))
        self._frame = np.ascontiguousarray(frame)
        info["player_pos"] = info["player_pos"].copy()  # the game hands out its own
        is_dead = info["discount"] == 0
        return self._frame, float(reward), is_dead, bool(is_over) and not is_dead, info

    def get_action_meanings(self) -> list[str]:
        """The name of each action."""
        return [name.replace("_", " ") for name in crafter.constants.actions]

    def render(self) -> Any:
        """The last frame, enlarged. Drawing it anew would use up the game's random numbers."""
        scale = _RENDERED_SIDE // _SIDE
        return self._frame.repeat(scale, 0).repeat(scale, 1) if self.render_mode else None


def achievement_rates(achievements: Sequence[Mapping[str, int]]) -> dict[str, float]:
    """The percentage of the episodes that reached each achievement.

    Give it `info["achievements"]` from the last step of each episode.
    """
    names = crafter.constants.achievements
    return {name: 100 * float(np.mean([each[name] > 0 for each in achievements])) for name in names}


def crafter_score(achievements: Sequence[Mapping[str, int]]) -> float:
    """Crafter's own score from 0 to 100, which is a geometric mean of the `achievement_rates`."""
    return float(np.expm1(np.log1p(list(achievement_rates(achievements).values())).mean()))


gym.register("Crafter-v1", f"{__name__}:CrafterEnv")
