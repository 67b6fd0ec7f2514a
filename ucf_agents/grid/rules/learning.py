"""From evidence to rules."""

import numpy as np

from ucf_agents.grid.rules.carrying import Carrying, Change, Changes
from ucf_agents.grid.rules.evidence import Evidence
from ucf_agents.grid.rules.moves import NOISE_BELOW, WALK
from ucf_agents.grid.rules.rulebook import NOTHING, SAME, About, Ending, Outcome, Rule
from ucf_agents.grid.rules.splitting import Group, Leaf, Splitter
from ucf_agents.grid.seeing.network import FIRST_KIND
from ucf_agents.grid.steps import Kind, Steps

_MOST_EXACT_REWARDS = 4


def settle_carrying(evidence: Evidence, grounds: set[int]) -> Carrying:
    """Decide what the agent carries, and fill in the evidence's facts about that."""
    groups = [group for group in _groups(evidence, evidence.is_clear) if group.outcomes.any()]
    changes = Changes(evidence, grounds)

    def explain(holdings: np.ndarray) -> tuple[float, set[int]]:
        evidence.facts[:, About.HOLDS] = holdings
        total = 0.0
        doubtful = set()
        for group in groups:
            leaves, score = _split(evidence, group)
            total += score
            for facts, rows in leaves:
                if len(facts) > 1 or len(np.unique(group.outcomes[rows])) > 1:
                    doubtful |= {value for about, value in facts if about == About.HOLDS}
        return total, doubtful - {NOTHING}

    carrying = changes.best_carrying(explain)
    evidence.facts[:, About.HOLDS] = changes.holdings(carrying)
    return carrying


def learn_rules(evidence: Evidence, carrying: Carrying, chosen: np.ndarray) -> tuple[Rule, ...]:
    """The rules that the chosen steps give."""
    nothing_happens = (Outcome(1.0, evidence.steps.usual_reward),)
    rules = []
    for group in _groups(evidence, evidence.is_clear & chosen):
        leaves, _ = _split(evidence, group)
        own = [_rule(evidence, carrying, group, leaf) for leaf in leaves]
        while own and own[-1].outcomes == nothing_happens:
            own.pop()
        rules += own
    return tuple(rules)


def without_idle_carrying(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """A coin that no rule asks for is just gone. While exploring, it might yet matter."""
    asked_for = {symbol for rule in rules for symbol in rule.needs(About.HOLDS)}
    if NOTHING in asked_for:
        return rules

    def pruned(outcome: Outcome) -> Outcome:
        return outcome if outcome.takes in asked_for else outcome._replace(takes=NOTHING)

    return tuple(rule._replace(outcomes=tuple(map(pruned, rule.outcomes))) for rule in rules)


def _groups(evidence: Evidence, chosen: np.ndarray) -> list[Group]:
    steps = evidence.steps
    keys = np.where(chosen, evidence.verbs * evidence.facts.shape[2] + evidence.ahead, -1)
    changes_map = (evidence.new_ahead != SAME) | (evidence.new_beyond != SAME)
    is_event = evidence.moved | changes_map | (steps.kinds != Kind.FREE)
    groups = []
    for key in np.unique(keys[chosen]):
        own = np.flatnonzero(keys == key)
        # A reward of many sizes, such as one that shrinks with time, is one outcome.
        sizes = _numbered(steps.rewards[own].round(6))
        rewards = sizes if sizes.max() < _MOST_EXACT_REWARDS else steps.kinds[own]
        gists = _numbered(evidence.moved[own], changes_map[own], evidence.endings[own], rewards)
        outcomes = _numbered(gists, evidence.new_ahead[own], evidence.new_beyond[own])
        verb, ahead = divmod(int(key), evidence.facts.shape[2])
        groups.append(Group(verb, ahead, own, outcomes, gists, is_event[own]))
    return groups


def _numbered(*columns: np.ndarray) -> np.ndarray:
    """Numbers from 0 on that are the same for rows that are the same."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, own_numbers = np.unique(column, return_inverse=True)
        numbers = numbers * len(values) + own_numbers
    return np.unique(numbers, return_inverse=True)[1]


def _split(evidence: Evidence, group: Group) -> tuple[list[Leaf], float]:
    rows = np.arange(len(group.steps))
    if not group.outcomes.any():
        return [Leaf((), rows)], 0.0
    return Splitter(group, evidence.facts[group.steps]).leaves(rows)


def _rule(evidence: Evidence, carrying: Carrying, group: Group, leaf: Leaf) -> Rule:
    """Outcomes that differ only in the size of a gain, or of a cost, become one with the mean."""
    steps = evidence.steps
    own = group.steps[leaf.rows]
    columns = (evidence.moved, evidence.new_ahead, evidence.new_beyond, evidence.endings)
    results = np.stack([each[own] for each in (*columns, steps.kinds)], axis=1)
    distinct, numbers, counts = np.unique(results, axis=0, return_inverse=True, return_counts=True)
    counts[counts < NOISE_BELOW * len(own)] = 0
    outcomes = []
    for number in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        moved, new_ahead, new_beyond, ending, kind = distinct[number].tolist()
        mean_reward = float(steps.rewards[own[numbers.ravel() == number]].mean())
        change = Change(group.verb, group.ahead, new_ahead, new_beyond)
        outcome = Outcome(
            chance=float(counts[number] / counts.sum()),
            reward=steps.usual_reward if kind == Kind.FREE else mean_reward,
            moves=bool(moved),
            ahead=new_ahead,
            beyond=new_beyond,
            takes=carrying.takes.get(change, NOTHING),
            gives_up=carrying.gives_up.get(change, NOTHING),
            ending=ending,
        )
        outcomes.append(outcome)
    return Rule(group.verb, group.ahead, leaf.facts, tuple(outcomes))


def rules_of_kinds(
    usual: float, reward: float | None, reward_ends: bool, cost: float
) -> tuple[Rule, ...]:
    """The rules that go with the tile network's symbols, given the reward of each kind."""
    outcomes = {
        Kind.FREE: Outcome(1.0, usual, moves=True),
        Kind.ENDS: Outcome(1.0, usual, moves=True, ending=Ending.LOSS),
        Kind.COSTS: Outcome(1.0, cost, moves=True),
        Kind.REWARDS: Outcome(1.0, usual, moves=True),
    }
    if reward is not None:
        ending = Ending.WIN if reward_ends else Ending.NONE
        outcomes[Kind.REWARDS] = Outcome(1.0, reward, moves=True, ending=int(ending))
    return tuple(Rule(WALK, FIRST_KIND + kind, (), (each,)) for kind, each in outcomes.items())


def learn_rules_of_kinds(steps: Steps) -> tuple[Rule, ...]:
    is_reward = steps.kinds == Kind.REWARDS
    is_cost = steps.kinds == Kind.COSTS
    reward = float(steps.rewards[is_reward].mean()) if is_reward.any() else None
    cost = float(steps.rewards[is_cost].mean()) if is_cost.any() else steps.usual_reward
    reward_ends = bool(2 * steps.terminated[is_reward].sum() > is_reward.sum())
    return rules_of_kinds(steps.usual_reward, reward, reward_ends, cost)
