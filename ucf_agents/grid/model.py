"""What was learned of a gridworld: how to read its frames, and its rules."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.recipe import EnvRecipe, KnowsEnv, stored_recipe
from ucf_agents.grid import stored
from ucf_agents.grid.belief import Belief, Successor
from ucf_agents.grid.memory import Memory
from ucf_agents.grid.mistakes import Mistake
from ucf_agents.grid.rulebook import Rulebook
from ucf_agents.grid.seeing.frames import FrameReader
from ucf_agents.grid.seeing.reader import Reader
from ucf_agents.grid.steps import Kind
from ucf_agents.grid.words import kinds_in_words, rules_in_words
from ucf_agents.rules.form import DIRECTIONS, HERE, WALK
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike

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
    recipe: EnvRecipe | None
    diagnosis: Diagnosis
    """The verdict on steps that the rules were not learned from."""
    mistake: Mistake | None = None
    """If a check failed over a step, that step, which `analysis.plot_mistake` draws."""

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
        judged = self.reader.judge(frames, spaces)
        views = self.reader.views(judged)
        cells = np.array([view.cell for view in views], np.int64).reshape(-1, 2)
        poses = np.array([view.pose for view in views], np.int64)
        symbols = np.array([view.symbols for view in views], np.uint8)
        kinds = self.rulebook.kinds.take(symbols).reshape(judged.symbols.shape)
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
        """Store the model in a folder, for `load_grid_model`."""
        trees.save_model(folder, "grid-model", self.to_tree())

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
        return stored.to_tree(self.reader, self.rulebook) | self.env_tree() | verdict

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        diagnosis = Diagnosis.from_tree(tree["diagnosis"], SUBJECT)
        reader, rulebook = stored.from_tree(tree)
        mistake = stored.mistake_from(tree, rulebook.symbol_count)
        return cls(reader, rulebook, stored_recipe(tree), diagnosis, mistake)


def load_grid_model(source: PathLike) -> GridModel:
    """Read a saved grid model, or a bundled one by name: "crafter", "large-maze" or "sokoban"."""
    folder = trees.locate(source)
    tree = trees.load(folder, "grid-model")
    with trees.reading(folder, "grid-model"):
        model = GridModel.from_tree(tree)
        model.read(np.full(model.spaces.shape, model.spaces.white))  # its parts must fit together
        return model
