"""The learning half of Double DQN: the replay, the target network and one update."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ucf_agents.agents.losses import double_q_loss, outcome_losses, with_observed
from ucf_agents.agents.model_check import ModelCheck
from ucf_agents.agents.networks import AgentModel
from ucf_agents.agents.off_policy import OffPolicyLearner
from ucf_agents.core.compute import LARGE_BATCH, Record, repeatable, require_room_to_train
from ucf_agents.core.optimiser import Optimiser
from ucf_agents.data.replay import Experience, Outcomes, Replay
from ucf_agents.data.rollout import Step
from ucf_agents.networks.layers import to_tensor

_LOWEST_RATE_FACTOR = 0.02


class Learner(OffPolicyLearner):
    def __init__(self, model: AgentModel) -> None:
        config = model.config
        self._most_return_steps = max(config.return_steps, config.first_return_steps)
        links = self._most_return_steps > 1
        super().__init__(model.representation, config, model.exploration, links)
        self.model = model
        self.target = copy.deepcopy(model.q).requires_grad_(False)
        if not self.config.target_encoder:
            self.target.encoder = None
        self._paired_weights = [
            (old, model.q.get_parameter(name)) for name, old in self.target.named_parameters()
        ]
        self.model_check = ModelCheck(model)
        self._optimiser = Optimiser(
            [
                (model.q.encoder, self.config.encoder_lr_factor * self.config.q_lr),
                (model.q.head, self.config.q_lr),
                (model.dynamics, self.config.transition_lr),
                (model.outcomes, self.config.outcome_lr),
            ],
            self.config.q_matrix_lr,
            self.config.weight_decay,
            for_muon=model.q.parameters(),
        )

    def fresh_states(self, frames: np.ndarray) -> Tensor:
        """What the replay stores: latents, or the frames themselves if the encoder trains."""
        if self.config.end_to_end:
            checked, _ = self.spaces.as_batch(frames)
            return to_tensor(checked.copy(), self.model.representation.device)
        return self.model.encode(frames)

    def observe(self, step: Step) -> Experience:
        rows = np.flatnonzero(step.valid)
        # Learn before the next frame is encoded, so that a resumed run encodes that frame alike.
        if self.config.keeps_seeing and len(rows):
            self.states(step.observations)
            method = self.representation.model
            method.learn_from_play(step.observations[rows], step.next_observations[rows])
        steps_before = self.exploration.env_steps
        batch = super().observe(step)
        if len(rows) and self._updates and self.model_check.is_due(steps_before):
            self.model_check.score(batch)
        return batch

    def _experience(self, *columns: Any) -> Experience:
        batch = super()._experience(*columns)
        if self.config.reward_signs:
            batch.rewards.sign_()
        if self.config.ends_when_unseen:
            sees_agent = self.representation.model.sees_agent
            batch.terminated[sees_agent(batch.states) & ~sees_agent(batch.next_states)] = 1
        return batch

    def _replay_for(self, states: Tensor) -> Replay:
        size = self.config.batch_size
        is_large = self.config.end_to_end and size * states[:1].numel() > LARGE_BATCH
        if self.replay is None and is_large:
            q = self.model.q
            what = f"One update with a batch of {size:,} images of shape {self.spaces.shape}"
            require_room_to_train(q, lambda: q(states[:1]), size, what, size * states[0].numel())
        return super()._replay_for(states)

    def update(self) -> Record:
        config = self.config
        env_steps = self.exploration.env_steps
        if self.replay is None or len(self.replay) < config.warmup_steps:
            return {}
        if (similarity := self.model.q.similarity) and not similarity.is_fitted:
            similarity.fit(self.replay)
            self.target.load_state_dict(self.model.q.state_dict())
        with repeatable():
            losses = self._losses(self.replay)
            values = torch.stack(list(losses.values()))
            if not values.isfinite().all():
                raise FloatingPointError(
                    f"The agent's loss is not finite after {env_steps} steps. "
                    "Lower the learning rates, or scale the rewards."
                )
            left = max(1 - env_steps / config.steps, _LOWEST_RATE_FACTOR)
            self._optimiser.step(values.sum(), left if config.decay_lr else 1)
        self._updates += 1
        with torch.no_grad():
            for old, new in self._paired_weights:
                old.lerp_(new, config.target_rate)
        return dict(zip(losses, values.tolist(), strict=True))

    def state(self) -> dict[str, Any]:
        encoder = self.model.representation.encoder
        return super().state() | {
            "weights": self.model.networks.state_dict(),
            "encoder": encoder.state_dict() if self.config.keeps_seeing else None,
            "trust": self.model_check.sums,
            "target": self.target.state_dict(),
            "optimiser": self._optimiser.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.model.networks.load_state_dict(state["weights"])
        self.target.load_state_dict(state["target"])
        if self.config.keeps_seeing:
            self.model.representation.encoder.load_state_dict(state["encoder"])
        self.model_check.sums |= state.get("trust", {})
        self._optimiser.restore(state["optimiser"])

    def _losses(self, replay: Replay) -> dict[str, Tensor]:
        config = self.config
        model = self.model
        batch = replay.at(slots := replay.sample(config.batch_size, self.exploration.rng))
        discounts = config.discount * (1 - batch.terminated)
        observed = Outcomes(batch.next_states, batch.rewards, discounts)
        if (steps := self._return_steps()) > 1:
            observed = replay.outcomes(slots, steps, config.discount)
        losses = {"q": self._q_loss(batch, observed)}
        if config.end_to_end or self._updates % config.updates_per_model_update:
            return losses
        if config.transition_lr:
            moving = config.moving_uncontrollable
            losses |= model.dynamics.losses(batch.states, batch.actions, batch.next_states, moving)
        if config.outcome_lr:
            predicted = model.outcomes(batch.states, batch.actions)
            losses |= outcome_losses(predicted, batch.rewards, discounts)
        return losses

    def _return_steps(self) -> int:
        shrunk = min(2 * self.exploration.env_steps / self.config.steps, 1)
        return round(self._most_return_steps ** (1 - shrunk) * self.config.return_steps**shrunk)

    def _q_loss(self, batch: Experience, observed: Outcomes) -> Tensor:
        values = self.model.q(batch.states)
        with torch.no_grad():
            if self.config.imagined_targets:
                pairs = zip(self.model.imagine(batch.states), observed, strict=True)
                after, rewards, discounts = (with_observed(a, batch.actions, b) for a, b in pairs)
            else:
                after, rewards, discounts = (each[:, None] for each in observed)
            online, target = (
                each.unflatten(0, rewards.shape) for each in self._next_values(after.flatten(0, 1))
            )
        shortfalls = (values.amax(dim=1, keepdim=True) - values).detach()
        if not self.config.imagined_targets:
            values = values.gather(1, batch.actions[:, None])
            shortfalls = shortfalls.gather(1, batch.actions[:, None])
        rewards = rewards - self.config.action_gap * shortfalls
        return double_q_loss(values, rewards, discounts, online, target)

    def _next_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The Q-values of the online network, and those of the target network."""
        latents = self.model.q.latents(states)
        for_target = states if self.config.target_encoder else latents
        return self.model.q.of_latents(latents), self.target(for_target)
