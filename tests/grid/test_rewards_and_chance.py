"""Rewards cannot spoil the rules of moving, and what is rare but real is kept."""

import gymnasium as gym
import numpy as np
import pytest
import small_games as games
from levels import frame_of, played

from ucf_agents import GridPlanner, collect, explore_grid, fit_grid_model

pytestmark = pytest.mark.filterwarnings("error::ucf_agents.GridWarning")


class Fuel(games.Game):
    """A move costs, and a bump is free."""

    def enter(self, mark):
        return super().enter(mark) or (-0.1 * (mark == "."), False)


class Shaped(games.Game):
    def enter(self, mark):
        def distance():
            return np.abs(np.argwhere(self.map == "E") - self.place).sum()

        before = distance()
        return super().enter(mark) or (0.1 * (before - distance()), False)


class Gem(games.Game):
    """The gem pays nothing, but the exit pays tenfold with it."""

    things = "Ec"

    def enter(self, mark):
        if mark == "c":
            return self.walk_over()
        return (1 if "c" in self.map else 10, True) if mark == "E" else super().enter(mark)


class Pond(games.Game):
    things = "Eiiiiii"
    step_reward = -0.01

    def enter(self, mark):
        if mark != "i":
            return super().enter(mark)
        self.place = self.ahead
        return (-100, True) if self.np_random.random() < 0.015 else None


class Cliff(games.Game):
    things = "E~~~"
    step_reward = -1

    def reset(self, **arguments):
        frame, info = super().reset(**arguments)
        self.start = self.place
        return frame, info

    def enter(self, mark):
        if mark != "~":
            return super().enter(mark)
        self.place = self.start
        return -100, False


class Torus(games.Game):
    def beside(self, cell):
        return tuple(np.mod(super().beside(cell), self.map.shape))


class Slips(games.Game):
    chance = 0.0

    def act(self, action):
        slips = self.np_random.random() < self.chance
        return super().act(self.np_random.integers(4) if slips else action)


class WalkOrPush(games.Bridge):
    """Only the odd actions push."""

    action_space = gym.spaces.Discrete(8)

    def act(self, action):
        self.pushes = action % 2
        return super().act(action // 2)

    def enter(self, mark):
        return super().enter(mark) if self.pushes or mark != "b" else None


def plan_in(model, *rows, **task):
    return GridPlanner(model).plan(frame_of(games.Game(), *rows), **task)


@pytest.mark.parametrize("game", [Fuel, Shaped])
def test_it_learns_to_walk_whatever_a_step_pays(game):
    model = explore_grid(game(), 2500)
    assert [model.moves(action) for action in range(4)] == [{move: 1} for move in games.MOVES]
    assert plan_in(model, "@#E", "...").actions.tolist() == [1, 3, 3, 0]
    assert ("shaped reward" in str(model.diagnosis)) == (game is Shaped)


def test_a_coin_that_turns_up_by_itself_is_no_objection():
    class Mint(games.Coins):
        def act(self, action):
            cell = tuple(self.np_random.integers(self.side, size=2))
            if self.np_random.random() < 0.1 and self.map[cell] == "." and cell != self.place:
                is_far = np.abs(np.subtract(cell, self.place)).max() > 2
                self.map[cell] = "c" if is_far else "."
            return super().act(action)

    assert fit_grid_model(collect(Mint(), 4000)).diagnosis.ok


def test_it_fetches_a_gem_that_raises_the_exits_pay():
    planner = GridPlanner(fit_grid_model(collect(Gem(), 4000)))
    assert played(planner, Gem(), options={"rows": ["c.....@E"]}) == 10


def test_a_rare_loss_is_kept_and_weighed_by_its_cost():
    data = collect(Pond(), 12_000)
    rows = (".....", ".###.", "@iiiE")
    assert len(plan_in(fit_grid_model(data), *rows).actions) == 8
    data.rewards[data.rewards == -100] = -0.01
    assert len(plan_in(fit_grid_model(data), ".....", *[".###."] * 4, "@iiiE").actions) == 4


def test_nobody_stands_in_a_cliff():
    model = fit_grid_model(collect(Cliff(), 4000))
    assert "lands at its start and the reward is -100" in str(model)
    assert plan_in(model, "...", "@~E").actions.tolist() == [0, 3, 3, 1]
    assert plan_in(model, "...", "@~E", goal=(1, 1)).reachable is False


def test_it_takes_the_short_way_round_a_map_that_wraps():
    model = explore_grid(Torus(), 2500)
    assert plan_in(model, "@.....E", *["......."] * 3).actions.tolist() == [2]


@pytest.mark.parametrize("chance", [0.03, 0.1])
def test_a_small_slip_is_chance(chance):
    env = Slips()
    env.chance = chance
    model = fit_grid_model(collect(env, 6000))
    assert model.moves(0)[-1, 0] == pytest.approx(1 - 0.75 * chance, abs=chance / 2)
    assert len(model.moves(0)) > 2


def test_actions_that_walk_alike_may_differ_in_pushing():
    model = fit_grid_model(collect(WalkOrPush(), 8000))
    assert "%" not in str(model)
    assert plan_in(model, "@b~E").actions.tolist()[0] == 7
