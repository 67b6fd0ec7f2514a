import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import (
    DDQN,
    CollapseWarning,
    DivergedError,
    LatentPlanner,
    Spaces,
    collect,
    pretrain,
)
from ucf_agents.analysis import measure, rotation_error
from ucf_agents.pretraining.batches import Batch, Sampler
from ucf_agents.pretraining.methods.forward_vae import find_action_groups
from ucf_agents.suite.experiments import EXPERIMENTS
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.running import prepared
from ucf_envs import ENV_IDS

METHODS = ("ucf", "multistep-inverse", "autoencoder", "cci-vae", "forward-vae", "things")


def weights(representation):
    return torch.cat([each.flatten() for each in representation.state_dict().values()])


def test_a_short_run_finds_the_agent_and_the_walls(maze_data, maze_representation):
    scores, untrained = measure(maze_representation), measure(pretrain(maze_data, steps=0))
    assert scores["position_r2"] > 0.98 > untrained["position_r2"]
    assert scores["uncontrollable_leak"] < 0.01 < untrained["uncontrollable_leak"]
    assert scores["wall_accuracy"] > 0.995
    assert min(scores["step_accuracy"], scores["blocked_step_accuracy"]) > 0.98


def test_multistep_inverse_finds_the_agent_among_distractors():
    envs = gym.make_vec("UCF/RandomMaze-v0", 16, random_start=True, distractors=2)
    representation = pretrain(collect(envs, 4000), "multistep-inverse", steps=400)
    assert measure(representation, distractors=2)["position_r2"] > 0.9


def test_forward_vae_learns_rotations(grid_data):
    config = {"updates": 1000, "dynamics_updates": 200, "controllable_lr": 1e-2}
    representation = pretrain(grid_data, "forward-vae", config=config)
    assert measure(representation)["rotation_error"] < 1e-3
    frames = grid_data.frames[:50]
    latent = representation.encode(frames)
    assert latent.uncontrollable.shape == (50, 0)
    assert np.abs(representation.decode(latent).cpu().numpy() - frames).mean() < 15
    matrices = representation.action_matrices().cpu()
    assert torch.equal(matrices[0, 2:], torch.eye(4)[2:])
    assert torch.equal(matrices[3, :2], torch.eye(4)[:2])


def test_the_published_forward_vae_recipe_learns_the_rotations(grid_data):
    # The paper preset on small networks. Without its noise floor, the latent collapses.
    frames = grid_data.frames[:, 2::4, 2::4]
    small = dataclasses.replace(grid_data, frames=frames, spaces=Spaces(frames.shape[1:], 4))
    representation = pretrain(small, "forward-vae", preset="paper", config={"vae_network": "dense"})
    assert rotation_error(representation.action_matrices(), 10) < 5e-3


@pytest.mark.parametrize(("env_id", "method"), [(ENV_IDS[0], "ucf"), (ENV_IDS[3], "cci-vae")])
def test_the_shortcuts_in_the_published_networks_change_no_number(env_id, method):
    data = collect(gym.make_vec(env_id, 4), 60)
    representation = pretrain(data, method, preset="paper", steps=0, device="cpu")
    model, F = representation.requires_grad_(True).model, torch.nn.functional
    images = torch.tensor(data.frames).permute(0, 3, 1, 2) / 255

    def plainly(values, layers):
        for layer in layers:
            values = layer(values)
        return values

    if method == "ucf":
        authors = torch.zeros(256).index_put_(
            [torch.tensor([0, 110, 200, 255])], torch.tensor([-1, 1, 0.3, 0.8])
        )[(255 * images).round().long()]
        quick = torch.cat(model.encoder(images), dim=1)
        features = plainly(authors, model.encoder.stem)
        zc = plainly(features.movedim(1, 3), model.encoder.controllable)
        zu = F.adaptive_avg_pool2d(model.encoder.uncontrollable.convolution(features).relu(), 6)
        plain = torch.cat([zc, zu.flatten(1)], dim=1)
    else:
        quick = model.decoder(model.encoder(images)[0])
        plain = plainly(F.selu(plainly(images, model.encoder.layers))[:, :2], model.decoder)
    assert torch.allclose(quick.flatten(), plain.flatten(), atol=1e-5)
    weights = list(model.encoder.parameters())
    gradients = (torch.autograd.grad(each.square().sum(), weights) for each in (quick, plain))
    for ours, theirs in zip(*gradients, strict=True):
        assert (ours - theirs).abs().max() < 1e-3 * theirs.abs().max()


def test_the_published_encoder_gives_a_frame_the_same_latent_in_any_batch():
    data = collect(gym.make_vec("UCF/Catcher-v0", 4), 60)
    representation = pretrain(data, preset="paper", steps=0, device="cpu")
    noise = np.random.default_rng(0).integers(256, size=data.frames.shape, dtype=np.uint8)
    alone = torch.cat(representation.encode(data.frames[:3]), dim=1)
    for others in (data.frames, noise):  # only the first repeats its windows
        among = torch.cat(representation.encode(np.concatenate([data.frames[:3], others])), dim=1)
        assert torch.allclose(among[:3], alone, atol=1e-5)


def test_h2_can_pair_up_whole_episodes(maze_data):
    sampler = Sampler(maze_data, maze_data.spaces, np.random.default_rng(0), torch.device("cpu"))
    pairs = Batch(sampler, 2).pairs_in_episodes(4)
    frames = maze_data.frames[pairs.frames]
    assert len(np.unique(frames, axis=0)) == len(frames) < pairs.rows.shape[1] / 2
    first, second = frames[pairs.rows] == 110  # the walls
    assert np.array_equal(first, second)
    assert len(np.unique(first, axis=0)) == 4
    assert (pairs.rows[0] != pairs.rows[1]).mean() > 0.5


def test_the_published_epsilon_falls_in_a_straight_line(maze_representation):
    agent = DDQN(maze_representation, gym.spaces.Discrete(4), preset="paper")
    for agent.env_steps, expected in ((0, 1), (25_000, 0.6), (50_000, 0.2), (60_000, 0.1)):
        assert agent.epsilon == pytest.approx(expected)


def test_each_method_takes_exactly_the_settings_that_it_reads(grid_data):
    plain = pretrain(grid_data, "autoencoder", steps=0)
    direct = pretrain(grid_data, "autoencoder", steps=0, config={"residual": False})
    latent = plain.encode(grid_data.frames[0])
    assert not torch.equal(plain.predict(latent, 0)[0], direct.predict(latent, 0)[0])
    with pytest.raises(ValueError, match="controllable_lr has no effect on 'autoencoder'"):
        pretrain(grid_data, "autoencoder", steps=0, config={"controllable_lr": 0.1})
    for again in (plain.config, dataclasses.asdict(plain.config)):
        assert pretrain(grid_data, "autoencoder", config=again).config == plain.config


def test_auto_does_not_pick_mps(grid_data, monkeypatch):
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    assert pretrain(grid_data, steps=0).device.type != "mps"


def test_exact_rotations_keep_their_determinant_at_any_angle(grid_data):
    representation = pretrain(grid_data, "forward-vae", steps=0, config={"exact_rotations": True})
    for angles in np.random.default_rng(0).uniform(0.2, 1.2, (20, 4)):
        representation.model.dynamics.moves.copy_(torch.tensor(angles))
        matrices = representation.action_matrices().double()
        assert (torch.linalg.matrix_power(matrices, 10_000).det() - 1).abs().max() < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_action_groups_are_found_however_the_actions_are_numbered(seed):
    data = collect(gym.make_vec("UCF/CyclicGridworld-v0", 8), 1000, seed)
    numbers = np.random.default_rng(seed).permutation(4)
    shuffled = dataclasses.replace(data, actions=numbers[data.actions])
    up, down, left, right = np.array(find_action_groups(shuffled))[numbers]
    assert up == down != left == right
    found = pretrain(shuffled, "forward-vae", steps=0, config={"find_action_groups": True})
    assert found.config.action_groups == find_action_groups(shuffled)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_decides_the_weights_and_leaves_torchs_own_alone(method):
    data = collect(gym.make_vec("UCF/CyclicGridworld-v0", 4), 150)
    before = torch.get_rng_state()
    first, again, other = (
        weights(pretrain(data, method, seed, steps=3, config={"restarts": 0})) for seed in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("env_id", "method"),
    [*((each, "ucf") for each in ENV_IDS[:3]), *((ENV_IDS[3], each) for each in METHODS)],
)
def test_the_paper_preset_runs_through_the_same_code(env_id, method):
    env = gym.make(env_id)
    representation = pretrain(collect(env, 100), method, preset="paper", steps=2)
    agent = DDQN(representation, env.action_space, preset="paper", config={"warmup_steps": 8})
    assert np.isfinite(agent.learn(env, 12)[-1]["q"])
    assert env.action_space.contains(LatentPlanner(agent).act(env.reset()[0]))


@pytest.mark.parametrize("name", EXPERIMENTS)
@pytest.mark.parametrize("preset", ["fast", "paper", "short"])
def test_every_experiment_is_a_valid_set_of_distinct_runs(name, preset):
    configs = list(EXPERIMENTS[name].configs(RunConfig(preset=preset, num_envs=2)).values())
    for config in configs:
        prepared(config)
    assert len({repr(config) for config in configs}) == len(configs)


def test_a_collapsing_latent_is_reported_with_a_setting_to_try(maze_data):
    config = {"contrast": 0, "action_hint_weight": 0, "controllable_head": "linear", "restarts": 0}
    with pytest.warns(CollapseWarning, match="controllable latent is collapsing.*lower contrast"):
        pretrain(maze_data, steps=300, config=config)


def test_a_non_finite_loss_stops_with_the_last_good_weights(grid_data):
    with pytest.raises(DivergedError, match="encoder_lr") as caught:
        pretrain(grid_data, "cci-vae", steps=50, config={"encoder_lr": 1e6})
    untrained = pretrain(grid_data, "cci-vae", steps=0)
    assert torch.equal(weights(caught.value.representation.encoder), weights(untrained.encoder))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "forward_vae"}, "Did you mean 'forward-vae'"),
        ({"preset": "papre"}, "Did you mean 'paper'"),
        ({"config": {"contrst": 3}}, "Did you mean 'contrast'"),
        ({"config": {"kl_weight": 3}}, "no effect on 'ucf'"),
        ({"config": {"batch_size": 1}}, "from 2 to"),
        ({"config": {"controllable_widths": []}}, "at least one"),
        ({"config": {"stem": "tiles", "tile_size": 5}}, "no grid of 5-pixel tiles"),
        ({"config": {"grey_levels": [0, 9], "grey_inputs": [1]}}, "one of grey_inputs for each"),
        ({"device": "tpu"}, "Choose from: auto"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_name_the_fix(maze_data, arguments, message):
    with pytest.raises(ValueError, match=message):
        pretrain(maze_data, **arguments)
