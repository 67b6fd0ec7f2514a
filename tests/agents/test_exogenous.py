"""Methods bear their true names, and what is exogenous is measured and objected to."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import Representation, Transitions, analysis, collect, load_representation, pretrain
from ucf_envs import VideoBackground

MAZE = "UCF/RandomMaze-v0"


class Inverted(gym.Wrapper):
    def reset(self, **arguments):
        frame, info = self.env.reset(**arguments)
        return 255 - frame, info

    def step(self, action):
        frame, *rest = self.env.step(action)
        return 255 - frame, *rest


@pytest.fixture(scope="module")
def elsewhere():
    return collect(Inverted(gym.make(MAZE, size=5)), 100)


def test_ucf_has_the_papers_terms_everywhere_and_a_variant_has_another_name(elsewhere):
    def trained(*arguments, **keywords):
        terms = set()
        found = pretrain(
            elsewhere, *arguments, steps=1, callback=lambda _, r: terms.update(r), **keywords
        )
        return found.method, {"controllable", "uncontrollable", "h1"} <= terms

    assert trained("ucf") == ("ucf", True)
    assert trained() == ("tracked-inverse", False)
    assert trained("ucf", config={"spread": "reconstruction"}) == ("ucf-ablation", False)


@pytest.mark.parametrize("method", ["multistep-inverse", "acro", "ac-state", "contrastive"])
def test_a_rival_has_the_stem_of_ucf_in_any_env(method, elsewhere):
    assert pretrain(elsewhere, method, steps=0).config.stem == "foreground"


@pytest.mark.parametrize("method", ["acro", "ac-state", "contrastive"])
def test_a_baseline_learns_its_own_task(method, maze_data):
    records = []
    config = {"updates": 300, "dynamics_updates": 0, "controllable_head": "keypoint"}
    pretrain(maze_data, method, config=config, callback=lambda _, record: records.append(record))
    name, by_chance = ("infonce", np.log(32)) if method == "contrastive" else ("inverse", np.log(4))
    assert min(each[name] for each in records) < 0.93 * by_chance


def test_the_colour_key_is_on_for_a_video_alone_and_keeps_what_the_world_draws():
    plain = collect(gym.make(MAZE, random_start=True), 1000)
    data = collect(VideoBackground(gym.make(MAZE, random_start=True)), 1000)
    assert pretrain(plain, steps=0).config.colour_key == "off"
    keyed = pretrain(data, steps=0).model.as_seen(data).frames
    assert np.array_equal(keyed[plain.frames > 0], plain.frames[plain.frames > 0])
    assert (keyed[plain.frames == 0] > 0).mean() < 0.04


def test_a_probe_finds_no_leak_in_the_true_position_and_all_in_the_walls():
    class Walls(torch.nn.Module):
        def forward(self, images):
            walls = (images[:, 0, 9:42:6, 9:42:6] - 110 / 255).abs().flatten(1) < 0.01
            return walls.float(), walls[:, :0].float()

    probe = analysis.probe(gym.make(MAZE, random_start=True), 1000)
    right = analysis.measure(load_representation("random-maze"), probe)
    walls = Representation.from_encoder(Walls(), probe.data, config={"dynamics_updates": 1})
    wrong = analysis.measure(walls, probe)
    assert right["controllable_leak"] < 0.02 < 0.98 < right["controllable_share"]
    assert wrong["controllable_share"] < 0.1 < 0.6 < wrong["controllable_leak"]


def test_the_floor_shows_what_true_factors_tell_of_each_other():
    def factors(env, info):
        return {"controllable": info["controllable"], "shadow": -info["controllable"][0]}

    probe = analysis.probe(gym.make(MAZE, random_start=True), 400, factors=factors)
    row = analysis.factor_table(load_representation("random-maze"), probe)["shadow"]
    assert (row.zc, row.floor, row.zu) == pytest.approx((1, 1, 0), abs=0.05)


class Catching(torch.nn.Module):
    def __init__(self, ball_weight):
        super().__init__()
        self.ball_weight = ball_weight

    def forward(self, images):
        field, places = images[:, 0, 3:48, 3:48], torch.linspace(-1, 1, 45)
        paddle = (field[:, -1] * places).sum(1) / field[:, -1].sum(1)
        rows = field[:, :42].sum(2)
        ball = torch.where(rows.any(1), (rows * places[:42]).sum(1) / rows.sum(1), 1)
        return torch.stack([paddle, self.ball_weight * ball], 1), ball[:, None]


@pytest.mark.parametrize("ball_weight", [0, 2])
def test_the_diagnosis_objects_to_the_ball_in_zc(ball_weight):
    data = collect(gym.make_vec("UCF/Catcher-v0", 16), 2000)
    found = Representation.from_encoder(
        Catching(ball_weight), data, config={"dynamics_updates": 200}
    )
    assert ("exogenous" in str(found.diagnosis)) == bool(ball_weight)


def test_the_diagnosis_objects_to_a_display_of_the_action():
    class Lamp(gym.Wrapper):
        def step(self, action):
            frame, *rest = self.env.step(action)
            frame = frame.copy()
            frame[:4, 8 * action : 8 * action + 4] = 255
            return frame, *rest

    class OnLamp(torch.nn.Module):
        def forward(self, images):
            return images[:, 0, 0, 0:32:8], images[:, 0, 0, :0]

    data = collect(Lamp(gym.make(MAZE)), 1000)
    found = Representation.from_encoder(OnLamp(), data, config={"dynamics_updates": 50})
    assert "display of the action" in str(found.diagnosis)


def test_the_verdict_is_of_steps_that_tc_never_saw():
    """Tc can learn by heart where noise goes next."""
    rng = np.random.default_rng(0)
    episodes = [
        {
            "observations": rng.integers(256, size=(21, 4, 4), dtype="B"),
            "actions": rng.integers(2, size=20),
        }
        for _ in range(45)
    ]

    class Flat(torch.nn.Module):
        def forward(self, images):
            return images.flatten(1)[:, :8], images.flatten(1)[:, 8:]

    data = Transitions.from_episodes(episodes, gym.spaces.Discrete(2))
    found = Representation.from_encoder(Flat(), data, config={"dynamics_updates": 500})
    assert found.diagnosis.scores["prediction_gain"] < 0.5
    assert analysis.diagnose(found, data).scores["prediction_gain"] > 0.6


def test_a_picture_of_a_wrapped_world_encodes_the_wrapped_frames(elsewhere):
    representation = pretrain(elsewhere, steps=0)
    seen = []
    representation.encoder.register_forward_pre_hook(lambda _, given: seen.append(given[0].mean()))
    analysis.plot_latent(representation, Inverted(gym.make(MAZE, size=5)))
    assert seen == pytest.approx([elsewhere.frames.mean() / 255] * 2, abs=0.05)


def test_no_advice_names_a_setting_that_would_change_nothing(maze_data):
    config = {"controllable_head": "tracked", "updates": 0, "dynamics_updates": 1}
    assert "controllable_head" not in str(
        pretrain(maze_data, "contrastive", config=config).diagnosis
    )
