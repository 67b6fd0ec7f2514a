"""The parts of a grid model as plain data, and back."""

import dataclasses
from typing import Any

import numpy as np
import pydantic

from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.rulebook import Moves, Rulebook
from ucf_agents.grid.seeing.daylight import LitPalette
from ucf_agents.grid.seeing.lattice import Lattice
from ucf_agents.grid.seeing.network import NetworkClassifier, tile_network
from ucf_agents.grid.seeing.palette import Palette, PaletteClassifier
from ucf_agents.grid.seeing.reader import Camera, Reader, TileClassifier
from ucf_agents.grid.seeing.status_bar import StatusBar
from ucf_agents.grid.soundness import require_sound
from ucf_agents.rules.form import (
    Rule,
)
from ucf_agents.rules.names import Names

Tree = dict[str, Any]

IN_THE_RULES_FILE: Tree = {
    "usual_reward": 0,
    "rules": [],
    "passable": [],
    "wraps": [0, 0],
    "names": None,
}


def to_tree(reader: Reader, rulebook: Rulebook) -> Tree:
    return {
        "spaces": dataclasses.asdict(reader.spaces),
        "lattice": dataclasses.asdict(reader.lattice),
        "tiles": reader.tiles.to_tree(),
        "look_poses": reader.prototype_poses,
        "look_grounds": reader.prototype_grounds,
        "margins": list(reader.margins),
        "camera": reader.camera._asdict(),
        "moves": rulebook.moves._asdict(),
        "usual_reward": rulebook.usual_reward,
        "rules": [
            rule._asdict() | {"outcomes": [each._asdict() for each in rule.outcomes]}
            for rule in rulebook.stated
        ],
        "passable": [[kind, list(tiles)] for kind, tiles in rulebook.passable.items()],
        "wraps": list(rulebook.wraps),
        "names": rulebook.names and [list(each) for each in rulebook.names],
        "capacities": [list(each) for each in rulebook.capacities.items()],
        "company": rulebook.cooccurrence,
    }


def from_tree(tree: Tree) -> tuple[Reader, Rulebook]:
    """A tree whose rules are in their own file gives a rulebook with none."""
    tree = IN_THE_RULES_FILE | tree

    def read(name: str, kind: Any) -> Any:
        try:
            return pydantic.TypeAdapter(kind).validate_python(tree[name])
        except pydantic.ValidationError as error:
            [first, *_] = error.errors()
            place = ".".join(map(str, (name, *first["loc"])))
            raise ValueError(f"{place} is damaged. {first['msg']}.") from None

    spaces = Spaces(**tree["spaces"]).require_images()
    lattice = Lattice(**{name: float(value) for name, value in tree["lattice"].items()})
    reader = Reader(
        spaces,
        lattice,
        _classifier(tree["tiles"], lattice),
        as_numpy(tree["look_poses"]),
        as_numpy(tree["look_grounds"]),
        read("margins", tuple[int, int, int, int]),
        read("camera", Camera),
    )
    rulebook = Rulebook(
        Moves(*(as_numpy(tree["moves"][name]) for name in Moves._fields)),
        read("rules", tuple[Rule, ...]),
        read("usual_reward", pydantic.FiniteFloat),
        reader.tiles.symbol_count,
        dict(read("passable", list[tuple[int, tuple[int, ...]]])),
        read("wraps", tuple[bool, bool]),
        dict(read("capacities", list[tuple[int, int]])),
        as_numpy(tree["company"]) if tree["capacities"] else None,
        read("names", Names | None),
    )
    _require_fit(reader, rulebook)
    _require_fitting_counts(reader, rulebook)
    for rule in rulebook.stated:
        require_sound(rule, rulebook)
    return reader, rulebook


def mistake_from(tree: Tree, symbol_count: int) -> Mistake | None:
    if not (stored := tree["mistake"]):
        return None
    maps = [as_numpy(stored[name]).astype(np.uint8) for name in ("before", "after")]
    if any(each.ndim != 2 or each.max() >= symbol_count for each in maps):
        raise ValueError("its mistake shows symbols that it does not have")
    before, after = maps
    return Mistake(
        before, after, tuple(stored["cell"]), tuple(stored["next_cell"]), stored["words"]
    )


def palette_from(tree: Tree) -> Palette:
    fields: Tree = tree | {"margins": tuple(tree.get("margins", (0, 0, 0, 0)))}
    fields |= {
        name: as_numpy(tree[name])
        for name in ("looks", "shade", "is_lit", "covered")
        if tree.get(name) is not None
    }
    fields["prototypes"] = fields.pop("looks")
    return (LitPalette if "shade" in tree else Palette)(**fields)


def _classifier(tree: Tree, lattice: Lattice) -> TileClassifier:
    if "palette" in tree:
        palette = palette_from(tree["palette"])
        bar = tree.get("bar") and StatusBar(
            **{key: as_numpy(each) for key, each in tree["bar"].items()}
        )
        symbols = as_numpy(tree["symbols"]).astype(np.uint8)
        return PaletteClassifier(palette, symbols, as_numpy(tree["agent_looks"]), bar)
    agent_tiles = as_numpy(tree["agent_tiles"])
    network = tile_network(agent_tiles.shape[1], lattice).requires_grad_(False)
    network.load_state_dict(tree["network"])
    return NetworkClassifier(network, agent_tiles)


def _require_fitting_counts(reader: Reader, rulebook: Rulebook) -> None:
    bar = getattr(reader.tiles, "bar", None)
    count = rulebook.symbol_count
    shown = range(count - len(bar.cells) if bar else count, count)
    fits: Any = list(rulebook.capacities) == list(shown)
    if bar:
        fits &= np.asarray(rulebook.cooccurrence).shape == (count, count) and len(
            bar.amounts
        ) == len(bar.glyphs)
        fits &= np.isin(bar.amounts, range(256)).all() and np.abs(rulebook.moves.aims).max() <= 1
    if not fits:
        raise ValueError("its counts are not those of its status bar")


def _require_fit(reader: Reader, rulebook: Rulebook) -> None:
    """Compiled code does not check its indices, so a file must not be able to set them."""
    aims, aim_chances, pose_chances, verbs = rulebook.moves
    poses = len(aim_chances)
    actions = reader.spaces.actions
    count = rulebook.symbol_count
    symbols = [*reader.prototype_grounds, reader.camera.fog[0], *rulebook.passable]
    symbols += [tile for tiles in rulebook.passable.values() for tile in tiles]
    ranges: list[Any] = [(reader.prototype_poses, 0, poses), (verbs, 0, actions + 1), (aims, -2, 3)]
    chances: list[Any] = [*aim_chances.reshape(-1, len(aims)), *pose_chances.reshape(-1, poses)]
    if not all(np.isclose(np.sum(each), 1) and min(each) >= 0 for each in chances):
        raise ValueError("the chances of an action do not add up to 1")
    shapes = (aim_chances.shape, pose_chances.shape, verbs.shape, aims.shape[1:])
    fits = shapes == ((poses, actions, len(aims)), (poses, actions, poses), (actions,), (2,))
    ranges += [(symbols, 0, count), (poses * reader.camera.turns, 0, 5)]
    if not (fits and all(np.isin(values, range(low, end)).all() for values, low, end in ranges)):
        raise ValueError("its rules name symbols, poses or actions that it does not have")
