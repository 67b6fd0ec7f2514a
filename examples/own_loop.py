"""Drive the agent from a Gym loop of your own."""

import gymnasium as gym
import tyro

from ucf_agents import DDQN, LatentPlanner, evaluate, load_representation

CATCHER = "ucf_envs:UCF/Catcher-v0"


def main(steps: int = 24_000, seed: int = 0):
    """Train a new agent on the bundled Catcher representation, one env step at a time."""
    env = gym.make(CATCHER)
    agent = DDQN(load_representation("catcher"), env.action_space, seed, config={"steps": steps})

    obs, _ = env.reset(seed=seed)
    for step in range(1, steps + 1):
        action = agent.act(obs, explore=True)
        next_obs, reward, terminated, truncated, info = env.step(action)
        agent.observe(obs, action, reward, next_obs, terminated, truncated, info)
        obs = env.reset()[0] if terminated or truncated else next_obs

        losses = agent.update() if step % 4 == 0 else {}
        if step % 8000 == 0:
            print(f"step {step:>6}   epsilon {agent.epsilon:.2f}   Q-loss {losses['q']:.4f}")

    print(f"success with planning: {evaluate(LatentPlanner(agent), CATCHER).success:.1%}")


if __name__ == "__main__":
    tyro.cli(main)
