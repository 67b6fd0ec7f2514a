"""Each extension point, through public names only, from training to measuring."""

import copy
import dataclasses
import json

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper
from stable_baselines3 import PPO
from torch import nn

import ucf_envs
from ucf_agents import (
    DDQN,
    LatentPlanner,
    Method,
    MethodConfig,
    Representation,
    WorldModel,
    analysis,
    collect,
    evaluate,
    load_agent,
    load_representation,
    load_transitions,
    pretrain,
    register_method,
)
from ucf_agents.cli import main
from ucf_agents.integrations.sb3 import FrozenEncoder
from ucf_agents.runs import RunConfig, grid, run, summarise, sweep, write_report
from ucf_agents.storage import folders, trees
from ucf_agents.workbench.learner import Learner
from ucf_agents.workbench.loading import LEARNERS

BEACH = "Tests/Beach-v0"
QUICK = {"warmup_steps": 100, "steps_per_update": 8}


class Beach(ucf_envs.World):
    """A red crab walks to the top right corner of a wide beach, whose shade it cannot change."""

    step_limit = 25
    state_dtype = np.dtype([("crab", np.int64, (2,)), ("shade", np.int64)])
    moves = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])

    def __init__(self, columns=6):
        self.last, self.shape = np.array([3, columns - 1]), (16, 4 * columns, 3)

    def start(self, seeds):
        draws, states = self.derived_seeds(seeds, 3), np.zeros(len(seeds), self.state_dtype)
        states["crab"] = draws[:, :2] % np.uint64(3) + np.uint64([1, 0])
        states["shade"] = draws[:, 2] % np.uint64(4)
        return states

    def step(self, states, envs, actions):
        states["crab"][envs] = crab = (states["crab"][envs] + self.moves[actions]).clip(
            0, self.last
        )
        arrived = (crab == [0, self.last[1]]).all(axis=-1)
        return 1.0 * arrived, arrived

    def paint(self, frames, states, envs):
        frames[envs, :, :, 2] = 40 * states["shade"][envs, None, None]
        cells = frames.reshape(len(frames), 4, 4, -1, 4, 3)
        cells[envs, states["crab"][envs, 0], :, states["crab"][envs, 1], :, 0] = 255

    def info(self, states, envs):
        crab, shade = states["crab"][envs].copy(), states["shade"][envs, None].copy()
        return {"controllable": crab, "uncontrollable": shade}


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.AvgPool2d(4), nn.BatchNorm2d(3), nn.Dropout(0.5))
        self.head = nn.Sequential(
            nn.Flatten(), nn.BatchNorm1d(72), nn.Dropout(0.02), nn.Linear(72, 3)
        )
        self.backbone.requires_grad_(False)

    def forward(self, images):
        return self.head(self.backbone(images)).tensor_split([2], dim=1)


class Centroid(nn.Module):
    def forward(self, images):
        red = images[:, 0, ::4, ::4]
        place = [red.sum(dim=2) @ torch.arange(4.0), red.sum(dim=1) @ torch.arange(6.0)]
        return torch.stack(place, dim=1), images[:, 2, 0, :1]


@dataclasses.dataclass(frozen=True, kw_only=True)
class StrideConfig(MethodConfig):
    presets = {"fast": {"updates": 250, "dynamics_updates": 200}}  # noqa: RUF012
    stride: float = 0.2


class Strides(Method):
    """Asks each action to move zc by a vector of its own."""

    config_class = StrideConfig

    def build(self):
        self.steps = nn.Parameter(torch.tensor(Beach.moves) * self.config.stride)

    def losses(self, batch, update):
        zc, next_zc = self.encoder(batch.images(batch.now, batch.after))[0].chunk(2)
        return {"stride": (next_zc - zc - self.steps.detach()[batch.actions]).square().mean()}


class PaintedStrides(Strides):
    picture_name = "sand"

    def draw(self, axes, frame):
        axes.imshow(np.full_like(frame, (0, 255, 0)))


class Habit(Learner):
    """Always goes right."""

    formats = ("habit",)

    @classmethod
    def resolved(cls, asked):
        return asked.filled(None, {})

    def train(self, folder):
        self.action = 3
        trees.save(folder.path, "habit", {"action": self.action})
        return {}

    def load(self, folder):
        self.action = trees.load(folder.path, "habit")["action"]

    def scores(self):
        return {"action": self.action}

    def figures(self, folder):
        return {"habit.png": lambda: None}

    def subject(self):
        raise ValueError("A habit has nothing to show.")


ucf_envs.register_world(BEACH, Beach)
register_method("paces", Strides)


@pytest.fixture(scope="module")
def data():
    return collect(gym.make_vec(BEACH, 16), 3000)


def learn_save_load_and_plan(representation, data, folder, steps=2400, **loading):
    """The success of the loaded agent's planner, which plans as the saved agent's does."""
    agent = DDQN(
        representation,
        gym.spaces.Discrete(4),
        config=QUICK | {"steps": steps, "epsilon_half_life": steps / 7.5},
    )
    agent.remember(data)
    agent.learn(gym.make_vec(BEACH, 16))
    agent.save(folder)
    saved, loaded = (LatentPlanner(each) for each in (agent, load_agent(folder, **loading)))
    assert torch.equal(saved.q_values(data.frames[:5]), loaded.q_values(data.frames[:5]))
    assert evaluate("random", BEACH, 200).success < 0.4
    return evaluate(loaded, BEACH, 48).success


def test_a_world_of_your_own(data, tmp_path):
    check_env(gym.make(BEACH).unwrapped)
    batch, single = gym.make_vec(BEACH, 3, columns=7), gym.make(BEACH, columns=7)
    assert np.array_equal(batch.reset(seed=4)[0][1], single.reset(seed=5)[0])
    assert np.array_equal(batch.step(np.array([0, 3, 0]))[0][1], single.step(3)[0])
    assert single.observation_space.shape == (16, 28, 3)

    representation = pretrain(data, steps=400)
    assert analysis.measure(representation)["position_r2"] > 0.95
    assert learn_save_load_and_plan(representation, data, tmp_path, steps=6000) > 0.95
    assert main(["watch", str(tmp_path), "--gif", str(tmp_path / "a.gif"), "--frames", "3"]) == 0
    assert imageio.imread(tmp_path / "a.gif").std() > 10


def test_an_encoder_of_your_own_trains_where_it_is_not_frozen(data, tmp_path):
    torch.manual_seed(0)
    module = Encoder()
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    config = {"encoder_lr": 1e-2}
    representation, again = (pretrain(data, steps=300, encoder=module, config=config) for _ in "ab")
    assert torch.equal(torch.get_rng_state(), random_state)
    after = representation.encoder.state_dict()
    for name, value in before.items():
        assert torch.equal(value, after[name].cpu()) == name.startswith("backbone"), name
        assert torch.equal(value, module.state_dict()[name])
    # Dropout follows the seed in training, and is off afterwards, as is batch norm's batching.
    alone, in_batch = representation.encode(data.frames[0]), again.train().encode(data.frames[:9])
    assert torch.allclose(alone.controllable, in_batch.controllable[0], atol=1e-5)

    assert analysis.measure(representation)["controllable_share"] > 0.9
    assert learn_save_load_and_plan(representation, data, tmp_path, encoder=Encoder()) > 0.9
    with pytest.raises(ValueError, match=r"pass encoder=Encoder\("):
        load_agent(tmp_path)
    with pytest.raises(ValueError, match="cannot be used"):
        load_representation(tmp_path, encoder=Centroid())


def test_an_encoder_that_is_never_trained(data, tmp_path):
    representation = Representation.from_encoder(
        Centroid(), data, config={"dynamics_updates": 300}, device="cpu"
    )
    scores = analysis.measure(representation, analysis.probe(gym.make(BEACH)))
    assert representation.diagnosis.ok
    assert (
        min(scores[each] for each in ("position_r2", "uncontrollable_share", "step_accuracy"))
        > 0.99
    )
    assert (
        learn_save_load_and_plan(representation, data, tmp_path, encoder=Centroid(), device="cpu")
        > 0.95
    )

    frozen = FrozenEncoder.policy_kwargs(representation)
    PPO("CnnPolicy", gym.make(BEACH), policy_kwargs=frozen, device="cpu").save(tmp_path / "ppo")
    inside = PPO.load(tmp_path / "ppo", device="cpu").policy.features_extractor.representation
    assert isinstance(inside.encoder, Centroid)


@pytest.mark.parametrize("module", [nn.Flatten(), nn.Linear(5, 2), "resnet"])
def test_an_unfit_encoder_is_told_the_contract(data, module):
    with pytest.raises(ValueError, match=r"\(batch, 3, 16, 24\) and returns a pair"):
        pretrain(data, encoder=module)


def test_forward_keeps_gradients(data):
    representation = pretrain(data, steps=0)
    frames = torch.tensor(data.frames[:4]).float().requires_grad_()
    assert torch.allclose(representation(frames)[0], representation.encode(frames)[0])
    representation.requires_grad_(True)(frames).controllable.square().sum().backward()
    assert frames.grad.any()
    assert next(representation.encoder.parameters()).grad.any()


def test_a_method_of_your_own(data, tmp_path):
    representation = pretrain(data, "paces", config={"stride": 0.25})
    untrained = analysis.measure(pretrain(data, "paces", steps=0))
    assert analysis.measure(representation)["position_r2"] > 0.9 > untrained["position_r2"]
    assert learn_save_load_and_plan(representation, data, tmp_path) > 0.9
    config = load_representation(tmp_path).config
    assert config == representation.config
    assert (type(config), config.updates, config.stride) == (StrideConfig, 250, 0.25)
    with pytest.raises(ValueError, match="Did you mean 'stride'"):
        pretrain(data, "paces", config={"stryde": 1})
    with pytest.raises(ValueError, match="built-in"):
        register_method("ucf", Strides)


def test_runs_and_sweeps_from_python_take_your_world_and_method(tmp_path):
    few = {"pretrain": {"updates": 20, "dynamics_updates": 5}, "transitions": 300}
    config = RunConfig(env=BEACH, method="paces", train_agent=False, **few)
    assert {"position_r2", "untrained_position_r2"} <= set(run(config, tmp_path / "one"))
    outcomes = sweep(grid(config, {"pretrain.stride": [0.1]}), [0, 1], tmp_path / "all", workers=1)
    assert summarise(outcomes)["pretrain.stride=0.1", "position_r2"].runs == 2
    write_report([tmp_path / "one"], tmp_path / "report.html")
    assert "random play" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_method_draws_its_own_picture(tmp_path):
    register_method("painted-paces", PaintedStrides)
    few = {"pretrain": {"updates": 2, "dynamics_updates": 2}, "transitions": 100}
    run(RunConfig(env=BEACH, method="painted-paces", train_agent=False, **few), tmp_path)
    picture = imageio.imread(tmp_path / "figures/sand.png")[..., :3]
    assert (picture == (0, 255, 0)).all(axis=2).mean() > 0.1


def test_a_learner_needs_a_class_and_a_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(LEARNERS, "habit", Habit)
    folders.register_model_format("habit", 1)
    try:
        assert main(["train", "--learner", "habit", "--env", BEACH, "--out", str(tmp_path)]) == 0
        capsys.readouterr()
        assert main(["evaluate", str(tmp_path), "--json"]) == 0
    finally:
        folders.MODELS.remove("habit")
        del folders.VERSIONS["habit"]
    assert json.loads(capsys.readouterr().out) == {"action": 3}


class Rules:
    """The beach's true rules, with no idea of what a state is worth."""

    observation_space, action_space = gym.make(BEACH).observation_space, gym.spaces.Discrete(4)
    resolution = 0.5

    def encode(self, observations):
        return Centroid()(torch.tensor(observations).permute(0, 3, 1, 2) / 255)[0]

    def imagine(self, latents):
        after = (
            (latents[:, None] + torch.tensor(Beach.moves))
            .clamp(min=0)
            .minimum(torch.tensor([3, 5]))
        )
        arrived = (after == torch.tensor([0, 5])).all(dim=2)
        return after, arrived.float(), 0.9 * ~arrived

    def q_values(self, latents):
        return torch.zeros(len(latents), 4)


def test_a_world_model_of_your_own(data):
    assert isinstance(Rules(), WorldModel)
    planner, blind = LatentPlanner(Rules(), depth=8, breadth=4), LatentPlanner(Rules(), depth=0)
    assert (evaluate(planner, BEACH, 30).success, evaluate(blind, BEACH, 30).success) == (1, 0)
    obs, info = gym.make(BEACH).reset(seed=0)
    assert planner.plan(obs).length == np.abs(info["controllable"] - [0, 5]).sum()
    with pytest.raises(ValueError, match="encode, imagine and q_values"):
        LatentPlanner(Centroid())


def test_learning_while_another_policy_acts(data):
    representation = Representation.from_encoder(
        Centroid(), data, config={"dynamics_updates": 9}, device="cpu"
    )
    returns = {}
    for name in ("alone", "own planner", "expert", "function"):
        agent = DDQN(representation, gym.spaces.Discrete(4), config={"epsilon_half_life": 1})
        assert isinstance(agent.world_model, WorldModel)
        policy = {
            "own planner": LatentPlanner(agent.world_model),
            "expert": LatentPlanner(Rules(), 8, 4),
            "function": lambda observations: np.full(len(observations), 2),
        }.get(name)
        returns[name] = agent.learn(gym.make_vec(BEACH, 16), 600, policy=policy)[-1][
            "training_return"
        ]
    assert returns["expert"] == 1 > returns["alone"]
    assert returns["function"] == 0


def test_anyones_env_can_be_measured_and_drawn(tmp_path):
    room = gym.make("MiniGrid-Empty-5x5-v0", highlight=False)
    env = ImgObsWrapper(RGBImgObsWrapper(room, tile_size=4))
    representation = pretrain(collect(env, 400), steps=5)
    agent = DDQN(representation, env.action_space)

    def factors(env, info):
        return {"controllable": env.unwrapped.agent_pos}

    probe = analysis.probe(env, 400, factors=factors)
    for frame, (x, y) in zip(probe.frames, probe.factors["controllable"].astype(int), strict=True):
        assert (frame[4 * y : 4 * y + 4, 4 * x : 4 * x + 4, 0] > 120).any()  # the agent is red
    assert {"position_r2", "step_accuracy", "action_from_zc"} <= set(
        analysis.measure(representation, probe)
    )
    unlabelled = analysis.measure(representation, analysis.probe(env, 400))
    assert "action_from_zc" in unlabelled
    assert "position_r2" not in unlabelled
    assert "action_from_zc" in analysis.measure(representation)  # it makes the env again

    for figure in (analysis.plot_latent(representation, env), analysis.plot_plans(agent, env, [2])):
        # A fresh notebook asks a figure for this.
        assert imageio.imread(getattr(figure, "_repr_png_")()).std() > 10  # noqa: B009
    analysis.record_gif(LatentPlanner(agent, 1), env, tmp_path / "room.gif", frames=2)
    assert imageio.imread(tmp_path / "room.gif").std() > 10


def test_a_representation_remembers_its_envs_options(tmp_path, capsys):
    collect(gym.make_vec("UCF/CyclicGridworld-v0", 4, size=np.int64(7)), 300).save(tmp_path)
    pretrain(load_transitions(tmp_path), "autoencoder", steps=2).save(tmp_path)
    representation = load_representation(tmp_path)
    assert representation.env_options == {"size": 7}
    scores = analysis.measure(representation)
    assert (
        scores
        == analysis.measure(representation, size=7)
        != analysis.measure(representation, size=10)
    )
    assert main(["evaluate", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["position_r2"] == scores["position_r2"]


def test_a_representation_remembers_wrappers_that_took_plain_values(tmp_path):
    stacked = gym.wrappers.FrameStackObservation(gym.make(BEACH, columns=5), 2)
    pretrain(collect(stacked, 20), steps=0).save(tmp_path)
    assert "position_r2" in analysis.measure(load_representation(tmp_path))


def test_a_remembered_layout_does_not_need_its_file(tmp_path):
    (path := tmp_path / "maze.txt").write_text("#####\n#..K#\n#.#.#\n#A..#\n#####")
    representation = pretrain(collect(gym.make("UCF/RandomMaze-v0", layout=path), 50), steps=0)
    path.unlink()
    assert "position_r2" in analysis.measure(representation)


def test_the_forest_figure_uses_the_true_moves_of_any_world():
    maze = load_representation("random-maze")
    data = collect(gym.make_vec("UCF/RandomMaze-v0", 8, random_start=True, num_walls=0), 600)
    [line] = analysis.plot_action_accuracy({"maze": maze}, data).axes[0].lines
    assert line.get_ydata()[-1] > 0.8
