"""Learning a gridworld's rules from a dataset."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ucf_agents.core.compute import generator, seeded
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.env_config import EnvConfig
from ucf_agents.data.transitions import Transitions, require_data
from ucf_agents.grid.checks import USE_DDQN, Fit, GridWarning, NoGridError, examine
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.exploring.buffer import ReplayBuffer
from ucf_agents.grid.learning.counting import with_counts
from ucf_agents.grid.learning.evidence import gather_evidence
from ucf_agents.grid.learning.learning import RuleLearner, without_idle_carrying
from ucf_agents.grid.learning.moves import learn_moves
from ucf_agents.grid.learning.slides import unrolled
from ucf_agents.grid.learning.tying import shared
from ucf_agents.grid.learning.underfoot import find_grounds
from ucf_agents.grid.model import GridModel
from ucf_agents.grid.rule_file.writing import rounded
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.camera import view_moves
from ucf_agents.grid.seeing.clutter import around_counter, covered_values, without_bleeding
from ucf_agents.grid.seeing.daylight import find_lit_palette
from ucf_agents.grid.seeing.exogenous import usual_grounds
from ucf_agents.grid.seeing.lattice import Lattice, find_lattice
from ucf_agents.grid.seeing.palette import find_palette
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.seeing.shapes import families_of, symbol_names
from ucf_agents.grid.seeing.sightings import commonest, cooccurrence_of
from ucf_agents.grid.seeing.spotting import agent_cells
from ucf_agents.grid.seeing.symbols import SymbolTable, find_symbols, without_blank_ends
from ucf_agents.grid.seeing.training import TileTrainer
from ucf_agents.grid.steps import Steps
from ucf_agents.rules.form import OUTSIDE
from ucf_agents.rules.names import first_names

_STEPS_AN_UPDATE = 20
_FEWEST_UPDATES = 300
_MOST_UPDATES = 5000
_FEWEST_MOVES = 20
_FEW_PROTOTYPES = 16

_NOTHING_MOVES = f"Nothing that the actions change moves from cell to cell. {USE_DDQN}"


def fit_grid_model(
    data: Transitions,
    seed: int = 0,
    *,
    cell: float | None = None,
    ignore: Sequence[int] = (),
    updates: int | None = None,
) -> GridModel:
    """Learn a gridworld's rules from pixels, actions, rewards and end flags.

    It finds the cells, the agent, its poses, and what each action does to each tile. It checks the
    rules on a seventh of the steps, and raises a `GridWarning` for each problem. Data with no
    lattice raises `NoGridError`.

    Args:
        data: Anybody's play in a gridworld. The view may be fixed, or move and turn with the agent.
        seed: The seed of the networks.
        cell: The side of a cell in pixels, if it is not to be found from the data.
        ignore: The top, left, bottom and right of pixels that are no part of the game, such as
            `(0, 0, 12, 40)` for a text at `frame[0:12, 0:40]`. Four more numbers give another box.
        updates: The updates of the two small networks that are needed where tiles never repeat.
            By default they grow with the data.
    """
    require_data(data)
    model = fitted_model(data, seed, GridConfig(cell=cell, ignore=tuple(ignore), updates=updates))
    model.diagnosis.warn(GridWarning)
    return model


def fitted_model(data: Transitions, seed: int, config: GridConfig) -> GridModel:
    data.spaces.require_discrete("The grid model")
    checked_rewards(data.rewards, len(data))
    lattice = require_lattice([data], config)
    spaces = data.spaces.scaled_to(data.frames)
    tiles, frame_numbers = lattice.distinct_tiles(data.frames, spaces)
    steps = Steps(data, frame_numbers)

    require_changes(steps, np.arange(len(tiles)))

    def by_network() -> GridModel:
        usual = min(max(len(data) // _STEPS_AN_UPDATE, _FEWEST_UPDATES), _MOST_UPDATES)
        rng = generator(seed, "grid")
        with seeded(rng):
            symbol_table = _read_by_network(
                data, steps, tiles, lattice, config.updates or usual, rng
            )
        return checked_model(
            fit_rules(symbol_table, steps, spaces, lattice), data.env_config, data.metadata
        )

    palette = find_palette([tiles], spaces, covered_values(data, lattice, config.boxes))
    if lit := None if palette else find_lit_palette([tiles], spaces):
        buffer = ReplayBuffer(lit, lattice, spaces)
        buffer.add_walk(data)
        of_prototypes, its_steps = buffer.as_data()
        symbol_table = find_symbols(buffer.palette, of_prototypes, spaces.image[2])
        return checked_model(
            fit_rules(symbol_table, its_steps, spaces, lattice), data.env_config, data.metadata
        )
    if palette:
        palette, prototypes = palette.along(tiles, spaces)
    if not palette or palette.is_overfull:
        return by_network()
    of_prototypes = _with_prototypes(data, prototypes[frame_numbers])
    require_changes(Steps(of_prototypes), of_prototypes.frames)
    symbol_table = find_symbols(palette, of_prototypes, spaces.image[2])
    model = checked_model(
        fit_rules(symbol_table, Steps(of_prototypes), spaces, lattice),
        data.env_config,
        data.metadata,
    )
    # Where cells are not whole pixels, a larger map would show each sprite in yet other ways. And
    # the network is less upset by things that wander over tiles, textures and stacked frames.
    is_varied = len(palette.prototypes) > _FEW_PROTOTYPES or palette.is_noisy
    is_fragile = is_varied and not lattice.cell.is_integer()
    is_cluttered = (
        symbol_table.animated or symbol_table.movers or palette.is_noisy or len(spaces.shape) == 4
    )
    if is_fragile or (is_cluttered and not model.diagnosis.ok):
        with contextlib.suppress(NoGridError):
            other = by_network()
            # Noisy prototypes that come and go are more likely a texture than objects.
            is_texture = palette.is_noisy and bool(symbol_table.animated)
            return other if other.diagnosis.ok or is_texture else model
    return model


def checked_model(fit: Fit, env_config: EnvConfig | None, metadata: dict[str, Any]) -> GridModel:
    names = first_names(
        symbol_names(fit.reader), fit.reader.spaces, metadata.get("action_names", ())
    )
    rulebook, without_held_out = (dataclasses.replace(each, names=names) for each in fit[1:3])
    fit = fit._replace(rulebook=rulebook, without_held_out=without_held_out)
    verdict = examine(fit, tries_all=metadata.get("algorithm") == "random")
    if not rulebook.capacities:
        rulebook = dataclasses.replace(rulebook, stated=without_idle_carrying(rulebook.stated))
    seen = fit.symbol_table.sightings
    shown = (seen.in_sight if seen.shown is None else seen.shown)[fit.steps.before]
    shown[np.arange(len(shown)), *seen.places[fit.steps.before].T] = OUTSIDE
    counts = tuple(np.bincount(shown.ravel()).tolist())
    return GridModel(fit.reader, rounded(rulebook), env_config, *verdict, counts)


def require_lattice(datasets: Sequence[Transitions], config: GridConfig) -> Lattice:
    lattice = find_lattice(datasets, config.cell, config.boxes + around_counter(datasets[0]))
    if lattice is None:
        raise NoGridError(
            "What changes between frames lies on no lattice, as when the agent or the view moves "
            "smoothly, or the noise is as strong as the picture. If there are cells, give their "
            f"side in pixels as cell. {USE_DDQN}"
        )
    grids = np.array([lattice.grid(data.spaces) for data in datasets])
    if grids.min() < 1 or grids.max() < 2:
        raise NoGridError(f"The images are too small for cells of {lattice.cell:g} pixels.")
    return without_bleeding(datasets[0], lattice, config.boxes)


def _with_prototypes(data: Transitions, prototypes: np.ndarray) -> Transitions:
    """The same steps, in whose frames a pixel is the prototype of a cell."""
    spaces = Spaces(prototypes.shape[1:], data.spaces.actions, data.spaces.first_action)
    return without_blank_ends(dataclasses.replace(data, frames=prototypes, spaces=spaces))


def require_changes(steps: Steps, frames: np.ndarray) -> None:
    changes = (frames[steps.before] != frames[steps.after]).reshape(len(steps), -1).any(axis=1)
    if (changes & ~steps.terminated).sum() < _FEWEST_MOVES:
        raise NoGridError("Hardly any step changes the picture. Collect more, with random actions.")


def fit_rules(
    symbol_table: SymbolTable, steps: Steps, spaces: Spaces, lattice: Lattice, checks: bool = True
) -> Fit:
    """From what was seen to the rules. With `checks`, they are also learned without some steps."""
    symbol_table, steps, slides = unrolled(symbol_table, steps)
    classifier, seen, camera_model = (
        symbol_table.classifier,
        symbol_table.sightings,
        symbol_table.camera_model,
    )
    if (seen.shifts(steps).any(axis=1) & ~steps.terminated).sum() < _FEWEST_MOVES:
        raise NoGridError(_NOTHING_MOVES)
    grounds = find_grounds(seen, steps)
    moves, prototype_poses, attempts = learn_moves(symbol_table, steps, grounds)
    prototype_grounds = commonest(
        seen.prototypes[steps.before],
        grounds.before,
        np.full(len(prototype_poses), classifier.floor),
    )
    reader = Reader(
        spaces,
        lattice,
        classifier,
        prototype_poses,
        prototype_grounds,
        camera_model.margins,
        symbol_table.camera,
    )
    evidence = gather_evidence(symbol_table, steps, moves, attempts, grounds, prototype_grounds)
    if symbol_table.counts.size:
        evidence = with_counts(evidence, symbol_table)
    learner = RuleLearner(evidence, classifier.error_rate, usual_grounds(seen, steps))
    families = families_of(reader)

    def rulebook(chosen: np.ndarray) -> Rulebook:
        rules = (*learner.rules(chosen), *slides, *evidence.other_rules)
        passable = evidence.objects.passable
        own = Rulebook(
            moves, rules, learner.usual_reward, classifier.symbol_count, passable, seen.wraps
        )
        if evidence.capacities:  # ores of one shape need different tools, so nothing is presumed
            cooccurrence = cooccurrence_of(seen, classifier.symbol_count)
            return dataclasses.replace(
                own, capacities=evidence.capacities, cooccurrence=cooccurrence
            )
        return shared(own, evidence, chosen, families, classifier.floor)

    from_all = rulebook(np.ones(len(steps), bool))
    without_held_out = rulebook(~steps.held_out) if checks else from_all
    return Fit(reader, from_all, without_held_out, symbol_table, evidence, steps)


def require_fixed_view(steps: Steps, tiles: np.ndarray) -> None:
    if view_moves(steps, tiles):
        raise NoGridError(
            "The view scrolls, and its tiles never repeat, so its frames cannot be laid on one "
            f"map. Turn off any backgrounds or textures, or give it a fixed view. {USE_DDQN}"
        )


def _read_by_network(
    data: Transitions,
    steps: Steps,
    tiles: np.ndarray,
    lattice: Lattice,
    updates: int,
    rng: np.random.Generator,
) -> SymbolTable:
    require_fixed_view(steps, tiles)
    spaces = data.spaces.scaled_to(data.frames)
    places = agent_cells(data, steps, tiles, spaces, lattice, updates, rng)
    trainer = TileTrainer(steps, tiles, places, spaces, rng)
    if len(trainer.moving_steps) < _FEWEST_MOVES:
        raise NoGridError(_NOTHING_MOVES)
    return trainer.symbol_table(trainer.train(lattice, updates))
