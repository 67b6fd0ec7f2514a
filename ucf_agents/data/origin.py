"""Reading the config off an env that a user made, and confirming it by replaying some steps."""

import contextlib
import dataclasses
import json
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from ucf_agents.core.settings import OF_BATCHING, Changes
from ucf_agents.core.spaces import AnyEnv, is_single, single_spaces
from ucf_agents.data.env_config import EnvConfig, findable_id
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.wrappers import Call, call_of, only_watches, read_wrapper, shaping_layers
from ucf_agents.storage.files import writing_nothing
from ucf_envs import World

Episode = Mapping[str, np.ndarray]

_REPLAYED_STEPS = 20
_KEEPING_FRAMES = (
    gym.ActionWrapper,
    gym.RewardWrapper,
    gym.wrappers.TimeLimit,
    gym.vector.VectorActionWrapper,
    gym.vector.VectorRewardWrapper,
)


def world_of(env: AnyEnv) -> World | None:
    """The world that draws this env's observations, if no wrapper could have changed them."""
    world = getattr(env.unwrapped, "world", None)
    keeps_frames = all(isinstance(layer, _KEEPING_FRAMES) for layer in shaping_layers(env))
    return world if isinstance(world, World) and keeps_frames else None


def origin(env: AnyEnv, seen: np.ndarray, seed: int, episode: Episode) -> EnvConfig | None:
    """`seen` is the first env's present observation, and `episode` is its first, from `seed`."""
    with contextlib.ExitStack() as made:
        core: Any = env.unwrapped
        first: Any = env
        if isinstance(core, gym.vector.SyncVectorEnv):
            first = core.envs[0]
        elif isinstance(core, gym.vector.AsyncVectorEnv):
            try:
                with writing_nothing("The env"):
                    first = made.enter_context(contextlib.closing(core.env_fns[0]()))
            except PermissionError:
                return None
            seen = first.reset(seed=0)[0]
        if not isinstance(first.unwrapped.spec, EnvSpec):
            return None
        env_config = EnvConfig.that_made(env) or _described(first, seed, episode)
        if not is_single(env) and (layers := shaping_layers(env)):
            obstacle = f"{type(layers[0]).__name__} wraps the whole batch"
            env_config = dataclasses.replace(env_config, obstacle=obstacle)
        own_frames = _shows_own_frames(first, seen) and _shows_own_frames(env, seen)
        return dataclasses.replace(env_config, own_frames=own_frames)


def spec_of(env_config: EnvConfig) -> EnvSpec:
    """A spec from which `gym.make` gives the env config's env. A wrapped env's own may not."""
    with contextlib.closing(dataclasses.replace(env_config, wrappers=()).make()) as bare:
        spec: Any = bare.spec
    calls = (
        each
        for each in map(read_wrapper, env_config.wrappers)
        if not only_watches(each.kind.__name__)
    )
    above = (WrapperSpec(each.kind.__name__, each.path, each.arguments) for each in calls)
    return dataclasses.replace(spec, additional_wrappers=(*spec.additional_wrappers, *above))


def storable(options: Changes) -> dict[str, Any]:
    """Those that JSON can hold, without those of batching and of windows."""
    kept = {}
    for name, value in options.items():
        with contextlib.suppress(TypeError, ValueError):
            kept[name] = json.loads(json.dumps(value, default=_plain))
    if kept.get("render_mode") == "human":
        del kept["render_mode"]
    return {name: v for name, v in kept.items() if v is not None and name not in OF_BATCHING}


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError
    return value.tolist()


def _described(env: Any, seed: int, episode: Episode) -> EnvConfig:
    core = env.unwrapped
    spec = core.spec
    world = getattr(core, "world", None)
    is_world = isinstance(world, World)
    given = core.options if is_world else _beyond_the_registered(spec)
    usual = getattr(gym.registry.get(spec.id), "kwargs", {})
    # A None that the user gave may differ from the env's own default.
    unset = {name for name, v in given.items() if v is None and usual.get(name, 0) is not None}
    unset -= {*OF_BATCHING, "render_mode", "max_episode_steps", "wrappers"}
    env_config = EnvConfig(
        findable_id(spec, type(world if is_world else core)),
        storable(given) | {name: None for name in unset if not is_world},
        own_vector_env=not (is_single(env) or is_world),
    )
    try:
        for name in set(given) - {*env_config.options, *OF_BATCHING, "render_mode"}:
            if given[name] is not None:
                raise ValueError(f"its option {name} is no plain value")
        if not is_single(env):
            return _with_limit(
                env_config, spec.kwargs.get("max_episode_steps", _usual_limit(env_config))
            )
        layers = shaping_layers(env)
        if all(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers):
            return _with_layers(env_config, core, layers)
        with writing_nothing("it"), warnings.catch_warnings(action="ignore"):
            env_config = _with_layers(env_config, core, _beyond_those_of_the_id(env_config, layers))
            return _confirmed(env_config, env, seed, episode)
    except Exception as error:  # whatever a user's env raises, the data is still good
        obstacle = str(error).partition(". ")[0].rstrip(".") or repr(error)
        return dataclasses.replace(env_config, obstacle=obstacle)


def _beyond_the_registered(spec: EnvSpec) -> dict[str, Any]:
    """What an id brings with it need not be storable."""
    usual = gym.registry[spec.id].kwargs if spec.id in gym.registry else {}
    plain = storable(spec.kwargs)
    return {name: v for name, v in spec.kwargs.items() if name in plain or name not in usual}


def _usual_limit(env_config: EnvConfig) -> int | None:
    return getattr(gym.registry.get(env_config.name), "max_episode_steps", None)


def _with_limit(env_config: EnvConfig, limit: int | None) -> EnvConfig:
    if limit == _usual_limit(env_config):
        return env_config
    options = env_config.options | {"max_episode_steps": int(limit or -1)}
    return dataclasses.replace(env_config, options=options)


def _beyond_those_of_the_id(env_config: EnvConfig, layers: list[Any]) -> list[Any]:
    """An id may bring wrappers of its own."""
    unlimited = dataclasses.replace(
        env_config, options=env_config.options | {"max_episode_steps": -1}
    )
    with contextlib.closing(unlimited.make()) as bare:
        of_id = [type(layer) for layer in shaping_layers(bare)]
    others = []
    for layer in layers:
        if of_id[:1] == [type(layer)]:
            of_id.pop(0)
        else:
            others.append(layer)
    return others


def _with_layers(env_config: EnvConfig, core: Any, layers: list[Any]) -> EnvConfig:
    """The limit beneath all other wrappers is an option of gym.make. A world may keep its own."""
    keeps_own = getattr(core, "keeps_own_limit", None)
    limit = -1 if keeps_own is False else None
    if layers and isinstance(layers[0], gym.wrappers.TimeLimit) and not keeps_own:
        limit = layers[0].spec.max_episode_steps  # type: ignore[union-attr]
        layers = layers[1:]
    return dataclasses.replace(
        _with_limit(env_config, limit), wrappers=tuple(map(_written, layers))
    )


def _written(layer: Any) -> str:
    call: Call = call_of(layer)
    name = call.kind.__name__
    if call.kind.__module__ == "__main__" or "<locals>" in call.kind.__qualname__:
        raise ValueError(f"{name} lies in no module that could be imported")
    try:
        read_wrapper(str(call))
    except ValueError:
        raise ValueError(f"{name} was given a function, or another object") from None
    return str(call)


def _confirmed(env_config: EnvConfig, env: Any, seed: int, episode: Episode) -> EnvConfig:
    actions = episode["actions"][:_REPLAYED_STEPS]
    played = _fingerprint(episode["observations"], episode["rewards"], len(actions))
    with contextlib.closing(env_config.make()) as again:
        forms = [(single_spaces(each), [*map(type, shaping_layers(each))]) for each in (env, again)]
        is_same = forms[0] == forms[1] and _replayed(again, seed, actions) == played
    if is_same or (forms[0] == forms[1] and not _repeats(env_config, seed, actions)):
        return env_config
    raise ValueError("with the wrappers that it seems to have, the same actions play otherwise")


def _repeats(env_config: EnvConfig, seed: int, actions: np.ndarray) -> bool:
    """A replay says nothing of an env that its seed does not determine."""
    plays = set()
    for _ in range(3):
        with contextlib.closing(env_config.make()) as env:
            plays.add(_replayed(env, seed, actions))
    return len(plays) == 1


def _replayed(env: Any, seed: int, actions: np.ndarray) -> bytes:
    rollout = Rollout(env, seed)
    frames = [rollout.observations[0]]
    steps = [rollout.step(action[None]) for action in actions]
    frames += [step.next_observations[0] for step in steps]
    return _fingerprint(np.array(frames), np.array([step.rewards[0] for step in steps]), len(steps))


def _fingerprint(frames: np.ndarray, rewards: np.ndarray, steps: int) -> bytes:
    return frames[: steps + 1].tobytes() + rewards[:steps].astype(np.float32).tobytes()


def _shows_own_frames(env: AnyEnv, seen: np.ndarray) -> bool:
    core: Any = env.unwrapped
    of_images = (gym.ObservationWrapper, gym.vector.VectorObservationWrapper)
    is_wrapped = any(isinstance(layer, of_images) for layer in shaping_layers(env))
    if is_wrapped or single_spaces(env)[0] != single_spaces(core)[0]:
        return False
    if isinstance(getattr(core, "world", None), World):
        return np.array_equal(seen, core.draw(np.atleast_1d(core.get_state())[0]))
    return True
