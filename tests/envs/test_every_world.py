"""One suite over every registered id, plain and with options."""

import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from ucf_envs import ENV_IDS

CASES = [(env_id, {}) for env_id in ENV_IDS] + [
    ("UCF/RandomMaze-v0", {"size": 6, "distractors": 2, "random_start": True, "num_levels": 9}),
    ("UCF/QuadrupleMaze-v0", {"distractors": 1}),
    ("UCF/CyclicGridworld-v0", {"size": 4, "goal": (1, 2), "permutation_seed": 3}),
]
every_world = pytest.mark.parametrize(("env_id", "options"), CASES)


def play(env, steps=120):
    results = []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        results.append(env.step(action))
        if any(results[-1][2:4]):
            results.append(env.reset())
    return results


def same_infos(ours, theirs):
    """Equal wherever the masks say that there is a value."""
    assert ours.keys() == theirs.keys()
    for name in (name for name in ours if not name.startswith("_")):
        mask = ours[f"_{name}"]
        assert np.array_equal(mask, theirs[f"_{name}"])
        if name == "final_info":
            same_infos(ours[name], theirs[name])
        else:
            assert np.array_equal(np.stack(ours[name][mask]), np.stack(theirs[name][mask]))


@every_world
@pytest.mark.filterwarnings("error")
def test_the_checkers_have_no_complaint(env_id, options):
    check_env(gym.make(env_id, **options).unwrapped)
    check_env_for_sb3(gym.make(env_id, **options))


@every_world
def test_a_seed_decides_everything(env_id, options):
    env, plays = gym.make(env_id, **options), []
    for seed in (1, 1, 2):
        plays.append([env.reset(seed=seed), *play(env)])
    assert data_equivalence(plays[0], plays[1], exact=True)
    assert not data_equivalence(plays[0], plays[2])


@every_world
@pytest.mark.parametrize("render_mode", ["rgb_array", "human"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_after_rendering_goes_on_alike(env_id, options, render_mode, clone):
    env = gym.make(env_id, render_mode=render_mode, **options)
    env.metadata["render_fps"] = 1000
    env.reset(seed=0)
    play(env, 5)
    env.render()
    twin = clone(env)
    assert vars(twin.unwrapped)["_window"] is None
    env.unwrapped.render_mode = twin.unwrapped.render_mode = None
    assert data_equivalence(play(env), play(twin), exact=True)
    env.close()


@every_world
@pytest.mark.parametrize("batched", [False, True])
def test_arrays_handed_out_never_change(env_id, options, batched):
    env = gym.make_vec(env_id, 3, **options) if batched else gym.make(env_id, **options)
    handed = [env.reset(seed=0)]
    copies = copy.deepcopy(handed)
    for _ in range(110):
        handed.append(env.step(env.action_space.sample()))
        copies.append(copy.deepcopy(handed[-1]))
        if not batched and any(handed[-1][2:4]):
            env.reset()
    assert data_equivalence(handed, copies, exact=True)


@every_world
@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_batch_equals_single_envs_step_for_step(env_id, options, mode):
    native = gym.make_vec(env_id, 5, autoreset_mode=mode, **options)
    singles = gym.make_vec(env_id, 5, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert native.metadata["autoreset_mode"] is mode

    def compare(call):
        ours, theirs = call(native), call(singles)
        assert all(np.array_equal(a, b) for a, b in zip(ours[:-1], theirs[:-1], strict=True))
        same_infos(ours[-1], theirs[-1])
        return ours

    compare(lambda envs: envs.reset(seed=7))
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(220, 5)):
        _, _, terminated, truncated, _ = compare(lambda envs, a=actions: envs.step(a))
        ended = terminated | truncated
        if mode is AutoresetMode.DISABLED and ended.any():
            compare(lambda envs, mask=ended: envs.reset(options={"reset_mask": mask}))
    mask = np.array([True, False, True, False, False])
    compare(lambda envs: envs.reset(seed=[4, 4, None, 1, 2], options={"reset_mask": mask}))
    compare(lambda envs: envs.reset(seed=[3, None, 3, 9, 2]))


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_async_envs_agree_with_native_ones(env_id):
    workers, native = gym.make_vec(env_id, 2, "async"), gym.make_vec(env_id, 2)
    assert np.array_equal(workers.reset(seed=3)[0], native.reset(seed=3)[0])
    for _ in range(60):
        assert np.array_equal(workers.step(np.array([0, 1]))[0], native.step([0, 1])[0])
    workers.close()


@pytest.mark.parametrize("count", [130, 1300])
def test_starts_made_ahead_of_time_do_not_depend_on_the_batch(count):
    envs, env = gym.make_vec(ENV_IDS[0], count), gym.make(ENV_IDS[0])
    assert np.array_equal(envs.reset(seed=0)[0][-1], env.reset(seed=count - 1)[0])
    for _ in range(140 if count < 1000 else 2):
        assert np.array_equal(envs.reset()[0][-1], env.reset()[0])


@every_world
def test_states_can_be_listed_drawn_and_set(env_id, options):
    env = gym.make(env_id, **options)
    first, _ = env.reset(seed=0)
    core = env.unwrapped
    saved, states = core.get_state(), core.all_states()
    frames = core.draw(states)
    assert frames.shape == (len(states), *first.shape)
    assert np.array_equal(core.draw(saved), first)
    assert np.array_equal(core.set_state(states[-2])[0], frames[-2])
    assert np.array_equal(env.reset(options={"state": states[3]})[0], frames[3])
    futures = []
    for _ in range(2):
        core.set_state(saved)
        futures.append(core.step(1))
    assert data_equivalence(*futures, exact=True)

    envs = gym.make_vec(env_id, 4, **options)
    assert np.array_equal(envs.reset(options={"state": states[:4]})[0], frames[:4])
    assert np.array_equal(envs.set_state(envs.get_state()[::-1])[0], frames[3::-1])


@every_world
def test_the_picture_is_large_coloured_and_follows_the_state(env_id, options):
    env = gym.make(env_id, render_mode="rgb_array", **options)
    env.reset(seed=0)
    pictures = []
    for state in env.unwrapped.all_states()[[0, -1]]:
        env.unwrapped.set_state(state)
        pictures.append(env.render())
    assert pictures[0].shape == (384, 384, 3)
    assert (pictures[0][..., 0] != pictures[0][..., 2]).any()
    assert (pictures[0] != pictures[1]).any()


@pytest.mark.parametrize("env_id", ENV_IDS)
@pytest.mark.parametrize("action", [-1, 4, 1.0, 0.5, "up", None, True])
def test_bad_actions_are_refused(env_id, action):
    env, envs = gym.make(env_id).unwrapped, gym.make_vec(env_id, 2)
    env.reset()
    envs.reset()
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    with pytest.raises(ValueError, match="action"):
        envs.step([action, action])


@pytest.mark.parametrize(("limit", "truncates"), [(None, False), (-1, False), (60, True)])
def test_a_native_batch_applies_the_step_limit_itself(limit, truncates):
    envs = gym.make_vec("UCF/QuadrupleMaze-v0", 2, max_episode_steps=limit)
    envs.reset()
    flags = [envs.step([0, 0])[3].all() for _ in range(60)]
    assert flags == [False] * 59 + [truncates]


def test_disabled_autoreset_refuses_to_step_an_ended_env():
    envs = gym.make_vec(ENV_IDS[0], 1, max_episode_steps=1, autoreset_mode="Disabled")
    assert gym.make_vec(ENV_IDS[0], 1).metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    envs.reset()
    envs.step([0])
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        envs.step([0])


def test_the_prefix_registers_the_ids_without_torch_or_pygame():
    code = (
        "import gymnasium as gym, sys;"
        "env = gym.make('ucf_envs:UCF/Catcher-v0', render_mode='rgb_array');"
        "env.reset(); env.render();"
        "assert not {'torch', 'pygame', 'ucf_agents'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
