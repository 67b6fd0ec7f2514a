"""All that the learners know about our own worlds. Importing this registers it."""

from typing import Any

from ucf_agents.core.profiles import Profile, register_profile
from ucf_agents.suite.presets import (
    CATCHER,
    GRIDWORLD,
    LARGE_MAZE,
    MAZE,
    PRESETS_BY_PLACE,
    QUADRUPLE,
    SOKOBAN,
)
from ucf_envs import HELD_OUT_LEVEL


def _surveyed(overview: str = "") -> dict[str, Any]:
    hooks = {"survey": "ucf_agents.suite.surveys:survey"}
    if overview:
        hooks["overview"] = f"ucf_agents.suite.{overview}"
    return {"hooks": hooks, "envs_at_once": 1000}


_MAZE = _surveyed() | {
    "collection_options": {"random_start": True},  # shows the encoder every part of the maze
    "probe_options": {"random_start": True, "max_episode_steps": 2},  # a thousand mazes
    "held_out_options": {"start_level": HELD_OUT_LEVEL},
    "training_options": ("random_start", "start_level", "num_levels"),
    "replaced_options": {"layout": ("size", "num_walls"), "size": ("layout",)},
}
_FACTS: dict[str, dict[str, Any]] = {
    MAZE: _MAZE,
    LARGE_MAZE: _MAZE | {"small_options": {"size": 8, "num_walls": None}},
    QUADRUPLE: _surveyed("ucf_figures:quadruple_overview"),
    CATCHER: _surveyed("ucf_figures:catcher_overview"),
    GRIDWORLD: _surveyed("symmetry_figures:plot_circles"),
    SOKOBAN: {
        "held_out_options": {"start_level": HELD_OUT_LEVEL},
        "training_options": ("start_level", "num_levels"),
        "small_options": {"levels": None, "size": 7, "num_boxes": 2},
        "replaced_options": {"levels": ("size", "num_boxes"), "size": ("levels",)},
        "wins_by_ending": True,
        "envs_at_once": 100,
    },
    "dm_control": {"envs_at_once": 2},  # each has a renderer of its own, of about 80 MB
}

for _place in _FACTS | PRESETS_BY_PLACE:
    _profile = Profile(presets=PRESETS_BY_PLACE.get(_place, {}), **_FACTS.get(_place, {}))
    register_profile(_place, _profile)
