"""A latent, with or without an agent on it, as runs and commands see it."""

import contextlib
import time
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure

from ucf_agents.agents.ddqn import DDQN, load_agent
from ucf_agents.agents.evaluation import batch_for
from ucf_agents.analysis import forests
from ucf_agents.analysis.attention import plot_attention
from ucf_agents.analysis.panels import plot_latent
from ucf_agents.analysis.probes import Probe, probe
from ucf_agents.analysis.scores import factor_scores
from ucf_agents.analysis.things import has_things, plot_things
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.profiles import profile_of
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.data.rollout import Rollout
from ucf_agents.data.transitions import Transitions
from ucf_agents.planning.planner import LatentPlanner
from ucf_agents.pretraining.representation import (
    Representation,
    diagnose,
    kind_in_use,
    load_representation,
)
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.explorer import explorer_data
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.learner import Learner
from ucf_agents.runs.playing import baseline_scores, collect_for, play_scores

DEPTHS = (0, 1, 3, 5, 9)

_TIMED_DECISIONS = 100
_FRESH_STEPS = 2000
_SAMPLED_STEPS = 300
_SAMPLED_FRAMES = 6


class LatentLearner(Learner):
    formats = ("agent", "representation")

    def __init__(
        self, representation: Representation, agent: DDQN | None, data: Transitions | None = None
    ) -> None:
        """`data` is what it was pretrained on, if that is at hand."""
        self.representation = agent.representation if agent else representation
        self.agent = agent
        self.recipe = representation.recipe
        self.unused_settings = () if agent else ("depth",)
        self.main_figure = "things.png" if has_things(representation) else "attention.png"
        self._data = data

    @classmethod
    def load(cls, folder: RunFolder, device: str) -> Self:
        if kind_in_use(folder.path, cls.formats) == "agent":
            agent = load_agent(folder.path, device)
            return cls(agent.representation, agent)
        return cls(load_representation(folder.path, device), None)

    def require_fit(self, env: AnyEnv) -> None:
        self.representation.spaces.require_same(env)

    def suited(self, config: RunConfig) -> RunConfig:
        return config.suited_to(self.representation.model.config_class)

    def verdicts(self, config: RunConfig) -> list[Diagnosis]:
        """A representation that came with no verdict gets one from random play."""
        if self.representation.diagnosis is None:
            self.representation.diagnosis = diagnose(self.representation, self._random_play(config))
        of_agent = self.agent and self.agent.diagnosis
        return [self.representation.diagnosis, *([of_agent] if of_agent else [])]

    def scores(self, config: RunConfig) -> dict[str, float]:
        """The verdict on the latent, its measures beside an untrained encoder's, then the play."""
        of_latent, *of_agent = self.verdicts(config)
        scores = {"latent_ok": float(of_latent.ok), "restarts": float(of_latent.restarts)}
        if of_latent.found_agent is not None:
            scores["found_agent"] = float(of_latent.found_agent)
        scores |= self._latent_scores(config) | of_latent.scores
        if self.agent is None:
            return scores
        for verdict in of_agent:
            scores |= {"planner_ok": float(verdict.ok), **verdict.scores}
        scores |= policy_scores(self.agent, config, config.episodes) | baseline_scores(config)
        if "success" not in scores or "random_success" not in scores:  # one scored on the way
            scores = {name: value for name, value in scores.items() if not name.endswith("success")}
        for depth in DEPTHS if "depths" in config.extra_measures else ():
            planner = LatentPlanner(self.agent, depth)
            scores |= play_scores(f"depth_{depth}_", planner, config, config.episodes)
            scores[f"depth_{depth}_milliseconds"] = _milliseconds_per_decision(planner, config)
        return scores

    def picture(self, config: RunConfig) -> Figure:
        walk = collect_for(config.changed({"num_envs": 1}), _SAMPLED_STEPS, config.seed + 1)
        frames: np.ndarray = walk.frames[1 : _SAMPLED_STEPS : _SAMPLED_STEPS // _SAMPLED_FRAMES]
        plot = plot_things if has_things(self.representation) else plot_attention
        return plot(self.representation, frames)

    def overview(self, config: RunConfig) -> Figure | None:
        """The picture of the latent itself."""
        draw = profile_of(self.representation.env_id).hook("overview")
        if draw and (figure := draw(self.representation, **config.test_recipe.options)):
            return figure
        if config.recipe.has_no_single:
            return None
        with contextlib.closing(config.test_recipe.make()) as env:
            env.reset(seed=0)
            return plot_latent(self.representation, env)

    def subject(self, config: RunConfig) -> LatentPlanner | Representation:
        if self.agent is None:
            return self.representation
        return LatentPlanner(self.agent, 0 if self.agent.config.end_to_end else config.depth)

    def explorer(self, config: RunConfig) -> dict[str, Any]:
        return explorer_data(self.representation, self._probe(config), config.test_recipe)

    def _random_play(self, config: RunConfig) -> Transitions:
        self._data = self._data or collect_for(config, _FRESH_STEPS, config.seed + 1)
        return self._data

    def _probe(self, config: RunConfig) -> Probe:
        if survey := profile_of(self.representation.env_id).hook("survey"):
            return survey(self.representation, config.test_recipe.options)
        if config.recipe.has_no_single:
            data = collect_for(config, _FRESH_STEPS, config.seed + 1)
            return Probe(data.frames, {}, data)
        with contextlib.closing(config.test_recipe.make()) as env:
            return probe(env, _FRESH_STEPS, config.seed + 1)

    def _latent_scores(self, config: RunConfig) -> dict[str, float]:
        trained = self.representation
        truth = self._probe(config)
        blank = trained.untrained_twin(config.seed)
        scores: dict[str, float] = {}
        if truth.data:  # an env without a survey may have no factors, and so no other control
            control = diagnose(blank, self._random_play(config)).scores
            scores |= {f"untrained_{name}": value for name, value in control.items()}
        for prefix, representation in (("", trained), ("untrained_", blank)):
            found = factor_scores(representation, truth)
            if "forests" in config.extra_measures:
                data = collect_for(config, max(forests.SIZES), config.seed + 1)
                for (size, depth), each in forests.forest_scores(representation, data).items():
                    found[f"forest_{size}_depth_{depth}"] = each
            scores |= {prefix + name: value for name, value in found.items()}
        weights = sum(each.numel() for each in trained.encoder.parameters())
        return scores | {"encoder_weights": float(weights)}


def policy_scores(agent: DDQN, config: RunConfig, episodes: int) -> dict[str, float]:
    scores = play_scores("", agent, config, episodes)
    if config.depth and not agent.config.end_to_end:
        scores |= play_scores("planner_", LatentPlanner(agent, config.depth), config, episodes)
    return scores


def _milliseconds_per_decision(planner: LatentPlanner, config: RunConfig) -> float:
    with batch_for(config.test_recipe, _TIMED_DECISIONS) as envs:
        observations = Rollout(envs, seed=0).observations
    start = time.perf_counter()
    for observation in observations:
        planner.act(observation)
    return 1000 * (time.perf_counter() - start) / len(observations)
