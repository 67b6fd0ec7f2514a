"""One small game, drawn as different people would draw it."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageDraw

from ucf_agents import GridPlanner, collect, evaluate, explore_grid, load_grid_model
from ucf_agents.grid.seeing.lattice import find_lattice
from ucf_agents.rules.form import Does

SIDE, DRAWN = 5, 48
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
FILTERS = (Image.NEAREST, Image.BOX, Image.BILINEAR, Image.BICUBIC, Image.LANCZOS)


class Plate(gym.Env):
    """A plate opens the gate in a wall, behind which lies the goal."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, cell=(16, 16), lines=False, resize=Image.BOX, strip=0, text=None):
        self.size = (SIDE * cell[1], SIDE * cell[0])
        self.lines, self.resize, self.strip, self.text = lines, resize, strip, text
        shape = (self.size[1] + strip, self.size[0], 3)
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rows = self.np_random.integers(SIDE, size=2).tolist()
        self.gate, self.goal, self.steps, self.is_open = (rows[0], 2), (rows[1], 4), 0, False
        self.me, self.plate = (divmod(n, 2) for n in self.np_random.permutation(10)[:2].tolist())
        return self.frame(), {}

    def step(self, action):
        row, column = ahead = tuple(np.add(self.me, MOVES[action]).tolist())
        is_free = column != 2 or (self.is_open and ahead == self.gate)
        self.me = ahead if is_free and 0 <= min(ahead) <= max(row, column) < SIDE else self.me
        self.is_open |= self.me == self.plate
        self.steps += 1
        is_won = self.me == self.goal
        return self.frame(), 1.0 if is_won else -0.01, is_won, self.steps == 60, {}

    def frame(self):
        def box(cell, margin):
            left, top = DRAWN * cell[1], DRAWN * cell[0]
            return left + margin, top + margin, left + DRAWN - margin - 1, top + DRAWN - margin - 1

        board = Image.new("RGB", (SIDE * DRAWN,) * 2, "white")
        pen = ImageDraw.Draw(board)
        for cell in np.ndindex(SIDE, SIDE):
            fill = "dimgray" if cell[1] == 2 and cell != self.gate else "white"
            pen.rectangle(box(cell, 0), fill, "lightgray", 2 * self.lines)
        if not self.is_open:
            pen.rectangle(box(self.gate, 4), "saddlebrown")
        pen.rectangle(box(self.plate, 12), "red")
        pen.ellipse(box(self.goal, 9), "gold")
        pen.ellipse(box(self.me, 6), "royalblue")
        frame = Image.new("RGB", self.observation_space.shape[1::-1])
        frame.paste(board.resize(self.size, self.resize), (0, self.strip))
        if self.text:
            ImageDraw.Draw(frame).text((2, 0), self.text(self), "green")
        return np.array(frame)


def step_counter(game):
    return f"t={game.steps}"


def gist(model):
    """The rules without their symbols."""
    outcomes = [rule.outcomes for rule in model.rulebook.rules]
    return sorted(
        (each.ending, [Does(effect.does).name for effect in each.effects])
        for own in outcomes
        for each in own
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_style_gives_the_same_rules(seed):
    rng = np.random.default_rng(seed)
    height = int(rng.choice([12, 16, 24]))
    strip, text = [(0, None), (13, step_counter), (0, step_counter)][seed % 3]
    height = max(height, 16) if text else height
    cell = (height, int(rng.choice([height, 20])))
    env = Plate(cell, bool(rng.integers(2)), FILTERS[seed % 5], strip, text)
    model = explore_grid(env, 2000, seed)
    assert gist(model) == [(0, ["STEP"]), (0, ["STEP"]), (0, ["STEP", "REPLACE"]), (1, ["STEP"])]
    assert evaluate(GridPlanner(model), env, episodes=10).success == 1


def test_a_user_can_name_the_pixels_to_ignore(tmp_path):
    env = Plate(
        text=lambda game: "".join(game.np_random.choice(list("abc"), 2)) * (game.steps % 4 < 1)
    )
    explore_grid(env, 2000, ignore=(0, 0, 11, 16)).save(tmp_path)
    model = load_grid_model(tmp_path)
    assert model.diagnosis.ok
    assert evaluate(GridPlanner(model), env, episodes=10).success == 1


def test_a_tiny_sprite_in_tiny_cells_is_no_byte_code():
    class Specks(gym.Env):
        action_space = gym.spaces.Discrete(4)
        observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.me = self.np_random.integers(25, size=2)
            return self.frame(), {}

        def step(self, action):
            self.me = np.clip(self.me + MOVES[action], 0, 24)
            return self.frame(), 0.0, False, self.np_random.random() < 0.1, {}

        def frame(self):
            frame = np.zeros((64, 64, 3), np.uint8)
            top, left = ((self.me + 0.3) * 2.56).astype(int)
            frame[top : top + 2, left] = 255
            return frame

    assert find_lattice([collect(Specks(), 1000)], None).cell == pytest.approx(2.56)


@pytest.mark.parametrize("ignore", [(0, 0, 5), (9, 0, 3, 4), (0, 0, 80, 80)])
def test_a_wrong_box_is_refused(ignore):
    with pytest.raises(ValueError, match="ignore"):
        explore_grid(Plate(), 200, ignore=ignore)


class Cave(gym.Env):
    """A 7×7 view of a walled cave, in which rock and what is yet unseen are both black."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Box(0, 255, (42, 42, 3), np.uint8)
    COLOURS = np.array(
        [(0, 0, 0), (90, 120, 120), (250, 200, 0), (60, 60, 250), (200, 0, 0)], np.uint8
    )

    def __init__(self, has_fog=False, has_trap=False):
        self.has_fog, self.has_trap = has_fog, has_trap

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.map = np.pad(np.ones((4, 5), int), 3)
        self.cells = self.np_random.permutation(np.argwhere(self.map)).tolist()
        self.me, goal, trap = map(tuple, self.cells[:3])
        self.map[goal], self.map[trap] = 2, 4 if self.has_trap else 1
        self.is_seen, self.steps = np.full(self.map.shape, not self.has_fog), 0
        return self.frame(), {}

    def step(self, action):
        ahead = tuple(np.add(self.me, MOVES[action]))
        self.me = ahead if self.map[ahead] else self.me
        if self.map[self.me] == 4:
            self.me = tuple(self.np_random.choice(self.cells[3:]))
        self.steps += 1
        is_won = self.map[self.me] == 2
        frame = np.full((42, 42, 3), 77, np.uint8) if is_won else self.frame()
        return frame, float(is_won), is_won, self.steps == 80, {}

    def frame(self):
        row, column = self.me
        self.is_seen[row - 1 : row + 2, column - 1 : column + 2] = True
        view = (self.map * self.is_seen)[row - 3 : row + 4, column - 3 : column + 4]
        view[3, 3] = 3
        return self.COLOURS[view].repeat(6, 0).repeat(6, 1)


@pytest.mark.parametrize("kind", ["has_fog", "has_trap"])
def test_fog_and_a_teleport_in_a_scrolling_view_with_a_blank_last_frame(kind):
    env = Cave(**{kind: True})
    model = explore_grid(env, 2500)
    assert model.diagnosis.ok
    assert ("lands anywhere" in str(model)) == env.has_trap
    assert "becomes" not in str(model)
    assert evaluate(GridPlanner(model), env, episodes=20).success == 1


def test_a_tile_whose_look_turns_with_the_view_is_one_symbol():
    wrappers = pytest.importorskip("minigrid.wrappers")

    class Arrows(wrappers.ImgObsWrapper):
        def observation(self, observation):
            codes = observation["image"].copy()
            codes[codes[..., 0] == 8, 2] = self.unwrapped.agent_dir  # of the goal
            return codes

    env = Arrows(gym.make("MiniGrid-Empty-Random-6x6-v0"))
    model = explore_grid(env, 2500)
    assert sum(rule.outcomes[0].ending for rule in model.rulebook.rules) == 1
    assert evaluate(GridPlanner(model), env, episodes=10).success == 1
