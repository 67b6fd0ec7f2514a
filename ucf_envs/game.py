"""An episode in a player's hands: keys in, score out. It knows nothing of windows."""

from typing import Any

import gymnasium as gym

from ucf_envs.keys import actions_by_key, named_actions
from ucf_envs.world import World

_QUIT_KEYS = (ord("q"), 0x1B)
_RESET_KEY = ord("r")


class Game:
    """Any env with discrete actions, driven by key codes. It resets the env when it is made."""

    def __init__(self, env: gym.Env[Any, Any], seed: int | None = None) -> None:
        self.env = env
        self.core: Any = env.unwrapped
        world = getattr(self.core, "world", None)
        self.world = world if isinstance(world, World) else None
        self.actions = named_actions(env)
        self._by_key = actions_by_key(env)
        self._waits = self.world is None or self.world.waits_for_player
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self.observation, _ = self.env.reset(seed=seed)
        self.steps = 0
        self.total_reward = 0.0
        self.ending = ""
        self.heading: int | None = None
        self.rate_best()

    def rate_best(self) -> None:
        is_solved = self.world and self.world.has_reward and self.world.defines("solve")
        self.best = self.total_reward + float(self.core.optimal_return()) if is_solved else None

    def step(self, action: Any) -> None:
        if not self.ending:
            self.observation, reward, terminated, truncated, _ = self.env.step(action)
            self.steps += 1
            self.total_reward += float(reward)
            self.ending = "finished" if terminated else "out of time" if truncated else ""

    def is_move(self, key: object) -> bool:
        return key in self._by_key

    def is_quit(self, key: object) -> bool:
        return key in _QUIT_KEYS

    def press(self, key: Any) -> None:
        if key == _RESET_KEY:
            self.reset()
        elif self.is_move(key):
            self.heading = self._by_key[key]
            if self._waits:
                self.step(self.heading)

    def tick(self) -> None:
        # A real-time world has no idle action: from the first key on, the last one repeats.
        if not self._waits and self.heading is not None:
            self.step(self.heading)

    def keys(self) -> str:
        kinds = ("digits" if chr(key % 256).isdigit() else "arrows or WASD" for key in self._by_key)
        return ", ".join(sorted(set(kinds)))

    def status(self) -> str:
        best = "" if self.best is None else f"   best {self.best:+.1f}"
        score = f"step {self.steps}   return {self.total_reward:+.1f}{best}   {self.ending}"
        return score.replace("-0.0", "+0.0").rstrip()
