"""How to make an env: its id, options and wrappers, which runs, datasets and models store."""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import pkgutil
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from ucf_agents.core.profiles import profile_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, Channels, single_spaces
from ucf_agents.data.atari import is_atari
from ucf_agents.data.env_checks import with_old_gym_explained
from ucf_agents.data.wrappers import Call, read_wrapper
from ucf_agents.storage.trust import NotRegisteredError, without_module
from ucf_envs.checks import unknown

# These libraries register their ids only once they are imported. Each has an extra of ours.
_FAMILIES = {
    "ale_py": ("atari", ("ALE/", "NoFrameskip-")),
    "minigrid": ("minigrid", ("MiniGrid-", "BabyAI-")),
    "minatar": ("minatar", ("MinAtar/",)),
    "crafter": ("crafter", ("Crafter-v1",)),
    "dm_control": ("control", ("dm_control/",)),
}
_REGISTERED_BY = {
    "minatar": "minatar.gym:register_envs",
    "crafter": "ucf_agents.integrations.crafter",
    "dm_control": "ucf_agents.data.control:register_tasks",
}
_MADE_BY = "ucf_recipe"
_FOR_ATARI_FRAMES = {"frameskip": 1, "obs_type": "grayscale"}
_WORLD_ENTRY_POINT = "ucf_envs.vector_env:WorldVectorEnv"


@dataclasses.dataclass(frozen=True)
class EnvConfig:
    """An env's identity. It makes that very env or a batch of it, or says why it cannot."""

    id: str
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    wrappers: tuple[str, ...] = ()
    channels: Channels = None
    own_vector_env: bool = False
    """Batch with the vector env of the id's library. ALE's has other frames than its single env."""
    own_frames: bool = dataclasses.field(default=False, compare=False)
    """Whether the env was seen to show the frames of its id, whose presets then suit it."""
    obstacle: str = ""
    """Why the env cannot be made again, if it cannot."""

    def make(self) -> gym.Env[Any, Any]:
        with self._explained():
            env = gym.make(self._spec.id, **self.options)
            for text in self.wrappers:
                env = read_wrapper(text)(env)
        setattr(env, _MADE_BY, self)
        return env

    def make_batch(self, count: int) -> AnyEnv:
        batching: dict[str, Any] = {}
        with self._explained():
            if self.wrappers or not (self.is_world or self.has_no_single):
                wrappers = [read_wrapper(text) for text in self.wrappers]
                batching = {"vectorization_mode": "sync", "wrappers": wrappers}
            envs = gym.make_vec(self._spec.id, count, **batching | self.options)
        setattr(envs, _MADE_BY, self)
        return envs

    @classmethod
    def that_made(cls, env: AnyEnv) -> Self | None:
        return getattr(env, "__dict__", {}).get(_MADE_BY)

    def require_makeable(self) -> Self:
        if self.obstacle:
            raise ValueError(
                f"The model's env, {self.name}, cannot be made again: {self.obstacle}. Make the "
                "env yourself and pass it in Python, or name it with --env and --wrappers."
            )
        return self

    @property
    def name(self) -> str:
        """The id without the module that registers it."""
        return self.id.rpartition(":")[2]

    @property
    def has_no_single(self) -> bool:
        """Whether the batch is another library's own, which no single env need be like."""
        is_foreign = self._spec.vector_entry_point is not None and not self.is_world
        is_wanted = self.own_vector_env or self._spec.entry_point is None
        return is_foreign and is_wanted and not self.wrappers

    def fitting(self, require_fit: Callable[[AnyEnv], object]) -> Self:
        """This env config, or the library's own vector env if only that can be made and fits."""
        if self._spec.vector_entry_point is None or self.is_world or self.wrappers:
            return self
        for env_config in (self, dataclasses.replace(self, own_vector_env=not self.own_vector_env)):
            with (
                contextlib.suppress(ValueError),
                contextlib.closing(env_config.make_batch(1)) as envs,
            ):
                require_fit(envs)
                return env_config
        return self

    def with_frames(self) -> Self:
        """An env with Box actions that shows only its state gets `ControlFrames`."""
        if self.is_world or self.is_atari or self.has_no_single:
            return self
        with contextlib.closing(dataclasses.replace(self, wrappers=()).make()) as bare:
            states, actions = single_spaces(bare)
        renders = any(re.search("controlframes|addrender", each, re.I) for each in self.wrappers)
        if renders or len(states.shape or ()) > 1 or not isinstance(actions, gym.spaces.Box):
            return self
        mode = {} if self._spec.namespace == "dm_control" else {"render_mode": "rgb_array"}
        wrappers = ("ControlFrames", *self.wrappers)
        return dataclasses.replace(self, options=mode | self.options, wrappers=wrappers)

    def with_history(self, frames: int) -> Self:
        """With the last few frames in each observation. Plain Atari first gets `AtariFrames`."""
        if self.has_no_single or any("framestack" in each.lower() for each in self.wrappers):
            return self
        plain_atari = self.is_atari and not self.wrappers
        env_config = self._in_atari_frames() if plain_atari else self
        stack = f"FrameStackObservation({frames})"
        return dataclasses.replace(env_config, wrappers=(*env_config.wrappers, stack))

    def _in_atari_frames(self) -> Self:
        for name, value in _FOR_ATARI_FRAMES.items():
            if self.options.get(name, value) != value:
                raise ValueError(
                    f"Atari is played by the rules of Atari 100k, in AtariFrames, which needs "
                    f"{name}={value}. Leave out {name}, or name your own wrappers, such as "
                    "--wrappers 'FrameStackObservation(2)'."
                )
        options = self.options | _FOR_ATARI_FRAMES
        wrappers: tuple[str, ...] = ("AtariFrames",)
        if options.get("max_episode_steps", -1) != -1:  # beneath AtariFrames it would count frames
            wrappers += (f"TimeLimit({options.pop('max_episode_steps')!r})",)
        return dataclasses.replace(self, options=options, wrappers=wrappers)

    def with_options(self, changes: Changes) -> Self:
        replaced = profile_of(self.id).replaced_options
        differing = (name for name in changes if changes[name] != self.options.get(name))
        dropped = {each for name in differing for each in replaced.get(name, ())}
        kept = {name: value for name, value in self.options.items() if name not in dropped}
        return dataclasses.replace(self, options={**kept, **changes})

    def for_evaluation(self) -> Self:
        """On episodes that training never saw, and without the options that only help training."""
        profile = profile_of(self.id)
        kept = {k: v for k, v in self.options.items() if k not in profile.training_options}
        in_points = (
            {"reward_clipping": False} if self.has_no_single and _can_clip(self._spec) else {}
        )
        options = {**profile.held_out_options, **kept, **in_points}
        return dataclasses.replace(
            self, options=options, wrappers=tuple(map(_held_out, self.wrappers))
        )

    @property
    def _spec(self) -> EnvSpec:
        if self.name not in gym.registry:
            known_id(self.id)
        return gym.registry[self.name]

    @property
    def is_world(self) -> bool:
        return self._spec.vector_entry_point == _WORLD_ENTRY_POINT

    @property
    def is_continuous(self) -> bool:
        if self.is_atari or (self.is_world and not self.wrappers):
            return False
        with contextlib.suppress(ValueError), contextlib.closing(self.make_batch(1)) as envs:
            return isinstance(single_spaces(envs)[1], gym.spaces.Box)
        return False

    @property
    def is_atari(self) -> bool:
        return is_atari(self._spec)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        self.require_makeable()
        try:
            with with_old_gym_explained():
                yield
        except (TypeError, AssertionError, AttributeError, RuntimeError) as error:
            raise ValueError(
                f"Cannot make or wrap {self.id} with {self.options}: {str(error).rstrip('.')}. "
                "Check those options against the env's own documentation."
            ) from None


def _held_out(wrapper: str) -> str:
    kind, arguments = read_wrapper(wrapper)
    changes = getattr(kind, "held_out_arguments", None)
    return str(Call(kind, arguments | changes)) if changes else wrapper


class KnowsEnv:
    """What data, or a model, knows of the env that it came from."""

    env_config: EnvConfig | None

    @property
    def env_id(self) -> str | None:
        """The env's id, which chooses the presets. It is None if wrappers changed the images."""
        return self.env_config.name if self.env_config and self.env_config.own_frames else None

    @property
    def env_options(self) -> dict[str, Any]:
        """The options that the env was made with."""
        return self.env_config.options if self.env_config else {}

    def env_text(self) -> str:
        return f", for {self.env_config.name}" if self.env_config else ""

    def env_tree(self) -> dict[str, Any]:
        return {"recipe": self.env_config and dataclasses.asdict(self.env_config)}


def bare_env_config(env_id: str | None, options: Changes | None = None) -> EnvConfig | None:
    return EnvConfig(env_id, dict(options or {}), own_frames=True) if env_id else None


def stored_env_config(tree: Mapping[str, Any]) -> EnvConfig | None:
    if not (stored := tree.get("recipe")):
        return None
    typed = {"options": dict(stored["options"]), "wrappers": tuple(stored["wrappers"])}
    return EnvConfig(**stored | typed)


def known_id(env_id: str) -> str:
    """The id as a run stores it. A mistyped one gets the nearest match."""
    name = without_module(env_id)
    likely = [each for each in _FAMILIES if any(mark in name for mark in _FAMILIES[each][1])]
    for module in likely or _FAMILIES:
        if name in gym.registry:
            break
        if importlib.util.find_spec(module):
            # What an unlikely library says of a missing screen would only distract from a typo.
            with contextlib.nullcontext() if likely else warnings.catch_warnings(action="ignore"):
                _register(module)
        elif likely:
            extra, _ = _FAMILIES[module]
            raise ValueError(f"{name} needs {module}. Install ucf-gym with its {extra} extra.")
    if name not in gym.registry:
        raise NotRegisteredError(unknown("env", name, gym.registry))
    return env_id.removeprefix("ucf_envs:")


@functools.cache
def _register(module: str) -> None:
    found = pkgutil.resolve_name(_REGISTERED_BY.get(module, module))
    if callable(found):
        found()


def findable_id(spec: EnvSpec, made: type) -> str:
    """The id, after the module whose import is likely to register it in another process."""
    module = made.__module__
    is_known = module.partition(".")[0] in (
        "gymnasium",
        "ucf_envs",
        "ucf_agents",
        "shimmy",
        *_FAMILIES,
    )
    return spec.id if is_known or module == "__main__" else f"{module}:{spec.id}"


def clips_rewards(spec: Any) -> bool:
    """ALE's own vector env does, unless it is told not to."""
    if (
        not isinstance(spec, EnvSpec)
        or spec.kwargs.get("vectorization_mode") != "vector_entry_point"
    ):
        return False
    return _can_clip(spec) and bool(spec.kwargs.get("reward_clipping", True))


def _can_clip(spec: EnvSpec) -> bool:
    maker: Any = spec.vector_entry_point
    maker = load_env_creator(maker) if isinstance(maker, str) else maker
    return "reward_clipping" in inspect.signature(maker).parameters
