"""An env beside what a model makes of it, in a window or a GIF."""

import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np

from ucf_agents.core.figures import pixels
from ucf_agents.core.spaces import Spaces, is_single
from ucf_agents.data.origin import world_of
from ucf_agents.inspection.views import Subject, view_of
from ucf_agents.pretraining.representation import Representation
from ucf_agents.storage.files import PathLike, require_ours, write_atomically
from ucf_envs import World
from ucf_envs.checks import integer
from ucf_envs.game import Game

MAX_GIF_FRAMES = 500

_POLLS_PER_SECOND = 40
_SPACE = ord(" ")
_GIF_COMMENT = b"Made by ucf-gym"


class Viewer:
    """A game that a model or a person plays, and its picture."""

    def __init__(self, subject: Subject, env: gym.Env[Any, Any], seed: int | None) -> None:
        if not is_single(env):
            raise ValueError("This view needs a single env. Make it with gym.make.")
        self.view = view_of(subject, env)
        self.panels = self.view.panels
        self.game = Game(env, seed)
        world = world_of(env)
        self._world = world if world and world.defines("click") else None
        self.autopilot = not isinstance(subject, Representation)
        self.note = ""
        self._rng = np.random.default_rng(seed)
        self._drawn: tuple[Any, np.ndarray] | None = None

    def keys(self) -> str:
        keys = f"{self.game.keys()}: take over   " * bool(self.game.keys())
        keys += "space: autopilot on or off   R: reset   Q: quit"
        keys += "   click: change a cell" * bool(self._world)
        return keys + "   right click: set the goal" * self.view.takes_goals

    def tick(self) -> None:
        if not self.autopilot:
            self.game.tick()
        elif self.game.ending:
            self.game.reset()
        elif (action := self.view.action(self.game)) is not None:
            self.game.step(action)
        else:
            self.game.step(Spaces.of(self.game.env).random_actions(self._rng, 1)[0])

    def press(self, key: int) -> None:
        self.note = ""
        if key == _SPACE:
            self.autopilot = not self.autopilot
            self.game.heading = None
        elif self.game.is_move(key):
            self.autopilot = False
        self.game.press(key)

    def click(self, x: int, y: int, sets_goal: bool = False) -> None:
        """Change the cell under a pixel of the picture, or make it the goal."""
        point = (x, self.view.figure.bbox.height - y)
        for axes in (each for each in self.view.maps if each.bbox.contains(*point)):
            column, row = axes.transData.inverted().transform(point).clip(0).astype(int).tolist()
            if self.view.takes_goals and sets_goal:
                self.view.aim_at(self.game.observation, row, column)
            elif self._world:
                self._change(self._world, row, column)

    def picture(self) -> np.ndarray:
        game = self.game
        shown = (np.asarray(game.observation).tobytes(), game.ending, self.view.goal, game.steps)
        if self._drawn is None or self._drawn[0] != shown:
            for axes in self.panels:
                axes.clear()
            self.view.draw(game)
            self._drawn = shown, pixels(self.view.figure)
            self.view.figure.set_layout_engine("none")  # later frames keep the first one's layout
        return self._drawn[1]

    def _change(self, world: World, row: int, column: int) -> None:
        state = self.game.core.get_state()
        world.click(state, *np.minimum((row, column), np.subtract(world.grid or 1, 1)))
        try:
            self.game.observation, _ = self.game.core.set_state(state)
        except ValueError:
            self.note = "that cell cannot change"
        else:
            self.note = ""
            self.game.rate_best()


def watch(subject: Subject, env: gym.Env[Any, Any], seed: int | None = None) -> None:
    from ucf_envs.window import Window

    viewer = Viewer(subject, env, seed)
    window = Window("ucf watch", viewer.picture().shape, lines=2, needs_display=True)
    view = viewer.view
    steps_due = 0.0
    try:
        while True:
            start = time.monotonic()
            for given in window.inputs():
                if viewer.game.is_quit(given):
                    return
                if isinstance(given, tuple):
                    viewer.click(*given)
                else:
                    viewer.press(given)
            steps, steps_due = divmod(steps_due, 1)
            for _ in range(min(int(steps), view.most_steps_a_picture)):
                viewer.tick()
            player = "autopilot" if viewer.autopilot else "your move"
            window.show(
                viewer.picture(),
                [f"{player}   {viewer.game.status()}   {viewer.note}", viewer.keys()],
            )
            window.wait(_POLLS_PER_SECOND)
            seconds = max(time.monotonic() - start, 1 / _POLLS_PER_SECOND)
            steps_due += seconds * view.steps_per_second
    finally:
        window.close()


def record_gif(
    subject: Subject, env: gym.Env[Any, Any], path: PathLike, frames: int = 40, seed: int = 0
) -> None:
    """Record what `ucf watch` shows of a planner, or of a representation under random actions."""
    integer("frames", frames, 1, MAX_GIF_FRAMES)
    require_ours(Path(path).expanduser(), _GIF_COMMENT)
    viewer = Viewer(subject, env, seed)
    pictures = []
    viewer.autopilot = True
    for _ in range(frames):
        pictures.append(viewer.picture())
        viewer.tick()
    milliseconds = 1000 / viewer.view.steps_per_second
    style: Any = {"duration": milliseconds, "loop": 0, "comment": _GIF_COMMENT}
    write_atomically(
        Path(path).expanduser(), imageio.imwrite("<bytes>", pictures, extension=".gif", **style)
    )
