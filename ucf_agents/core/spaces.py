"""What a learner needs to know of an env: its images and its actions."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import gymnasium as gym
import numpy as np

from ucf_agents.core.pixels import as_numpy, require_scale
from ucf_envs.checks import unknown

MAX_ACTIONS = 256
MAX_SIDE = 1024
MAX_CHANNELS = 32

OLD_GYM = (
    "It seems to have the interface of the old Gym. Give it Gymnasium's, or wrap it in shimmy's "
    "GymV21CompatibilityV0."
)

AnyEnv = gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]
Channels = Literal["first", "last"] | None


@dataclass(frozen=True)
class Spaces:
    """The shape of an env's observations, and its actions."""

    shape: tuple[int, ...]
    """The shape of one observation, as the env gives it."""
    actions: int
    """The number of Discrete actions, or of the values in a Box action."""
    first_action: int = 0
    """The lowest action."""
    black: float = 0.0
    """The pixel value that an encoder sees as 0."""
    white: float = 255.0
    """The pixel value that an encoder sees as 1."""
    channels: Channels = None
    """Whether the channels come "first" or "last". If this is None, the shape decides."""
    low: tuple[float, ...] = ()
    """The lower bound of each value of a Box action. It is empty for Discrete actions."""
    high: tuple[float, ...] = ()
    """The upper bounds."""

    def __post_init__(self) -> None:
        for name in ("low", "high"):  # in the precision of stored actions
            object.__setattr__(self, name, tuple(np.array(getattr(self, name), "f").tolist()))
        object.__setattr__(self, "shape", tuple(int(length) for length in self.shape))
        if self.channels not in (None, "first", "last"):
            raise ValueError(unknown("channel order", self.channels, ["first", "last"]))
        if not 1 <= self.actions <= MAX_ACTIONS:
            raise ValueError(f"There must be 1 to {MAX_ACTIONS} actions, not {self.actions}.")

    def require_images(self) -> Self:
        if not 2 <= len(self.shape) <= 4 or min(self.shape) < 1 or self.image[2] > MAX_CHANNELS:
            raise ValueError(
                f"Observations of shape {self.shape} are not images: (H, W), (H, W, C), (C, H, W) "
                f"or a stack of those, with up to {MAX_CHANNELS} channels in all. Use gymnasium."
                "wrappers.AddRenderObservation to see pixels, or stack fewer frames."
            )
        if max(self.image[:2]) > MAX_SIDE:
            raise ValueError(
                f"Images of shape {self.shape} are over {MAX_SIDE} pixels a side. "
                "Use gymnasium.wrappers.ResizeObservation."
            )
        return self

    @classmethod
    def of(cls, env: AnyEnv, channels: Channels = None) -> Self:
        if not isinstance(env, gym.Env | gym.vector.VectorEnv):
            hint = f" {OLD_GYM}" if hasattr(env, "step") and not hasattr(env, "num_envs") else ""
            raise ValueError(f"Expected an env from gym.make or gym.make_vec, not {env!r}.{hint}")
        observations, actions = single_spaces(env)
        if not isinstance(observations, gym.spaces.Box):
            raise ValueError(
                f"Observations must be images in a Box, not a {type(observations).__name__}. Use "
                "gymnasium.wrappers.TransformObservation to pick the image out (in MiniGrid, "
                "ImgObsWrapper), or AddRenderObservation to see pixels."
            )
        return cls.with_actions(observations.shape, actions).ordered(channels)

    @classmethod
    def with_actions(cls, shape: tuple[int, ...], space: gym.Space[Any]) -> Self:
        if isinstance(space, gym.spaces.Discrete):
            return cls(shape, int(space.n), int(space.start))
        if not isinstance(space, gym.spaces.Box):
            raise ValueError(
                f"Actions must be Discrete or a Box, not {type(space).__name__}. Use gymnasium."
                "wrappers.TransformAction; of a vector env, take single_action_space."
            )
        is_ranged = space.is_bounded() and (space.low < space.high).all()
        if len(space.shape) != 1 or space.low.dtype.kind != "f" or not is_ranged:
            raise ValueError(
                f"A Box action must be a row of floats, each with a finite range, not {space}. "
                "Give it that form with gymnasium.wrappers.TransformAction."
            )
        return cls(shape, space.shape[0], low=tuple(space.low), high=tuple(space.high))

    @property
    def is_continuous(self) -> bool:
        """Whether the actions are a Box."""
        return bool(self.low)

    def require_discrete(self, who: str) -> Self:
        if self.is_continuous:
            raise ValueError(
                f"{who} needs Discrete actions, and these are a Box. Use pretrain(data) and SAC, "
                "or gymnasium.wrappers.DiscretizeAction."
            )
        return self

    def ordered(self, channels: Channels) -> Self:
        # Stored models read (12, 12, 16) as channels first, so new data has to say otherwise.
        is_square = len(self.shape) == 3 and self.shape[0] == self.shape[1] != self.shape[2]
        corrected: Channels = "last" if is_square and self.channels_first else None
        return replace(self, channels=channels or corrected)

    @property
    def channels_first(self) -> bool:
        if len(self.shape) < 3 or self.channels == "last":
            return False
        return self.channels == "first" or self.shape[-1] > max(4, self.shape[-3])

    @property
    def image(self) -> tuple[int, int, int]:
        """The height, width and channels that an encoder sees. Stacked frames add channels."""
        *stack, first, second, third = self.shape if len(self.shape) > 2 else (*self.shape, 1)
        count = stack[0] if stack else 1
        return (
            (second, third, count * first)
            if self.channels_first
            else (first, second, count * third)
        )

    @property
    def stacked(self) -> int:
        # The frames in one observation. Where the shape does not tell, each is RGB or else grey.
        channels = self.image[2]
        return (
            self.shape[0]
            if len(self.shape) == 4
            else channels // 3
            if channels % 3 == 0
            else channels
        )

    def as_gymnasium(self) -> tuple[gym.spaces.Box, Any]:
        dtype = np.uint8 if (self.black, self.white) == (0, 255) else np.float32
        pixels = gym.spaces.Box(self.black, self.white, self.shape, dtype)
        if self.is_continuous:
            return pixels, gym.spaces.Box(np.array(self.low, "f"), np.array(self.high, "f"))
        return pixels, gym.spaces.Discrete(self.actions, start=self.first_action)

    def scaled_to(self, frames: np.ndarray) -> Self:
        # Only uint8 has a range one can trust; that of other images is read off the data.
        if frames.dtype == np.uint8:
            return self
        black = float(frames.min())
        white = float(frames.max())
        return replace(self, black=black, white=white if white > black else black + 1)

    def require_same(self, env: "AnyEnv | Spaces") -> None:
        other = env if isinstance(env, Spaces) else Spaces.of(env)
        if (other.low, other.high) != (self.low, self.high):
            raise ValueError(
                f"This env's actions are {other.as_gymnasium()[1]}, and the model's are "
                f"{self.as_gymnasium()[1]}. Use the same env and wrappers as in pretraining."
            )
        if other.actions == self.actions and other.first_action != self.first_action:
            raise ValueError(
                f"This env's actions start at {other.first_action}, and the model's at "
                f"{self.first_action}. Shift them with gymnasium.wrappers.TransformAction."
            )
        if replace(other, black=self.black, white=self.white, channels=self.channels) != self:
            raise ValueError(
                f"This env has observations of shape {other.shape} and {other.actions} actions, "
                f"but the model was made for {self.shape} and {self.actions}. "
                "Use the same env, options and wrappers as in pretraining."
            )

    def as_batch(self, observations: Any, keep_tensor: bool = False) -> tuple[Any, bool]:
        # Returns a batch, and whether a single observation was given.
        array = as_numpy(observations)
        single = array.shape == self.shape
        if not single and array.shape[1:] != self.shape:
            raise ValueError(
                f"Expected an observation of shape {self.shape}, or a batch of them, "
                f"not shape {tuple(array.shape)}."
            )
        require_scale(array, self.black, self.white)
        given = observations if keep_tensor and hasattr(observations, "detach") else array
        return given[None] if single else given, single

    def action_indices(self, actions: Any) -> np.ndarray:
        self.require_discrete("This")
        array = as_numpy(actions)
        last = self.first_action + self.actions - 1
        if array.dtype.kind not in "iu" or ((array < self.first_action) | (array > last)).any():
            raise ValueError(f"Actions must be integers from {self.first_action} to {last}.")
        return array.astype(np.int64) - self.first_action

    def to_inputs(self, actions: Any) -> np.ndarray:
        # As networks take them: indices from zero, or values from −1 to 1.
        if not self.is_continuous:
            return self.action_indices(actions)
        array = as_numpy(actions)
        is_numeric = array.dtype.kind in "iuf" and np.isfinite(array).all()
        if not is_numeric or array.shape[-1:] != (self.actions,):
            raise ValueError(f"Each action must be a row of {self.actions} finite numbers.")
        return (2 * (array - self.low) / np.subtract(self.high, self.low) - 1).astype(np.float32)

    def from_inputs(self, inputs: np.ndarray) -> np.ndarray:
        if not self.is_continuous:
            return inputs + self.first_action
        actions = self.low + (inputs + 1) / 2 * np.subtract(self.high, self.low)
        return np.asarray(actions.clip(self.low, self.high), np.float32)

    def random_actions(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.is_continuous:
            return self.from_inputs(rng.uniform(-1, 1, (count, self.actions)))
        return self.from_inputs(rng.integers(self.actions, size=count))

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.actions,) * self.is_continuous


def is_single(env: object) -> bool:
    """EnvPool's vector envs are also instances of Env."""
    return isinstance(env, gym.Env) and not isinstance(env, gym.vector.VectorEnv)


def single_spaces(env: AnyEnv) -> tuple[gym.Space[Any], gym.Space[Any]]:
    if isinstance(env, gym.vector.VectorEnv):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
