"""The verdict that a latent, a world model or a grid model gets from its checks."""

import dataclasses
import warnings
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """What a model's checks found. Printing it gives the verdict in words."""

    problems: tuple[str, ...]
    """A sentence for each problem, with what to try."""
    scores: dict[str, float]
    """The numbers behind the verdict."""
    restarts: int = 0
    """How often pretraining started afresh before it got this latent."""
    notes: tuple[str, ...] = ()
    """A sentence for each thing that is worth knowing, and is no fault of the model."""
    found_agent: bool | None = None
    """Whether zc follows the agent at all, however cleanly. It is None if that was not judged."""
    subject: str = "The latent"
    """What was checked."""

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    def __str__(self) -> str:
        verdict = "passed its checks" if self.ok else "did not pass its checks"
        if self.restarts:
            verdict += f" after {self.restarts} restart" + ("s" if self.restarts > 1 else "")
        heading = f"{self.subject} {verdict}" + ("." if self.ok else ":")
        return "\n- ".join([heading, *self.problems, *(f"Note: {each}" for each in self.notes)])

    def warn(self, category: type[Warning]) -> None:
        for problem in self.problems:
            warnings.warn(problem, category, stacklevel=3)

    @classmethod
    def from_tree(cls, tree: dict[str, Any], subject: str) -> Self:
        fields: dict[str, Any] = {name: tuple(tree.get(name, ())) for name in ("problems", "notes")}
        fields["subject"] = subject
        return cls(**tree | fields)
