"""What was learned of a gridworld: how to read its frames, and its rules."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.figures import as_png
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.env_config import EnvConfig, KnowsEnv, stored_env_config
from ucf_agents.grid import pddl, stored
from ucf_agents.grid.belief import Belief, Successor
from ucf_agents.grid.legend import legend
from ucf_agents.grid.memory import Memory
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.rule_file.reading import digest_of, read_rules
from ucf_agents.grid.rule_file.writing import rules_text
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.frames import FrameReader
from ucf_agents.grid.seeing.reader import Reader, checked_cells
from ucf_agents.grid.steps import Kind
from ucf_agents.grid.words import kinds_in_words, names_of, rules_in_words
from ucf_agents.rules.files import EDITED, read_rules_file
from ucf_agents.rules.form import DIRECTIONS, HERE, WALK
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_agents.storage.folders import RULES, TILES

SUBJECT = "The grid model"


class GridState(NamedTuple):
    """A frame as the grid model reads it. For a batch, each field has a batch axis first."""

    cell: np.ndarray
    """The agent's row and column, (2,)."""
    pose: np.ndarray
    """The number of the agent's pose."""
    kinds: np.ndarray
    """The map, (rows, columns): 0 is free, 1 blocks, 2 rewards, 3 ends the episode and 4 costs."""


@dataclasses.dataclass(eq=False, repr=False)
class GridModel(KnowsEnv):
    """The rules of a gridworld, from `explore_grid`, `fit_grid_model` or `load_grid_model`.

    Printing it gives the rules in words.
    """

    reader: Reader
    rulebook: Rulebook
    env_config: EnvConfig | None
    diagnosis: Diagnosis
    """The verdict on steps that the rules were not learned from."""
    mistake: Mistake | None = None
    """If a check failed over a step, that step, which `analysis.plot_mistake` draws."""
    symbol_counts: tuple[int, ...] = ()
    """How often each symbol was seen in its data, which `analysis.plot_symbols` shows."""
    _as_read: tuple[Rulebook, str, bytes] | None = None

    def __repr__(self) -> str:
        return f"<GridModel: cells of {self.cell:.3g} pixels, poses: {self.poses}{self.env_text()}>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *rules_in_words(self.reader, self.rulebook)])

    @property
    def spaces(self) -> Spaces:
        """The shape of the observations that it was fitted on, and the actions."""
        return self.reader.spaces

    @property
    def cell(self) -> float:
        """The side of a cell in pixels."""
        return self.reader.lattice.cell

    @property
    def poses(self) -> int:
        """The number of the agent's poses that move differently, such as four headings."""
        return len(self.rulebook.moves.aim_chances)

    @property
    def controllable(self) -> list[str]:
        """The names of the agent, and of the kinds of object that its actions move or change."""
        return kinds_in_words(self.reader, self.rulebook)[0]

    @property
    def exogenous(self) -> list[str]:
        """The names of the kinds that act by themselves, and that no action moves or changes."""
        return kinds_in_words(self.reader, self.rulebook)[1]

    @property
    def symbol_names(self) -> tuple[str, ...]:
        """The name of each symbol, by its number."""
        return names_of(self.reader, self.rulebook).symbols

    @property
    def action_names(self) -> tuple[str, ...]:
        """The name of each action, from the first on. They are the env's own if it has any."""
        return names_of(self.reader, self.rulebook).actions

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy with new names for symbols and actions, as in `{"red dot": "plate"}`."""
        old = names_of(self.reader, self.rulebook)
        new = old.renamed(names)
        problems, notes = (
            tuple(old.translated(text, new) for text in own)
            for own in (self.diagnosis.problems, self.diagnosis.notes)
        )
        return dataclasses.replace(
            self,
            rulebook=dataclasses.replace(self.rulebook, names=new),
            diagnosis=dataclasses.replace(self.diagnosis, problems=problems, notes=notes),
            mistake=self.mistake
            and self.mistake._replace(words=old.translated(self.mistake.words, new)),
        )

    def to_pddl(self, observation: Any, goal: tuple[int, int] | None = None) -> tuple[str, str]:
        """Return a PDDL domain and problem in typed STRIPS, for the first frame of an episode.

        The goal is the win, or else a (row, column). A rule that STRIPS cannot express raises a
        ValueError that names it.
        """
        belief = self.believe(observation)
        if goal is not None:
            [goal] = checked_cells("goal", [goal], belief.symbols.shape)
        return pddl.Export(self.reader, self.rulebook, belief).texts(goal)

    def actions_from_pddl(self, plan: str) -> list[int]:
        """Return the env's actions for the text of a plan that solves what `to_pddl` gave."""
        return [self.spaces.first_action + n for n in pddl.actions_of(plan, self.action_names)]

    def moves(self, action: int, pose: int = 0) -> dict[tuple[int, int], float]:
        """Return each move that an action tries, as cells (down, right), with its chance."""
        moves = self.rulebook.moves
        index = self.spaces.action_indices(action)
        chances = moves.aim_chances[pose, index]
        if moves.verbs[index] != WALK:
            chances = np.eye(len(chances))[HERE]
        pairs = zip(moves.aims.tolist(), chances.tolist(), strict=True)
        return {(down, right): chance for (down, right), chance in pairs if chance}

    def read(self, observations: Any) -> GridState:
        """Find the agent and the map in one observation, or in a batch, remembering nothing."""
        frames, spaces, single = self.reader.as_batch(observations)
        classified = self.reader.classify(frames, spaces)
        views = self.reader.views(classified)
        cells = np.array([view.cell for view in views], np.int64).reshape(-1, 2)
        poses = np.array([view.pose for view in views], np.int64)
        symbols = np.array([view.symbols for view in views], np.uint8)
        kinds = self.rulebook.kinds.take(symbols).reshape(classified.symbols.shape)
        kinds[np.arange(len(views)), *cells.T] = Kind.FREE  # the agent hides its own cell
        state = GridState(cells, poses, kinds)
        return GridState(*(each[0] for each in state)) if single else state

    def believe(self, observation: Any) -> Belief:
        """Return the `Belief` at the first frame of an episode, where nothing is carried yet."""
        views, single = FrameReader(self.reader).read(observation)
        if not single:
            raise ValueError("believe takes one observation, not a batch.")
        return Memory(self.reader, self.rulebook).at_start(views[0]).belief

    def next(self, belief: Belief, action: int) -> list[Successor]:
        """Return every way in which the rules say that an action may turn out."""
        self._require_ours(belief)
        return self.rulebook.next(belief, int(self.spaces.action_indices(action)))

    def save(self, folder: PathLike) -> None:
        """Store the model in a folder, for `load_grid_model`. Its rules are in rules.yaml."""
        trees.save_model(folder, "grid-model", *self.stored_parts())

    def stored_parts(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        # The tree, and the files beside it. A file that was read keeps its comments.
        rulebook, first = self.rulebook, self.spaces.first_action
        text = rules_text(rulebook, names_of(self.reader, rulebook), first)
        content = text.encode()
        if self._as_read and self._as_read[0] is rulebook:
            _, text, content = self._as_read
        tree = {
            key: part for key, part in self.to_tree().items() if key not in stored.IN_THE_RULES_FILE
        }
        tree["checked_rules"] = digest_of(read_rules(text, rulebook, first))
        picture = as_png(legend(self.reader, self.symbol_names, self.symbol_counts))
        return tree, {RULES: content, TILES: picture}

    def _require_ours(self, belief: Belief) -> None:
        """Compiled code checks no index."""
        symbols = belief.with_movers()
        cells = np.array([belief.cell, belief.start or belief.cell])
        fits: Any = symbols.dtype == np.uint8 and ((cells >= 0) & (cells < symbols.shape)).all()
        fits = fits and all(kind in self.rulebook.passable for *_, kind in belief.movers)
        fits = fits and min((min(each) for each in belief.movers), default=0) >= 0
        fits = fits and all(0 <= heading < len(DIRECTIONS) for heading, *_ in belief.motions)
        if not fits or max(symbols.max(), *belief.carried, 0) >= self.rulebook.symbol_count:
            raise ValueError("This is no belief of this model. Get one from believe or from next.")

    def to_tree(self) -> dict[str, Any]:
        verdict = {"diagnosis": dataclasses.asdict(self.diagnosis)}
        verdict["mistake"] = self.mistake and self.mistake._asdict()  # type: ignore[assignment]
        verdict["symbol_counts"] = list(self.symbol_counts)  # type: ignore[assignment]
        return stored.to_tree(self.reader, self.rulebook) | self.env_tree() | verdict

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        diagnosis = Diagnosis.from_tree(tree["diagnosis"], SUBJECT)
        reader, rulebook = stored.from_tree(tree)
        mistake = stored.mistake_from(tree, rulebook.symbol_count)
        return cls(
            reader,
            rulebook,
            stored_env_config(tree),
            diagnosis,
            mistake,
            tuple(map(int, tree.get("symbol_counts", ()))),
        )


def load_grid_model(source: PathLike) -> GridModel:
    """Read a saved grid model, or a bundled one by name: "crafter", "large-maze" or "sokoban".

    If its rules were edited, its verdict says so until `check_grid_model` has checked it again.
    """
    folder = trees.locate(source)
    tree = trees.load(folder, "grid-model")
    with trees.reading(folder, "grid-model"):
        model = GridModel.from_tree(tree)
        model.read(np.full(model.spaces.shape, model.spaces.white))  # its parts must fit together
    return model if "rules" in tree else _with_rules_file(model, folder, tree.get("checked_rules"))


def _with_rules_file(model: GridModel, folder: Path, checked_rules: str | None) -> GridModel:
    rulebook, text, content = read_rules_file(
        folder,
        "grid-model",
        lambda text: read_rules(text, model.rulebook, model.spaces.first_action),
    )
    model = dataclasses.replace(model, rulebook=rulebook, _as_read=(rulebook, text, content))
    if digest_of(rulebook) == checked_rules:
        return model
    return dataclasses.replace(
        model,
        diagnosis=Diagnosis((EDITED.format("check_grid_model"),), {}, subject=SUBJECT),
        mistake=None,
    )
