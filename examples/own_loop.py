"""Drive the agent from a Gym loop of your own."""

import gymnasium as gym
import tyro

from ucf_agents import DDQN, LatentPlanner, evaluate, load_representation

MAZE = "ucf_envs:UCF/RandomMaze-v0"


def main(steps: int = 40_000, seed: int = 0):
    """Train a new agent on the bundled maze representation, one env step at a time."""
    env = gym.make(MAZE)
    agent = DDQN(
        load_representation("random-maze"), env.action_space, seed, config={"steps": steps}
    )

    obs, _ = env.reset(seed=seed)
    for step in range(1, steps + 1):
        action = agent.act(obs, explore=True)
        next_obs, reward, terminated, truncated, info = env.step(action)
        agent.observe(obs, action, reward, next_obs, terminated, truncated, info)
        obs = env.reset()[0] if terminated or truncated else next_obs

        losses = agent.update() if step % 16 == 0 else {}
        if step % 8000 == 0:
            print(f"step {step:>6}   epsilon {agent.epsilon:.2f}   Q-loss {losses['q']:.4f}")

    print(f"success with planning: {evaluate(LatentPlanner(agent), MAZE).success:.1%}")


if __name__ == "__main__":
    tyro.cli(main)
