"""Train Stable-Baselines3's PPO on a frozen latent, with natively batched envs."""

import gymnasium as gym
import torch
import tyro
from stable_baselines3 import PPO

from ucf_agents import evaluate, load_representation
from ucf_agents.integrations.sb3 import FrozenEncoder, VecEnvAdapter

CATCHER = "ucf_envs:UCF/Catcher-v0"


def main(steps: int = 80_000, seed: int = 0):
    """Catch balls from the bundled Catcher latent."""
    torch.set_num_threads(1)
    frozen = FrozenEncoder.policy_kwargs(load_representation("catcher"))
    model = PPO(
        "CnnPolicy",
        VecEnvAdapter(gym.make_vec(CATCHER, num_envs=32)),
        policy_kwargs=frozen | {"net_arch": [128, 128], "activation_fn": torch.nn.ReLU},
        learning_rate=2e-3,
        gamma=0.9,
        ent_coef=0.02,
        n_steps=32,
        batch_size=256,
        n_epochs=4,
        seed=seed,
    )
    model.learn(steps)
    score = evaluate(lambda obs: model.predict(obs, deterministic=True)[0], CATCHER)
    print(f"PPO catches {score.success:.1%} after {steps:,} steps")


if __name__ == "__main__":
    tyro.cli(main)
