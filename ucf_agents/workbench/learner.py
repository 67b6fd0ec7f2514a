"""What runs and commands ask of a learner, so that they never ask which kind they hold."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from matplotlib.figure import Figure

from ucf_agents.core.compute import pick_device
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import EVERY_ENV, preset_changes, presets_of
from ucf_agents.core.settings import Changes, Settings
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.env_config import EnvConfig
from ucf_agents.inspection.views import Subject
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import method_for
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.inputs import in_fitting_env

Figures = dict[str, Callable[[], Figure | None]]

_OF_TRAINING_A_LATENT = (
    "method",
    "preset",
    "remember_data",
    "act_by_planning",
    "curve_every",
    "curve_episodes",
)


class Learner(ABC):
    """A way of learning, with the model that it has trained or loaded."""

    formats: ClassVar[tuple[str, ...]]
    """The kinds of file that its models are stored in. A new kind needs `register_model_format`."""

    device = torch.device("cpu")
    env_config: EnvConfig | None = None
    """The env that a loaded model was trained in, if it knows."""
    unused_settings: tuple[str, ...] = ()
    """The settings of an evaluation that make no difference to this model."""

    def __init__(self, config: RunConfig, progress: bool = False) -> None:
        self.config = config
        self.progress = progress

    @classmethod
    @abstractmethod
    def resolved(cls, asked: RunConfig) -> RunConfig:
        """With every value of the presets written out, so that a later release resumes the same."""

    def prepare(self, resumed: RunFolder | None) -> None:  # noqa: B027
        """Read the inputs and check all that can be checked, and write nothing."""

    @abstractmethod
    def train(self, folder: RunFolder) -> dict[str, float]:
        """Learn and save a model, and return what that cost."""

    @abstractmethod
    def load(self, folder: RunFolder) -> None: ...

    def require_fit(self, env: AnyEnv) -> None:  # noqa: B027
        """Raise a ValueError if the model cannot play this env."""

    def verdicts(self) -> list[Diagnosis]:
        return []

    @abstractmethod
    def scores(self) -> dict[str, float]: ...

    @abstractmethod
    def figures(self, folder: RunFolder) -> Figures:
        """What draws each of a run's files. The first shows what the model sees."""

    @abstractmethod
    def subject(self) -> Subject:
        """What `ucf watch` shows."""

    def run_defaults(self) -> Changes:
        """The numbers that suit a loaded model, for the settings of its evaluation."""
        return {}

    def explorer(self) -> dict[str, Any] | None:
        """The data of the report's latent explorer, if the model has a latent."""
        return None


def resolved_for_rules(
    asked: RunConfig, unused: Sequence[str], settings: type[Settings]
) -> RunConfig:
    """For a learner of rules, whose `settings` are in the table of its own name."""
    name = asked.learner
    if asked.pretrain or asked.agent or asked.representation or not asked.train_agent:
        raise ValueError(
            f"The {name} learner has no pretraining, representation or agent. Leave out those "
            "settings, and use `ucf train`."
        )
    method_class(method_for(asked.method, asked.preset, None))  # a mistyped name is an error
    pick_device(asked.device)
    asked.warn_unused([*unused, *_OF_TRAINING_A_LATENT], f"The {name} learner")
    config, env_id = in_fitting_env(asked)
    config = config.filled(None, preset_changes("fast", *presets_of(name, EVERY_ENV, env_id)))
    return config.changed({name: dataclasses.asdict(settings().changed(getattr(config, name)))})
