"""The grid planner as a learner."""

import contextlib

from matplotlib.figure import Figure

from ucf_agents.agents.evaluation import batch_for
from ucf_agents.core.compute import pick_device
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import preset_changes, presets_of, profile_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import load_transitions
from ucf_agents.grid.checks import GridWarning
from ucf_agents.grid.config import GridConfig
from ucf_agents.grid.explore import GridExploration
from ucf_agents.grid.fit import fitted_model
from ucf_agents.grid.model import GridModel, load_grid_model
from ucf_agents.grid.planner import GridPlanner
from ucf_agents.inspection.belief_figures import plot_belief
from ucf_agents.inspection.grid_views import plot_grid_plan
from ucf_agents.inspection.mistake_figures import plot_mistake
from ucf_agents.inspection.rule_figures import plot_rules
from ucf_agents.storage import trees
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.interrupts import deferred_signals
from ucf_agents.workbench.learner import Figures, Learner, resolved_for_rules
from ucf_agents.workbench.logbook import Logbook
from ucf_agents.workbench.playing import (
    baseline_scores,
    collection_options,
    play_scores,
    with_one_meaning_of_success,
)

_EXPLORING_ENVS = 8
_MOST_UNREAD = 0.5
_STEPS_BEFORE_A_PICTURE = 200


class GridLearner(Learner):
    formats = ("grid-model",)
    unused_settings = ("depth", "extra_measures", "device")

    planner: GridPlanner

    @classmethod
    def resolved(cls, asked: RunConfig) -> RunConfig:
        return resolved_for_rules(asked, cls.unused_settings, GridConfig)

    def prepare(self, resumed: RunFolder | None) -> None:
        config = self.config
        self._data = load_transitions(config.data) if config.data else None
        with batch_for(config.test_env_config, 1) as envs:
            actions = Spaces.of(envs).require_discrete("The grid model").actions
        if self._data and self._data.spaces.actions != actions:
            raise ValueError(f"The dataset's actions are not those of {config.env}. Pass --env.")

    def train(self, folder: RunFolder) -> dict[str, float]:
        settings = GridConfig().changed(self.config.grid)
        trees.require_place(folder.path, "grid-model")
        with contextlib.closing(Logbook(folder, self.config, self.progress)) as logbook:
            if self._data:
                with logbook.timed():
                    model = fitted_model(self._data, self.config.seed, settings)
            else:
                model = self._explore(settings, logbook)
        model.diagnosis.warn(GridWarning)
        trees.save(folder.path, "grid-model", *model.stored_parts())
        self._hold(model, settings)
        return ({"env_steps": len(self._data)} if self._data else {}) | {"seconds": logbook.seconds}

    def load(self, folder: RunFolder) -> None:
        pick_device(self.config.device)
        changes = folder.config().grid if folder.describes_its_model else {}
        self._hold(load_grid_model(folder.path), GridConfig().changed(changes))

    def require_fit(self, env: AnyEnv) -> None:
        self.planner.require_fit(env)

    def run_defaults(self) -> Changes:
        return preset_changes(
            "fast", *presets_of("grid", self.env_config.id if self.env_config else None)
        )

    def verdicts(self) -> list[Diagnosis]:
        return [self.planner.model.diagnosis]

    def scores(self) -> dict[str, float]:
        model = self.planner.model
        scores = {"model_ok": float(model.diagnosis.ok), "cell": model.cell}
        scores |= {"poses": float(model.poses), **model.diagnosis.scores}
        if model.rulebook.has_reward:
            scores |= play_scores("planner_", self.planner, self.config, self.progress)
            scores["unread_frames"] = self.planner.unread_share
            scores["model_ok"] *= self.planner.unread_share < _MOST_UNREAD
            scores |= baseline_scores(self.config, self.progress)
        return with_one_meaning_of_success(scores)

    def figures(self, folder: RunFolder) -> Figures:
        return {
            "plan.png": self._draw_plan,
            "rules.png": lambda: plot_rules(self.planner.model),
            "mistake.png": lambda: self.planner.model.mistake and plot_mistake(self.planner.model),
        }

    def subject(self) -> GridPlanner:
        return self.planner

    def _hold(self, model: GridModel, settings: GridConfig) -> None:
        self.planner = GridPlanner(model, settings.discount, search_limit=settings.search_limit)
        self.env_config = model.env_config

    def _draw_plan(self) -> Figure | None:
        """Where the view moves, it first plays for a while, so that there is a map to show."""
        with batch_for(self.config.test_env_config, 1) as envs:
            rollout = Rollout(envs, seed=0)
            if not self.planner.model.reader.camera.follows:
                return plot_grid_plan(self.planner, rollout.observations[0])
            if not self.planner.model.rulebook.has_reward:
                return None
            for _ in range(_STEPS_BEFORE_A_PICTURE):
                starts = rollout.episode_starts
                step = rollout.step(self.planner.act(rollout.observations, episode_start=starts))
                if (step.terminated | step.truncated).any() or not self.planner.last()[
                    1
                ].is_looking:
                    break
        return plot_belief(self.planner)

    def _explore(self, settings: GridConfig, logbook: Logbook) -> GridModel:
        config = self.config
        small = config.in_env(config.env_config.with_options(profile_of(config.env).small_options))
        env_config = small.env_config.with_options(collection_options(small))
        steps = config.transitions
        with contextlib.closing(
            env_config.make_batch(min(config.num_envs, _EXPLORING_ENVS))
        ) as envs:
            exploration = GridExploration(envs, steps, config.seed, settings, config.channels)
            logbook.train("explore", exploration)
            # The steps are saved by now, so the last fit and its episodes can be dropped.
            with deferred_signals() as stop, stop.at_once(), logbook.timed():
                return exploration.model()
