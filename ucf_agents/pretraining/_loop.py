"""The one loop that trains every method: first the encoder, then the predictors alone."""

import copy
import math
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ucf_agents._torch import Device, Optimiser, generator, pick_device, repeatable
from ucf_agents.config._presets import Changes, pretrain_config
from ucf_agents.config._training import PretrainConfig
from ucf_agents.data._transitions import Transitions
from ucf_agents.pretraining._batches import Batch, Sampler
from ucf_agents.pretraining._registry import method_class
from ucf_agents.pretraining._representation import Representation
from ucf_envs._checks import integer

REPORT_EVERY = 100

_COLLAPSED_BELOW = 0.003
_FRAMES_FOR_STATISTICS = 2000

Record = dict[str, float]


class CollapseWarning(UserWarning):
    """A part of the latent is nearly the same for every observation."""


class DivergedError(ArithmeticError):
    """A loss is not finite. `representation` holds the last weights known to be good."""

    def __init__(self, message: str, representation: Representation | None = None) -> None:
        super().__init__(message)
        self.representation = representation


def pretrain(
    data: Transitions,
    method: str = "ucf",
    seed: int = 0,
    *,
    steps: int | None = None,
    preset: str = "fast",
    config: PretrainConfig | Changes | None = None,
    device: Device = "auto",
    progress: bool = False,
    callback: Callable[[Representation, Record], object] | None = None,
) -> Representation:
    """Learn a representation from pixels and actions.

    The preset is chosen for `data.env_id`. `config` is a dict of changes to it, or a whole
    PretrainConfig. `steps` sets the encoder's updates, and scales the predictors' with them.
    `callback` gets the representation and the latest losses every 100 updates.
    """
    if not isinstance(data, Transitions):
        raise ValueError("data must come from collect() or Transitions.from_episodes().")
    method_class(method)
    config = pretrain_config(method, preset, data.env_id, config)
    if steps is not None:
        further = (
            config.dynamics_updates * integer("steps", steps, 0, 2**40) // (config.updates or 1)
        )
        config = config._with({"updates": steps, "dynamics_updates": further})
    trainer = Pretrainer(data, method, config, seed, pick_device(device))
    with tqdm(total=trainer.total, desc="pretraining", unit="update", disable=not progress) as bar:
        while trainer.done < trainer.total:
            record = trainer.step()
            bar.update()
            if record and callback:
                callback(trainer.representation, record)
    return trainer.finish()


class Pretrainer:
    def __init__(
        self,
        data: Transitions,
        method: str,
        config: PretrainConfig,
        seed: int,
        device: torch.device,
    ) -> None:
        self.config = config = method_class(method).settle(config, data)
        self.done, self.total = 0, config.updates + config.dynamics_updates
        spaces = data._spaces.scaled_to(data.frames)
        self.representation = Representation(method, config, data.env_id, spaces, seed).to(device)
        self._model = self.representation._model.requires_grad_(True)
        self._sampler = Sampler(data, generator(seed, "pretrain"), device)
        self._optimisers = {
            "encoder": Optimiser(self._model.learning_rates()),
            "dynamics": Optimiser([(self._model.dynamics, config.dynamics_lr)]),
        }
        self._frozen_latents: Tensor | None = None
        self._last_good = copy.deepcopy(self._model.state_dict())

    def step(self) -> Record | None:
        """One update. Every so often, and at the end of a phase, it returns the losses."""
        config = self.config
        with repeatable():
            if self.done < config.updates:
                phase, fraction = "encoder", self.done / config.updates
                losses = self._model.losses(Batch(self._sampler, config.batch_size), self.done)
            else:
                phase, fraction = "dynamics", (self.done - config.updates) / config.dynamics_updates
                losses = self._dynamics_losses(Batch(self._sampler, config.dynamics_batch_size))
            total = torch.stack(list(losses.values())).sum()
            if not math.isfinite(total.item()):
                raise self._diverged()
            if self.done % REPORT_EVERY == 0:
                self._last_good = copy.deepcopy(self._model.state_dict())
            self._optimisers[phase].step(total, min(1, 2 - 2 * fraction) if config.decay_lr else 1)
        self.done += 1
        if self.done in (config.updates // 2, config.updates):
            self._inspect_latent()
        if self.done % REPORT_EVERY and self.done not in (config.updates, self.total):
            return None
        return {"update": self.done} | {name: loss.item() for name, loss in losses.items()}

    def finish(self) -> Representation:
        self.representation.zero_grad()
        return self.representation.requires_grad_(False)

    def state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "weights": self._model.state_dict(),
            "optimisers": {name: each.state() for name, each in self._optimisers.items()},
            "rng": self._sampler.rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.done, self._last_good = state["done"], state["weights"]
        self._model.load_state_dict(state["weights"])
        for name, optimiser in self._optimisers.items():
            optimiser.restore(state["optimisers"][name])
        self._sampler.rng.bit_generator.state = state["rng"]

    def _dynamics_losses(self, batch: Batch) -> dict[str, Tensor]:
        if self._frozen_latents is None:
            self._frozen_latents = self.representation._encode(self._sampler.data.frames)
        now, after = (self._frozen_latents[batch.tensor(at)] for at in (batch.now, batch.after))
        return self._model.dynamics.losses(now, batch.actions, after, moving=True)

    def _inspect_latent(self) -> None:
        """Warn of collapse and, once the encoder is final, record the latent's centre and scale."""
        frames = self._sampler.data.frames
        latents = self.representation._encode(frames[:: -(-len(frames) // _FRAMES_FOR_STATISTICS)])
        if not latents.isfinite().all():
            raise self._diverged()
        for name, part in self.representation._split(latents)._asdict().items():
            if part.numel() and (spread := part.var(dim=0).sum().sqrt()) < _COLLAPSED_BELOW:
                message = (
                    f"The {name} latent is collapsing: its spread is {spread:.1e} after "
                    f"{self.done} updates. {self._model.collapse_advice}"
                )
                warnings.warn(message, CollapseWarning, stacklevel=4)
        if self.done == self.config.updates:
            self._model.dynamics.scaler.fit(latents)

    def _diverged(self) -> DivergedError:
        self._model.load_state_dict(self._last_good)
        return DivergedError(
            f"The loss is not finite at update {self.done}; the last good weights are kept. "
            "Lower encoder_lr and the other learning rates.",
            self.finish(),
        )
