"""The names of an env's actions, and the keys that choose them."""

import enum
from typing import Any

import gymnasium as gym

# SDL's codes for a letter and an arrow, written out so that pygame need not load.
_KEYS = {
    "up": (ord("w"), 0x40000052),
    "down": (ord("s"), 0x40000051),
    "left": (ord("a"), 0x40000050),
    "right": (ord("d"), 0x4000004F),
}


def action_names(env: Any) -> list[str]:
    """Return the names that an env or a vector env gives its actions, if they still hold."""
    while env is not env.unwrapped:
        if isinstance(env, gym.ActionWrapper | gym.vector.VectorActionWrapper):
            return []
        env = env.env
    if isinstance(env, gym.vector.SyncVectorEnv):
        return action_names(env.envs[0])
    if hasattr(env, "get_action_meanings"):
        return [str(name).lower() for name in env.get_action_meanings()]
    actions = getattr(getattr(env, "world", None), "actions", None) or getattr(env, "actions", ())
    if not isinstance(actions, enum.EnumType | list | tuple):
        return []
    names = [each.name if isinstance(each, enum.Enum) else each for each in list[Any](actions)]
    return [name.lower() for name in names] if all(isinstance(n, str) for n in names) else []


def named_actions(env: gym.Env[Any, Any]) -> dict[int, str]:
    """Return each action with the name that the env gives it, or else with its number."""
    space: Any = env.action_space
    if isinstance(space, gym.spaces.Box):  # no key takes these, and figures show their bounds
        values = range(space.shape[0])
        return dict(enumerate(f"{end} a{value}" for value in values for end in ("low", "high")))
    actions = range(int(space.start), int(space.start + space.n))
    names = action_names(env)
    if len(names) != len(actions):
        names = [str(action) for action in actions]
    return dict(zip(actions, names, strict=True))


def actions_by_key(env: gym.Env[Any, Any]) -> dict[int, int]:
    """A direction gets its arrow and its letter. Other actions get the digit of their place."""
    keys: dict[int, int] = {}
    if isinstance(env.action_space, gym.spaces.Box):
        return keys
    for place, (action, name) in enumerate(named_actions(env).items()):
        digit = [ord(str(place))] if place < 10 else []
        keys |= dict.fromkeys(_KEYS.get(name, digit), action)
    return keys
