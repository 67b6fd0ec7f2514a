"""Atari at its own size, in the steps of the Atari 100k benchmark."""

from typing import Any

import gymnasium as gym
import numpy as np

_FRAMES_A_STEP = 4
_MOST_IDLE_FRAMES = 30
_NO_ACTION = 0


class AtariFrames(gym.Wrapper[np.ndarray, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that gives an Atari game's own 210×160 frames in grey, four frames to a step.

    Each pixel is the brighter of the step's last two frames, because many sprites flicker. A game
    starts with 1 to 30 idle frames. These are the rules of Gymnasium's `AtariPreprocessing`, which
    takes longer because it draws every frame. Make the env with `frameskip=1`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        game: Any = env.unwrapped
        if not hasattr(game, "ale") or not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError("AtariFrames needs an Atari game, such as ALE/Pong-v5.")
        if game.spec and game.spec.kwargs.get("frameskip") != 1:
            raise ValueError("AtariFrames skips frames itself. Make the env with frameskip=1.")
        self._console = game.ale
        by_name = {each.name: each for each in self._console.getLegalActionSet()}
        self._buttons = [by_name[name] for name in game.get_action_meanings()]
        self.observation_space = gym.spaces.Box(0, 255, self._console.getScreenDims(), np.uint8)

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a game, and let some frames pass."""
        _, info = self.env.reset(**arguments)
        for _ in range(self.np_random.integers(1, _MOST_IDLE_FRAMES + 1)):
            self._console.act(_NO_ACTION)
        return self._console.getScreenGrayscale(), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold the action for four frames."""
        early_reward = sum(
            self._console.act(self._buttons[action]) for _ in range(_FRAMES_A_STEP - 1)
        )
        last_but_one = self._console.getScreenGrayscale()
        _, reward, terminated, truncated, info = self.env.step(action)
        frame = np.maximum(last_but_one, self._console.getScreenGrayscale())
        return frame, early_reward + float(reward), terminated, truncated, info
