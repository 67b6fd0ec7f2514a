"""Measure and plan on the frozen features of a pretrained vision model, beside a random one.

It needs the vision extra, and downloads ResNet-18 (47 MB) from huggingface.co on its first run.
"""

import gymnasium as gym
import torch
import tyro
from torch import nn
from transformers import ResNetModel

from ucf_agents import DDQN, LatentPlanner, Representation, analysis, collect, evaluate

GRIDWORLD, GOAL = "ucf_envs:UCF/CyclicGridworld-v0", (2, 7)


class Features(nn.Module):
    """The first stage of a ResNet, pooled to a 2×2 map and projected at random. It has no zu."""

    def __init__(self, resnet):
        super().__init__()
        self.layers = nn.Sequential(
            resnet.embedder,
            resnet.encoder.stages[0],
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(resnet.config.hidden_sizes[0] * 2 * 2, 16),
        )

    def forward(self, images):
        colour = (images.expand(-1, 3, -1, -1) - 0.45) / 0.225  # as in the model's training
        zc = self.layers(colour)
        return zc, zc[:, :0]


def main(
    model: str = "microsoft/resnet-18", steps: int = 2000, learning_steps: int = 8000, seed: int = 0
):
    """About two minutes. The model is a ResNet's name on the hub, or its folder."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    pretrained = ResNetModel.from_pretrained(model)
    data = collect(gym.make_vec(GRIDWORLD, 16, goal=GOAL), steps, seed)
    for name, resnet in (("pretrained", pretrained), ("random", ResNetModel(pretrained.config))):
        representation = Representation.from_encoder(
            Features(resnet), data, seed, config={"dynamics_updates": steps}
        )
        scores = analysis.measure(representation)

        envs = gym.make_vec(GRIDWORLD, 16, goal=GOAL)
        config = {"steps": learning_steps, "steps_per_update": 4, "epsilon_half_life": 2000}
        agent = DDQN(representation, envs.single_action_space, seed, config=config)
        agent.remember(data)
        agent.learn(envs)
        limited = {"goal": GOAL, "max_episode_steps": 20}
        success = evaluate(LatentPlanner(agent), GRIDWORLD, 50, **limited).success
        print(
            f"{name:<11} position R2 {scores['position_r2']:.3f}   "
            f"step accuracy {scores['step_accuracy']:.3f}   success with planning {success:.0%}"
        )
    print(f"Random play succeeds in {evaluate('random', GRIDWORLD, **limited).success:.0%}.")


if __name__ == "__main__":
    tyro.cli(main)
