"""The default settings find the player of a game that they know nothing of."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import LatentWarning, Transitions, analysis, collect, pretrain
from ucf_agents.finding.path import likely_path
from ucf_agents.finding.track import track_of
from ucf_agents.pretraining.loop import Pretrainer
from ucf_agents.pretraining.representation import config_for, untrained

QUICK = {"updates": 300, "dynamics_updates": 200, "restarts": 0}


class Paddles(gym.Env):
    """The player's paddle has momentum, often ignores the action, and has an identical twin.

    A counter in the corner changes more than either does.
    """

    action_space = gym.spaces.Discrete(3)

    def __init__(self, obeys=0.5, shape=(40, 40)):
        self.obeys, self.observation_space = obeys, gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.rows, self.speeds, self.time = self.np_random.uniform(6, 32, 2), np.zeros(2), 0
        return self._seen()

    def step(self, action):
        pushes = self.np_random.integers(-1, 2, 2)
        if self.np_random.random() < self.obeys:
            pushes[0] = action - 1
        self.speeds = 0.4 * self.speeds + 2 * pushes
        self.rows, self.time = (self.rows + self.speeds).clip(6, 32), self.time + 1
        frame, info = self._seen()
        return frame, 0, False, self.time == 200, info

    def _seen(self):
        frame = np.full(self.observation_space.shape, 60, np.uint8)
        for row, column in zip(self.rows.round().astype(int), (32, 6), strict=True):
            frame[row : row + 6, column : column + 2] = 200
        frame[:4, 14:26] = np.random.default_rng(self.time).integers(
            255, size=frame[:4, 14:26].shape
        )
        return frame, {"controllable": self.rows[:1].copy(), "uncontrollable": self.rows[1:].copy()}


@pytest.fixture(scope="module")
def paddles():
    return collect(Paddles(), 4000, seed=0)


def r2(latents, probe, factor):
    return analysis.position_r2(latents, probe.factors[factor])


def test_zc_is_the_player_and_zu_keeps_its_twin(paddles):
    # zc is found sooner than this, but the player takes longer to fade from zu.
    representation = pretrain(paddles, config=QUICK | {"updates": 800})
    probe = analysis.probe(Paddles(), 1000)
    zc, zu = representation.encode(probe.frames)
    assert r2(zc[:, :2], probe, "controllable") > 0.9 > 0.1 > r2(zc, probe, "uncontrollable")
    assert r2(zu, probe, "uncontrollable") > 0.9
    assert representation.diagnosis.ok
    assert representation.diagnosis.scores["zc_on_track"] > 0.8


def test_a_place_that_is_seldom_reached_gets_more_of_the_training():
    class Sinking(Paddles):
        def step(self, action):
            self.speeds[0] += 1.5
            return super().step(action)

    probe = analysis.probe(Sinking(obeys=1), 3000)
    track = track_of(probe.data, None)
    is_high = probe.factors["controllable"][probe.data.frame_index[track.steps], 0] < 20
    assert track.step_weights[is_high].sum() > 2 * is_high.mean() > 0


def test_stacked_colour_frames_work():
    env = gym.wrappers.FrameStackObservation(Paddles(obeys=1, shape=(40, 40, 3)), 2)
    representation = pretrain(collect(env, 2000), config=QUICK | {"updates": 150})
    probe = analysis.probe(env, 500)
    assert r2(representation.encode(probe.frames).controllable, probe, "controllable") > 0.85


def test_the_diagnosis_objects_to_a_zc_on_the_twin(paddles):
    class OnTheTwin(torch.nn.Module):
        def forward(self, images):
            row = (images[:, 0, :, 6] - 60 / 255) @ torch.linspace(-1, 1, 40)
            return row[:, None], row[:, None][:, :0]

    with pytest.warns(LatentWarning, match="does not follow that path"):
        wrong = pretrain(paddles, encoder=OnTheTwin(), config=QUICK | {"updates": 0})
    assert wrong.diagnosis.scores["zc_on_track"] < 0.1


def test_no_player_is_invented_where_the_actions_do_nothing():
    with pytest.warns(LatentWarning, match="neither the change of zc nor that of the pixels"):
        pretrain(collect(Paddles(obeys=0), 1500), config=QUICK | {"updates": 50})


@pytest.mark.filterwarnings("ignore::ucf_agents.LatentWarning")
@pytest.mark.parametrize("shape", [(9, 7, 1), (5, 130, 3), (37, 50, 1), (230, 170, 3)])
@pytest.mark.parametrize("is_still", [False, True])
def test_frames_of_any_size_are_tracked_and_drawn(shape, is_still):
    frames = np.random.default_rng(0).integers(1 if is_still else 255, size=(121, *shape))
    episode = {"observations": frames.astype(np.uint8), "actions": np.arange(120) % 2}
    data = Transitions.from_episodes([episode], gym.spaces.Discrete(2), channels="last")
    representation = pretrain(data, steps=2)
    assert representation.encode(data.frames[:2]).controllable.isfinite().all()
    assert len(analysis.plot_attention(representation, data.frames[:2]).axes) == 2


def test_a_resumed_pretraining_finds_the_same_track():
    data = collect(Paddles(), 400)
    method, config = config_for(
        data, "auto", "fast", {"updates": 6, "dynamics_updates": 4, "restarts": 0}
    )

    def finished(stops):
        state = None
        for stop in (*stops, 10):
            trainer = Pretrainer(untrained(data, method, config, 0, "cpu"), data, 0)
            if state:
                trainer.restore(state)
            while trainer.done < stop:
                trainer.step()
            state = trainer.state()
        return state["weights"], trainer.diagnosis

    (weights, verdict), (resumed, resumed_verdict) = finished([]), finished([3, 8])
    assert all(torch.equal(weights[name], resumed[name]) for name in weights)
    assert verdict == resumed_verdict


def test_one_step_of_the_path_is_bayes_rule():
    evidence = np.array([[[3, 1, 1]]], np.float32)
    path, information = likely_path(evidence, np.ones((1, 1, 3), bool), np.array([True]))
    assert path.ravel() == pytest.approx([0.6, 0.2, 0.2])
    assert information == pytest.approx(np.log(5 / 3))


def test_weak_evidence_adds_up_along_a_path_and_not_across_episodes():
    evidence, changed = np.ones((60, 1, 12), np.float32), np.zeros((60, 1, 12), bool)
    changed[:, 0, [1, 10]], evidence[:, 0, 1], evidence[30, 0, 10] = True, 1.2, 5
    in_one_episode, _ = likely_path(evidence, changed, np.arange(60) == 0)
    each_alone, _ = likely_path(evidence, changed, np.ones(60, bool))
    assert in_one_episode[30, 0, 1] > 0.9
    assert each_alone[30, 0, 1] == pytest.approx(1.2 / (1.2 + 5 + 10 * 0.02))
