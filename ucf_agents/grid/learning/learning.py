"""Rule induction with decision trees: first the effects, and then the reward and the ending."""

from collections.abc import Sequence

import numpy as np

from ucf_agents.grid.learning.carrying import Carrying, Takings
from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.learning.moves import NOISE_BELOW
from ucf_agents.grid.learning.splitting import ActionTree, Labels, RecipeTree
from ucf_agents.rules.form import (
    ANY,
    ANYTHING,
    MANY,
    OUTSIDE,
    OWN,
    STEP,
    WALK,
    About,
    Does,
    Ending,
    Outcome,
    Precondition,
    Rule,
    achievement_of,
)
from ucf_agents.rules.tree import Leaf

_MOST_EXACT_REWARDS = 4
_FEWEST_RARE_OUTCOMES = 3
_UNEXPLAINED_ABOVE = 0.2  # the share of the steps whose conditions leave their reward open


def usual_reward(evidence: Evidence) -> float:
    """That of a plain step. Where it varies, as a shaped reward does, it is taken to be none."""
    is_plain = (evidence.effects == evidence.effect_lists.index((STEP,))) & (evidence.endings == 0)
    rewards = evidence.steps.rewards[is_plain]
    if not len(rewards):
        return evidence.steps.usual_reward
    goes_either_way = min((rewards > 0).mean(), (rewards < 0).mean()) > NOISE_BELOW
    return 0.0 if goes_either_way else float(np.median(rewards))


class RuleLearner:
    def __init__(self, evidence: Evidence, error_rate: float, grounds: list[int]) -> None:
        """It decides what the agent carries, and fills that into the evidence."""
        self.usual_reward = usual_reward(evidence)
        self._evidence = evidence
        self._error_rate = error_rate
        changes_map = evidence.has(Does.PUT, Does.REPLACE)
        gists = 2 * evidence.has(Does.STEP, Does.JUMP) + changes_map
        self._of_effects = Labels(evidence.effects, gists, evidence.effects > 0)
        self._groups = evidence.verbs * evidence.situations.carried.shape[1] + evidence.ahead
        self._is_clear = evidence.is_clear & ~self._is_misread()

        self._holding = _holding_rules(evidence, grounds)
        for rule in self._holding:
            self._is_clear &= ~(evidence.holds(rule.conditions) & (evidence.verbs == WALK))
        self._carrying = Carrying({}, {})
        if not evidence.capacities:  # or else the frames show it
            takings = Takings(evidence, grounds)
            self._carrying = takings.best_carrying(self._explained)
            evidence.set_carried(takings.carried(self._carrying))

    def rules(self, chosen: np.ndarray) -> tuple[Rule, ...]:
        """The rules that the chosen steps give."""
        rules = self._rules((), chosen)
        # Actions that differ on one symbol, as pushing and mere walking do, likely do so on others.
        proven = [each for rule in rules for each in rule.conditions if each.about == About.ACTION]
        return self._holding + (self._rules(proven, chosen) if proven else rules)

    def _rules(self, proven: Sequence[Precondition], chosen: np.ndarray) -> tuple[Rule, ...]:
        evidence = self._evidence
        of_any_action = of_recipes = ActionTree(evidence, proven)
        if evidence.capacities:
            of_recipes = RecipeTree(evidence)
        is_no_recipe = evidence.reaches_far | evidence.steps.is_win
        rules = []
        for steps in self._steps_by_group(chosen):
            splitter = of_any_action if is_no_recipe[steps].any() else of_recipes
            own = [self._rule(leaf) for leaf in self._leaves(splitter, steps)[0]]
            while own and self._is_idle(own[-1]):
                own.pop()
            rules += own
        # With counts, what was learned with no regard to the tile ahead holds for any.
        wildcard = ANY if evidence.capacities else OUTSIDE
        return tuple(rule._replace(anchor=rule.anchor or wildcard) for rule in rules)

    def _is_idle(self, rule: Rule) -> bool:
        return [each[:4] for each in rule.outcomes] == [Outcome(1.0, self.usual_reward)[:4]]

    def _is_misread(self) -> np.ndarray:
        """The steps whose outcome is so rare for their symbol that it was likelier another."""
        evidence = self._evidence
        alike = _numbered(self._groups, evidence.effects, evidence.steps.kinds)
        counts = np.bincount(alike, evidence.is_clear)[alike]
        most = np.zeros(self._groups.max() + 1)
        np.maximum.at(most, self._groups, counts)
        return np.asarray(counts * (1 - self._error_rate) < self._error_rate * most[self._groups])

    def _steps_by_group(self, chosen: np.ndarray) -> list[np.ndarray]:
        steps = np.flatnonzero(self._is_clear & chosen)
        steps = steps[np.argsort(self._groups[steps], kind="stable")]
        groups = np.split(steps, np.flatnonzero(np.diff(self._groups[steps])) + 1)
        return groups if len(steps) else []

    def _explained(self, carried: np.ndarray) -> tuple[float, set[int]]:
        """How well the steps are explained if this is carried, and whose carrying is not enough."""
        self._evidence.set_carried(carried)
        splitter = ActionTree(self._evidence)
        total = 0.0
        doubtful = set()
        for steps in self._steps_by_group(self._is_clear):
            leaves, score = self._leaves(splitter, steps)
            total += score
            for conditions, own in leaves:
                if len(conditions) > 1 or np.ptp(self._evidence.effects[own]):
                    doubtful |= {each.which for each in conditions if each.about == About.CARRIED}
        return total, doubtful - {ANYTHING}

    def _leaves(self, splitter: ActionTree, steps: np.ndarray) -> tuple[list[Leaf], float]:
        """Rewards only split what the effects left together, so they cannot spoil the effects."""
        evidence = self._evidence
        with_means, *without = self._by_means(steps)
        by_effects, total = [with_means], 0.0
        if np.ptp(evidence.effects[with_means.rows]):
            by_effects, total = splitter.split(with_means, self._of_effects)
        if isinstance(splitter, RecipeTree) and len(by_effects) > 2:
            by_effects = self._with_fewer_needs(by_effects, with_means)
        by_effects += without
        leaves = []
        for leaf in by_effects:
            found, score = self._by_payoff(splitter, leaf)
            leaves += found
            total += score
        return leaves, total

    def _by_means(self, steps: np.ndarray) -> list[Leaf]:
        """An action needs the counts that it uses up. No evidence is asked for that."""
        evidence = self._evidence
        counts = np.bincount(evidence.effects[steps], minlength=2)
        effects = evidence.effect_lists[1 + counts[1:].argmax()]
        needs = tuple(
            Precondition(int(About.CARRIED), symbol, -amount, MANY)
            for does, symbol, amount in effects
            if does == Does.COUNT and amount < 0
        )
        has_means = evidence.holds(needs)[steps]
        leaves = [Leaf(needs, steps[has_means]), Leaf((), steps[~has_means])]
        return [leaf for leaf in leaves if len(leaf.rows)]

    def _with_fewer_needs(self, leaves: list[Leaf], root: Leaf) -> list[Leaf]:
        """A need that was found first may explain no failure that the later ones do not."""
        evidence = self._evidence
        needs = leaves[0].conditions
        failed = root.rows[evidence.effects[root.rows] == 0]
        let_through = evidence.holds(needs)[failed].sum()
        for need in needs[len(root.conditions) :]:
            others = tuple(each for each in needs if each != need)
            if need.about == About.CARRIED and evidence.holds(others)[failed].sum() == let_through:
                needs = others
        works = evidence.holds(needs)[root.rows]
        return [Leaf(needs, root.rows[works]), Leaf(root.conditions, root.rows[~works])]

    def _by_clearing(self, leaf: Leaf) -> list[Leaf]:
        """A win that needs several symbols gone is too rare for the tree to find each in turn."""
        evidence = self._evidence
        is_win = evidence.steps.is_win[leaf.rows]
        is_removal = self._is_clear & evidence.steps.is_gain & evidence.has(Does.PUT)
        is_removal &= ~evidence.steps.terminated
        paying = np.unique(evidence.ahead[is_removal]).tolist()
        anchor = int(evidence.ahead[leaf.rows[0]])
        if len(paying) < 2 or anchor not in paying or is_win.all() or not is_win.any():
            return []
        last = [
            Precondition(int(About.LEFT), s, int(s == anchor), int(s == anchor)) for s in paying
        ]
        if not np.array_equal(evidence.holds(last)[leaf.rows], is_win):
            return []
        winning = Leaf((*leaf.conditions, *last), leaf.rows[is_win])
        return [
            each for each in (winning, leaf._replace(rows=leaf.rows[~is_win])) if len(each.rows)
        ]

    def _by_payoff(self, splitter: ActionTree, leaf: Leaf) -> tuple[list[Leaf], float]:
        endings = self._evidence.endings
        rewards = self._evidence.steps.rewards[leaf.rows].round(6)
        if not (np.ptp(rewards) or np.ptp(endings[leaf.rows])):
            return [leaf], 0.0
        if by_clearing := self._by_clearing(leaf):
            return by_clearing, 0.0
        # A reward of many sizes, such as one that shrinks with time, is one outcome.
        if len(np.unique(rewards)) > _MOST_EXACT_REWARDS:
            rewards = np.sign(rewards - self.usual_reward)
        payoffs = np.zeros(len(endings), np.int64)
        payoffs[leaf.rows] = _numbered(endings[leaf.rows], rewards)
        is_event = endings > 0
        is_event[leaf.rows] |= ~np.isclose(
            self._evidence.steps.rewards[leaf.rows], self.usual_reward
        )
        leaves, score = splitter.split(leaf, Labels(payoffs, payoffs, is_event))
        unexplained = sum(len(each.rows) for each in leaves if np.ptp(payoffs[each.rows]))
        if unexplained < _UNEXPLAINED_ABOVE * len(leaf.rows):
            return leaves, score
        return splitter.split(leaf, Labels(endings, endings, endings > 0))

    def _rule(self, leaf: Leaf) -> Rule:
        """Outcomes that differ only in their reward become one, with the mean."""
        evidence = self._evidence
        steps = leaf.rows
        endings = evidence.endings[steps]
        # What else happens in a step that is lost does not matter.
        numbers = _numbered(endings, evidence.effects[steps] * (endings != Ending.LOSS))
        counts = np.bincount(numbers)
        is_kept = counts >= min(NOISE_BELOW * len(steps), _FEWEST_RARE_OUTCOMES)
        is_kept[numbers[endings == Ending.LOSS]] = True
        counts = np.bincount(numbers, evidence.steps.weights[steps])
        outcomes = []
        for number in np.argsort(-counts * is_kept, kind="stable")[: is_kept.sum()]:
            own = steps[numbers == number]
            effects = int(np.bincount(evidence.effects[own]).argmax())
            change = (int(evidence.verbs[own[0]]), int(evidence.ahead[own[0]]), effects)
            listed = evidence.effect_lists[effects] + self._carrying.effects(change)
            chance = float(counts[number] / counts[is_kept].sum())
            ending = int(evidence.endings[own[0]])
            rewards = evidence.steps.rewards[own]
            spread = float(rewards.std()) if np.ptp(rewards.round(6)) else 0.0
            reward = float(rewards.mean()) if spread else float(rewards[0])
            # A reward that goes either way, with no cause that a rule can name, is none to go for.
            goes_either_way = rewards.min() < self.usual_reward < rewards.max()
            if not ending and (goes_either_way or np.isclose(reward, self.usual_reward)):
                reward = self.usual_reward
            pays_once = achievement_of(*change[:2], listed) in evidence.paid_once
            lasts = float(evidence.steps.durations[own].mean()) if listed else 1.0
            outcomes.append(Outcome(chance, reward, listed, ending, spread, pays_once, lasts))
        return Rule(change[0], change[1], leaf.conditions, tuple(outcomes))


def _holding_rules(evidence: Evidence, floors: list[int]) -> tuple[Rule, ...]:
    """A ground that stops diagonal moves onto floor, as a doorway does, stops those onto all."""
    tries = evidence.situations.tries
    is_diagonal = (np.abs(tries["down"] * tries["right"]) == 1) & (evidence.verbs == WALK)
    is_telling = evidence.is_clear & is_diagonal & np.isin(evidence.ahead, floors)
    grounds = evidence.situations.grounds
    rules = []
    for ground in np.unique(grounds[is_telling]).tolist():
        own = is_telling & (grounds == ground)
        if own.sum() >= _FEWEST_RARE_OUTCOMES and not evidence.effects[own].any():
            aims = tries["aim"][is_diagonal].tolist()
            under = Precondition(int(About.TILE), OWN, ground, ground)
            diagonally = Precondition(int(About.AIM), 0, min(aims), max(aims))
            stays = Outcome(1.0, float(np.median(evidence.steps.rewards[own])))
            rules.append(Rule(WALK, ANY, (under, diagonally), (stays,)))
    return tuple(rules)


def without_idle_carrying(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """A coin that no rule asks for is just gone. While exploring, it might yet matter."""
    conditions = (each for rule in rules for each in rule.conditions)
    asked_for = {each.which for each in conditions if each.about == About.CARRIED}
    if ANYTHING in asked_for:
        return rules

    def pruned(outcome: Outcome) -> Outcome:
        idle = [each for each in outcome.of_kind(Does.COUNT) if each.which not in asked_for]
        return outcome._replace(effects=tuple(e for e in outcome.effects if e not in idle))

    return tuple(rule._replace(outcomes=tuple(map(pruned, rule.outcomes))) for rule in rules)


def _numbered(*columns: np.ndarray) -> np.ndarray:
    """Numbers from 0 on that are the same for rows that are the same."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, own_numbers = np.unique(column, return_inverse=True)
        numbers = numbers * len(values) + own_numbers
    return np.unique(numbers, return_inverse=True)[1]
