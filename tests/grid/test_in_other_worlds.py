"""Worlds that share no code with ours, and worlds that break the planner's assumptions."""

import gymnasium as gym
import numpy as np
import pytest
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

from ucf_agents import (
    GridPlanner,
    GridWarning,
    NoGridError,
    collect,
    evaluate,
    fit_grid_model,
    load_grid_model,
)

FLOOR, ROCK, PIT, PRIZE, PLAYER, GATE = range(6)
COLOURS = np.uint8([[30, 90, 30], [120] * 3, [0, 0, 90], [250, 220, 0], [230, 40, 40], [90, 40, 0]])
STRAIGHT = [(0, 1), (1, 0), (0, -1), (-1, 0)]


class Field(gym.Env):
    """It has no border. With the chance `slip`, a move is one of the two at right angles."""

    def __init__(self, side=6, cell=5.0, moves=STRAIGHT, slip=0.0, scrolls=False, gates=False):
        self.side, self.moves, self.slip, self.scrolls = side, moves, slip, scrolls
        self.tiles = [FLOOR] * 14 + [ROCK] * 3 + ([GATE] * 5 if gates else [PIT])
        self.pixels = ((np.arange(round(side * cell)) + 0.5) / cell).astype(int)
        self.observation_space = gym.spaces.Box(0, 255, (*[len(self.pixels)] * 2, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(moves), start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.map, self.steps = self.np_random.choice(self.tiles, (self.side, self.side)), 0
        prize, self.place = np.transpose(
            np.divmod(self.np_random.choice(self.side**2, 2, replace=False), self.side)
        )
        self.map[*prize], self.map[*self.place] = PRIZE, FLOOR
        return self.frame(), {}

    def step(self, action):
        move = np.array(self.moves[action - 1])
        if self.np_random.random() < self.slip:
            move = move[::-1] * self.np_random.choice([-1, 1])
        aim, self.steps = (self.place + move).clip(-1, self.side), self.steps + 1
        tile = np.pad(self.map, 1, constant_values=ROCK)[*aim + 1]
        if tile == GATE:
            self.map[*aim] = FLOOR
        elif tile != ROCK:
            self.place = aim
        return self.frame(), float(tile == PRIZE), tile in (PIT, PRIZE), self.steps == 60, {}

    def frame(self):
        shown = self.map.copy()
        shown[*self.place] = PLAYER
        shown = np.roll(shown, self.side // 2 - self.place, (0, 1)) if self.scrolls else shown
        return COLOURS[shown[np.ix_(self.pixels, self.pixels)]]

    def showing(self, *rows):
        self.map = np.array([[".#OP@".index(each) for each in row] for row in rows])
        [self.place] = np.argwhere(self.map == PLAYER)
        self.map[*self.place] = FLOOR
        return self.frame()


def test_diagonal_and_idle_moves_on_cells_that_are_no_whole_pixels():
    moves = [*STRAIGHT, (1, 1), (-1, -1), (0, 0)]
    model = fit_grid_model(collect(Field(8, 4.5, moves), 5000))
    assert model.cell == pytest.approx(4.5, abs=0.02)
    assert [model.moves(action) for action in range(1, 8)] == [{move: 1} for move in moves]
    frame = Field(4, 4.5).showing("@#..", "O.#.", ".#.O", "..OP")
    assert GridPlanner(model).plan(frame).actions.tolist() == [5, 5, 5]
    assert evaluate(GridPlanner(model), Field(14, 4.5, moves), 30).success >= 0.9


def test_on_slippery_ground_it_takes_the_long_safe_way():
    model = fit_grid_model(collect(Field(slip=0.4), 6000))
    assert model.moves(1) == pytest.approx({(0, 1): 0.6, (1, 0): 0.2, (-1, 0): 0.2}, abs=0.05)
    frame = Field().showing("......", "......", "......", "#.###.", "#@...P", "##OOO#")
    assert GridPlanner(model).plan(frame).cells[:3].tolist() == [[4, 1], [3, 1], [2, 1]]


def test_a_slip_against_the_border_is_not_blamed_on_the_goal_beside_it():
    lake = gym.wrappers.AddRenderObservation(gym.make("FrozenLake-v1", render_mode="rgb_array"))
    model = fit_grid_model(collect(lake, 4000))
    assert model.diagnosis.ok
    assert "the episode is won." in str(model)


def test_headings_in_minigrid_and_larger_rooms():
    def room(name):
        return ImgObsWrapper(RGBImgObsWrapper(gym.make(f"MiniGrid-{name}-v0")))

    model = fit_grid_model(collect(room("LavaGapS5"), 6000))
    assert (model.cell, model.poses) == (8, 4)
    assert {move for pose in range(4) for move in model.moves(2, pose)} == set(STRAIGHT)
    assert evaluate(GridPlanner(model), room("LavaCrossingS11N5"), 8).success == 1


def test_a_scrolling_view_whose_edges_cannot_be_seen_does_not_pass():
    with pytest.warns(GridWarning):
        assert not fit_grid_model(collect(Field(8, scrolls=True), 3000)).diagnosis.ok


def test_it_refuses_pictures_with_no_lattice():
    rng, env = np.random.default_rng(0), Field(8)
    env.frame = lambda: np.roll(
        np.pad(np.full((7, 7, 3), 255, np.uint8), ((0, 33), (0, 33), (0, 0))),
        rng.integers(33, size=2),
        (0, 1),
    )
    with pytest.raises(NoGridError, match=r"no lattice.*DDQN"):
        fit_grid_model(collect(env, 1000))


def test_it_opens_gates_by_bumping_them():
    planner = GridPlanner(fit_grid_model(collect(Field(gates=True), 4000)))
    env = Field(3)
    env.showing("@.P", "###", "...")
    env.map[0, 1] = GATE
    assert planner.plan(env.frame()).actions.tolist() == [1, 1, 1]


def test_with_a_step_cost_an_end_that_costs_nothing_is_no_goal():
    data = collect(Field(), 4000)
    data.rewards[~data.terminated] = -0.01
    plan = GridPlanner(fit_grid_model(data)).plan(Field(3).showing("@OP", "...", "..."))
    assert plan.cells.tolist() == [[0, 0], [1, 0], [1, 1], [1, 2], [0, 2]]


class Painted(Field):
    """Each episode has its own painted background, so no two tiles of floor are the same."""

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.paint = self.np_random.integers(0, 150, (*self.observation_space.shape[:2], 3))
        self.paint = (self.paint + self.np_random.integers(0, 100, 3)) * [0.3, 1, 0.3]
        return super().reset()

    def frame(self):
        frame = super().frame()
        is_floor = (frame == COLOURS[FLOOR]).all(axis=2, keepdims=True)
        return np.where(is_floor, self.paint, frame).astype(np.uint8)


def test_tiles_that_never_repeat_are_read_by_a_network(tmp_path):
    fit_grid_model(collect(Painted(cell=3), 3000)).save(tmp_path)
    model = load_grid_model(tmp_path)
    assert model.diagnosis.ok
    assert "Walking into the reward" in str(model)
    assert evaluate(GridPlanner(model), Painted(10, cell=3), 30).success >= 0.9


def test_a_network_that_is_hardly_trained_does_not_pass():
    with pytest.warns(GridWarning):
        assert not fit_grid_model(collect(Painted(cell=3), 2000), updates=25).diagnosis.ok


def test_a_view_that_scrolls_over_tiles_that_never_repeat_is_refused():
    class Scrolled(Painted):
        def frame(self):
            return np.roll(super().frame(), 3 * (4 - self.place), (0, 1))

    with pytest.raises(NoGridError, match=r"scrolls.*Turn off any backgrounds"):
        fit_grid_model(collect(Scrolled(8, cell=3), 1000), cell=3)


def test_the_network_warns_of_doors():
    with pytest.warns(GridWarning, match=r"keys.*Turn off any backgrounds"):
        fit_grid_model(collect(Painted(cell=3, gates=True), 2000))
