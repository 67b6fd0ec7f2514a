"""The learner that pretrains a latent, and may then learn on it with DDQN or SAC."""

import contextlib
import dataclasses
import importlib.util
import warnings
from typing import Any

from matplotlib.figure import Figure

from ucf_agents.agents.config import STILL_DEPTH, DDQNConfig, SACConfig, agent_config
from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.model_check import PlanningWarning
from ucf_agents.agents.sac import SAC
from ucf_agents.agents.training import Trainer
from ucf_agents.core.compute import Record, pick_device
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import CONTINUOUS, preset_changes, presets_of, profile_of
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.collect import collect, require_room
from ucf_agents.data.origin import world_of
from ucf_agents.data.transitions import Transitions, load_transitions
from ucf_agents.inspection.attention import plot_sight
from ucf_agents.inspection.curves import compared_curves
from ucf_agents.inspection.explorer import explorer_data
from ucf_agents.inspection.panels import plot_latent
from ucf_agents.methods import Representation, load_agent, load_representation
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.loop import DivergedError, Pretrainer, require_room_for
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import method_config, method_for
from ucf_agents.pretraining.representation import diagnose, kind_in_use, untrained
from ucf_agents.pretraining.settings import AUTO
from ucf_agents.storage import trees
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.inputs import fits_its_inputs, given_method, in_fitting_env
from ucf_agents.workbench.latent_scores import (
    FRESH_STEPS,
    agent_scores,
    latent_scores,
    policy_scores,
    probe_for,
)
from ucf_agents.workbench.learner import Figures, Learner
from ucf_agents.workbench.logbook import Logbook
from ucf_agents.workbench.playing import collect_for, with_one_meaning_of_success

_UPDATES_AFTER_END_TO_END = 1000
_SAMPLED_STEPS = 300
_SAMPLED_FRAMES = 6


class LatentLearner(Learner):
    formats = ("agent", "representation")

    representation: Representation
    agent: DDQN | SAC | None = None
    _data: Transitions | None = None

    @classmethod
    def resolved(cls, asked: RunConfig) -> RunConfig:
        if not asked.train_agent:
            asked.warn_unused(("agent", "act_by_planning", "remember_data"), "A run with no agent")
        if asked.representation:
            asked.warn_unused(("method", "pretrain"), "A run with a given representation")
        if asked.data:
            asked.warn_unused(("transitions",), "A run with given data")

        config, env_id = _in_env_with_frames(asked)
        algorithm = "sac" if env_id == CONTINUOUS else "ddqn"
        if asked.learner not in (AUTO, algorithm):
            raise ValueError(f"This env's actions need {algorithm}. Leave out --learner.")
        method = method_for(config.method, config.preset, env_id)
        kind = method_class(method).config_class
        pretrain = method_config(kind, method, config.preset, env_id, config.pretrain)
        of_latent = method_class(given_method(asked) or method).config_class
        agent: DDQNConfig | SACConfig
        if algorithm == "sac":
            _refuse_planning(config)
            agent = SACConfig().changed(config.agent)
        else:
            agent = agent_config(config.preset, env_id, of_latent.for_agent, config.agent)
        has_data = bool(config.data or not config.representation)
        config = config.filled(env_id, {"remember_data": has_data, **of_latent.for_run})
        tables = {"pretrain": dataclasses.asdict(pretrain), "agent": dataclasses.asdict(agent)}
        return config.changed(
            {"learner": algorithm, "method": pretrain.true_name(method), **tables}
        )

    def prepare(self, resumed: RunFolder | None) -> None:
        config = self.config
        if config.tensorboard and not importlib.util.find_spec("tensorboard"):
            raise ValueError("TensorBoard is missing. Install ucf-gym with its tensorboard extra.")
        self.device = pick_device(config.device)
        self._data = load_transitions(config.data) if config.data else None
        with contextlib.closing(config.env_config.make_batch(config.num_envs)) as envs:
            sample = collect(envs, 8, channels=config.channels)
            if self._data:
                sample.require_fit(self._data.spaces.scaled_to(self._data.frames))
            if config.representation:
                own_copy = resumed and trees.exists(resumed.path, "representation") and resumed.path
                source = own_copy or config.representation
                self.representation = load_representation(source, self.device)
                sample.require_fit(self.representation.spaces)
            else:
                require_room(envs, 0 if self._data else config.transitions)
                self.representation = self._untrained(sample)  # it stands in for the checks
                if config.pretrain["updates"]:
                    require_room_for(self.representation.model, sample)
            if config.train_agent:
                self._try_learning(envs)

    def train(self, folder: RunFolder) -> dict[str, float]:
        with contextlib.closing(Logbook(folder, self.config, self.progress)) as logbook:
            if logbook.stopped_in("agent"):
                self.representation = load_representation(folder.path, self.device)
            else:
                if not self.config.representation:
                    self._pretrain(folder, logbook)
                self.verdicts()  # a given representation may have none
                self._save_representation(folder)
            if self.config.train_agent:
                self._learn(folder, logbook)
        return {"env_steps": self._env_steps(), "seconds": logbook.seconds}

    def load(self, folder: RunFolder) -> None:
        if kind_in_use(folder.path, self.formats) == "agent":
            self.agent = load_agent(folder.path, self.config.device)
            self.representation = self.agent.representation
        else:
            self.representation = load_representation(folder.path, self.config.device)
            self.unused_settings = ("depth",)
        self.env_config = self.representation.env_config

    def require_fit(self, env: AnyEnv) -> None:
        self.representation.spaces.require_same(env)

    def run_defaults(self) -> Changes:
        if self.representation.spaces.is_continuous:
            return preset_changes("fast", *presets_of("run", CONTINUOUS))
        holds_zu = isinstance(self.agent, DDQN) and self.agent.world_model.most_nodes
        of_agent = {"depth": STILL_DEPTH} if holds_zu else {}
        return {**of_agent, **self.representation.model.config_class.for_run}

    def verdicts(self) -> list[Diagnosis]:
        """A representation that came with no verdict gets one from random play."""
        if self.representation.diagnosis is None:
            self.representation.diagnosis = diagnose(self.representation, self._some_random_play())
        of_agent = self.agent and self.agent.diagnosis
        return [self.representation.diagnosis, *([of_agent] if of_agent else [])]

    def scores(self) -> dict[str, float]:
        of_latent, *of_agent = self.verdicts()
        scores = {"latent_ok": float(of_latent.ok), "restarts": float(of_latent.restarts)}
        if of_latent.found_agent is not None:
            scores["found_agent"] = float(of_latent.found_agent)
        scores |= latent_scores(self.representation, self.config, self._some_random_play)
        scores |= of_latent.scores
        for verdict in of_agent:
            scores |= {"planner_ok": float(verdict.ok), **verdict.scores}
        if self.agent:
            scores |= agent_scores(self.agent, self.config, self.progress)
        return with_one_meaning_of_success(scores)

    def figures(self, folder: RunFolder) -> Figures:
        def learning_curve() -> Figure:
            return compared_curves({self.config.learner.upper(): [folder.metrics("evaluate")]})

        sight = f"{self.representation.model.picture_name}.png"
        figures: Figures = {sight: self._draw_sight, "latent.png": self._draw_latent}
        return figures | ({"learning_curve.png": learning_curve} if self.config.train_agent else {})

    def subject(self) -> LatentPlanner | SAC | Representation:
        if not isinstance(self.agent, DDQN):
            return self.agent or self.representation
        return LatentPlanner(self.agent, 0 if self.agent.config.end_to_end else self.config.depth)

    def explorer(self) -> dict[str, Any]:
        probe = probe_for(self.representation, self.config)
        return explorer_data(self.representation, probe, self.config.test_env_config)

    def _try_learning(self, envs: AnyEnv) -> None:
        config = self.config
        if (world := world_of(envs)) and not world.has_reward:
            raise ValueError(
                f"{config.env} has no reward as made, so an agent has nothing to learn. "
                "Use `ucf pretrain`, or give the env options that add one, such as a goal."
            )
        agent = self._new_agent()
        agent.learn(envs, 1)
        if isinstance(agent, DDQN) and (config.act_by_planning or not agent.config.end_to_end):
            LatentPlanner(agent, config.depth)

    def _untrained(self, data: Transitions) -> Representation:
        config = self.config
        settings = method_class(config.method).config_class().changed(config.pretrain)
        return untrained(data, config.method, settings, config.seed, self.device)

    def _pretrain(self, folder: RunFolder, logbook: Logbook) -> None:
        with logbook.timed():
            self.representation = self._untrained(self._training_data())
            trainer = Pretrainer(self.representation, self._training_data(), self.config.seed)
        try:
            logbook.train("pretrain", trainer)
        except DivergedError:
            self._save_representation(folder)
            raise
        trainer.finish()

    def _new_agent(self) -> DDQN | SAC:
        _, actions = self.representation.spaces.as_gymnasium()
        if self.config.learner == "sac":
            return SAC(self.representation, actions, self.config.seed, config=self.config.agent)
        settings = DDQNConfig().changed(self.config.agent)
        return DDQN(self.representation, actions, self.config.seed, config=settings)

    def _learn(self, folder: RunFolder, logbook: Logbook) -> None:
        config = self.config
        self.agent = agent = self._new_agent()
        self.representation = agent.representation
        if config.remember_data and not logbook.stopped_in("agent"):
            agent.remember(self._training_data())
        policy: Any = agent
        if isinstance(agent, SAC):
            policy = agent.explore
        elif config.act_by_planning:
            policy = LatentPlanner(agent, config.depth)
        for_curve = config.changed({"episodes": config.curve_episodes})

        def point_of_curve() -> Record:
            # A young model is bound to be poor. Only the final verdict is worth a warning.
            with warnings.catch_warnings(action="ignore", category=PlanningWarning):
                scores = policy_scores(agent, for_curve, self.progress)
            return {"env_steps": self._env_steps(), **scores}

        with contextlib.closing(config.env_config.make_batch(config.num_envs)) as envs:
            trainer = Trainer(agent.learner, policy, envs, agent.config.steps)
            logbook.train("agent", trainer, point_of_curve)
        if config.agent.get("end_to_end"):  # its measures and pictures show predicted moves
            data = self._training_data()
            agent.representation.fit_predictors(data, _UPDATES_AFTER_END_TO_END, config.seed)
            self._save_representation(folder)
        trees.save(folder.path, "agent", agent.to_tree())

    def _save_representation(self, folder: RunFolder) -> None:
        trees.save(folder.path, "representation", self.representation.to_tree())

    def _training_data(self) -> Transitions:
        config = self.config
        self._data = self._data or collect_for(config, config.transitions, config.seed)
        return self._data

    def _some_random_play(self) -> Transitions:
        """What the latent was pretrained on, if this is the run that did so."""
        if self.config.pretrain and not self.config.representation:
            return self._training_data()
        return collect_for(self.config, FRESH_STEPS, self.config.seed + 1)

    def _env_steps(self) -> int:
        config = self.config
        has_updates = config.pretrain["updates"] or config.pretrain["dynamics_updates"]
        uses_data = config.remember_data or (has_updates and not config.representation)
        collected = (
            len(self._training_data()) if config.data else config.transitions * bool(uses_data)
        )
        return collected + (self.agent.env_steps if self.agent else 0)

    def _draw_sight(self) -> Figure:
        config = self.config
        walk = collect_for(config.changed({"num_envs": 1}), _SAMPLED_STEPS, config.seed + 1)
        frames = walk.frames[1 : _SAMPLED_STEPS : _SAMPLED_STEPS // _SAMPLED_FRAMES]
        return plot_sight(self.representation, frames)

    def _draw_latent(self) -> Figure | None:
        env_config = self.config.test_env_config
        draw = profile_of(self.representation.env_id).hook("overview")
        if (
            draw
            and not env_config.wrappers
            and (figure := draw(self.representation, **env_config.options))
        ):
            return figure
        if env_config.has_no_single:
            return None
        with contextlib.closing(env_config.make()) as env:
            env.reset(seed=0)
            return plot_latent(self.representation, env)


def _in_env_with_frames(asked: RunConfig) -> tuple[RunConfig, str | None]:
    """With as many frames in an observation as the method needs, and as show a velocity."""
    if fits_its_inputs(asked):
        return in_fitting_env(asked)
    asked = asked.in_env(asked.env_config.with_frames())
    method = given_method(asked) or method_for(asked.method, asked.preset, None)
    frames = max(method_class(method).config_class.frames_seen, 1 + asked.env_config.is_continuous)
    return in_fitting_env(
        asked.in_env(asked.env_config.with_history(frames)) if frames > 1 else asked
    )


def _refuse_planning(config: RunConfig) -> None:
    if config.depth or config.act_by_planning or config.extra_measures:
        raise ValueError(
            "With Box actions a run has no planner and no extra measures. Leave out depth, "
            "act_by_planning and extra_measures."
        )
