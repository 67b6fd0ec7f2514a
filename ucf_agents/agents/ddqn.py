"""Double DQN on a frozen latent, as users see it."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from ucf_agents.agents.config import DDQNConfig, agent_config
from ucf_agents.agents.learner import Learner
from ucf_agents.agents.networks import AgentModel
from ucf_agents.agents.training import Trainer, learn
from ucf_agents.core.compute import Device, Record, generator, pick_device, repeatable, seeded
from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.core.pixels import as_numpy
from ucf_agents.core.policy import EpsilonGreedy, Policy
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.env_checks import checked_rewards
from ucf_agents.data.rollout import Step, final_observations
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.representation import Representation
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_envs.checks import integer


class DDQN(Policy):
    """Learns Q-values on a frozen latent, and beside them the model that `LatentPlanner` needs.

    Args:
        representation: The latent to learn on. The agent works on its own copy.
        action_space: The space of one action. Of a vector env, give `single_action_space`.
        seed: The seed of the weights, the exploration and the envs in `learn`.
        preset: "fast", "paper" or "short". It is chosen for the representation's env.
        config: A dict of changes to the preset, or a whole `DDQNConfig` that replaces it.
        device: By default, the device of the representation.
    """

    config: DDQNConfig
    """The settings."""
    representation: Representation
    """The agent's copy. Its predictors go on learning, and the planner uses these same ones."""
    world_model: AgentModel
    """The agent's networks as a `WorldModel`."""

    def __init__(
        self,
        representation: Representation,
        action_space: gym.Space[Any],
        seed: int = 0,
        *,
        preset: str = "fast",
        config: DDQNConfig | Changes | None = None,
        device: Device | None = None,
    ) -> None:
        self.spaces = spaces = representation.spaces.require_discrete("DDQN")
        if (
            Spaces.with_actions(spaces.shape, action_space).as_gymnasium()[1]
            != spaces.as_gymnasium()[1]
        ):
            raise ValueError(
                f"The representation was pretrained with {spaces.actions} actions that start at "
                f"{spaces.first_action}, not with {action_space}. Pretrain on the env that the "
                "agent will act in."
            )
        for_method = representation.model.config_class.for_agent
        self.config = config = agent_config(preset, representation.env_id, for_method, config)
        device = representation.device if device is None else pick_device(device)
        self.representation = copy.deepcopy(representation).requires_grad_(False).eval().to(device)
        if config.end_to_end:
            if not list(representation.encoder.parameters()):
                raise ValueError(
                    f"The encoder of the method {representation.method!r} has no weights to train "
                    "end to end. Set end_to_end to false, or use the method 'ucf'."
                )
            self.representation.diagnosis = None
        rng = generator(seed, "agent")
        self.exploration = EpsilonGreedy(
            rng, config.epsilon_floor, config.epsilon_half_life, 0, config.epsilon_decay
        )
        with seeded(rng):
            self.world_model = AgentModel(self.representation, config, self.exploration)
        self.learner = Learner(self.world_model)
        self._had_ended = np.zeros(0, bool)

    def __repr__(self) -> str:
        return f"<DDQN after {self.env_steps:,} env steps, on {self.representation!r}>"

    @property
    def env_steps(self) -> int:
        """The env steps taken so far. The learning rates and `epsilon` follow this count."""
        return int(self.exploration.env_steps)

    @env_steps.setter
    def env_steps(self, count: int) -> None:
        self.exploration.env_steps = count

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Whether lookahead can be trusted, or None before some thousands of steps.

        It comes from recent transitions, each scored before the model could train on it.
        """
        return self.learner.model_check.diagnosis()

    def learn(
        self,
        env: AnyEnv,
        steps: int | None = None,
        *,
        policy: Any = None,
        progress: bool = False,
        callback: Callable[[Record], object] | None = None,
    ) -> list[Record]:
        """Reset an Env or a VectorEnv, act in it and learn. Return the records of the progress.

        Args:
            env: The env to learn in.
            steps: The number of further transitions; by default `config.steps`.
            policy: What chooses the actions instead of the agent: a planner, or a function from a
                batch of observations to actions. The agent still adds its random actions.
            progress: Show a progress bar.
            callback: A function that gets a record every 5,000 steps, with the mean losses and the
                mean return in training.
        """
        steps = self.config.steps if steps is None else integer("steps", steps, 1, 2**40)
        trainer = Trainer(self.learner, self if policy is None else policy, env, steps)
        return learn(trainer, progress, callback)

    def observe(
        self,
        obs: Any,
        action: Any,
        reward: Any,
        next_obs: Any,
        terminated: Any,
        truncated: Any,
        info: dict[str, Any] | None = None,
        *,
        autoreset_mode: AutoresetMode | str | None = None,
    ) -> None:
        """Store one transition or a batch, in a loop of your own.

        Pass a vector env's results as they come, `info` too, with its `metadata["autoreset_mode"]`.
        Under next-step autoreset, the row that only resets an env is then left out. Under same-step
        autoreset, an episode's last frame is taken from `info`.
        """
        before, single = self.spaces.as_batch(obs)
        if autoreset_mode is None and not single:
            raise ValueError(
                'With a batch, pass autoreset_mode=envs.metadata["autoreset_mode"], or "Disabled" '
                "if every row is a real step."
            )
        after, _ = self.spaces.as_batch(next_obs)
        reward = checked_rewards(reward, len(before))
        columns = [as_numpy(each).reshape(-1) for each in (action, reward, terminated, truncated)]
        if any(len(each) != len(before) for each in (after, *columns)):
            raise ValueError(f"Every argument of observe needs {len(before)} rows, as obs has.")
        actions, rewards = columns[:2]
        terminated, truncated = (flags.astype(bool) for flags in columns[2:])
        valid = np.ones(len(before), bool)
        ended = terminated | truncated
        if info and "final_obs" in info and not single:
            after = after.copy()
            after[ended] = final_observations(info, ended)
        resets_now = not single and AutoresetMode(autoreset_mode) is AutoresetMode.NEXT_STEP
        if resets_now and len(self._had_ended) == len(before):
            valid = ~self._had_ended
        self._had_ended = ended & resets_now
        self.learner.observe(Step(before, actions, rewards, after, terminated, truncated, valid))

    def remember(self, data: Transitions) -> None:
        """Put a dataset, such as the pretraining data, in the replay. It counts as no env steps."""
        self.learner.remember(data)

    def update(self) -> Record:
        """Take one gradient step and return the losses, or nothing until the replay is warm."""
        return self.learner.update()

    def save(self, folder: PathLike) -> None:
        """Store all that acting and planning need. The replay and the optimiser are left out."""
        trees.save_model(folder, "agent", self.to_tree())

    def to_tree(self) -> dict[str, Any]:
        return {
            "algorithm": "ddqn",
            "config": dataclasses.asdict(self.config),
            "env_steps": self.env_steps,
            "trust": self.learner.model_check.sums,
            "weights": self.world_model.networks.state_dict(),
            "representation": self.representation.to_tree(),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], representation: Representation) -> Self:
        actions = representation.spaces.as_gymnasium()[1]
        agent = cls(representation, actions, config=DDQNConfig().changed(tree["config"]))
        agent.env_steps = integer("env_steps", tree["env_steps"], 0, 2**62)
        agent.world_model.networks.load_state_dict(tree["weights"])
        agent.learner.target.load_state_dict(agent.world_model.q.state_dict())
        agent.learner.model_check.sums |= {k: float(v) for k, v in tree["trust"].items()}
        return agent

    @torch.no_grad()
    def _values(self, frames: np.ndarray) -> Tensor:
        with repeatable():
            return self.world_model.q(self.learner.states(frames))
