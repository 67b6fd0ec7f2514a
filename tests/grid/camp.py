"""A small game with a status bar. Its looks and sizes are not Crafter's, but three recipes are."""

import gymnasium as gym
import numpy as np

SIDE, SIGHT, CELL = 17, 3, 6
GRASS, TREE, SPRING, ROCK, BENCH, HEDGE = range(6)
MOVES = ((0, 1), (-1, 0), (1, 0), (0, -1))
USE, BUILD, MAKE = 4, 5, 6
TOP = 5
_RANDOM = np.random.default_rng(3)
TILES = _RANDOM.integers(0, 256, (10, 1, 1, 3)) // 2 + _RANDOM.integers(0, 120, (10, CELL, CELL, 1))
ICONS = _RANDOM.integers(60, 200, (5, 3))
DIGITS = ("", "010010010010010", "111001111100111", "111001111001111", "101101111001001")
DIGITS += ("111100111001111",)


class Camp(gym.Env):
    """Two logs make a bench, a log at the bench makes an axe, and the axe gets gems out of rocks.

    Water runs out, and then life does. Each act pays once. If it `bumps`, the agent has one look,
    uses a tile by walking into it, and needs no bench. With a `secret`, trees give logs only in
    some episodes. With a `clock`, gems also come by themselves. If it `pushes`, rocks are
    only moved.
    """

    action_space = gym.spaces.Discrete(7)
    observation_space = gym.spaces.Box(0, 255, ((2 * SIGHT + 2) * CELL, 7 * CELL, 3), np.uint8)

    def __init__(self, bumps=False, secret=False, clock=False, pushes=False):
        self.bumps, self.secret, self.clock, self.pushes = bumps, secret, clock, pushes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        land = self.np_random.choice(4, (SIDE, SIDE), p=(0.83, 0.08, 0.04, 0.05))
        self.map = np.pad(land, SIGHT, constant_values=HEDGE)
        self.place, self.facing = np.array(self.map.shape) // 2, 0
        self.map[*self.place] = GRASS
        self.counts = {"life": TOP, "water": TOP, "logs": 0, "axes": 0, "gems": 0}
        self.achievements, self.steps = set(), 0
        self.is_shut = self.secret and self.np_random.random() < 0.5
        return self.frame(), {}

    def step(self, action):
        self.steps += 1
        counts, before = self.counts, len(self.achievements)
        self.facing = action if action < len(MOVES) else self.facing
        ahead = tuple(self.place + MOVES[self.facing])
        row, column = self.place
        has_bench = self.bumps or BENCH in self.map[row - 1 : row + 2, column - 1 : column + 2]
        if action < len(MOVES) and self.map[ahead] == GRASS:
            self.place = np.array(ahead)
        elif action < len(MOVES) if self.bumps else action == USE:
            self.use(ahead)
        elif action == BUILD and not self.bumps and self.map[ahead] == GRASS and counts["logs"] > 1:
            self.map[ahead] = BENCH
            self.do("bench", logs=-2)
        elif action == MAKE and has_bench and counts["logs"]:
            self.do("axe", logs=-1, axes=1)
        counts["life"] -= not counts["water"] and self.steps % 3 == 0
        counts["water"] -= counts["water"] > 0 and self.steps % 10 == 0
        if self.clock and self.steps % 8 == 0:
            counts["gems"] = min(counts["gems"] + 1, TOP)
        info = {"achievements": set(self.achievements)}
        return (
            self.frame(),
            len(self.achievements) - before,
            not counts["life"],
            self.steps >= 150,
            info,
        )

    def use(self, cell):
        if self.map[cell] == TREE and not self.is_shut:
            self.map[cell] = GRASS
            self.do("log", logs=1)
        elif self.map[cell] == SPRING:
            self.do("drink", water=2)
        elif self.map[cell] == ROCK and self.pushes:
            beyond = tuple(np.add(cell, MOVES[self.facing]))
            self.map[cell], self.map[beyond] = (
                (GRASS, ROCK) if self.map[beyond] == GRASS else (ROCK, self.map[beyond])
            )
        elif self.map[cell] == ROCK and self.counts["axes"]:
            self.map[cell] = GRASS
            self.do("gem", gems=1)

    def do(self, achievement, **changes):
        self.achievements.add(achievement)
        for name, change in changes.items():
            self.counts[name] = min(self.counts[name] + change, TOP)

    def frame(self):
        top, left = self.place - SIGHT
        seen = self.map[top:, left:][: 2 * SIGHT + 1, : 2 * SIGHT + 1].copy()
        seen[SIGHT, SIGHT] = HEDGE + 1 + self.facing * (not self.bumps)
        bar = np.zeros((CELL, 7 * CELL, 3))
        for number, count in enumerate(self.counts.values()):
            if count:
                cell = bar[:, number * CELL :][:, :CELL]
                cell[1:4, :2] = ICONS[number]
                cell[:5, 3:][np.reshape(list(DIGITS[count]), (5, 3)) == "1"] = (250, 240, 0)
        return np.vstack([bar, np.vstack([np.hstack(row) for row in TILES[seen]])]).astype(np.uint8)
