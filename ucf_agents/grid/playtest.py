"""The last check of a model: real episodes, set beside what the model predicts of them."""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.stats import poisson

from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.rollout import Rollout
from ucf_agents.grid.belief import Belief
from ucf_agents.grid.exploring.runner import new_seed
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.planner import GridPlan, GridPlanner
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import Ending

_EPISODES = 30
_FEWEST_EPISODES = 3
_FEW_EPISODES, _WON_OF_FEW = 10, 0.75  # so few can hardly show that a loss was no luck
_STUCK_AFTER = 10  # steps without a way
_RANDOM_STEPS = 40  # after that, to see whether there is one after all
_RAREST_WAYS = 0.15  # as a share of the episodes
_OVERDUE_AFTER = 60  # steps, or this many times those of the longest win:
_OVERDUE_TIMES = 2
_USUAL_MISHAPS = 0.04  # the share of the episodes that a good model loses, as to a step limit
_BY_LUCK_BELOW = 0.01


@dataclasses.dataclass
class _Episode:
    steps: int = 0
    idle_steps: int = 0
    had_a_way: bool = False
    hazard: float = 0.0
    """The sum of the chances of losing that the model gave its own actions."""
    is_won: bool = False
    gave_up: bool = False

    @property
    def is_stuck(self) -> bool:
        return self.idle_steps > _STUCK_AFTER

    @property
    def is_hopeful(self) -> bool:
        """It is not if the agent looked at all that it could, and there was no way."""
        return self.had_a_way or self.gave_up or not self.idle_steps


class Playtest:
    SEARCH_LIMIT = 300_000

    def __init__(self, model: GridModel, rng: np.random.Generator) -> None:
        self.steps = 0
        self._model, self._rng = model, rng
        self._episodes: list[_Episode] = []
        self._mistake: Mistake | None = None

    def play(self, envs: Sequence[AnyEnv], steps: int) -> None:
        for number, env in enumerate(envs, start=1):
            with warnings.catch_warnings(action="ignore"):  # what goes wrong shows in the wins
                self._play(env, steps * number // len(envs), _EPISODES * number // len(envs))

    def judged(self) -> GridModel:
        """The model, with the episodes in its verdict."""
        old, episodes = self._model.diagnosis, self._episodes
        wins = sum(each.is_won and not each.is_stuck for each in episodes)
        lucky = sum(each.is_won and each.is_stuck for each in episodes)
        hopeful = sum(each.is_hopeful for each in episodes)
        risks = min(sum(each.hazard for each in episodes if each.is_hopeful), hopeful)
        facts = (
            f"It won {wins} of {len(episodes)} real episodes, and predicted {hopeful - risks:.0f}."
        )
        by_luck = poisson.sf(hopeful - wins - 1, risks + _USUAL_MISHAPS * hopeful)
        is_short = len(episodes) < _FEW_EPISODES and wins < _WON_OF_FEW * (hopeful - risks)
        problem = ""
        if len(episodes) < _FEWEST_EPISODES:
            problem = "Too few steps were left to play real episodes with it. Give it more steps."
        elif lucky > _USUAL_MISHAPS * len(episodes):
            problem = (
                f"{facts} Random steps won {lucky} in which it saw no way. Give it more steps."
            )
        elif hopeful < _RAREST_WAYS * len(episodes):
            problem = f"{facts} In most it found no way. If those can be won, give it more steps."
        elif by_luck < _BY_LUCK_BELOW or 2 * wins < hopeful or is_short:
            problem = f"{facts} Give it more steps, or use pretrain and DDQN."
        if hopeful < len(episodes):
            facts += f" By its rules, {len(episodes) - hopeful} could not be won."
        scores = {"played": len(episodes), "won": wins, "predicted_wins": hopeful - risks}
        diagnosis = dataclasses.replace(
            old,
            problems=old.problems + (problem,) * bool(problem),
            notes=(facts,) * (not problem) + old.notes,
            scores=old.scores | {name: float(value) for name, value in scores.items()},
        )
        mistake = self._model.mistake or (self._mistake if problem else None)
        return dataclasses.replace(self._model, diagnosis=diagnosis, mistake=mistake)

    def _play(self, env: AnyEnv, most_steps: int, most_episodes: int) -> None:
        planner = GridPlanner(self._model, search_limit=self.SEARCH_LIMIT)
        rollout = Rollout(env, new_seed(self._rng))
        running = {row: _Episode() for row in range(rollout.count)}
        while running and self.steps + rollout.count <= most_steps:
            rows = [row for row in running if not rollout.is_resetting[row]]
            active = [row in rows and not running[row].is_stuck for row in range(rollout.count)]
            starts = rollout.episode_starts
            actions = planner.act(rollout.observations, episode_start=starts, active=active)
            actions = np.where(
                active, actions, self._model.spaces.random_actions(self._rng, len(active))
            )
            step = rollout.step(actions)
            self.steps += rollout.count
            for row in rows:
                episode, action, reward = running[row], int(actions[row]), float(step.rewards[row])
                episode.is_won = bool(step.terminated[row]) and _is_win(
                    self._model.rulebook, reward
                )
                if active[row]:
                    belief, plan = planner.last(row)
                    self._count(episode, belief, action, plan)
                    if step.terminated[row] and not episode.is_won:
                        self._note_loss(belief, action, step.next_observations[row])
                else:
                    episode.idle_steps += 1
                is_over = step.terminated[row] or step.truncated[row]
                if is_over or episode.idle_steps > _STUCK_AFTER + _RANDOM_STEPS:
                    self._episodes.append(running.pop(row))
            # Episodes that have begun are played out, or the quick wins would count for too much.
            if len(self._episodes) + len(running) < most_episodes:
                rollout = rollout if running else Rollout(env, new_seed(self._rng))
                starting = np.flatnonzero(rollout.episode_starts).tolist()
                running = {row: _Episode() for row in starting} | running
        longest = max((each.steps for each in self._episodes if each.is_won), default=0)
        overdue = max(_OVERDUE_AFTER, _OVERDUE_TIMES * longest)
        self._episodes += [each for each in running.values() if each.steps > overdue]

    def _count(self, episode: _Episode, belief: Belief, action: int, plan: GridPlan) -> None:
        episode.steps += 1
        episode.had_a_way |= bool(plan.reachable) and not plan.is_looking
        episode.gave_up |= plan.gave_up
        episode.idle_steps = 0 if plan.reachable else episode.idle_steps + 1
        episode.hazard += self._hazard(belief, action)

    def _hazard(self, belief: Belief, action: int) -> float:
        ends = (each for each in self._model.next(belief, action) if each.terminated)
        return sum(each.chance for each in ends if not _is_win(self._model.rulebook, each.reward))

    def _note_loss(self, belief: Belief, action: int, frame: np.ndarray) -> None:
        if not self._hazard(belief, action):
            after = self._model.believe(frame)
            maps = (belief.with_movers(), after.with_movers())
            words = f"Action {action} lost the episode, which the rules gave no chance."
            self._mistake = Mistake(*maps, belief.cell, after.cell, words)


def _is_win(rulebook: Rulebook, reward: float) -> bool:
    """For the last reward of an episode. A win pays, or else is the cheapest way to end."""
    outcomes = (each for rule in rulebook.stated for each in rule.outcomes)
    least = min(each.reward for each in outcomes if each.ending == Ending.WIN)
    usual = max(rulebook.usual_reward, 0)
    return reward > usual + 1e-6 if least > usual else bool(np.isclose(reward, least))
