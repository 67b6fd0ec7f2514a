"""A world beside its live latent, in a window or a GIF."""

import itertools
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np

from ucf_agents._files import PathLike
from ucf_agents.analysis._drawing import colour, new_figure, pixels
from ucf_agents.analysis._measures import as_array
from ucf_agents.analysis._panels import Scene
from ucf_agents.control._planner import LatentPlanner
from ucf_agents.pretraining._representation import Representation
from ucf_envs._checks import integer
from ucf_envs._game import QUIT_KEYS, Game

MAX_GIF_FRAMES = 500

_TICKS_PER_SECOND, _POLLS_PER_TICK = 4, 10
_SPACE = ord(" ")

Subject = LatentPlanner | Representation


class Viewer:
    """A game, and a picture of what a planner, or a bare representation, makes of it."""

    def __init__(self, subject: Subject, env: gym.Env[Any, Any], seed: int | None) -> None:
        self.planner = subject if isinstance(subject, LatentPlanner) else None
        self.representation = (
            subject.agent.representation if isinstance(subject, LatentPlanner) else subject
        )
        Scene.require_ours(env)
        self.representation._spaces.require_same(env)
        self.game = Game(env, seed)
        self.autopilot = self.planner is not None
        self.note = ""
        self._rng = np.random.default_rng(seed)
        self._figure = new_figure(12 if self.planner else 9, 3.6)
        self._panels = self._figure.subplots(1, 4 if self.planner else 3)
        self._drawn: tuple[Any, np.ndarray] | None = None

    def tick(self) -> None:
        if not self.autopilot:
            self.game.tick()
        elif self.game.ending:
            self.game.reset()
        elif self.planner:
            self.game.step(self.planner.act(self.game.observation))
        else:
            self.game.step(int(self._rng.integers(len(self.game.world.actions))))

    def press(self, key: int) -> None:
        self.note = ""
        if key == _SPACE:
            self.autopilot, self.game.heading = not self.autopilot, None
        elif self.game.is_move(key):
            self.autopilot = False
        self.game.press(key)

    def click(self, x: int, y: int) -> None:
        """Add or remove the wall under a pixel of the picture."""
        state, height = self.game.core.get_state(), self._figure.bbox.height
        if "walls" not in state.dtype.names or not self._panels[0].bbox.contains(x, height - y):
            return
        place = self._panels[0].transData.inverted().transform((x, height - y))
        column, row = place.astype(int).clip(0, len(state["walls"]) - 1)
        state["walls"][row, column] ^= 1
        try:
            self.game.observation, _ = self.game.core.set_state(state)
        except ValueError:
            self.note = "the border, the agent's cell and the key's cell cannot change"
        else:
            self.note = ""
            self.game.rate_best()

    def picture(self) -> np.ndarray:
        state = self.game.core.get_state()
        if self._drawn is None or self._drawn[0] != state:
            self._drawn = state, self._draw()
        return self._drawn[1]

    def _draw(self) -> np.ndarray:
        scene, planner, path = Scene(self.representation, self.game.env), self.planner, None
        if planner and not planner.agent.config.end_to_end and not self.game.ending:
            path = scene.imagined_path(planner)
        for axes in self._panels:
            axes.clear()
        scene.draw_world(self._panels[0], path)
        scene.draw_controllable(self._panels[1], path)
        scene.draw_uncontrollable(self._panels[2])
        if planner:
            values = as_array(planner.agent.q_values(scene.observation))
            self._panels[3].bar(
                scene.world.actions, values, color=[colour(a) for a in range(len(values))]
            )
            self._panels[3].set(title="Q-values", ylim=(-1.1, 1.1), box_aspect=1)
        picture = pixels(self._figure)
        self._figure.set_layout_engine("none")  # later frames keep the first one's layout
        return picture


def watch(subject: Subject, env: gym.Env[Any, Any], seed: int | None = None) -> None:
    from ucf_envs._window import Window

    viewer = Viewer(subject, env, seed)
    window = Window("ucf watch", viewer.picture().shape, lines=2, needs_display=True)
    keys = "arrows or WASD: take over   space: autopilot on or off   R: reset   Q: quit"
    if "walls" in viewer.game.core.get_state().dtype.names:
        keys += "   click: add or remove a wall"
    try:
        for poll in itertools.count(1):
            for given in window.inputs():
                if given in QUIT_KEYS:
                    return
                if isinstance(given, tuple):
                    viewer.click(*given)
                else:
                    viewer.press(given)
            if poll % _POLLS_PER_TICK == 0:
                viewer.tick()
            player = "autopilot" if viewer.autopilot else "your move"
            window.show(
                viewer.picture(), [f"{player}   {viewer.game.status()}   {viewer.note}", keys]
            )
            window.wait(_TICKS_PER_SECOND * _POLLS_PER_TICK)
    finally:
        window.close()


def record_gif(
    subject: Subject, env: gym.Env[Any, Any], path: PathLike, frames: int = 40, seed: int = 0
) -> None:
    """Record a planner at play in a UCF env, or a representation under random actions."""
    integer("frames", frames, 1, MAX_GIF_FRAMES)
    viewer, pictures = Viewer(subject, env, seed), []
    viewer.autopilot = True
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    for _ in range(frames):
        pictures.append(viewer.picture())
        viewer.tick()
    imageio.imwrite(
        Path(path), pictures, extension=".gif", duration=1000 / _TICKS_PER_SECOND, loop=0
    )
