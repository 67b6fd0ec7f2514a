"""Pixel worlds for Gymnasium. Importing this package registers their ids."""

from ucf_envs.registry import register_world
from ucf_envs.video import VideoBackground
from ucf_envs.world import World
from ucf_envs.worlds.catcher import Catcher
from ucf_envs.worlds.cyclic_gridworld import CyclicGridworld
from ucf_envs.worlds.maze_generation import HELD_OUT_LEVEL
from ucf_envs.worlds.quadruple_maze import QuadrupleMaze
from ucf_envs.worlds.random_maze import LargeMaze, RandomMaze
from ucf_envs.worlds.sokoban import Sokoban

__all__ = ["ENV_IDS", "HELD_OUT_LEVEL", "VideoBackground", "World", "register_world"]

_WORLDS: dict[str, type[World]] = {
    "UCF/RandomMaze-v0": RandomMaze,
    "UCF/QuadrupleMaze-v0": QuadrupleMaze,
    "UCF/Catcher-v0": Catcher,
    "UCF/CyclicGridworld-v0": CyclicGridworld,
    "UCF/LargeMaze-v0": LargeMaze,
    "UCF/Sokoban-v0": Sokoban,
}
ENV_IDS = tuple(_WORLDS)
"""The ids of the worlds that come with the package."""

for _id, _world in _WORLDS.items():
    register_world(_id, _world)
