"""Box actions in front of a video, from collecting to SAC and the way to a goal."""

import os

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FrameStackObservation
from puck import Puck

from ucf_agents import (
    DDQN,
    SAC,
    GoalPlanner,
    Method,
    Representation,
    analysis,
    collect,
    evaluate,
    explore_grid,
    load_agent,
    load_representation,
    load_transitions,
    pretrain,
    register_method,
)
from ucf_envs import VideoBackground

QUICK = {"updates": 300, "dynamics_updates": 400, "keypoints": 3}


def puck(split="train"):
    return FrameStackObservation(VideoBackground(gym.make("Puck-v0"), split=split), 2)


@pytest.fixture(scope="module")
def data():
    return collect(puck(), 2500)


@pytest.fixture(scope="module")
def keypoints(data, made_once):
    return load_representation(
        made_once("puck", lambda out: pretrain(data, config=QUICK).save(out))
    )


def test_random_box_actions_fill_their_range_and_are_stored(data, tmp_path):
    assert data.actions.shape == (2500, 2)
    assert np.quantile(data.actions, [0, 0.5, 1]) == pytest.approx([-2, 0, 2], abs=0.1)
    data.save(tmp_path)
    loaded = load_transitions(tmp_path)
    assert (loaded.spaces, loaded.actions.tolist()) == (data.spaces, data.actions.tolist())


def test_the_puck_is_in_zc_the_ball_in_zu_and_the_video_in_neither(keypoints):
    assert (keypoints.method, keypoints.diagnosis.ok) == ("keypoints", True)
    table = analysis.factor_table(keypoints, analysis.probe(puck("test"), 600))
    assert min(table["controllable"].zc, table["uncontrollable"].zu) > 0.9
    assert max(table["controllable"].zu, table["uncontrollable"].zc, *table["background"]) < 0.15
    assert table["controllable"].untrained_zc < 0.7
    assert "| background" in str(table)


def test_zc_holds_the_velocity(keypoints):
    def velocity(env, info):
        return {"velocity": env.unwrapped.velocity}

    probe = analysis.probe(puck("test"), 400, factors=velocity)
    assert analysis.factor_table(keypoints, probe)["velocity"].zc > 0.5


def test_a_goal_frame_is_reached_with_no_reward(keypoints):
    env, planner = puck("test"), GoalPlanner(keypoints)
    goal, there = env.reset(seed=1)
    observation, info = env.reset(seed=4)
    assert np.linalg.norm(info["controllable"] - there["controllable"]) > 0.3
    for _ in range(20):
        observation, *_, info = env.step(planner.act(observation, goal=goal))
    assert np.linalg.norm(info["controllable"] - there["controllable"]) < 0.1
    assert planner.plan([observation] * 3, goal=goal).actions.shape == (3, 8, 2)


def test_sac_learns_on_the_frozen_latent_and_is_stored_without_a_pickle(keypoints, data, tmp_path):
    agent = SAC(keypoints, Puck.action_space, config={"steps_per_update": 1, "batch_size": 64})
    agent.remember(data)
    agent.learn(puck(), 500)
    agent.save(tmp_path)
    assert {each.suffix for each in tmp_path.iterdir()} == {".json", ".safetensors"}
    loaded = load_agent(tmp_path)
    assert np.array_equal(loaded.act(data.frames[:5]), agent.act(data.frames[:5]))
    assert (
        evaluate(loaded, puck("test"), 5).mean_return
        > 0.6 * evaluate("random", puck(), 5).mean_return
    )


class Centroid(torch.nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.channels = channels

    def forward(self, images):
        mass = images[:, self.channels] > 0.9
        line = torch.linspace(-1, 1, images.shape[2])
        places = [(mass.sum(axis) * line).sum(2) / mass.sum((2, 3)).clamp(min=1) for axis in (2, 3)]
        return torch.cat(places, 1), images[:, 0, 0, :0]


def test_the_diagnosis_tells_the_puck_from_the_ball():
    data = collect(FrameStackObservation(gym.make("Puck-v0"), 2), 2000)
    right, wrong, mixed = (
        Representation.from_encoder(Centroid(channels), data, config={"dynamics_updates": 300})
        for channels in ([0, 3], [2, 5], [0, 2, 3, 5])
    )
    assert "exogenous" in str(mixed.diagnosis)
    assert right.diagnosis.ok
    assert wrong.diagnosis.found_agent is False


@pytest.mark.parametrize("method", ["ucf", "acro", "ac-state", "contrastive", "autoencoder"])
def test_every_baseline_takes_box_actions(method, data):
    few = collect(puck(), 100)
    representation = pretrain(few, method, steps=4)
    after = representation.predict(representation.encode(few.frames[:3]), few.actions[:3])
    assert (representation.method, len(after.controllable)) == (method, 3)
    assert after.controllable.isfinite().all()


def test_what_needs_discrete_actions_says_so(keypoints, data):
    for refused in (
        lambda: DDQN(keypoints, Puck.action_space),
        lambda: explore_grid(puck()),
        lambda: pretrain(data, "things"),
        lambda: pretrain(data, "tracked-inverse"),
    ):
        with pytest.raises(ValueError, match="needs Discrete actions"):
            refused()


def test_a_batch_gives_sequences_with_their_actions_and_rewards(data):
    class Watching(Method):
        def losses(self, batch, update):
            frames, actions, rewards = batch.sequences(5)
            steps = np.searchsorted(data.frame_index, frames[:, :-1])
            assert np.array_equal(data.frame_index[steps] + 1, frames[:, 1:])
            assert np.allclose(2 * actions, data.actions[steps], atol=1e-6)
            assert np.allclose(rewards, data.rewards[steps])
            assert np.allclose(
                batch.rewards, data.rewards[np.searchsorted(data.frame_index, batch.now)]
            )
            assert steps.max() < 0.875 * len(data)
            seen.append(len(batch.images(frames)))
            return {"nothing": 0}

    seen = []
    register_method("watching", Watching)
    pretrain(data, "watching", config={"updates": 3, "dynamics_updates": 0, "batch_size": 4})
    assert seen == [24] * 3


@pytest.mark.skipif(not os.environ.get("MUJOCO_GL"), reason="MuJoCo needs a way to render")
def test_deepmind_control_gives_frames_and_its_bodies_positions():
    from ucf_agents import ControlFrames

    env = VideoBackground(ControlFrames(gym.make("shimmy:dm_control/reacher-easy-v0"), 32))
    probe = analysis.probe(env, 5)
    assert probe.frames.shape == (6, 32, 32, 3)
    assert np.ptp(probe.factors["controllable"], axis=0).any()
    assert not np.ptp(probe.factors["uncontrollable"], axis=0).any()
    assert not probe.data.env_config.obstacle
    env.close()
