"""Worlds with a status bar: reading it, learning recipes, and working backwards through them."""

import json
import os
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from camp import TOP, Camp

from ucf_agents import FormatError, GridPlanner, GridWarning, explore_grid, load_grid_model
from ucf_agents.analysis import plot_belief, plot_rules
from ucf_agents.runs import RunConfig, run
from ucf_agents.storage import trees

pytestmark = pytest.mark.filterwarnings("error::ucf_agents.GridWarning")

DEEDS = {"log", "bench", "axe", "gem", "drink"}


@pytest.fixture(scope="module")
def folder(made_once):
    return made_once("camp", lambda out: explore_grid(Camp(), 3000).save(out))


@pytest.fixture(scope="module")
def model(folder):
    return load_grid_model(folder)


def play(model, env, seed):
    planner = GridPlanner(model)
    frame, _ = env.reset(seed=seed)
    for step in range(150):
        frame, _, died, _, info = env.step(planner.act(frame, episode_start=step == 0))
        if died:
            break
    return planner, info["achievements"], died


def test_it_reads_each_count_of_the_bar(model):
    env = Camp()
    env.reset(seed=0)
    for amounts in np.random.default_rng(0).integers(0, TOP + 1, (20, 5)).tolist():
        env.counts = dict(zip(env.counts, amounts, strict=True))
        carried = Counter(model.believe(env.frame()).carried)
        assert [carried[symbol] for symbol in model.rulebook.capacities] == amounts


@pytest.mark.parametrize(
    "rule",
    [
        r"Action 4 on .*: the agent takes 2 of \w+ count 2 and the reward is 1 the first time\.",
        r"Action 4 on .*, if the agent carries \w+ count 4: it becomes floor, .* takes \w+ count 5",
        r"Action 5 on floor, if the agent carries 2 or more of \w+ count 3: it becomes",
        r"Action 6 on anything, if the agent carries \w+ count 3 and [\w ]+ is near: .* count 4",
        r"if \w+ count 2 is 0: \w+ count 1 falls by 1 every 3 steps\.",
        r"When \w+ count 1 is 0, the episode is lost\.",
        r"count 2 falls by 1 every 1[012] steps\.",
    ],
)
def test_it_tells_the_recipes(model, rule):

    assert len(re.findall(rule, str(model))) == 1


def test_it_does_every_achievement_and_stays_alive(model):
    for seed in range(3):
        planner, achievements, died = play(model, Camp(), seed)
        assert (achievements, died) == (DEEDS, False)
    assert "the map so far" in plot_belief(planner).axes[0].get_title()
    assert sum(bool(axes.images) for axes in plot_rules(model).axes) == 6


def test_an_agent_that_gathers_by_walking_into_things():
    env = Camp(bumps=True)
    assert play(explore_grid(env, 2200), env, 0)[1:] == (DEEDS - {"bench"}, False)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("clock", "rises by itself"),
        ("secret", "does not vary as chance would"),
    ],
)
def test_it_objects_to_what_no_recipe_holds(fault, cause):
    with pytest.warns(GridWarning, match=cause):
        assert not explore_grid(Camp(**{fault: True}), 3000).diagnosis.ok


def test_a_status_bar_does_not_keep_it_from_learning_a_push():
    assert "the tile beyond becomes" in str(explore_grid(Camp(pushes=True), 3000))


@pytest.mark.parametrize("damage", [{"capacities": []}, {"company": None}])
def test_a_stored_model_with_damaged_counts_is_refused(model, tmp_path, damage):

    trees.save(tmp_path, "grid-model", model.to_tree() | damage)
    with pytest.raises(FormatError):
        load_grid_model(tmp_path)


class StoppedCamp(Camp):
    steps_in_all = 0

    def step(self, action):
        StoppedCamp.steps_in_all += 1
        if StoppedCamp.steps_in_all == 1900:
            os.kill(os.getpid(), signal.SIGTERM)
        return super().step(action)


def test_a_stopped_run_goes_on_from_what_it_had_learned(tmp_path):
    gym.register("StoppedCamp-v0", StoppedCamp)
    config = RunConfig(
        env="StoppedCamp-v0", learner="grid", transitions=3000, num_envs=1, episodes=2
    )
    with pytest.raises(KeyboardInterrupt):
        run(config, tmp_path)
    results = run(config, tmp_path, resume=True)
    assert (results["env_steps"], results["planner_return"]) == (3000, len(DEEDS))
    assert StoppedCamp.steps_in_all < 3000 + 4 * 150 + 250  # with the test episodes and a picture
    lines = (tmp_path / "metrics.jsonl").read_text().splitlines()
    steps = [json.loads(line)["env_steps"] for line in lines]
    assert steps == sorted(set(steps))


def test_a_stored_exploration_still_resumes(tmp_path):
    gym.register("Camp-v0", Camp)
    shutil.copytree(Path(__file__).parents[1] / "formats/v4/camp-run", tmp_path / "run")
    config = RunConfig(env="Camp-v0", learner="grid", transitions=2400, num_envs=1, episodes=1)
    assert run(config, tmp_path / "run", resume=True)["planner_return"] == len(DEEDS)
