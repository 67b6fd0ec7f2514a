"""Prequential evaluation of a world model: each transition is scored before it is trained on.

Lookahead replaces a Q-value by an imagined reward and the value of an imagined latent. That helps
only if the result is nearer than the Q-value to the target that the real step then gives.
"""

import torch
from torch import Tensor

from ucf_agents.agents.networks import AgentModel
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.data.replay import Experience

_BLOCK_STEPS = 128
_SCORED_ONE_BLOCK_IN = 8
_HALF_LIFE = 500  # in scored transitions
_FEWEST_SCORED = 200
_MISLEADS_ABOVE = 1.5
_BLIND_ABOVE = 0.5
_HARMLESS_SHARE_OF_GAP = 0.25  # an error far below the gap between actions changes no choice
_CAUSES = {
    "zc": "Tc predicts zc badly. Try more steps, or more dynamics_updates in pretraining.",
    "zu": "zu changes in ways that the model does not predict, as when actions change it with keys "
    "and doors. Set moving_uncontrollable if zu moves by itself, or raise controllable_size.",
    "outcome": "rewards and ends are predicted badly. Try more steps, or wider outcome_widths.",
}


class PlanningWarning(UserWarning):
    """An agent's model does badly on new transitions, so lookahead may mislead."""


class ModelCheck:
    """Keeps decaying sums of the errors of several estimates of the target."""

    def __init__(self, model: AgentModel) -> None:
        self._model = model
        self.sums = dict.fromkeys(("count", "gap", "q", "lookahead", "standstill", *_CAUSES), 0.0)

    def is_due(self, env_steps: int) -> bool:
        is_scored_block = env_steps // _BLOCK_STEPS % _SCORED_ONE_BLOCK_IN == 0
        return is_scored_block and not self._model.config.end_to_end

    @torch.no_grad()
    def score(self, batch: Experience) -> None:
        model = self._model
        taken = (torch.arange(len(batch.actions)), batch.actions)
        imagined, rewards, discounts = (each[taken] for each in model.imagine(batch.states))
        real = batch.next_states
        size = model.dynamics.sizes.controllable
        q_values = model.q_values(batch.states)

        def value(latents: Tensor) -> Tensor:
            return model.q_values(latents).amax(dim=1)

        def with_real_reward(latents: Tensor) -> Tensor:
            return batch.rewards + model.config.discount * (1 - batch.terminated) * value(latents)

        estimates = {
            "q": q_values[taken],
            "lookahead": rewards + discounts * value(imagined),
            "standstill": with_real_reward(batch.states),
            # In each of these one part alone is imagined, which shows where an error comes from.
            "zc": with_real_reward(torch.cat([imagined[:, :size], real[:, size:]], dim=1)),
            "zu": with_real_reward(torch.cat([real[:, :size], imagined[:, size:]], dim=1)),
            "outcome": rewards + discounts * value(real),
        }
        targets = with_real_reward(real)
        added = {name: float((each - targets).abs().sum()) for name, each in estimates.items()}
        added["gap"] = float((q_values.amax(dim=1) - q_values.mean(dim=1)).sum())
        added["count"] = len(targets)
        kept = 0.5 ** (len(targets) / _HALF_LIFE)
        self.sums = {name: kept * self.sums[name] + added[name] for name in self.sums}

    def diagnosis(self) -> Diagnosis | None:
        if self.sums["count"] < _FEWEST_SCORED:
            return None
        lookahead_error = self._ratio("lookahead", "q")
        # Noisy Q-values make the first test easy to pass, so zu's error has a test of its own.
        zu_error = self._ratio("zu", "standstill")
        floor = _HARMLESS_SHARE_OF_GAP * self.sums["gap"]
        problems = []
        if lookahead_error > _MISLEADS_ABOVE and self.sums["lookahead"] > floor:
            main_cause = max(_CAUSES, key=lambda name: self.sums[name])
            problems.append(
                f"On new transitions, a step of lookahead is {lookahead_error:.1f} times as far "
                "off as the Q-values alone, so planning may play worse than the agent itself. The "
                f"main cause is that {_CAUSES[main_cause]}"
            )
        elif zu_error > _BLIND_ABOVE and self.sums["zu"] > floor:
            problems.append(
                "On new transitions, lookahead misses much of what a step gains or loses, so "
                f"planning may play worse than the agent itself. The cause is that {_CAUSES['zu']}"
            )
        scores = {"lookahead_error": lookahead_error, "zu_error": zu_error}
        return Diagnosis(tuple(problems), scores, subject="The world model")

    def _ratio(self, error: str, baseline: str) -> float:
        return self.sums[error] / self.sums[baseline] if self.sums[baseline] else 0.0
