"""The grid planner as a learner. A run is short, so one that was stopped simply starts again."""

import contextlib
import dataclasses
import time
from typing import Self

import torch
from matplotlib.figure import Figure

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.analysis.grid_views import plot_grid_plan
from ucf_agents.analysis.rule_figures import plot_rules
from ucf_agents.core import storage
from ucf_agents.core.compute import pick_device
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import load_transitions
from ucf_agents.grid.checks import GridWarning
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.explore import explored_model
from ucf_agents.grid.fit import fitted_model
from ucf_agents.grid.model import GridModel, load_grid_model
from ucf_agents.grid.planner import GridPlanner
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import transitions_to_collect
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.learner import Job, Learner
from ucf_agents.runs.playing import baseline_scores, collection_options, play_scores

_EXPLORING_ENVS = 8
_OF_TRAINING_A_LATENT = (
    "method",
    "preset",
    "remember_data",
    "act_by_planning",
    "curve_every",
    "curve_episodes",
    "checkpoint_seconds",
    "tensorboard",
)


class GridLearner(Learner):
    formats = ("grid-model",)
    main_figure = "plan.png"
    unused_settings = ("depth", "extra_measures", "device")

    def __init__(self, model: GridModel, config: RunConfig) -> None:
        settings = GridConfig().changed(config.grid)
        self.planner = GridPlanner(model, settings.discount, search_limit=settings.search_limit)
        self.recipe = model.recipe

    @classmethod
    def load(cls, folder: RunFolder, device: str) -> Self:
        pick_device(device)
        config = folder.config() if folder.describes_its_model else RunConfig()
        return cls(load_grid_model(folder.path), config)

    def require_fit(self, env: AnyEnv) -> None:
        self.planner.require_fit(env)

    def verdicts(self, config: RunConfig) -> list[Diagnosis]:
        return [self.planner.model.diagnosis]

    def scores(self, config: RunConfig) -> dict[str, float]:
        model = self.planner.model
        scores = {"model_ok": float(model.diagnosis.ok), "cell": model.cell}
        scores |= {"poses": float(model.poses), **model.diagnosis.scores}
        if model.rulebook.has_reward:
            scores |= play_scores("planner_", self.planner, config, config.episodes)
            scores |= baseline_scores(config)
        return scores

    def picture(self, config: RunConfig) -> Figure:
        with batch_for(config.test_recipe, 1) as envs:
            return plot_grid_plan(self.planner, Rollout(envs, seed=0).observations[0])

    def subject(self, config: RunConfig) -> GridPlanner:
        return self.planner


class GridJob(Job):
    device = torch.device("cpu")

    def __init__(self, config: RunConfig, folder: RunFolder, progress: bool, is_new: bool) -> None:
        self.config = config
        self.folder = folder
        self.data = load_transitions(config.data) if config.data else None
        with batch_for(config.test_recipe, 1) as envs:
            actions = Spaces.of(envs).actions
        if self.data and self.data.spaces.actions != actions:
            raise ValueError(f"The dataset's actions are not those of {config.env}. Pass --env.")

    @staticmethod
    def resolved(config: RunConfig, env_id: str | None) -> RunConfig:
        if config.pretrain or config.agent or config.representation or not config.train_agent:
            raise ValueError(
                "The grid learner has no pretraining, representation or agent. Leave out those "
                "settings, and use `ucf train`."
            )
        method_class(config.method)  # a name that means nothing is an error all the same
        pick_device(config.device)
        unused = [*GridLearner.unused_settings, *_OF_TRAINING_A_LATENT]
        config.warn_unused(unused, "The grid learner")
        transitions = config.transitions or transitions_to_collect("grid", env_id)
        settings = dataclasses.asdict(GridConfig().changed(config.grid))
        return dataclasses.replace(config, transitions=transitions, grid=settings)

    def execute(self) -> dict[str, float]:
        config = self.config
        settings = GridConfig().changed(config.grid)
        start = time.perf_counter()
        if self.data:
            model = fitted_model(self.data, config.seed, settings)
        else:
            model = self._explore(settings)
        model.diagnosis.warn(GridWarning)
        seconds = time.perf_counter() - start
        storage.save(self.folder.path, "grid-model", model.to_tree())
        learner = GridLearner(model, config)
        self.folder.save_figure(learner.main_figure, learner.picture(config))
        self.folder.save_figure("rules.png", plot_rules(model))
        of_data = {"env_steps": len(self.data)} if self.data else {}
        return learner.scores(config) | of_data | {"seconds": seconds}

    def _explore(self, settings: GridConfig) -> GridModel:
        config = self.config
        small = config.in_env(config.recipe.with_options(profile_of(config.env).small_options))
        recipe = small.recipe.with_options(collection_options(small))
        steps = config.transitions or 0
        with contextlib.closing(recipe.make_batch(min(config.num_envs, _EXPLORING_ENVS))) as envs:
            model = explored_model(envs, steps, config.seed, settings, config.channels)
        # Wrappers are known better by the text that they were made from than by looking at them.
        return dataclasses.replace(model, recipe=recipe) if config.wrappers else model
