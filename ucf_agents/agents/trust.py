"""Scoring an agent's world model on new transitions, just before it may train on them."""

import torch
from torch import Tensor

from ucf_agents.agents.networks import AgentModel
from ucf_agents.data.replay import Experience
from ucf_agents.pretraining.diagnosis import Diagnosis

_BLOCK, _SCORED_ONE_IN = 128, 8  # in transitions, and in blocks
_HALF_LIFE, _FEWEST_SCORED = 500, 200  # in scored transitions
_MISLEADS_ABOVE, _BLIND_ABOVE = 1.5, 0.5
_REASONS = {
    "zc": "Tc predicts zc badly. Try more steps, or more dynamics_updates in pretraining.",
    "zu": "zu changes in ways that the model does not predict, as when actions change it with keys "
    "and doors. Set moving_uncontrollable if zu moves by itself, or raise controllable_size.",
    "outcome": "rewards and ends are predicted badly. Try more steps, or wider outcome_widths.",
}


class PlanningWarning(UserWarning):
    """An agent's model does badly on new transitions, so lookahead may mislead."""


class ModelDiagnosis(Diagnosis):
    subject = "The world model"


class Trust:
    """Lookahead replaces a Q-value by an imagined reward and the value of an imagined latent.

    That helps only if the result is nearer than the Q-value to what the real step then gives.
    Noisy Q-values make that test easy to pass, so the error that comes from zu must also be small
    beside that of assuming that the step changes nothing.
    """

    def __init__(self, model: AgentModel) -> None:
        self._model = model
        self.sums = dict.fromkeys(("count", "q", "lookahead", "standstill", *_REASONS), 0.0)

    def is_due(self, env_steps: int) -> bool:
        return not self._model.config.end_to_end and env_steps // _BLOCK % _SCORED_ONE_IN == 0

    @torch.no_grad()
    def score(self, batch: Experience) -> None:
        model, rows = self._model, torch.arange(len(batch.actions))
        after, rewards, discounts = (
            each[rows, batch.actions] for each in model.imagine(batch.states)
        )
        is_zc = (
            torch.arange(after.shape[1], device=after.device) < model.dynamics.sizes.controllable
        )
        true = batch.next_states
        mixed = [true, after, torch.where(is_zc, after, true), torch.where(is_zc, true, after)]
        real, imagined, by_zc, by_zu = model.q_values(torch.cat(mixed)).amax(dim=1).chunk(4)

        def with_real_outcome(values: Tensor) -> Tensor:
            return batch.rewards + model.config.discount * (1 - batch.terminated) * values

        present = model.q_values(batch.states)
        estimates = {
            "q": present[rows, batch.actions],
            "standstill": with_real_outcome(present.amax(dim=1)),
            "lookahead": rewards + discounts * imagined,
            "zc": with_real_outcome(by_zc),
            "zu": with_real_outcome(by_zu),
            "outcome": rewards + discounts * real,
        }
        errors = (torch.stack(list(estimates.values())) - with_real_outcome(real)).abs().sum(dim=1)
        added = {"count": len(rows), **dict(zip(estimates, errors.tolist(), strict=True))}
        kept = 0.5 ** (len(rows) / _HALF_LIFE)
        self.sums = {name: kept * self.sums[name] + added[name] for name in self.sums}

    def diagnosis(self) -> Diagnosis | None:
        if self.sums["count"] < _FEWEST_SCORED:
            return None
        ratio, missed = self._ratio("lookahead", "q"), self._ratio("zu", "standstill")
        problems = []
        if ratio > _MISLEADS_ABOVE:
            problems.append(
                f"On new transitions, a step of lookahead is {ratio:.1f} times as far off as the "
                "Q-values alone, so planning may play worse than the agent itself. The main cause "
                f"is that {_REASONS[max(_REASONS, key=self.sums.__getitem__)]}"
            )
        elif missed > _BLIND_ABOVE:
            problems.append(
                "On new transitions, lookahead misses much of what a step gains or loses, so "
                f"planning may play worse than the agent itself. The cause is that {_REASONS['zu']}"
            )
        return ModelDiagnosis(tuple(problems), {"lookahead_error": ratio, "zu_error": missed})

    def _ratio(self, error: str, baseline: str) -> float:
        return self.sums[error] / self.sums[baseline] if self.sums[baseline] else 0.0
