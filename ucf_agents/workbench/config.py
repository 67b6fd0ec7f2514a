"""The settings of one run, from collecting to evaluating."""

import dataclasses
import json
import math
import warnings
from collections.abc import Iterable
from typing import Any, Literal, Self

from ucf_agents.agents.config import DDQNConfig
from ucf_agents.core.profiles import ATARI, EVERY_ENV, preset_changes, presets_of
from ucf_agents.core.settings import OF_BATCHING, Changes, Settings, setting
from ucf_agents.data.env_config import EnvConfig
from ucf_agents.grid.config import GridConfig
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.pretraining.methods.ucf_settings import UCFConfig
from ucf_agents.pretraining.settings import AUTO
from ucf_envs import ENV_IDS

OF_RULES = {"grid": GridConfig, "objects": ObjectConfig}
"""The learners of rules, each with the settings of its table."""
TABLES = ("env_options", "pretrain", "agent", *OF_RULES)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Settings):
    """The settings of one run. Each is also a flag of `ucf train`, and a key of its TOML file.

    A number that is None comes from the method and the preset.
    """

    env: str = setting(ENV_IDS[0], "A Gymnasium id. 'module:id' imports that module first.")
    env_options: dict[str, Any] = setting({}, "The keyword arguments of gym.make.")
    wrappers: tuple[str, ...] = setting(
        (),
        "Wrappers of each env, innermost first, such as AtariPreprocessing or "
        "'FrameStackObservation(4)'. Those of Gymnasium and MiniGrid need no module in front.",
    )
    channels: Literal["first", "last"] | None = setting(
        None, "Where an image has its channels, if its shape leaves that unclear."
    )
    own_vector_env: bool = setting(
        False,
        "Batch with the vector env of the id's library, even if its frames differ, as ALE's do.",
    )
    learner: str = setting(
        AUTO,
        "'ddqn' and 'sac' learn on a pretrained latent, and 'auto' picks by the kind of actions. "
        "'grid' learns a gridworld's rules and plans, and 'objects' those of an arcade game.",
    )
    method: str = setting(
        AUTO,
        "ucf, tracked-inverse, keypoints, things, acro, ac-state, contrastive, autoencoder, "
        "multistep-inverse, cci-vae or forward-vae; or 'module:name' for a method that your module "
        "registers. 'auto' is ucf in our worlds, keypoints with Box actions, and "
        "otherwise tracked-inverse.",
    )
    preset: Literal["fast", "paper", "short"] = setting(
        "fast",
        "'fast' takes minutes. 'paper' has the published networks and numbers, and 'short' has "
        "those networks on a shorter schedule.",
    )
    seed: int = setting(0, "The seed of everything in the run.")
    transitions: int = setting(None, "The steps to collect for pretraining.", 1)
    data: str | None = setting(None, "A saved dataset to pretrain on, instead of collecting.")
    representation: str | None = setting(
        None, "A saved or bundled representation to use, instead of pretraining."
    )
    pretrain: dict[str, Any] = setting({}, "Changes to the method's preset.")
    agent: dict[str, Any] = setting({}, "Changes to the agent's preset.")
    grid: dict[str, Any] = setting({}, "Changes to the grid learner's settings.")
    objects: dict[str, Any] = setting({}, "Changes to the objects learner's settings.")
    train_agent: bool = setting(True, "Train an agent after pretraining.")
    remember_data: bool | None = setting(
        None,
        "Start the replay with random play. By default it does if the run has such data anyway.",
    )
    act_by_planning: bool = setting(False, "Let the planner choose the actions during learning.")
    num_envs: int = setting(None, "The number of envs that are stepped together.", 1, 4096)
    depth: int = setting(None, "How many steps the planner looks ahead.", 0, 64)
    episodes: int = setting(None, "The episodes of the final evaluation.", 1)
    success_return: float | None = setting(
        None,
        "The return at which an episode counts as a success. By default it must end with a reward.",
        -math.inf,
    )
    test_epsilon: float = setting(
        0.0, "Also score the agent with this chance of a random action. The paper has 0.1.", 0, 1
    )
    curve_every: int = setting(20_000, "The env steps between points of the learning curve.", 1)
    curve_episodes: int = setting(None, "The episodes behind each point of that curve.", 1)
    extra_measures: tuple[Literal["forests", "depths"], ...] = setting(
        (), "Add slow measures: the random-forest test, or planning at several depths."
    )
    figure_formats: tuple[Literal["pdf", "svg"], ...] = setting(
        (), "Save each figure in these formats too, beside its PNG."
    )
    device: str = setting("auto", "cpu, cuda or mps. 'auto' takes CUDA if there is any.")
    threads: int = setting(
        1, "The number of torch's CPU threads. Small networks gain little from more.", 1, 1024
    )
    checkpoint_seconds: float = setting(60.0, "The time between checkpoints.")
    tensorboard: bool = setting(False, "Also log for TensorBoard, which needs that extra.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "learner", self.learner.strip().lower())
        for name in set(self.env_options) & {*OF_BATCHING, "wrappers"}:
            raise ValueError(f"A run batches its envs itself. Take {name} out of env_options.")
        try:
            json.dumps(self.env_options)
        except TypeError as error:
            raise ValueError(f"env_options must be numbers, text or lists: {error}.") from None

    def changed(self, changes: Changes) -> Self:
        """Return a copy with some changes. A name like "pretrain.contrast" reaches into a table."""
        plain: dict[str, Any] = {}
        for path, value in changes.items():
            name, _, key = path.partition(".")
            if name in TABLES and (key or isinstance(value, dict)):
                table = plain.get(name, getattr(self, name))
                plain[name] = table | ({key: value} if key else value)
            else:
                _refuse_misplaced(path)
                plain[path] = value
        return super().changed(plain)

    def filled(self, env_id: str | None, of_method: Changes) -> Self:
        # Gives each number that is not set its value from the method, or else from the preset.
        places = (EVERY_ENV, ATARI if self.env_config.is_atari else None, env_id)
        usual = preset_changes(self.preset, *presets_of("run", *places)) | dict(of_method)
        return self.changed({k: v for k, v in usual.items() if getattr(self, k) is None})

    def warn_unused(self, names: Iterable[str], subject: str) -> None:
        usual = RunConfig(device="cpu" if self.device == "cpu" else "auto")
        unused = [name for name in names if getattr(self, name) != getattr(usual, name)]
        if unused:
            warnings.warn(f"{subject} makes no use of: {', '.join(unused)}.", stacklevel=3)

    def flat(self) -> dict[str, Any]:
        # Every setting by its dotted name, with lists for tuples, as after a trip through JSON.
        flat: dict[str, Any] = {}
        for name, value in json.loads(json.dumps(dataclasses.asdict(self))).items():
            flat |= (
                {f"{name}.{k}": v for k, v in value.items()} if name in TABLES else {name: value}
            )
        return flat

    @property
    def env_config(self) -> EnvConfig:
        return EnvConfig(
            self.env, self.env_options, self.wrappers, self.channels, self.own_vector_env
        )

    @property
    def test_env_config(self) -> EnvConfig:
        return self.env_config.for_evaluation()

    def in_env(self, env_config: EnvConfig) -> Self:
        return dataclasses.replace(
            self,
            env=env_config.require_makeable().id,
            env_options=env_config.options,
            wrappers=env_config.wrappers,
            channels=env_config.channels,
            own_vector_env=env_config.own_vector_env,
        )


def _refuse_misplaced(name: str) -> None:
    for table, kind in ({"pretrain": UCFConfig, "agent": DDQNConfig} | OF_RULES).items():
        if name in {field.name for field in dataclasses.fields(kind)}:
            raise ValueError(f"{name!r} belongs in a table. Did you mean '{table}.{name}'?")
