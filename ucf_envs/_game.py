"""An episode in a player's hands: keys in, score out. It knows nothing of windows."""

from typing import Any, cast

import gymnasium as gym

from ucf_envs._env import WorldEnv

QUIT_KEYS = (ord("q"), 0x1B)
RESET_KEY = ord("r")


class Game:
    def __init__(self, env: gym.Env[Any, Any], seed: int | None = None) -> None:
        self.env = env
        self.core = cast(WorldEnv, env.unwrapped)
        self.world = self.core._world
        self._actions = {key: action for (key,), action in self.core.get_keys_to_action().items()}
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self.observation, _ = self.env.reset(seed=seed)
        self.steps, self.total_reward, self.ending = 0, 0.0, ""
        self.heading: int | None = None
        self.rate_best()

    def rate_best(self) -> None:
        to_come = float(self.core.optimal_return()) if self.world.has_reward else 0.0
        self.best = self.total_reward + to_come

    def step(self, action: int) -> None:
        if not self.ending:
            self.observation, reward, terminated, truncated, _ = self.env.step(action)
            self.steps += 1
            self.total_reward += float(reward)
            self.ending = "finished" if terminated else "out of time" if truncated else ""

    def is_move(self, key: object) -> bool:
        return key in self._actions

    def press(self, key: Any) -> None:
        if key == RESET_KEY:
            self.reset()
        elif self.is_move(key):
            self.heading = self._actions[key]
            if self.world.waits_for_player:
                self.step(self.heading)

    def tick(self) -> None:
        """A real-time world has no idle action: from the first key on, the last one repeats."""
        if not self.world.waits_for_player and self.heading is not None:
            self.step(self.heading)

    def status(self) -> str:
        score = f"step {self.steps}   return {self.total_reward:+.1f}   best {self.best:+.1f}"
        return f"{score}   {self.ending}".replace("-0.0", "+0.0").rstrip()
