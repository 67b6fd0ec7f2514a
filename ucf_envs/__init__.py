"""Four pixel worlds for Gymnasium. Importing this package registers their ids."""

from ucf_envs._registry import ENV_IDS, register_all
from ucf_envs.worlds._maze_generation import HELD_OUT_LEVEL

__all__ = ["ENV_IDS", "HELD_OUT_LEVEL"]

register_all()
