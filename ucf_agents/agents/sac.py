"""Stable-Baselines3's Soft Actor-Critic on a frozen latent, with our replay and our files."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from ucf_agents.agents.config import SACConfig
from ucf_agents.agents.off_policy import OffPolicyLearner
from ucf_agents.agents.training import Trainer, learn
from ucf_agents.core.compute import Device, Record, generator, pick_device, seeded
from ucf_agents.core.policy import EpsilonGreedy
from ucf_agents.core.settings import Changes
from ucf_agents.core.spaces import AnyEnv, Spaces
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.representation import Representation
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_envs.checks import integer

_FARTHEST = 8  # deviations. A keypoint that jumps would otherwise give a velocity far beyond that.
_LOSSES = {
    "q": "train/critic_loss",
    "actor": "train/actor_loss",
    "entropy_weight": "train/ent_coef",
}


def new_sac(inputs: gym.Space[Any], actions: gym.Space[Any], config: SACConfig, **more: Any) -> Any:
    """Stable-Baselines3's own model with these settings. It needs an env only for its spaces."""
    stand_in: gym.Env[Any, Any] = gym.Env()
    stand_in.observation_space, stand_in.action_space = inputs, actions
    arguments = {
        "env": stand_in,
        "learning_rate": config.q_lr,
        "buffer_size": config.replay_size,
        "learning_starts": config.warmup_steps,
        "batch_size": config.batch_size,
        "tau": config.target_rate,
        "gamma": config.discount,
        "train_freq": config.steps_per_update,
        "n_steps": config.return_steps,
        "ent_coef": "auto_0.3",
        "policy_kwargs": {"net_arch": list(config.q_widths), "optimizer_kwargs": {"fused": True}},
    }
    return sb3.SAC(**{"policy": "MlpPolicy"} | arguments | more)  # type: ignore[arg-type]


class SACLearner(OffPolicyLearner):
    def __init__(self, representation: Representation, config: SACConfig, seed: int) -> None:
        rng = generator(seed, "agent")
        exploration = EpsilonGreedy(rng, floor=0, env_steps=0)  # the actor adds its own noise
        super().__init__(representation, config, exploration, links=True)
        inputs = gym.spaces.Box(-_FARTHEST, _FARTHEST, (representation.sizes.latent,))
        actions = gym.spaces.Box(-1, 1, self.spaces.action_shape)
        with seeded(rng):
            self.sac = new_sac(inputs, actions, config, buffer_size=1, device=representation.device)
        self.sac.set_logger(Logger(None, []))
        self.sac.replay_buffer = self

    def fresh_states(self, frames: np.ndarray) -> Tensor:
        model = self.representation.model
        latents = model.dynamics.scaler(model.encode(self.spaces.as_batch(frames)[0]))
        return latents.clamp(-_FARTHEST, _FARTHEST)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        """As its own buffer would. An episode's end is in the discount."""
        assert self.replay is not None
        slots = self.replay.sample(batch_size, self.exploration.rng)
        batch = self.replay.at(slots)
        later, *columns = self.replay.outcomes(
            slots, self.config.return_steps, self.config.discount
        )
        rewards, discounts = (each[:, None] for each in columns)
        never = torch.zeros_like(rewards)
        return ReplayBufferSamples(batch.states, batch.actions, later, never, rewards, discounts)

    def update(self) -> Record:
        if self.replay is None or len(self.replay) < self.config.warmup_steps:
            return {}
        with seeded(self.exploration.rng, self.representation.device), torch.enable_grad():
            self.sac.train(gradient_steps=1, batch_size=self.config.batch_size)
        self._updates += 1
        logged = self.sac.logger.name_to_value
        return {name: float(logged[key]) for name, key in _LOSSES.items()}

    def weights(self) -> dict[str, Any]:
        return {"policy": self.sac.policy.state_dict(), "log_entropy_weight": self.sac.log_ent_coef}

    def load_weights(self, weights: dict[str, Any]) -> None:
        self.sac.policy.load_state_dict(weights["policy"])
        self.sac.log_ent_coef.data.copy_(weights["log_entropy_weight"])

    def state(self) -> dict[str, Any]:
        moments = {
            name: {str(index): each for index, each in optimiser.state_dict()["state"].items()}
            for name, optimiser in self._optimisers().items()
        }
        return super().state() | {"weights": self.weights(), "optimisers": moments}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.load_weights(state["weights"])
        for name, optimiser in self._optimisers().items():
            moments = {int(index): each for index, each in state["optimisers"][name].items()}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        sac = self.sac
        return {
            "actor": sac.actor.optimizer,
            "critic": sac.critic.optimizer,
            "entropy": sac.ent_coef_optimizer,
        }


class SAC:
    """Stable-Baselines3's SAC on a frozen latent, for Box actions. It is used as `DDQN` is.

    Args:
        representation: The latent to learn on. The agent works on its own copy.
        action_space: The space of one action. Of a vector env, give `single_action_space`.
        seed: The seed of the weights, the exploration and the envs in `learn`.
        config: A dict of changes to the defaults, or a whole `SACConfig`.
        device: By default, the device of the representation.
    """

    config: SACConfig
    """The settings."""
    representation: Representation
    """The agent's copy."""
    diagnosis = None

    def __init__(
        self,
        representation: Representation,
        action_space: gym.Space[Any],
        seed: int = 0,
        *,
        config: SACConfig | Changes | None = None,
        device: Device | None = None,
    ) -> None:
        self.spaces = spaces = representation.spaces
        if not spaces.is_continuous:
            raise ValueError("SAC needs Box actions, and this latent's are Discrete. Use DDQN.")
        spaces.require_same(Spaces.with_actions(spaces.shape, action_space))
        self.config = config if isinstance(config, SACConfig) else SACConfig().changed(config or {})
        device = representation.device if device is None else pick_device(device)
        self.representation = copy.deepcopy(representation).requires_grad_(False).eval().to(device)
        self.learner = SACLearner(self.representation, self.config, seed)

    def __repr__(self) -> str:
        return f"<SAC after {self.env_steps:,} env steps, on {self.representation!r}>"

    @property
    def env_steps(self) -> int:
        """The env steps taken so far."""
        return int(self.learner.exploration.env_steps)

    @torch.no_grad()
    def act(self, observations: Any, explore: bool = False) -> np.ndarray:
        """Return the action for one observation or for a batch. With `explore` it is sampled."""
        frames, single = self.spaces.as_batch(observations)
        learner = self.learner
        rng = learner.exploration.rng
        with seeded(rng, self.representation.device) if explore else contextlib.nullcontext():
            inputs = learner.sac.actor(learner.states(frames), deterministic=not explore)
        actions = self.spaces.from_inputs(inputs.cpu().numpy())
        return actions[0] if single else actions

    def explore(self, observations: Any) -> np.ndarray:
        return self.act(observations, explore=True)

    def require_fit(self, env: AnyEnv) -> None:
        self.spaces.require_same(env)

    def learn(
        self,
        env: AnyEnv,
        steps: int | None = None,
        *,
        progress: bool = False,
        callback: Callable[[Record], object] | None = None,
    ) -> list[Record]:
        """Reset an Env or a VectorEnv, act in it and learn, as `DDQN.learn` does."""
        steps = self.config.steps if steps is None else integer("steps", steps, 1, 2**40)
        return learn(Trainer(self.learner, self.explore, env, steps), progress, callback)

    def remember(self, data: Transitions) -> None:
        """Put a dataset, such as the pretraining data, in the replay. It counts as no env steps."""
        self.learner.remember(data)

    def save(self, folder: PathLike) -> None:
        """Store the actor and the critics for `load_agent`, with no pickle and no replay."""
        trees.save_model(folder, "agent", self.to_tree())

    def to_tree(self) -> dict[str, Any]:
        return {
            "algorithm": "sac",
            "config": dataclasses.asdict(self.config),
            "env_steps": self.env_steps,
            "weights": self.learner.weights(),
            "representation": self.representation.to_tree(),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], representation: Representation) -> Self:
        agent = cls(representation, representation.spaces.as_gymnasium()[1], config=tree["config"])
        agent.learner.exploration.env_steps = integer("env_steps", tree["env_steps"], 0, 2**62)
        agent.learner.load_weights(tree["weights"])
        return agent
