"""The object model: its rules in pixels, its planner, its checks and its files."""

import json
import shutil
import warnings
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from juggler import BALL, MOVES, PADDLE_TOP, PADDLE_WIDTH, SIDE, Juggler

from ucf_agents import (
    FormatError,
    ObjectPlanner,
    ObjectWarning,
    analysis,
    check_object_model,
    evaluate,
    explore_objects,
    load_object_model,
)
from ucf_agents.cli import main
from ucf_agents.objects.explore import ObjectExploration
from ucf_agents.runs import RunConfig, run

CATCHER = "UCF/Catcher-v0"
NAMES = {"yellow": "paddle", "red": "ball", "white": "cloud"}


@pytest.fixture(scope="module")
def model():
    return explore_objects(Juggler(), 3000).renamed(NAMES)


class Gallery(gym.Env):
    """A shot that the agent fires pays if it hits a duck, which wraps around."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gun, self.duck, self.shot, self.steps = 8, 0, None, 0
        return self.frame(), {}

    def step(self, action):
        self.duck, self.steps = (self.duck + 3) % 57, self.steps + 1
        self.gun = min(self.gun + 2, 30) if action else max(self.gun - 2, 8)
        if self.shot:
            self.shot = (self.shot[0] - 6, self.shot[1]) if self.shot[0] >= 6 else None
        elif action:
            self.shot = (50, self.gun + 2)
        is_hit = bool(self.shot) and self.shot[0] == 8 and -2 < self.shot[1] - self.duck < 8
        self.shot = None if is_hit else self.shot
        return self.frame(), float(is_hit), False, self.steps == 400, {}

    def frame(self):
        frame = np.zeros((64, 64, 3), np.uint8)
        frame[54:60, self.gun : self.gun + 6] = (0, 0, 255)
        frame[6:12, self.duck : self.duck + 8] = (0, 255, 0)
        if self.shot:
            frame[self.shot[0] :, self.shot[1] :][:4, :2] = (255, 0, 0)
        return frame


class Road(gym.Env):
    """A pixel a cell. Two slow cars in neighbouring lanes wrap around at once, in opposite ways."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 1, (10, 10, 2), bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.walker, self.steps = 4, 0
        return self.frame(), {}

    def step(self, action):
        self.walker, self.steps = np.clip(self.walker + 2 * action - 1, 0, 9), self.steps + 1
        return (
            self.frame(),
            float(self.walker == 9 * (self.steps // 15 % 2)),
            False,
            self.steps == 300,
            {},
        )

    def frame(self):
        frame, column = np.zeros((10, 10, 2), bool), self.steps // 3 % 10
        frame[9, self.walker, 0] = frame[2, column, 1] = frame[3, 9 - column, 1] = True
        return frame


def test_slow_cars_keep_their_lanes_and_their_pace_as_they_wrap_around():
    env = Road()
    with warnings.catch_warnings(action="ignore"):  # the rewards are not foreseen
        planner = ObjectPlanner(explore_objects(env, 1000, channels="last"))
    assert planner.model.exogenous == ["channel 1"]
    frame, _ = env.reset()
    for step in range(22):
        frame, *_ = env.step(planner.act(frame, episode_start=not step))
    planner.act(frame)
    _, (_, upper), (_, lower) = planner.imagined_paths()
    columns = [step // 3 % 10 for step in range(22, 39)]
    assert upper[:, :2].tolist() == [[2, each] for each in columns]
    assert lower[:, :2].tolist() == [[3, 9 - each] for each in columns]


def test_it_learns_gravity_and_bounces_and_plays_by_them(model):
    assert model.diagnosis.ok, model.diagnosis
    assert (model.controllable, model.exogenous) == (["paddle", "ball"], ["cloud"])
    assert "repeats its last move, +1" in str(model)
    assert evaluate(ObjectPlanner(model), Juggler(), 4).mean_return > 8
    assert evaluate("random", Juggler(), 20).mean_return < 0


def test_it_learns_what_the_agent_spawns_and_what_wraps_around():
    shooting = explore_objects(Gallery(), 2000)
    assert "spawns red" in str(shooting)
    assert "jumps to x = 0" in str(shooting)
    assert (shooting.controllable, shooting.exogenous) == (["blue", "red"], ["green"])
    by_luck = evaluate("random", Gallery(), 4).mean_return
    assert evaluate(ObjectPlanner(shooting), Gallery(), 1).mean_return > 1.8 * by_luck > 0


@settings(max_examples=30, deadline=None)
@given(st.integers(0, SIDE - PADDLE_WIDTH), st.integers(0, SIDE - BALL), st.integers(14, 80))
def test_it_finds_each_box_exactly(model, paddle, x, y):
    env = Juggler()
    env.reset(seed=0)
    env.paddle, env.x, env.y = paddle, x, y
    found = dict(model.objects(env.frame()))
    assert found["ball"] == (y, x, BALL, BALL)
    assert found["paddle"] == (PADDLE_TOP, paddle, 4, PADDLE_WIDTH)


def test_the_imagined_path_of_the_ball_is_its_real_one(model):
    env, planner = Juggler(), ObjectPlanner(model)
    frame, _ = env.reset(seed=3)
    for step in range(3):
        frame, *_ = env.step(planner.act(frame, episode_start=not step))
    planner.act(frame)
    path = dict(planner.imagined_paths())["ball"]
    for top, left, *_ in path[1:6]:
        env.step(0)
        assert (top, left) == (env.y, env.x)
    assert len(analysis.plot_object_plan(planner, frame).axes[0].lines) == 3


def test_a_game_that_changes_its_colours_is_learned_anew():
    class Dusk(Juggler):
        total = 0

        def step(self, action):
            self.total += 1
            self.sky = (15, 20, 45) if self.total < 500 else (120, 160, 90)
            return super().step(action)

    env = Dusk()
    assert evaluate(ObjectPlanner(explore_objects(env, 3000)), env, 2).mean_return > 6


def test_a_batch_of_envs_teaches_and_is_played():
    catching = explore_objects(gym.make_vec(CATCHER, num_envs=4), 1500)
    assert catching.diagnosis.ok, catching.diagnosis
    assert evaluate(ObjectPlanner(catching), CATCHER, 50).success > 0.9


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda rng, action, reward: (rng.integers(3), reward), "No object was found"),
        (lambda rng, action, reward: (action, float(rng.random() < 0.05)), "foresee only"),
    ],
)
def test_it_objects_to_actions_that_do_nothing_and_to_rewards_by_chance(change, problem):
    class Changed(Juggler):
        def step(self, action):
            frame, reward, *rest = super().step(change(self.np_random, action, 0)[0])
            return frame, change(self.np_random, action, reward)[1], *rest

    with pytest.warns(ObjectWarning) as caught:
        explore_objects(Changed(), 2000, config={"candidates": 8})
    assert any(problem in str(each.message) for each in caught)


def test_what_it_cannot_learn_from_is_refused_with_the_cause():
    blank = gym.wrappers.TransformObservation(Juggler(), np.zeros_like, None)
    with pytest.raises(ValueError, match="No objects were found"):
        explore_objects(blank, 500)
    with pytest.raises(ValueError, match="steps"):
        explore_objects(Juggler(), 10)
    with pytest.raises(ValueError, match="horizon"):
        explore_objects(Juggler(), config={"horizn": 3})


def played(model):
    env, planner = Juggler(), ObjectPlanner(model)
    frame, actions = env.reset(seed=0)[0], []
    for step in range(40):
        actions.append(planner.act(frame, episode_start=not step))
        frame, *_ = env.step(actions[-1])
    return actions


def test_saving_changes_no_action_and_an_edit_loses_the_verdict(model, tmp_path):
    model.save(tmp_path)
    rules = tmp_path / "rules.yaml"
    text = rules.read_text(encoding="utf-8")
    rules.write_bytes(text.replace("cloud", "nuée").replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    loaded = load_object_model(tmp_path)
    assert (loaded.diagnosis.ok, loaded.exogenous) == (True, ["nuée"])
    assert played(loaded) == played(model)

    rules.write_text(text.replace(f"move by: {MOVES['right']}", "move by: -5"), encoding="utf-8")
    edited = load_object_model(tmp_path)
    assert "edited" in str(edited.diagnosis)
    with pytest.warns(ObjectWarning):
        assert "of the agent's moves" in str(check_object_model(edited, Juggler(), 600).diagnosis)
    assert check_object_model(model, Juggler(), 900).diagnosis.ok


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{when: move y, at: bal}", "ball"),
        ("{when: move y, at: ball, then: {does: {vanish: 0}}}", "A move takes one effect"),
        ("{when: event, at: ball, then: {does: {spawn ball y: 0}}}", "a y and an x"),
        ("{when: event, at: ball, if: {gap to paddle: near}}", "no range"),
        ("{when: reward, at: ball, then: {reward: 1}}", "at the agent"),
        ("{when: event, at: ball, then: [{chance: 0.7}, {chance: 0.7}]}", "add up to 1"),
    ],
)
def test_a_mistake_in_the_rules_file_gets_its_line(model, tmp_path, rule, message):
    model.save(tmp_path)
    lines = [*(tmp_path / "rules.yaml").read_text().splitlines(), f"- {rule}"]
    (tmp_path / "rules.yaml").write_text("\n".join(lines))
    with pytest.raises(FormatError, match=f"line {len(lines)}: .*{message}"):
        load_object_model(tmp_path)


def test_a_stopped_run_resumes_and_is_watched_and_checked(tmp_path, monkeypatch):
    config = RunConfig(env=CATCHER, learner="objects", transitions=1500, checkpoint_seconds=0)
    step = ObjectExploration.step

    def until_halfway(self):
        if self.done > 700:
            raise KeyboardInterrupt
        return step(self)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(ObjectExploration, "step", until_halfway)
        run(config, tmp_path)
    results = run(config, tmp_path, resume=True)
    assert (results["env_steps"], results["model_ok"], results["planner_success"]) == (1500, 1, 1)
    lines = (tmp_path / "metrics.jsonl").read_text().splitlines()
    steps = [json.loads(line)["env_steps"] for line in lines]
    assert steps == sorted(set(steps))
    assert not main(["watch", str(tmp_path), "--gif", str(tmp_path / "play.gif"), "--frames", "3"])
    assert imageio.imread(tmp_path / "play.gif", index=None).std() > 10
    assert not main(["check", str(tmp_path), "--steps", "600"])


@pytest.mark.parametrize("source", ["catcher-objects", "../formats/v5/object-model"])
def test_stored_models_catch(source):
    stored = load_object_model(Path(__file__).parent / source if "/" in source else source)
    assert stored.diagnosis.ok
    assert evaluate(ObjectPlanner(stored), CATCHER, 30).success == 1


def test_a_damaged_model_is_refused(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "formats/v5/object-model", tmp_path / "model")
    path = tmp_path / "model/object-model.json"
    path.write_text(path.read_text().replace('"agent_kind": ', '"agent_kind": 9'))
    with pytest.raises(FormatError, match="its agent"):
        load_object_model(tmp_path / "model")
