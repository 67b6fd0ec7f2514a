"""Pretrain on someone else's env, a MiniGrid room in RGB, and ask how well zc finds the agent."""

import gymnasium as gym
import torch
import tyro
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper

from ucf_agents import analysis, collect, pretrain


def main(steps: int = 10_000, updates: int = 2000, seed: int = 0, lit: bool = False):
    """It needs the minigrid extra.

    Args:
        steps: The random steps to learn from.
        updates: The updates of the encoder.
        seed: The seed of the data and the weights.
        lit: Light up the field of view, which is a second, larger thing that the agent moves.
    """
    torch.set_num_threads(1)
    room = gym.make("MiniGrid-Empty-8x8-v0", agent_start_pos=None, max_steps=50, highlight=lit)
    env = ImgObsWrapper(RGBImgObsWrapper(room, tile_size=6))
    data = collect(env, steps, seed)
    representation = pretrain(data, seed=seed, steps=updates, progress=True)
    print(representation.diagnosis)

    def truth(env, _):  # for measuring only
        return {"controllable": env.unwrapped.agent_pos}

    probe = analysis.probe(env, min(steps, 2000), factors=truth)
    for name, each in (
        ("learned", representation),
        ("untrained", pretrain(data, seed=seed, steps=0)),
    ):
        scores = analysis.measure(each, probe)
        r2, share = scores["position_r2"], scores["controllable_share"]
        print(f"{name:<10} position R2 of zc: {r2:.3f}   position's share of zc: {share:.3f}")


if __name__ == "__main__":
    tyro.cli(main)
