"""From pixels: things that move by themselves or move the agent, and the check by playing."""

import dataclasses

import moving_games as games
import numpy as np
import pytest
import small_games
from levels import frame_of, played

from ucf_agents import (
    GridPlanner,
    GridWarning,
    collect,
    explore_grid,
    fit_grid_model,
    imagined_env,
    load_grid_model,
)
from ucf_agents.analysis import plot_mistake
from ucf_agents.grid.playtest import Playtest
from ucf_agents.rules.form import BEYOND, About, Precondition

pytestmark = [
    pytest.mark.filterwarnings("error::ucf_agents.GridWarning"),
    pytest.mark.filterwarnings("ignore::ucf_agents.UnreachableWarning"),
]


@pytest.mark.parametrize(
    ("game", "rule"),
    [
        (games.Patrol, "if the way forwards is free: pink square 4 moves forwards."),
        (games.Chaser, "moves towards the agent."),
        (games.Rocks, "runs into the agent, if it has just moved: the reward is -1"),
        (games.Ice, "the agent slides on, and goes on from there."),
        (games.Conveyor, "the agent slides left once."),
        (games.Turrets, "sends red square forwards."),
        (games.BoxChain, "pushes a whole row"),
        (games.Underfoot, "Action 4 works on the tile underfoot."),
    ],
)
def test_a_mechanic_is_learned_stored_and_won_in_larger_levels(game, rule, tmp_path):
    explore_grid(game(), 3000, seed=100).save(tmp_path)
    model = load_grid_model(tmp_path)
    assert rule in str(model)
    env, returns = game(8), []
    for seed in range(6):
        env.reset(seed=seed)
        if env.can_be_won(500):
            returns.append(played(GridPlanner(model), env, seed=seed))
    assert returns[3:]
    assert set(returns) == {1}


def test_an_imagined_env_moves_the_objects_and_they_are_exogenous():
    data = collect(games.Rocks(), 3000)
    model = fit_grid_model(data)
    assert (len(model.controllable), len(model.exogenous)) == (2, 1)
    real = games.Rocks()
    belief = model.believe(frame_of(real, "@b", ".."))
    assert model.next(belief, 0)[0].belief.movers[0][:2] == (1, 1)
    dream = imagined_env(model, data)
    rock = small_games.COLOURS[small_games.MARKS.index("b")]
    moved = []
    for seed in range(5):
        before, _ = dream.reset(seed=seed)
        rows = [np.nonzero((each == rock).all(axis=2))[0] for each in (before, dream.step(0)[0])]
        moved.append(rows[1].sum() - rows[0].sum())
    assert min(moved) >= 0 < max(moved)


class Spikes(small_games.Game):
    """They kill at every fourth step."""

    things = "Ebbbb"

    def enter(self, mark):
        if mark != "b":
            return super().enter(mark)
        self.place = self.ahead
        return (-1, True) if self.steps % 4 == 0 else None


def test_it_times_its_way_over_spikes():
    model = explore_grid(Spikes(), 3000)
    assert "if it is step 4, 8, 12, …" in str(model)
    for start in range(4):
        rows = ["." * start + "@" + "." * (3 - start) + "bb.bbE"]
        assert played(GridPlanner(model), Spikes(), options={"rows": rows}) == 1


class Turncoat(small_games.Game):
    """The exit kills once exploring is over, so only playing can tell."""

    total = 0

    def enter(self, mark):
        self.total += 1
        return (-1, True) if mark == "E" and self.total > 1800 else super().enter(mark)


def test_a_model_that_predicts_wins_and_then_loses_fails_and_shows_a_step(tmp_path):
    with pytest.warns(GridWarning, match=r"won 0 of \d+ real episodes, and predicted [1-9]\d"):
        explore_grid(Turncoat(), 2000).save(tmp_path)
    assert "lost the episode" in plot_mistake(load_grid_model(tmp_path)).get_suptitle()
    with pytest.raises(ValueError, match="found a wrong step"):
        plot_mistake(load_grid_model("sokoban"))


class Cellar(small_games.Game):
    """The exit loses while a coin is left."""

    things = "Ecc"

    def enter(self, mark):
        if mark == "c":
            return self.walk_over()
        return (-1, True) if mark == "E" and "c" in self.map else super().enter(mark)


def test_of_two_rules_that_fit_it_takes_the_one_that_carries_over_and_says_so():
    model = explore_grid(Cellar(), 2500)
    assert "has taken 2 fits the data as well" in str(model.diagnosis)
    assert played(GridPlanner(model), Cellar(), options={"rows": ["c.c.Ecc", "...@..."]}) == 1


class Raking(small_games.Game):
    """Each tile of sand pays once and then blocks, and the last one wins."""

    def new_level(self):
        level = np.pad(np.full((self.side - 2,) * 2, "s"), 1, constant_values=".")
        level[0, self.np_random.integers(self.side)] = "@"
        return level

    def enter(self, mark):
        if mark != "s":
            return super().enter(mark)
        self.walk_over("v")
        return 1, "s" not in self.map


def test_the_search_does_not_wall_off_what_must_go():
    env, planner = Raking(9), GridPlanner(explore_grid(Raking(), 2500), search_limit=20_000)
    assert played(planner, env, seed=0) == 49


class Treasures(small_games.Game):
    """Three kinds of thing pay, and the last of them all wins."""

    things = "ccCCgg"

    def enter(self, mark):
        if mark not in "cCg":
            return super().enter(mark)
        self.walk_over()
        return 1, not np.isin(self.map, list("cCg")).any()


def test_a_win_may_need_several_symbols_gone():
    model = explore_grid(Treasures(walls=0), 2500)
    wins = [rule for rule in model.rulebook.rules if any(each.ending for each in rule.outcomes)]
    assert {(len(rule.conditions), len(rule.outcomes)) for rule in wins} == {(3, 1)}


class Meeting(small_games.Game):
    """It is won by pushing a box against another, which lies far from it."""

    step_limit = 100

    def new_level(self):
        level = np.full((self.side, self.side), ".")
        level[0, 0], level[2, 2], level[-3, -3] = "@", "b", "g"
        return level

    def enter(self, mark):
        if mark not in "bg":
            return super().enter(mark)
        beyond = self.beside(self.ahead)
        if self.at(beyond) == ".":
            self.map[beyond] = mark
            return self.walk_over()
        return (1, True) if self.at(beyond) in "bg" else None


def test_the_explorer_pushes_together_what_has_not_met():
    assert explore_grid(Meeting(12), 3000).diagnosis.ok


def test_levels_that_cannot_be_won_fail_no_model_but_a_way_that_it_missed_does():
    model = explore_grid(small_games.Dungeon(), 8000)
    assert "could not be won" in str(model.diagnosis)
    model = explore_grid(small_games.Game(3), 2000)
    [exit_rule] = [rule for rule in model.rulebook.stated if rule.outcomes[0].ending]
    narrow = exit_rule._replace(
        conditions=(Precondition(About.TILE, BEYOND, *[model.reader.tiles.floor] * 2),)
    )
    stated = tuple(narrow if rule is exit_rule else rule for rule in model.rulebook.stated)
    model.rulebook = dataclasses.replace(model.rulebook, stated=stated)
    playtest = Playtest(model, np.random.default_rng(0))
    playtest.play([small_games.Game(3)], 1000)
    assert "Random steps won" in str(playtest.judged().diagnosis)


class Sticky(small_games.Game):
    """A door opens to one bump in two, unless it is locked, which does not show."""

    is_locked = False

    def new_level(self):
        return self.walled_level("", "d", "E")

    def enter(self, mark):
        if mark == "d" and not self.is_locked and self.np_random.random() < 0.5:
            self.map[self.ahead] = "."
        return super().enter(mark)


def test_it_gives_up_on_a_chance_that_keeps_failing():
    planner, env = GridPlanner(explore_grid(Sticky(), 2500)), Sticky()
    env.is_locked = True
    assert (
        played(planner, env, options={"rows": [".@dE.", "..#..", "..#..", "..#..", "....."]}) == 1
    )
