"""The object model and its planner as a learner."""

import contextlib

from matplotlib.figure import Figure

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import EVERY_ENV, preset_changes, presets_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.rollout import Rollout
from ucf_agents.inspection.object_figures import plot_object_plan
from ucf_agents.objects.checks import ObjectWarning
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.explore import ObjectExploration
from ucf_agents.objects.model import ObjectModel, load_object_model
from ucf_agents.objects.planner import ObjectPlanner
from ucf_agents.storage import trees
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.learner import Figures, Learner, resolved_for_rules
from ucf_agents.workbench.logbook import Logbook
from ucf_agents.workbench.playing import baseline_scores, play_scores, with_one_meaning_of_success

_STEPS_BEFORE_A_PICTURE = 40


class ObjectLearner(Learner):
    formats = ("object-model",)
    unused_settings = ("depth", "extra_measures", "device")

    planner: ObjectPlanner

    @classmethod
    def resolved(cls, asked: RunConfig) -> RunConfig:
        if asked.data:
            raise ValueError("The objects learner learns while it plays. Leave out --data.")
        config = resolved_for_rules(asked, cls.unused_settings, ObjectConfig)
        return (
            config.in_env(config.env_config.with_history(1))
            if config.env_config.is_atari
            else config
        )

    def prepare(self, resumed: RunFolder | None) -> None:
        with contextlib.closing(self.config.env_config.make_batch(1)) as envs:
            Spaces.of(envs).require_discrete("The object model")

    def train(self, folder: RunFolder) -> dict[str, float]:
        config = self.config
        settings = ObjectConfig().changed(config.objects)
        trees.require_place(folder.path, "object-model")
        with (
            contextlib.closing(Logbook(folder, config, self.progress)) as logbook,
            contextlib.closing(config.env_config.make_batch(config.num_envs)) as envs,
        ):
            steps = config.transitions
            exploration = ObjectExploration(envs, steps, config.seed, settings, config.channels)
            logbook.train("explore", exploration)
            model = exploration.model()
        model.diagnosis.warn(ObjectWarning)
        trees.save(folder.path, "object-model", *model.stored_parts())
        self._hold(model)
        return {"seconds": logbook.seconds}

    def load(self, folder: RunFolder) -> None:
        self._hold(load_object_model(folder.path))

    def require_fit(self, env: AnyEnv) -> None:
        self.planner.require_fit(env)

    def run_defaults(self) -> Changes:
        return preset_changes("fast", *presets_of("objects", EVERY_ENV))

    def verdicts(self) -> list[Diagnosis]:
        return [self.planner.model.diagnosis]

    def scores(self) -> dict[str, float]:
        verdict = self.planner.model.diagnosis
        scores = {"model_ok": float(verdict.ok), **verdict.scores}
        scores |= play_scores("planner_", self.planner, self.config, self.progress)
        return with_one_meaning_of_success(scores | baseline_scores(self.config, self.progress))

    def figures(self, folder: RunFolder) -> Figures:
        return {"plan.png": self._draw_plan}

    def subject(self) -> ObjectPlanner:
        return self.planner

    def _hold(self, model: ObjectModel) -> None:
        self.planner = ObjectPlanner(model)
        self.env_config = model.env_config

    def _draw_plan(self) -> Figure:
        with contextlib.closing(self.config.test_env_config.make_batch(1)) as envs:
            rollout = Rollout(envs, seed=0)
            for _ in range(_STEPS_BEFORE_A_PICTURE):
                shown = rollout.observations
                rollout.step(self.planner.act(shown, episode_start=rollout.episode_starts))
        return plot_object_plan(self.planner, shown[0])
