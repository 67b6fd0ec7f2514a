"""Atari at its own size, in the steps of the Atari 100k benchmark."""

from typing import Any

import gymnasium as gym
import numpy as np

_FRAMES_A_STEP = 4
_MOST_IDLE_FRAMES = 30


class AtariFrames(gym.Wrapper[np.ndarray, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that gives an Atari game's own 210×160 frames in grey, four frames to a step.

    Each pixel is the brighter of the step's last two frames, because many sprites flicker. A game
    starts with 1 to 30 idle frames. These are the rules of Gymnasium's `AtariPreprocessing`, and as
    under that, the wrappers beneath see every frame. Make the env with `frameskip=1`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        game: Any = env.unwrapped
        if not hasattr(game, "ale") or not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError("AtariFrames needs an Atari game, such as ALE/Pong-v5.")
        if getattr(game, "_frameskip", None) != 1:
            raise ValueError("AtariFrames skips frames itself. Make the env with frameskip=1.")
        self._can_idle = game.get_action_meanings()[0] == "NOOP"
        self.observation_space = gym.spaces.Box(0, 255, self._screen().shape, np.uint8)

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a game, and let some frames pass."""
        _, info = self.env.reset(**arguments)
        for _ in range(self.np_random.integers(1, _MOST_IDLE_FRAMES + 1) * self._can_idle):
            _, _, terminated, truncated, later = self.env.step(0)
            info |= later
            if terminated or truncated:
                _, info = self.env.reset()
        return self._screen(), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold the action for four frames, or until the game is over."""
        total = 0.0
        screens = []
        for frames_left in reversed(range(_FRAMES_A_STEP)):
            _, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if frames_left < 2 or terminated or truncated:
                screens.append(self._screen())
            if terminated or truncated:
                break
        return np.maximum(screens[0], screens[-1]), total, terminated, truncated, info

    def _screen(self) -> np.ndarray:
        game: Any = self.env.unwrapped
        return game.ale.getScreenGrayscale()


def is_atari(spec: Any) -> bool:
    return str(getattr(spec, "entry_point", "")).startswith("ale_py")
