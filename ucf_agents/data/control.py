"""Continuous control from pixels: DeepMind Control through Shimmy, or any env that renders."""

import importlib
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from ucf_envs.checks import integer

_HOW_TO_RENDER = (
    "Without a screen, set MUJOCO_GL=osmesa (Debian's libosmesa6) or MUJOCO_GL=egl before Python "
    "starts."
)


class ControlFrames(gym.Wrapper[np.ndarray, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper whose observations are small square renderings, and which holds each action.

    In DeepMind Control it turns off shadows, reflections and multisampling, which take most of the
    time on a CPU. There `info["controllable"]` has the positions of the bodies, and
    `info["uncontrollable"]` those of what is fixed in an episode, such as a target. In another env
    `info["controllable"]` is the env's own observation.

    Args:
        env: A task such as `gym.make("shimmy:dm_control/cartpole-swingup-v0")`, or any env that was
            made with `render_mode="rgb_array"`.
        size: The side of a frame in pixels.
        repeat: The steps for which an action is held, by default 4 in DeepMind Control and
            otherwise 2. Their rewards are summed.
        camera: The number of DeepMind Control's camera.
    """

    def __init__(
        self, env: gym.Env[Any, Any], size: int = 84, repeat: int | None = None, camera: int = 0
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, size=size, repeat=repeat, camera=camera)
        gym.Wrapper.__init__(self, env)
        if not self._physics and env.render_mode != "rgb_array":
            raise ValueError(
                'ControlFrames needs an env that was made with render_mode="rgb_array".'
            )
        usual_repeat = 4 if self._physics else 2
        self._repeat = integer("repeat", usual_repeat if repeat is None else repeat, 1, 1000)
        self._size = integer("size", size, 8, 480)
        self._camera = camera
        self.observation_space = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        if self._physics:
            model = self._physics.model
            integer("camera", camera, 0, model.ncam - 1)
            model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
            model.mat_reflectance[:] = 0

    @property
    def _physics(self) -> Any:
        return getattr(self.env.unwrapped, "physics", None)

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode."""
        state, info = self.env.reset(**arguments)
        self._view: Any = None
        return self._frame(), self._with_factors(state, info)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold the action for `repeat` steps, or until the episode ends."""
        total = 0.0
        for _ in range(self._repeat):
            state, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return self._frame(), total, terminated, truncated, self._with_factors(state, info)

    def _frame(self) -> np.ndarray:
        if not self._physics:
            picture = Image.fromarray(np.asarray(self.env.render()))
            return np.asarray(picture.resize((self._size, self._size), Image.Resampling.BOX))
        try:
            if self._view is None:  # making one takes twice as long as rendering with it
                from dm_control.mujoco import Camera

                self._view = Camera(self._physics, self._size, self._size, self._camera)
            return np.array(self._view.render())
        except Exception as error:  # each of MuJoCo's back ends has errors of its own
            raise ValueError(f"MuJoCo cannot render: {error}. {_HOW_TO_RENDER}") from error

    def _with_factors(self, state: Any, info: dict[str, Any]) -> dict[str, Any]:
        if not self._physics:
            return {"controllable": gym.spaces.flatten(self.env.observation_space, state)} | info
        is_fixed = self._physics.model.geom_bodyid == 0
        places = self._physics.data.geom_xpos
        return {"controllable": places[~is_fixed], "uncontrollable": places[is_fixed]}


def register_tasks() -> None:
    try:
        importlib.import_module("shimmy")
    except ImportError:
        raise ValueError("Shimmy is missing. Install ucf-gym with its control extra.") from None
