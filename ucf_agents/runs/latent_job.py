"""A run that pretrains a latent, and may then learn on it."""

import contextlib
import importlib.util
import time
import warnings
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from ucf_agents.agents.config import DDQNConfig
from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.model_check import PlanningWarning
from ucf_agents.agents.training import Trainer
from ucf_agents.analysis.curves import compared_curves
from ucf_agents.core import storage
from ucf_agents.core.compute import pick_device
from ucf_agents.core.spaces import single_spaces
from ucf_agents.data.collect import collect, require_room
from ucf_agents.data.recipe import world_of
from ucf_agents.data.transitions import Transitions, load_transitions
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.loop import DivergedError, Pretrainer, require_room_for
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import narrowed
from ucf_agents.pretraining.representation import Representation, load_representation, untrained
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.inputs import fits_its_inputs, settings_of_latent
from ucf_agents.runs.interrupts import Interrupted, StopRequest, deferred_signals
from ucf_agents.runs.latent_learner import LatentLearner, policy_scores
from ucf_agents.runs.learner import Job
from ucf_agents.runs.playing import collect_for

_UPDATES_AFTER_END_TO_END = 1000


class LatentJob(Job):
    def __init__(self, config: RunConfig, folder: RunFolder, progress: bool, is_new: bool) -> None:
        self.config = config
        self.folder = folder
        self.progress = progress
        self.device = pick_device(config.device)
        self.data = load_transitions(config.data) if config.data else None
        has_copy = not is_new and storage.exists(folder.path, "representation")
        source = config.representation and (folder.path if has_copy else config.representation)
        self.given = load_representation(source, self.device) if source else None
        self.envs = config.recipe.make_batch(config.num_envs)
        self.pretraining = narrowed(method_class(config.method).config_class, config.pretrain)
        self.learning = DDQNConfig().changed(config.agent)
        self.seconds = 0.0
        self.board: Any = None
        self._check()

    @staticmethod
    def resolved(config: RunConfig, env_id: str | None) -> RunConfig:
        if not config.train_agent:
            config.warn_unused(("agent", "act_by_planning", "remember_data"), "A run with no agent")
        if config.representation:
            config.warn_unused(("method", "pretrain"), "A run with a given representation")
        if config.data:
            config.warn_unused(("transitions",), "A run with given data")
        kind = method_class(config.method).config_class
        return config.resolved(env_id, kind, settings_of_latent(config))

    @staticmethod
    def suited(config: RunConfig) -> RunConfig:
        kind = settings_of_latent(config)
        config = config.suited_to(kind)
        if kind.frames_seen == 1 or fits_its_inputs(config):
            return config
        return config.in_env(config.recipe.with_history(kind.frames_seen))

    def _check(self) -> None:
        config = self.config
        sample = collect(self.envs, 8, channels=self.config.channels)
        if self.data:
            sample.require_fit(self.data.spaces.scaled_to(self.data.frames))
        if self.given:
            sample.require_fit(self.given.spaces)
        if self.data is None and self.given is None:
            require_room(self.envs, config.transitions or 0)
        if config.tensorboard and not importlib.util.find_spec("tensorboard"):
            raise ValueError("TensorBoard is missing. Install ucf-gym with its tensorboard extra.")
        world = world_of(self.envs)
        if config.train_agent and world and not world.has_reward:
            raise ValueError(
                f"{config.env} has no reward as made, so an agent has nothing to learn. "
                "Use `ucf pretrain`, or give the env options that add one, such as a goal."
            )
        stand_in = self.given or untrained(sample, config.method, self.pretraining, 0, self.device)
        if self.pretraining.updates and not self.given:
            require_room_for(stand_in.model, sample)
        if config.train_agent:
            agent = self._agent(stand_in)
            agent.learn(self.envs, 1)
            if config.act_by_planning or not self.learning.end_to_end:
                LatentPlanner(agent, config.depth)

    def close(self) -> None:
        self.envs.close()
        if self.board:
            self.board.close()

    def execute(self) -> dict[str, float]:
        config = self.config
        path = self.folder.path
        saved = storage.load(path, "checkpoint") if storage.exists(path, "checkpoint") else {}
        self.seconds = saved.get("seconds", 0.0)
        self.folder.rewind_metrics(saved.get("metrics_size", 0))
        if config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(self.folder.tensorboard, filename_suffix=".ucf")
        if "agent" in saved:
            representation = load_representation(path, self.device)
        else:
            representation = self.given or self._pretrain(saved)
            LatentLearner(representation, None).verdicts(config)  # a given one may have none
            self._save(representation)
        agent = self._learn(representation, saved) if config.train_agent else None
        learner = LatentLearner(representation, agent, None if self.given else self._random_data())
        steps = self._collected + (agent.env_steps if agent else 0)
        results = learner.scores(config) | {"env_steps": steps, "seconds": self.seconds}
        self._draw(learner)
        return results

    @property
    def _collected(self) -> int:
        """The env steps that went into the run before the agent's own."""
        if self.config.data and self.data:
            return len(self.data)
        learns_from_data = self.pretraining.updates or self.pretraining.dynamics_updates
        is_used = self.config.remember_data or (learns_from_data and not self.given)
        return (self.config.transitions or 0) if is_used else 0

    def _agent(self, representation: Representation) -> DDQN:
        actions = single_spaces(self.envs)[1]
        seed = self.config.seed
        return DDQN(representation, actions, seed, config=self.learning, device=self.device)

    def _pretrain(self, saved: dict[str, Any]) -> Representation:
        config = self.config
        with self._timed():
            data = self._random_data()
            representation = untrained(
                data, config.method, self.pretraining, config.seed, self.device
            )
            trainer = Pretrainer(representation.model, data, config.seed)
        try:
            self._train("pretrain", trainer, saved)
        except DivergedError as error:
            self._save(representation)
            error.representation = representation
            raise
        representation.diagnosis = trainer.finish()
        return representation

    def _random_data(self) -> Transitions:
        config = self.config
        self.data = self.data or collect_for(config, config.transitions or 0, config.seed)
        return self.data

    def _learn(self, representation: Representation, saved: dict[str, Any]) -> DDQN:
        config = self.config
        agent = self._agent(representation)
        if config.remember_data and "agent" not in saved:
            agent.remember(self._random_data())
        policy = LatentPlanner(agent, config.depth) if config.act_by_planning else agent
        self._train(
            "agent", Trainer(agent.learner, policy, self.envs, self.learning.steps), saved, agent
        )
        if self.learning.end_to_end:  # its measures and pictures show predicted moves
            agent.representation.fit_predictors(
                self._random_data(), _UPDATES_AFTER_END_TO_END, config.seed
            )
            self._save(agent.representation)
        storage.save(self.folder.path, "agent", agent.to_tree())
        return agent

    def _save(self, representation: Representation) -> None:
        storage.save(self.folder.path, "representation", representation.to_tree())

    def _train(
        self,
        stage: str,
        trainer: Pretrainer | Trainer,
        saved: dict[str, Any],
        agent: DDQN | None = None,
    ) -> None:
        if stage in saved:
            with storage.reading(self.folder.path, "checkpoint"):
                trainer.restore(saved[stage])
        owes_a_point = saved.get("owes_a_point", False)
        bar = tqdm(total=trainer.total, initial=trainer.done, desc=stage, disable=not self.progress)
        with bar, deferred_signals() as stop:
            last_saved = time.monotonic()
            while trainer.done < trainer.total or owes_a_point:
                if not owes_a_point:
                    owes_a_point = self._step(stage, trainer, bar) and agent is not None
                if agent and owes_a_point:
                    with contextlib.suppress(Interrupted):  # a resumed run makes the point
                        self._extend_curve(agent, stop)
                        owes_a_point = False
                stopping = stop.number is not None
                is_due = time.monotonic() - last_saved >= self.config.checkpoint_seconds
                if stopping or is_due or trainer.done == trainer.total:
                    place = {"seconds": self.seconds, "metrics_size": self.folder.metrics_size()}
                    state = {stage: trainer.state(), "owes_a_point": owes_a_point, **place}
                    storage.save(self.folder.path, "checkpoint", state)
                    last_saved = time.monotonic()
                if stopping:
                    stop.honour()

    def _step(self, stage: str, trainer: Pretrainer | Trainer, bar: Any) -> bool:
        """Take a step, and tell whether a point of the learning curve is due."""
        before = trainer.done
        every = self.config.curve_every
        with self._timed():
            record = trainer.step()
        bar.total = trainer.total
        bar.update(trainer.done - before)
        if record:
            self._log(stage, trainer.done, record)
        return trainer.done == trainer.total or before // every < trainer.done // every

    def _extend_curve(self, agent: DDQN, stop: StopRequest) -> None:
        # A young model is bound to be poor. Only the final verdict is worth a warning.
        with stop.at_once(), warnings.catch_warnings(action="ignore", category=PlanningWarning):
            scores = policy_scores(agent, self.config, self.config.curve_episodes)
        steps = self._collected + agent.env_steps
        self._log("evaluate", steps, {"env_steps": steps, **scores})

    def _log(self, stage: str, step: int, record: dict[str, float]) -> None:
        self.folder.log({"stage": stage, "seconds": round(self.seconds, 2), **record})
        for name, value in record.items() if self.board else ():
            self.board.add_scalar(f"{stage}/{name}", value, step)

    def _draw(self, learner: LatentLearner) -> None:
        self.folder.save_figure(learner.main_figure, learner.picture(self.config))
        if overview := learner.overview(self.config):
            self.folder.save_figure("latent.png", overview)
        if learner.agent:
            curves = compared_curves({"DDQN": [self.folder.metrics("evaluate")]})
            self.folder.save_figure("learning_curve.png", curves)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Counts collecting and training, and so leaves out evaluating and saving."""
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start
