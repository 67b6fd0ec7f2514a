import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode

from ucf_agents import DDQN, LatentPlanner, Transitions, collect, pretrain
from ucf_agents.data.replay import Experience, Replay
from ucf_agents.pretraining.batches import Batch, Sampler

CATCHER = "UCF/Catcher-v0"


class Counter(gym.Env):
    """Pixels count the steps. Like some real envs, it writes into the array it handed out."""

    def __init__(self, shape=(9, 9), dtype=np.uint8, first_action=0):
        self.observation_space = gym.spaces.Box(0, 255, shape, dtype)
        self.action_space = gym.spaces.Discrete(3, start=first_action)
        self.frame = np.zeros(shape, dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.frame, self.length = 0 * self.frame, self.np_random.integers(1, 7)
        return self.frame, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.frame += 1
        ended = bool(self.frame.flat[0] == self.length)
        return self.frame, float(action), ended and self.length < 4, ended and self.length >= 4, {}


def counters(mode):
    return (
        gym.vector.SyncVectorEnv([Counter] * 3, autoreset_mode=mode, copy=False)
        if mode
        else Counter()
    )


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_collect_keeps_true_episodes_and_each_frame_once(mode):
    data = collect(counters(mode), 200, seed=0)
    assert len(data) == 200
    assert data.frames.shape == (200 + len(data.episode_lengths), 9, 9)
    assert data.frames.dtype == np.uint8
    assert np.array_equal(data.rewards, data.actions)
    assert data.terminated.any()
    assert data.truncated.any()
    unfinished = 0
    for episode in data.episodes():
        ended = episode["terminated"] | episode["truncated"]
        assert episode["observations"][:, 0, 0].tolist() == list(range(len(ended) + 1))
        assert not ended[:-1].any()
        unfinished += not ended[-1]
    assert unfinished <= 3


def test_the_autoreset_mode_does_not_change_what_a_native_batch_yields():
    sets = [
        collect(
            gym.make_vec(CATCHER, 4, autoreset_mode=mode), 112, policy=lambda obs: np.ones(4, int)
        )
        for mode in AutoresetMode
    ]
    assert all(np.array_equal(each.frames, sets[0].frames) for each in sets)
    assert sets[0].episode_lengths.tolist() == [14] * 8
    assert (sets[0].actions == 1).all()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episodes_of_one_step_all_fit(mode):
    data = collect(gym.make_vec(CATCHER, 5, autoreset_mode=mode, max_episode_steps=1), 103)
    assert data.episode_lengths.tolist() == [1] * 103
    assert (data.frames[::2, 3:6] == 170).any(axis=(1, 2, 3)).all()  # the ball in the top row


def test_batches_never_leave_an_episode():
    data = collect(Counter(), 300)
    batch = Batch(Sampler(data, data.spaces, np.random.default_rng(0), torch.device("cpu")), 2000)
    episode_of = np.arange(len(data.episode_lengths)).repeat(data.episode_lengths + 1)
    elsewhere, later = batch.elsewhere_in_episode(), batch.later(3)
    for others in (batch.after, elsewhere, later):
        assert np.array_equal(episode_of[others], episode_of[batch.now])
    assert (elsewhere != batch.now).all()
    assert set(later - batch.now) == {1, 2, 3}


def test_presets_follow_the_id_unless_a_wrapper_changes_the_images():
    for env in (gym.make(CATCHER), gym.make_vec(CATCHER, 2), gym.make_vec(CATCHER, 2, "sync")):
        assert collect(env, 5).env_id == CATCHER
    assert collect(gym.wrappers.ReshapeObservation(gym.make(CATCHER), (51, 51)), 5).env_id is None


@pytest.mark.filterwarnings("ignore::ucf_agents.CollapseWarning")
@pytest.mark.parametrize("method", ["ucf", "cci-vae"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((20, 33), np.uint8),
        ((40, 24, 3), np.uint8),
        ((3, 24, 40), np.float32),
        ((5, 7, 1), np.float64),
    ],
)
def test_any_image_env_works_from_collecting_to_planning(shape, dtype, method):
    env = Counter(shape, dtype, first_action=-1)
    representation = pretrain(collect(env, 60), method, steps=4)
    agent = DDQN(representation, env.action_space, config={"warmup_steps": 20, "batch_size": 8})
    assert "q" in agent.learn(env, 60)[-1]
    obs, _ = env.reset()
    size = 4 if method == "ucf" else 2  # a place and a pose
    assert representation.encode(obs).controllable.shape == (size,)
    assert representation.encode([obs] * 3).controllable.shape == (3, size)
    assert env.action_space.contains(LatentPlanner(agent).act(obs))
    if method == "cci-vae":
        assert representation.decode(representation.encode(obs)).shape == shape


def test_layout_and_scale_of_the_pixels_do_not_matter():
    frames = np.random.default_rng(0).integers(256, size=(9, 12, 20, 3), dtype=np.uint8)
    latents = []
    for each in (frames, frames.transpose(0, 3, 1, 2), frames / 127.5 - 1):
        episode = {"observations": each, "actions": np.zeros(8, int)}
        data = Transitions.from_episodes([episode], gym.spaces.Discrete(2))
        latents.append(torch.cat(pretrain(data, steps=0).encode(each), dim=1))
    assert torch.allclose(latents[0], latents[1], atol=1e-5)
    assert torch.allclose(latents[0], latents[2], atol=1e-5)


@pytest.mark.parametrize(
    ("env_id", "wrapper"),
    [
        ("CartPole-v1", "AddRenderObservation"),
        ("minigrid:MiniGrid-Empty-5x5-v0", "ImgObsWrapper"),
        ("Pendulum-v1", "AddRenderObservation"),
    ],
)
def test_other_spaces_are_told_which_wrapper_to_use(env_id, wrapper):
    with pytest.raises(ValueError, match=wrapper):
        collect(gym.make(env_id), 10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": [0, 1, 0]}, "needs 4 observations"),
        ({"actions": [0, 2]}, "from 0 to 1"),
        ({"reward": [0, 0]}, "has the keys"),
        ({"observations": np.full((3, 8, 8), np.nan)}, "NaN"),
    ],
)
def test_faulty_arrays_are_refused(changes, message):
    episode = {"observations": np.zeros((3, 8, 8)), "actions": [0, 1]} | changes
    with pytest.raises(ValueError, match=message):
        Transitions.from_episodes([episode], gym.spaces.Discrete(2))


def test_what_cannot_fit_in_memory_is_refused_up_front():
    with pytest.raises(ValueError, match="GB of memory"):
        collect(gym.make(CATCHER), 10**11)
    with pytest.raises(ValueError, match="Lower replay_size"):
        Replay(10**12, torch.zeros(1, 38))


def test_the_replay_keeps_the_newest_transitions():
    replay = Replay(4, torch.zeros(1, 1))
    for first, end in ((0, 3), (3, 9), (9, 10)):
        numbers = torch.arange(first, end)
        replay.add(Experience(numbers[:, None], numbers, numbers, numbers[:, None], numbers))
    sample = replay.at(replay.sample(100, np.random.default_rng(0)))
    assert set(sample.actions.tolist()) == {6, 7, 8, 9}
    assert torch.equal(sample.rewards, sample.states[:, 0])


def test_outcomes_add_up_linked_steps_and_stop_at_an_end():
    replay, states = Replay(8, torch.zeros(1, 1)), torch.tensor([[0.0], [1], [2], [3], [9]])
    rewards, terminated = torch.tensor([1.0, 2, 4, 8, 16]), torch.tensor([0.0, 0, 1, 0, 0])
    slots = replay.add(Experience(states, torch.zeros(5), rewards, states + 1, terminated))
    replay.link(slots[:-1], slots[1:])  # the third ends its episode, and the last starts elsewhere
    after, rewards, discounts = replay.outcomes(slots, steps=2, discount=0.5)
    assert after[:, 0].tolist() == [2, 3, 3, 4, 10]
    assert rewards.tolist() == [1 + 2 / 2, 2 + 4 / 2, 4, 8, 16]
    assert discounts.tolist() == [0.25, 0, 0, 0.5, 0.5]
