"""Other people's gridworlds behind Gymnasium's interface. `make gridworlds` installs them."""

import collections
import itertools

import gymnasium as gym
import numpy as np

GRIDDLY_STEP_LIMIT = 500
GRIDDLY_CELL = 24


class Griddly(gym.Env):
    """One level, with its sprites, one list of actions, and a last reward of ±1 for its result.

    Griddly tells a win only in `info`, which no learner sees.
    """

    def __init__(self, file, level):
        from griddly import GymWrapper, gd

        sprites = gd.ObserverType.SPRITE_2D
        self.game = GymWrapper(
            f"Single-Player/GVGAI/{file}.yaml",
            level=level,
            player_observer_type=sprites,
            global_observer_type=gd.ObserverType.NONE,
        )
        self.game._get_observation = lambda seen, _: np.asarray(seen)  # noqa: SLF001 (for NumPy 2)
        self.game.reset()
        self.player = self.game._players[0]  # noqa: SLF001 (to step without drawing)
        self.tiles, self.shown = {}, None
        self.observation_space = gym.spaces.Box(0, 255, self.frame(anew=True).shape, np.uint8)
        space = self.game.action_space
        sizes = space.nvec if hasattr(space, "nvec") else [space.n]
        self.actions = list(itertools.product(*map(range, sizes)))
        self.action_space = gym.spaces.Discrete(len(self.actions))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.game.game.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        self.game.game.reset()
        return self.frame(anew=True), {}

    def step(self, action):
        self.steps += 1
        chosen = np.array([self.actions[action]], np.int32)
        reward, is_over, info = self.player.step_multi(chosen, True)
        if is_over:
            reward = 1 if info["PlayerResults"]["1"] == "Win" else -1
        return self.frame(anew=is_over), reward, is_over, self.steps >= GRIDDLY_STEP_LIMIT, {}

    def frame(self, anew):
        """Without a GPU, drawing takes most of the time. So each cell's pictures are kept."""
        shown = collections.defaultdict(frozenset)
        for each in self.game.get_state()["Objects"]:
            shown[*each["Location"]] |= {(each["Name"], each["Orientation"], each["RenderTileId"])}
        changed = [] if anew else [c for c in {*shown, *self.shown} if shown[c] != self.shown[c]]
        if anew or any((cell, shown[cell]) not in self.tiles for cell in changed):
            self.picture = np.array(self.player.observe()).T.copy()
        for cell in changed:
            columns, rows = (slice(n * GRIDDLY_CELL, (n + 1) * GRIDDLY_CELL) for n in cell)
            tile = self.picture[rows, columns]
            tile[:] = self.tiles.setdefault((cell, shown[cell]), tile.copy())
        self.shown = shown
        return self.picture.copy()


class MiniHack(gym.Wrapper):
    """Its `pixel_crop`. MiniHack reports its time limit as a termination, which this corrects."""

    def __init__(self, task):
        super().__init__(gym.make(f"minihack:MiniHack-{task}-v0", observation_keys=("pixel_crop",)))
        self.observation_space = self.env.observation_space["pixel_crop"]

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.unwrapped.seed(seed, seed, reseed=False)
        return self.env.reset()[0]["pixel_crop"].copy(), {}

    def step(self, action):
        shown, reward, is_over, _, info = self.env.step(action)
        is_late = info["end_status"] == self.unwrapped.StepStatus.ABORTED
        return shown["pixel_crop"].copy(), reward, is_over and not is_late, is_late, {}


class Craftax(gym.Env):
    """Craftax-Classic from pixels. `info` has the achievements, for measuring."""

    observation_space = gym.spaces.Box(0, 1, (63, 63, 3), np.float32)
    action_space = gym.spaces.Discrete(17)

    def __init__(self):
        from craftax.craftax_env import make_craftax_env_from_name

        self.game = make_craftax_env_from_name("Craftax-Classic-Pixels-v1", auto_reset=False)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        frame, self.state = self.game.reset(self.key(), self.game.default_params)
        return np.array(frame), {}

    def step(self, action):
        settings = self.game.default_params
        frame, self.state, reward, is_over, info = self.game.step(
            self.key(), self.state, int(action), settings
        )
        is_late = bool(is_over) and int(self.state.timestep) >= settings.max_timesteps
        reached = {key.split("/")[1]: float(info[key]) for key in info if is_over and "/" in key}
        return (
            np.array(frame),
            float(reward),
            bool(is_over) and not is_late,
            is_late,
            {"achievements": reached},
        )

    def key(self):
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)
