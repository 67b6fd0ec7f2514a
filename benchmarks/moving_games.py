"""Small games in which things move by themselves or move the agent, and a test of their levels.

A game says what `tick` does after each of the agent's moves. The grid model sees only pixels.
"""

import copy
import heapq

import gymnasium as gym
import numpy as np
from small_games import MOVES, Game

LOST = (-1, True)
BELTS = dict(zip("0123", MOVES, strict=True))


def beside(cell, move, times=1):
    return cell[0] + times * move[0], cell[1] + times * move[1]


class Moving(Game):
    """An object is its mark, its cell, its heading and a count. To meet one loses."""

    each_25_cells = ""
    """What a level has beside its walls and `things`, in proportion to its area."""
    movers = "eb"

    def __init__(self, side=6):
        super().__init__(side)
        self.step_limit = 12 * side

    def new_level(self):
        self.things = type(self).things + self.each_25_cells * round(self.side**2 / 30)
        return super().new_level()

    def reset(self, **arguments):
        self.objects = ()
        super().reset(**arguments)
        cells = np.argwhere(np.isin(self.map, list(self.movers))).tolist()
        self.objects = tuple(
            (str(self.map[*cell]), tuple(cell), MOVES[self.np_random.integers(4)], 0)
            for cell in cells
        )
        self.map[np.isin(self.map, list(self.movers))] = "."
        return self.frame(), {}

    def act(self, action):
        reward, ends = self.move_agent(action)
        if not ends and not self.is_caught():
            self.objects = tuple(new for each in self.objects for new in self.tick(*each))
        return LOST if not ends and self.is_caught() else (reward, ends)

    def move_agent(self, action):
        return super().act(action)

    def tick(self, mark, cell, heading, count):
        return [(mark, cell, heading, count)]

    def is_caught(self):
        return any(cell == self.place for _, cell, *_ in self.objects)

    def is_free(self, cell):
        return self.at(cell) == "."

    def shown(self):
        marks = super().shown()
        for mark, cell, *_ in self.objects:
            marks[cell] = mark
        return marks

    def can_be_won(self, most_states=5000):
        """By a search with the true rules, which must be certain. It is None if that gives up."""
        goal = np.argwhere(self.map == "E")
        waiting, seen = [(0, 0, 0, self)], set()
        while waiting and len(seen) < most_states:
            *_, steps, game = heapq.heappop(waiting)
            for action in range(self.action_space.n):
                after = copy.copy(game)
                after.map, after.steps = game.map.copy(), steps + 1
                reward, ends = after.act(action)
                if ends and reward > 0:
                    return True
                key = (after.map.tobytes(), after.place, after.held, after.objects)
                if not ends and key not in seen and steps < self.step_limit // 2:
                    seen.add(key)
                    coins = np.argwhere(after.map == "c")
                    gaps = np.abs((coins if len(coins) else goal) - after.place).sum(axis=1)
                    distance = gaps.min() + 30 * len(coins)
                    heapq.heappush(waiting, (steps + 2 * distance, len(seen), steps + 1, after))
        return None if waiting else False


class Patrol(Moving):
    """Guards walk to and fro in a line, and pass through each other."""

    each_25_cells = "ee"

    def tick(self, mark, cell, heading, count):
        for way in (heading, beside((0, 0), heading, -1)):
            if self.is_free(beside(cell, way)):
                return [(mark, beside(cell, way), way, count)]
        return [(mark, cell, heading, count)]


class Chaser(Moving):
    """At every other tick a hunter steps along its larger gap to the agent, or else the smaller."""

    def new_level(self):
        self.things = "E" + "e" * (self.side // 4)
        return Game.new_level(self)

    def tick(self, mark, cell, heading, count):
        down, right = np.subtract(self.place, cell).tolist()
        ways = [(int(np.sign(down)), 0), (0, int(np.sign(right)))][
            :: 1 if abs(down) >= abs(right) else -1
        ]
        free = [way for way in ways if any(way) and self.is_free(beside(cell, way))]
        return [(mark, beside(cell, free[0]) if count and free else cell, heading, 1 - count)]


class Rocks(Moving):
    """The agent digs through dirt. A rock with nothing beneath falls, and kills as it does."""

    each_25_cells = "bbbb" + "d" * 14

    def at(self, cell):
        return "#" if any(cell == each[1] for each in self.objects) else super().at(cell)

    def enter(self, mark):
        return self.walk_over() if mark == "d" else super().enter(mark)

    def tick(self, mark, cell, heading, count):
        below = beside(cell, (1, 0))
        falls = self.is_free(below) and (below != self.place or count)
        return [(mark, below if falls else cell, heading, int(falls))]


class Ice(Moving):
    """A step onto ice slides on, to the first tile that is no ice. Water drowns."""

    each_25_cells = "i" * 11 + "~~"

    def enter(self, mark):
        while self.at(self.ahead) == "i":
            self.place, self.ahead = self.ahead, self.beside(self.ahead)
        return LOST if self.at(self.ahead) == "~" else super().enter(self.at(self.ahead))


class Conveyor(Moving):
    """After each action, a belt takes the agent one cell its own way. Water drowns."""

    each_25_cells = "00112233~~"

    def move_agent(self, action):
        result = super().move_agent(action)
        if not result[1] and self.map[self.place] in BELTS:
            return super().move_agent(MOVES.index(BELTS[self.map[self.place]]))
        return result

    def enter(self, mark):
        if mark in BELTS:
            self.place = self.ahead
        return LOST if mark == "~" else super().enter(mark)


class Turrets(Moving):
    """Every fourth tick a turret fires a shot, which flies on until it hits something."""

    each_25_cells = "TT"
    movers = "T"

    def at(self, cell):
        return "#" if any(("T", cell) == each[:2] for each in self.objects) else super().at(cell)

    def tick(self, mark, cell, heading, count):
        shot = [("s", beside(cell, heading), heading, 0)] * self.is_free(beside(cell, heading))
        return (
            shot if mark == "s" else [(mark, cell, heading, (count + 1) % 4), *shot * (count == 3)]
        )


class BoxChain(Moving):
    """A push moves a whole row of boxes. A wall with a gap full of boxes lies before the exit."""

    movers = ""

    def new_level(self):
        boxes = "b" * (self.side**2 // 7)
        return self.walled_level(boxes, "bb", "E" + boxes[2:])

    def enter(self, mark):
        end = self.ahead
        while self.at(end) == "b":
            end = self.beside(end)
        if mark == "b" and self.at(end) == ".":
            self.map[end] = "b"
            return self.walk_over()
        return super().enter(mark)


class Underfoot(Moving):
    """A fifth action picks up the key that the agent stands on, and a door uses it up."""

    action_space = gym.spaces.Discrete(5)

    def new_level(self):
        return self.walled_level("k" + "#" * (self.side // 3), "D", "E")

    def move_agent(self, action):
        if action < len(MOVES):
            return super().move_agent(action)
        if self.map[self.place] == "k":
            self.map[self.place], self.held = ".", "k"
        return 0.0, False

    def enter(self, mark):
        if mark == "k":
            self.place = self.ahead
        if mark == "D" and self.held:
            self.held = ""
            return self.walk_over()
        return super().enter(mark)


class GuardedRink(Ice, Patrol):
    """Guards patrol the floor around the ice."""

    each_25_cells = "i" * 8 + "~e"


class Mine(Rocks):
    """Every gem must be dug out before the exit opens, and rocks can be pushed sideways."""

    each_25_cells = "bbb" + "c" + "d" * 12

    def enter(self, mark):
        rock = next((each for each in self.objects if each[1] == self.ahead), None)
        if rock and not self.move[0] and self.is_free(self.beside(self.ahead)):
            pushed = ("b", self.beside(self.ahead), *rock[2:])
            self.objects = tuple(pushed if each == rock else each for each in self.objects)
            return self.walk_over()
        if mark == "c":
            self.walk_over()
            return 0.1, False
        return None if mark == "E" and "c" in self.map else super().enter(mark)


class Heist(Underfoot, Turrets, Chaser):
    """A key to pick up and a door, under a turret's fire and with a hunter behind."""

    movers = "Te"

    def new_level(self):
        return self.walled_level("ke" + "#" * (self.side // 3), "D", "ET")

    def tick(self, mark, *state):
        return (Chaser if mark == "e" else Turrets).tick(self, mark, *state)


class Treasury(Patrol):
    """Each coin pays, and the last one wins."""

    things = ""
    each_25_cells = "ccccc"

    def new_level(self):
        self.things = "e" * (self.side // 4) + self.each_25_cells * round(self.side**2 / 45)
        return Game.new_level(self)

    def enter(self, mark):
        if mark != "c":
            return super().enter(mark)
        self.walk_over()
        return 1, "c" not in self.map


GAMES = (Patrol, Chaser, Rocks, Ice, Conveyor, Turrets, BoxChain, Underfoot)
MIXED = (GuardedRink, Mine, Heist)
