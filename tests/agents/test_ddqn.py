import copy
import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode

from ucf_agents import (
    DDQN,
    LatentPlanner,
    collect,
    evaluate,
    load_agent,
    load_representation,
    pretrain,
)
from ucf_agents.agents.losses import double_q_loss, with_observed
from ucf_agents.data.replay import Replay
from ucf_envs.worlds.maze_generation import is_held_out

MAZE, ACTIONS = "UCF/RandomMaze-v0", gym.spaces.Discrete(4)
EAGER = {"warmup_steps": 50, "batch_size": 16}


def longest_step(before, after):
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    return max((new - old).abs().max().item() for old, new in pairs)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


def test_a_short_run_learns_and_planning_helps(maze_representation):
    before = copy.deepcopy(maze_representation)
    config = {"steps": 32_000, "steps_per_update": 32, "updates_per_model_update": 2}
    agent = DDQN(maze_representation, ACTIONS, config=config)
    agent.learn(gym.make_vec(MAZE, 32))
    alone, planning = (evaluate(each, MAZE, 300).success for each in (agent, LatentPlanner(agent)))
    assert agent.env_steps == 32_000
    assert 0.5 < alone < planning
    assert planning > 0.85
    assert same_weights(before.encoder, agent.representation.encoder)
    assert same_weights(before, maze_representation)


def test_it_learns_to_reach_the_gridworlds_goal_from_every_start():
    envs = gym.make_vec("UCF/CyclicGridworld-v0", 99, goal=(0, 0))
    agent = DDQN(load_representation("cyclic-gridworld"), ACTIONS, config={"steps": 20_000})
    agent.learn(envs)
    obs, _ = envs.reset(options={"state": envs.all_states()[1:]})
    reached = np.zeros(99, bool)
    for _ in range(30):
        obs, _, terminated, _, _ = envs.step(agent.act(obs))
        reached |= terminated
    assert reached.all()


def test_the_target_is_double_and_stops_only_at_termination():
    values = torch.tensor([[1.0], [2.0]], requires_grad=True)
    online = torch.tensor([1.0, 5, 2, 0]).expand(2, 1, -1)
    target = torch.tensor([9.0, 4, 9, 9], requires_grad=True)
    rewards, discounts = torch.ones(2, 1), torch.tensor([[0.5], [0.0]])
    loss = double_q_loss(values, rewards, discounts, online, target.expand(2, 1, -1))
    assert loss.item() == ((1 - (1 + 0.5 * 4)) ** 2 + (2 - 1) ** 2) / 2
    loss.backward()
    assert (values.grad.flatten().tolist(), target.grad) == ([-2, 1], None)


def test_imagined_targets_serve_every_action_but_the_one_taken():
    taken = torch.tensor([1])
    rewards = with_observed(torch.tensor([[0.0, 7.0]]), taken, torch.tensor([1.0]))
    after = with_observed(torch.tensor([[[3.0, 2], [7, 7]]]), taken, torch.tensor([[0.0, 4]]))
    assert (rewards.tolist(), after.tolist()) == ([[0, 1]], [[[3, 2], [0, 4]]])
    loss = double_q_loss(torch.zeros(1, 2), rewards, torch.full((1, 2), 0.5), after, 2 * after)
    assert loss.item() == ((0 + 0.5 * 6) ** 2 + (1 + 0.5 * 8) ** 2) / 2


def test_an_agent_predicts_with_the_tc_that_it_plans_with(young_agent, maze_representation):
    obs, _ = gym.make(MAZE).reset(seed=0)
    for agent in (young_agent, load_agent("random-maze")):
        plan, latent = LatentPlanner(agent, 1).plan(obs), agent.representation.encode(obs)
        predicted = agent.representation.predict(latent, plan.actions[0]).controllable
        assert torch.allclose(predicted, plan.latents.controllable[1], atol=1e-6)
    assert not same_weights(young_agent.representation, maze_representation)


def test_a_transition_rate_of_zero_freezes_the_predictors(maze_representation):
    agent = DDQN(maze_representation, ACTIONS, config=EAGER | {"transition_lr": 0})
    assert "transition" not in agent.learn(gym.make_vec(MAZE, 8), 400)[-1]
    assert same_weights(agent.representation, maze_representation)


def test_an_agent_without_a_model_learns_the_same_q_values(maze_representation, maze_data):
    values = []
    for changes in ({}, {"transition_lr": 0, "outcome_lr": 0}):
        config = EAGER | {"imagined_targets": False} | changes
        agent = DDQN(maze_representation, ACTIONS, config=config)
        record = agent.learn(gym.make_vec(MAZE, 8), 200)[-1]
        values.append(agent.q_values(maze_data.frames[:5]))
    assert "reward" not in record
    assert np.allclose(*values, atol=1e-6)


def test_an_untrained_latent_is_standardised_for_the_end_to_end_arm(maze_data):
    representation = pretrain(maze_data, preset="paper", steps=0)
    agent = DDQN(representation, ACTIONS, preset="short", config={"end_to_end": True})
    seen = []
    agent.world_model.q.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    agent.q_values(maze_data.frames[::20])
    assert seen[0].square().mean().item() == pytest.approx(1, abs=0.2)


def test_the_papers_end_to_end_encoder_is_raw_and_learns_at_half_the_rate_of_q(maze_data):
    representation = pretrain(maze_data, preset="paper", steps=0)
    agent = DDQN(representation, ACTIONS, preset="paper", config=EAGER | {"end_to_end": True})
    q = agent.world_model.q
    before = copy.deepcopy(q)
    seen = []
    q.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    agent.q_values(maze_data.frames[:5])
    assert torch.allclose(seen[0], torch.cat(representation.encode(maze_data.frames[:5]), dim=1))

    agent.remember(maze_data)
    agent.update()
    # Adam's first step is as long as its learning rate.
    assert longest_step(before.head, q.head) == pytest.approx(4e-5, rel=0.01)
    assert longest_step(before.encoder, q.encoder) == pytest.approx(2e-5, rel=0.01)


@pytest.mark.parametrize("target_encoder", [True, False])
def test_the_target_network_reads_its_own_encoder_or_the_one_that_learns(
    target_encoder, maze_representation, maze_data
):
    changes = {"end_to_end": True, "target_encoder": target_encoder, "target_rate": 0}
    agent = DDQN(maze_representation, ACTIONS, config=EAGER | changes)
    agent.remember(maze_data)
    agent.update()
    seen = []
    for head in (agent.world_model.q.head, agent.learner.target.head):
        head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    agent.update()
    _, online, target = seen
    assert torch.equal(online, target) != target_encoder


def test_the_target_network_moves_by_tau(maze_representation):
    agent = DDQN(maze_representation, ACTIONS, config=EAGER | {"target_rate": 0.25})
    agent.learn(gym.make_vec(MAZE, 8), 64)
    before = agent.learner.target.head.first.weight.clone()
    agent.update()
    expected = 0.75 * before + 0.25 * agent.world_model.q.head.first.weight
    assert torch.allclose(agent.learner.target.head.first.weight, expected, atol=1e-7)
    assert not torch.equal(agent.learner.target.head.first.weight, before)


def test_an_own_batched_loop_stores_no_reset_steps_and_encodes_once(maze_representation):
    envs = gym.make_vec("UCF/QuadrupleMaze-v0", 3, max_episode_steps=4)
    agent, encoded = DDQN(maze_representation, ACTIONS, config=EAGER), []
    agent.representation.encoder.register_forward_hook(lambda *call: encoded.append(1))
    obs, _ = envs.reset(seed=0)
    assert agent.update() == {}
    for _ in range(25):
        action = agent.act(obs, explore=True)
        next_obs, reward, terminated, truncated, _ = envs.step(action)
        agent.observe(
            obs, action, reward, next_obs, terminated, truncated, autoreset_mode="NextStep"
        )
        obs = next_obs
    with pytest.raises(ValueError, match="pass autoreset_mode"):
        agent.observe(obs, action, reward, next_obs, terminated, truncated)
    assert agent.env_steps == len(agent.learner.replay) == 3 * 20
    assert not agent.learner.replay.state()["terminated"].any()
    assert len(encoded) <= 26
    assert set(agent.update()) == {"q", "reward", "discount"}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_learn_stores_only_true_transitions(maze_representation, mode):
    agent = DDQN(maze_representation, ACTIONS)
    agent.learn(gym.make_vec(MAZE, 7, max_episode_steps=3, autoreset_mode=mode), 200)
    stored = agent.learner.replay.state()
    assert len(agent.learner.replay) == 200
    assert (stored["rewards"] == -0.1).all()
    assert (stored["next_states"] - stored["states"])[:, 2:].abs().max() < 0.05


def test_a_seed_decides_the_agent(maze_representation):
    agents = [DDQN(maze_representation, ACTIONS, seed, config=EAGER) for seed in (0, 0, 1)]
    for agent in agents:
        agent.learn(gym.make_vec(MAZE, 8), 200)
    assert same_weights(agents[0].world_model.networks, agents[1].world_model.networks)
    assert not same_weights(agents[0].world_model.networks, agents[2].world_model.networks)


def test_end_to_end_trains_its_own_encoder_and_cannot_plan(maze_representation, tmp_path):
    agent = DDQN(
        maze_representation, ACTIONS, config=EAGER | {"end_to_end": True, "replay_size": 200}
    )
    agent.learn(gym.make_vec(MAZE, 8), 200)
    assert not same_weights(agent.representation.encoder, maze_representation.encoder)
    agent.save(tmp_path)
    obs, _ = gym.make(MAZE).reset()
    assert torch.equal(load_agent(tmp_path).q_values(obs), agent.q_values(obs))
    assert same_weights(load_representation(tmp_path).encoder, agent.world_model.q.encoder)
    with pytest.raises(ValueError, match="no model"):
        LatentPlanner(agent)


def test_mismatches_are_refused(young_agent):
    obs, _ = gym.make(MAZE).reset()
    with pytest.raises(ValueError, match="pretrained with 4 actions"):
        DDQN(young_agent.representation, gym.spaces.Discrete(2))
    with pytest.raises(ValueError, match="same env"):
        young_agent.learn(gym.make(MAZE, size=9), 10)
    with pytest.raises(ValueError, match=r"shape \(48, 48, 1\)"):
        young_agent.act(obs[:40])
    with pytest.raises(ValueError, match="from 0 to 3"):
        young_agent.observe(obs, 4, 0.0, obs, False, False)
    with pytest.raises(ValueError, match="NaN"):
        young_agent.observe(obs, 0, np.nan, obs, False, False)


def test_evaluate_scores_known_policies():
    assert evaluate("optimal", MAZE, 1500) == pytest.approx((1, 0.173), abs=0.01)
    assert evaluate("random", MAZE, 1500) == pytest.approx((0.07, -4.82), abs=0.04)
    assert evaluate(lambda obs: np.full(len(obs), 2), MAZE, 10) == pytest.approx((0, -5))
    assert evaluate("optimal", gym.make("UCF/Catcher-v0"), 5) == (1, 1)


def test_evaluate_shows_only_held_out_mazes():
    walls = []

    def look(observations):
        walls.append(observations[:, ::6, ::6, 0] > 0)
        return np.zeros(len(observations), int)

    evaluate(look, MAZE, 100)
    assert is_held_out(walls[0]).all()


def test_a_remembered_dataset_fills_the_replay_without_counting_as_steps(
    maze_data, maze_representation
):
    agent = DDQN(maze_representation, ACTIONS)
    agent.remember(maze_data)
    stored = agent.learner.replay.state()
    assert (len(agent.learner.replay), agent.env_steps) == (len(maze_data), 0)
    assert stored["terminated"].sum() == maze_data.terminated.sum() > 0
    assert (stored["next_states"] - stored["states"])[:, :2].abs().max() < 0.35  # one cell


@pytest.mark.parametrize("mode", [*AutoresetMode, "remembered"])
def test_longer_returns_stay_within_an_episode(maze_representation, mode):
    agent = DDQN(maze_representation, ACTIONS, config={"return_steps": 5})
    if mode == "remembered":
        agent.remember(collect(gym.make_vec(MAZE, 7, max_episode_steps=3), 210))
    else:
        agent.learn(gym.make_vec(MAZE, 7, max_episode_steps=3, autoreset_mode=mode), 210)
    _, rewards, discounts = agent.learner.replay.outcomes(np.arange(210), 5, discount=1)
    assert np.bincount((rewards / -0.1).round().int()).tolist() == [0, 70, 70, 70]
    assert (discounts == 1).all()


def test_returns_start_long_and_shrink_over_the_first_half(maze_representation, monkeypatch):
    config = {"steps": 800, "first_return_steps": 8, "return_steps": 2, "steps_per_update": 200}
    agent = DDQN(maze_representation, ACTIONS, config=config | {"warmup_steps": 1})
    outcomes = Replay.outcomes
    lengths = []

    def noted(replay, slots, steps, discount):
        lengths.append(steps)
        return outcomes(replay, slots, steps, discount)

    monkeypatch.setattr(Replay, "outcomes", noted)
    agent.learn(gym.make_vec(MAZE, 20))
    assert lengths == [4, 2, 2, 2]  # after a quarter, it is halfway on a log scale


def test_an_action_gap_widens_the_lead_of_the_best_action():
    def lead(action_gap):
        data = collect(gym.make(MAZE), 300)
        data = dataclasses.replace(data, rewards=(data.actions == 0).astype(np.float32))
        config = {"action_gap": action_gap, "discount": 0, "imagined_targets": False}
        agent = DDQN(pretrain(data, steps=0), ACTIONS, config=EAGER | config)
        agent.remember(data)
        for _ in range(300):
            agent.update()
        values = agent.q_values(data.frames).mean(dim=0)
        return values[0].item(), (values[0] - values[1:].mean()).item()

    assert lead(0) == pytest.approx((1, 1), abs=0.1)
    assert lead(0.5) == pytest.approx((1, 2), abs=0.1)  # 1 / (1 − action_gap)


def test_weight_decay_shrinks_the_weights(maze_representation):
    def size_after_learning(decay):
        config = {"weight_decay": decay, "q_matrix_lr": 0, "decay_lr": False}
        agent = DDQN(maze_representation, ACTIONS, config=EAGER | config)
        agent.learn(gym.make_vec(MAZE, 16), 400)
        return sum(each.square().sum() for each in agent.world_model.q.parameters())

    assert size_after_learning(20) < 0.8 * size_after_learning(0)


def test_a_random_action_is_held_for_a_while(maze_representation):
    def repeats(longest):
        agent = DDQN(maze_representation, ACTIONS, config={"longest_hold": longest})
        agent.learn(gym.make("UCF/QuadrupleMaze-v0"), 600)
        return (agent.learner.replay.state()["actions"].diff() == 0).float().mean()

    # A hold of up to 20 steps lasts 2.8 on average, so 64% of the steps go on with one.
    assert repeats(1) == pytest.approx(0.25, abs=0.06)
    assert repeats(20) == pytest.approx(0.64 + 0.36 / 4, abs=0.1)


@pytest.mark.parametrize("network", ["gated", "tanh"])
def test_a_dueling_agent_learns_the_value_of_its_steps(maze_representation, network, tmp_path):
    config = {"dueling": True, "network": network, "return_steps": 3, "discount": 0.8}
    config |= {"steps": 4000, "imagined_targets": False, "target_rate": 0.2}
    agent = DDQN(maze_representation, ACTIONS, config=EAGER | config)
    envs = gym.make_vec(MAZE, 16, max_episode_steps=4)  # too few steps to reach the key
    agent.learn(envs)
    agent.save(tmp_path)
    model = load_agent(tmp_path).world_model
    values = model.q_values(model.encode(envs.reset(seed=0)[0])).detach()
    assert values.mean().item() == pytest.approx(-0.1 / (1 - 0.8), abs=0.08)
