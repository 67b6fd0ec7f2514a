"""What was learned of an arcade game: how to find its objects, their rules, and a value."""

import dataclasses
import functools
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.env_config import EnvConfig, KnowsEnv, stored_env_config
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.detector import Detector
from ucf_agents.objects.form import Feature
from ucf_agents.objects.program import Program, program_of
from ucf_agents.objects.rule_file import read_rules, rules_in_words, rules_text
from ucf_agents.objects.state import MOST_KINDS
from ucf_agents.objects.value import Value
from ucf_agents.rules.files import EDITED, read_rules_file
from ucf_agents.rules.form import Rule
from ucf_agents.rules.names import Names, first_names
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_agents.storage.folders import RULES

SUBJECT = "The object model"
UNCHECKED = Diagnosis(("It has not been checked.",), {}, subject=SUBJECT)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ObjectModel(KnowsEnv):
    """The rules of an arcade game, from `explore_objects` or `load_object_model`.

    Printing it gives the rules in words.
    """

    detector: Detector
    names: Names
    rules: tuple[Rule, ...]
    agent_kind: int
    sizes: np.ndarray
    value: Value
    reward_scale: float
    config: ObjectConfig
    env_config: EnvConfig | None = None
    diagnosis: Diagnosis = UNCHECKED
    """The verdict on steps that the rules were not learned from."""
    controllable_kinds: tuple[int, ...] = ()
    _file: bytes | None = None

    def __repr__(self) -> str:
        return f"<ObjectModel: {len(self.names.symbols)} kinds of object{self.env_text()}>"

    def __str__(self) -> str:
        split = {"Controllable": self.controllable, "Exogenous": self.exogenous}
        lines = [f"{title}: {', '.join(kinds)}." for title, kinds in split.items() if kinds]
        return "\n".join([repr(self), *rules_in_words(self.rules, self.names), *lines])

    @property
    def spaces(self) -> Spaces:
        """The shape of the observations, and the actions."""
        return self.detector.spaces

    @property
    def frame(self) -> tuple[int, int]:
        return self.spaces.image[:2]

    @functools.cached_property
    def program(self) -> Program:
        return program_of(self.rules, self.sizes, self.agent_kind, self.frame)

    @property
    def controllable(self) -> list[str]:
        """The names of the agent, of what it spawns, and of the kinds that move by one of those."""
        return [self.names.symbols[kind] for kind in self.controllable_kinds]

    @property
    def exogenous(self) -> list[str]:
        """The names of the other kinds, whose moves no action changes."""
        return [name for name in self.names.symbols if name not in self.controllable]

    def objects(self, observation: Any) -> list[tuple[str, tuple[int, ...]]]:
        """Return the name and the (top, left, height, width) of each object in one observation."""
        frames, single = self.spaces.as_batch(observation)
        if not single:
            raise ValueError("objects takes one observation, not a batch.")
        boxes = self.detector.boxes(frames[0]).tolist()
        return [(self.names.symbols[kind], tuple(box)) for kind, *box in boxes]

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return the same model with other names for some of its kinds or actions."""
        return dataclasses.replace(self, names=self.names.renamed(names), _file=None)

    def save(self, folder: PathLike) -> None:
        """Store the model in a folder, for `load_object_model`. Its rules are in rules.yaml."""
        trees.save_model(folder, "object-model", *self.stored_parts())

    def stored_parts(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        # The tree, and the file beside it. A file that was read keeps its comments.
        text = rules_text(self.rules, self.names, self.spaces.first_action)
        tree = {
            "detector": self.detector.to_tree(),
            "agent_kind": self.agent_kind,
            "controllable_kinds": list(self.controllable_kinds),
            "sizes": self.sizes,
            "value": self.value._asdict(),
            "reward_scale": self.reward_scale,
            "config": dataclasses.asdict(self.config),
            "diagnosis": dataclasses.asdict(self.diagnosis),
            "checked_rules": _digest(self._read(text)[1]),
        }
        return tree | self.env_tree(), {RULES: self._file or text.encode()}

    def _read(self, text: str) -> tuple[Names, tuple[Rule, ...]]:
        return read_rules(text, self.names, self.spaces.first_action, self.agent_kind)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        # With no rules yet. Compiled code checks no index, so a file must not be able to set one.
        detector = Detector.from_tree(tree["detector"])
        value = Value(*(as_numpy(tree["value"][name]) for name in Value._fields))
        sizes = as_numpy(tree["sizes"]).reshape(MOST_KINDS, 2)
        about, which = value.features.T
        fits: Any = value.tables.shape == (len(about), Value().tables.shape[1])
        fits &= np.isin(about, list(Feature)).all() and np.isin(which, range(MOST_KINDS)).all()
        named = {tree["agent_kind"], *tree["controllable_kinds"]}
        if not fits or not named <= set(range(len(detector.labels))):
            raise ValueError("its value or its agent names what it does not have")
        return cls(
            detector,
            names_of(detector),
            (),
            tree["agent_kind"],
            sizes,
            value,
            float(tree["reward_scale"]),
            ObjectConfig().changed(tree["config"]),
            stored_env_config(tree),
            Diagnosis.from_tree(tree["diagnosis"], SUBJECT),
            tuple(tree["controllable_kinds"]),
        )

    def with_rules_text(self, text: str) -> Self:
        names, rules = self._read(text)
        return dataclasses.replace(self, names=names, rules=rules)


def load_object_model(source: PathLike) -> ObjectModel:
    """Read a saved object model, or the bundled one by its name, "catcher-objects".

    If its rules were edited, its verdict says so until `check_object_model` has checked it again.
    """
    folder = trees.locate(source)
    tree = trees.load(folder, "object-model")
    with trees.reading(folder, "object-model"):
        blank = ObjectModel.from_tree(tree)
    model, _, content = read_rules_file(folder, "object-model", blank.with_rules_text)
    edited = Diagnosis((EDITED.format("check_object_model"),), {}, subject=SUBJECT)
    is_checked = _digest(model.rules) == tree.get("checked_rules")
    return dataclasses.replace(
        model, _file=content, diagnosis=model.diagnosis if is_checked else edited
    )


def names_of(detector: Detector, of_actions: Sequence[str] = ()) -> Names:
    """A kind is named by its colour or its channel, and by its number where that is not enough."""
    counts = Counter(detector.labels)
    names = [name + f" {n}" * (counts[name] > 1) for n, name in enumerate(detector.labels)]
    return first_names(names, detector.spaces, of_actions)


def _digest(rules: Sequence[Rule]) -> str:
    """It changes with what the rules say, and not with their names."""
    return hashlib.sha256(repr(rules).encode()).hexdigest()
