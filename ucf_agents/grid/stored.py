"""A reader and a rulebook as the tree that is stored, and back."""

import dataclasses
from typing import Any

import numpy as np

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.rules.learning import rules_of_kinds
from ucf_agents.grid.rules.moves import WALK, Moves
from ucf_agents.grid.rules.rulebook import SAME, About, Outcome, Rule, Rulebook
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.network import FIRST_KIND, NetworkJudge, tile_network
from ucf_agents.grid.seeing.palette import Palette, PaletteJudge
from ucf_agents.grid.seeing.reader import Reader, TileJudge, as_levels

Tree = dict[str, Any]


def to_tree(reader: Reader, rulebook: Rulebook) -> Tree:
    return {
        "spaces": dataclasses.asdict(reader.spaces),
        "lattice": dataclasses.asdict(reader.lattice),
        "tiles": reader.tiles.to_tree(),
        "look_poses": reader.look_poses,
        "look_grounds": reader.look_grounds,
        "margins": list(reader.margins),
        "moves": rulebook.moves._asdict(),
        "usual_reward": rulebook.usual_reward,
        "rules": [_rule_tree(rule) for rule in rulebook.rules],
    }


def from_tree(tree: Tree) -> tuple[Reader, Rulebook]:
    spaces = Spaces(**tree["spaces"]).require_images()
    if "tiles" not in tree:
        tree = tree | _from_version_1(tree, spaces)
    lattice = Lattice(**{name: float(value) for name, value in tree["lattice"].items()})
    top, bottom, left, right = map(int, tree["margins"])
    reader = Reader(
        spaces,
        lattice,
        _judge(tree["tiles"], lattice),
        as_numpy(tree["look_poses"]),
        as_numpy(tree["look_grounds"]),
        (top, bottom, left, right),
    )
    moves = Moves(*(as_numpy(tree["moves"][name]) for name in Moves._fields))
    rules = tuple(map(_rule, tree["rules"]))
    rulebook = Rulebook(moves, rules, float(tree["usual_reward"]), reader.tiles.symbol_count)
    _require_fit(reader, rulebook)
    return reader, rulebook


def _rule_tree(rule: Rule) -> Tree:
    facts = [list(fact) for fact in rule.facts]
    return rule._asdict() | {"facts": facts, "outcomes": [o._asdict() for o in rule.outcomes]}


def _rule(tree: Tree) -> Rule:
    facts = tuple((int(About(about)), int(value)) for about, value in tree["facts"])
    outcomes = tuple(Outcome(**each) for each in tree["outcomes"])
    return Rule(int(tree["verb"]), int(tree["ahead"]), facts, outcomes)


def _judge(tree: Tree, lattice: Lattice) -> TileJudge:
    if "palette" in tree:
        palette = Palette(**tree["palette"] | {"looks": as_numpy(tree["palette"]["looks"])})
        return PaletteJudge(palette, as_numpy(tree["symbols"]), as_numpy(tree["agent_looks"]))
    agent_tiles = as_numpy(tree["agent_tiles"])
    network = tile_network(agent_tiles.shape[1], lattice).requires_grad_(False)
    network.load_state_dict(tree["network"])
    return NetworkJudge(network, agent_tiles)


def _require_fit(reader: Reader, rulebook: Rulebook) -> None:
    """The compiled search does not check its indices, so a file must not be able to set them."""
    aims, aim_chances, pose_chances, verbs = rulebook.moves
    poses = len(aim_chances)
    actions = reader.spaces.actions
    shapes = (aim_chances.shape, pose_chances.shape, verbs.shape)
    count = rulebook.symbol_count
    ranges: list[Any] = [(reader.look_poses, 0, poses), (reader.look_grounds, 0, count)]
    ranges += [(verbs, 0, actions + 1), (aims, -2, 3)]
    for rule in rulebook.rules:
        ranges += [(rule.verb, 0, verbs.max() + 1), (rule.ahead, 0, count)]
        ranges += [(value, 0, max(count, len(aims))) for _, value in rule.facts]
        ranges += [((each.ahead, each.beyond), SAME, count) for each in rule.outcomes]
        ranges += [((each.takes, each.gives_up), 0, count) for each in rule.outcomes]
    fits = shapes == ((poses, actions, len(aims)), (poses, actions, poses), (actions,))
    if not (fits and all(np.isin(values, range(low, end)).all() for values, low, end in ranges)):
        raise ValueError("its rules name symbols, poses or actions that it does not have")


def _from_version_1(tree: Tree, spaces: Spaces) -> Tree:
    """It has the tile network, and of the rewards only how many steps a cost is worth."""
    old = tree["rules"]
    usual = -1.0
    reward = 1.0 if old["has_reward"] else None
    rules = rules_of_kinds(usual, reward, old["reward_ends"], usual - old["extra_steps"])
    looks = as_levels(as_numpy(tree["looks"]), spaces)
    move_chances = as_numpy(old["move_chances"])
    walks = np.full(move_chances.shape[1], WALK)
    return {
        "tiles": {"network": tree["network"], "agent_tiles": looks},
        "look_grounds": np.full(len(looks), FIRST_KIND),
        "margins": [0, 0, 0, 0],
        "moves": Moves(old["moves"], move_chances, old["pose_chances"], walks)._asdict(),
        "usual_reward": usual,
        "rules": [_rule_tree(rule) for rule in rules],
    }
