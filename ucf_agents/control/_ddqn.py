"""Double DQN on a frozen latent."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ucf_agents import _storage
from ucf_agents._files import PathLike
from ucf_agents._torch import Device, Optimiser, generator, pick_device, repeatable, seeded_weights
from ucf_agents.config._presets import Changes, agent_config
from ucf_agents.config._training import DDQNConfig
from ucf_agents.control._latent_model import LatentModel, QNetwork
from ucf_agents.control._policy import Policy
from ucf_agents.control._training import Record, Trainer
from ucf_agents.data._replay import Experience, Replay
from ucf_agents.data._rollout import Step
from ucf_agents.data._spaces import AnyEnv, discrete
from ucf_agents.data._transitions import Transitions
from ucf_agents.pretraining._representation import Representation
from ucf_envs._checks import integer

_LOWEST_RATE_FACTOR = 0.02


class DDQN(Policy):
    """Learns Q-values, and beside them the model that `LatentPlanner` needs.

    The preset is chosen for the representation's env. `config` is a dict of changes to it, or a
    whole DDQNConfig. The agent works on its own copy of the representation, by default on the same
    device.
    """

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
        self._spaces = spaces = representation._spaces
        if discrete(action_space) != (spaces.actions, spaces.first_action):
            raise ValueError(
                f"The representation was pretrained with {spaces.actions} actions, not with "
                f"{action_space}. Pretrain on the env that the agent will act in."
            )
        self.config = config = agent_config(preset, representation.env_id, config)
        device = representation.device if device is None else pick_device(device)
        self.representation = copy.deepcopy(representation).requires_grad_(False).to(device)
        self.env_steps = self._updates = 0
        self._rng = generator(seed, "agent")
        with seeded_weights(self._rng):
            self._q = QNetwork(representation, config)
            self._model = LatentModel(representation._model.dynamics, config)
        self._target = copy.deepcopy(self._q).requires_grad_(False)
        self._networks = nn.ModuleDict({"q": self._q, "model": self._model}).to(device)
        self._target.to(device)
        self._optimiser = Optimiser(
            [
                (self._q, config.q_lr),
                (self._model.dynamics, config.transition_lr),
                (self._model.outcomes, config.outcome_lr),
            ]
        )
        self._replay: Replay | None = None
        self._last_encoded: tuple[np.ndarray, Tensor] | None = None
        self._last_observed: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def epsilon(self) -> float:
        return max(
            0.5 ** (self.env_steps / self.config.epsilon_half_life), self.config.epsilon_floor
        )

    def learn(
        self,
        env: AnyEnv,
        steps: int | None = None,
        *,
        progress: bool = False,
        callback: Callable[[Record], object] | None = None,
    ) -> list[Record]:
        """Reset an Env or a VectorEnv and learn from `steps` more transitions (`config.steps`).

        Every 5,000 steps a record of the losses and the training return goes to `callback`. All
        the records are returned.
        """
        steps = self.config.steps if steps is None else integer("steps", steps, 1, 2**40)
        trainer, history = Trainer(self, env, steps), []
        with tqdm(total=steps, desc="learning", unit="step", disable=not progress) as bar:
            while trainer.done < trainer.total:
                record = trainer.step()
                bar.update(trainer.done - bar.n)
                if record:
                    history.append(record)
                    if callback:
                        callback(record)
        return history

    def observe(
        self, obs: Any, action: Any, reward: Any, next_obs: Any, terminated: Any, truncated: Any
    ) -> None:
        """Store one transition or a batch.

        Pass a vector env's results as they come: under next-step autoreset, the row that only
        resets an env is recognised and left out.
        """
        (before, single), (after, _) = self._spaces.as_batch(obs), self._spaces.as_batch(next_obs)
        columns = [np.reshape(each, -1) for each in (action, reward, terminated, truncated)]
        if any(len(each) != len(before) for each in (after, *columns)):
            raise ValueError(f"Every argument of observe needs {len(before)} rows, as obs has.")
        actions, rewards = columns[:2]
        terminated, truncated = (flags.astype(bool) for flags in columns[2:])
        valid, ended = np.ones(len(before), bool), terminated | truncated
        if self._last_observed and len(self._last_observed[0]) == len(before):
            had_ended, final_frames = self._last_observed
            unchanged = (before[had_ended] == final_frames).all(axis=tuple(range(1, before.ndim)))
            valid[had_ended] = ~unchanged | (rewards != 0)[had_ended] | ended[had_ended]
        self._last_observed = None if single else (ended, after[ended])
        self._observe(Step(before, actions, rewards, after, terminated, truncated, valid))

    def remember(self, data: Transitions) -> None:
        """Put a dataset, such as the pretraining data, in the replay. It counts as no env steps."""
        self._spaces.require_same(data._spaces)
        states, before = self._states(data.frames), data.frame_index
        self._store(states[before], data.actions, data.rewards, states[before + 1], data.terminated)
        self._last_encoded = None

    def update(self) -> dict[str, float]:
        """One gradient step. Returns the named losses, or nothing until the replay is warm."""
        config = self.config
        if self._replay is None or len(self._replay) < config.warmup_steps:
            return {}
        batch = self._replay.sample(config.batch_size, self._rng)
        with repeatable():
            losses = {"q": self._q_errors(batch).square().mean()}
            if not config.end_to_end and self._updates % config.updates_per_model_update == 0:
                losses |= self._model.losses(batch)
            values = torch.stack(list(losses.values()))
            if not values.isfinite().all():
                raise FloatingPointError(
                    f"The agent's loss is not finite after {self.env_steps} steps. "
                    "Lower the learning rates, or scale the rewards."
                )
            left = max(1 - self.env_steps / config.steps, _LOWEST_RATE_FACTOR)
            self._optimiser.step(values.sum(), left if config.decay_lr else 1)
        self._updates += 1
        with torch.no_grad():
            for target, online in zip(self._target.parameters(), self._q.parameters(), strict=True):
                target.lerp_(online, config.target_rate)
        return dict(zip(losses, values.tolist(), strict=True))

    def save(self, folder: PathLike) -> None:
        """Store all that acting and planning need. The replay and optimiser are left out."""
        tree = {
            "config": dataclasses.asdict(self.config),
            "env_steps": self.env_steps,
            "weights": self._networks.state_dict(),
            "representation": self.representation._tree(),
        }
        _storage.save(folder, "agent", tree)

    def _q_errors(self, batch: Experience) -> Tensor:
        values, taken = self._q(batch.states), batch.actions[:, None]
        with torch.no_grad():
            discounts = self.config.discount * (1 - batch.terminated)
            outcome = [each[:, None] for each in (batch.next_states, batch.rewards, discounts)]
            if self.config.imagined_targets:
                imagined, rows = self._model.imagine(batch.states), torch.arange(len(taken))
                for guesses, truth in zip(imagined, outcome, strict=True):
                    guesses[rows, batch.actions] = truth[:, 0]
                outcome = list(imagined)
            after, rewards, discounts = outcome
            after = after.flatten(0, 1)
            best = self._q(after).argmax(dim=1, keepdim=True)
            targets = rewards + discounts * self._target(after).gather(1, best).view_as(rewards)
        return (values if self.config.imagined_targets else values.gather(1, taken)) - targets

    @torch.no_grad()
    def _values(self, frames: np.ndarray) -> Tensor:
        with repeatable():
            return self._q(self._states(frames))

    def _states(self, frames: np.ndarray) -> Tensor:
        """What the replay stores. A loop shows each batch up to three times; it is encoded once."""
        if self.config.end_to_end:
            return self.representation._tensor(frames)
        if self._last_encoded is None or not np.array_equal(self._last_encoded[0], frames):
            self._last_encoded = frames.copy(), self.representation._encode(frames)
        return self._last_encoded[1]

    def _observe(self, step: Step) -> None:
        before, after = self._states(step.observations), self._states(step.next_observations)
        rows = np.flatnonzero(step.valid)
        columns = (before, step.actions, step.rewards, after, step.terminated)
        self._store(*(column[rows] for column in columns))
        self.env_steps += len(rows)

    def _store(self, before: Any, actions: Any, rewards: Any, after: Any, terminated: Any) -> None:
        if not np.isfinite(rewards).all():
            raise ValueError("A reward is NaN or infinite. Rewards must be numbers.")
        plain = (self._spaces.action_indices(actions), rewards, terminated)
        actions, rewards, terminated = map(torch.tensor, plain)
        if self._replay is None:
            self._replay = Replay(self.config.replay_size, before)
        self._replay.add(Experience(before, actions, rewards, after, terminated))

    def _state(self) -> dict[str, Any]:
        return {
            "env_steps": self.env_steps,
            "weights": self._networks.state_dict(),
            "updates": self._updates,
            "target": self._target.state_dict(),
            "optimiser": self._optimiser.state(),
            "replay": self._replay.state() if self._replay else None,
            "rng": self._rng.bit_generator.state,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.env_steps, self._updates = state["env_steps"], state["updates"]
        self._networks.load_state_dict(state["weights"])
        self._target.load_state_dict(state["target"])
        self._optimiser.restore(state["optimiser"])
        self._rng.bit_generator.state = state["rng"]
        if state["replay"]:
            example = state["replay"]["states"].to(self.representation.device)
            self._replay = Replay(self.config.replay_size, example)
            self._replay.restore(state["replay"])


def load_agent(source: PathLike, device: Device = "auto") -> DDQN:
    """Read a saved agent, or a bundled one by name: "random-maze" or "catcher"."""
    folder, device = _storage.locate(source), pick_device(device)
    tree = _storage.load(folder, "agent")
    with _storage.reading(folder, "agent"):
        representation = Representation._from_tree(tree["representation"])
        spaces = representation._spaces
        actions: gym.Space[Any] = gym.spaces.Discrete(spaces.actions, start=spaces.first_action)
        config = DDQNConfig()._with(tree["config"])
        agent = DDQN(representation, actions, config=config, device=device)
        agent.env_steps = integer("env_steps", tree["env_steps"], 0, 2**62)
        agent._networks.load_state_dict(tree["weights"])
        agent._target.load_state_dict(agent._q.state_dict())
        return agent
