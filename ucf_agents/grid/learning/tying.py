"""Parameter tying: symbols that differ only in colour, and behave alike, share their rules."""

import dataclasses
from collections import ChainMap, Counter

import numpy as np

from ucf_agents.grid.learning.evidence import Evidence
from ucf_agents.grid.learning.testing import predictions
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.rules.form import ANYTHING, WALK, Rule

_ITSELF = -1  # in place of the symbol ahead
_MOST_CANDIDATES = 3

Tile = tuple[int, int]
"""A verb and a symbol ahead."""


def shared(
    rulebook: Rulebook,
    evidence: Evidence,
    chosen: np.ndarray,
    families: list[list[int]],
    floor: int,
) -> Rulebook:
    """A symbol gets the rules that suit most of its family, unless a chosen step speaks against it.

    That fills in what was never tried, and the conditions that too few tries left open.
    """
    verbs = range(rulebook.moves.verbs.max() + 1)
    groups = [[(verb, symbol) for symbol in family] for family in families for verb in verbs]
    candidates = [_candidates(rulebook, group) for group in groups]
    adopted: dict[Tile, list[Rule]] = {}
    most_support = [0] * len(groups)
    for rank in range(min(max(map(len, candidates), default=0), _MOST_CANDIDATES)):
        offers = [
            {tile: _about(own[rank], own[rank][0].anchor, tile[1]) for tile in group if own[rank:]}
            for group, own in zip(groups, candidates, strict=True)
        ]
        on_trial = _with(rulebook, dict(ChainMap(*offers)))
        is_against = chosen & evidence.is_clear & (predictions(on_trial, evidence).chances == 0)
        refused = set(zip(evidence.verbs[is_against], evidence.ahead[is_against], strict=True))
        for number, offer in enumerate(offers):
            taken = {tile: rules for tile, rules in offer.items() if tile not in refused}
            support = len(taken.keys() & rulebook.by_tile.keys())
            if support > most_support[number] and (support > 1 or _is_general(taken, floor)):
                most_support[number] = support
                adopted |= taken
    own_rules = rulebook.by_tile
    is_new = {
        tile for tile in adopted if _pattern(adopted[tile]) != _pattern(own_rules.get(tile, []))
    }
    return _with(rulebook, {tile: adopted[tile] for tile in is_new})


def _is_general(offer: dict[Tile, list[Rule]], floor: int) -> bool:
    """One example is enough for a rule that names no other thing, and risks no step."""
    rules = [rule for own in offer.values() for rule in own]
    return all(r.verb != WALK and {ANYTHING, floor, r.anchor} >= {*r.symbols()} for r in rules)


def _candidates(rulebook: Rulebook, group: list[Tile]) -> list[list[Rule]]:
    """The different sets of sure rules that a family has. Those with conditions come first."""
    own = [rulebook.by_tile[tile] for tile in group if tile in rulebook.by_tile]
    sure = [rules for rules in own if all(len(rule.outcomes) == 1 for rule in rules)]
    votes = Counter(map(_pattern, sure))
    distinct = {_pattern(rules): rules for rules in sure}.values()
    return sorted(distinct, key=lambda rules: (not rules[0].conditions, -votes[_pattern(rules)]))


def _about(rules: list[Rule], old: int, new: int) -> list[Rule]:
    return [rule.renamed(lambda symbol: new if symbol == old else symbol) for rule in rules]


def _pattern(rules: list[Rule]) -> tuple:
    """The rules of one symbol, leaving out that symbol and their rewards."""
    return tuple(
        (rule.conditions, frozenset((each.effects, each.ending) for each in rule.outcomes))
        for rule in (_about(rules, rules[0].anchor, _ITSELF) if rules else ())
    )


def _with(rulebook: Rulebook, replaced: dict[Tile, list[Rule]]) -> Rulebook:
    kept = [rule for rule in rulebook.stated if rule[:2] not in replaced]
    rules = [*kept, *(rule for own in replaced.values() for rule in own)]
    rules.sort(key=lambda rule: rule[:2] if rule.verb >= WALK else (np.inf, 0))
    return dataclasses.replace(rulebook, stated=tuple(rules))
