"""One run from start to finish, which can be killed at any moment and resumed exactly."""

import contextlib
import dataclasses
import importlib.util
import time
from collections.abc import Iterator
from typing import Any

import torch
from tqdm import tqdm

from ucf_agents.agents.config import DDQNConfig
from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.training import Trainer
from ucf_agents.analysis.curves import compared_curves
from ucf_agents.core import storage
from ucf_agents.core.compute import pick_device
from ucf_agents.core.files import PathLike
from ucf_agents.core.spaces import single_spaces
from ucf_agents.data.collect import collect, require_room
from ucf_agents.data.envs import known_id, make_envs, origin, world_of
from ucf_agents.data.transitions import Transitions, load_transitions
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.loop import DivergedError, Pretrainer
from ucf_agents.pretraining.method import method_class
from ucf_agents.pretraining.presets import narrowed
from ucf_agents.pretraining.representation import Representation, load_representation, untrained
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import collect_for
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.interrupts import Interrupted, deferred_signals
from ucf_agents.runs.scoring import diagnosed, final_scores, overview, policy_scores

_UPDATES_AFTER_END_TO_END = 1000
_FREE_TO_CHANGE = ("device", "threads", "checkpoint_seconds", "tensorboard")


def run(
    config: RunConfig,
    out: PathLike,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, float]:
    """Collect, pretrain, train and evaluate as `config` says, and return the measures.

    Everything is stored in the folder `out`. A run that is already there is continued with
    `resume`, or replaced with `overwrite`.
    """
    if resume and overwrite:
        raise ValueError("Pass either --resume or --overwrite, not both.")
    folder = RunFolder(out)
    resuming = resume and folder.started
    if resuming:
        config = _as_before(config, folder)
        if folder.finished:
            return folder.results()
    job = _Job(config, folder, progress, resolve=not resuming)
    with contextlib.closing(job), folder.locked(), _threads(config.threads):
        if not resuming:
            folder.start(job.config, job.device, overwrite)
        return job.execute()


def check(config: RunConfig) -> None:
    """Raise whatever a run would refuse `config` for."""
    _Job(config, RunFolder("."), progress=False, resolve=True).close()


class _Job:
    """Construction checks all that can be checked, before any long work or any writing."""

    def __init__(self, config: RunConfig, folder: RunFolder, progress: bool, resolve: bool) -> None:
        kind = method_class(config.method).config_class
        self.folder, self.progress, self.device = folder, progress, pick_device(config.device)
        self.data = load_transitions(config.data) if config.data else None
        self.given = (
            load_representation(config.representation, self.device)
            if config.representation
            else None
        )
        config = dataclasses.replace(config, env=known_id(config.env))
        self.envs = make_envs(config.env, config.num_envs, config.env_options)
        self.config = config = config.resolved(origin(self.envs)[0], kind) if resolve else config
        self.pretraining = narrowed(kind, config.pretrain)
        self.learning = DDQNConfig().changed(config.agent)
        self.seconds = 0.0
        self.board: Any = None
        self._check()

    def _check(self) -> None:
        config, sample = self.config, collect(self.envs, 8)
        for source in (self.data, self.given):
            if source is not None:
                source.spaces.require_same(self.envs)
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
        stand_in = self.given or untrained(sample, config.method, self.pretraining, 0, "cpu")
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
        config, path = self.config, self.folder.path
        saved = storage.load(path, "checkpoint") if storage.exists(path, "checkpoint") else {}
        self.seconds = saved.get("seconds", 0.0)
        self.folder.rewind_metrics(saved.get("metrics_size", 0))
        if config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(self.folder.tensorboard)
        if "agent" in saved:
            representation = load_representation(path, self.device)
        else:
            representation = self.given or self._pretrain(saved.get("pretrain"))
            diagnosed(representation, config).save(path)
        agent = self._learn(representation, saved.get("agent")) if config.train_agent else None
        representation = agent.representation if agent else representation
        steps = self._collected + (agent.env_steps if agent else 0)
        results = final_scores(representation, agent, config)
        results |= {"env_steps": steps, "seconds": self.seconds}
        self._draw(representation, agent)
        self.folder.finish(results)
        return results

    @property
    def _collected(self) -> int:
        """The env steps that went into the run before the agent's own."""
        if self.config.data and self.data:
            return len(self.data)
        is_used = self.pretraining.updates or self.config.remember_data
        return (self.config.transitions or 0) if is_used and not self.given else 0

    def _agent(self, representation: Representation) -> DDQN:
        actions, seed = single_spaces(self.envs)[1], self.config.seed
        return DDQN(representation, actions, seed, config=self.learning, device=self.device)

    def _pretrain(self, saved: dict[str, Any] | None) -> Representation:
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
            representation.save(self.folder.path)
            error.representation = representation
            raise
        representation.diagnosis = trainer.finish()
        return representation

    def _random_data(self) -> Transitions:
        config = self.config
        self.data = self.data or collect_for(config, config.transitions or 0, config.seed)
        return self.data

    def _learn(self, representation: Representation, saved: dict[str, Any] | None) -> DDQN:
        config, agent = self.config, self._agent(representation)
        if self.data and config.remember_data and not saved:
            agent.remember(self.data)
        policy = LatentPlanner(agent, config.depth) if config.act_by_planning else agent
        self._train(
            "agent", Trainer(agent.learner, policy, self.envs, self.learning.steps), saved, agent
        )
        if self.learning.end_to_end:  # its measures and pictures show predicted moves
            agent.representation.fit_predictors(
                self._random_data(), _UPDATES_AFTER_END_TO_END, config.seed
            )
            agent.representation.save(self.folder.path)
        agent.save(self.folder.path)
        return agent

    def _train(
        self,
        stage: str,
        trainer: Pretrainer | Trainer,
        saved: dict[str, Any] | None,
        agent: DDQN | None = None,
    ) -> None:
        if saved:
            with storage.reading(self.folder.path, "checkpoint"):
                trainer.restore(saved)
        bar = tqdm(total=trainer.total, initial=trainer.done, desc=stage, disable=not self.progress)
        with bar, deferred_signals() as signals:
            last_saved = time.monotonic()
            while trainer.done < trainer.total:
                before = trainer.done
                with self._timed():
                    record = trainer.step()
                bar.total = trainer.total
                bar.update(trainer.done - before)
                if record:
                    self._log(stage, trainer.done, record)
                if agent:
                    self._extend_curve(agent, before)
                stopping = bool(signals)
                is_due = time.monotonic() - last_saved >= self.config.checkpoint_seconds
                if stopping or is_due or trainer.done == trainer.total:
                    place = {"seconds": self.seconds, "metrics_size": self.folder.metrics_size()}
                    storage.save(self.folder.path, "checkpoint", {stage: trainer.state(), **place})
                    last_saved = time.monotonic()
                if stopping:
                    raise Interrupted(signals[0])

    def _extend_curve(self, agent: DDQN, before: int) -> None:
        every, done = self.config.curve_every, agent.env_steps
        if done == self.learning.steps or before // every < done // every:
            scores = policy_scores(agent, self.config, self.config.curve_episodes)
            steps = self._collected + done
            self._log("evaluate", steps, {"env_steps": steps, **scores})

    def _log(self, stage: str, step: int, record: dict[str, float]) -> None:
        self.folder.log({"stage": stage, "seconds": round(self.seconds, 2), **record})
        for name, value in record.items() if self.board else ():
            self.board.add_scalar(f"{stage}/{name}", value, step)

    def _draw(self, representation: Representation, agent: DDQN | None) -> None:
        self.folder.figures.mkdir(exist_ok=True)
        if figure := overview(representation, self.config):
            figure.savefig(self.folder.figures / "latent.png")
        if agent:
            curves = compared_curves({"DDQN": [self.folder.metrics("evaluate")]})
            curves.savefig(self.folder.figures / "learning_curve.png")

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        """Counts collecting and training, and so leaves out evaluating and saving."""
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start


def _as_before(config: RunConfig, folder: RunFolder) -> RunConfig:
    """The run's own settings, provided that `config` asks for nothing else."""
    stored = folder.config()
    asked = dataclasses.asdict(config) | {"env": known_id(config.env)}
    merged = stored.changed({name: value for name, value in asked.items() if value is not None})
    before = stored.flat()
    for name, value in merged.flat().items():
        if name not in _FREE_TO_CHANGE and value != (old := before.get(name)):
            raise ValueError(
                f"{folder.path} was started with {name} = {old!r}, not {value!r}. "
                "Resume it with the same settings, or choose another --out."
            )
    return merged


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
