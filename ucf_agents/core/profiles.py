"""What is known about a particular env. General code asks here, and never tests an id itself."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ucf_agents.core.settings import Changes

ByPreset = Mapping[str, Changes]


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The defaults describe an env that we know nothing of."""

    pretraining: Mapping[str, ByPreset] = field(default_factory=dict)
    """For each method, the changes to its presets."""
    agent: ByPreset = field(default_factory=dict)
    transitions: Mapping[str, int] = field(default_factory=dict)
    """For each preset, and for "grid", how many steps to collect."""
    collection_options: Changes = field(default_factory=dict)
    small_options: Changes = field(default_factory=dict)
    """The changes that give a small env, in which the grid model learns for a large one."""
    held_out_options: Changes = field(default_factory=dict)
    """The options that give episodes which training never sees."""
    training_options: tuple[str, ...] = ()
    """The options that a run leaves out when it evaluates."""
    replaced_options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an option that a user gives, the stored ones that would contradict it."""
    wins_by_ending: bool = False
    """Whether an episode that ends with a reward is a success, though others come on the way."""
    envs_at_once: int = 16
    """The most envs that an evaluation steps together."""
    hooks: Mapping[str, str] = field(default_factory=dict)
    """Functions as "module:name", loaded on first use: a "survey", and an "overview" figure."""

    def hook(self, name: str) -> Any:
        return pkgutil.resolve_name(self.hooks[name]) if name in self.hooks else None


_PROFILES: dict[str, Profile] = {}


def register_profile(env_id: str, profile: Profile) -> None:
    _PROFILES[env_id] = profile


def profile_of(env_id: str | None) -> Profile:
    return _PROFILES.get((env_id or "").rpartition(":")[2], Profile())
