"""A small game for docs/course.md: a plate opens the gate to the goal."""

import gymnasium as gym
import numpy as np

COLOURS = {
    ".": (255, 255, 255),
    "#": (110, 110, 110),
    "G": (140, 70, 20),  # the gate
    "P": (220, 30, 30),  # the plate
    "*": (250, 210, 0),  # the goal
    "@": (60, 100, 230),
}
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class Plate(gym.Env):
    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Box(0, 255, (56, 56, 3), np.uint8)

    def get_action_meanings(self):
        return list(MOVES)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.map = np.pad(np.full((5, 5), "."), 1, constant_values="#")
        self.map[:, 3] = "#"
        gate, goal, plate, start = self.np_random.integers(1, 6, size=4)
        self.map[gate, 3], self.map[goal, 5], self.map[plate, 1] = "G", "*", "P"
        self.agent, self.steps = (start, 2), 0
        return self.frame(), {}

    def step(self, action):
        ahead = tuple(np.add(self.agent, list(MOVES.values())[action]))
        if self.map[ahead] not in "#G":
            self.agent = ahead
        if self.map[self.agent] == "P":
            self.map[self.map == "G"] = "."
        self.steps += 1
        is_won = bool(self.map[self.agent] == "*")
        return self.frame(), float(is_won), is_won, self.steps == 100, {}

    def frame(self):
        shown = self.map.copy()
        shown[self.agent] = "@"
        colours = np.array([[COLOURS[mark] for mark in row] for row in shown], np.uint8)
        return colours.repeat(8, axis=0).repeat(8, axis=1)
