"""Each check objects to a latent that has its fault, and to no other."""

import dataclasses
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper, RGBImgPartialObsWrapper

from ucf_agents import (
    CollapseWarning,
    LatentWarning,
    Representation,
    analysis,
    collect,
    load_representation,
    pretrain,
)
from ucf_agents.analysis import diagnose, measure

MAZE = "UCF/RandomMaze-v0"


class Oracle(torch.nn.Module):
    """Reads the agent, the walls and a distractor off a maze's pixels, to be mixed at will."""

    def __init__(self, mix):
        super().__init__()
        self.mix = mix

    def forward(self, images):
        def place(brightness):
            mask = ((images[:, 0] * 255).round() == brightness).float()
            profiles = torch.stack([mask.sum(dim=1), mask.sum(dim=2)], dim=1)
            return profiles @ torch.linspace(-1, 1, 48) / mask.sum(dim=(1, 2))[:, None].clamp(min=1)

        walls = (images[:, 0, 6:42:6, 6:42:6] * 255).round().flatten(1) == 110
        return self.mix(place(255), walls.float(), place(190))


def folded(agent):
    """The right half of the maze lies between the columns of the left half."""
    return torch.stack([(agent[:, 0] - 0.06).abs(), agent[:, 1]], dim=1)


@pytest.fixture(scope="module")
def distracted():
    return collect(gym.make_vec(MAZE, 16, random_start=True, distractors=1), 4000)


@pytest.mark.parametrize(
    ("mix", "updates", "expected"),
    [
        (lambda agent, walls, other: (agent, walls), 200, []),
        (lambda agent, walls, other: (other, walls), 200, ["agent was not found"]),
        (
            lambda agent, walls, other: (agent + 4 * walls[:, 7:9], walls),
            200,
            ["follows the scene"],
        ),
        (lambda agent, walls, other: (agent[:, [0, 0]], walls), 200, ["copies"]),
        (lambda agent, walls, other: (agent + 0.7 * walls[:, 7:9], walls), 200, ["the scene"]),
        (lambda agent, walls, other: (folded(agent), walls), 200, ["folded"]),
        (lambda agent, walls, other: (agent, walls[:, :27]), 200, ["zu has lost"]),
        (lambda agent, walls, other: (agent, agent), 200, ["change of zu tells", "zu has lost"]),
        (lambda agent, walls, other: (agent, walls), 0, ["nothing moves"]),
        (
            lambda agent, walls, other: (agent, 0 * walls),
            200,
            ["uncontrollable latent is collapsing", "zu has lost"],
        ),
    ],
)
def test_each_fault_gets_its_sentence(distracted, mix, updates, expected):
    config = {"dynamics_updates": updates}
    checks = diagnose(
        Representation.from_encoder(Oracle(mix), distracted, config=config), distracted
    )
    assert checks.ok == (not expected)
    assert checks.found_agent == (expected != ["agent was not found"])
    for phrase in expected:
        assert any(phrase in problem and "Try" in problem for problem in checks.problems), checks
    assert len(checks.problems) <= 2 * len(expected), checks


@pytest.mark.parametrize("is_fine", [True, False])
def test_a_curve_is_no_fault_unless_it_runs_back_along_itself(is_fine):
    class Bent(torch.nn.Module):
        def forward(self, images):
            angle = images[:, 0, 46].eq(1).float() @ torch.linspace(-3, 3, 51) / 9
            zc = torch.stack([angle.cos(), angle.sin() if is_fine else (2 * angle).cos()], dim=1)
            return zc, zc[:, :0]

    data = collect(gym.make_vec("UCF/Catcher-v0", 16), 2000)
    verdict = Representation.from_encoder(Bent(), data, config={"dynamics_updates": 150}).diagnosis
    assert verdict.ok == is_fine, verdict


def test_it_objects_to_a_released_model_whose_zc_settled_on_the_floor(maze_data):
    lost = load_representation(Path(__file__).parent.parent / "formats/v1/lost-agent")
    assert measure(lost)["position_r2"] == pytest.approx(0.1, abs=0.01)
    [problem] = diagnose(lost, maze_data).problems
    assert "follows the scene" in problem


@pytest.mark.parametrize("name", ["random-maze", "quadruple-maze", "catcher", "cyclic-gridworld"])
def test_it_is_quiet_on_the_bundled_models(name):
    representation = load_representation(name)
    assert diagnose(representation, collect(gym.make_vec(representation.env_id, 16), 3000)).ok


@pytest.mark.parametrize("distractors", [0, 2])
def test_actions_that_do_nothing_are_reported_and_not_retried(distractors):
    env = gym.make(MAZE, distractors=distractors)
    data = collect(gym.wrappers.TransformAction(env, lambda _: 2, env.action_space), 1500)
    with pytest.warns(LatentWarning) as caught:
        verdict = pretrain(data, steps=30).diagnosis
    assert any("actions move something" in str(each.message) for each in caught)
    assert (verdict.ok, verdict.restarts) == (False, 0)


def test_a_good_run_is_quiet_and_keeps_its_verdict(tmp_path):
    data = collect(gym.make_vec(MAZE, 16, random_start=True, distractors=2), 4000, seed=11)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        representation = pretrain(data, seed=11, steps=400)
    assert measure(representation)["position_r2"] > 0.98
    representation.save(tmp_path)
    assert load_representation(tmp_path).diagnosis == representation.diagnosis
    assert representation.diagnosis.ok


def test_a_restart_begins_from_new_weights_and_the_last_problem_is_warned_of(maze_data):
    frozen = {"encoder_lr": 0, "controllable_lr": 0, "dynamics_lr": 0, "residual": False}
    updates, latents = [], []

    def note(representation, record):
        updates.append(record["update"])
        latents.append(representation.encode(maze_data.frames[0]).controllable[0].item())

    with pytest.warns(LatentWarning, match="nothing moves"):
        verdict = pretrain(maze_data, steps=3, config=frozen, callback=note).diagnosis
    assert (verdict.restarts, updates[-1], len(set(latents))) == (2, 3 * 5, 3)
    assert issubclass(CollapseWarning, LatentWarning)


def test_a_policy_that_gives_its_action_away_is_no_evidence(maze_data, maze_representation):
    # Actions that depend on the place alone, and that have nothing to do with the moves.
    columns = maze_representation.encode(maze_data.frames[maze_data.frame_index]).controllable[:, 0]
    told_by_place = np.digitize(columns.cpu(), [-0.3, 0, 0.3])
    data = dataclasses.replace(maze_data, actions=told_by_place)
    assert diagnose(maze_representation, data).scores["action_from_zc"] < 0.05


def test_too_little_data_is_no_pass(maze_representation):
    assert "too few" in str(diagnose(maze_representation, collect(gym.make(MAZE), 50)))


def verdict_untrained(env, steps=1000):
    return analysis.diagnose(pretrain(data := collect(env, steps), steps=0), data)


@pytest.mark.parametrize("task", ["Empty-5x5", "DoorKey-8x8"])
def test_a_view_that_moves_with_the_agent_is_named_and_a_fixed_one_is_not(task):
    room = gym.make(f"MiniGrid-{task}-v0")
    moving = verdict_untrained(ImgObsWrapper(RGBImgPartialObsWrapper(room, 4)))
    assert "view moves with the agent" in str(moving)
    assert moving.found_agent is False
    assert "view moves" not in str(verdict_untrained(ImgObsWrapper(RGBImgObsWrapper(room, 4))))


def test_a_moving_view_is_named_also_where_it_was_resized():
    view = ImgObsWrapper(RGBImgPartialObsWrapper(gym.make("MiniGrid-DoorKey-8x8-v0")))
    resized = gym.wrappers.ResizeObservation(view, (40, 40))
    assert "view moves with the agent" in str(verdict_untrained(resized, 700))


@pytest.mark.parametrize("size", [3, 36])
def test_a_large_lone_sprite_is_no_moving_view(size):
    assert "view moves" not in str(
        verdict_untrained(gym.make("UCF/CyclicGridworld-v0", size=size), 400)
    )


class Cart(gym.Env):
    """A push changes the speed, which moves the cart only in the step after."""

    observation_space, action_space = gym.spaces.Box(0, 1, (8, 32)), gym.spaces.Discrete(2)

    def __init__(self, obeys):
        self.obeys = obeys

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = self.np_random.uniform(10, 22), 0
        return self.frame(), {}

    def step(self, action):
        self.place += self.speed
        self.speed += 0.1 * (action if self.obeys else self.np_random.integers(2)) - 0.05
        return self.frame(), 0, not 4 < self.place < 28, False, {}

    def frame(self):
        return np.tile(np.exp(-((np.arange(32) - self.place) ** 2) / 4), (8, 1)).astype(np.float32)


class CentreOfMass(torch.nn.Module):
    def forward(self, images):
        zc = images[:, 0, 0] @ torch.linspace(-1, 1, 32)[:, None]
        return zc, zc[:, :0]


@pytest.mark.parametrize("obeys", [True, False])
def test_an_agent_that_is_pushed_is_found_by_its_later_moves(obeys):
    data = collect(Cart(obeys), 1500)
    verdict = Representation.from_encoder(
        CentreOfMass(), data, config={"dynamics_updates": 5}
    ).diagnosis
    assert verdict.found_agent == obeys
    assert ("only in later steps" in str(verdict)) == obeys
