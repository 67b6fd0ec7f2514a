"""The one loop that trains every method: first the encoder, then the predictors alone."""

import copy
import dataclasses
import functools
import math
import numbers
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ucf_agents.core.compute import (
    LARGE_BATCH,
    Record,
    generator,
    repeatable,
    require_room_to_train,
    seeded,
    train_unfrozen,
)
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.optimiser import Optimiser, falling_rate
from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track
from ucf_agents.pretraining.batches import Batch, Sampler
from ucf_agents.pretraining.diagnosis import CollapseWarning, collapses, examine, warning_kind
from ucf_agents.pretraining.method import Method

REPORT_EVERY = 100

_FRAMES_FOR_STATISTICS = 2000
_ENOUGH_TO_JUDGE = 1000


class DivergedError(ArithmeticError):
    """A loss is not finite. The attribute `representation` holds the last good weights."""

    def __init__(self, message: str, representation: Any = None) -> None:
        super().__init__(message)
        self.representation = representation


class Pretrainer:
    """Trains a representation's parameters that are not frozen, one resumable update at a time."""

    def __init__(
        self, representation: Any, data: Transitions, seed: int, config: Any = None
    ) -> None:
        self.representation = representation
        model: Method = representation.model
        self.config = config or model.config
        self.done = self.restarts = 0
        self.diagnosis: Diagnosis | None = None
        self._model = model
        self._given = data
        self._data = data = model.as_seen(data)
        self._steps = _training_steps(data, self.config.held_out_share)
        self._seed = seed
        self._length = self.config.updates + self.config.dynamics_updates
        rng = generator(seed, "pretrain")
        self._sampler = Sampler(data, model.spaces, rng, model.device, self._steps)
        self._begin()
        if self.config.updates:
            require_room_for(model, data)
        else:
            self._model.dynamics.scaler.fit(self._sample_latents())

    @property
    def total(self) -> int:
        return self._length * (self.restarts + 1)

    def step(self) -> Record | None:
        """One update. Every so often, and at the end of a phase, it returns the losses."""
        config = self.config
        losses = self._update(self.done - self._length * self.restarts)
        self.done += 1
        updates_made = self.done - self._length * self.restarts
        if updates_made == config.updates // 2 and not self._may_restart:
            for problem in collapses(self._model, self._sample_latents()):
                warnings.warn(problem, CollapseWarning, stacklevel=3)
        if updates_made == config.updates:
            self._model.after_encoder(self._data)
            self._optimisers["dynamics"] = self._dynamics_optimiser()
            self._model.dynamics.scaler.fit(self._sample_latents())
        if updates_made == self._length:
            self._judge()
        if updates_made % REPORT_EVERY and updates_made not in (config.updates, self._length):
            return None
        return {"update": self.done} | {name: loss.item() for name, loss in losses.items()}

    def finish(self) -> Any:
        """Freeze the model, warn of any problem that is left, and return the representation."""
        self._freeze()
        if self.diagnosis is None and self._length:  # resumed after the last update
            self._judge()
        for problem in self.diagnosis.problems if self.diagnosis else ():
            warnings.warn(problem, warning_kind(problem), stacklevel=3)
        self.representation.diagnosis = self.diagnosis
        return self.representation

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "restarts": self.restarts,
            "weights": self._model.state_dict(),
            "optimisers": {name: each.state() for name, each in self._optimisers.items()},
            "rng": self._sampler.rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.done = state["done"]
        self._last_good = state["weights"]
        self.restarts = state.get("restarts", 0)
        self._model.load_state_dict(state["weights"])
        self._optimisers["dynamics"] = self._dynamics_optimiser()
        for name, optimiser in self._optimisers.items():
            optimiser.restore(state["optimisers"][name])
        self._sampler.rng.bit_generator.state = state["rng"]

    @property
    def _may_restart(self) -> bool:
        """Only an encoder that we make can be made again."""
        is_ours = not self._model.has_own_encoder
        return is_ours and bool(self.config.updates) and self.restarts < self.config.restarts

    def _begin(self) -> None:
        model = self._model
        train_unfrozen(model)
        self._optimisers = {
            "encoder": Optimiser(model.learning_rates()),
            "dynamics": self._dynamics_optimiser(),
        }
        self._frozen_latents: Tensor | None = None
        self._last_good = copy.deepcopy(model.state_dict())

    def _dynamics_optimiser(self) -> Optimiser:
        """A method may make its predictors anew, once it knows the sizes of zc and zu."""
        return Optimiser([(self._model.dynamics, self.config.dynamics_lr)])

    def _update(self, update: int) -> dict[str, Tensor]:
        config = self.config
        # Dropout and the like draw from torch, and a resumed run must draw the same.
        with repeatable(), seeded(generator(self._seed, f"update {self.done}"), self._model.device):
            if update < config.updates:
                optimiser = self._optimisers["encoder"]
                progress = update / config.updates if config.decay_lr else 0
                losses = _checked_losses(
                    self._model.losses(self._encoder_batch(), update), self._model
                )
            else:
                optimiser = self._optimisers["dynamics"]
                decays = config.decay_lr or config.decay_dynamics_lr
                progress = (update - config.updates) / config.dynamics_updates if decays else 0
                losses = self._dynamics_losses(Batch(self._sampler, config.dynamics_batch_size))
            total = torch.stack(list(losses.values())).sum()
            if not math.isfinite(total.item()):
                raise self._diverged()
            if update % REPORT_EVERY == 0:
                self._last_good = copy.deepcopy(self._model.state_dict())
            optimiser.step(total, falling_rate(progress))
        return losses

    def _encoder_batch(self) -> Batch:
        return Batch(self._sampler, self.config.batch_size, self._track)

    @functools.cached_property
    def _track(self) -> Track | None:
        return self._model.track(self._data) if self._model.finds_agent else None

    def _judge(self) -> None:
        diagnosis, may_be_bad_luck = examine(
            self._model, self._given, self._steps % len(self._data)
        )
        if not (may_be_bad_luck and self._may_restart):
            self.diagnosis = dataclasses.replace(diagnosis, restarts=self.restarts)
            return
        self.restarts += 1
        with seeded(generator(self._seed, f"restart {self.restarts}")):
            fresh = type(self._model)(self._model.spaces, self.config)
        fit_statistics(fresh, self._given)
        self._model.load_state_dict(fresh.state_dict())
        self._begin()

    def _dynamics_losses(self, batch: Batch) -> dict[str, Tensor]:
        if self._frozen_latents is None:
            self._frozen_latents = self._model.encode(self._data.frames)
        now, after = (self._frozen_latents[batch.tensor(at)] for at in (batch.now, batch.after))
        return self._model.dynamics.losses(now, batch.actions, after, moving=True)

    def _sample_latents(self) -> Tensor:
        frames = self._data.frames
        latents = self._model.encode(frames[:: -(-len(frames) // _FRAMES_FOR_STATISTICS)])
        if not latents.isfinite().all():
            raise self._diverged()
        return latents

    def _freeze(self) -> None:
        self._model.zero_grad()
        self._model.requires_grad_(False).eval()

    def _diverged(self) -> DivergedError:
        self._model.load_state_dict(self._last_good)
        self._freeze()
        return DivergedError(
            f"The loss is not finite at update {self.done}; the last good weights are kept. "
            "Lower encoder_lr and the other learning rates.",
            self.representation,
        )


def fit_statistics(model: Method, data: Transitions) -> None:
    if model.key:
        model.key.fit(data)
    model.fit_input_statistics(model.as_seen(data))


def _training_steps(data: Transitions, held_out_share: float) -> int:
    """The last steps are held out, as whole episodes unless those are too long."""
    wanted = int(
        np.clip(_ENOUGH_TO_JUDGE, held_out_share * len(data), 2 * held_out_share * len(data))
    )
    later_steps = len(data) - data.episode_lengths.cumsum()
    fitting = later_steps[(later_steps >= wanted) & (later_steps <= 1.5 * wanted)]
    return len(data) - int(fitting.min() if len(fitting) else wanted)


def _checked_losses(losses: Any, model: Method) -> dict[str, Tensor]:
    owner = f"{type(model).__name__}.losses"
    if not isinstance(losses, Mapping) or not losses:
        raise ValueError(f'{owner} must return a dict of named losses, such as {{"mine": loss}}.')
    for name, loss in losses.items():
        if not isinstance(loss, numbers.Real) and not (torch.is_tensor(loss) and loss.numel() == 1):
            raise ValueError(f"The loss {name!r} of {owner} must be one number. Take its mean().")
    as_tensor = functools.partial(torch.as_tensor, dtype=torch.float32, device=model.device)
    return {name: as_tensor(loss).reshape(()) for name, loss in losses.items()}


def require_room_for(model: Method, data: Transitions) -> None:
    size = model.config.batch_size
    shape = model.spaces.shape
    if size * math.prod(shape) > LARGE_BATCH:
        trial = Batch(Sampler(data, model.spaces, generator(0, "trial"), model.device), 2)
        pixels = 2 * size * math.prod(shape)
        what = f"One update with a batch of {size:,} images of shape {shape}"
        require_room_to_train(model, lambda: model.losses(trial, 0), size / 2, what, pixels)
