"""A run of the grid planner. It takes seconds, so one that was stopped simply fits again."""

import time

import torch

from ucf_agents.analysis.grid_views import plot_grid_plan
from ucf_agents.core import storage
from ucf_agents.core.spaces import Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import load_transitions
from ucf_agents.planning.grid.config import GridConfig
from ucf_agents.planning.grid.fit import fit_grid_model
from ucf_agents.planning.grid.planner import GridPlanner
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import collect_for, evaluation_envs
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.scoring import grid_scores


class GridJob:
    device = torch.device("cpu")

    def __init__(self, config: RunConfig, folder: RunFolder, progress: bool, is_new: bool) -> None:
        self.config, self.folder = config, folder
        self.data = load_transitions(config.data) if config.data else None
        with evaluation_envs(config, 1) as envs:
            if self.data and self.data.spaces.actions != Spaces.of(envs).actions:
                raise ValueError(
                    f"The dataset's actions are not those of {config.env}. Pass --env."
                )

    def close(self) -> None:
        """It holds nothing open."""

    def execute(self) -> dict[str, float]:
        config, settings = self.config, GridConfig().changed(self.config.grid)
        start = time.perf_counter()
        data = self.data or collect_for(config, config.transitions or 0, config.seed)
        model = fit_grid_model(data, config.seed, cell=settings.cell, updates=settings.updates)
        seconds = time.perf_counter() - start
        storage.save(self.folder.path, "grid-model", model.to_tree())
        planner = GridPlanner(model, settings.discount)
        with evaluation_envs(config, 1) as envs:
            figure = plot_grid_plan(planner, Rollout(envs, seed=0).observations[0])
        self.folder.save_figure("plan.png", figure)
        return grid_scores(planner, config) | {"env_steps": len(data), "seconds": seconds}
