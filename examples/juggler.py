"""A small arcade game for docs/objects.md: keep a ball in the air, under a cloud that drifts."""

import gymnasium as gym
import numpy as np

SIDE, PADDLE_TOP, PADDLE_WIDTH, BALL = 96, 86, 18, 4
MOVES = {"stay": 0, "left": -5, "right": 5}


class Juggler(gym.Env):
    action_space = gym.spaces.Discrete(3)
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    sky = (15, 20, 45)

    def get_action_meanings(self):
        return list(MOVES)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.paddle, self.x, self.cloud = self.np_random.integers(10, 70, size=3)
        self.y, self.fall, self.drift = 16, 0, self.np_random.choice([-3, -2, 2, 3])
        self.wind, self.steps = 1, 0
        return self.frame(), {}

    def step(self, action):
        self.paddle = np.clip(self.paddle + list(MOVES.values())[action], 0, SIDE - PADDLE_WIDTH)
        self.wind *= 1 if 0 <= self.cloud + self.wind <= SIDE - 20 else -1
        self.drift *= 1 if 0 <= self.x + self.drift <= SIDE - BALL else -1
        self.cloud, self.x, self.fall = self.cloud + self.wind, self.x + self.drift, self.fall + 1
        is_above = self.y + BALL < PADDLE_TOP <= self.y + self.fall + BALL
        is_hit = is_above and -BALL < self.x - self.paddle < PADDLE_WIDTH
        self.y, self.fall = (PADDLE_TOP - BALL, -12) if is_hit else (self.y + self.fall, self.fall)
        self.steps += 1
        is_lost = bool(self.y >= SIDE)
        return self.frame(), float(is_hit) - is_lost, is_lost, self.steps == 300, {}

    def frame(self):
        frame = np.full((SIDE, SIDE, 3), self.sky, np.uint8)
        frame[4:10, self.cloud : self.cloud + 20] = (235, 235, 235)
        frame[PADDLE_TOP : PADDLE_TOP + 4, self.paddle :][:, :PADDLE_WIDTH] = (250, 210, 0)
        frame[self.y : self.y + BALL, self.x : self.x + BALL] = (220, 30, 30)
        return frame
