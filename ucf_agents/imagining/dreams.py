"""How each kind of model goes on from a real first frame."""

import copy
from typing import Protocol

import numpy as np
import torch

from ucf_agents.agents.ddqn import DDQN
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

    def start(self, frame: np.ndarray) -> np.ndarray:
        self._latent = self._model.encode(frame[None])
        return self._frame()

    @torch.no_grad()
    def step(self, action: int, rng: np.random.Generator) -> tuple[np.ndarray, float, bool]:
        latents, rewards, discounts = self._model.imagine(self._latent)
        self._latent = latents[:, action]
        frame = self._frame()
        # Small errors of Tc would add up over an episode. Reading zc back off the frame puts it
        # where the encoder would have it.
        size = self._representation.sizes.controllable
        self._latent[:, :size] = self._model.encode(frame[None])[:, :size]
        ends = discounts[0, action] < self._model.config.discount / 2
        return frame, float(rewards[0, action]), bool(ends)

    def _frame(self) -> np.ndarray:
        spaces = self._representation.spaces
        frame = self._representation.decode(self._latent[0]).clamp(spaces.black, spaces.white)
        is_whole = np.issubdtype(self._dtype, np.integer)
        return np.asarray((frame.round() if is_whole else frame).cpu(), self._dtype)


class GridDream:
    def __init__(self, model: GridModel, data: Transitions) -> None:
        model.reader.as_batch(data.frames[:1])
        if data.spaces.actions != model.spaces.actions:
            raise ValueError("The data has other actions than the model. Collect it in its env.")
        self._model = model

    def start(self, frame: np.ndarray) -> np.ndarray:
        self._belief = self._model.believe(frame)
        self._painter = Painter(self._model.reader, frame, self._belief)
        return frame.copy()

    def step(self, action: int, rng: np.random.Generator) -> tuple[np.ndarray, float, bool]:
        successors = self._model.rulebook.next(self._belief, action)
        chances = np.array([each.chance for each in successors])
        chosen = successors[rng.choice(len(chances), p=chances / chances.sum())]
        self._belief = chosen.belief
        return self._painter.frame(chosen.belief), chosen.reward, chosen.terminated
