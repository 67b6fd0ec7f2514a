"""What runs and commands ask of a learner, so that they never ask which kind they hold."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import torch
from matplotlib.figure import Figure

from ucf_agents.analysis.views import Subject
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.recipe import EnvRecipe
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder


class Job(ABC):
    """One run's training. Making it checks all that can be checked, and writes nothing."""

    device: torch.device

    @abstractmethod
    def __init__(
        self, config: RunConfig, folder: RunFolder, progress: bool, is_new: bool
    ) -> None: ...

    @staticmethod
    def suited(config: RunConfig) -> RunConfig:
        """With any wrappers and defaults that the learner asks for."""
        return config

    @staticmethod
    @abstractmethod
    def resolved(config: RunConfig, env_id: str | None) -> RunConfig:
        """With every value of the presets written out, so that a later release resumes the same."""

    @abstractmethod
    def execute(self) -> dict[str, float]: ...

    def close(self) -> None:  # noqa: B027 (by default a job holds nothing open)
        pass


class Learner(ABC):
    """A trained model."""

    formats: ClassVar[tuple[str, ...]]
    """The kinds of file that its models are stored in."""

    main_figure: str
    """The picture that shows what a model sees."""
    unused_settings: tuple[str, ...] = ()
    """The settings of an evaluation that make no difference to this model."""
    recipe: EnvRecipe | None
    """The env that the model was trained in, if it knows."""

    @classmethod
    @abstractmethod
    def load(cls, folder: RunFolder, device: str) -> Self: ...

    @abstractmethod
    def require_fit(self, env: AnyEnv) -> None: ...

    @abstractmethod
    def verdicts(self, config: RunConfig) -> list[Diagnosis]: ...

    @abstractmethod
    def scores(self, config: RunConfig) -> dict[str, float]: ...

    @abstractmethod
    def picture(self, config: RunConfig) -> Figure:
        """The `main_figure`."""

    @abstractmethod
    def subject(self, config: RunConfig) -> Subject:
        """What `ucf watch` shows."""

    def suited(self, config: RunConfig) -> RunConfig:
        """With any defaults that this model's method has for an evaluation."""
        return config

    def explorer(self, config: RunConfig) -> dict[str, Any] | None:
        """The data of the report's latent explorer, if the model has a latent."""
        return None
