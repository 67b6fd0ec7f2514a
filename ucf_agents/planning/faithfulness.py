"""Checking imagined rollouts against the real episodes that have the same actions."""

import itertools
import warnings

import numpy as np

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.model_check import PlanningWarning
from ucf_agents.data.transitions import Transitions
from ucf_agents.planning.dreams import LatentDream

_EPISODES = 30
_MOST_STEPS = 50
_FEWEST_STEPS = 20
_STRAYS_ABOVE = 0.3  # of the episodes
_MISLEADS_ABOVE = 0.4  # of what acting at random would lose


def warn_if_unfaithful(dream: LatentDream, agent: DDQN, data: Transitions) -> None:
    """Take the actions of some real episodes in the dream, and compare what comes of them."""
    rng = np.random.default_rng(0)
    tolerance = max(np.ptp(data.rewards), np.abs(data.rewards).max()) / 4 or np.inf
    real, dreamt, has_strayed = [], [], []
    count = min(_EPISODES, len(data.episode_lengths) // 2)
    dream = dream.without_frames(int((data.episode_lengths[:count] + 1).sum()))
    for episode in itertools.islice(data.episodes(), count):
        dream.start(episode["observations"][0])
        strays = False
        for step, action in enumerate(data.spaces.action_indices(episode["actions"][:_MOST_STEPS])):
            frame, reward, ends = dream.step(int(action), rng)
            strays |= abs(reward - episode["rewards"][step]) > tolerance
            strays |= ends != episode["terminated"][step]
            if ends or episode["terminated"][step]:
                break
            real.append(episode["observations"][step + 1])
            dreamt.append(frame)
        has_strayed.append(strays)

    faults = []
    if (strayed := sum(has_strayed) / max(count, 1)) > _STRAYS_ABOVE:
        faults.append(f"{strayed:.0%} of the data's episodes get another reward or end in it")
    if len(real) >= _FEWEST_STEPS and _misleads(agent, np.stack(real), np.stack(dreamt)):
        faults.append("its frames lead the agent to other actions than the real ones do")
    if faults:
        message = (
            f"The imagined env is not faithful: {', and '.join(faults)}. Its scores say little of "
            "the real env. Train the agent for longer, or give more data."
        )
        warnings.warn(message, PlanningWarning, stacklevel=3)


def _misleads(agent: DDQN, real: np.ndarray, dreamt: np.ndarray) -> bool:
    values = agent.q_values(real)
    shortfalls = values.amax(dim=1, keepdim=True) - values
    chosen = agent.q_values(dreamt).argmax(dim=1, keepdim=True)
    return bool(shortfalls.gather(1, chosen).mean() > _MISLEADS_ABOVE * shortfalls.mean())
