"""An env whose frames, rewards and ends all come from a model."""

import contextlib
from typing import Any

import gymnasium as gym
import numpy as np

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.data.transitions import Transitions, require_data
from ucf_agents.grid.model import GridModel
from ucf_agents.networks.viewing import viewable
from ucf_agents.planning.dreams import Dream, GridDream, LatentDream
from ucf_agents.planning.faithfulness import warn_if_unfaithful
from ucf_envs.checks import integer
from ucf_envs.keys import named_actions

_PICTURE_SIDE = 384


def imagined_env(
    model: DDQN | GridModel,
    data: Transitions,
    *,
    max_episode_steps: int | None = None,
    render_mode: str | None = None,
) -> gym.Env[np.ndarray, Any]:
    """Return a Gymnasium env in which a learned model decides all that happens.

    Each episode starts from the first frame of an episode in the data. An agent's latents are
    drawn by its decoder, and if it has none, one is fitted to the data. The env keeps its own copy
    of the agent's model. A `PlanningWarning` tells if that model strays from the data's episodes.
    A grid model draws its own tiles, and its outcomes by their chances.

    Args:
        model: A `DDQN` agent that has learned, or a grid model.
        data: Episodes of the real env.
        max_episode_steps: The steps after which an episode is truncated. By default that is the
            length of the longest episode in the data.
        render_mode: With "rgb_array", `render` gives the frame enlarged.
    """
    require_data(data)
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f'render_mode must be None or "rgb_array", not {render_mode!r}.')
    longest = int(data.episode_lengths.max())
    limit = longest if max_episode_steps is None else max_episode_steps
    limit = integer("max_episode_steps", limit, 1, 2**62)
    if not isinstance(model, DDQN | GridModel):
        raise ValueError(f"imagined_env takes a DDQN agent or a grid model, not {model!r}.")
    if isinstance(model, GridModel):
        return ImaginedEnv(GridDream(model, data), data, limit, render_mode)
    dream = LatentDream(model, data)
    warn_if_unfaithful(dream, model, data)
    return ImaginedEnv(dream, data, limit, render_mode)


class ImaginedEnv(gym.Env[np.ndarray, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012 (as Gymnasium's)

    def __init__(self, dream: Dream, data: Transitions, limit: int, render_mode: Any) -> None:
        self.render_mode = render_mode
        self._dream = dream
        self._limit = limit
        self._spaces = spaces = data.spaces.scaled_to(data.frames)
        self._env_config = data.env_config
        self._starts = np.stack([episode["observations"][0] for episode in data.episodes()])
        self._frame: np.ndarray | None = None
        dtype: Any = data.frames.dtype
        self.observation_space = gym.spaces.Box(spaces.black, spaces.white, spaces.shape, dtype)
        self.action_space = spaces.as_gymnasium()[1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        self._frame = self._dream.start(self._starts[self.np_random.integers(len(self._starts))])
        return self._frame, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._frame is None:
            raise gym.error.ResetNeeded("Call reset before step.")
        index = int(self._spaces.action_indices(action))
        self._frame, reward, terminated = self._dream.step(index, self.np_random)
        self._steps += 1
        return self._frame, reward, terminated, self._steps >= self._limit, {}

    def render(self) -> Any:
        if self.render_mode is None or self._frame is None:
            return None
        image = np.atleast_3d(viewable(self._frame[None], self._spaces)[0])
        times = max(_PICTURE_SIDE // max(image.shape), 1)
        return np.broadcast_to(image, (*image.shape[:2], 3)).repeat(times, 0).repeat(times, 1)

    def get_action_meanings(self) -> list[str]:
        """The real env's names, which give a player the arrow keys."""
        if not (self._env_config and self._env_config.is_world):
            return []
        with contextlib.closing(self._env_config.make()) as real:
            return list(named_actions(real).values())
