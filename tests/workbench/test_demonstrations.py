"""A model's saved play says how good it is, and can be played again."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from ucf_agents import load_grid_model, load_transitions


@pytest.fixture
def one_level(ucf):
    Path("one.xsb").write_text("######\n#@ $.#\n#    #\n######\n")
    return "collect", "--env-options", "levels=one.xsb", "--steps", 7, "--out", "data"


def test_won_episodes_are_stored_with_their_score_and_get_no_warning(ucf, one_level):
    status, output, errors = ucf(*one_level, "--policy", "sokoban")
    assert (status, errors, "passed its checks" in output, "success" in output) == (
        0,
        "",
        True,
        True,
    )
    about = load_transitions("data").metadata
    assert (about["algorithm"], about["success"]) == ("GridPlanner", 1)
    assert about["return"] == pytest.approx(10.8)


def test_a_failed_verdict_is_printed_and_stored(ucf, one_level):
    model = load_grid_model("sokoban")
    model.diagnosis = dataclasses.replace(model.diagnosis, problems=("It is wrong.",))
    model.save("model")
    assert "It is wrong." in ucf(*one_level, "--policy", "model")[1]
    assert "did not pass" in load_transitions("data").metadata["verdict"]


def test_each_episode_starts_again_from_its_seed(ucf):
    assert ucf("collect", "--policy", "random-maze", "--steps", 30, "--out", "data")[0] == 0
    data = load_transitions("data")
    env = data.env_config.make()
    firsts = [env.reset(seed=seed)[0] for seed in data.episode_seeds]
    assert np.array_equal(firsts, [each["observations"][0] for each in data.episodes()])
    assert len(np.unique(firsts, axis=0)) > 2
