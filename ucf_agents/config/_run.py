"""The settings of one run, from collecting to evaluating."""

import dataclasses
import json
from typing import Any, Literal, Self

from ucf_agents.config import _presets
from ucf_agents.config._schema import Settings, setting
from ucf_agents.config._training import DDQNConfig, PretrainConfig

TABLES = ("env_options", "pretrain", "agent")

_OF_BATCHING = ("num_envs", "autoreset_mode", "vectorization_mode", "vector_kwargs")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig(Settings):
    env: str = setting(_presets.MAZE, "A Gymnasium id; 'module:id' imports the module first.")
    env_options: dict[str, Any] = setting({}, "Arguments of gym.make.")
    method: str = setting("ucf", "ucf, multistep-inverse, autoencoder, cci-vae or forward-vae.")
    preset: Literal["fast", "paper"] = setting("fast", "Minutes, or the published numbers.")
    seed: int = setting(0, "Seed of everything in the run.")
    transitions: int | None = setting(None, "Steps to collect for pretraining.", 1)
    data: str | None = setting(None, "A dataset to pretrain on, instead of collecting.")
    representation: str | None = setting(None, "A saved or bundled one, instead of pretraining.")
    pretrain: dict[str, Any] = setting({}, "Changes to the pretraining preset.")
    agent: dict[str, Any] = setting({}, "Changes to the agent's preset.")
    train_agent: bool = setting(True, "Train an agent after pretraining.")
    remember_data: bool | None = setting(
        None, "Start the replay with the pretraining data, as the fast preset does."
    )
    num_envs: int = setting(64, "Envs stepped together.", 1, 4096)
    depth: int = setting(3, "Planning depth in evaluations.", 0, 64)
    episodes: int = setting(1000, "Episodes of the final evaluation.", 1)
    curve_every: int = setting(20_000, "Env steps between points of the learning curve.", 1)
    curve_episodes: int = setting(500, "Episodes behind each point.", 1)
    extra_measures: tuple[Literal["forests", "depths"], ...] = setting(
        (), "Slow measures: the random-forest test, or planning at several depths."
    )
    device: str = setting("auto", "auto, cpu, cuda or mps.")
    threads: int = setting(1, "Torch's CPU threads. Small networks gain little from more.", 1, 1024)
    checkpoint_seconds: float = setting(60.0, "Time between checkpoints.")
    tensorboard: bool = setting(False, "Also log for TensorBoard (needs that extra).")

    def __post_init__(self) -> None:
        super().__post_init__()
        if "forests" in self.extra_measures and not self.env.endswith(_presets.GRIDWORLD):
            raise ValueError(f"The forests measure needs {_presets.GRIDWORLD}.")
        for name in set(self.env_options) & set(_OF_BATCHING):
            raise ValueError(f"A run batches its envs itself. Take {name} out of env_options.")
        try:
            json.dumps(self.env_options)
        except TypeError as error:
            raise ValueError(f"env_options must be numbers, text or lists: {error}.") from None

    def changed(self, changes: _presets.Changes) -> Self:
        """With `changes`, whose tables are merged into ours. 'table.key' reaches into a table."""
        plain: dict[str, Any] = {}
        for path, value in changes.items():
            name, _, key = path.partition(".")
            if name in TABLES and (key or isinstance(value, dict)):
                table = plain.get(name, getattr(self, name))
                plain[name] = table | ({key: value} if key else value)
            else:
                _refuse_misplaced(path)
                plain[path] = value
        return self._with(plain)

    def resolved(self, env_id: str | None) -> Self:
        """With every value of the presets for `env_id` written out."""
        pretrain = _presets.pretrain_config(self.method, self.preset, env_id, self.pretrain)
        agent = _presets.agent_config(self.preset, env_id, self.agent)
        return dataclasses.replace(
            self,
            transitions=self.transitions or _presets.transitions(self.preset, env_id),
            remember_data=self.preset == "fast"
            if self.remember_data is None
            else self.remember_data,
            pretrain=dataclasses.asdict(pretrain),
            agent=dataclasses.asdict(agent),
        )

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted name, with lists for tuples, as after a trip through JSON."""
        flat: dict[str, Any] = {}
        for name, value in json.loads(json.dumps(dataclasses.asdict(self))).items():
            flat |= (
                {f"{name}.{k}": v for k, v in value.items()} if name in TABLES else {name: value}
            )
        return flat

    @property
    def collection_options(self) -> dict[str, Any]:
        """Random starts show the encoder every part of the maze."""
        return ({"random_start": True} if self.env == _presets.MAZE else {}) | self.env_options

    @property
    def evaluation_options(self) -> dict[str, Any]:
        training_only = ("random_start", "start_level", "num_levels")
        dropped = training_only if self.env == _presets.MAZE else ()
        return {name: value for name, value in self.env_options.items() if name not in dropped}


def _refuse_misplaced(name: str) -> None:
    for table, kind in (("pretrain", PretrainConfig), ("agent", DDQNConfig)):
        if name in kind.__dataclass_fields__:
            raise ValueError(f"{name!r} belongs in a table. Did you mean '{table}.{name}'?")
