"""How to make an env: the one description that runs, datasets and models all store."""

import contextlib
import dataclasses
import functools
import importlib
import importlib.util
import inspect
import json
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from ucf_agents.core.profiles import profile_of
from ucf_agents.core.settings import OF_BATCHING, Changes
from ucf_agents.core.spaces import AnyEnv, Channels, single_spaces
from ucf_agents.data.atari import is_atari
from ucf_agents.data.env_checks import with_old_gym_explained
from ucf_agents.data.wrappers import layers_of, read_wrapper, written_wrappers
from ucf_agents.storage.trust import NotRegisteredError, without_module
from ucf_envs import World
from ucf_envs.checks import unknown

# These libraries register their ids only once they are imported. Each has an extra of ours.
_FAMILIES = {
    "ale_py": ("atari", ("ALE/", "NoFrameskip-")),
    "minigrid": ("minigrid", ("MiniGrid-", "BabyAI-")),
    "minatar": ("minatar", ("MinAtar/",)),
}
_REGISTERED_BY = {"minatar": "minatar.gym:register_envs"}  # where importing is not enough
_FOR_ATARI_FRAMES = {"frameskip": 1, "obs_type": "grayscale"}
_WORLD_ENTRY_POINT = "ucf_envs.vector_env:WorldVectorEnv"


@dataclasses.dataclass(frozen=True)
class EnvRecipe:
    """It makes one env, or a batch of that same env."""

    id: str
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    wrappers: tuple[str, ...] = ()
    channels: Channels = None
    own_vector_env: bool = False
    """Batch with the vector env of the id's library. ALE's has other frames than its single env."""

    def make(self) -> gym.Env[Any, Any]:
        with self._explained():
            env = gym.make(known_id(self.id), **self.options)
            for text in self.wrappers:
                env = read_wrapper(text)(env)
            return env

    def make_batch(self, count: int) -> AnyEnv:
        batching: dict[str, Any] = {}
        if self.wrappers or not (self.is_world or self.has_no_single):
            wrappers = [read_wrapper(text) for text in self.wrappers]
            batching = {"vectorization_mode": "sync", "wrappers": wrappers}
        with self._explained():
            return gym.make_vec(known_id(self.id), count, **batching | self.options)

    @property
    def has_no_single(self) -> bool:
        """Whether the batch is another library's own, which no single env need be like."""
        is_foreign = self._spec.vector_entry_point is not None and not self.is_world
        is_wanted = self.own_vector_env or self._spec.entry_point is None
        return is_foreign and is_wanted and not self.wrappers

    def fitting(self, require_fit: Callable[[AnyEnv], object]) -> Self:
        """This recipe, or the library's own vector env if only that can be made and fits."""
        if self._spec.vector_entry_point is None or self.is_world or self.wrappers:
            return self
        for recipe in (self, dataclasses.replace(self, own_vector_env=not self.own_vector_env)):
            with contextlib.suppress(ValueError), contextlib.closing(recipe.make_batch(1)) as envs:
                require_fit(envs)
                return recipe
        return self

    def with_history(self, frames: int) -> Self:
        """With the last few frames in each observation. Plain Atari first gets `AtariFrames`."""
        if self.has_no_single or any("framestack" in each.lower() for each in self.wrappers):
            return self
        plain_atari = self.is_atari and not self.wrappers
        recipe = self._in_atari_frames() if plain_atari else self
        stack = f"FrameStackObservation({frames})"
        return dataclasses.replace(recipe, wrappers=(*recipe.wrappers, stack))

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
        return dataclasses.replace(self, options={**profile.held_out_options, **kept, **in_points})

    @property
    def _spec(self) -> EnvSpec:
        return gym.registry[without_module(known_id(self.id))]

    @property
    def is_world(self) -> bool:
        return self._spec.vector_entry_point == _WORLD_ENTRY_POINT

    @property
    def is_atari(self) -> bool:
        return is_atari(self._spec)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with with_old_gym_explained():
                yield
        except (TypeError, AssertionError, AttributeError, RuntimeError) as error:
            raise ValueError(
                f"Cannot make or wrap {self.id} with {self.options}: {str(error).rstrip('.')}. "
                "Check those options against the env's own documentation."
            ) from None


class KnowsEnv:
    """What a model knows of the env that its data came from."""

    env_id: str | None
    """The id of the env that its data came from, or None if wrappers changed the images."""
    recipe: EnvRecipe | None

    @property
    def env_options(self) -> dict[str, Any]:
        """The options that this env was made with."""
        return self.recipe.options if self.recipe and self.env_id else {}

    @env_options.setter
    def env_options(self, options: dict[str, Any]) -> None:
        self.recipe = EnvRecipe(self.env_id, options) if self.env_id else self.recipe

    def env_text(self) -> str:
        return f", for {self.recipe.id}" if self.recipe else ""


def env_tree(env_id: str | None, recipe: EnvRecipe | None) -> dict[str, Any]:
    return {"env_id": env_id, "recipe": recipe and dataclasses.asdict(recipe)}


def stored_recipe(tree: Mapping[str, Any]) -> EnvRecipe | None:
    if not (stored := tree.get("recipe")):
        return None
    typed = {"options": dict(stored["options"]), "wrappers": tuple(stored["wrappers"])}
    return EnvRecipe(**stored | typed)


def known_id(env_id: str) -> str:
    """The id as a run stores it. A mistyped one gets the nearest match."""
    name = without_module(env_id)
    for module, (extra, marks) in _FAMILIES.items():
        if name in gym.registry:
            break
        if importlib.util.find_spec(module):
            _register(module)
        elif any(mark in name for mark in marks):
            raise ValueError(f"{name} needs {module}. Install ucf-gym with its {extra} extra.")
    if name not in gym.registry:
        raise NotRegisteredError(unknown("env", name, gym.registry))
    return env_id.removeprefix("ucf_envs:")


@functools.cache
def _register(module: str) -> None:
    importlib.import_module(module)
    if module in _REGISTERED_BY:
        pkgutil.resolve_name(_REGISTERED_BY[module])()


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


def world_of(env: AnyEnv) -> World | None:
    """The world that draws this env's observations, if there is one."""
    world = getattr(env.unwrapped, "world", None)
    return world if isinstance(world, World) and _shows_own_frames(env) else None


def origin(env: AnyEnv, seen: np.ndarray) -> tuple[str | None, EnvRecipe | None]:
    """The id whose own frames an env shows, and the recipe that makes it again, if there are any.

    `seen` is the present observation of the first env. It gives away any wrapper of a world.
    """
    core: Any = env.unwrapped
    is_plain = _shows_own_frames(env)
    if is_plain and isinstance(core, gym.vector.SyncVectorEnv):
        return origin(core.envs[0], seen)
    if is_plain and isinstance(core, gym.vector.AsyncVectorEnv):
        with contextlib.closing(core.env_fns[0]()) as like_the_first:
            return origin(like_the_first, like_the_first.reset(seed=0)[0])
    is_batch = isinstance(core, gym.vector.VectorEnv)
    if not isinstance(core.spec, EnvSpec) or (is_batch and not is_plain):
        return None, None

    is_world = isinstance(getattr(core, "world", None), World)
    if is_world and is_plain:
        is_plain = np.array_equal(seen, core.draw(np.atleast_1d(core.get_state())[0]))
    wrappers = () if is_plain else written_wrappers(env)
    if not (is_plain or wrappers):
        return None, None
    options = storable(core.options if is_world else core.spec.kwargs) | _own_step_limit(env)
    recipe = EnvRecipe(core.spec.id, options, wrappers, own_vector_env=is_batch and not is_world)
    return recipe.id if is_plain else None, recipe


def storable(options: Changes) -> dict[str, Any]:
    def plain(each: Any) -> Any:
        return each.tolist() if isinstance(each, np.ndarray | np.generic) else None

    as_json = json.loads(json.dumps(dict(options), default=plain, skipkeys=True))
    return {k: v for k, v in as_json.items() if v is not None and k not in OF_BATCHING}


def _own_step_limit(env: Any) -> dict[str, int]:
    """The option max_episode_steps, if the env was made with another than its id has."""
    spec = env.spec
    if spec is None or spec.id not in gym.registry:
        return {}
    limit = spec.kwargs.get("max_episode_steps", spec.max_episode_steps)
    is_usual = limit == gym.registry[spec.id].max_episode_steps
    return {} if is_usual else {"max_episode_steps": int(limit or -1)}


def _shows_own_frames(env: AnyEnv) -> bool:
    of_images = (gym.ObservationWrapper, gym.vector.VectorObservationWrapper)
    if any(isinstance(layer, of_images) for layer in layers_of(env)):
        return False
    return single_spaces(env)[0] == single_spaces(env.unwrapped)[0]
