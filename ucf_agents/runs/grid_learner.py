"""The grid planner as a learner. A run takes seconds, so one that was stopped simply fits again."""

import dataclasses
import time
from typing import Self

import torch
from matplotlib.figure import Figure

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.analysis.grid_views import plot_grid_plan
from ucf_agents.core import storage
from ucf_agents.core.compute import pick_device
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import load_transitions
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.fit import fit_grid_model
from ucf_agents.grid.model import GridModel, load_grid_model
from ucf_agents.grid.planner import GridPlanner
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import transitions_to_collect
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.learner import Job, Learner
from ucf_agents.runs.playing import baseline_scores, collect_for, play_scores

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
        self.planner = GridPlanner(model, GridConfig().changed(config.grid).discount)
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
        small = config.in_env(config.recipe.with_options(profile_of(config.env).small_options))
        data = self.data or collect_for(small, config.transitions or 0, config.seed)
        model = fit_grid_model(data, config.seed, cell=settings.cell, updates=settings.updates)
        seconds = time.perf_counter() - start
        storage.save(self.folder.path, "grid-model", model.to_tree())
        learner = GridLearner(model, config)
        self.folder.save_figure(learner.main_figure, learner.picture(config))
        return learner.scores(config) | {"env_steps": len(data), "seconds": seconds}
