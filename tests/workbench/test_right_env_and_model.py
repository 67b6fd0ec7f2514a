"""What is scored is the env and the model that the user means."""

import json
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
import torch

from ucf_agents import (
    DDQN,
    collect,
    evaluate,
    load_agent,
    load_grid_model,
    load_representation,
    load_transitions,
    pretrain,
)
from ucf_envs.world import World

SMALL = "######\n#..#K#\n#.##.#\n#A...#\n#....#\n######"
GRID = ("train", "--learner", "grid", "--env", "UCF/LargeMaze-v0", "--out", "run")


def test_an_atari_id_gives_the_games_own_frames_points_and_options():
    shapes = set()

    def fire(frames):
        shapes.add(frames.shape)
        return [1] * len(frames)

    score = evaluate(fire, "ALE/SpaceInvaders-v5", 1, difficulty=1, max_episode_steps=150)
    assert shapes == {(1, 210, 160, 3)}
    assert score.mean_return >= 5
    assert score.mean_return % 5 == 0


def test_a_model_of_ales_own_vector_env_is_scored_there_in_points():
    options = {"max_num_frames_per_episode": 600, "num_threads": 1}
    envs = gym.make_vec("ale_py:ALE/SpaceInvaders-v5", 1, **options)
    agent = DDQN(pretrain(collect(envs, 20), steps=0), envs.single_action_space)
    points = evaluate(agent, "ALE/SpaceInvaders-v5", 1, epsilon=1, **options).mean_return
    assert points >= 5
    assert points % 5 == 0
    with pytest.warns(UserWarning, match="clips its rewards"):
        evaluate("random", envs, 1)


def test_every_id_of_a_known_library_is_found_in_a_new_process():
    code = """
from ucf_agents import evaluate
for env in ("PongNoFrameskip-v4", "BabyAI-GoToObj-v0"):
    evaluate("random", env, 2, max_episode_steps=3)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_dataset_keeps_every_option_and_wrapper(ucf):
    flags = ("--env", "ALE/Pong-v5", "--env-options", "frameskip=1", "difficulty=1")
    assert (
        ucf("collect", *flags, "--wrappers", "AtariPreprocessing", "--steps", 1, "--out", "d")[0]
        == 0
    )
    env = load_transitions("d").env_config.make()
    assert (env.observation_space.shape, env.spec.kwargs["difficulty"]) == ((84, 84), 1)
    for make in (gym.make, gym.make_vec):
        data = collect(make("UCF/RandomMaze-v0", max_episode_steps=7, size=6), 5)
        assert data.env_options == {"size": 6, "max_episode_steps": 7}


def test_a_grid_run_keeps_the_users_options_and_names_what_it_ignores(ucf):
    assert "Did you mean 'ucf'" in ucf(*GRID, "--method", "ufc")[2]
    assert "not available" in ucf(*GRID, "--device", "tpu")[2]
    options = ("--env-options", "size=10", "distractors=1", "num_walls=40", "--episodes", 1)
    unused = ("--preset", "paper", "--curve-episodes", 7)
    errors = ucf(*GRID, *options, *unused, "--transitions", 1000, "--grid.updates", 100)[2]
    assert "makes no use of: preset, curve_episodes" in errors
    small = {"size": 8, "num_walls": None, "distractors": 1, "random_start": True}
    assert load_grid_model("run").env_options == small
    refusal = ucf("train", "--resume", "--out", "run", "--transitions", 2000)[2]
    assert "transitions = 1000, not 2000" in refusal
    assert "makes no use of" not in refusal


def test_a_typed_layout_replaces_the_stored_size(ucf):
    load_grid_model("large-maze").save("model")
    output = ucf(
        "evaluate", "model", "--episodes", 1, "--json", "--env-options", f"layout={SMALL}"
    )[1]
    assert json.loads(output)["planner_return"] == pytest.approx(0.6)


def test_the_model_that_was_saved_last_is_the_one_that_is_used(ucf):
    load_grid_model("large-maze").save("both")
    load_representation("quadruple-maze").save("both")
    _, output, errors = ucf("evaluate", "both", "--json")
    assert "position_r2" in json.loads(output)
    assert "holds two models" in errors
    load_agent("catcher").save("both")
    with pytest.warns(UserWarning, match="two encoders"):
        assert load_representation("both").env_id == "UCF/Catcher-v0"


def test_a_model_saved_over_a_run_is_scored_in_its_own_env(ucf, finished_run):
    shutil.copytree(finished_run, "run")
    load_representation("quadruple-maze").save("run")
    assert json.loads(ucf("evaluate", "run", "--json")[1])["position_r2"] > 0.99


def test_an_encoder_of_another_class_gets_a_warning(maze_data, tmp_path):
    class Mine(torch.nn.Linear):
        def forward(self, images):
            return super().forward(images.flatten(1)).tensor_split([2], dim=1)

    class Other(Mine):
        pass

    pretrain(maze_data, encoder=Mine(48 * 48, 3), steps=0).save(tmp_path)
    with pytest.warns(UserWarning, match="was a Mine, not a Other"):
        load_representation(tmp_path, encoder=Other(48 * 48, 3))


@pytest.mark.parametrize("policy", ["random", "optimal"])
def test_a_baseline_draws_no_frames(policy, monkeypatch):
    with_frames = evaluate(policy, gym.vector.VectorWrapper(gym.make_vec("UCF/Catcher-v0", 50)), 50)
    envs = gym.make_vec("UCF/Catcher-v0", 50)
    monkeypatch.delattr(World, "new_frames")
    assert evaluate(policy, envs, 50) == with_frames


def test_a_read_only_run_is_overwritten_by_the_rules_of_windows(
    ucf, tiny, finished_run, monkeypatch
):
    def unless_read_only(name, target):
        original = getattr(Path, name)

        def guarded(*paths, **keywords):
            path = Path(paths[target])
            if path.is_file() and not path.stat().st_mode & stat.S_IWUSR:
                raise PermissionError(path)
            return original(*paths, **keywords)

        monkeypatch.setattr(Path, name, guarded)

    for path in Path(shutil.copytree(finished_run, "run")).rglob("*.*"):
        path.chmod(stat.S_IRUSR)
    unless_read_only("unlink", 0)
    unless_read_only("replace", 1)
    load_agent("run").save("run")
    assert ucf("pretrain", "--config", tiny, "--out", "run", "--overwrite")[0] == 0
