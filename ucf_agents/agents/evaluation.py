"""Success and return of any policy, on episodes that training never saw."""

import contextlib
import math
import warnings
import zlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from ucf_agents.agents.baselines import baseline
from ucf_agents.core.compute import generator
from ucf_agents.core.policy import Actor, EpsilonGreedy
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.progress import progress_bar
from ucf_agents.core.spaces import AnyEnv, Spaces, single_spaces
from ucf_agents.data.atari import is_atari
from ucf_agents.data.env_checks import first_spec
from ucf_agents.data.env_config import EnvConfig, clips_rewards, known_id
from ucf_agents.data.rollout import Rollout, Step, autoreset_mode
from ucf_agents.data.transitions import Transitions
from ucf_envs.checks import integer

MAX_EPISODE_STEPS = 108_000
"""Where an env states no longer limit. It is Atari's half an hour of frames."""

_MOST_BATCH_BYTES = 36 * 2**20
_STALLED_AFTER = 1000
_IDLE_AFTER = 10_000
_WHILE_IT_LASTS = {"delay": 3, "leave": False, "miniters": 0}

Player = Callable[[Rollout, np.ndarray], np.ndarray]
"""From a rollout, and which of its envs still count, to the actions of those."""


class Score(NamedTuple):
    """How well a policy played."""

    success: float
    """The fraction of episodes that succeeded, or NaN where that means nothing."""
    mean_return: float
    """The mean sum of an episode's rewards."""


class Episode(NamedTuple):
    """How one episode went, as the `success` function of `evaluate` gets it."""

    total_reward: float
    """The sum of its rewards."""
    last_reward: float
    """The reward of its last step."""
    steps: int
    """Its length."""
    terminated: bool
    """Whether it ended of itself, and was not cut off."""
    scored_on_the_way: bool
    """Whether any step before the last had a positive reward."""


def evaluate(
    policy: Any | Literal["random", "optimal"],
    env: str | AnyEnv,
    episodes: int = 1000,
    seed: int = 0,
    *,
    success: Callable[[Episode], bool] | None = None,
    epsilon: float = 0.0,
    progress: bool = False,
    **options: Any,
) -> Score:
    """Score a policy. The same seed gives every policy the same episodes.

    An Atari game is cut off once it has shown no new frame and given no reward for 1,000 steps, as
    when a policy never serves the ball. Its score would be the same at the game's time limit. In
    another env that states no limit, an episode is cut off after 10,000 steps without a reward.

    Args:
        policy: An agent, a planner, a model of Stable-Baselines3, a function of batched
            observations, "random" or "optimal". One that takes `episode_start` gets it, and a
            batch whose row i is always env i.
        env: An env, or an id. Given by id, the mazes use levels that training never sees.
        episodes: The number of episodes.
        seed: The seed of the episodes.
        success: A function that tells whether an `Episode` succeeded. By default one does if it
            terminates with a positive reward. That means nothing in a game that gives points on
            the way, or in one that only charges for each step, so there `Score.success` is NaN.
        epsilon: The chance that a random action replaces the policy's own.
        progress: Show a progress bar, if scoring takes more than a few seconds.
        options: The keyword arguments for making the env from its id.
    """
    episodes = integer("episodes", episodes, 1, 2**31)
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be from 0 to 1, not {epsilon}.")
    if not isinstance(env, str) and options:
        raise ValueError(f"Options such as {next(iter(options))!r} need an id, not a made env.")
    require_fit = getattr(policy, "require_fit", lambda envs: None)
    with contextlib.ExitStack() as made:
        if isinstance(env, str):
            env_config = EnvConfig(known_id(env), options).fitting(require_fit)
            env_config = env_config.for_evaluation().with_options(options)
            env = made.enter_context(batch_for(env_config, episodes))
        elif clips_rewards(env.spec):
            warnings.warn(
                "This env clips its rewards. Make it with reward_clipping=False.", stacklevel=2
            )
        require_fit(env)
        spec = first_spec(env)
        player: Player
        if isinstance(policy, str):
            player = baseline(policy, env, seed)
        else:
            player = _PolicyPlayer(Actor(policy), env)
        if epsilon:
            player = _with_random_actions(player, epsilon, Spaces.of(env), seed)
        is_blind = isinstance(policy, str) and _can_skip_frames(env)
        if is_blind:  # drawing a large maze takes far longer than a step in it
            made.enter_context(env.without_frames())  # type: ignore[union-attr]
        seeds = generator(seed, "evaluate")
        bar = made.enter_context(
            progress_bar("scoring", episodes, progress, unit="episode", **_WHILE_IT_LASTS)
        )
        may_loop = is_atari(spec) and not epsilon and not isinstance(policy, str)
        limit = _stated_limit(env)
        may_idle = not (limit or is_atari(spec))
        played: list[Episode] = []
        while len(played) < episodes:
            rollout = Rollout(env, int(seeds.integers(2**31)), has_frames=not is_blind)
            stalls = _Stalls(rollout.count, may_loop, may_idle)
            played += _first_episodes(player, rollout, max(limit, MAX_EPISODE_STEPS), stalls, bar)
    return _score(played[:episodes], success, getattr(spec, "id", None))


def score_of(data: Transitions, success: Callable[[Episode], bool] | None) -> Score:
    """The score of a dataset's episodes, without any that collecting cut off."""
    played = []
    for each in data.episodes():
        rewards = each["rewards"]
        if (terminated := bool(each["terminated"][-1])) or each["truncated"][-1]:
            scored = bool((rewards[:-1] > 0).any())
            played.append(Episode(rewards.sum(), rewards[-1], len(rewards), terminated, scored))
    return (
        _score(played, success, data.env_config and data.env_config.id)
        if played
        else Score(np.nan, np.nan)
    )


def batch_for(env_config: EnvConfig, episodes: int) -> contextlib.closing[AnyEnv]:
    """As many envs as it is worth stepping together for so many episodes."""
    count = min(episodes, profile_of(env_config.id).envs_at_once)
    if env_config.is_world and count > 1:
        with contextlib.closing(env_config.make_batch(1)) as one:
            frame_bytes = math.prod(one.unwrapped.single_observation_space.shape or ())  # type: ignore[union-attr]
        count = min(count, _MOST_BATCH_BYTES // frame_bytes + 1)
    return contextlib.closing(env_config.make_batch(count))


def _can_skip_frames(env: AnyEnv) -> bool:
    is_bare = env is env.unwrapped and hasattr(env, "without_frames")
    return is_bare and autoreset_mode(env) is AutoresetMode.NEXT_STEP


def _stated_limit(env: AnyEnv) -> int:
    spec = first_spec(env)
    of_batch = spec.kwargs.get("max_episode_steps") if isinstance(spec, EnvSpec) else 0
    of_world = getattr(getattr(env.unwrapped, "world", None), "own_step_limit", 0)
    return max(each or 0 for each in (getattr(spec, "max_episode_steps", 0), of_batch, of_world))


def _score(played: list[Episode], success: Callable[[Episode], bool] | None, env_id: Any) -> Score:
    if profile_of(env_id).wins_by_ending:
        success = success or _ends_with_a_reward
    mean_return = float(np.mean([each.total_reward for each in played]))
    if success is None and not _pays_for_success(played):
        return Score(np.nan, mean_return)
    successes = [bool((success or _ends_with_a_reward)(each)) for each in played]
    return Score(float(np.mean(successes)), mean_return)


def _pays_for_success(played: list[Episode]) -> bool:
    """Whether a reward at the end may be taken for this env's sign of success."""
    if any(each.scored_on_the_way for each in played):
        return False
    return any(map(_ends_with_a_reward, played)) or not any(map(_ends_its_costs, played))


def _ends_its_costs(episode: Episode) -> bool:
    """Where steps cost and the end costs no more, ending may well be the aim."""
    earlier = episode.total_reward - episode.last_reward
    if not episode.terminated or episode.steps == 1 or earlier > -1e-6:
        return False
    return episode.last_reward >= earlier / (episode.steps - 1) - 1e-6


def _ends_with_a_reward(episode: Episode) -> bool:
    return episode.terminated and episode.last_reward > 0


class _PolicyPlayer:
    """Asks a policy about no more envs than it has to."""

    def __init__(self, actor: Actor, env: AnyEnv) -> None:
        self._actor = actor
        self._space = single_spaces(env)[1]
        self._shown = self._actions = np.empty(0)

    def __call__(self, rollout: Rollout, running: np.ndarray) -> np.ndarray:
        frames = rollout.observations
        asked = running.copy()
        if rollout.episode_starts.all():
            self._shown = frames.copy()
            self._actions = np.zeros((rollout.count, *self._space.shape), self._space.dtype)  # type: ignore[misc]
        elif self._actor.is_repeatable:  # a policy that is stuck may see one frame for hours
            asked &= (frames != self._shown).reshape(rollout.count, -1).any(axis=1)
        self._shown[asked] = frames[asked]
        if self._actor.remembers:
            # An env that has finished keeps its row and its last frame. That does not follow from
            # the last action, so it is marked as a start.
            starts = rollout.episode_starts | ~running
            self._actions[:] = self._actor(self._shown.copy(), starts, running)
        elif asked.any():
            self._actions[asked] = self._actor(frames[asked], None)
        return self._actions[running]


def _with_random_actions(player: Player, epsilon: float, spaces: Spaces, seed: int) -> Player:
    exploration = EpsilonGreedy(generator(seed, "random actions"), epsilon)
    return lambda *now: exploration.mixed_into(np.atleast_1d(player(*now)), spaces)


class _Stalls:
    """Notices episodes that would go on for ever, or to a distant limit, with no more reward."""

    def __init__(self, count: int, may_loop: bool, may_idle: bool) -> None:
        self._may_loop = may_loop
        self._may_idle = may_idle
        self._seen: list[set[int]] = [set() for _ in range(count)]
        self._without_news, self._without_reward = np.zeros((2, count), np.int64)

    def after(self, step: Step, running: np.ndarray) -> np.ndarray:
        if self._may_idle:
            self._without_reward = (self._without_reward + 1) * (running & (step.rewards == 0))
            if self._without_reward.max() >= _IDLE_AFTER:
                warnings.warn(
                    f"An episode was cut off after {_IDLE_AFTER:,} steps without a reward, since "
                    "the env states no limit. To choose one, give it a max_episode_steps.",
                    stacklevel=4,
                )
        for env in np.flatnonzero(running) if self._may_loop else ():
            if step.rewards[env]:
                self._seen[env].clear()
            checksum = zlib.crc32(step.next_observations[env].tobytes())
            is_known = checksum in self._seen[env]
            self._without_news[env] = self._without_news[env] + 1 if is_known else 0
            self._seen[env].add(checksum)
        return (self._without_news >= _STALLED_AFTER) | (self._without_reward >= _IDLE_AFTER)


def _first_episodes(
    player: Player, rollout: Rollout, limit: int, stalls: _Stalls, bar: Any
) -> list[Episode]:
    """One episode an env: counting later ones too would favour the short."""
    running = np.ones(rollout.count, bool)
    actions = np.empty(0)
    lengths = np.zeros(rollout.count, np.int64)
    totals = np.zeros(rollout.count)
    last_rewards = np.zeros(rollout.count)
    terminated = np.zeros(rollout.count, bool)
    scored = np.zeros(rollout.count, bool)
    done_before = bar.n
    for steps in range(1, limit + 1):
        if steps == 1:
            actions = np.array(player(rollout, running))
        else:
            actions[running] = player(rollout, running)
        step = rollout.step(actions)
        scored |= running & (last_rewards > 0)
        last_rewards[running] = step.rewards[running]
        terminated |= running & step.terminated
        totals += step.rewards * running
        lengths += running
        running &= ~(step.terminated | step.truncated)
        running &= ~stalls.after(step, running)
        bar.set_postfix_str(f"step {steps}", refresh=False)
        bar.update(min(done_before + int((~running).sum()), bar.total) - bar.n)
        if not running.any():
            columns = (
                each.tolist() for each in (totals, last_rewards, lengths, terminated, scored)
            )
            return [Episode(*row) for row in zip(*columns, strict=True)]
    raise ValueError(f"An episode ran past {limit:,} steps. Give the env a max_episode_steps.")
