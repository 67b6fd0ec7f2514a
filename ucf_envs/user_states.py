"""Turning what a user calls a state into a checked array of states."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ucf_envs import checks
from ucf_envs.world import States, World

StateLike = np.void | np.ndarray | Mapping[str, Any]


def overwritten(world: World, states: States, given: StateLike) -> States:
    """A copy of `states` with the given states, or the given fields, written over it."""
    states = states.copy()
    fields = states.dtype.names or ()
    if not isinstance(given, Mapping):
        records = _records(world, given)
        given = {name: records[name] for name in fields}
    for name, value in given.items():
        if name not in fields:
            raise ValueError(checks.unknown("state field", name, fields))
        values = np.asarray(value)
        target = states[name]
        one_state = target.shape[1:]
        shapes = (target.shape[1:], target.shape)
        if values.dtype.kind not in "iub" or values.shape not in shapes:
            raise ValueError(
                f"{name} must be integers of shape {one_state}, for all envs or for each of "
                f"{len(states)}, not {values.dtype} of shape {values.shape}."
            )
        limits = np.iinfo(target.dtype)
        checks.within(name, values + 0, limits.min, limits.max)
        target[...] = values
    world.check(states)
    return states


def checked(world: World, given: Any) -> States:
    """Whole states of any shape, flattened."""
    states = _records(world, given).reshape(-1)
    world.check(states)
    return states


def _records(world: World, given: Any) -> np.ndarray:
    records = np.asarray(given)
    if not np.can_cast(records.dtype, world.state_dtype, "equiv"):
        raise ValueError(
            "This is not a state of this world. Take states from get_state() or all_states() of "
            "an env with the same id, size and number of distractors."
        )
    return records
