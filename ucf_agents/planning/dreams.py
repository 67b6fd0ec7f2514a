"""Imagined rollouts of each kind of model, from a real first frame."""

import copy
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.networks import AgentModel
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.painting import Painter


class Dream(Protocol):
    def start(self, frame: np.ndarray) -> np.ndarray:
        """Begin at a real frame, and return it as the model would draw it."""

    def step(self, action: int, rng: np.random.Generator) -> tuple[np.ndarray, float, bool]:
        """For an action counted from 0, the next frame, the reward and whether it terminates."""


class LatentDream:
    def __init__(self, agent: DDQN, data: Transitions) -> None:
        if agent.config.end_to_end:
            raise ValueError("An end-to-end agent has no model to imagine with.")
        if not agent.env_steps:
            raise ValueError("This agent has not learned the rewards and ends. Call learn first.")
        data.require_fit(agent.representation.spaces)
        self._model = copy.deepcopy(agent.world_model)
        self._representation = self._model.representation
        if not self._representation.can_decode:
            self._representation.fit_decoder(data)
        self._dtype = data.frames.dtype
        self._seen_rewards = np.unique(data.rewards)
        # A map is made for scenes that never repeat. Any other zu is a code for those of the data.
        has_map = len(self._representation.sizes.uncontrollable_shape) == 2
        self.known = None if has_map else _KnownStates.of(self._model, data)

    def without_frames(self, count: int) -> Self:
        """This dream as it would be without the first frames of its data, to be tested on those."""
        other = copy.copy(self)
        other.known = self.known and self.known.after(count)
        return other

    def start(self, frame: np.ndarray) -> np.ndarray:
        self._latent = self._model.encode(frame[None])
        return frame.copy() if self.known else self._decoded()

    @torch.no_grad()
    def step(self, action: int, rng: np.random.Generator) -> tuple[np.ndarray, float, bool]:
        latents, rewards, discounts = self._model.imagine(self._latent)
        self._latent = latents[:, action]
        # Small errors would add up over an episode, so the latent is read back off its frame.
        if self.known and (found := self.known.nearest(self._latent)):
            self._latent, frame = found
        else:
            frame = self._decoded()
            size = self._representation.sizes.controllable
            self._latent[:, :size] = self._model.encode(frame[None])[:, :size]
        ends = discounts[0, action] < self._model.config.discount / 2
        return frame, _rounded(float(rewards[0, action]), self._seen_rewards), bool(ends)

    def _decoded(self) -> np.ndarray:
        spaces = self._representation.spaces
        frame = self._representation.decode(self._latent[0]).clamp(spaces.black, spaces.white)
        is_whole = np.issubdtype(self._dtype, np.integer)
        return np.asarray((frame.round() if is_whole else frame).cpu(), self._dtype)


class _KnownStates(NamedTuple):
    """The frames of the data by their latents. They are exact, where a decoder blurs."""

    frames: np.ndarray
    latents: Tensor
    scale: Tensor
    """The length of a usual step, in the units of each dimension."""

    @classmethod
    def of(cls, model: AgentModel, data: Transitions) -> Self:
        latents = model.encode(data.frames)
        deviations = model.dynamics.scaler.scale
        moves = (latents[data.frame_index + 1] - latents[data.frame_index]) / deviations
        lengths = moves.norm(dim=1)
        return cls(data.frames, latents, deviations * lengths[lengths > 0].nanmedian())

    def after(self, count: int) -> Self:
        return self._replace(frames=self.frames[count:], latents=self.latents[count:])

    def nearest(self, latent: Tensor) -> tuple[Tensor, np.ndarray] | None:
        """A latent and its frame, if there is one within half of a usual step."""
        distance, row = ((self.latents - latent) / self.scale).norm(dim=1).min(dim=0)
        if not distance < 0.5:
            return None
        return self.latents[row][None].clone(), self.frames[int(row)].copy()


def _rounded(reward: float, seen: np.ndarray) -> float:
    """A predicted 0.01 stands for 0, in an env whose rewards are far apart."""
    nearest = float(seen[np.abs(seen - reward).argmin()])
    is_close = len(seen) > 1 and abs(nearest - reward) < np.diff(seen).min() / 2
    return nearest if is_close else reward


class GridDream:
    def __init__(self, model: GridModel, data: Transitions) -> None:
        model.reader.as_batch(data.frames[:1])
        if model.reader.camera.follows:
            raise ValueError(
                "A grid model can imagine only a world that is seen whole. "
                "Use GridPlanner in the real env."
            )
        if data.spaces.actions != model.spaces.actions:
            raise ValueError("The data has other actions than the model. Collect it in its env.")
        self._model = model

    def start(self, frame: np.ndarray) -> np.ndarray:
        self._belief = self._model.believe(frame)
        self._painter = Painter(self._model.reader, frame, self._belief)
        return frame.copy()

    def step(self, action: int, rng: np.random.Generator) -> tuple[np.ndarray, float, bool]:
        successors = self._model.rulebook.next(self._belief, action, rng)
        chances = np.array([each.chance for each in successors])
        chosen = successors[rng.choice(len(chances), p=chances / chances.sum())]
        self._belief = chosen.belief
        return self._painter.frame(chosen.belief), chosen.reward, chosen.terminated
