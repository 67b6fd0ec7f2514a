"""What is known about a particular env. General code asks here, and never tests an id itself."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ucf_agents.core.settings import Changes
from ucf_envs.checks import unknown

ByPreset = Mapping[str, Changes]

PRESETS = ("fast", "paper", "short")

# These have a profile as an env does, for presets that belong to no one env.
EVERY_ENV = "every env"
OTHER_ENVS = "other envs"
ATARI = "Atari"
CONTINUOUS = "continuous actions"


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The defaults describe an env that we know nothing of."""

    presets: Mapping[str, ByPreset] = field(default_factory=dict)
    """What each preset changes in the settings of a method, the "agent", a "run" or the "grid"."""
    collection_options: Changes = field(default_factory=dict)
    probe_options: Changes = field(default_factory=dict)
    """The options under which random play shows the most of the factors."""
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
    """That of the id, or else that of its namespace."""
    name = (env_id or "").rpartition(":")[2]
    return _PROFILES.get(name) or _PROFILES.get(name.partition("/")[0], Profile())


def presets_of(owner: str, *places: str | None) -> list[ByPreset]:
    return [profile_of(place).presets.get(owner, {}) for place in places]


def preset_changes(preset: str, *sources: ByPreset) -> dict[str, Any]:
    """What a preset changes in each source in turn. "short" is "paper" with further changes."""
    if preset not in PRESETS:
        raise ValueError(unknown("preset", preset, PRESETS))
    changes: dict[str, Any] = {}
    for name in ("paper", "short") if preset == "short" else (preset,):
        for source in sources:
            changes |= source.get(name, {})
    return changes
