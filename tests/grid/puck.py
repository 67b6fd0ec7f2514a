"""A puck that a Box action pushes, beside a ball that flies by itself."""

import gymnasium as gym
import numpy as np

SIDE = 24
PIXELS = np.mgrid[:SIDE, :SIDE] / (SIDE - 1)


class Puck(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gym.spaces.Box(-2, 2, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.ball = self.np_random.uniform(0.2, 0.8, (2, 2))
        self.velocity, self.flight = np.zeros(2), self.np_random.choice([-0.04, 0.04], 2)
        return self.seen()

    def step(self, action):
        self.velocity = 0.6 * self.velocity + 0.02 * action
        self.place = np.clip(self.place + self.velocity, 0.1, 0.9)
        self.ball = self.ball + self.flight
        self.flight = np.where(np.abs(self.ball - 0.5) > 0.4, -self.flight, self.flight)
        frame, info = self.seen()
        return frame, -float(np.linalg.norm(self.place - 0.8)), False, False, info

    def seen(self):
        frame = np.zeros((SIDE, SIDE, 3), np.uint8)
        for centre, colour in ((self.ball, (40, 90, 255)), (self.place, (255, 60, 40))):
            frame[np.hypot(*(PIXELS - centre[:, None, None])) < 0.1] = colour
        return frame, {"controllable": self.place, "uncontrollable": self.ball}


gym.register("Puck-v0", Puck, max_episode_steps=40)
