"""The learning half of Double DQN: the replay, the target network and one update."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ucf_agents.agents.losses import double_q_loss, outcome_losses, with_observed
from ucf_agents.agents.model_check import ModelCheck
from ucf_agents.agents.networks import AgentModel
from ucf_agents.core.compute import LARGE_BATCH, Record, repeatable, require_room_to_train
from ucf_agents.core.optimiser import Optimiser
from ucf_agents.core.pixels import as_numpy
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.replay import NO_SLOT, Experience, Outcomes, Replay
from ucf_agents.data.rollout import Step
from ucf_agents.data.transitions import Transitions
from ucf_agents.networks.layers import to_tensor

_LOWEST_RATE_FACTOR = 0.02


class Learner:
    def __init__(self, model: AgentModel) -> None:
        self.model = model
        self.config = model.config
        self.exploration = model.exploration
        self.spaces = model.representation.spaces
        self.target = copy.deepcopy(model.q).requires_grad_(False)
        if not self.config.target_encoder:
            self.target.encoder = None
        self._paired_weights = [
            (old, model.q.get_parameter(name)) for name, old in self.target.named_parameters()
        ]
        self.replay: Replay | None = None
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
        self._most_return_steps = max(self.config.return_steps, self.config.first_return_steps)
        self._updates = 0
        self._latest_slots = np.empty(0, np.int64)  # one for each env
        self._last_encoded: tuple[np.ndarray, Tensor] | None = None

    def fresh_states(self, frames: np.ndarray) -> Tensor:
        """What the replay stores: latents, or the frames themselves if the encoder trains."""
        if self.config.end_to_end:
            checked, _ = self.spaces.as_batch(frames)
            return to_tensor(checked.copy(), self.model.representation.device)
        return self.model.encode(frames)

    def states(self, frames: np.ndarray) -> Tensor:
        """A loop shows each batch of frames up to three times, but it is encoded only once."""
        if self._last_encoded is None or not np.array_equal(self._last_encoded[0], frames):
            self._last_encoded = frames.copy(), self.fresh_states(frames)
        return self._last_encoded[1]

    def observe(self, step: Step) -> None:
        before = self.states(step.observations)
        rows = np.flatnonzero(step.valid)
        # Learn before `after` is encoded, so that a resumed run encodes that frame alike.
        if self.config.keeps_seeing and len(rows):
            method = self.model.representation.model
            method.learn_from_play(step.observations[rows], step.next_observations[rows])
        after = self.states(step.next_observations)
        columns = (before, step.actions, step.rewards, after, step.terminated)
        batch = self._experience(*(column[rows] for column in columns))
        replay = self._replay_for(batch.states)
        slots = np.full(len(before), NO_SLOT)
        slots[rows] = replay.add(batch)
        if self._most_return_steps > 1 and len(self._latest_slots) == len(slots):
            replay.link(self._latest_slots, slots)
        self._latest_slots = np.where(step.truncated, NO_SLOT, slots)
        if len(rows) and self._updates and self.model_check.is_due(self.exploration.env_steps):
            self.model_check.score(batch)
        self.exploration.env_steps += len(rows)

    def remember(self, data: Transitions) -> None:
        states = self.fresh_states(data.frames)
        at = data.frame_index
        columns = (states[at], data.actions, data.rewards, states[at + 1], data.terminated)
        batch = self._experience(*columns)
        replay = self._replay_for(batch.states)
        slots = replay.add(batch)
        if self._most_return_steps > 1:
            replay.link(np.where(np.diff(at) == 1, slots[:-1], NO_SLOT), slots[1:])

    def _experience(
        self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any
    ) -> Experience:
        rewards = checked_rewards(rewards, len(actions))
        if self.config.reward_signs:
            rewards = np.sign(rewards.astype(float))
        actions = torch.tensor(self.spaces.action_indices(actions), device=before.device)
        rewards, terminated = (
            torch.tensor(each, dtype=torch.float32, device=before.device)
            for each in (rewards, terminated)
        )
        if self.config.ends_when_unseen:
            sees_agent = self.model.representation.model.sees_agent
            terminated[sees_agent(before) & ~sees_agent(after)] = 1
        return Experience(before, actions, rewards, after, terminated)

    def _replay_for(self, states: Tensor) -> Replay:
        if self.replay is None:
            size = self.config.batch_size
            q = self.model.q
            if self.config.end_to_end and size * states[:1].numel() > LARGE_BATCH:
                what = f"One update with a batch of {size:,} images of shape {self.spaces.shape}"
                require_room_to_train(
                    q, lambda: q(states[:1]), size, what, size * states[0].numel()
                )
            self.replay = Replay(self.config.replay_size, states)
        return self.replay

    def update(self) -> Record:
        config = self.config
        env_steps = self.exploration.env_steps
        if self.replay is None or len(self.replay) < config.warmup_steps:
            return {}
        if (likeness := self.model.q.likeness) and not likeness.is_fitted:
            likeness.fit(self.replay)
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
        return {
            "env_steps": self.exploration.env_steps,
            "weights": self.model.networks.state_dict(),
            "encoder": encoder.state_dict() if self.config.keeps_seeing else None,
            "updates": self._updates,
            "trust": self.model_check.sums,
            "target": self.target.state_dict(),
            "optimiser": self._optimiser.state(),
            "replay": self.replay.state() if self.replay else None,
            "latest_slots": self._latest_slots,
            "rng": self.exploration.rng.bit_generator.state,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.exploration.env_steps = state["env_steps"]
        self._updates = state["updates"]
        self.model.networks.load_state_dict(state["weights"])
        self.target.load_state_dict(state["target"])
        if self.config.keeps_seeing:
            self.model.representation.encoder.load_state_dict(state["encoder"])
        self.model_check.sums |= state.get("trust", {})
        self._optimiser.restore(state["optimiser"])
        self.exploration.rng.bit_generator.state = state["rng"]
        self._latest_slots = as_numpy(state.get("latest_slots", self._latest_slots))
        if state["replay"]:
            example = state["replay"]["states"].to(self.model.representation.device)
            self.replay = Replay(self.config.replay_size, example)
            self.replay.restore(state["replay"])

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
