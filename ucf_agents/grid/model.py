"""What was learned of a gridworld, and how it reads a frame of any size."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ucf_agents.core import storage
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.files import PathLike
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.recipe import EnvRecipe, KnowsEnv, env_tree, stored_recipe
from ucf_agents.grid.lattice import Lattice
from ucf_agents.grid.poses import nearest_looks
from ucf_agents.grid.rules import Rules
from ucf_agents.grid.steps import Kind
from ucf_agents.grid.tiles import judge, tile_network

MAX_CELLS = 514 * 514  # the largest Moving AI maps, with a border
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
    """The rules of a gridworld. Get one from `fit_grid_model` or `load_grid_model`."""

    spaces: Spaces
    """The shape of the observations that it was fitted on, and the actions."""
    lattice: Lattice
    network: nn.Module
    looks: np.ndarray
    look_poses: np.ndarray
    rules: Rules
    env_id: str | None
    recipe: EnvRecipe | None
    diagnosis: Diagnosis
    """The verdict on data that it was not fitted to."""

    def __repr__(self) -> str:
        return f"<GridModel: cells of {self.cell:.3g} pixels, poses: {self.poses}{self.env_text()}>"

    @property
    def cell(self) -> float:
        """The side of a cell in pixels."""
        return self.lattice.cell

    @property
    def poses(self) -> int:
        """The number of the agent's poses that move differently, such as four headings."""
        return len(self.rules.move_chances)

    def moves(self, action: int, pose: int = 0) -> dict[tuple[int, int], float]:
        """Return each move that an action tries, as cells (down, right), with its chance."""
        chances = self.rules.move_chances[pose, self.spaces.action_indices(action)].tolist()
        pairs = zip(self.rules.moves.tolist(), chances, strict=True)
        return {(down, right): chance for (down, right), chance in pairs if chance}

    def read(self, observations: Any) -> GridState:
        """Find the agent and the map in one observation, or in a batch, of any size."""
        frames, spaces, single = self.as_batch(observations)
        state = self.read_tiles(self.lattice.tiles(frames, spaces))
        return GridState(*(each[0] for each in state)) if single else state

    def save(self, folder: PathLike) -> None:
        """Store the model in a folder, for `load_grid_model`."""
        storage.save_model(folder, "grid-model", self.to_tree())

    def to_tree(self) -> dict[str, Any]:
        tree = vars(self) | env_tree(self.env_id, self.recipe)
        for name in ("spaces", "lattice", "diagnosis"):
            tree[name] = dataclasses.asdict(tree[name])
        return tree | {"network": self.network.state_dict(), "rules": self.rules._asdict()}

    def spaces_for(self, shape: tuple[int, ...]) -> Spaces:
        own = self.spaces
        order: Any = "first" if own.channels_first else "last"
        spaces = dataclasses.replace(own, shape=shape, channels=order)
        if len(shape) != len(own.shape) or spaces.image[2] != own.image[2]:
            raise ValueError(
                f"The model was fitted on observations of shape {own.shape}. It takes other "
                f"heights and widths, but not shape {shape}. Use the same wrappers as for its data."
            )
        if not 1 <= math.prod(self.lattice.grid(spaces)) <= MAX_CELLS:
            raise ValueError(
                f"An image must have 1 to {MAX_CELLS:,} cells of {self.cell:.3g} pixels, and "
                f"one of shape {shape} does not."
            )
        return spaces

    def as_batch(self, observations: Any) -> tuple[np.ndarray, Spaces, bool]:
        array = as_numpy(observations)
        spaces = self.spaces_for(array.shape[-len(self.spaces.shape) :])
        frames, single = spaces.as_batch(array)
        return np.ascontiguousarray(frames), spaces, single

    def judge(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return judge(self.network, tiles, self.spaces)

    def read_tiles(self, tiles: np.ndarray) -> GridState:
        return self.state_of(*self.judge(tiles), lambda *at: tiles[at])

    def state_of(
        self, scores: np.ndarray, kinds: np.ndarray, tiles_at: Callable[..., np.ndarray]
    ) -> GridState:
        count, rows, columns = scores.shape
        cells = np.divmod(scores.reshape(count, rows * columns).argmax(axis=1), columns)
        kinds = kinds.copy()
        kinds[np.arange(count), *cells] = Kind.FREE  # the agent hides its own cell
        looks = nearest_looks(tiles_at(np.arange(count), *cells), self.looks)
        return GridState(np.stack(cells, axis=1), self.look_poses[looks], kinds)


def load_grid_model(source: PathLike) -> GridModel:
    """Read a saved grid model, or the bundled one by its name, "large-maze"."""
    folder = storage.locate(source)
    tree = storage.load(folder, "grid-model")
    with storage.reading(folder, "grid-model"):
        looks = tree["looks"].numpy()
        lattice = Lattice(**{name: float(value) for name, value in tree["lattice"].items()})
        network = tile_network(looks.shape[1], lattice).requires_grad_(False)
        network.load_state_dict(tree["network"])
        rules = [tree["rules"][name] for name in Rules._fields]
        model = GridModel(
            Spaces(**tree["spaces"]).require_images(),
            lattice,
            network,
            looks,
            tree["look_poses"].numpy(),
            Rules._make(each.numpy() if torch.is_tensor(each) else each for each in rules),
            tree["env_id"],
            stored_recipe(tree),
            Diagnosis.from_tree(tree["diagnosis"], SUBJECT),
        )
        model.read(np.full(model.spaces.shape, model.spaces.white))  # its parts must fit together
        return model
