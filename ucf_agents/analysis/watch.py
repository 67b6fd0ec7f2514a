"""An env beside its live latent, in a window or a GIF."""

import itertools
from pathlib import Path
from typing import Any

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np

from ucf_agents.agents.networks import AgentModel
from ucf_agents.analysis.drawing import colour, new_figure, pixels, plain_text
from ucf_agents.analysis.measures import as_array
from ucf_agents.analysis.panels import Scene, wander
from ucf_agents.core.files import PathLike
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import Representation
from ucf_envs.checks import integer
from ucf_envs.play import Game

MAX_GIF_FRAMES = 500

_TICKS_PER_SECOND, _POLLS_PER_TICK = 4, 10
_SPACE = ord(" ")

Subject = LatentPlanner | Representation


class Viewer:
    """A game, and a picture of what a planner, or a bare representation, makes of it."""

    def __init__(self, subject: Subject, env: gym.Env[Any, Any], seed: int | None) -> None:
        self.planner = subject if isinstance(subject, LatentPlanner) else None
        model = subject.model if isinstance(subject, LatentPlanner) else None
        self._model = model if isinstance(model, AgentModel) else None
        representation = self._model.representation if self._model else subject
        if not isinstance(representation, Representation) or not isinstance(env, gym.Env):
            raise ValueError(
                "This view needs a representation, or a LatentPlanner of an agent, and a single "
                "env from gym.make."
            )
        representation.spaces.require_same(env)
        self.representation, self._wandered = representation, wander(env)
        self.game = Game(env, seed)
        self.takes_clicks = bool(self.game.world and self.game.world.defines("click"))
        self.autopilot = self.planner is not None
        self.note = ""
        self._rng = np.random.default_rng(seed)
        self._figure = new_figure(12 if self.planner else 9, 3.6)
        self._largest_value = 1.1
        self.panels = self._figure.subplots(1, 4 if self.planner else 3)
        self._drawn: tuple[Any, np.ndarray] | None = None

    def tick(self) -> None:
        if not self.autopilot:
            self.game.tick()
        elif self.game.ending:
            self.game.reset()
        elif self.planner:
            self.game.step(self.planner.act(self.game.observation))
        else:
            self.game.step(int(self._rng.choice(list(self.game.actions))))

    def press(self, key: int) -> None:
        self.note = ""
        if key == _SPACE:
            self.autopilot, self.game.heading = not self.autopilot, None
        elif self.game.is_move(key):
            self.autopilot = False
        self.game.press(key)

    def click(self, x: int, y: int) -> None:
        """Change the cell under a pixel of the picture."""
        world, height = self.game.world, self._figure.bbox.height
        if not (world and self.takes_clicks and self.panels[0].bbox.contains(x, height - y)):
            return
        state = self.game.core.get_state()
        place = self.panels[0].transData.inverted().transform((x, height - y))
        world.click(state, *place[::-1].astype(int).clip(0, np.subtract(world.grid or 1, 1)))
        try:
            self.game.observation, _ = self.game.core.set_state(state)
        except ValueError:
            self.note = "that cell cannot change"
        else:
            self.note = ""
            self.game.rate_best()

    def picture(self) -> np.ndarray:
        shown = np.asarray(self.game.observation).tobytes(), self.game.ending
        if self._drawn is None or self._drawn[0] != shown:
            self._drawn = shown, self._draw()
        return self._drawn[1]

    def _draw(self) -> np.ndarray:
        game, model, path = self.game, self._model, None
        scene = Scene(self.representation, game.env, np.asarray(game.observation), self._wandered)
        if self.planner and model and not model.config.end_to_end and not game.ending:
            path = scene.imagined_path(self.planner)
        for axes in self.panels:
            axes.clear()
        scene.draw_world(self.panels[0], path)
        scene.draw_controllable(self.panels[1], path)
        scene.draw_uncontrollable(self.panels[2])
        if model:
            values = as_array(model.q_values(model.encode(scene.observation)))[0]
            self._largest_value = limit = max(self._largest_value, 1.1 * np.abs(values).max())
            names, places = [plain_text(name) for name in game.actions.values()], range(len(values))
            self.panels[3].bar(places, values, color=[colour(each) for each in places])
            self.panels[3].set_xticks(places, names, rotation=90 * (len("".join(names)) > 24))
            self.panels[3].set(title="Q-values", ylim=(-limit, limit), box_aspect=1)
        picture = pixels(self._figure)
        self._figure.set_layout_engine("none")  # later frames keep the first one's layout
        return picture


def watch(subject: Subject, env: gym.Env[Any, Any], seed: int | None = None) -> None:
    from ucf_envs.window import Window

    viewer = Viewer(subject, env, seed)
    window = Window("ucf watch", viewer.picture().shape, lines=2, needs_display=True)
    keys = f"{viewer.game.keys()}: take over   space: autopilot on or off   R: reset   Q: quit"
    if viewer.takes_clicks:
        keys += "   click: change a cell"
    try:
        for poll in itertools.count(1):
            for given in window.inputs():
                if viewer.game.is_quit(given):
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
    """Record a planner at play, or a representation under random actions, beside the latent."""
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
