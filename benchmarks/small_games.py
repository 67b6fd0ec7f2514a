"""Small games with rules of many kinds, and the best return of each level by exhaustive search.

A game says what it scatters over a level and what `enter` does. The grid model sees only pixels.
"""

import copy

import gymnasium as gym
import numpy as np

MARKS = ".#@EcCkKdD~bsgtiv>eaT0123"
COLOURS = np.random.default_rng(5).permutation(np.indices((3, 3, 3)).reshape(3, -1).T) * 110 + 15
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))


class Game(gym.Env):
    """Walls block, and the exit E pays 1 and ends the episode."""

    things = "E"
    step_reward = 0.0
    step_limit = 60
    bar_rows = 0
    facing = 0
    action_space = gym.spaces.Discrete(4)

    def __init__(self, side=5, walls=None):
        self.side = side
        self.walls = side * side // 7 if walls is None else walls
        shape = (4 * (side + self.bar_rows), 4 * side, 3)
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rows = options["rows"] if options else self.new_level()
        self.map = np.array([list(row) for row in rows])
        self.place = tuple(np.argwhere(self.map == "@")[0])
        self.map[self.place] = "."
        self.held = ""
        self.steps = 0
        return self.frame(), {}

    def new_level(self):
        marks = ("@" + self.things + "#" * self.walls).ljust(self.side**2, ".")
        return self.np_random.permutation(list(marks)).reshape(self.side, -1)

    def walled_level(self, near, gate, far):
        """A wall with a gate, the agent and `near` on one side of it, and `far` on the other."""
        rng = self.np_random
        width = self.side // 2
        left = rng.permutation(list(("@" + near).ljust(width * self.side, ".")))
        wall = rng.permutation(list(gate.ljust(self.side, "#")))
        right = rng.permutation(list(far.ljust((self.side - width - 1) * self.side, ".")))
        return np.rot90(np.concatenate([left, wall, right]).reshape(self.side, -1), rng.integers(4))

    def step(self, action):
        self.steps += 1
        reward, ends = self.act(action)
        return self.frame(), reward, ends, self.steps >= self.step_limit, {}

    def act(self, action):
        self.move = MOVES[action]
        self.ahead = self.beside(self.place)
        reward, ends = self.enter(self.at(self.ahead)) or (self.step_reward, False)
        return float(reward), bool(ends)

    def enter(self, mark):
        if mark in ".E":
            self.place = self.ahead
        return (1, True) if mark == "E" else None

    def beside(self, cell):
        return cell[0] + self.move[0], cell[1] + self.move[1]

    def at(self, cell):
        return self.map[cell] if min(cell) >= 0 and np.less(cell, self.map.shape).all() else "#"

    def walk_over(self, leaving="."):
        self.place = self.ahead
        self.map[self.place] = leaving

    def shown(self):
        marks = self.map.copy()
        marks[self.place] = "@"
        return marks

    def frame(self):
        numbers = np.vectorize(MARKS.index)(self.shown())
        return COLOURS[numbers].repeat(4, 0).repeat(4, 1).astype(np.uint8)

    def best_return(self):
        """The most reward that can be had from here. It takes the rules to be certain."""
        best = 0.0 if self.step_reward == 0 else -np.inf
        totals = {}
        waiting = [(self, 0.0)]
        for game, total in waiting:
            for action in range(self.action_space.n):
                after = copy.copy(game)
                after.map = game.map.copy()
                reward, ends = after.act(action)
                key = (after.map.tobytes(), after.place, after.held, after.facing)
                if ends or self.step_reward == 0:
                    best = max(best, total + reward) if reward > 0 else best
                if not ends and total + reward > totals.get(key, -np.inf) + 1e-9:
                    totals[key] = total + reward
                    waiting.append((after, total + reward))
        return best


class Chests(Game):
    """Either chest ends the episode."""

    things = "cC"

    def enter(self, mark):
        return {"c": (0.7, True), "C": (8.2, True)}.get(mark) or super().enter(mark)


class Coins(Game):
    things = "Eccc"

    def enter(self, mark):
        if mark != "c":
            return super().enter(mark)
        self.walk_over()
        return 1, False


class EveryCoin(Coins):
    """The last coin ends the episode."""

    things = "ccc"
    step_reward = -0.01

    def enter(self, mark):
        result = super().enter(mark)
        return (5, True) if result and "c" not in self.map else result


class ShutExit(Game):
    """The exit blocks while a coin is left, and coins pay nothing. A bar shows them as icons."""

    things = "Ecc"
    bar_rows = 1

    def enter(self, mark):
        if mark == "c":
            self.held += "c"
            return self.walk_over()
        return None if mark == "E" and "c" in self.map else super().enter(mark)

    def shown(self):
        return np.vstack([list(self.held.ljust(self.map.shape[1], ".")), super().shown()])


class Keys(Game):
    """A key is taken by walking over it, and the door that it opens uses it up."""

    def new_level(self):
        return self.walled_level("kKd", "D", "Edk")

    def enter(self, mark):
        key = {"d": "k", "D": "K"}.get(mark, "none")
        if mark in "kK" or key in self.held:
            self.held = "".join(sorted(self.held.replace(key, "", 1) + mark * (mark in "kK")))
            return self.walk_over()
        return super().enter(mark)


class OneKey(Keys):
    """The one key opens either of two doors, and more lies behind one than behind the other."""

    def new_level(self):
        rows = ["...#C", "...d.", "...##", "...d.", "...#c"]
        level = np.array([list(row) for row in rows])
        level[:, :3] = self.np_random.permutation(list("@k".ljust(15, "."))).reshape(5, 3)
        return np.rot90(level, self.np_random.integers(4))

    def enter(self, mark):
        if mark in "cC":
            self.walk_over()
            return (1 if mark == "c" else 3), False
        return super().enter(mark)


class Bridge(Game):
    """Water drowns the agent, and a boulder that is pushed into it makes floor."""

    def new_level(self):
        return self.walled_level("bb", "~" * self.side, "E")

    def enter(self, mark):
        beyond = self.beside(self.ahead)
        if mark == "b" and self.at(beyond) in ".~":
            self.map[beyond] = "b" if self.at(beyond) == "." else "."
            return self.walk_over()
        return (0, True) if mark == "~" else super().enter(mark)


class OneWay(Game):
    things = "E>>>>vv"

    def enter(self, mark):
        if (mark, self.move) in ((">", (0, 1)), ("v", (1, 0))):
            self.place = self.ahead
        return super().enter(mark)


class Switch(Game):
    """A switch opens a gate from afar."""

    def new_level(self):
        return self.walled_level("s", "g", "E")

    def enter(self, mark):
        if mark == "s":
            self.place = self.ahead
            self.map[self.map == "g"] = "."
        return super().enter(mark)


class Teleporter(Game):
    things = "Ett"

    def enter(self, mark):
        if mark == "t":
            [self.place] = set(map(tuple, np.argwhere(self.map == "t"))) - {self.ahead}
        return super().enter(mark)


class Toll(Game):
    """The exit opens once three coins are taken, however many there are."""

    def new_level(self):
        self.things = "E" + "c" * self.np_random.integers(2, 7)
        return super().new_level()

    def enter(self, mark):
        if mark == "c":
            self.held += "c"
            return self.walk_over()
        return None if mark == "E" and len(self.held) < 3 else super().enter(mark)


class Enemy(Game):
    """It wanders at random, and meeting it loses."""

    things = "Ee"

    def enter(self, mark):
        result = super().enter(mark)
        enemy = tuple(np.argwhere(self.map == "e")[0])
        self.move = MOVES[self.np_random.integers(4)]
        if self.at(self.beside(enemy)) == ".":
            self.map[enemy] = "."
            self.map[self.beside(enemy)] = "e"
        return (-1, True) if "e" in (mark, self.map[self.place]) else result


class SlipperyCoins(Coins):
    things = "Ecc~"

    def act(self, action):
        slips = self.np_random.random() < 0.2
        return super().act(self.np_random.integers(4) if slips else action)

    def enter(self, mark):
        return (-1, True) if mark == "~" else super().enter(mark)


class Lumberjack(Game):
    """A fifth action works on the tile that the agent faces, which is where it last walked.

    With the axe it fells a tree for a log, and a log turns one tile of water into a bridge.
    """

    action_space = gym.spaces.Discrete(5)
    step_limit = 100

    def new_level(self):
        self.facing = 0
        return self.walled_level("aTT", "~" * self.side, "Ec")

    def act(self, action):
        if action < len(MOVES):
            self.facing = action
            return super().act(action)
        self.move = MOVES[self.facing]
        ahead = self.beside(self.place)
        if self.at(ahead) == "T" and "a" in self.held:
            self.map[ahead] = "."
            self.held += "T"
        elif self.at(ahead) == "~" and "T" in self.held:
            self.map[ahead] = "b"
            self.held = self.held.replace("T", "", 1)
        return 0.0, False

    def enter(self, mark):
        if mark in "ac":
            self.held += "a" * (mark == "a")
            self.walk_over()
            return 0.5 * (mark == "c"), False
        if mark == "b":
            self.place = self.ahead
        return super().enter(mark)

    def shown(self):
        marks = super().shown()
        marks[self.place] = str(self.facing)
        return marks


class ThinIce(Game):
    """Ice turns to water behind the agent, and water drowns it. Gems pay 2, and steps cost."""

    step_reward = -0.05

    def new_level(self):
        self.things = "Ecc" + "i" * (self.side + 3)
        return super().new_level()

    def enter(self, mark):
        if mark in "ic":
            self.walk_over(leaving="~" if mark == "i" else ".")
            return (2, False) if mark == "c" else None
        return (-1, True) if mark == "~" else super().enter(mark)


class Ice(Game):
    """A step onto ice slides on, to the first tile that is no ice."""

    things = "E" + "i" * 9

    def enter(self, mark):
        while self.at(self.ahead) == "i":
            self.place, self.ahead = self.ahead, self.beside(self.ahead)
        return super().enter(self.at(self.ahead))


class Timer(Game):
    """The exit opens after twenty steps."""

    def enter(self, mark):
        return None if mark == "E" and self.steps < 20 else super().enter(mark)


class Lottery(Game):
    """One of two exits wins and the other loses, and they look the same."""

    things = "EE"

    def new_level(self):
        self.winner = self.np_random.integers(2)
        return super().new_level()

    def enter(self, mark):
        if mark != "E":
            return super().enter(mark)
        return int(tuple(np.argwhere(self.map == "E")[self.winner]) == self.ahead), True


class Crumbling(Game):
    """Walls fall down by themselves, now and then."""

    things = "E####"

    def enter(self, mark):
        self.map[(self.map == "#") & (self.np_random.random(self.map.shape) < 0.02)] = "."
        return super().enter(mark)


class Dungeon(Keys):
    """The view is 7×7 cells under a bar, and scrolls with the agent until it meets an edge."""

    window = 7

    def __init__(self, side=9):
        super().__init__(side)
        self.step_limit = 3 * side**2
        self.observation_space = gym.spaces.Box(0, 255, (32, 28, 3), np.uint8)

    def new_level(self):
        return self.walled_level("k" + "#" * self.side + "~~~", "d", "E" + "#" * self.side)

    def enter(self, mark):
        return (-1, True) if mark == "~" else super().enter(mark)

    def shown(self):
        top, left = np.clip(np.subtract(self.place, 3), 0, self.side - self.window)
        view = super().shown()[top : top + self.window, left : left + self.window]
        return np.vstack([list(self.held.ljust(self.window, "0")), view])


class Quarry(Bridge):
    """The view is centred on an agent who faces the way it walks, and its corners are dark."""

    def __init__(self, side=7):
        super().__init__(side)
        self.step_limit = 3 * side**2
        self.observation_space = gym.spaces.Box(0, 255, (28, 28, 3), np.uint8)

    def new_level(self):
        self.facing = 0
        return self.walled_level("bb" + "#" * (self.side // 2), "~" * self.side, "Ec")

    def act(self, action):
        self.facing = action
        return super().act(action)

    def enter(self, mark):
        if mark != "c":
            return super().enter(mark)
        self.walk_over()
        return 0.5, False

    def shown(self):
        row, column = self.place
        view = np.pad(self.map, 3, constant_values="#")[row : row + 7, column : column + 7]
        view[3, 3] = str(self.facing)
        view[np.abs(np.indices((7, 7)) - 3).sum(axis=0) > 4] = "v"
        return view


class Catacombs(Toll):
    """The view is 5×5 cells, and an enemy wanders. The exit wants three coins."""

    def __init__(self, side=6):
        super().__init__(side)
        self.step_limit = 4 * side**2
        self.observation_space = gym.spaces.Box(0, 255, (20, 20, 3), np.uint8)

    def new_level(self):
        self.things = "Ee" + "c" * self.np_random.integers(3, 7)
        return Game.new_level(self)

    def enter(self, mark):
        result = super().enter(mark)
        enemy = tuple(np.argwhere(self.map == "e")[0])
        self.move = MOVES[self.np_random.integers(4)]
        if self.at(self.beside(enemy)) == "." and self.beside(enemy) != self.place:
            self.map[enemy] = "."
            self.map[self.beside(enemy)] = "e"
        return (-1, True) if mark == "e" else result

    def shown(self):
        row, column = self.place
        return np.pad(super().shown(), 2, constant_values="#")[row : row + 5, column : column + 5]


class Wolves(Game):
    """Two wolves each come a step nearer half of the time, and meeting one loses."""

    things = "Eee"

    def enter(self, mark):
        result = super().enter(mark)
        for wolf in map(tuple, np.argwhere(self.map == "e")):
            gaps = np.subtract(self.place, wolf)
            axis = np.abs(gaps).argmax()
            self.move = np.sign(gaps) * (np.arange(2) == axis)
            if self.np_random.random() < 0.5 and self.at(self.beside(wolf)) == ".":
                self.map[wolf] = "."
                self.map[self.beside(wolf)] = "e"
        return (-1, True) if "e" in (mark, self.map[self.place]) else result
