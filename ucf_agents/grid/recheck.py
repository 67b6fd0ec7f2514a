"""Checking a model that was not just learned, such as one whose rules were edited."""

import dataclasses
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ucf_agents.core.compute import generator
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.collect import collect
from ucf_agents.data.transitions import Transitions
from ucf_agents.grid.belief import Belief, Successor
from ucf_agents.grid.checks import MOST_MISSED_EVENTS, MOST_MISSED_STEPS, GridWarning
from ucf_agents.grid.memory import Memory
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.model import SUBJECT, GridModel
from ucf_agents.grid.planner import GridPlanner
from ucf_agents.grid.playtest import Playtest
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.search.heuristics import winning_rules
from ucf_agents.grid.seeing.frames import FrameReader
from ucf_agents.grid.words import expectation_in_words, trigger_in_words
from ucf_agents.rules import engine
from ucf_agents.rules.form import ANY, falling_counts
from ucf_envs.checks import integer

_FEWEST_STEPS = 100
_FEWEST_MISSES = 3

Case = tuple[int, int, int]
"""A verb, the symbol ahead, and the matcher's number of the rule that applies."""


def check_grid_model(
    model: GridModel,
    source: AnyEnv | Transitions,
    steps: int = 3000,
    seed: int = 0,
) -> GridModel:
    """Return a model with a new verdict, and raise a `GridWarning` for each problem in it.

    It compares each step with what the rules expect. In an env, those are random steps and the
    planner's own, and it then plays real episodes, as `explore_grid` does.

    Args:
        model: Any grid model, such as one whose rules were edited.
        source: An env, a vector env, or a dataset.
        steps: The most steps that it takes in an env.
        seed: The seed of the env and of the random steps.
    """
    if not isinstance(model, GridModel):
        raise ValueError("check_grid_model takes a model from load_grid_model or explore_grid.")
    third = integer("steps", steps, 3 * _FEWEST_STEPS, 10**6) // 3
    if isinstance(source, Transitions):
        dataclasses.replace(model.spaces, shape=source.spaces.shape).require_same(source.spaces)
        model = _compared(model, [source])
    else:
        planner = GridPlanner(model, search_limit=Playtest.SEARCH_LIMIT)
        planner.require_fit(source)
        policies = [None, planner][: 1 + model.rulebook.has_reward]
        with warnings.catch_warnings(action="ignore"):  # what goes wrong shows in the verdict
            datasets = [collect(source, third, seed, policy=each) for each in policies]
        model = _compared(model, datasets)
        if winning_rules(model.rulebook.rules) and model.diagnosis.ok:
            playtest = Playtest(model, generator(seed, "playtest"))
            playtest.play([source], third)
            model = playtest.judged()
    model.diagnosis.warn(GridWarning)
    return model


def _compared(model: GridModel, datasets: Sequence[Transitions]) -> GridModel:
    rulebook = model.rulebook
    tries: Counter[Case] = Counter()
    misses: Counter[Case] = Counter()
    mistakes: dict[Case, Mistake | None] = {}
    for case, mistake in (each for data in datasets for each in _replayed(model, data)):
        tries[case] += 1
        misses[case] += bool(mistake)
        mistakes[case] = mistakes.get(case) or mistake
    wrong = [
        case
        for case, count in misses.most_common()
        if count >= _FEWEST_MISSES and count > MOST_MISSED_EVENTS * tries[case]
    ]
    problems = [
        f"{trigger_in_words(model.reader, rulebook, *case[:2])} went otherwise in {misses[case]} "
        f"of {tries[case]} steps. {expectation_in_words(model.reader, rulebook, case[2])}"
        for case in wrong[:3]
    ]
    missed = misses.total() / tries.total()
    if missed > MOST_MISSED_STEPS and not problems:
        problems.append(f"{missed:.0%} of the steps did not go as it expects.")
    wins = [n for n, rule in enumerate(rulebook.rules, start=1) if winning_rules([rule])]
    used = {rule for *_, rule in tries}
    if tries.total() < _FEWEST_STEPS:
        problems.append("The data is too little to check it on. Collect more steps.")
    elif not (problems or rulebook.is_for_survival or used.intersection(wins)):
        problems.append("No step was one that its rules say wins. Give it play that has wins.")
    kinds = [rule._replace(anchor=ANY) for rule in rulebook.rules]
    unused = len(set(kinds) - {kinds[number - 1] for number in used if number})
    notes = [f"It was compared with {tries.total():,} steps."]
    notes += [f"{unused} of its {len(set(kinds))} rules for actions applied in none."] * bool(
        unused
    )
    scores = {"unexpected_steps": missed}
    diagnosis = Diagnosis(tuple(problems), scores, notes=(" ".join(notes),), subject=SUBJECT)
    [(worst, _)] = misses.most_common(1)
    mistake = mistakes[[*wrong, worst][0]] if problems else None
    return dataclasses.replace(model, diagnosis=diagnosis, mistake=mistake)


def _replayed(model: GridModel, data: Transitions) -> Iterator[tuple[Case, Mistake | None]]:
    rulebook, frames = model.rulebook, FrameReader(model.reader)
    memory = Memory(model.reader, rulebook)
    actions = data.spaces.action_indices(data.actions).tolist()
    last_frame, is_away = -1, False
    for step, frame in enumerate(data.frame_index.tolist()):
        if frame != last_frame:
            belief = memory.at_start(frames.read(data.frames[frame])[0][0]).belief
        [view], _ = frames.read(data.frames[last_frame := frame + 1])
        action, is_end = actions[step], bool(data.terminated[step])
        expected = [each.belief for each in rulebook.successors(belief, action)]
        update = memory.updated(belief, action, expected[0], view, goes_on=True)
        # A last frame may show anything, and so may one after a reward.
        is_last = is_end or data.truncated[step]
        is_wrong = update.is_surprise and not is_last
        if rulebook.capacities:  # its rewards and ends depend on the whole episode
            is_wrong |= _stock(rulebook, update.belief) not in (
                _stock(rulebook, b) for b in expected
            )
        else:
            payoffs = rulebook.next(belief, action)
            is_wrong |= not any(_fits(rulebook, o, data.rewards[step], is_end) for o in payoffs)
        words = f"After {model.action_names[action]} the reward was {data.rewards[step]:.3g}."
        maps = (belief.with_movers(), update.belief.with_movers())
        if not is_away:
            mistake = Mistake(*maps, belief.cell, update.belief.cell, words) if is_wrong else None
            yield _case_of(rulebook, belief, action), mistake
        belief, is_away = update.belief, update.is_away


def _stock(rulebook: Rulebook, belief: Belief) -> list[int]:
    """The counts that only the agent changes."""
    falling = falling_counts(rulebook.stated)
    tops = rulebook.capacities.items()
    return [min(belief.carried.count(each), top) for each, top in tops if each not in falling]


def _fits(rulebook: Rulebook, expected: Successor, reward: float, terminated: bool) -> bool:
    spreads = [each.spread for each in rulebook.outcomes if each.reward == expected.reward]
    is_alike = math.isclose(expected.reward, reward, rel_tol=1e-3, abs_tol=1e-6)
    is_alike |= any(spreads) and (not terminated or np.sign(reward) == np.sign(expected.reward))
    return expected.terminated == terminated and bool(is_alike)


def _case_of(rulebook: Rulebook, belief: Belief, action: int) -> Case:
    world = rulebook.world(belief)
    tried = max(rulebook.tries_of(belief.pose, action), key=lambda each: each["chance"])
    rule, agent = engine.rule_at(rulebook.table, world, *belief.cell, tried)
    return int(agent.verb), int(world.values[engine.cell_ahead(world, agent, 1)]), int(rule)
